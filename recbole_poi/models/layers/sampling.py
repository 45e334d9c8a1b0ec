"""The POIs that a training step scores: all of them, or once the catalogue is large, a sample."""

from typing import NamedTuple

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from recbole_poi.models.layers.products import linear
from recbole_poi.settings.schema import Checked


class SamplingSettings(Checked):
    sample_above: PositiveInt  # with more POIs than this, each step scores only a sample of them...
    sampled_pois: PositiveInt  # ...of this size, besides those that the batch needs

    def samples(self, n_pois: int) -> bool:
        return n_pois - 1 > self.sample_above

    def sparse_tables(self, n_pois: int, learner: str) -> bool:
        """Whether a step is to touch only the rows of its sample, which the other learners can't do."""
        return self.samples(n_pois) and learner == "sparse_adam"


class ScoredPOIs(NamedTuple):
    pois: Tensor  # sorted, and without the padding
    stands_for: Tensor  # how many POIs each represents: a sum weighted by this is unbiased for the catalogue's
    sampled: bool

    @classmethod
    def all(cls, n_pois: int, device: torch.device) -> "ScoredPOIs":
        return cls(torch.arange(1, n_pois, device=device), torch.ones(n_pois - 1, device=device), False)

    @classmethod
    def of(cls, required: Tensor, n_pois: int, settings: SamplingSettings) -> "ScoredPOIs":
        """A sample holds the `required` POIs, which stand for themselves, and others drawn uniformly."""
        if not settings.samples(n_pois):
            return cls.all(n_pois, required.device)
        required = required.unique()
        drawn = torch.randint(1, n_pois, (settings.sampled_pois,), device=required.device)
        pois = torch.cat([required, drawn]).unique()
        chance = 1 - (1 - 1 / (n_pois - 1)) ** settings.sampled_pois
        return cls(pois, torch.where(torch.isin(pois, required), 1.0, 1 / chance), True)

    def columns(self, pois: Tensor) -> Tensor:
        return torch.searchsorted(self.pois, pois) if self.sampled else pois - 1

    def rows(self, table: nn.Embedding | Tensor) -> Tensor:
        """Of a table with a row for every POI. A sparse embedding gets a sparse gradient."""
        if isinstance(table, Tensor):
            return table[self.pois] if self.sampled else table[1:]
        return table(self.pois) if self.sampled else table.weight[1:]

    def logits(
        self, vectors: Tensor, weight: nn.Embedding | Tensor, bias: nn.Embedding | Tensor | None = None
    ) -> Tensor:
        """[vectors, POIs] of the sampled softmax, raised to make up for the POIs left out."""
        shift = self.stands_for.log()
        return linear(vectors, self.rows(weight), shift if bias is None else shift + self.rows(bias).flatten())

    def losses(self, logits: Tensor, targets: Tensor) -> Tensor:
        return F.cross_entropy(logits, self.columns(targets), reduction="none")


class LogitBatchNorm(nn.Module):
    """Normalises each POI's logit over the batch. A step moves the statistics only of the POIs that it scores."""

    running_mean: Tensor
    running_var: Tensor

    def __init__(self, n_pois: int, sparse: bool) -> None:
        super().__init__()
        self.gains = nn.Embedding.from_pretrained(torch.ones(n_pois, 1), freeze=False, sparse=sparse)
        self.register_buffer("running_mean", torch.zeros(n_pois))
        self.register_buffer("running_var", torch.ones(n_pois))

    def forward(self, logits: Tensor, scored: ScoredPOIs, biases: Tensor) -> Tensor:
        """`logits` is [batch, scored]. `biases` is [scored], and is added afterwards."""
        from_batch = self.training and len(logits) > 1
        mean, variance = self.running_mean[scored.pois], self.running_var[scored.pois]
        logits = F.batch_norm(logits, mean, variance, scored.rows(self.gains).flatten(), biases, from_batch)
        if from_batch:  # which has updated the two copies
            self.running_mean[scored.pois] = mean
            self.running_var[scored.pois] = variance
        return logits
