"""The server's log. Every line has a time, a level and its process, whichever library wrote it."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from recbole_poi.core.errors import PrintableFormatter, where_it_failed


class _Formatter(PrintableFormatter):
    converter = staticmethod(time.gmtime)
    default_time_format = "%Y-%m-%dT%H:%M:%S"
    default_msec_format = "%s.%03dZ"

    def format(self, record: logging.LogRecord) -> str:
        record.exc_text = None  # as another handler has written it
        start = f"{self.formatTime(record)} {record.levelname} [{record.process}] "
        return start + super().format(record).rstrip("\n").replace("\n", f"\n{start}")

    def formatException(self, exc_info: Any) -> str:
        return where_it_failed(exc_info[1]) if exc_info[1] else ""


def start_the_log() -> logging.Handler:
    """On standard error: all of our own lines, and the warnings and errors of uvicorn and the other libraries."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter())
    logging.getLogger().addHandler(handler)
    logging.captureWarnings(True)
    ours = logging.getLogger("recbole_poi")
    ours.handlers.clear()  # the command's own, which writes bare lines
    ours.propagate = True
    ours.setLevel(logging.INFO)
    return handler


@contextmanager
def keeping_the_log() -> Iterator[None]:
    """For a process that may go on once the server has stopped."""
    handler = start_the_log()
    try:
        yield
    finally:
        logging.captureWarnings(False)
        logging.getLogger().removeHandler(handler)
