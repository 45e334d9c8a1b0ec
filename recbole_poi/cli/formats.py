"""Recommendations as CSV, JSON, GeoJSON or Parquet, written batch by batch."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from typing import Any, TextIO

import numpy as np
from pydantic_core import to_json

from recbole_poi.core.text import spreadsheet_safe
from recbole_poi.serving.answer import Columns, records

Batches = Iterable[Columns]
_LISTS = ("reasons", "tags")
_NEEDS_QUOTES = re.compile(r'[",\r\n]')


def write_csv(stream: TextIO, batches: Batches, about: Mapping[str, Any]) -> None:
    """Column by column: with the `csv` module, writing a list would take as long as finding its candidates."""
    for number, batch in enumerate(batches):
        if number == 0:
            stream.write(",".join(batch) + "\n")
        rows = zip(*map(_csv_cells, _flat(batch).values()), strict=True)
        stream.writelines([",".join(row) + "\n" for row in rows])


def _csv_cells(column: np.ndarray) -> list[str]:
    values = column.tolist()
    if column.dtype == float and values:
        return _as_json(values)[1:-1].replace("null", "").split(",")
    cell_of = {value: _csv_text(value) if isinstance(value, str) else str(value) for value in set(values)}
    return [cell_of[value] for value in values]


def _csv_text(text: str) -> str:
    text = spreadsheet_safe(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _as_json(value: Any) -> str:
    return to_json(value, inf_nan_mode="null").decode()


def _flat(batch: Columns) -> Columns:
    """A table's cell holds a list as JSON."""
    return {
        name: np.array([to_json(each).decode() for each in values], object) if name in _LISTS else values
        for name, values in batch.items()
    }


def write_json(stream: TextIO, batches: Batches, about: Mapping[str, Any]) -> None:
    _write_object(stream, '"recommendations"', about, (row for batch in batches for row in records(batch)))


def write_geojson(stream: TextIO, batches: Batches, about: Mapping[str, Any]) -> None:
    features = (_feature(row) for batch in batches for row in records(batch))
    _write_object(stream, '"type": "FeatureCollection", "features"', about, features)


def _feature(row: dict[str, Any]) -> dict[str, Any]:
    point = [row["longitude"], row["latitude"]]
    geometry = None if None in point else {"type": "Point", "coordinates": point}
    return {"type": "Feature", "geometry": geometry, "properties": row}


def _write_object(stream: TextIO, opening: str, about: Mapping[str, Any], items: Iterable[Any]) -> None:
    """`about` comes last, since reading the items may add to its notes."""
    stream.write(f"{{{opening}: [")
    for number, item in enumerate(items):
        stream.write(("," if number else "") + "\n" + _as_json(item))
    stream.write("\n]" + "".join(f", {json.dumps(key)}: {json.dumps(value)}" for key, value in about.items()) + "}\n")


def write_parquet(stream: TextIO, batches: Batches, about: Mapping[str, Any]) -> None:
    import pyarrow as pa  # only this format waits for it
    from pyarrow.parquet import ParquetWriter

    with ExitStack() as stack:
        for number, batch in enumerate(batches):
            columns = {
                name: pa.array(values, pa.string() if values.dtype == object else None, from_pandas=True)
                for name, values in _flat(batch).items()
            }
            if number == 0:
                writer = stack.enter_context(ParquetWriter(stream.buffer, pa.table(columns).schema))
            writer.write_table(pa.table(columns))


WRITERS = {"csv": write_csv, "json": write_json, "geojson": write_geojson, "parquet": write_parquet}
