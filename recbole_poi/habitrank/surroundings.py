"""How crowded with other places a candidate's surroundings are.

A user who is often in a district spreads those visits over all that it offers, so nearness counts for less where there
is more to choose from. The candidate's own visitors are no part of this. Nor is the query's user, or a private or
rarely visited place.
"""

from typing import NamedTuple

import numpy as np

from recbole_poi.core.columns import widened, with_room, with_spare_rows
from recbole_poi.core.compiling import inlined, inner
from recbole_poi.core.places import EARTH_RADIUS_KM
from recbole_poi.core.privacy import MIN_VISITORS
from recbole_poi.habitrank.arrays import CrowdArrays, POIArrays
from recbole_poi.habitrank.intrinsics import as_floats
from recbole_poi.habitrank.loops import columns, compiled, rows_of, unsigned

_CELL_KM = (0.1, 0.4, 1.6, 6.4, 0.4, 1.6)  # of each grid
_OF_ALL_KINDS = 4  # the further grids are kept by category
FEATURES = {
    "surroundings": {
        "visitors_100m": 3.0,
        "visitors_400m": 3.0,
        "visitors_2km": 10.0,
        "visitors_6km": 30.0,
        "kind_visitors_400m": 3.0,
        "kind_visitors_2km": 3.0,
        "rivals_100m": 0.3,
        "rivals_400m": 0.3,
        "rivals_2km": 1.0,
        "rivals_6km": 3.0,
    }
}
ROW = columns(FEATURES)
_CELL = np.dtype([("key", np.uint64), ("visitors", np.int32), ("places", np.int32)], align=True)
_NEAR_CELL = np.dtype([("cell", np.int32), ("weight", np.float32)], align=True)
_FEWEST_VISITORS = MIN_VISITORS + 1  # as one of them may be asking under another id


class Surroundings(NamedTuple):
    cells: np.ndarray  # of all grids, as a hash table; key 0 is free, and cell 0 stays so
    home: np.ndarray  # [POIs, grids]: the cells that each was counted in, or 0
    # A POI's cells are found when it is first a candidate, since in a large catalogue few are.
    row: np.ndarray  # [POIs]: in `nearest`, or 0 until then; row[0] is how many are used
    nearest: np.ndarray  # [rows, grids, 4]; used from the top, so that the rest takes no memory
    own: np.ndarray  # [cells, 2]: the visitors and places that the query's user adds; scratch, as in POIArrays

    def for_places(self, n_pois: int, keeps_cells: bool) -> "Surroundings":
        """For a catalogue that may have grown. What was looked up is shared, if it `keeps_cells` and there is room."""
        home = widened(self.home, n_pois)
        row, nearest = self.row.base, self.nearest
        if not (keeps_cells and n_pois <= len(nearest) and np.may_share_memory(home, self.home)):
            row = np.zeros(with_spare_rows(n_pois), np.int32)
            nearest = np.zeros((len(row), len(_CELL_KM), 4), _NEAR_CELL)
        assert row is not None
        return self._replace(home=home, row=row[:n_pois], nearest=nearest)


def surroundings_of(crowd: CrowdArrays, catalogue: POIArrays) -> Surroundings:
    counted = crowd.visitors * ((crowd.visitors >= _FEWEST_VISITORS) & catalogue.located & ~catalogue.private)
    cells = np.zeros(2 + 3 * len(_CELL_KM) * np.count_nonzero(counted) // 2, _CELL)
    home = with_room(np.zeros((len(counted), len(_CELL_KM)), np.int32))
    _count(cells, home, counted, catalogue.point, catalogue.category)
    own = np.zeros((len(cells), 2), np.int32)
    return Surroundings(cells, home, np.zeros(0), np.zeros(0), own).for_places(len(counted), keeps_cells=False)


@compiled
def _count(cells: np.ndarray, home: np.ndarray, counted: np.ndarray, point: np.ndarray, category: np.ndarray) -> None:
    for poi in range(len(counted)):
        if not counted[poi]:
            continue
        north, east = _angles(point, poi)
        for grid in range(len(_CELL_KM) if category[poi] else _OF_ALL_KINDS):
            row = np.rint(north * EARTH_RADIUS_KM / _CELL_KM[grid])
            key = _key(grid, category[poi], row, np.rint(_column(grid, row, east)))
            home[poi, grid] = _find(cells, key)
            cell = cells[home[poi, grid]]
            cell.key = key
            cell.visitors += counted[poi]
            cell.places += 1


@compiled
def look_up(around: Surroundings, point: np.ndarray, category: np.ndarray, pois: np.ndarray) -> None:
    """Find the four nearest cells of these POIs in each grid."""
    cells, _, row_of, nearest, _ = around
    for poi in pois:
        if row_of[poi] or point[poi, 3] > 0:
            continue
        row_of[0] += 1
        row_of[poi] = row_of[0]
        north, east = _angles(point, poi)
        for grid in range(len(_CELL_KM) if category[poi] else _OF_ALL_KINDS):
            y = north * EARTH_RADIUS_KM / _CELL_KM[grid]
            corner = 0
            for row in (np.floor(y), np.floor(y) + 1):
                x = _column(grid, row, east)
                for column in (np.floor(x), np.floor(x) + 1):
                    near = nearest[row_of[poi], grid, corner]
                    near.cell = _find(cells, _key(grid, category[poi], row, column))
                    near.weight = (1 - abs(y - row)) * (1 - abs(x - column))
                    corner += 1


@inlined
def describe(
    around: Surroundings,
    users: np.ndarray,
    crowd: CrowdArrays,
    catalogue: POIArrays,
    start: np.ndarray,
    pois: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Each figure is a blend of the four nearest cells, as they would be without the query's user."""
    look_up(around, catalogue.point, catalogue.category, pois)
    cells, home, row_of, nearest, own = around
    all_visitors = crowd.visitors
    for q, user in enumerate(users):
        visited = crowd.visited_pois[crowd.visited_start[user] : crowd.visited_start[user + 1]]
        _add_own(home, own, all_visitors, visited, 1)
        is_own = rows_of(pois[start[q] : start[q + 1]], visited, catalogue.slot) >= 0
        for index in range(start[q], start[q + 1]):
            poi = unsigned(pois[index])
            row = as_floats(rows[index])
            others = all_visitors[poi] - is_own[index - start[q]]
            for grid in range(len(_CELL_KM)):
                counted_in = home[poi, grid] * (others >= _FEWEST_VISITORS)
                visitors = places = np.float32(0)
                for corner in range(4):
                    near = nearest[unsigned(row_of[poi]), grid, corner]
                    cell = unsigned(near.cell)
                    itself = (near.cell == counted_in) & (counted_in > 0)
                    visitors = np.float32(
                        visitors + near.weight * (cells[cell].visitors - own[cell, 0] - itself * others)
                    )
                    places = np.float32(places + near.weight * (cells[cell].places - own[cell, 1] - itself))
                row[grid] = visitors
                if grid < _OF_ALL_KINDS:
                    row[len(_CELL_KM) + grid] = places
        _add_own(home, own, all_visitors, visited, -1)


@inner
def _add_own(home: np.ndarray, own: np.ndarray, visitors: np.ndarray, visited: np.ndarray, sign: int) -> None:
    """A place that counts only with this user is all theirs."""
    for poi in visited:
        is_decisive = visitors[poi] == _FEWEST_VISITORS
        for grid in range(len(_CELL_KM)):
            cell = home[poi, grid]
            if cell:
                own[cell, 0] += sign * (_FEWEST_VISITORS if is_decisive else 1)
                own[cell, 1] += sign * is_decisive


@inner
def _angles(point: np.ndarray, poi: int) -> tuple[float, float]:
    x, y, z = np.float64(point[poi, 0]), np.float64(point[poi, 1]), np.float64(point[poi, 2])
    return np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)


@inner
def _column(grid: int, row: float, east: float) -> float:
    """Rows nearer a pole have fewer columns, so that cells are square everywhere."""
    return east * EARTH_RADIUS_KM / _CELL_KM[grid] * np.cos(row * _CELL_KM[grid] / EARTH_RADIUS_KM)


@inner
def _key(grid: int, kind: int, row: float, column: float) -> np.uint64:
    place = int(row + 2**19) << 20 | int(column + 2**19)
    return np.uint64((kind * (grid >= _OF_ALL_KINDS) << 3 | grid) << 40 | place)


@inner
def _find(cells: np.ndarray, key: np.uint64) -> int:
    """Where the key is, or else a free cell."""
    index = 1 + int(np.int64((key * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)) % np.uint64(len(cells) - 1)))
    while cells[index].key and cells[index].key != key:
        index = index + 1 if index + 1 < len(cells) else 1
    return index
