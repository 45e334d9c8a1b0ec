"""Reversible escaping of the few tokens that RecBole would misread. The escapes are those of URLs."""

import re
from collections.abc import Callable
from urllib.parse import unquote

import pandas as pd

# RecBole's padding token, and every spelling that pandas reads as a missing value.
_RESERVED = frozenset(
    {"[PAD]", "NA", "N/A", "n/a", "<NA>", "NULL", "null", "None", "NaN", "nan", "-NaN", "-nan"}
    | {"#N/A", "#N/A N/A", "#NA", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"}
)
_ESCAPE = "%[0-9A-F]{2}"
_UNSAFE = f'["\\x00-\\x1f\\x7f\x85\u2028\u2029\ufeff]|^ | $|{_ESCAPE}'


def _escape_first(text: str) -> str:
    return "".join(f"%{byte:02X}" for byte in text[0].encode()) + text[1:]


def _escape_one(token: str) -> str:
    if token in _RESERVED:
        return _escape_first(token)
    return re.sub(_UNSAFE, lambda match: _escape_first(match[0]), token)


def _unescape_one(token: str) -> str:
    return re.sub(f"(?:{_ESCAPE})+", lambda match: unquote(match[0]), token)


def _rewrite(values: pd.Series, pattern: str, rewrite_one: Callable[[str], str]) -> pd.Series:
    """Search the whole column at native speed, and spend Python only on the few tokens that match."""
    text = values.astype("string[pyarrow]")
    matching = text.str.contains(pattern, na=False).to_numpy(bool)
    if matching.any():
        text = text.copy()
        text[matching] = [rewrite_one(token) for token in text[matching]]
    return text if isinstance(values.dtype, pd.CategoricalDtype) else text.astype(values.dtype)


def escape(values: pd.Series) -> pd.Series:
    """`NA` becomes `%4EA` and a tab `%09`; ordinary text, `100% Juice` included, stays as it is."""
    reserved = "|".join(map(re.escape, sorted(_RESERVED)))
    return _rewrite(values, f"{_UNSAFE}|^(?:{reserved})$", _escape_one)


def unescape(values: pd.Series) -> pd.Series:
    """The inverse of `escape`."""
    return _rewrite(values, _ESCAPE, _unescape_one)
