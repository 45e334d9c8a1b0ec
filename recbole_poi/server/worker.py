"""One process of the server: what it loads, and how soon it ends."""

import gc
import logging
import multiprocessing
import os
import signal
import sys
import time
from dataclasses import dataclass
from multiprocessing.process import BaseProcess
from pathlib import Path
from threading import Thread, Timer
from types import FrameType
from typing import Any

from recbole_poi.core.errors import UserError
from recbole_poi.server.logs import start_the_log
from recbole_poi.server.shared import Shared
from recbole_poi.server.tiles import Tiles

log = logging.getLogger(__name__)

_RETRY_SECONDS = 2
STOP_SECONDS = 3.5  # every acknowledged write is durable already, so nothing is lost by ending abruptly


@dataclass(frozen=True)
class Worker:
    """Called for its app, in this process or in each of several."""

    folder: str | None
    token: str | None
    tiles: Tiles | None
    loading: dict[str, Any]
    shared: Shared | None = None  # among several workers

    def __call__(self) -> Any:
        from uvicorn.config import STARTUP_FAILURE

        _end_soon_after_a_signal()
        if (parent := multiprocessing.parent_process()) is None or self.shared is None:
            return self._app()
        Thread(target=_end_with, args=[parent], daemon=True).start()
        start_the_log()
        logged = None
        while True:
            try:
                return self._app()
            except UserError as error:
                if not self.shared.has_started.value:
                    log.error("%s", error)
                    sys.exit(STARTUP_FAILURE)
                # To give up would end the other workers, which still answer from memory.
                if str(error) != logged:
                    log.error("A new worker can't start yet, and keeps trying. %s", logged := str(error))
            time.sleep(_RETRY_SECONDS)

    def _app(self) -> Any:
        gc.disable()  # its sweeps through the modules as they load would take a tenth of the start
        try:
            app = self._load()
        finally:
            gc.enable()
        gc.collect()
        gc.freeze()  # or a request now and then would wait for a sweep through all the objects that are loaded
        return app

    def _load(self) -> Any:
        from recbole_poi.server.app import create_app
        from recbole_poi.server.swapping import ModelWatch
        from recbole_poi.serving.recommender import load

        watch = ModelWatch(Path(self.folder), self.loading.get("model_class")) if self.folder else None
        recommender = load(self.folder, create=False, **self.loading)
        return create_app(recommender, self.token, self.tiles, watch, self.shared, recommender.close)


def _end_with(parent: BaseProcess) -> None:
    """Or the workers of a killed server would keep its port."""
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)


def _end_soon_after_a_signal() -> None:
    """Whatever is being loaded, scored or refreshed then."""
    for number in (signal.SIGTERM, signal.SIGINT):

        def handle(number: int, frame: FrameType | None, uvicorns: Any = signal.getsignal(number)) -> None:  # noqa: B008
            deadline = Timer(STOP_SECONDS, os._exit, [128 + number])
            deadline.daemon = True
            deadline.start()
            uvicorns(number, frame)

        signal.signal(number, handle)
