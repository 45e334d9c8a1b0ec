"""The thread that scores. It takes all requests that are waiting, and works out like ones together."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from queue import SimpleQueue
from threading import Thread
from typing import Any

import numpy as np

from recbole_poi.data.tasks import TASKS
from recbole_poi.serving.answers import ANONYMOUS, Answer
from recbole_poi.serving.formats import records
from recbole_poi.serving.index import Index
from recbole_poi.serving.lists import recommended
from recbole_poi.serving.request import Options, checked

MOST_WAITING = 1000
_MOST_TOGETHER = 64

Job = Callable[[Index], Answer | dict[str, Any]]
"""Gives an answer whose list is still to be made, or the whole body of a response."""


class Overloaded(Exception):
    pass


class Scorer:
    """One thread, which leaves the event loop free for /health and for writes."""

    def __init__(self, current_index: Callable[[], Index]) -> None:
        self._current_index = current_index
        self._waiting: SimpleQueue[tuple[Job, Future[dict[str, Any]]]] = SimpleQueue()
        self._groups: dict[Hashable, dict[Future[dict[str, Any]], Answer]] = defaultdict(dict)
        Thread(target=self._run, name="scorer", daemon=True).start()

    def submit(self, job: Job) -> Future[dict[str, Any]]:
        if self._waiting.qsize() >= MOST_WAITING:
            raise Overloaded
        self._waiting.put((job, future := Future[dict[str, Any]]()))
        return future

    def _run(self) -> None:
        """The group that has waited longest goes first. Meanwhile the others grow."""
        while True:
            for _ in range(max(self._waiting.qsize(), not self._groups)):
                self._check(*self._waiting.get())
            if self._groups:
                _answer(self._groups.pop(next(iter(self._groups))))

    def _check(self, job: Job, future: Future[dict[str, Any]]) -> None:
        if not future.set_running_or_notify_cancel():
            return
        try:
            result = job(self._current_index())
        except Exception as error:
            future.set_exception(error)
            return
        if not isinstance(result, Answer):
            future.set_result(result)
            return
        group = self._groups[key := result.batch_key]
        group[future] = result
        # Each group may hold a mask of the catalogue's size.
        if len(group) >= _MOST_TOGETHER or len(self._groups) > _MOST_TOGETHER:
            _answer(self._groups.pop(key if len(group) >= _MOST_TOGETHER else next(iter(self._groups))))


def _answer(group: dict[Future[dict[str, Any]], Answer]) -> None:
    try:
        batch, ends = Answer.together(list(group.values()))
    except Exception as error:
        for future, answer in group.items():  # one request's fault mustn't fail the others
            future.set_exception(error) if len(group) == 1 else _answer({future: answer})
        return
    rows = records(batch)
    for (future, answer), start, stop in zip(group.items(), ends, ends[1:], strict=False):
        future.set_result({"recommendations": rows[start:stop]} | answer.about())


def rehearse(index: Index) -> None:
    """So that no client waits for weights, compiled code or time zones to load, even if the store is still empty."""
    index.finish()
    user, first = next(iter(index.user_numbers), ANONYMOUS), np.array([min(1, len(index.catalogue) - 1)])
    sent = {"row": np.zeros(1, int), "poi": first, "time": np.full(1, np.nan), "utc_offset": np.zeros(1)}
    for task in TASKS:
        for at in (None, "2100-01-01"):
            options = checked(Options, task=task, at=at)
            with index.model.one_at_a_time:
                recommended(index, [user], sent, options, options.task or index.model.default_task, 1, None, None)
