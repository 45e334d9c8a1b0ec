"""The thread that makes lists. It takes all requests that are waiting, and works out like ones together."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from contextlib import suppress
from itertools import pairwise
from queue import SimpleQueue
from threading import Thread
from typing import Any

from recbole_poi.core.errors import StoreUnavailable
from recbole_poi.server.shared import Shared
from recbole_poi.serving.answer import Answer, records
from recbole_poi.serving.index import Index
from recbole_poi.serving.recommender import Recommender

MOST_WAITING = 1000
_MOST_TOGETHER = 64
_GIVES_WAY_SECONDS = 0.05

Job = Callable[[Index], Answer | dict[str, Any]]
"""Gives an answer whose list is still to be made, or the whole body of a response."""


class Overloaded(Exception):
    pass


class Workers:
    """Workers share the time of the latest write, so that each knows of one that another has acknowledged."""

    def __init__(self, recommender: Recommender, shared: Shared | None) -> None:
        self._recommender = recommender
        self._last_write = shared.last_write if shared else None
        self._seen = 0
        if shared and recommender.live:
            recommender.live.refuses_writes = shared.refuses_writes

    def written(self) -> None:
        if self._last_write is not None:
            self._last_write.value = time.monotonic_ns()

    def index_at_hand(self) -> Index | None:
        """None if the store must be read first."""
        is_behind = self._last_write is not None and self._last_write.value != self._seen
        return None if is_behind else self._index()

    def current_index(self) -> Index:
        live = self._recommender.live
        if live and self._last_write is not None and (latest := self._last_write.value) != self._seen:
            with suppress(StoreUnavailable):
                live.catch_up(wait=1)
            self._seen = latest
        return self._index()

    def _index(self) -> Index:
        live = self._recommender.live
        return live.index if live else self._recommender.index


class Batcher:
    """One thread, which leaves the event loop free for /health and for writes."""

    def __init__(self, workers: Workers, count_list: Callable[[Answer, int], None]) -> None:
        self._count_list = count_list
        self._workers = workers
        self._arriving = 0
        self._unanswered: set[Future[dict[str, Any]]] = set()
        self._waiting: SimpleQueue[tuple[Job, Future[dict[str, Any]]]] = SimpleQueue()
        self._groups: dict[Hashable, dict[Future[dict[str, Any]], Answer]] = defaultdict(dict)
        self._due: dict[Hashable, float] = {}
        Thread(target=self._run, name="batcher", daemon=True).start()

    async def answer(self, job: Job, is_quick: Callable[[Index], bool] = lambda _: False) -> dict[str, Any]:
        """A quick job that comes alone is done on the spot, since waking the thread would add a third to its cost."""
        self._arriving += 1
        try:
            await asyncio.sleep(0)  # for any requests that came with this one to get here
        finally:
            self._arriving -= 1
        index = None if self._arriving or self._unanswered else self._workers.index_at_hand()
        if index is None or index.model.one_at_a_time.locked() or not is_quick(index):
            return await asyncio.wrap_future(self.submit(job))
        result = job(index)
        return self._bodies([result])[0] if isinstance(result, Answer) else result

    def submit(self, job: Job) -> Future[dict[str, Any]]:
        if self._waiting.qsize() >= MOST_WAITING:
            raise Overloaded
        future = Future[dict[str, Any]]()
        self._unanswered.add(future)
        future.add_done_callback(self._unanswered.discard)
        self._waiting.put((job, future))
        return future

    def _run(self) -> None:
        while True:
            for _ in range(max(self._waiting.qsize(), not self._groups)):
                self._check(*self._waiting.get())
            if self._groups:
                self._answer_group(min(self._due, key=self._due.__getitem__))

    def _answer_group(self, key: Hashable) -> None:
        del self._due[key]
        self._answer(self._groups.pop(key))

    def _check(self, job: Job, future: Future[dict[str, Any]]) -> None:
        if not future.set_running_or_notify_cancel():
            return
        try:
            result = job(self._workers.current_index())
        except Exception as error:
            future.set_exception(error)
            return
        if not isinstance(result, Answer):
            future.set_result(result)
            return
        group = self._groups[key := result.batch_key]
        group[future] = result
        # The longest waiting goes first, but one that others are likely to join gives way to those that stay alone.
        alone = result.options.near or result.options.candidates or key is result
        self._due.setdefault(key, time.monotonic() + (0 if alone else _GIVES_WAY_SECONDS))
        if len(group) >= _MOST_TOGETHER:
            self._answer_group(key)
        elif len(self._groups) > _MOST_TOGETHER:  # each may hold a mask of the catalogue's size
            self._answer_group(next(iter(self._groups)))

    def _answer(self, group: dict[Future[dict[str, Any]], Answer]) -> None:
        try:
            bodies = self._bodies(list(group.values()))
        except Exception as error:
            for future, answer in group.items():  # one request's fault mustn't fail the others
                if len(group) == 1:
                    future.set_exception(error)
                else:
                    self._answer({future: answer})
            return
        for future, body in zip(group, bodies, strict=True):
            future.set_result(body)

    def _bodies(self, answers: list[Answer]) -> list[dict[str, Any]]:
        batch, ends = Answer.together(answers)
        rows = records(batch)
        bodies = []
        for answer, (start, stop) in zip(answers, pairwise(ends), strict=True):
            self._count_list(answer, stop - start)
            bodies.append({"recommendations": rows[start:stop]} | answer.about())
        return bodies
