"""The traces that missing values leave in an export: words such as `NULL`, and ids that became floats."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pandas as pd

from recbole_poi.core.errors import UserError
from recbole_poi.sources.cells import matches, rewritten

DUMPED_NULL = "\\N"  # PostgreSQL's, MySQL's and Hive's. It is nobody's id.
# Databases' clients put the word in brackets.
_NULLS = tuple(form.format(word) for form in ("{}", "({})", "[{}]", "<{}>") for word in ("NULL", "null", "Null"))
WORDS = (*_NULLS, "NA", "<NA>", "N/A", "n/a", "#N/A", "NaN", "nan", "None", "nil", "<nil>", "undefined")
PANDAS_WORDS = ("nan", "None", "<NA>")  # what `astype(str)` makes of them

_WAS_ROUNDED = "was stored as a rounded number, so different ids may have merged. Export or read the ids as text."
_ROUNDED = r"\d[.,]\d+[eE]\+\d+"
# As pandas, R and Spark write a whole number that is held as a float.
_FLOAT = r"-?\d+[.,]0+|\de\+(?:0\d|1[0-4])|\d\.\d+E(?:[7-9]|1\d)"
_WHOLE = rf"^(?:-?\d+|{_FLOAT})$"
_GENERATED = r"\d|^.{16,}$"  # an id that nobody chose as a name
_EXACT_FLOATS = 2**53

Refuse = Callable[[np.ndarray, str], None]
"""Stops at the first of these rows, if there is one, with what is wrong with its cell."""


@dataclass(frozen=True)
class Missing:
    words: tuple[str, ...] | None = None
    """Those that the user says stand for no value. With None, the usual ones do."""
    exact_ids: bool = False

    @classmethod
    def parse(cls, words: str | Sequence[object] | None, exact_ids: bool | None) -> "Missing":
        if words is None:
            return cls(None, bool(exact_ids))
        listed = words.split(",") if isinstance(words, str) else words
        if not isinstance(listed, Sequence):
            raise UserError(f"--missing={words}: write the words that stand for no value, such as --missing=NULL,-1.")
        return cls(tuple(filter(None, (str(word).strip() for word in listed))), bool(exact_ids))

    def text(self, cells: pd.Series, usual: Sequence[str] = WORDS) -> pd.Series:
        """With empty cells for the words."""
        return _emptied(cells, self._sure if self.exact_ids or self.words is not None else [DUMPED_NULL, *usual])

    def ids(self, cells: pd.Series, refuse: Refuse, remarks: list[str], usual: Sequence[str], asks: bool) -> pd.Series:
        """Empty where there is none, and whole numbers without a fraction.

        One of the `usual` words is no id where all others were generated. Elsewhere it `asks`, or else keeps the word.
        """
        # One pass over the column finds that most files have nothing to mend.
        odd = cells[matches(cells, f"^(?:{'|'.join([_ROUNDED, _FLOAT, *map(re.escape, (*usual, *self._sure))])})$")]
        if odd.empty:
            return cells
        refuse(matches(cells, f"^{_ROUNDED}$"), _WAS_ROUNDED)
        words = self._sure
        if self.words is None and not self.exact_ids and len(found := odd[odd.isin(usual)].unique()):
            others = pd.Series(cells[~cells.isin(["", DUMPED_NULL, *usual])].unique())
            if len(others) and matches(others, _GENERATED).all():
                words = [*words, *usual]
            elif asks:
                refuse(
                    cells.isin(usual).to_numpy(bool),
                    f"may be an id, or stand for a missing one. If it stands for none, add "
                    f"--missing='{','.join(found)}'. If it is an id, add --exact_ids.",
                )
        if len(found := odd[odd.isin(words)].unique()):
            remarks.append(f"Ids written as {', '.join(found)} were read as missing. If they are ids, add --exact_ids.")
            cells = _emptied(cells, words)
        return cells if self.exact_ids else _without_floats(cells, refuse, remarks)

    @property
    def _sure(self) -> list[str]:
        return [*(self.words or ()), *([] if self.exact_ids else [DUMPED_NULL])]


def _emptied(cells: pd.Series, words: Sequence[str]) -> pd.Series:
    return cells.mask(is_word, "") if (is_word := cells.isin(words)).any() else cells


def _without_floats(cells: pd.Series, refuse: Refuse, remarks: list[str]) -> pd.Series:
    """One gap makes floats of a column of numbers. Among other text, or beside `1.5`, an id `1.0` is what it says."""
    distinct = pd.Series(cells[cells != ""].unique())
    is_whole = matches(distinct, _WHOLE)
    floats = distinct[matches(distinct, f"^(?:{_FLOAT})$")]
    if floats.empty or is_whole.mean() <= 0.5 or matches(distinct[~is_whole], r"^\d+\.\d+$").any():
        return cells
    numbers = {cell: Decimal(cell.replace(",", ".")) for cell in floats}
    inexact = [cell for cell, number in numbers.items() if abs(number) >= _EXACT_FLOATS or number % 1]
    refuse(cells.isin(inexact).to_numpy(bool), _WAS_ROUNDED)
    example = floats.iloc[0]
    remarks.append(f"Ids such as {example} were floats, and were read as {int(numbers[example])}.")
    return rewritten(cells, f"^(?:{_FLOAT})$", lambda cell: str(int(numbers[cell])))
