"""Histories cut into session windows, and the two graphs that SGANet attends over."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from recbole_poi.data.timelines import expand_ranges, pair_keys, split_keys
from recbole_poi.models.layers.segments import group_shares, group_sum
from recbole_poi.models.layers.visits import InputVisits


class Edges(NamedTuple):
    """`node` attends to `neighbour`. Ordered by node; every node is its own neighbour."""

    node: Tensor
    neighbour: Tensor


def _peers(group: Tensor) -> Edges:
    """All pairs of entries that have the same value in the sorted `group`."""
    return Edges(*expand_ranges(torch.searchsorted(group, group), torch.searchsorted(group, group, right=True)))


@dataclass(frozen=True)
class Windows:
    """Windows are ordered by history, oldest first. A member is a distinct POI of one window."""

    row: Tensor  # [windows]
    visits: Tensor  # [nodes]: the inputs's visits that are in any window
    window: Tensor  # [members], in order
    node: Tensor  # [members]

    @classmethod
    def of(cls, inputs: InputVisits, gap_seconds: float, most_windows: int, most_pois: int) -> "Windows":
        """Only each history's latest windows and POIs are kept, and no window that hiding has emptied."""
        rows, window = inputs.checkins.row, inputs.checkins.windows(gap_seconds)
        last = rows.new_zeros(inputs.size).scatter_reduce_(0, rows, window, "amax")
        kept = (inputs.visit_of >= 0) & (window > last[rows] - most_windows)
        window, visit = split_keys(pair_keys(window[kept], inputs.visit_of[kept]).unique())
        recent = inputs.most_recent(most_pois)[visit]
        window, visit = window[recent], visit[recent]
        numbers, window = window.unique_consecutive(return_inverse=True)
        visits, node = visit.unique(return_inverse=True)
        return cls(torch.zeros_like(numbers).scatter_(0, window, inputs.row[visit]), visits, window, node)

    def __len__(self) -> int:
        return len(self.row)

    @cached_property
    def visit(self) -> Tensor:
        """[members]: which of the inputs's visits each is."""
        return self.visits[self.node]

    @cached_property
    def equal_shares(self) -> Tensor:
        """[members]: the weights of a plain mean over each window."""
        return group_shares(torch.ones(len(self.window), device=self.window.device), self.window, len(self))

    def poi_graph(self) -> Edges:
        """Joins the nodes that share a window."""
        one, other = _peers(self.window)
        return Edges(*split_keys(pair_keys(self.node[one], self.node[other]).unique()))

    def region_graph(self, points_km: Tensor, hot_spot_km: float) -> Edges:
        """Joins a history's windows that are adjacent in time or close in space, given the nodes' points [nodes, 3]."""
        centres = group_sum(points_km[self.node], self.window, len(self)) / self.window.bincount()[:, None]
        one, other = _peers(self.row)
        apart = (centres.index_select(0, one) - centres.index_select(0, other)).norm(dim=1)
        joined = ((one - other).abs() <= 1) | (apart <= hot_spot_km)
        return Edges(one[joined], other[joined])
