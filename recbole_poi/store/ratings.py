"""The scale of ratings. Each is judged when it is written, so a later change of scale changes no verdict."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from recbole_poi.core.errors import UserError

# A note of atomic files that were made from a store, so that importing them judges no rating that it didn't.
NOT_THE_VISITORS = "Some ratings may be the places' own stars, and not their visitors' verdicts."

_LOW_SHARE = 0.4


class RatingScale(NamedTuple):
    lowest: float = 1
    highest: float = 5

    @classmethod
    def of(cls, given: str | Sequence[float] | None) -> "RatingScale":
        """From `1,10`, or a pair of numbers."""
        if given is None:
            return cls()
        try:
            lowest, highest = map(float, given.strip("[]() ").split(",") if isinstance(given, str) else given)
        except (TypeError, ValueError):
            lowest = highest = math.nan
        if not -1e9 < lowest < highest < 1e9:
            raise UserError(f"--rating_scale={given}: give the lowest and the highest rating, such as 1,10.")
        return cls(lowest, highest)

    def __str__(self) -> str:
        return f"{self.lowest:g},{self.highest:g}"

    def holds(self, rating: Any) -> Any:
        """Of a number, or of each in an array."""
        return (self.lowest <= rating) & (rating <= self.highest)

    def is_low(self, rating: Any) -> Any:
        """In the lowest two fifths: 1 and 2 of five stars, and 1 to 4 of ten."""
        return (rating - self.lowest) / (self.highest - self.lowest) <= _LOW_SHARE


USUAL_SCALE = RatingScale()
