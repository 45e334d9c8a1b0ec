"""Users' text on its way into files that other programs interpret."""

import re

_FORMULA_START = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_PLAIN_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?([eE][+-]?\d+)?")


def spreadsheet_safe(cell: str) -> str:
    """Prefix an apostrophe to text that a spreadsheet would run as a formula. A number such as -73.9 stays."""
    return f"'{cell}" if _FORMULA_START.match(cell) and not _PLAIN_NUMBER.fullmatch(cell) else cell
