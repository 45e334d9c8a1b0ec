"""Compiling all of HabitRank's loops before any is needed."""

from contextlib import suppress

import numpy as np

from recbole_poi.core.checkins import Checkins
from recbole_poi.core.scoring import EligiblePlaces
from recbole_poi.habitrank.arrays import QueryArrays
from recbole_poi.habitrank.city import City
from recbole_poi.habitrank.compiling import Call, HabitRankLoop, dry_run
from recbole_poi.habitrank.threads import city_threads


def first_calls() -> list[Call]:
    """Of the loops that this process hasn't run yet, in the order of a first answer. A town of one place finds them."""
    checkins = Checkins(np.array([0, 0, 1]), {"poi": np.ones(1, int), "time": np.zeros(1), "utc_offset": np.zeros(1)})
    queries = QueryArrays.of(np.ones(1, int), checkins.take(np.ones(1, int)), None)
    everywhere = np.ones(2, bool)
    with dry_run() as calls:
        city = City(checkins, np.zeros((0, 2), int), np.zeros((2, 2)), np.zeros(2, int), 1, ~everywhere)
        with city_threads(city, 2):
            rules = city.rules(queries, EligiblePlaces(everywhere, everywhere), 1, 1)
        city.describe(queries, city.draw(queries, rules))
    return calls


def compile_all() -> None:
    for loop, types in first_calls():
        loop.compile(types)


def _lend_a_hand() -> None:
    HabitRankLoop.starts_others = False
    for loop, types in reversed(first_calls()):
        with suppress(TimeoutError):
            loop.compile(types, wait=False)


if __name__ == "__main__":
    _lend_a_hand()
