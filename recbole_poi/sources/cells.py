"""Columns of text, and the numbers in them. Every source becomes text first, so that all are read by the same rules."""

import datetime as dt

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_poi.errors import UserError

TEXT = pd.StringDtype("pyarrow")

_NUMBER = r"^[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?$"
_MISSING = r"(?i)^(?:|null|none|nan|nat|n/?a|#n/a|<na>|\\N|-+|\?)$"
_PAIR = r"(?i)^(?:point)?[\s(\[]*(?P<first>[^\s,;]+)[\s,;]+(?P<second>[^\s,;)\]]+)[\s)\]]*$"
_SPREADSHEET_DIGITS = 15
_FLOAT32_EXACT, _FLOAT64_EXACT = 2.0**24, 2.0**53


def text_series(values: pa.Array | pa.ChunkedArray, index: pd.Index | None = None) -> pd.Series:
    return pd.Series(pd.arrays.ArrowStringArray(values.cast(pa.large_string())), index=index)


def extract(text: pd.Series, pattern: str) -> pd.DataFrame:
    """The pattern's named groups as columns; missing where a cell doesn't match, empty where a group takes no part."""
    groups = pc.extract_regex(pa.array(text, pa.large_string()), pattern)
    return pd.DataFrame(
        {field.name: text_series(pc.struct_field(groups, field.name), text.index) for field in groups.type}
    )


def matches(text: pd.Series, pattern: str) -> np.ndarray:
    found = pc.match_substring_regex(pa.array(text, pa.large_string()), pattern)
    return np.array(found.fill_null(False), dtype=bool)


def is_missing(text: pd.Series) -> np.ndarray:
    """For times and numbers only: `null` is a perfectly good id."""
    return matches(text, _MISSING)


def half_width(text: pd.Series) -> pd.Series:
    """Full-width digits and signs as ASCII, and no-break spaces as spaces."""
    values = pa.array(text, pa.large_string())
    plain = pc.all(pc.string_is_ascii(values)).as_py()
    return text if plain else text_series(pc.utf8_normalize(values, "NFKC"), text.index)


def to_numbers(text: pd.Series) -> np.ndarray:
    """Floats, with NaN for what isn't a number. Takes decimal commas and typographic minus signs."""
    plain = matches(text, _NUMBER)
    numbers = _cast(text, plain)
    if not plain.all():
        respelt = half_width(text[~plain]).str.replace("−", "-").str.replace(",", ".")
        numbers[~plain] = _cast(respelt, matches(respelt, _NUMBER))
    return np.where(np.isfinite(numbers), numbers, np.nan)


def to_degrees(text: pd.Series) -> np.ndarray:
    """As `to_numbers`, and also `73.98° W`."""
    degrees = to_numbers(text)
    unread = np.isnan(degrees)
    if unread.any():
        parts = extract(text[unread], r"^(?P<number>[^°\s]+)\s*°$|^(?P<size>[\d.,]+)\s*°?\s*(?P<side>[NSEW])$")
        sign = np.where(parts["side"].isin(["S", "W"]), -1, 1)
        degrees[unread] = sign * to_numbers(parts["number"] + parts["size"])
    return degrees


def split_pair(text: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Both halves of `1.3,103.8`, `[103.8, 1.3]` or `POINT (103.8 1.3)`. Any other cell comes back whole."""
    pair = extract(text, _PAIR)
    return pair["first"].fillna(text), pair["second"].fillna(text)


def cell_as_text(value: object) -> str:
    """A spreadsheet's or a Python object's value, written as a text file would have it."""
    if value is None or value is pd.NA or value is pd.NaT or (isinstance(value, float) and np.isnan(value)):
        return ""
    if isinstance(value, dt.date | dt.time):
        return value.isoformat()
    if isinstance(value, float) and value.is_integer():
        # Past this size digits are already lost; the exponent lets the check on ids see that.
        return str(int(value)) if abs(value) < 10**_SPREADSHEET_DIGITS else f"{value:.16e}"
    return str(value)


def column_as_text(column: pd.Series) -> pd.Series:
    """A typed column as text, with nothing lost: whole floats as integers, and times with their offsets."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        distinct = column_as_text(column.cat.categories.to_series())
        return pd.Series(distinct.array.take(column.cat.codes.to_numpy(), allow_fill=True, fill_value=""))
    # Arrow would force mixed objects into one type, such as times in several zones into the first one's zone.
    mixed = column.dtype == object and pd.api.types.infer_dtype(column) != "string"
    try:
        if mixed or isinstance(column.dtype, pd.PeriodDtype):
            return _objects_as_text(column)
        values = pa.array(column, from_pandas=True)
        text = values.cast(pa.large_string())
    except pa.ArrowException:  # Lists, bytes and the like.
        return _objects_as_text(column)
    except UnicodeError as error:
        raise UserError(f"The column {column.name} holds text that isn't valid Unicode.") from error
    if values.type == pa.float32() and (np.abs(column) >= _FLOAT32_EXACT).any():
        # As for a spreadsheet's long numbers, the exponent shows that digits are lost.
        return pd.Series(["" if pd.isna(value) else f"{value:.16e}" for value in column.tolist()], dtype=TEXT)
    if pa.types.is_floating(values.type):
        whole = pc.and_(pc.equal(values, pc.floor(values)), pc.less(pc.abs(values), _FLOAT64_EXACT))
        text = pc.if_else(whole, values.cast(pa.int64(), safe=False).cast(pa.large_string()), text)
    return text_series(pc.utf8_trim_whitespace(text.fill_null("")))


def _objects_as_text(column: pd.Series) -> pd.Series:
    return pd.Series([cell_as_text(value).strip() for value in column], dtype=TEXT)


def _cast(text: pd.Series, valid: np.ndarray) -> np.ndarray:
    numbers = np.full(len(text), np.nan)
    numbers[valid] = pa.array(text if valid.all() else text[valid], pa.large_string()).cast(pa.float64())
    return numbers
