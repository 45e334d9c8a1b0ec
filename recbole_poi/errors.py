"""Errors that are the user's to fix. The command line prints them without a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from recbole_poi.text import printable_lines

_MOST_LINES, _HALF_A_LINE = 50, 250


class UserError(Exception):
    """Bad input or settings. The message says what, where and what to do."""

    def __str__(self) -> str:
        return printable_lines(super().__str__())  # it may quote a file, and ends in a terminal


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
            more = [f"And {len(lines) - _MOST_LINES:,} more."] * (len(lines) > _MOST_LINES)
            raise UserError("\n".join(lines[:_MOST_LINES] + more))


def did_you_mean(name: str, options: Iterable[str]) -> str:
    """A sentence, with its leading space, that offers the nearest option; empty if none is near."""
    by_lower = {option.lower(): option for option in options}
    matches = get_close_matches(name[:80].lower(), by_lower, n=1, cutoff=0.5)
    return f" Did you mean {by_lower[matches[0]]}?" if matches else ""
