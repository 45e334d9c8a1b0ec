"""Further columns that `convert --keep` carries into the atomic files, for `load_col`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from recbole_poi.core.errors import UserError, did_you_mean
from recbole_poi.sources.cells import is_missing, matches, to_numbers
from recbole_poi.sources.roles import find_column, tag_key
from recbole_poi.sources.tables import InputTable

ROLE_PREFIX = "kept "
_ENTRY = re.compile(r"(?:(?P<file>item|inter)\.)?(?P<column>.+?)(?::(?P<type>token|float))?", re.DOTALL)
_LEADING_ZERO = r"^0\d"  # as in a postcode, which is no quantity
# The fields of atomic files and of batches that have a meaning already.
RESERVED = frozenset(
    {"user_id", "item_id", "timestamp", "utc_offset", "timezone_offset", "count", "rating", "session", "poi", "time"}
    | {"latitude", "longitude", "category", "name", "visibility", "closed", "opening_hours", "label", "item_length"}
)


@dataclass(frozen=True)
class KeptColumn:
    column: str
    file: str | None = None  # item or inter, if the user has chosen
    type: str | None = None  # token or float, likewise

    @property
    def field(self) -> str:
        """Its name in the atomic files."""
        return f"column_{self.column}" if self.column.isdecimal() else re.sub(r"\W+", "_", tag_key(self.column))

    @property
    def role(self) -> str:
        return ROLE_PREFIX + self.field

    def typed(self, text: pd.Series) -> tuple[str, np.ndarray | pd.Series]:
        """Its header cell and its values. It is a float if every value is a number."""
        numbers, missing = to_numbers(text), is_missing(text)
        words = np.isnan(numbers) & ~missing
        if self.type == "float" and words.any():
            raise UserError(f"--keep={self.column}:float: {text[words].iloc[0][:40]!r} is no number.")
        is_float = self.type == "float" or not (self.type or words.any() or matches(text, _LEADING_ZERO).any())
        return (f"{self.field}:float", numbers) if is_float else (f"{self.field}:token", text.reset_index(drop=True))


def parse_kept(given: str | Sequence[str] | None) -> tuple[KeptColumn, ...]:
    """`price,level1`. An entry may choose its file and its type, as in `item.region:token`."""
    entries = given.split(",") if isinstance(given, str) else given or ()
    parsed = (_ENTRY.fullmatch(str(entry).strip()) for entry in entries)
    kept: dict[str, KeptColumn] = {}
    for column in (KeptColumn(**found.groupdict()) for found in parsed if found):
        if column.field in RESERVED:
            raise UserError(
                f"--keep={column.column}: atomic files have a field of that name already. "
                "If the column is that field, it is kept anyway. If not, rename it, or give its number."
            )
        if kept.setdefault(column.field, column) != column:
            raise UserError(f"--keep names {column.field} twice.")
    return tuple(kept.values())


def kept_roles(
    kept: Sequence[KeptColumn], tables: Sequence[InputTable], pois: InputTable | None
) -> tuple[list[dict[str, int]], dict[str, int]]:
    """The positions of the columns in each table of check-ins, and in the POI table, which is looked at first."""
    of_checkins: list[dict[str, int]] = [{} for _ in tables]
    of_pois: dict[str, int] = {}
    for each in kept:
        # A number counts the columns of the check-ins, unless it says `item.`.
        in_pois = each.file == "item" or (each.file is None and not each.column.isdecimal())
        if pois and in_pois and (position := find_column(pois, each.column)) is not None:
            of_pois[each.role] = position
            continue
        for table, roles in zip(tables, of_checkins, strict=True):
            if (position := find_column(table, each.column)) is None:
                names = [*(table.header or ()), *((pois and pois.header) or ())]
                where = pois.label if pois and in_pois else table.label
                where += f" or {table.label}" if pois and in_pois and table.files else ""
                nearest = did_you_mean(each.column, names)
                raise UserError(f"--keep: there is no column {each.column} in {where}.{nearest}")
            roles[each.role] = position
    return of_checkins, of_pois


def follows_the_poi(text: pd.Series, user: np.ndarray, poi: np.ndarray) -> bool:
    """Whether each POI has one value, and several users who went to one place show that to be no accident."""
    seen = pd.DataFrame({"user": user, "poi": poi, "value": pd.factorize(text)[0]})[(text != "").to_numpy(bool)]
    one_each = not seen.drop_duplicates(["poi", "value"])["poi"].duplicated().any()
    return one_each and bool(seen.drop_duplicates(["poi", "user"])["poi"].duplicated().any())
