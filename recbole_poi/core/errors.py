"""Errors that are the user's to fix. The command line prints them without a traceback."""

import logging
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from recbole_poi.core.text import printable_lines

_MOST_LINES, _HALF_A_LINE = 50, 250

LEFT_OUT_OF_THE_LIGHT_INSTALL = {
    "torch": "torch",
    "recbole": "recbole",
    "kmeans_pytorch": "kmeans-pytorch",
    "psutil": "psutil",
    "sklearn": "scikit-learn",
    "rich": "rich",
    "matplotlib": "matplotlib",
    "jinja2": "jinja2",
    "tensorboard": "tensorboard",
    "pooch": "pooch",
    "requests": "requests",
}
"""The packages that `pip install .` brings and deploy/requirements.txt doesn't, by the name that imports them."""


class UserError(Exception):
    """Bad input or settings. The message says what, where and what to do."""

    def __str__(self) -> str:
        return printable_lines(super().__str__())  # it may quote a file, and ends in a terminal


class BadRequest(UserError):
    """A mistake in one field of a request."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field}: {problem}")
        self.field = field


class StoreUnavailable(UserError):
    """The database can't be reached or written. The same call may succeed later."""


class StoreBusy(StoreUnavailable):
    """Others have kept it locked for too long, but nothing is wrong with it."""


class Problems(list[str]):
    """Mistakes gathered, so that one message names them all."""

    @contextmanager
    def noted(self) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            self.extend(str(error).splitlines())

    def raise_if_any(self) -> None:
        if self:
            # A line may quote the input, which may be of any size.
            lines = [
                line if len(line) < 2 * _HALF_A_LINE else f"{line[:_HALF_A_LINE]}...{line[-_HALF_A_LINE:]}"
                for line in dict.fromkeys(self)
            ]
            more = [f"And {len(lines) - _MOST_LINES:,} more."] if len(lines) > _MOST_LINES else []
            raise UserError("\n".join(lines[:_MOST_LINES] + more))


@contextmanager
def naming_missing_packages(needed_by: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if not (package := LEFT_OUT_OF_THE_LIGHT_INSTALL.get((error.name or "").partition(".")[0])):
            raise
        raise UserError(
            f"{needed_by} needs {package}, which isn't installed. The light install keeps a store and serves "
            "HabitRank. For everything else, run `pip install .` in the project's folder."
        ) from error


def where_it_failed(error: BaseException) -> str:
    """For a log. An exception's own message may quote a request or the data."""
    return f"{type(error).__name__} in\n{''.join(traceback.format_tb(error.__traceback__))}"


class PrintableFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable_lines(super().format(record))


def log_to_standard_error(level: int) -> logging.Handler:
    log = logging.getLogger("recbole_poi")
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(PrintableFormatter())
    log.addHandler(handler)
    log.setLevel(level)
    log.propagate = False
    return handler


def did_you_mean(name: str, options: Iterable[str]) -> str:
    """A sentence, with its leading space, that offers the nearest option; empty if none is near."""
    by_lower = {option.lower(): option for option in options}
    matches = get_close_matches(name[:80].lower(), by_lower, n=1, cutoff=0.5)
    return f" Did you mean {by_lower[matches[0]]}?" if matches else ""
