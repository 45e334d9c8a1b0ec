"""Users' text: lists of categories in it, and its way into files and terminals that would interpret it."""

import re
import unicodedata
from collections.abc import Iterable

TOKEN_SEPARATOR = " | "
"""Between the tokens of a category from a token_seq column, where a space may part two names or lie within one."""

# In a list, or in a path such as `food/bar` or `catering.bar`. The full stop of `St. Paul` parts nothing.
_BETWEEN_NAMES = r"(?:[,;|>›»→/:=]|\.(?=\w))"
_FORMULA_START = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_PLAIN_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?([eE][+-]?\d+)?")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def spreadsheet_safe(cell: str) -> str:
    """Prefix an apostrophe to text that a spreadsheet would run as a formula. A number such as -73.9 stays."""
    return f"'{cell}" if _FORMULA_START.match(cell) and not _PLAIN_NUMBER.fullmatch(cell) else cell


def printable(text: str) -> str:
    """With control characters spelt out, as in `\\x1b`, so that a terminal shows them and doesn't obey them."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def plain_words(text: str) -> list[str]:
    """In lower case, and without accents or punctuation."""
    plain = re.sub("[\u0300-\u036f'’]", "", unicodedata.normalize("NFKD", text.casefold()))
    return re.findall(r"[^\W_]+", plain)


def category_pattern(names: Iterable[str]) -> re.Pattern[str]:
    """Finds any of these categories, whole, in a list or path: `bars, food > cafe`. Search in `casefold()` text.

    A name with a comma of its own is found as it is written.
    """
    spelt = [r"(?: \| |\s+)".join(map(re.escape, name.casefold().split())) for name in names if name.strip()]
    return re.compile(rf"(?:^|{_BETWEEN_NAMES})\s*(?:{'|'.join(spelt) or '(?!)'})\s*(?:$|{_BETWEEN_NAMES})")
