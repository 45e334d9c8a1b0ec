"""The table of features: its columns, and the modules that fill them in."""

import numpy as np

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
# A module's FEATURES maps group -> feature -> unit, and the network sees log(1 + feature / unit).
_ALL = [
    (group, name, unit)
    for module in (*OWN, popularity, walks)
    for group, units in module.FEATURES.items()
    for name, unit in units.items()
]
GROUP_OF, NAMES, UNITS = zip(*_ALL, strict=True)
GROUPS = tuple(dict.fromkeys(GROUP_OF))
N_OWN = sum(len(module.ROW) for module in OWN)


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
    blocks = {module: np.zeros(len(drawn.poi), module.ROW) for module in (*OWN, popularity)}
    of_habits, of_routines, of_categories, of_use, of_geography, of_priors, of_around, of_popularity = blocks.values()
    _from_the_history(queries, catalogue, drawn.start, drawn.poi, of_habits, of_routines, of_categories)
    _from_the_map(queries, catalogue, priors, drawn.start, drawn.poi, of_habits, of_geography, of_priors)
    _from_the_crowd(
        queries, crowd, catalogue, around, left_out, drawn.start, drawn.poi, of_use, of_around, of_popularity
    )
    return np.hstack([_as_table(rows) for rows in (*blocks.values(), drawn.features)])


# Three loops: each call from Python unpacks all its arrays, but a single one couldn't be compiled on several cores.
@compiled
def _from_the_history(
    queries: QueryArrays,
    catalogue: POIArrays,
    start: np.ndarray,
    pois: np.ndarray,
    of_habits: np.ndarray,
    of_routines: np.ndarray,
    of_categories: np.ndarray,
) -> None:
    habits.describe(queries, catalogue, start, pois, of_habits)
    routines.describe(queries, catalogue, start, pois, of_routines)
    categories.describe(queries, catalogue, start, pois, of_categories)


@compiled
def _from_the_map(
    queries: QueryArrays,
    catalogue: POIArrays,
    priors: city_priors.CityPriors,
    start: np.ndarray,
    pois: np.ndarray,
    of_habits: np.ndarray,
    of_geography: np.ndarray,
    of_priors: np.ndarray,
) -> None:
    geography.describe(queries, catalogue, start, pois, of_geography)
    near.describe(queries, catalogue, start, pois, of_habits, of_geography)
    city_priors.describe(priors, of_habits, of_geography, of_priors)


@compiled
def _from_the_crowd(
    queries: QueryArrays,
    crowd: CrowdArrays,
    catalogue: POIArrays,
    around: surroundings.Surroundings,
    left_out: np.ndarray,
    start: np.ndarray,
    pois: np.ndarray,
    of_use: np.ndarray,
    of_around: np.ndarray,
    of_popularity: np.ndarray,
) -> None:
    category_use.describe(queries, crowd, catalogue, start, pois, of_use)
    surroundings.describe(around, left_out, crowd, catalogue, start, pois, of_around)
    popularity.describe(queries, crowd, catalogue, start, pois, of_popularity)


def _as_table(rows: np.ndarray) -> np.ndarray:
    return rows.view(np.float32).reshape(-1, rows.itemsize // 4)
