"""Where the rows lie in a JSON value, and each row as flat columns."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from recbole_poi.core.errors import UserError, did_you_mean
from recbole_poi.sources.shapes import is_geometry
from recbole_poi.sources.tables.base import FileOptions, HeaderScore

Record = dict[str, Any]
Unwrap = Callable[[Any], Iterable[Record]]

# In a file of many values, only these keys hold rows. Another list is a row's own, such as its categories.
_PAGE_KEYS = ("data", "results", "items", "rows", "records", "places", "businesses", "features", "elements", "hits")
# Google's details, Elasticsearch, GraphQL, Airtable, Django and JSON:API put each row under a key.
_ENVELOPES = frozenset({"result", "_source", "node", "fields", "attributes"})
_DEEPEST = 4  # levels of objects round the rows


def flattened(record: Record) -> Record:
    """A GeoJSON feature gives its properties, and an inner object's keys become columns such as `venue.id`."""
    if record.get("type") == "Feature":
        own = {"id": record["id"]} if record.get("id") is not None else {}
        record = own | {"geometry": record.get("geometry")} | (record.get("properties") or {})
    for key in _ENVELOPES.intersection(record):
        if isinstance(record[key], dict) and (len(record) <= 3 or key == "_source"):
            record = {name: value for name, value in record.items() if name != key} | record[key]
    return inner_columns(record)


def inner_columns(record: Record, prefix: str = "") -> Record:
    flat: Record = {}
    for key, value in record.items():
        # MongoDB wraps what JSON has no type for, as in {"$date": {"$numberLong": "1715595546000"}}.
        while isinstance(value, dict) and len(value) == 1 and str(next(iter(value))).startswith("$"):
            (value,) = value.values()
        if isinstance(value, dict) and not is_geometry(value):
            flat |= inner_columns(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def find_rows(first: Any, is_alone: bool, label: str, reading: FileOptions, header_score: HeaderScore) -> Unwrap | None:
    """How to get the rows out of values like the file's `first`. None if each is a row itself."""

    def score(rows: Iterable[Record]) -> float:
        return header_score(list(flattened(next(iter(rows), {}))))

    if isinstance(first, list):
        if first and isinstance(first[0], list):  # a header, and then rows
            return lambda value: (dict(zip(map(str, value[0]), row, strict=False)) for row in value[1:])
        if tables := _dumped_tables(first):
            (name,) = _choose([(name,) for name in tables], label, reading)
            return lambda value: _dumped_tables(value)[name]
        inner = find_rows(first[0], False, label, reading, header_score) if first else None
        return (lambda pages: (row for page in pages for row in inner(page))) if inner else iter
    if first.get("type") == "Feature":
        return None
    if first.get("type") == "FeatureCollection":
        return lambda value: value["features"]
    if is_alone and isinstance(first.get("columns"), list) and isinstance(first.get("data"), list):  # pandas' split
        return lambda value: (dict(zip(map(str, value["columns"]), row, strict=True)) for row in value["data"])
    if is_alone and header_score(list(first)) >= 1 and _holds_columns(first):
        return _rows_of_columns

    scores = {path: score(_rows_at(first, path)) for path in _paths(first, is_alone)}
    own = score([first])
    if not is_alone:
        scores = {path: each for path, each in scores.items() if path[-1] in _PAGE_KEYS and own < 1}
    paths = [path for path, each in scores.items() if each >= max(own, 1)] or (list(scores) if own < 1 else [])
    if not paths:
        return None
    path = _choose(paths, label, reading)
    return lambda value: _rows_at(value, path)


def _dumped_tables(value: list[Any]) -> dict[str, list[Record]]:
    """By name. phpMyAdmin writes a header, and then an object for the database and one for each table."""
    if not (value and isinstance(value[0], dict) and value[0].get("type") == "header"):
        return {}
    return {str(each["name"]): each["data"] for each in value if each.get("type") == "table" and each.get("data")}


def _holds_columns(value: Record) -> bool:
    """As pandas writes by default."""
    columns = list(value.values())
    if all(isinstance(column, list) and len(column) == len(columns[0]) for column in columns):
        return not all(isinstance(column[0], dict) for column in columns if column)
    return all(isinstance(column, dict) and column.keys() == columns[0].keys() for column in columns)


def _rows_of_columns(value: Record) -> Iterator[Record]:
    columns = (column.values() if isinstance(column, dict) else column for column in value.values())
    return (dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True))


def _paths(value: Any, may_be_keyed: bool, path: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """To each list of objects, and to each object of like objects under their ids, as Firebase has them."""
    if isinstance(value, list) and value and isinstance(value[0], dict):
        yield path
    elif isinstance(value, dict) and len(path) < _DEEPEST:
        rows = list(value.values())
        alike = len(rows) > 1 and all(isinstance(row, dict) for row in rows) and len(rows[0].keys() & rows[1]) > 1
        if may_be_keyed and alike:
            yield path
        else:
            for key, inner in value.items():
                yield from _paths(inner, may_be_keyed, (*path, key))


def _rows_at(value: Any, path: tuple[str, ...]) -> Iterable[Record]:
    for key in path:
        value = value.get(key, {})  # an empty page may lack it
    if isinstance(value, dict):
        return ({"id": key} | row for key, row in value.items())
    return _located_elements(value) if path[-1:] == ("elements",) and value and "type" in value[0] else value


def _choose(paths: list[tuple[str, ...]], label: str, reading: FileOptions) -> tuple[str, ...]:
    named = {".".join(path): path for path in paths}
    if reading.sheet is not None:
        if reading.sheet not in named:
            raise UserError(f"{label} has no table {reading.sheet}.{did_you_mean(reading.sheet, named)}")
        return named[reading.sheet]
    for pattern in (reading.usual_keys, "|".join(_PAGE_KEYS), ".*"):
        if len(usual := [path for path in paths if re.fullmatch(pattern, "".join(path[-1:]), re.IGNORECASE)]) == 1:
            return usual[0]
    raise UserError(
        f"{label} holds several tables: {', '.join(list(named)[:20])}. Name that of the check-ins with --sheet; "
        "save any other table as a file of its own."
    )


def _located_elements(elements: list[Record]) -> Iterator[Record]:
    """Overpass's, each with a geometry. Those without tags are only the corners and edges of others."""
    by_id = {(element["type"], element.get("id")): element for element in elements}

    def corners(element: Record) -> list[Record]:
        if "lat" in element or "center" in element:
            return [element.get("center", element)]
        return element.get("geometry") or [by_id.get(("node", node), {}) for node in element.get("nodes", ())]

    for element in [element for element in elements if element.get("tags")] or elements:
        members = [by_id.get((member["type"], member["ref"]), member) for member in element.get("members", ())]
        points = corners(element) or [corner for member in members for corner in corners(member)]
        spots = [[point["lon"], point["lat"]] for point in points if point and "lat" in point]
        if not spots and (box := element.get("bounds")):
            west, south, east, north = (box[side] for side in ("minlon", "minlat", "maxlon", "maxlat"))
            spots = [[west, south], [east, south], [east, north], [west, north], [west, south]]
        if len(spots) > 3 and spots[0] == spots[-1]:
            geometry: Record = {"type": "Polygon", "coordinates": [spots]}
        elif len(spots) == 1:
            geometry = {"type": "Point", "coordinates": spots[0]}
        else:
            geometry = {"type": "MultiPoint", "coordinates": spots}
        yield {key: element[key] for key in ("type", "id", "tags") if key in element} | {"geometry": geometry}
