"""The visits of histories that overlap, as one user's `next` queries do, without reading each history on its own."""

from typing import NamedTuple

import torch
from torch import Tensor

_CELLS_PER_CHECKIN = 4  # of the table of counts, which take as long as sorting one check-in


class VisitSlices(NamedTuple):
    """A visit is a history and a distinct POI in it. Visits go by history, then POI."""

    row: Tensor  # [visits]
    poi: Tensor
    start: Tensor  # a visit's check-ins are order[start:stop], oldest first
    stop: Tensor
    order: Tensor  # indices of check-ins

    @property
    def times(self) -> Tensor:
        return self.stop - self.start

    @property
    def latest(self) -> Tensor:
        """The index of each visit's last check-in."""
        return self.order.index_select(0, self.stop - 1)

    def only(self, kept: Tensor) -> "VisitSlices":
        return VisitSlices(self.row[kept], self.poi[kept], self.start[kept], self.stop[kept], self.order)


def overlapping_visits(poi: Tensor, start: Tensor, stop: Tensor) -> VisitSlices | None:
    """Of the histories `poi[start:stop]`; or None if they overlap too little, and sorting each is quicker.

    All check-ins are sorted by POI once. A history's slices follow from how many at each POI precede its two ends.
    """
    read = int((stop - start).sum())
    if read <= 2 * len(poi):
        return None
    pois, slot = poi.unique(return_inverse=True)
    ends, which_end = torch.stack([start, stop]).unique(return_inverse=True)
    height, width = len(pois), len(ends) + 1
    if height * width > _CELLS_PER_CHECKIN * read:
        return None
    next_end = torch.searchsorted(ends, torch.arange(len(poi), device=poi.device), right=True)
    between_ends = (slot * width + next_end).bincount(minlength=height * width)
    place = between_ends.cumsum(0, dtype=torch.int32).view(height, width).T.contiguous()  # [ends, POIs], in the order
    first, past = (place.index_select(0, each) for each in which_end)  # [histories, POIs]
    row, column = (first < past).nonzero(as_tuple=True)
    cells = row * height + column
    first, past = (each.flatten().index_select(0, cells).long() for each in (first, past))
    return VisitSlices(row.contiguous(), pois.index_select(0, column), first, past, slot.argsort(stable=True))
