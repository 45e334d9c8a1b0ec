"""GETNext: a Transformer over POI embeddings from the graph of everybody's steps (Yang et al. 2022).

Departures: attention runs over time, where the authors' code runs it across a batch's trajectories. Unless
`history: session` is set, it reads chunks of the timeline, not trajectories. Counts and coordinates are standardised.
The learning rate falls after 3 stalled validations, not 10. In training, the transition map leaves out the step that
is being predicted, which would give the answer away wherever a POI has few.
"""

import logging
from typing import Self

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt, model_validator
from recbole.config import Config
from torch import Tensor, nn
from torch.nn import functional as F

from recbole_poi.core.times import DAY, HOUR
from recbole_poi.data.dataset import POIDataset
from recbole_poi.data.queries import Batch
from recbole_poi.data.timelines import pair_keys, split_keys
from recbole_poi.models.layers.basic import QuickDropout, normal_table
from recbole_poi.models.layers.encoders import PackedTransformer, Time2Vec, sinusoids
from recbole_poi.models.layers.graphs import Graph, TwoWayGraph
from recbole_poi.models.layers.products import Linear
from recbole_poi.models.layers.sampling import SamplingSettings, ScoredPOIs
from recbole_poi.models.layers.sparse import weighted_rows
from recbole_poi.models.sequential.chunks import ChunkedModel, Chunks, mean_or_zero
from recbole_poi.settings.schema import Dropout

log = logging.getLogger(__name__)

_SLOPE = 0.2


class GETNextSettings(SamplingSettings):
    step_hours: PositiveFloat  # check-ins further apart make no edge
    graph_hidden_sizes: list[PositiveInt]
    embedding_size: PositiveInt  # of users, and of POIs
    context_size: PositiveInt  # of times, and of categories
    attention_size: PositiveInt  # of the transition attention map
    init_std: PositiveFloat
    n_layers: PositiveInt
    n_heads: PositiveInt
    inner_size: PositiveInt
    dropout_prob: Dropout
    time_weight: NonNegativeFloat
    leave_step_out: bool

    @property
    def token_size(self) -> int:
        return 2 * (self.embedding_size + self.context_size)

    @model_validator(mode="after")
    def _heads_divide_a_token(self) -> Self:
        if self.token_size % self.n_heads:
            raise ValueError(f"GETNext's n_heads must divide 2 * (embedding_size + context_size) = {self.token_size}")
        return self


def flow_map(dataset: POIDataset, step_hours: float) -> tuple[TwoWayGraph, Tensor]:
    """(D + I)^-1 (A + I), where A counts the steps between POIs; and the diagonal of D + I."""
    timelines = dataset.timelines
    itself = torch.arange(dataset.item_num)
    is_step = (timelines.position[1:] > 0) & (timelines.time.diff() <= step_hours * HOUR)
    steps = pair_keys(timelines.poi[:-1], timelines.poi[1:])[is_step]
    keys, counts = torch.cat([steps, pair_keys(itself, itself)]).unique(return_counts=True)
    sources, targets = split_keys(keys)
    totals = sources.bincount(counts).float()
    return TwoWayGraph(len(itself), sources, targets, counts / totals[sources]), totals


def poi_features(dataset: POIDataset) -> Tensor:
    checkins = dataset.timelines.poi.bincount(minlength=dataset.item_num)
    numbers = torch.cat([checkins[:, None], dataset.coordinates], dim=1)
    spread, mean = torch.std_mean(numbers[1:], dim=0, correction=0)
    categories = F.one_hot(dataset.places.category, dataset.places.n_categories)
    return torch.cat([(numbers - mean) / spread.clamp(min=1e-6), categories], dim=1)


class GraphConvolutions(nn.Module):
    def __init__(self, sizes: list[int], dropout: float) -> None:
        super().__init__()
        self.layers = nn.ModuleList(map(nn.Linear, sizes[:-1], sizes[1:]))
        self.dropout = QuickDropout(dropout)

    def forward(self, flow: Graph, flowed: Tensor, pois: Tensor) -> Tensor:
        """The embeddings of `pois`, from the features after one step along the flow, which never change."""
        # The flow's rows sum to 1, so it may come before a layer as well as after.
        *hidden, last = self.layers
        for layer in hidden[:-1]:
            flowed = flow(F.leaky_relu(layer(flowed), _SLOPE))
        if not hidden:
            return last(self.dropout(flowed[pois]))
        distinct, among_distinct = pois.unique(return_inverse=True)
        rows, edges = flow.edges_from(distinct)
        targets = flow.targets.index_select(0, edges)
        is_needed = targets.bincount(minlength=len(flowed)) > 0  # as `unique`, without its sort
        needed, index = is_needed.nonzero()[:, 0], (is_needed.cumsum(0) - 1).index_select(0, targets)
        values = self.dropout(F.leaky_relu(hidden[-1](flowed.index_select(0, needed)), _SLOPE))
        return last(weighted_rows(values, index, flow.weights[edges], rows, len(distinct))).index_select(
            0, among_distinct
        )


class TransitionAttention(nn.Module):
    """Phi: what the current POI adds to the logits of the next."""

    def __init__(self, n_features: int, width: int) -> None:
        super().__init__()
        self.ends = nn.Sequential(nn.Linear(n_features, width, bias=False), nn.Linear(width, 2, bias=False))

    def forward(
        self,
        flow: TwoWayGraph,
        features: Tensor,
        current: Tensor,
        pois: Tensor,
        without: tuple[Tensor, Tensor] | None = None,
    ) -> Tensor:
        """[current, pois]; `pois` are sorted. `without` names one of them for each, and a share of the flow to omit."""
        first, second = self.ends.parameters()
        leaving, arriving = second @ first @ features.T
        distinct, index = current.unique(return_inverse=True)
        boost = flow.dense(distinct, pois).index_select(0, index)
        if without is not None:
            following, share = without
            boost[torch.arange(len(boost), device=pois.device), torch.searchsorted(pois, following)] -= share
            boost /= 1 - share[:, None]
        return F.leaky_relu_(leaving[current, None] + arriving[pois], _SLOPE) * boost.add_(1)


def _day_fraction(chunks: Chunks) -> Tensor:
    return (chunks.local_time % DAY / DAY).float()


class GETNext(ChunkedModel):
    Settings = GETNextSettings
    loss_names = ("poi", "time", "category")

    def __init__(self, config: Config, dataset: POIDataset) -> None:
        super().__init__(config, dataset)
        settings = self.settings
        n_categories = dataset.places.n_categories
        if n_categories == 1:
            log.info("%s leaves out its category loss, since the data has no categories", config["model"])
        width = settings.embedding_size
        context = settings.context_size
        token = settings.token_size
        self.flow, totals = flow_map(dataset, settings.step_hours)
        self.register_buffer("flow_totals", totals, persistent=False)
        self.register_buffer("features", poi_features(dataset), persistent=False)
        self.register_buffer("flowed", self.flow(self.features), persistent=False)
        self.register_buffer("category_of", dataset.places.category, persistent=False)
        self.register_buffer("positions", sinusoids(self.max_seq_length, token), persistent=False)
        self.gcn = GraphConvolutions(
            [self.features.size(1), *settings.graph_hidden_sizes, width], settings.dropout_prob
        )
        self.transitions = TransitionAttention(self.features.size(1), settings.attention_size)
        self.users = normal_table(self.n_users, width, settings.init_std)
        self.categories = normal_table(n_categories, context, settings.init_std)
        self.time2vec = Time2Vec(context)
        self.user_and_poi = Linear(2 * width, 2 * width)
        self.time_and_category = nn.Linear(2 * context, 2 * context)
        self.dropout = QuickDropout(settings.dropout_prob)
        self.layers = PackedTransformer(
            token, settings.n_layers, settings.n_heads, settings.inner_size, settings.dropout_prob
        )
        self.next_poi, self.next_time, self.next_category = (
            Linear(token, size) for size in (self.n_items, 1, n_categories)
        )

    def forward(self, chunks: Chunks, only_last: bool = False) -> Tensor:
        """The state at each real check-in, or at each chunk's last."""
        real = chunks.real
        rows, places = real.nonzero().unbind(1)
        pois = chunks.poi[real]
        who_and_where = [self.users(chunks.user[rows]), self.gcn(self.flow, self.flowed, pois)]
        context = [self.time2vec(_day_fraction(chunks)[real]), self.categories(self.category_of[pois])]
        fused = [self.user_and_poi(torch.cat(who_and_where, dim=1)), self.time_and_category(torch.cat(context, dim=1))]
        tokens = F.leaky_relu(torch.cat(fused, dim=1), _SLOPE)
        return self.layers(self.dropout(tokens * tokens.size(1) ** 0.5 + self.positions[places]), real, only_last)

    def calculate_loss(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        inputs, targets = self.training_chunks(batch)
        states = self(inputs)
        pois = targets.poi[inputs.real]
        scored = ScoredPOIs.of(pois, self.n_items, self.settings)
        logits = scored.logits(states, self.next_poi.weight, self.next_poi.bias)
        current = inputs.poi[inputs.real]
        is_step = targets.time - inputs.time <= self.settings.step_hours * HOUR
        own_step = (pois, is_step[inputs.real] / self.flow_totals[current]) if self.settings.leave_step_out else None
        logits = logits + self.transitions(self.flow, self.features, current, scored.pois, own_step)
        time = (self.next_time(states)[:, 0] - _day_fraction(targets)[inputs.real]).square()
        category = F.cross_entropy(self.next_category(states), self.category_of[pois], reduction="none")
        return (
            mean_or_zero(scored.losses(logits, pois)),
            self.settings.time_weight * mean_or_zero(time),
            mean_or_zero(category),
        )

    def full_sort_predict(self, batch: Batch) -> Tensor:
        chunks = self.last_chunks(batch)
        pois = torch.arange(self.n_items, device=self.device)
        transitions = self.transitions(self.flow, self.features, batch.history.latest(), pois)
        return self.next_poi(self(chunks, only_last=True)) + transitions
