"""An approximation of APOIR: adversarial POI recommendation (Zhou et al. 2019).

A recommender proposes POIs, a discriminator tells them from real check-ins, and its verdict, raised for POIs that are
near the user's own or visited by a friend, is the reward of a policy gradient. The authors' public code holds that
raise but no recommender, so the rest is ours: matrix factorisation plus a GRU, which first learns by cross-entropy,
since policy gradient from a random start barely learns, and keeps that loss, since it collapses without. By default
it learns from first visits only, which suits the task of finding new POIs and costs it the others.
"""

from typing import NamedTuple

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from recbole.config import Config
from torch import Tensor, nn
from torch.nn import functional as F

from recbole_poi.data.dataset import POIDataset
from recbole_poi.data.queries import Batch
from recbole_poi.data.timelines import Histories, pair_keys, split_keys
from recbole_poi.models.interface import AdversarialModel, Losses
from recbole_poi.models.layers.basic import normal_table
from recbole_poi.models.layers.graphs import Graph, friend_graph
from recbole_poi.models.layers.products import linear
from recbole_poi.models.layers.sampling import SamplingSettings, ScoredPOIs
from recbole_poi.models.sequential.chunks import ChunkedModel, Chunks, mean_or_zero
from recbole_poi.settings.schema import Dropout

_NEAR_DEGREES = 0.1
_MOST_PAIRS = 250_000  # of POIs, whose distances are held at once


class APOIRSettings(SamplingSettings):
    embedding_size: PositiveInt
    init_std: PositiveFloat
    dropout_prob: Dropout
    draws: PositiveInt  # proposals per check-in
    learn_revisits: bool  # else only a user's first visit to a POI is a target
    pretrain_epochs: NonNegativeInt  # in which the recommender learns by cross-entropy alone
    likelihood_weight: NonNegativeFloat  # of that cross-entropy afterwards


class Proposals(NamedTuple):
    row: Tensor  # [steps], in the batch
    target: Tensor  # [steps]
    likelihood_loss: Tensor
    pois: Tensor  # [steps, draws]
    log_p: Tensor


class Factors(nn.Module):
    """The discriminator, and the static half of the recommender."""

    def __init__(self, settings: APOIRSettings, n_users: int, n_pois: int) -> None:
        super().__init__()
        self.users = normal_table(n_users, settings.embedding_size, settings.init_std)
        self.pois = normal_table(n_pois, settings.embedding_size, settings.init_std)
        self.biases = nn.Parameter(torch.zeros(n_pois))

    def score(self, vectors: Tensor) -> Tensor:
        return linear(vectors, self.pois.weight, self.biases)


class APOIRRecommender(Factors):
    def __init__(self, settings: APOIRSettings, n_users: int, n_pois: int) -> None:
        super().__init__(settings, n_users, n_pois)
        self.gru = nn.GRU(settings.embedding_size, settings.embedding_size, batch_first=True)
        self.dropout = nn.Dropout(settings.dropout_prob)

    def forward(self, chunks: Chunks) -> Tensor:
        return self.dropout(self.users(chunks.user)[:, None] + self.gru(self.pois(chunks.poi))[0])


def first_visits(history: Histories, chunks: Chunks) -> Tensor:
    """[chunks, length]: which check-ins are their user's first at that POI."""
    keys, index = pair_keys(history.rows, history.flat()).unique(return_inverse=True)
    times = history.flat("time")
    earliest = times.new_full(keys.shape, torch.inf).scatter_reduce_(0, index, times, "amin")
    return chunks.time == earliest[torch.searchsorted(keys, pair_keys(chunks.row[:, None], chunks.poi))]


def policy_loss(log_p: Tensor, rewards: Tensor) -> Tensor:
    return mean_or_zero(-(rewards - rewards.mean(1, keepdim=True)).detach() * log_p)


class APOIR(AdversarialModel, ChunkedModel):
    Settings = APOIRSettings
    training_rows = "user"  # the reward reads all that they have visited
    generator: APOIRRecommender
    discriminator: Factors

    def __init__(self, config: Config, dataset: POIDataset) -> None:
        super().__init__(config, dataset)
        self.register_buffer("coordinates", dataset.coordinates, persistent=False)
        self.friends = friend_graph(dataset, "the reward for a friend's POIs")
        self.pois_of = Graph(self.n_users, dataset.visits.row, dataset.visits.poi)
        self.generator = APOIRRecommender(self.settings, self.n_users, self.n_items)
        self.discriminator = Factors(self.settings, self.n_users, self.n_items)
        self.pretraining = True

    def begin_epoch(self, epoch: int) -> None:
        self.pretraining = epoch <= self.settings.pretrain_epochs

    def generate(self, batch: Batch) -> Proposals:
        inputs, targets = self.training_chunks(batch)
        real = inputs.real
        generator = self.generator
        if not self.settings.learn_revisits:
            real = real & first_visits(batch.history, targets)
        scored = ScoredPOIs.of(targets.poi[real], self.n_items, self.settings)
        log_p = scored.logits(generator(inputs)[real], generator.pois.weight, generator.biases).log_softmax(dim=1)
        cumulative = log_p.detach().float().exp().cumsum_(1)
        points = torch.rand(len(log_p), self.settings.draws, device=self.device) * cumulative[:, -1:]
        drawn = torch.searchsorted(cumulative, points).clamp(max=len(scored.pois) - 1)
        chosen = log_p.gather(1, torch.cat([scored.columns(targets.poi[real])[:, None], drawn], dim=1))
        row = inputs.row[real.nonzero()[:, 0]]
        return Proposals(row, targets.poi[real], mean_or_zero(-chosen[:, 0]), scored.pois[drawn], chosen[:, 1:])

    def _verdicts(self, batch: Batch, row: Tensor, pois: Tensor) -> Tensor:
        """[steps, draws]: the discriminator's scores of `pois`."""
        judge = self.discriminator
        users = judge.users(batch[self.USER_ID][row])
        biases = judge.biases.index_select(0, pois.flatten()).view_as(pois)
        return (judge.pois(pois) * users[:, None]).sum(2) + biases

    def _nearness(self, pois: Tensor, visited: Tensor) -> Tensor:
        """Of each of `pois`, to all that one user has visited."""
        sums = []
        for some in pois.split(max(1, _MOST_PAIRS // len(visited))):
            degrees = torch.hypot(*(axis[some, None] - axis[visited] for axis in self.coordinates.T))
            is_near = degrees.clone().le_(_NEAR_DEGREES).mul_(degrees.sign())  # a POI isn't near itself
            sums.append((is_near / (0.5 + degrees)).sum(1))
        return torch.cat(sums)

    def bonus(self, batch: Batch, row: Tensor, pois: Tensor) -> Tensor:
        """[steps, draws]: the factor on the reward. It is worked out only for what was proposed."""
        proposed, index = pair_keys(row[:, None], pois).unique(return_inverse=True)
        rows, pois = split_keys(proposed)
        visits = batch.history.visits
        by_user = (
            values.split(whose.bincount(minlength=len(batch)).tolist())
            for whose, values in ((rows, pois), (visits.row, visits.poi))
        )
        bonus = 0.7 + 0.2 * torch.cat(list(map(self._nearness, *by_user))).clamp(max=10)
        if self.friends is not None:
            whose, friendships = self.friends.edges_from(batch[self.USER_ID])
            of_friend, theirs = self.pois_of.edges_from(self.friends.targets[friendships])
            by_a_friend = pair_keys(whose[of_friend], self.pois_of.targets[theirs])
            bonus += 0.1 * torch.isin(proposed, by_a_friend)
        return bonus[index]

    def discriminator_losses(self, batch: Batch, generated: Proposals) -> Losses:
        verdicts = self._verdicts(batch, generated.row, torch.cat([generated.target[:, None], generated.pois], dim=1))
        return {"discriminator": mean_or_zero(F.softplus(-verdicts[:, 0]) + F.softplus(verdicts[:, 1:]).mean(1))}

    def generator_losses(self, batch: Batch, generated: Proposals) -> Losses:
        likelihood = generated.likelihood_loss
        if self.pretraining:
            return {"generator": likelihood}
        verdicts = self._verdicts(batch, generated.row, generated.pois)
        rewards = self.bonus(batch, generated.row, generated.pois) * F.softplus(verdicts)
        policy = policy_loss(generated.log_p, rewards)
        total = policy + self.settings.likelihood_weight * likelihood
        return {"generator": total, "policy": policy, "likelihood": likelihood}

    def full_sort_predict(self, batch: Batch) -> Tensor:
        chunks = self.last_chunks(batch)
        return self.generator.score(chunks.at_last(self.generator(chunks)))
