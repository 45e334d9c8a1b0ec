"""SGANet: a session-based graph attention network, trained as an autoencoder of a user's check-ins.

Zhang, Zhu and Yue, 2022, doi:10.1155/2022/6557936. Section numbers are the paper's. The components and their order
are the paper's too, but every equation is our reconstruction from its prose; docs/sganet.md sets them out.

Our additions, each with a switch (SGANet-Plain has none of them): visits hidden from the input in training, a skip
from the check-in embedding to the output, an output bias that starts at popularity, a kernel that is narrow and
includes the POI itself, later windows predicted from earlier ones, the windows' pull on the output, categories,
friends, and on data without times the visits of similar users.
"""

import logging
import math

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from recbole.config import Config
from recbole.data.dataset import Dataset
from recbole.data.interaction import Interaction
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_padded_sequence

from recbole_poi.core.times import HOUR
from recbole_poi.data.queries import Batch
from recbole_poi.data.timelines import places_in_rows
from recbole_poi.data.training_data import TrainingData
from recbole_poi.geo import cartesian_km
from recbole_poi.models.general.autoencoder import (
    AncillarySettings,
    CheckinAutoencoder,
    Encoded,
    Network,
    Pull,
    bottleneck,
)
from recbole_poi.models.layers.side_information import CategoryPreference, FriendsInfluence, SimilarUsers
from recbole_poi.models.layers.sparse import group_shares, group_softmax, group_sum, weighted_rows
from recbole_poi.models.layers.visits import Edges, EdgeTable, Embedded, HistoryCheckins, Windows
from recbole_poi.settings.schema import Share

log = logging.getLogger(__name__)

_NOTABLE_SHARE = 0.01  # of the similar users; a smaller one hardly lifts a POI


class SGANetSettings(AncillarySettings):
    hidden_size: PositiveInt  # of the attention layers and the GRU
    window_gap_hours: PositiveFloat  # a longer gap opens a session window
    max_windows: PositiveInt  # the latest windows...
    max_pois: PositiveInt  # ...and distinct POIs that attention and the GRU read
    hot_spot_km: NonNegativeFloat  # windows whose centres are this close attend to each other
    use_regions: bool
    use_gat: bool
    use_gru: bool
    use_pull: bool  # let each window's state lift its POIs and their surroundings
    forecast: Share  # the chance that a training step predicts a user's later windows from the earlier ones
    forecast_span: Share  # the largest share of the windows that count as later
    use_categories: bool = False
    use_friends: bool = False
    similar_users: NonNegativeFloat = 0.0  # their weight in the scores


class GraphAttention(nn.Module):
    """One head (3.1, Eqs. 1-4). Without `attend`, a plain mean over the neighbours. The nodes come projected."""

    def __init__(self, width: int, attend: bool) -> None:
        super().__init__()
        self.score = nn.Linear(width, 2, bias=False) if attend else None  # the two halves of a

    def forward(self, nodes: Tensor, edges: Edges | EdgeTable) -> Tensor:
        if isinstance(edges, EdgeTable):
            return self._over_table(nodes, edges)
        logits = nodes.new_zeros(len(edges.node))
        if self.score is not None:
            as_node, as_neighbour = self.score(nodes).unbind(1)
            logits = F.leaky_relu(as_node.gather(0, edges.node) + as_neighbour.gather(0, edges.neighbour), 0.2)  # Eq. 2
        attention = group_softmax(logits, edges.node, len(nodes))  # Eq. 3
        return F.elu(weighted_rows(nodes, edges.neighbour, attention, edges.node, len(nodes)))  # Eq. 4

    def _over_table(self, nodes: Tensor, edges: EdgeTable) -> Tensor:
        padded = nodes.new_zeros(*edges.apart.shape[:2], nodes.size(1)).index_put_((edges.row, edges.place), nodes)
        scores = padded.new_zeros(*padded.shape[:2], 2) if self.score is None else self.score(padded)
        as_node, as_neighbour = (each.contiguous() for each in scores.unbind(2))
        sums = (as_node[:, :, None] + as_neighbour[:, None]).masked_fill_(edges.apart, torch.finfo(scores.dtype).min)
        attention = F.leaky_relu_(sums, 0.2).softmax(dim=2)
        return F.elu((attention @ padded)[edges.row, edges.place])


class RegionalHotSpots(nn.Module):
    """Attention over POIs that share a window, then over windows that share a hot spot (3.3)."""

    points: Tensor

    def __init__(self, settings: SGANetSettings, dataset: TrainingData) -> None:
        super().__init__()
        width, hidden, self.hot_spot_km = settings.embedding_size, settings.hidden_size, settings.hot_spot_km
        # Without times a history is one window, so its centre is compared with no other.
        points = cartesian_km(dataset.coordinates) if dataset.timed else torch.zeros(dataset.item_num, 3)
        self.register_buffer("points", points, persistent=False)
        self.from_poi = nn.Linear(width, hidden, bias=False)
        self.poi_attention = GraphAttention(hidden, settings.use_gat)
        self.region = nn.Sequential(nn.Linear(hidden, hidden), nn.Tanh())
        # Together these project the concatenation [e ; r_s], without a copy of e for each window.
        self.from_checkins = nn.Linear(width, hidden, bias=False)
        self.from_region = nn.Linear(hidden, hidden, bias=False)
        self.region_attention = GraphAttention(hidden, settings.use_gat)

    def forward(self, embedded: Embedded, windows: Windows) -> Tensor:
        """g [windows, hidden]"""
        inputs = embedded.inputs
        pois = self.from_poi(embedded.pois).index_select(0, inputs.slot[windows.visits])
        table = None if self.training else windows.poi_table()
        pois = self.poi_attention(pois, table or windows.poi_graph())
        regions = self.region(weighted_rows(pois, windows.node, windows.equal_shares, windows.window, len(windows)))
        nodes = self.from_checkins(embedded.checkins).index_select(0, windows.row) + self.from_region(regions)
        edges = windows.region_graph(self.points[inputs.poi[windows.visits]], self.hot_spot_km)
        return self.region_attention(nodes, edges)


class InteractionModule(nn.Module):
    """Reads the windows oldest first (3.5); without the GRU, their mean."""

    def __init__(self, width: int, hidden: int, use_gru: bool) -> None:
        super().__init__()
        self.gru = nn.GRU(width, hidden, batch_first=True) if use_gru else None
        self.pooled = None if use_gru else nn.Sequential(nn.Linear(width, hidden), nn.Tanh())

    def forward(self, fused: Tensor, rows: Tensor, size: int) -> tuple[Tensor, Tensor]:
        """The state at each window [windows, hidden], and each history's h [size, hidden]: 0 if it has no window."""
        lengths = rows.bincount(minlength=size)
        steps = lengths.clamp(min=1)
        any_window = (lengths > 0)[:, None]
        if self.pooled is not None:
            return self.pooled(fused), self.pooled(group_sum(fused, rows, size) / steps[:, None]) * any_window
        assert self.gru is not None
        # Packing the windows' numbers, and not the windows, spares the padded tensor and its gradient.
        numbers = rows.new_zeros(size, int(steps.max()))
        numbers[rows, places_in_rows(rows, size)] = torch.arange(1, len(rows) + 1, device=rows.device)
        packed = pack_padded_sequence(numbers, steps.cpu(), batch_first=True, enforce_sorted=False)
        states, last = self.gru(packed._replace(data=F.pad(fused, (0, 0, 1, 0)).index_select(0, packed.data)))
        in_order = packed.data.argsort()[len(packed.data) - len(rows) :]
        return states.data.index_select(0, in_order), last[0] * any_window


class WindowPull(nn.Module):
    """Ours: from its state and the last one, a window says how strongly it draws the user back, and to its region.

    It gives windows a way to the output that doesn't pass through the bottleneck, where little of them survives.
    """

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.compare = nn.Sequential(nn.Linear(2 * hidden, hidden), nn.Tanh())
        self.weight = nn.Parameter(torch.zeros(2, hidden))
        self.bias = nn.Parameter(torch.zeros(2))

    def forward(self, states: Tensor, last: Tensor, windows: Windows, n_visits: int) -> Pull:
        compared = self.compare(torch.cat([states, last.index_select(0, windows.row)], dim=1))
        pulls = F.linear(compared, self.weight, self.bias).float().index_select(0, windows.window)  # [members, 2]
        # The root lets a habit count for more than one visit, without swamping all else.
        by_node = group_sum(pulls, windows.node, len(windows.visits)) * windows.node.bincount().rsqrt()[:, None]
        return Pull(*(each.new_zeros(n_visits).index_copy_(0, windows.visits, each) for each in by_node.unbind(1)))


class SGANetwork(Network):
    settings: SGANetSettings

    def __init__(self, settings: SGANetSettings, dataset: TrainingData) -> None:
        if settings.use_kernel and not dataset.timed and dataset.places.coordinates is None:
            log.info("These pairs have no coordinates, so SGANet goes without its distance kernel.")
            settings = settings.model_copy(update={"use_kernel": False})
        super().__init__(settings, dataset)
        width, hidden = settings.embedding_size, settings.hidden_size
        self.hot_spots = RegionalHotSpots(settings, dataset)
        self.ancillary = nn.Linear(width, hidden, bias=False) if settings.use_kernel else None
        self.interaction = InteractionModule(hidden * (1 + settings.use_kernel), hidden, settings.use_gru)
        self.bottleneck = nn.Sequential(nn.Linear(hidden, width), nn.Tanh(), *bottleneck(settings, nn.ReLU()))
        self.pull = WindowPull(hidden) if settings.use_pull else None
        self.categories = self.friends = None
        if settings.use_categories and dataset.places.category.any():
            self.categories = CategoryPreference(dataset, hidden)
        if settings.use_friends and len(dataset.friendships):
            self.friends = FriendsInfluence(dataset, width)

    def forward(self, embedded: Embedded, columns: Tensor) -> Tensor:
        logits = super().forward(embedded, columns)
        if self.categories is not None:
            logits = logits + self.categories(embedded.inputs, columns)
        if self.friends is not None:
            logits = logits + self.friends(embedded.users, self.inputs.weight, self.outputs(columns), columns)
        return logits

    def encode(self, embedded: Embedded) -> Encoded:
        settings, inputs = self.settings, embedded.inputs
        gap = settings.window_gap_hours * HOUR if settings.use_regions else math.inf
        windows = Windows.of(inputs, gap, settings.max_windows, settings.max_pois)
        fused = self.hot_spots(embedded, windows)
        if settings.use_kernel:
            fused = torch.cat([fused, self._ancillary(embedded, windows)], dim=1)
        states, last = self.interaction(fused, windows.row, inputs.size)
        pull = None if self.pull is None else self.pull(states, last, windows, len(inputs.row))
        return Encoded(self.bottleneck(last), pull)

    def _ancillary(self, embedded: Embedded, windows: Windows) -> Tensor:
        """m [windows, hidden] (3.4): what lies around a window's POIs, weighted by their visits and ratings."""
        assert self.kernel is not None and self.ancillary is not None
        inputs = embedded.inputs
        # Detached, since the neighbours of a batch's POIs are most of the table.
        around = self.ancillary(self.kernel.surroundings(inputs.pois, self.inputs.weight.detach()))
        shares = group_shares(embedded.weights[windows.visit] + 1e-8, windows.window, len(windows))
        return weighted_rows(around, inputs.slot[windows.visit], shares, windows.window, len(windows))


class SGANet(CheckinAutoencoder):
    Settings: type[SGANetSettings] = SGANetSettings
    Network = SGANetwork

    def __init__(self, config: Config, dataset: Dataset) -> None:
        super().__init__(config, dataset)
        self.similar_users = SimilarUsers(self.training_data(dataset)) if self.settings.similar_users else None

    def full_sort_predict(self, interaction: Interaction) -> Tensor:
        logits = super().full_sort_predict(interaction)
        if self.similar_users is None:
            return logits
        batch = self.batch_of(interaction)
        shares = self.similar_users(batch.history.counts(self.n_items) > 0, batch[self.USER_ID])
        return logits + self.settings.similar_users * (shares / _NOTABLE_SHARE).log1p()

    def inputs_and_targets(self, batch: Batch) -> tuple[HistoryCheckins, HistoryCheckins]:
        """For some users, the earlier windows and the later ones; for the rest, the whole history twice."""
        checkins = HistoryCheckins.of(batch.history)
        settings = self.settings
        lengths = batch.history.lengths
        window = checkins.windows(settings.window_gap_hours * HOUR)
        ends = lengths.cumsum(0)
        first = window[ends - lengths]
        last = window[ends - 1]
        chance, share = torch.rand(2, len(batch), device=self.device)
        first_later = last - ((last - first) * share * settings.forecast_span).long()
        whole = ((chance >= settings.forecast) | (first == last))[checkins.row]
        later = window >= first_later[checkins.row]
        return checkins.select(whole | ~later), checkins.select(whole | later)
