"""Lists and objects in a cell of text, as JSON, Python, R, Spark and databases print them."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any

import pandas as pd

from recbole_poi.sources.cells import name_of, rewritten

# Numbers stay as written. Arrow's and pandas' readers round long ids, and Arrow's drops a time's zone.
JSON = json.JSONDecoder(parse_int=str, parse_float=str)

_IN_QUOTES = r""""(?:[^"\\]|\\.)*"|u?'(?:[^'\\]|\\.)*'"""
_LIST = r"""(?s)^(?:[\[{].*[\]}]|\((?:u?['"].*)?\)|(?:c|list|array|WrappedArray|ArraySeq)\(.*\)|character\(0\))$"""
_ITEM = re.compile(rf"(?P<quoted>{_IN_QUOTES})(?=[\s,\]}})]|$)|(?P<bare>[^\s,\[\]{{}}][^,\[\]{{}}]*)")
_NO_ITEM = ("NULL", "null", "None", "NA", "nan")
_NO_LISTS = {"character(0)": "", "[PAD]": "[PAD]"}  # R's empty one, and RecBole's padding
_NUMPY_ARRAY = re.compile(r"array\((\[.*?\]),\s*dtype=[^)]*\)", re.DOTALL)
_HSTORE_PAIR = re.compile(r'"((?:[^"\\]|\\.)*)" *=> *"((?:[^"\\]|\\.)*)"')
# DuckDB leaves a struct's text unquoted where it can, and writes a map with equals signs.
_DUCKDB_PAIR = re.compile(rf"[{{,] *(?:'([^']+)': |([\w:]+)=|'([\w:]+)'=)({_IN_QUOTES}|[\[{{][^\]}}]*.|[^,}}]*)")


def unpack_lists(text: pd.Series) -> pd.Series:
    """`['Bar', 'Pub']`, `{Bar,Pub}` and `[{'url': ..., 'name': 'Bar'}]`, as names between commas."""
    return rewritten(text, _LIST, _unpacked)


def unpack_objects(text: pd.Series) -> pd.Series:
    """`{'primary': 'Duomo'}` as its name."""
    return rewritten(text, r"""(?s)^\{["'].*\}$""", lambda cell: name_of(parse_object(cell) or cell))


def parse_object(cell: str) -> dict[str, Any] | None:
    """None if the cell holds no object."""
    if cell.startswith('"'):
        return {_unescaped(key): _unescaped(value) for key, value in _HSTORE_PAIR.findall(cell)} or None
    if not cell.startswith(("{", "[(")):
        return None
    with suppress(ValueError, TypeError):
        if isinstance(value := _literal(cell), dict | list):  # a map of Arrow's is printed as a list of pairs
            return dict(value)
    pairs = {"".join(key): _unquoted(value) for *key, value in _DUCKDB_PAIR.findall(cell)}
    return {key: value for key, value in pairs.items() if value not in _NO_ITEM} if pairs else None


def _unpacked(cell: str) -> str:
    if (record := parse_object(cell)) is not None:
        return name_of(record)
    if re.match(r"\[\s*\{", cell) and (records := _literal(cell)) is not None:
        return name_of(records)
    if cell in _NO_LISTS:
        return _NO_LISTS[cell]
    # Python would join the items of numpy's `['Bar' 'Pub']` into one.
    inside = re.sub(r"^\w*\((.*)\)$", r"\1", _NUMPY_ARRAY.sub(r"\1", cell), flags=re.DOTALL)
    if re.search(r"[\]}]\s*[^\s,\[\]{}]", re.sub(_IN_QUOTES, "", inside)):  # as in `[closed] Bar [1]`
        return cell
    items = (_unquoted(item[0].strip()) for item in _ITEM.finditer(inside) if item[0].strip() not in _NO_ITEM)
    return ", ".join(filter(None, items))


def _literal(cell: str) -> Any:
    with suppress(ValueError, RecursionError):
        return JSON.decode(cell)
    # GETNext's copy of Gowalla has semicolons for the commas.
    python = _NUMPY_ARRAY.sub(r"\1", cell).replace("; '", ", '").replace("}; {", "}, {")
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of escapes that Python doesn't know
        return ast.literal_eval(python)
    return None


def _unquoted(item: str) -> str:
    if not re.fullmatch(_IN_QUOTES, item):
        return item
    inside = item.removeprefix("u")[1:-1]
    text = _literal(item) if "\\" in inside else inside
    return (text if isinstance(text, str) else _unescaped(inside)).strip()


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text) if "\\" in text else text
