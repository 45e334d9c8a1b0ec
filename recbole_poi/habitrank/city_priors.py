"""How a whole city behaves: how readily its people return or explore, and how far they go.

Those on one service collect new places, and those on another log their commute. These rates tell weights from
elsewhere which it is here. They name no place, and pool everybody's training check-ins.
"""

from typing import NamedTuple

import numpy as np

from recbole_poi.core.checkins import distinct
from recbole_poi.core.compiling import inlined, inner
from recbole_poi.habitrank.arrays import CrowdArrays, POIArrays
from recbole_poi.habitrank.loops import columns, compiled, squared_km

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
_HITS, _CASES = range(2)


class CityPriors(NamedTuple):
    chance: np.ndarray  # [visits, steps since]: that such a place is the next
    returns: np.ndarray  # [visits]: that it is ever visited again
    exploring: np.ndarray  # [length of the history]: that the next place is a new one
    reach: np.ndarray  # [new or not, km]: the share of moves that go so far
    trails: float  # the share of moves to a new place that two other people made too


def priors_of(crowd: CrowdArrays, catalogue: POIArrays) -> CityPriors:
    chance = np.zeros((2, len(VISITS), len(STEPS_SINCE)))
    returns = np.zeros((2, len(VISITS)))
    exploring = np.zeros((2, len(_LENGTHS)))
    reach = np.ones((2, len(_KM)))
    makers = distinct(_count(crowd, catalogue, chance, returns, exploring, reach))[1]
    return CityPriors(
        _rate(chance, 0.3 / (2 + STEPS_SINCE)),
        _rate(returns, 0.4),
        _rate(exploring, (exploring[_HITS].sum() + 1) / (exploring[_CASES].sum() + 2)),
        reach / reach.sum(1, keepdims=True),
        makers[makers > 2].sum() / (makers.sum() + _PRIOR),
    )


@compiled
def _count(
    crowd: CrowdArrays,
    catalogue: POIArrays,
    chance: np.ndarray,
    returns: np.ndarray,
    exploring: np.ndarray,
    reach: np.ndarray,
) -> np.ndarray:
    """Add to these tallies, and give a key for each move to a new place."""
    n_pois = len(crowd.visitors)
    trails = np.empty(len(crowd.visited_pois), np.int64)
    n_trails = 0
    visits = np.zeros(n_pois, np.int32)
    latest = np.zeros(n_pois, np.int32)
    for user in range(len(crowd.start) - 1):
        history = crowd.poi[crowd.start[user] : crowd.start[user + 1]]
        for step, poi in enumerate(history):
            if visits[poi]:
                _count_wait(visits[poi], step - latest[poi], True, chance, returns)
            if step:
                source = history[step - 1]
                length = _bin_of(step, _LENGTHS)
                exploring[_CASES, length] += 1
                if not visits[poi]:
                    exploring[_HITS, length] += 1
                    trails[n_trails] = np.int64(source) * n_pois + poi
                    n_trails += 1
                if catalogue.located[source] and catalogue.located[poi] and source != poi:
                    km = np.sqrt(squared_km(catalogue.point, source, poi))
                    reach[min(1, visits[poi]), _bin_of(km, _KM)] += 1
            visits[poi] += 1
            latest[poi] = step
        for poi in history:
            if visits[poi]:
                _count_wait(visits[poi], len(history) - 1 - latest[poi], False, chance, returns)
                visits[poi] = 0
    return trails[:n_trails]


@inner
def _count_wait(visits: int, steps: int, returned: bool, chance: np.ndarray, returns: np.ndarray) -> None:
    """A visit stayed its POI's latest for so many further check-ins. The last of them is the return, if any."""
    row = _bin_of(visits, VISITS)
    returns[_HITS, row] += returned
    returns[_CASES, row] += steps > 0
    for column, low in enumerate(STEPS_SINCE):
        high = STEPS_SINCE[column + 1] if column + 1 < len(STEPS_SINCE) else steps
        chance[_HITS, row, column] += returned and low < steps <= high
        chance[_CASES, row, column] += max(0, min(steps, high) - low)


@inner
def _bin_of(value: float, lower_ends: np.ndarray) -> int:
    found = -1
    for end in lower_ends:
        found += end <= value
    return found


@inlined
def describe(priors: CityPriors, habits: np.ndarray, geography: np.ndarray, rows: np.ndarray) -> None:
    """From the rows that those two modules made."""
    for index, row in enumerate(rows):
        habit = habits[index]
        visited = habits[index].visits > 0
        if visited:
            visits = _bin_of(habit.visits, VISITS)
            row.usual_chance = priors.chance[visits, _bin_of(habit.steps_since, STEPS_SINCE)]
            row.usual_return = priors.returns[visits]
        exploring = priors.exploring[_bin_of(habit.length, _LENGTHS)]
        row.usual_exploring = exploring / (1 - exploring)
        row.usual_reach = priors.reach[int(visited), _bin_of(geography[index].km_from_last, _KM)]
        row.usual_trails = priors.trails


def _rate(tally: np.ndarray, middling: float | np.ndarray) -> np.ndarray:
    return (tally[_HITS] + _PRIOR * middling) / (tally[_CASES] + _PRIOR)
