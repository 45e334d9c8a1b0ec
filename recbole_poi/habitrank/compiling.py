"""Compiling HabitRank's loops on several cores. The first loop that the cache lacks starts further processes.

They run precompile.py, which goes through the loops from the other end, and passes over any that is being compiled.
"""

import logging
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from threading import Thread
from typing import Any

import numba

from recbole_poi.core.compiling import Loop, keeps_compiled_loops

log = logging.getLogger(__name__)

_MOST_PROCESSES = 4  # as many as there are large loops

Call = tuple[Loop, tuple[Any, ...]]
"""A loop, and the types of its arguments."""


class HabitRankLoop(Loop):
    calls: list[Call] | None = None  # during a dry run
    starts_others = True

    def on_a_miss(self) -> None:
        if self.starts_others:
            _begin()

    def _compile_for_args(self, *arguments: Any) -> Callable[..., Any]:
        """Numba asks this for whatever is to run arguments of types that it hasn't met."""
        if self.calls is None:
            return super()._compile_for_args(*arguments)  # type: ignore[misc]
        self.calls.append((self, tuple(map(numba.typeof, arguments))))
        gives_a_result = self.py_func.__annotations__["return"] is not None
        return self.py_func if gives_a_result else lambda *_: None


@contextmanager
def dry_run() -> Iterator[list[Call]]:
    """Loops are noted instead of compiled. One that gives a result runs as Python, and any other is skipped."""
    calls: list[Call] = []
    HabitRankLoop.calls = calls
    try:
        yield calls
    finally:
        HabitRankLoop.calls = None


@cache
def _begin() -> None:
    if not keeps_compiled_loops():
        log.warning(
            "Compiling HabitRank. No folder can keep the result, so every start will. "
            "Run `recbole-poi compile` as whoever installed it, or set NUMBA_CACHE_DIR to a folder that lasts."
        )
        return
    log.info("Compiling HabitRank for this machine. That takes about ten seconds, and only this once.")
    cores = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    for _ in range(min(_MOST_PROCESSES, cores) - 1):
        Thread(target=_run_another_process, daemon=True).start()


def _run_another_process() -> None:
    """If it fails, this one compiles the loops itself."""
    command = [sys.executable, "-P", "-m", f"{__package__}.precompile"]
    same_modules = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    quiet = subprocess.DEVNULL
    subprocess.run(command, env=same_modules, stdin=quiet, stdout=quiet, stderr=quiet)
