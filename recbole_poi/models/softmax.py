"""A softmax over the catalogue, which in training is over a sample of it once the catalogue is large."""

from typing import NamedTuple

import torch
from pydantic import PositiveInt
from torch import Tensor
from torch.nn import functional as F

from recbole_poi.models.sampling import sample_columns
from recbole_poi.settings.schema import Checked


class SoftmaxSettings(Checked):
    sample_above: PositiveInt  # with more POIs than this, each step scores only a sample of them...
    sampled_pois: PositiveInt  # ...of this size, besides the batch's targets


class Candidates(NamedTuple):
    pois: Tensor  # sorted, and without the padding
    log_weight: Tensor  # makes up for the POIs left out
    target: Tensor  # each target's place among `pois`

    def logits(self, vectors: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        """[vectors, candidates], from a weight and a bias that have a row for every POI."""
        shift = self.log_weight if bias is None else self.log_weight + bias[self.pois]
        return F.linear(vectors, F.embedding(self.pois, weight), shift)

    def losses(self, logits: Tensor) -> Tensor:
        return F.cross_entropy(logits, self.target, reduction="none")


def candidates_for(targets: Tensor, n_pois: int, settings: SoftmaxSettings) -> Candidates:
    if n_pois - 1 <= settings.sample_above:
        pois = torch.arange(1, n_pois, device=targets.device)
        return Candidates(pois, torch.zeros(len(pois), device=pois.device), targets - 1)
    pois, stands_for = sample_columns(targets, n_pois, settings.sampled_pois)
    return Candidates(pois, stands_for.log(), torch.searchsorted(pois, targets))
