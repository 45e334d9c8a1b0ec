"""The POIs that are nearest to a POI, or to any point."""

from copy import copy
from functools import cached_property
from itertools import count

import numpy as np
from scipy.spatial import KDTree

from recbole_poi.core.columns import put, with_spare_rows
from recbole_poi.core.places import MOST_LOOSE, cartesian_km

N_NEIGHBOURS = 32, 8  # of those that have a visitor, and of those that have none
_COLUMNS = slice(0, N_NEIGHBOURS[0]), slice(N_NEIGHBOURS[0], None)
_NEIGHBOURS_AT_ONCE = 100_000
_stamps = count(1)


def point_at(coordinates: np.ndarray) -> np.ndarray:
    """In training, coordinates are float32, and serving must give the same."""
    return cartesian_km(coordinates.astype(np.float32).astype(float))


class _Tree:
    def __init__(self, coordinates: np.ndarray, pois: np.ndarray) -> None:
        """Those without coordinates are left out."""
        pois = pois[np.isfinite(coordinates[pois]).all(axis=1) & (pois > 0)]
        self.pois = np.append(pois, 0).astype(np.int32)  # the tree's answer where it has too few is its length
        points = np.empty((len(pois), 3))
        for start in range(0, len(pois), _NEIGHBOURS_AT_ONCE):
            some = slice(start, start + _NEIGHBOURS_AT_ONCE)
            points[some] = point_at(coordinates[pois[some]])
        self._tree = KDTree(points)

    def __len__(self) -> int:
        return len(self.pois) - 1

    def nearest(self, points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Their distances and their numbers, padded with infinity and 0."""
        if not len(self):
            return np.full((len(points), count), np.inf), np.zeros((len(points), count), np.int32)
        km, found = self._tree.query(points, count)
        return km, self.pois[found]


class _Kind:
    """The POIs with a visitor, or those without. Any that have moved or come since have a small tree of their own."""

    def __init__(self, coordinates: np.ndarray, pois: np.ndarray) -> None:
        self._tree = _Tree(coordinates, pois)
        self._has_moved = np.zeros(len(coordinates), bool)
        self._loose: _Tree | None = None

    def with_moved(self, coordinates: np.ndarray, moved: np.ndarray) -> "_Kind":
        if not len(moved):
            return self
        kind = copy(self)
        known = moved[moved < len(self._has_moved)]
        kind._has_moved = put(self._has_moved, known, np.ones(len(known), bool))
        loose = moved if self._loose is None else np.append(self._loose.pois, moved)
        if len(loose) > MOST_LOOSE:
            return _Kind(coordinates, np.union1d(self._tree.pois, loose))
        kind._loose = _Tree(coordinates, np.unique(loose))
        return kind

    def nearest(self, points: np.ndarray, count: int) -> np.ndarray:
        if self._loose is None:
            return self._tree.nearest(points, count)[1]
        asked = count
        km, pois = self._tree.nearest(points, asked)
        while (short := count - asked + self._has_moved[pois].sum(axis=1).max(initial=0)) > 0:
            asked += 2 * short
            km, pois = self._tree.nearest(points, asked)
        loose_km, loose = self._loose.nearest(points, count)
        km = np.hstack([np.where(self._has_moved[pois], np.inf, km), loose_km])
        pois = np.where(km < np.inf, np.hstack([pois, loose]), 0)
        return np.take_along_axis(pois, km.argsort(axis=1, kind="stable")[:, :count], axis=1)


class _Found:
    """The neighbours that were worked out so far. Versions of a catalogue share it, and stamp what they write."""

    def __init__(self, n_pois: int) -> None:
        room = with_spare_rows(n_pois)
        self.row = np.zeros(room, np.int32)
        # Rows are used from the top, so that the rest takes no memory. Row 0 is blank.
        self.table = np.zeros((room + 1, sum(N_NEIGHBOURS)), np.int32)
        self.stamp = np.zeros((room + 1, 2), np.int64)  # by row and kind
        self.used = 1
        self.n_pois = n_pois  # of the largest version


class Neighbours:
    """Each POI's nearest others. They are found once a history holds it: in a large catalogue, few ever do."""

    def __init__(self, coordinates: np.ndarray, visitors: np.ndarray) -> None:
        """`coordinates` are NaN where unknown."""
        self.coordinates = coordinates
        self._visitors = visitors
        self._found = _Found(len(coordinates))
        self._stamps = np.array([next(_stamps), next(_stamps)])

    @cached_property
    def _kinds(self) -> list[_Kind]:
        """Built late, so that the trees don't add to the memory that counting the crowd takes."""
        return [_Kind(self.coordinates, np.flatnonzero(kind)) for kind in (self._visitors > 0, self._visitors == 0)]

    @property
    def row(self) -> np.ndarray:
        return self._found.row[: len(self.coordinates)]

    @property
    def table(self) -> np.ndarray:
        return self._found.table

    def with_moved(self, coordinates: np.ndarray, visitors: np.ndarray, moved: np.ndarray) -> "Neighbours":
        """The `moved` POIs include all new ones, and those have no visitors."""
        later = copy(self)
        later.coordinates, later._kinds = coordinates, self._kinds
        if not len(moved):
            return later
        by_kind = moved[visitors[moved] > 0], moved[visitors[moved] == 0]
        later._kinds = [kind.with_moved(coordinates, some) for kind, some in zip(self._kinds, by_kind, strict=True)]
        only_new = moved.min() >= len(self.coordinates)
        later._stamps = np.array([self._stamps[0] if only_new else next(_stamps), next(_stamps)])
        if self._found.n_pois != len(self.coordinates) or len(coordinates) > len(self._found.row):
            later._found = _Found(len(coordinates))
        later._found.n_pois = len(coordinates)
        return later

    def find(self, pois: np.ndarray) -> None:
        """Give these POIs their `row` of `table`, which is 0-padded."""
        # The second stamp changes whenever the first does.
        pois = pois[self._found.stamp[self._found.row[pois], 1] != self._stamps[1]]
        if not len(pois):
            return
        pois = np.unique(pois)
        for start in range(0, len(pois), _NEIGHBOURS_AT_ONCE):
            self._find(pois[start : start + _NEIGHBOURS_AT_ONCE])

    def _find(self, pois: np.ndarray) -> None:
        found = self._found
        first = pois[found.row[pois] == 0]
        found.row[first] = found.used + np.arange(len(first))
        found.used += len(first)
        rows, points = found.row[pois], point_at(self.coordinates[pois])
        located = np.isfinite(points).all(axis=1) & (pois > 0)
        found.table[rows[~located]] = 0
        is_due = located[:, None] & (found.stamp[rows] != self._stamps)
        for kind, columns, n_nearest, due in zip(self._kinds, _COLUMNS, N_NEIGHBOURS, is_due.T, strict=True):
            if due.any():
                found.table[rows[due], columns] = kind.nearest(points[due], n_nearest)
        found.stamp[rows] = self._stamps

    def around(self, points: np.ndarray, counts: tuple[int, int]) -> np.ndarray:
        """For each point, so many of the nearest POIs that have a visitor, and then of those that have none."""
        return np.hstack([kind.nearest(points, count) for kind, count in zip(self._kinds, counts, strict=True)])
