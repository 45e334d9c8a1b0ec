"""What the compiled loops share. Each handles one query at a time, so no query's figures depend on its batch."""

from typing import Any

import numpy as np

from recbole_poi.core.compiling import inner
from recbole_poi.habitrank.compiling import HabitRankLoop
from recbole_poi.habitrank.intrinsics import zeros

DEPTH = 1000  # latest check-ins in which routines are sought; visits are counted over the whole history
UNKNOWN_KM = 10.0  # the fallback for the distance to a POI without coordinates

unsigned: Any = np.uint64  # for an index in a hot loop, which numba would otherwise check for a minus sign
compiled = HabitRankLoop  # two threads mustn't use the same model at once, for its scratch arrays' sake


def columns(groups: dict[str, dict[str, float]]) -> np.dtype:
    """A row of floats whose fields are the features' names."""
    return np.dtype([(name, np.float32) for units in groups.values() for name in units], align=True)


@inner
def squared_km(point: np.ndarray, a: int, b: int) -> float:
    unknown = (a != b) * max(point[a, 3], point[b, 3])
    known = (point[a, 0] - point[b, 0]) ** 2 + (point[a, 1] - point[b, 1]) ** 2 + (point[a, 2] - point[b, 2]) ** 2
    return (1 - unknown) * known + unknown * UNKNOWN_KM**2


@inner
def best(scores: np.ndarray, count: int) -> np.ndarray:
    """Indices of up to `count` positive float32 scores, highest first; of equal ones, the earlier."""
    # A positive float's leading bits sort as it does. Dealing by them leaves the insertion sort next to nothing to do.
    bits = scores.view(np.int32)
    sizes = np.zeros(2048, np.int32)
    for index in range(len(scores)):
        sizes[unsigned(bits[index] >> 20)] += 1
    lowest = len(sizes)
    total = 0
    while lowest > 1 and total < count:
        lowest -= 1
        size = sizes[lowest]
        sizes[lowest] = total  # from here on, where the bucket's next index goes
        total += size
    chosen = np.empty(total, np.int64)
    for index in range(len(scores)):
        if bits[index] >> 20 >= lowest:
            chosen[sizes[bits[index] >> 20]] = index
            sizes[bits[index] >> 20] += 1
    for place in range(1, total):
        index = chosen[place]
        while place and scores[chosen[place - 1]] < scores[index]:
            chosen[place] = chosen[place - 1]
            place -= 1
        chosen[place] = index
    return chosen[:count]


@inner
def bell(x: float) -> float:
    """1 at 0, a quarter at 1, and cheaper than a Gaussian."""
    return 1 / (1 + x * x) ** 2


@inner
def rows_of(history: np.ndarray, candidates: np.ndarray, slot: np.ndarray) -> np.ndarray:
    """Each check-in's place among the candidates, or -1. `slot` is a zero for every POI, and is left so."""
    for row, poi in enumerate(candidates):
        slot[poi] = row + 1
    rows = zeros(len(history), np.int64)
    for step, poi in enumerate(history):
        rows[step] = slot[poi] - 1
    for poi in candidates:
        slot[poi] = 0
    return rows


@inner
def first_visits(history: np.ndarray, slot: np.ndarray) -> np.ndarray:
    """Whether each check-in is the first at its POI. `slot` is as in `rows_of`."""
    novel = zeros(len(history), np.bool_)
    for step, poi in enumerate(history):
        novel[step] = not slot[poi]
        slot[poi] = 1
    for poi in history:
        slot[poi] = 0
    return novel
