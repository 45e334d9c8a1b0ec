"""How a whole city behaves: how readily its people return or explore, and how far they go.

Those on one service collect new places, and those on another log their commute. These rates tell weights from
elsewhere which it is here. They name no place, and pool everybody's training check-ins.
"""

from typing import NamedTuple

import numpy as np

from recbole_poi.models.habitrank.arrays import Crowd, POIArrays
from recbole_poi.models.habitrank.loops import columns

FEATURES = {
    "visits": {"usual_return": 0.05},
    "recency": {"usual_chance": 0.002},
    "geography": {"usual_reach": 0.03},
    "context": {"usual_exploring": 0.3, "usual_trails": 0.02},
}
ROW = columns(FEATURES)

# The lower ends of the bins.
VISITS = np.array([1, 2, 3, 5, 10, 20])
STEPS_SINCE = np.array([0, 1, 2, 3, 6, 12, 25, 60])
_LENGTHS = np.array([1, 3, 8, 20, 50])
_KM = np.array([0, 0.05, 0.15, 0.4, 1, 2.5, 6, 15, 50])
_PRIOR = 20.0  # cases at a middling rate, added to each bin


class Customs(NamedTuple):
    chance: np.ndarray  # [visits, steps since]: that such a place is the next
    returns: np.ndarray  # [visits]: that it is ever visited again
    exploring: np.ndarray  # [length of the history]: that the next place is a new one
    reach: np.ndarray  # [new or not, km]: the share of moves that go so far
    trails: float  # the share of moves to a new place that two other people made too


def customs_of(crowd: Crowd, catalogue: POIArrays) -> Customs:
    user, poi = crowd.user.astype(np.int64), crowd.poi
    pair = user * len(crowd.visitors) + poi
    order = np.argsort(pair, kind="stable")
    again = np.append(np.diff(pair[order]) == 0, False)[: len(order)]  # is this visit followed by another?
    steps = np.arange(len(order))
    visits = steps - np.maximum.accumulate(np.where(np.roll(again, 1), 0, steps)) + 1
    # How many later check-ins had this visit as the POI's latest; the last of them is the return, if there is one.
    waits = np.where(again, np.roll(order, -1), crowd.start[user[order] + 1] - 1) - order
    by_visits, chance = _bin(visits, VISITS), np.zeros((len(VISITS), len(STEPS_SINCE)))
    for column, (low, high) in enumerate(zip(STEPS_SINCE, [*STEPS_SINCE[1:], np.inf], strict=True)):
        cases, hits = np.clip(waits, low, high) - low, again & (waits > low) & (waits <= high)
        chance[:, column] = _rate(by_visits, hits, cases, len(VISITS), 0.3 / (2 + low))

    new = np.zeros(len(order), bool)
    new[order] = visits == 1
    length = steps - crowd.start[user]
    moved = np.flatnonzero(length > 0)
    source, target, new = poi[moved - 1], poi[moved], new[moved]
    km = _bin(np.linalg.norm(catalogue.point[source, :3] - catalogue.point[target, :3], axis=1), _KM)
    measured = catalogue.located[source] & catalogue.located[target] & (source != target)
    reach = np.stack([np.bincount(km[measured & (new == is_new)], minlength=len(_KM)) + 1 for is_new in (True, False)])
    makers = np.unique(source[new].astype(np.int64) * len(crowd.visitors) + target[new], return_counts=True)[1]
    return Customs(
        chance,
        _rate(by_visits, again, waits > 0, len(VISITS), 0.4),
        _rate(_bin(length[moved], _LENGTHS), new, None, len(_LENGTHS), (new.sum() + 1) / (len(new) + 2)),
        reach / reach.sum(1, keepdims=True),
        makers[makers > 2].sum() / (makers.sum() + _PRIOR),
    )


def describe(customs: Customs, habits: np.ndarray, geography: np.ndarray) -> np.ndarray:
    """From the rows that those two modules made."""
    rows, visited, visits = np.zeros(len(habits), ROW), habits["visits"] > 0, _bin(habits["visits"], VISITS)
    rows["usual_chance"] = customs.chance[visits, _bin(habits["steps_since"], STEPS_SINCE)] * visited
    rows["usual_return"] = customs.returns[visits] * visited
    exploring = customs.exploring[_bin(habits["length"], _LENGTHS)]
    rows["usual_exploring"] = exploring / (1 - exploring)
    rows["usual_reach"] = customs.reach[visited.astype(np.intp), _bin(geography["km_from_last"], _KM)]
    rows["usual_trails"] = customs.trails
    return rows


def _bin(values: np.ndarray, lower_ends: np.ndarray) -> np.ndarray:
    return lower_ends[1:].searchsorted(values, "right")


def _rate(bins: np.ndarray, hits: np.ndarray, cases: np.ndarray | None, count: int, middling: float) -> np.ndarray:
    return (np.bincount(bins, hits, count) + _PRIOR * middling) / (np.bincount(bins, cases, count) + _PRIOR)
