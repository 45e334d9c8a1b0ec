"""What the compiled loops share. Each handles one query at a time, so no query's figures depend on its batch.

Numba notices a change only in a loop's own file: after changing this one, delete the package's __pycache__.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

UNKNOWN_KM = 10.0  # stands in for the distance to a POI without coordinates


def compiled(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # nowhere to write the cache, as in a read-only container
        return numba.njit(**options)(function)


def columns(groups: dict[str, dict[str, float]]) -> np.dtype:
    """A row of floats whose fields are the features' names."""
    return np.dtype([(name, np.float32) for units in groups.values() for name in units], align=True)


@compiled
def squared_km(point: np.ndarray, located: np.ndarray, a: int, b: int) -> float:
    if not (located[a] and located[b]):
        return 0.0 if a == b else UNKNOWN_KM**2
    return (point[a, 0] - point[b, 0]) ** 2 + (point[a, 1] - point[b, 1]) ** 2 + (point[a, 2] - point[b, 2]) ** 2


@compiled
def best(scores: np.ndarray, count: int) -> np.ndarray:
    """Indices of up to `count` positive scores, highest first; of equal ones, the earlier."""
    chosen, kept = np.empty(count + 1, np.int64), np.empty(count + 1, np.float32)
    size, bar = 0, np.float32(0)
    for index in range(len(scores) if count else 0):
        score = scores[index]
        if score > bar:
            place = size
            while place and kept[place - 1] < score:
                chosen[place], kept[place] = chosen[place - 1], kept[place - 1]
                place -= 1
            chosen[place], kept[place] = index, score
            size = min(size + 1, count)
            if size == count:
                bar = kept[size - 1]
    return chosen[:size]
