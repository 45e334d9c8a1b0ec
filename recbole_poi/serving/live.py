"""An index that follows a store."""

import ctypes
import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Event, Lock, Thread

from recbole_poi.core.columns import free_second_blocks
from recbole_poi.core.errors import StoreBusy, StoreUnavailable, where_it_failed
from recbole_poi.core.memory import return_freed_memory, returning_memory
from recbole_poi.core.places import Places
from recbole_poi.serving.index import Content, Index, OperatorChoice
from recbole_poi.serving.model import ServedModel
from recbole_poi.store.database import Database
from recbole_poi.store.following import Diverged
from recbole_poi.store.mirror import Mirror

log = logging.getLogger(__name__)

_POLL_SECONDS, _PROBE_SECONDS = 0.1, 1
_SILENT_SECONDS = 5  # after which a store that neither answers nor fails counts as gone


class LiveIndex:
    """Users' own check-ins count as soon as they are read, and places then too. The crowd waits for a refresh."""

    def __init__(self, database: Database, model: ServedModel, choice: OperatorChoice, refresh_seconds: float) -> None:
        self.database, self._choice, self._refresh_seconds = database, choice, refresh_seconds
        self._following, self._building, self._closed = Lock(), Lock(), Event()
        with returning_memory():
            self._mirror = Mirror().follow(database)
        self._failure: str | None = None
        self.refuses_writes = ctypes.c_bool()  # a server's workers put one that they share in its place
        self._refusal = f"The store {database.name} refuses writes."
        self._probed = -math.inf
        self._asking_since: float | None = None
        self._behind_since: float | None = None
        self.index: Index
        self._crowd: tuple[Mirror, int]  # the mirror that the index was built from, and its last change then
        self.refresh(model)
        for work in (self._follow, self._refresh_if_due, self._probe_if_due):
            Thread(target=self._repeat, args=[work], name=work.__name__, daemon=True).start()

    def close(self) -> None:
        """The last connection to close moves SQLite's journal into its file."""
        self._closed.set()
        if self._following.acquire(timeout=1):
            self._following.release()
        self.database.close()

    @property
    def trouble(self) -> str | None:
        """Why the store can't be followed, if it can't."""
        silent = (since := self._asking_since) and time.monotonic() - since > _SILENT_SECONDS
        return self._failure or (f"The store {self.database.name} doesn't answer." if silent else None)

    @property
    def write_trouble(self) -> str | None:
        """Why writes fail, as on a full disk, from the first that did until a trial write succeeds."""
        return self._refusal if self.refuses_writes.value else None

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Around every write, so that none fails unnoticed."""
        try:
            yield
        except StoreBusy as error:
            log.warning("%s", error)
            raise
        except StoreUnavailable as error:
            self._note_refusal(error)
            raise
        if self.refuses_writes.value:
            self.probe()

    def probe(self) -> None:
        """Find out whether the store takes writes."""
        self._probed = time.monotonic()
        try:
            self.database.probe()
        except StoreBusy:
            return
        except StoreUnavailable as error:
            self._note_refusal(error)
            return
        if self.refuses_writes.value:
            log.warning("The store takes writes again.")
        self.refuses_writes.value = False

    def _note_refusal(self, error: StoreUnavailable) -> None:
        if not (self.refuses_writes.value or self._closed.is_set()):
            log.error("Writes fail. %s", error)
        self._refusal = str(error)
        self.refuses_writes.value = True

    def _probe_if_due(self) -> None:
        if self.refuses_writes.value and time.monotonic() - self._probed > _PROBE_SECONDS:
            self.probe()

    @property
    def seconds_behind(self) -> float:
        """The age of the oldest change that the crowd lacks."""
        return time.monotonic() - since if (since := self._behind_since) else 0.0

    def catch_up(self, wait: float = -1) -> None:
        """Read the store's changes. Gives up after `wait` seconds if another thread is doing so."""
        if not self._following.acquire(timeout=wait):
            return
        try:
            self._asking_since = time.monotonic()
            try:
                self._mirror.follow(self.database)
            except Diverged:
                log.warning("The store was restored or replaced, and is read again.")
                self._mirror = Mirror().follow(self.database)
            self._asking_since = None
            if self._crowd != self._state():
                self._behind_since = self._behind_since or time.monotonic()
            if self._crowd[0] is self._mirror:
                self.index = self.index.with_latest_places()
        finally:
            self._following.release()

    def _state(self) -> tuple[Mirror, int]:
        return self._mirror, self._mirror.last_change

    def after_a_write(self) -> None:
        """The write is stored whether or not it can be read back now."""
        with suppress(StoreUnavailable):
            self.catch_up()
        if self._crowd[0] is not self._mirror:
            self.refresh(only_if_urgent=True)

    def refresh(
        self,
        model: ServedModel | None = None,
        only_if_urgent: bool = False,
        warm_up: Callable[[Index], None] | None = None,
    ) -> None:
        """Build the crowd anew, with another model if one is given. Requests are answered by the old one meanwhile."""
        with self._building:
            with self._following:
                if model is None and (self._crowd == self._state() or (only_if_urgent and not self._is_urgent())):
                    return
                model = model or self.index.model
                mirror, last_change = self._state()
                snapshot = mirror.snapshot()
                started = time.monotonic()
            free_second_blocks()
            with returning_memory():
                content = Content.of_a_store(snapshot, model.settings.repeat_seconds, self._served_places())
                del snapshot  # whose versions of the places would be kept for the whole of the build
                index = Index(model, self._choice, mirror, content)
                index.prepare()
            self._seconds_to_build = time.monotonic() - started
            if warm_up:
                warm_up(index)
            with self._following:
                free_second_blocks()  # since the new index may now need its own
                self.index, self._crowd = index.with_latest_places(), (mirror, last_change)
                self._behind_since = None if self._crowd == self._state() else started
        return_freed_memory()

    def _served_places(self) -> Places | None:
        return self.index.places if hasattr(self, "index") else None

    def _is_urgent(self) -> bool:
        """The crowd has somebody who was forgotten, or is that of another store."""
        mirror, write = self._crowd
        return mirror is not self._mirror or mirror.last_erasure > write

    def _follow(self) -> None:
        try:
            self.catch_up()
        except StoreUnavailable as error:
            if self._failure is None and not self._closed.is_set():
                log.error("%s Answers go on from memory, and writes are refused.", error)
            self._failure = str(error)
        else:
            if self._failure is not None:
                log.warning("The store is back.")
            self._failure = None

    def _refresh_if_due(self) -> None:
        # A change may just miss one build, and then waits for the whole of the next.
        wait = max(0.0, self._refresh_seconds - 2 * (self._seconds_to_build + _POLL_SECONDS))
        if self._is_urgent() or self.seconds_behind > wait:
            self.refresh()

    def _repeat(self, work: Callable[[], None]) -> None:
        while not self._closed.wait(_POLL_SECONDS):
            try:
                work()
            except Exception as error:
                log.error("%s", where_it_failed(error))
                self._closed.wait(_SILENT_SECONDS)
