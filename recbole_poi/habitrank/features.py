"""The table of features: its columns, the modules that fill them in, and the reasons that are read from it."""

from typing import Any

import numpy as np

from recbole_poi.core.crowd_reasons import PHRASES
from recbole_poi.core.privacy import MIN_VISITORS
from recbole_poi.habitrank import (
    categories,
    category_use,
    city_priors,
    geography,
    habits,
    near,
    popularity,
    routines,
    surroundings,
    walks,
)
from recbole_poi.habitrank.arrays import Candidates, CrowdArrays, POIArrays, QueryArrays
from recbole_poi.habitrank.loops import compiled

# None of these counts other people's visits to the candidate.
OWN = (habits, routines, categories, category_use, geography, city_priors, surroundings)
_MODULES = (*OWN, popularity, walks)
_ROW = np.dtype([(module.__name__.rpartition(".")[2], module.ROW) for module in _MODULES], align=True)
# A module's FEATURES maps group -> feature -> unit, and the network sees log(1 + feature / unit).
_ALL = [
    (group, name, unit)
    for module in _MODULES
    for group, units in module.FEATURES.items()
    for name, unit in units.items()
]
GROUP_OF, NAMES, UNITS = zip(*_ALL, strict=True)
GROUPS = tuple(dict.fromkeys(GROUP_OF))
N_OWN = sum(len(module.ROW) for module in OWN)
_FOLLOWED, _FOLLOWED_SHARE, _FRIENDS, _ALIKE = map(NAMES.index, ("followed", "followed_share", "friends", "alike"))
_PHRASES = np.array(PHRASES, object)


def describe(
    queries: QueryArrays,
    crowd: CrowdArrays,
    catalogue: POIArrays,
    priors: city_priors.CityPriors,
    around: surroundings.Surroundings,
    drawn: Candidates,
    left_out: np.ndarray,
) -> np.ndarray:
    """[candidates, features], in the order of NAMES. `left_out` is the user whom each query's surroundings lack."""
    table = np.zeros((len(drawn.poi), len(NAMES)), np.float32)
    rows = table.reshape(-1).view(_ROW)
    rows["walks"] = drawn.features
    _from_the_visits(queries, catalogue, drawn.start, drawn.poi, rows)
    _from_the_routines(queries, catalogue, drawn.start, drawn.poi, rows)
    _from_the_map(queries, catalogue, priors, drawn.start, drawn.poi, rows)
    _from_the_crowd(queries, crowd, catalogue, around, left_out, drawn.start, drawn.poi, rows)
    return table


def crowd_reasons(features: np.ndarray, task: str) -> np.ndarray:
    """For each candidate, what its features tell of other people's visits. Serving adds all other reasons."""
    phrase = 2 * (features[:, _FRIENDS] >= MIN_VISITORS) + 4 * (features[:, _ALIKE] >= 0.15)
    if task == "next":
        phrase += (features[:, _FOLLOWED] >= 2) & (features[:, _FOLLOWED_SHARE] >= 0.05)
    return _PHRASES[phrase]


# A few loops: each call from Python unpacks all its arrays, but a single one couldn't be compiled on several cores.
@compiled
def _from_the_visits(
    queries: QueryArrays, catalogue: POIArrays, start: np.ndarray, pois: np.ndarray, rows: Any
) -> None:
    habits.describe(queries, catalogue, start, pois, rows.habits)


@compiled
def _from_the_routines(
    queries: QueryArrays, catalogue: POIArrays, start: np.ndarray, pois: np.ndarray, rows: Any
) -> None:
    routines.describe(queries, catalogue, start, pois, rows.routines)
    categories.describe(queries, catalogue, start, pois, rows.categories)


@compiled
def _from_the_map(
    queries: QueryArrays,
    catalogue: POIArrays,
    priors: city_priors.CityPriors,
    start: np.ndarray,
    pois: np.ndarray,
    rows: Any,
) -> None:
    geography.describe(queries, catalogue, start, pois, rows.geography)
    near.describe(queries, catalogue, start, pois, rows.habits, rows.geography)
    city_priors.describe(priors, rows.habits, rows.geography, rows.city_priors)


@compiled
def _from_the_crowd(
    queries: QueryArrays,
    crowd: CrowdArrays,
    catalogue: POIArrays,
    around: surroundings.Surroundings,
    left_out: np.ndarray,
    start: np.ndarray,
    pois: np.ndarray,
    rows: Any,
) -> None:
    category_use.describe(queries, crowd, catalogue, start, pois, rows.category_use)
    surroundings.describe(around, left_out, crowd, catalogue, start, pois, rows.surroundings)
    popularity.describe(queries, crowd, catalogue, start, pois, rows.popularity)
