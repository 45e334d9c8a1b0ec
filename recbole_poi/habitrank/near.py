"""Queries from a position: the request's `near` takes the part of the last check-in, though it names no place.

A network of its own scores them, so a feature of the last check-in may change its meaning here.
"""

import numpy as np

from recbole_poi.core.compiling import inlined, inner
from recbole_poi.habitrank import walks
from recbole_poi.habitrank.arrays import CrowdArrays, POIArrays, QueryArrays
from recbole_poi.habitrank.loops import UNKNOWN_KM

N_DOORS = 128, 16  # places around the position that join the pool: of those that have a visitor, and of the others
_SOURCES = 2 * walks.SOURCES  # the nearest common places, from which the crowd's moves are followed
_INSIDE_KM = 0.05  # the user may well be at a place so near
_EXACTLY_KM = 0.002  # the position is the place's own coordinates, as far as float32 tells


@inner
def km_from(here: np.ndarray, q: int, point: np.ndarray, poi: int) -> float:
    """From the position of query q."""
    squared = (here[q, 0] - point[poi, 0]) ** 2 + (here[q, 1] - point[poi, 1]) ** 2 + (here[q, 2] - point[poi, 2]) ** 2
    return (1 - point[poi, 3]) * np.sqrt(squared) + point[poi, 3] * UNKNOWN_KM


@inlined
def follow_moves(queries: QueryArrays, q: int, crowd: CrowdArrays, catalogue: POIArrays, pool: walks.Pool) -> None:
    """From the places around the position, and from the last check-ins."""
    user = queries.user[q]
    followed = 0
    for door in queries.doors[q, : N_DOORS[0]]:
        if followed < _SOURCES and walks.is_common(crowd, catalogue, door):
            km = km_from(queries.here, q, catalogue.point, door)
            kind = walks.LAST if not followed and km < _INSIDE_KM else walks.NEXT_DOOR
            walks.follow_moves(crowd, user, door, kind, 1 / (1 + km**2 / 0.04), pool)
            followed += 1
    for age in range(min(walks.SOURCES, queries.stop[q] - queries.start[q])):
        recent = queries.poi[queries.stop[q] - 1 - age]
        if walks.is_common(crowd, catalogue, recent):
            walks.follow_moves(crowd, user, recent, walks.RECENT, 1 / (1 + age), pool)


@inlined
def describe(
    queries: QueryArrays,
    catalogue: POIArrays,
    start: np.ndarray,
    pois: np.ndarray,
    habits: np.ndarray,
    geography: np.ndarray,
) -> None:
    """Changes the rows that those two modules made."""
    here, point = queries.here, catalogue.point
    for q in range(len(here)):
        history = queries.poi[queries.start[q] : queries.stop[q]]
        from_familiar = np.inf
        for poi in history:
            from_familiar = min(from_familiar, km_from(here, q, point, poi))
        for index in range(start[q], start[q + 1]):
            row = geography[index]
            row.km_from_second_last = row.km_from_last
            row.km_from_last = km_from(here, q, point, pois[index])
            row.last_step_km = km_from(here, q, point, history[-1])
            row.last_from_favourite = from_familiar
            habits[index].is_second_last = habits[index].is_last
            habits[index].is_last = row.km_from_last < _EXACTLY_KM
