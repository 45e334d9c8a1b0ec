"""Columns of text, and the values in them. Every source becomes text first, so that all are read by the same rules."""

import datetime as dt
import json
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_poi.core.errors import UserError
from recbole_poi.sources.shapes import SHAPE, as_geojson, is_geometry, points_inside

TEXT = pd.StringDtype("pyarrow")

_NUMBER = r"^[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?$"
_MISSING = r"(?i)^(?:|null|none|nan|nat|n/?a|#n/a|<na>|[(\[<]null[)\]>]|nil|<nil>|undefined|\\N|-+|\?|point empty)$"
_TRUE, _FALSE = r"(?i)^(?:true|t|yes|y|1(?:\.0)?|closed)$", r"(?i)^(?:false|f|no|n|0(?:\.0)?|open)$"
_PAIR = r"^[\s(\[]*(?P<first>[^\s,;]+)[\s,;]+(?P<second>[^\s,;)\]]+)[\s)\]]*$"
_POINT = r"(?i:^(?:srid=\d+;)?point *z?m? *\( *(?P<x>[^\s,;)]+)[\s,;]+(?P<y>[^\s,;)]+)[^)]*\)$)"
_NAME_KEYS = ("name", "primary", "title", "text", "label", "alias", "$oid")
_SPREADSHEET_DIGITS = 15
_FLOAT32_EXACT, _FLOAT64_EXACT = 2.0**24, 2.0**53


def text_series(values: pa.Array | pa.ChunkedArray, index: pd.Index | None = None) -> pd.Series:
    return pd.Series(pd.arrays.ArrowStringArray(values.cast(pa.large_string())), index=index)


def extract(text: pd.Series, pattern: str) -> list[pd.Series]:
    """The pattern's named groups; missing where a cell doesn't match, empty where a group takes no part."""
    return [text_series(group, text.index) for group in pc.extract_regex(pa.array(text), pattern).flatten()]


def matches(text: pd.Series, pattern: str) -> np.ndarray:
    found = pc.match_substring_regex(pa.array(text, pa.large_string()), pattern)
    return np.asarray(found.fill_null(False)).copy()


def rewritten(text: pd.Series, pattern: str, rewrite: Callable[[str], str]) -> pd.Series:
    """Search the whole column at native speed, and spend Python only on the distinct cells that match."""
    if not (matching := matches(text, pattern)).any():
        return text
    codes, distinct = pd.factorize(text[matching])
    text = text.copy()
    text[matching] = np.array([rewrite(cell) for cell in distinct], dtype=object)[codes]
    return text


def is_missing(text: pd.Series) -> np.ndarray:
    """For times and numbers only: `null` is a perfectly good id."""
    return matches(text, _MISSING)


def to_numbers(text: pd.Series) -> np.ndarray:
    """Floats, with NaN for what isn't a number. Takes decimal commas, typographic minus signs and full-width digits."""
    values = pa.array(text, pa.large_string())
    try:
        numbers = values.cast(pa.float64())
    except pa.ArrowInvalid:
        values = pc.replace_substring(pc.replace_substring(pc.utf8_normalize(values, "NFKC"), "−", "-"), ",", ".")
        numbers = pc.if_else(pc.match_substring_regex(values, _NUMBER), values, None).cast(pa.float64())
    return np.where(np.isfinite(numbers), numbers, np.nan)


def as_truth(text: pd.Series) -> pd.Series:
    """`true`, `false` or empty, however a database or a spreadsheet spells them; missing for any other text."""
    truth = pd.Series(None, text.index, TEXT).mask(is_missing(text), "")
    return truth.mask(matches(text, _TRUE), "true").mask(matches(text, _FALSE), "false")


def to_degrees(text: pd.Series) -> np.ndarray:
    """As `to_numbers`, and also `73.98° W`."""
    degrees = to_numbers(text)
    if (unread := np.isnan(degrees)).any():
        number, size, side = extract(text[unread], r"^(?P<a>[^°\s]+)\s*°$|^(?P<b>[\d.,]+)\s*°?\s*(?P<side>[NSEW])$")
        degrees[unread] = np.where(side.isin(["S", "W"]), -1, 1) * to_numbers(number + size)
    return degrees


def split_pair(text: pd.Series, latitude_first: bool) -> tuple[pd.Series, pd.Series]:
    """Latitude and longitude from `1.3,103.8` or `[103.8, 1.3]`. A shape has its own order; other cells stay whole."""
    x, y = extract(text, _POINT)
    if (others := x.isna().to_numpy() & matches(text, SHAPE)).any():
        codes, distinct = pd.factorize(text[others])
        text = text.copy()
        text[others] = np.array(points_inside(distinct.tolist()), object)[codes]
        x, y = extract(text, _POINT)
    first, second = extract(text.mask(is_missing(text), ""), _PAIR)[:: 1 if latitude_first else -1]
    return y.fillna(first).fillna(text), x.fillna(second).fillna(text)


def cell_as_text(value: object) -> str:
    """A spreadsheet's or a Python object's value, written as a text file would have it."""
    if value is None or value is pd.NA or value is pd.NaT or (isinstance(value, float) and np.isnan(value)):
        return ""
    if isinstance(value, dt.date | dt.time):
        return value.isoformat()
    if isinstance(value, float) and value.is_integer():
        # Past this size digits are already lost; the exponent lets the check on ids see that.
        return str(int(value)) if abs(value) < 10**_SPREADSHEET_DIGITS else f"{value:.16e}"
    if isinstance(value, list) and value and all(type(item) is tuple and len(item) == 2 for item in value):
        value = {str(key): inner for key, inner in value}  # a map of Arrow's
    if isinstance(value, list | tuple | set | np.ndarray):
        return ", ".join(filter(None, map(name_of, sorted(value, key=str) if isinstance(value, set) else value)))
    if isinstance(value, dict) and value.get("type") == "Point" and "coordinates" in value:
        return f"Point ({cell_as_text(value['coordinates'])})" if cell_as_text(value["coordinates"]) else ""
    if isinstance(value, dict):
        return as_geojson(value) if is_geometry(value) else json.dumps(value, default=cell_as_text, skipkeys=True)
    if isinstance(value, bytes):  # text, or else a WKB shape or a binary id
        text = value.decode(errors="surrogateescape")
        return text if text.isprintable() else value.hex()
    return str(value).strip()


def name_of(value: object) -> str:
    """As `cell_as_text`, but an object stands for its name, as do the categories of Foursquare, Yelp and Gowalla."""
    if isinstance(value, dict) and {"x", "y"} <= value.keys():  # GeoArrow's corner, which mustn't pass for nothing
        return f"{value['x']} {value['y']}"
    if isinstance(value, dict):
        return next((name_of(value[key]) for key in _NAME_KEYS if key in value), "")
    return cell_as_text(value)


def column_as_text(column: pd.Series) -> pa.Array | pa.ChunkedArray:
    """A typed column as text, with nothing lost: whole floats as integers, and times with their offsets."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy()
        return column_as_text(column.cat.categories.to_series()).take(pa.array(codes, mask=codes < 0)).fill_null("")
    # Arrow would force mixed objects into one type, such as times in several zones into the first one's zone.
    mixed = column.dtype == object and pd.api.types.infer_dtype(column) != "string"
    try:
        if not (mixed or isinstance(column.dtype, pd.PeriodDtype) or "binary" in str(column.dtype)):
            with suppress(pa.ArrowException):  # Lists and the like.
                return _arrow_as_text(pa.array(column, from_pandas=True))
        return pa.array([cell_as_text(value) for value in column], pa.large_string())
    except UnicodeError as error:
        raise UserError(f"The column {column.name} holds text that isn't valid Unicode.") from error


def _arrow_as_text(values: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    text = values.cast(pa.large_string())
    if values.type == pa.float32() and pc.any(pc.greater_equal(pc.abs(values), _FLOAT32_EXACT)).as_py():
        # As for a spreadsheet's long numbers, the exponent shows that digits are lost.
        return pa.array(["" if value is None else f"{value:.16e}" for value in values.to_pylist()], pa.large_string())
    if pa.types.is_floating(values.type):
        whole = pc.and_(pc.equal(values, pc.floor(values)), pc.less(pc.abs(values), _FLOAT64_EXACT))
        text = pc.if_else(whole, values.cast(pa.int64(), safe=False).cast(pa.large_string()), text)
    return pc.utf8_trim_whitespace(text.fill_null(""))
