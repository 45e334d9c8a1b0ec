"""Comparing moments on a local clock, which counts seconds from 1970-01-01."""

import numpy as np

from recbole_poi.core.compiling import inner
from recbole_poi.core.times import DAY, HOUR

_DAY_STARTS = 4 * HOUR  # a night out belongs to the evening before
_SATURDAY = 2  # day 0 was a Thursday


@inner
def at_weekend(clock: float) -> bool:
    return (clock // DAY - _SATURDAY) % 7 < 2


@inner
def day_of(clock: float) -> int:
    return int(np.floor((clock - _DAY_STARTS) / DAY))


@inner
def hours_apart(a: float, b: float) -> float:
    """Between two times of day: 0 to 12."""
    days = (a - b) / DAY
    return 24 * abs(days - np.rint(days))


@inner
def weekdays_alike(a: int, b: int) -> float:
    if (a - b) % 7 == 0:
        return 1.0
    return 0.4 if ((a - _SATURDAY) % 7 < 2) == ((b - _SATURDAY) % 7 < 2) else 0.03
