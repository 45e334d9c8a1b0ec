"""How many places of each sort a catalogue has. A change takes its places out of the counts, and puts them in again."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from recbole_poi.core.columns import put, widened
from recbole_poi.core.places import Places

_ROWS, _COLUMNS = 181, 360  # of squares of one degree

Some = tuple[Places, np.ndarray, np.ndarray]
"""A catalogue's places, its mask of the shown ones, and some numbers."""


class Census(NamedTuple):
    totals: Counter[str]  # see `_counted`
    # Of the shown places.
    by_category: np.ndarray
    by_tags: np.ndarray
    by_square: np.ndarray

    @classmethod
    def of(cls, places: Places, shown: np.ndarray) -> "Census":
        nothing = cls(Counter(), np.zeros(1, int), np.zeros(1, int), np.zeros(_ROWS * _COLUMNS, int))
        return nothing.updated((places, shown, np.arange(0)), (places, shown, np.arange(len(places))))

    def updated(self, before: Some, after: Some) -> "Census":
        (lost, left), (gained, entered) = _counted(*before), _counted(*after)
        places = after[0]
        counts = (
            widened(self.by_category, len(places.category.texts)),
            widened(self.by_tags, len(places.tags.texts)),
            self.by_square,
        )
        return Census(self.totals - lost + gained, *map(_recounted, counts, left, entered))

    def is_far(self, latitude: float, longitude: float) -> bool:
        """No shown place is in this square, or in one beside it, though some are elsewhere."""
        row, column = int(latitude + 90), int(longitude + 180) % _COLUMNS
        beside = (
            (row + down) % _ROWS * _COLUMNS + (column + right) % _COLUMNS for down in (0, -1, 1) for right in (0, -1, 1)
        )
        return self.totals["shown_and_located"] > 0 and not any(self.by_square[square] for square in beside)


def _counted(places: Places, shown: np.ndarray, pois: np.ndarray) -> tuple[Counter[str], list[np.ndarray]]:
    """These places' part of the totals; and the category, the tags and the square of each shown one."""
    seen = pois[shown[pois]]
    row, column = (places.coordinates[seen[places.located[seen]]] + [90, 180]).astype(int).T
    totals = Counter(
        in_use=int(places.ids.in_use[pois].sum()),
        located=int(places.located[pois].sum()),
        shown=len(seen),
        shown_with_hours=int(np.count_nonzero(places.opening_hours.codes[seen])),
        shown_and_located=len(row),
    )
    return totals, [places.category.codes[seen], places.tags.codes[seen], row * _COLUMNS + column % _COLUMNS]


def _recounted(counts: np.ndarray, left: np.ndarray, entered: np.ndarray) -> np.ndarray:
    if np.array_equal(left, entered):
        return counts
    keys, which = np.unique(np.append(left, entered), return_inverse=True)
    signs = np.repeat([-1, 1], [len(left), len(entered)])
    return put(counts, keys, counts[keys] + np.bincount(which, signs).astype(int))
