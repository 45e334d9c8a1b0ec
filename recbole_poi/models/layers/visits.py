"""What an autoencoder is shown of a batch of histories: their visits, and for SGANet their session windows."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from recbole_poi.data.timelines import Histories, expand_ranges, pair_keys, places_in_rows, split_keys, visit_slices
from recbole_poi.data.visit_slices import VisitSlices
from recbole_poi.models.layers.sparse import group_shares, group_sum

_CELLS_PER_EDGE = 8  # of a table of edges, which take as long as one edge of a list


class HistoryCheckins(NamedTuple):
    """The check-ins of several histories, one history after another."""

    row: Tensor
    poi: Tensor
    time: Tensor
    rating: Tensor  # NaN where there is none

    @classmethod
    def of(cls, history: Histories) -> "HistoryCheckins":
        if "rating" in history.field_names:
            rating = history.flat("rating").float()
        else:
            rating = torch.full_like(history.rows, torch.nan, dtype=torch.float)
        return cls(history.rows, history.flat(), history.flat("time"), rating)

    def select(self, keep: Tensor) -> "HistoryCheckins":
        index = keep.nonzero()[:, 0]
        return HistoryCheckins(*(field[index] for field in self))

    def windows(self, gap_seconds: float) -> Tensor:
        """Each check-in's session window, numbered through the batch. A longer gap opens a window."""
        opens = (self.row.diff() != 0) | (self.time.diff() > gap_seconds)
        return torch.cat([opens.new_zeros(1), opens]).cumsum(0)


@dataclass(frozen=True)
class InputVisits:
    """A visit is a history and a distinct POI in it. Visits go by history, then POI; hidden ones are absent."""

    checkins: HistoryCheckins  # with those of hidden visits, so that hiding moves no window
    start: Tensor  # [histories]: each is checkins[start:stop]. They may overlap
    stop: Tensor
    slices: VisitSlices
    scale: float = 1.0  # makes up for the hidden visits, as in dropout

    @classmethod
    def of(cls, checkins: HistoryCheckins, size: int, hide: float = 0.0) -> "InputVisits":
        lengths = checkins.row.bincount(minlength=size)
        stop = lengths.cumsum(0)
        start = stop - lengths
        slices = visit_slices(checkins.poi, start, stop)
        if hide:
            slices = slices.only(torch.rand(len(slices.row), device=stop.device) >= hide)
        return cls(checkins, start, stop, slices, 1 / (1 - hide))

    @classmethod
    def of_queries(cls, history: Histories) -> "InputVisits":
        """A check-in that many of the histories hold is read once."""
        pieces, start, stop = history.without_overlap()
        checkins = HistoryCheckins.of(pieces)
        return cls(checkins, start, stop, visit_slices(checkins.poi, start, stop))

    @property
    def size(self) -> int:
        return len(self.start)

    @property
    def row(self) -> Tensor:
        return self.slices.row

    @property
    def poi(self) -> Tensor:
        return self.slices.poi

    def hidden(self) -> Tensor:
        """[check-ins]: whether it belongs to a hidden visit."""
        shown = self.slices.order[expand_ranges(self.slices.start, self.slices.stop)[1]]
        return torch.ones_like(self.checkins.row, dtype=torch.bool).index_fill_(0, shown, False)

    @cached_property
    def _distinct(self) -> tuple[Tensor, Tensor]:
        if len(self.poi) <= len(self.checkins.poi):
            return self.poi.unique(return_inverse=True)
        present = self.poi.bincount() > 0  # overlapping histories have too many visits to sort
        return present.nonzero()[:, 0], (present.cumsum(0) - 1).index_select(0, self.poi)

    @property
    def pois(self) -> Tensor:
        """The batch's distinct POIs. Work that depends on the POI alone is done once for each."""
        return self._distinct[0]

    @property
    def slot(self) -> Tensor:
        """[visits]: where the POI stands in `pois`."""
        return self._distinct[1]

    @cached_property
    def sizes(self) -> Tensor:
        """[histories]: how many visits each has."""
        return torch.searchsorted(self.row, torch.arange(self.size + 1, device=self.row.device)).diff()

    @property
    def has_ratings(self) -> bool:
        return not self.checkins.rating.isnan().all()

    def ratings(self) -> Tensor:
        """[visits]: the mean rating. An unrated visit gets the mean of its history's rated ones, or else 0."""
        rating = self.checkins.rating[self.slices.order]
        counts = self._sums(~rating.isnan())
        means = (self._sums(rating.nan_to_num()) / counts.clamp(min=1)).float()
        rated_visits = group_sum((counts > 0).float(), self.row, self.size)
        usual = group_sum(means, self.row, self.size) / rated_visits.clamp(min=1)
        return torch.where(counts > 0, means, usual.index_select(0, self.row))

    def _sums(self, values: Tensor) -> Tensor:
        """[visits]: the sum of each one's slice of `values`."""
        # On the CPU, since a GPU's running sum of floats has no fixed order.
        running = F.pad(values.cpu().cumsum(0, dtype=torch.float64), (1, 0)).to(values.device)
        return running.index_select(0, self.slices.stop) - running.index_select(0, self.slices.start)

    def most_recent(self, limit: int) -> Tensor:
        """The indices, in order, of the visits that are among the `limit` that their history made last."""
        # With the histories laid end to end, each visit marks its last check-in, and the later marks are counted.
        lengths = self.stop - self.start
        ends = lengths.cumsum(0)
        place = self.slices.latest + (ends - self.stop).index_select(0, self.row)
        marks = place.new_zeros(int(lengths.sum()), dtype=torch.int32).index_fill_(0, place, 1)
        up_to_it = marks.cumsum_(0).index_select(0, place)
        too_old = (self.sizes.cumsum(0) - limit).int().index_select(0, self.row)
        return (up_to_it > too_old).nonzero()[:, 0]


class Embedded(NamedTuple):
    """What an encoder is given."""

    inputs: InputVisits
    pois: Tensor  # W1's rows for `inputs.pois`
    weights: Tensor  # w [visits]
    checkins: Tensor  # e [batch, d]
    users: Tensor | None = None  # [batch]; 0 for somebody the model doesn't know


class Edges(NamedTuple):
    """`node` attends to `neighbour`. Ordered by node; every node is its own neighbour."""

    node: Tensor
    neighbour: Tensor


class EdgeTable(NamedTuple):
    """A graph in which most nodes of a history are joined, as a matrix for each history."""

    row: Tensor  # [nodes]: whose each is
    place: Tensor  # [nodes]: which of that history's nodes
    apart: Tensor  # [histories, most nodes, most nodes]: true where there is no edge


def _peers(group: Tensor) -> Edges:
    """All pairs of entries that have the same value in the sorted `group`."""
    return Edges(*expand_ranges(torch.searchsorted(group, group), torch.searchsorted(group, group, right=True)))


@dataclass(frozen=True)
class Windows:
    """Histories cut into session windows, and the two graphs that SGANet attends over.

    Windows are ordered by history, oldest first. A member is a distinct POI of one window.
    """

    row: Tensor  # [windows]
    visits: Tensor  # [nodes]: the input visits that are in any window
    window: Tensor  # [members], in order
    node: Tensor  # [members]
    node_row: Tensor  # [nodes]: whose each is

    @classmethod
    def of(cls, inputs: InputVisits, gap_seconds: float, most_windows: int, most_pois: int) -> "Windows":
        """Only each history's latest windows and POIs are kept, and no window that hiding has emptied."""
        recent = inputs.most_recent(most_pois)
        slices = inputs.slices.only(recent)
        window_of = F.pad((inputs.checkins.time.diff() > gap_seconds).cumsum(0), (1, 0))
        # A visit's check-ins in one window make one run, and only its last runs can be in the latest windows.
        window_of_run, run_of = window_of[slices.order].unique_consecutive(return_inverse=True)
        past_last = run_of[slices.stop - 1] + 1
        which, run = expand_ranges(torch.maximum(run_of[slices.start], past_last - most_windows), past_last)
        row, window = slices.row[which], window_of_run[run]
        kept = window > window_of[inputs.stop[row] - 1] - most_windows
        keys, order = pair_keys(row[kept], window[kept]).sort(stable=True)
        keys, window = keys.unique_consecutive(return_inverse=True)
        in_a_window, node = which[kept].unique_consecutive(return_inverse=True)
        return cls(split_keys(keys)[0], recent[in_a_window], window, node[order], inputs.row[recent[in_a_window]])

    def __len__(self) -> int:
        return len(self.row)

    @cached_property
    def visit(self) -> Tensor:
        """[members]: which of the input visits each is."""
        return self.visits[self.node]

    @cached_property
    def equal_shares(self) -> Tensor:
        """[members]: the weights of a plain mean over each window."""
        return group_shares(torch.ones(len(self.window), device=self.window.device), self.window, len(self))

    def poi_graph(self) -> Edges:
        """Joins the nodes that share a window."""
        one, other = _peers(self.window)
        return Edges(*split_keys(pair_keys(self.node[one], self.node[other]).unique()))

    def poi_table(self) -> EdgeTable | None:
        """`poi_graph` as a table, if the windows are so large that this is quicker than a list of edges."""
        if not len(self):
            return None
        n_rows = int(self.row[-1]) + 1
        place = places_in_rows(self.node_row, n_rows)
        most_nodes = int(place.max()) + 1
        if n_rows * most_nodes**2 > _CELLS_PER_EDGE * self.window.bincount().square().sum():
            return None
        window_place = places_in_rows(self.row, n_rows)
        members = torch.zeros(n_rows, most_nodes, int(window_place.max()) + 1, device=place.device)
        members[self.row[self.window], place[self.node], window_place[self.window]] = 1
        return EdgeTable(self.node_row, place, members @ members.mT == 0)

    def region_graph(self, points_km: Tensor, hot_spot_km: float) -> Edges:
        """Joins a history's windows that are adjacent in time or close in space, given the nodes' points [nodes, 3]."""
        centres = group_sum(points_km[self.node], self.window, len(self)) / self.window.bincount()[:, None]
        one, other = _peers(self.row)
        apart = (centres.index_select(0, one) - centres.index_select(0, other)).norm(dim=1)
        joined = ((one - other).abs() <= 1) | (apart <= hot_spot_km)
        return Edges(one[joined], other[joined])
