"""Which POIs may be listed for a query."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from recbole_poi.data.timelines import Histories, expand_ranges, is_among, pair_keys, places_in_rows


class Shortlist(NamedTuple):
    """Scored (query, POI) pairs in any order, each pair once. Ineligible ones are dropped afterwards."""

    row: Tensor
    poi: Tensor
    score: Tensor


@dataclass(frozen=True)
class Eligibility:
    """A POI is eligible if it is `allowed`, and either `known` or in the history; with `new_only`, never the latter."""

    known: Tensor  # [POIs]; in evaluation, those with a training check-in
    new_only: bool = False
    allowed: Tensor | None = None  # [POIs]; a request's filters
    closed: Tensor | None = None  # [POIs]; of those that aren't `known`, the ones that no history makes eligible

    @cached_property
    def if_unvisited(self) -> Tensor:
        """[POIs]: eligible for a query whose history lacks it."""
        eligible = self.known.clone() if self.allowed is None else self.known & self.allowed
        eligible[0] = False
        return eligible

    def if_visited(self, pois: Tensor) -> Tensor:
        """Whether each of these is eligible for a query whose history holds it."""
        if self.new_only:
            return torch.zeros_like(pois, dtype=torch.bool)
        eligible = pois > 0 if self.closed is None else (pois > 0) & ~self.closed[pois]
        return eligible if self.allowed is None else eligible & self.allowed[pois]

    def admits(self, history: Histories, rows: Tensor, pois: Tensor) -> Tensor:
        return torch.where(in_history(history, rows, pois), self.if_visited(pois), self.if_unvisited[pois])

    def first_unvisited(self, order: Tensor, history: Histories, count: int) -> tuple[Tensor, Tensor]:
        """Rows and POIs: for each history, the first `count` eligible POIs of `order` that it doesn't hold."""
        order = order[self.if_unvisited[order]]
        reach = (history.visits.row.bincount(minlength=len(history)) + count).clamp(max=len(order))
        rows, index = expand_ranges(torch.zeros_like(reach), reach)
        unvisited = ~in_history(history, rows, order[index])
        rows, pois = rows[unvisited], order[index[unvisited]]
        first = places_in_rows(rows, len(history)) < count
        return rows[first], pois[first]


def in_history(history: Histories, rows: Tensor, pois: Tensor) -> Tensor:
    return is_among(pair_keys(rows, pois), pair_keys(history.visits.row, history.visits.poi))
