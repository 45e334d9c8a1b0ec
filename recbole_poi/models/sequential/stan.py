"""STAN: a spatio-temporal attention network (Luo et al. 2021).

Self-attention mixes the check-ins of a history, with a bias from the gaps between them. Each then votes for a
candidate, with a weight from its own gap to that candidate and to the time of the query.

Departures: the authors embed a gap by interpolation and sum its features, which comes to a linear function, so we
learn its three coefficients. Self-attention is scaled, and looks only back, so that every position of a chunk can be
trained at once; a chunk shares its negatives, and a vote's learned weight goes by its age. The time of the query is
the last check-in's unless `query_time` is on, where the authors' code always sees the target's.
"""

import torch
from pydantic import PositiveFloat, PositiveInt
from recbole.config import Config
from torch import Tensor, nn

from recbole_poi.core.times import HOUR
from recbole_poi.data.dataset import POIDataset
from recbole_poi.data.queries import Batch
from recbole_poi.data.timelines import pair_keys, split_keys
from recbole_poi.geo import arcs_km, cartesian_km, haversine_km
from recbole_poi.models.layers.basic import normal_table
from recbole_poi.models.layers.graphs import Graph
from recbole_poi.models.layers.products import linear
from recbole_poi.models.sequential.chunks import ChunkedModel, Chunks, mean_or_zero
from recbole_poi.settings.schema import Checked, Dropout

_HOURS_IN_WEEK = 168
_VOTERS_AT_ONCE, _CANDIDATES_AT_ONCE = 1024, 512  # in scoring


class STANSettings(Checked):
    embedding_size: PositiveInt
    init_std: PositiveFloat
    dropout_prob: Dropout
    negative_draws: PositiveInt  # per chunk


class Gap(nn.Module):
    """c0 + c1 * ds / ds_max + c2 * dt / dt_max, in its two parts."""

    def __init__(self, dataset: POIDataset, width: int) -> None:
        super().__init__()
        self.coefficients = nn.Parameter(torch.tensor([1.0, 0.0, 0.0]))
        self.gain = width  # a slope stands for a sum of `width` weights, each of which Adam would move as far
        self.most_km = max(1e-3, float(haversine_km(*dataset.coordinates.aminmax(dim=0))))
        histories = dataset.histories
        spans = histories.latest("time")[histories.rows] - histories.flat("time")
        self.most_seconds = max(1.0, float(spans.max()))

    @property
    def per_km(self) -> Tensor:
        return self.gain * self.coefficients[1] / self.most_km

    def of_time(self, seconds: Tensor) -> Tensor:
        share = (seconds / self.most_seconds).float().abs().clamp(max=1)
        return self.coefficients[0] + self.gain * self.coefficients[2] * share


class STAN(ChunkedModel):
    Settings = STANSettings

    def __init__(self, config: Config, dataset: POIDataset) -> None:
        super().__init__(config, dataset)
        settings = self.settings
        width = settings.embedding_size
        self.knows_target_time = config["query_time"]
        self.register_buffer("points", cartesian_km(dataset.coordinates), persistent=False)
        self.register_buffer("known", dataset.visitors.nonzero()[:, 0], persistent=False)
        self.users, self.pois, self.hours = (
            normal_table(rows, width, settings.init_std) for rows in (self.n_users, self.n_items, _HOURS_IN_WEEK)
        )
        self.dropout = nn.Dropout(settings.dropout_prob)
        self.projections = nn.Linear(width, 3 * width, bias=False)
        # A check-in starts by attending to itself and voting for its own POI; random weights would blur the history.
        starts = torch.tensor([0.5 / settings.init_std, 0.5 / settings.init_std, 1])
        self.projections.weight.data = torch.kron(starts[:, None], torch.eye(width))
        self.gap = Gap(dataset, width)
        self.by_age = nn.Parameter(1 / torch.arange(1.0, self.max_seq_length + 1))  # v

    def embed(self, chunks: Chunks) -> Tensor:
        """[chunks, length, d]."""
        hours = (chunks.local_time // HOUR).long() % _HOURS_IN_WEEK
        return self.dropout(self.users(chunks.user)[:, None] + self.pois(chunks.poi) + self.hours(hours))

    def aggregate(self, chunks: Chunks, tokens: Tensor) -> Tensor:
        """Z [chunks, length, d]."""
        queries, keys, values = self.projections(tokens).chunk(3, dim=2)
        places = self.points[chunks.poi]
        in_time = self.gap.of_time(chunks.time[:, :, None] - chunks.time[:, None])
        gaps = in_time + self.gap.per_km * arcs_km(places, places)
        later = torch.full(gaps.shape[1:], -torch.inf, device=self.device).triu(1)
        return (queries @ keys.mT / keys.size(2) ** 0.5 + gaps + later).softmax(dim=2) @ values

    def match(self, chunks: Chunks, voters: Tensor, now: Tensor, pois: Tensor, candidates: Tensor) -> Tensor:
        """[chunks, length, pois]: the scores of each chunk's `pois` after each position, at its time `now`.

        `voters` are Z, and `candidates` the embeddings of `pois`.
        """
        position = torch.arange(voters.size(1), device=self.device)
        weights = self.by_age[(position[:, None] - position).abs()].tril()
        in_time = weights * self.gap.of_time(now[:, :, None] - chunks.time[:, None])
        km = arcs_km(self.points[chunks.poi], self.points[pois])
        by_time = in_time @ voters @ candidates.mT
        per_km = (weights * self.gap.per_km).expand_as(in_time)
        return by_time.baddbmm(per_km, voters @ candidates.mT * km)

    def calculate_loss(self, batch: Batch) -> Tensor:
        inputs, targets = self.training_chunks(batch)
        draws = self.settings.negative_draws
        negatives = self.known[torch.randint(len(self.known), (len(inputs.poi), draws), device=self.device)]
        now = targets.time if self.knows_target_time else inputs.time
        tokens = self.embed(inputs)
        pois = torch.cat([negatives, targets.poi], dim=1)
        candidates = self.pois(pois)
        losses = []
        for rows, length in inputs.long_and_short():
            chunks = inputs.cut(rows, length)
            voters = self.aggregate(chunks, tokens.index_select(0, rows)[:, :length])
            own = pois[rows, : draws + length], candidates.index_select(0, rows)[:, : draws + length]
            wrong, right = self.match(chunks, voters, now[rows, :length], *own).split([draws, length], dim=2)
            wrong = wrong.masked_fill(negatives[rows, None] == targets.poi[rows, :length, None], -1e4)
            logits = torch.cat([right.diagonal(dim1=1, dim2=2)[:, :, None], wrong], dim=2)
            losses.append(-logits.log_softmax(dim=2)[:, :, 0][chunks.real])
        return mean_or_zero(torch.cat(losses))

    def full_sort_predict(self, batch: Batch) -> Tensor:
        chunks = self.last_chunks(batch)
        real = chunks.real
        age = real.sum(1, keepdim=True) - 1 - torch.arange(real.size(1), device=self.device)
        voters = self.aggregate(chunks, self.embed(chunks)) * (self.by_age[age.clamp(min=0)] * real)[:, :, None]
        in_time = self.gap.of_time(batch.now[:, None] - chunks.time)
        scores = linear((voters * in_time[:, :, None]).sum(1), self.pois.weight)

        # A history's check-ins at one POI vote together.
        keys, merged = pair_keys(chunks.row[:, None], chunks.poi)[real].unique(return_inverse=True)
        voters = voters.new_zeros(len(keys), voters.size(2)).index_add_(0, merged, voters[real]) * self.gap.per_km
        self._add_votes_by_distance(scores, voters, *split_keys(keys))
        return scores

    def _add_votes_by_distance(self, scores: Tensor, voters: Tensor, rows: Tensor, pois: Tensor) -> None:
        """Voter i stands at `pois[i]`, in history `rows[i]`. The work goes in blocks that stay in a CPU's cache."""
        distinct, index = pois.unique(return_inverse=True)
        starts = self.points[distinct]
        blocks = []
        for some in torch.arange(len(rows), device=self.device).split(_VOTERS_AT_ONCE):
            histories, group = rows[some].unique_consecutive(return_inverse=True)
            blocks.append((voters[some], index[some], histories, Graph(len(histories), group, some - some[0])))
        for first in range(0, self.n_items, _CANDIDATES_AT_ONCE):
            columns = slice(first, first + _CANDIDATES_AT_ONCE)
            km = arcs_km(starts, self.points[columns])
            for some_voters, among_distinct, histories, sum_by_history in blocks:
                votes = linear(some_voters, self.pois.weight[columns]).mul_(km.index_select(0, among_distinct))
                scores[histories[0] : histories[-1] + 1, columns] += sum_by_history(votes)
