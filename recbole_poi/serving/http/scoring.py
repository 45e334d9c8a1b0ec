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
        Thread(target=self._run, name="scorer", daemon=True).start()

    def submit(self, job: Job) -> Future[dict[str, Any]]:
        if self._waiting.qsize() >= MOST_WAITING:
            raise Overloaded
        self._waiting.put((job, future := Future[dict[str, Any]]()))
        return future

    def _run(self) -> None:
        while True:
            self._answer_those_waiting()

    def _answer_those_waiting(self) -> None:
        jobs = [self._waiting.get()]
        jobs += [self._waiting.get() for _ in range(min(self._waiting.qsize(), _MOST_TOGETHER - 1))]
        groups: dict[Hashable, dict[Future[dict[str, Any]], Answer]] = defaultdict(dict)
        for job, future in jobs:
            if future.set_running_or_notify_cancel():
                try:
                    result = job(self._current_index())
                    if isinstance(result, Answer):
                        groups[result.batch_key][future] = result
                    else:
                        future.set_result(result)
                except Exception as error:
                    future.set_exception(error)
        for group in groups.values():
            _answer(group)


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
