"""Which places a scenario looks at around each user. Users who are close together share an area, and a scoring."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from recbole_poi.core.places import EARTH_RADIUS_KM
from recbole_poi.serving.eligibility import Catalogue

_PLENTY = 3000  # shown places
_INNER_SHARES = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2)  # of the reach
_LARGEST_CELL_KM = 1000


class Box(NamedTuple):
    """Around a circle."""

    centre: tuple[float, float]
    km: float


def by_area(
    catalogue: Catalogue, origins: np.ndarray, rows: np.ndarray, reach: float, is_one_point: bool
) -> dict[tuple[Box | None, ...], np.ndarray]:
    """The boxes to go through in turn, and the rows that they are for. None is the whole catalogue.

    The last box holds all that is within `reach` km of their `origins`. In a dense city a small one that has plenty of
    places comes before it, so that a list costs no more there, and the scorer's best places are close ones.
    """
    if reach == math.inf:
        return {(None,): rows}

    around = Box if is_one_point else _around_its_cell
    shares = _INNER_SHARES if catalogue.n_shown > _PLENTY else ()
    areas: dict[tuple[Box | None, ...], list[int]] = defaultdict(list)
    for row, (latitude, longitude) in zip(rows.tolist(), origins[rows].tolist(), strict=True):
        if math.isnan(latitude):
            areas[None,].append(row)
            continue
        outer = around((latitude, longitude), reach)
        smaller = (_around_its_cell((latitude, longitude), share * reach) for share in shares)
        inner = next((box for box in smaller if catalogue.shown_in_a_box(*box) >= _PLENTY), None)
        areas[(outer,) if inner is None else (inner, outer)].append(row)
    return {boxes: np.array(some) for boxes, some in areas.items()}


def _around_its_cell(point: tuple[float, float], km: float) -> Box:
    """A box that holds this circle, and that of any other point in the same cell of a grid."""
    cell_km = min(km / 2, _LARGEST_CELL_KM)
    step = max(math.degrees(cell_km / EARTH_RADIUS_KM), 1e-9)
    latitude, longitude = (round(degrees / step) * step for degrees in point)
    return Box((max(-90, min(90, latitude)), (longitude + 180) % 360 - 180), km + 0.75 * cell_km)
