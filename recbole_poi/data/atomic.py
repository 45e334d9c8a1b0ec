"""Reading RecBole's atomic files: ids stay text, and times keep their full precision."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from recbole_poi.errors import UserError, did_you_mean
from recbole_poi.settings.schema import DataSettings
from recbole_poi.sources.atomic import unescape

log = logging.getLogger(__name__)

_TEXT = pa.dictionary(pa.int32(), pa.string())
_COLUMN_TYPES = {"token": _TEXT, "float": pa.float64(), "token_seq": _TEXT, "float_seq": _TEXT}


@dataclass
class AtomicFile:
    path: Path
    rows: pd.DataFrame  # text columns are categorical
    types: dict[str, str]  # RecBole's type of each loaded column
    header: list[str]

    def require(self, field: str, key: str) -> None:
        """The column that the property `key` names must be there, and have a value in every row."""
        if field not in self.rows:
            raise UserError(
                f"{self.path} has no column {field}; it has {', '.join(self.header)}. "
                f"Set {key} to the right one.{did_you_mean(field, self.header)}"
            )
        column = self.rows[field]
        missing = (column == "") if self.types[field] != "float" else ~column.abs().lt(float("inf"))
        if missing.any():
            raise UserError(f"{self.path}, row {missing.to_numpy().argmax() + 1}: {field} has no value.")


def read_atomic(
    path: Path, source: str, settings: DataSettings, escaped: bool, text: Iterable[str], numbers: Iterable[str] = ()
) -> AtomicFile:
    """Load the named columns where they exist, and those that `load_col` adds for this `source`."""
    read_options = csv.ReadOptions(encoding=settings.encoding)
    parse_options = csv.ParseOptions(delimiter=settings.field_separator)
    try:
        with csv.open_csv(path, read_options, parse_options) as reader:
            cells = reader.schema.names
        declared = _declared_types(path, cells)
        asked = (settings.load_col or {}).get(source, [])  # type: ignore[call-overload]
        for field in set() if asked == "*" else set(asked) - set(declared):
            log.warning("load_col names %s, which %s doesn't have.%s", field, path, did_you_mean(field, declared))
        wanted = {field: kind for field, kind in declared.items() if asked == "*" or field in asked}
        wanted |= {field: "token" for field in text if field in declared}
        wanted |= {field: "float" for field in numbers if field in declared}
        cell_of = dict(zip(declared, cells, strict=True))
        column_types = {cell_of[field]: _COLUMN_TYPES[kind] for field, kind in wanted.items()}
        options = csv.ConvertOptions(column_types=column_types, include_columns=list(column_types))
        table = csv.read_csv(path, read_options, parse_options, options) if wanted else pa.table({})
    except FileNotFoundError as error:
        raise UserError(f"{path} doesn't exist.") from error
    except (OSError, pa.ArrowInvalid, UnicodeDecodeError, LookupError) as error:
        raise UserError(f"Can't read {path}: {error}. Check field_separator and encoding.") from error
    rows = table.rename_columns(list(wanted)).to_pandas()
    for field, kind in wanted.items():
        if escaped and kind == "token":
            rows[field] = rows[field].cat.rename_categories(
                unescape(rows[field].cat.categories.to_series().astype("string[pyarrow]")).array
            )
    return AtomicFile(path, rows, wanted, list(declared))


def _declared_types(path: Path, cells: list[str]) -> dict[str, str]:
    declared: dict[str, str] = {}
    for cell in cells:
        field, _, kind = cell.strip().partition(":")
        if kind not in _COLUMN_TYPES:
            raise UserError(
                f"{path} isn't an atomic file: the header cell {cell!r} isn't like user_id:token or timestamp:float. "
                "Check field_separator, or make atomic files with `recbole-poi convert`."
            )
        if field in declared:
            raise UserError(f"{path} has two columns called {field}.")
        declared[field] = kind
    return declared
