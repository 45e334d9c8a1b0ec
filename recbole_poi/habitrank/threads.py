"""HabitRank's loops on several threads. The results are those of one thread."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from recbole_poi.habitrank import surroundings
from recbole_poi.habitrank.city import City

FEWEST_PIECES = 5  # of work that is worth sharing out
_MOST_THREADS = 16  # past which they would wait for Python's turn

Mapper = Callable[..., Iterable[Any]]
"""As `map`, but the function is first given a city whose scratch arrays are its thread's own."""


def usual_threads() -> int:
    """As many as numpy and torch would take."""
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return int(wanted) if wanted.isdigit() else os.cpu_count() or 1


@contextmanager
def city_threads(city: City, count: int, begin: Callable[[], None] = lambda: None) -> Iterator[Mapper]:
    """Each thread first calls `begin`."""
    if count <= 1:
        yield lambda work, *items: map(partial(work, city), *items)
        return
    unknown = np.flatnonzero(city.surroundings.row == 0)
    surroundings.look_up(city.surroundings, city.catalogue.point, city.catalogue.category, unknown)
    own = threading.local()

    def start() -> None:
        begin()
        own.city = city.for_another_thread()

    pool = ThreadPoolExecutor(min(count, _MOST_THREADS), initializer=start)
    try:
        with threadpool_limits(1, "blas"):
            yield lambda work, *items: pool.map(lambda *each: work(own.city, *each), *items)
    finally:
        pool.shutdown(cancel_futures=True)
