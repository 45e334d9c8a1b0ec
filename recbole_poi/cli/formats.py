"""Recommendations as CSV, JSON, GeoJSON or Parquet, written batch by batch."""

import csv
import json
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from typing import Any, TextIO

import numpy as np

from recbole_poi.core.text import spreadsheet_safe
from recbole_poi.serving.answer import Columns, records

Batches = Iterable[Columns]
_LISTS = ("reasons", "tags")


def write_csv(stream: TextIO, batches: Batches, about: Mapping[str, Any]) -> None:
    # The writer quotes only the characters of its own line ending, and a bare one in a name would start a row.
    writer = csv.writer(_UnixLines(stream), lineterminator="\r\n")
    for number, batch in enumerate(batches):
        if number == 0:
            writer.writerow(batch)
        writer.writerows(
            [spreadsheet_safe(cell) if isinstance(cell, str) else cell for cell in row.values()]
            for row in records(_flat(batch))
        )


def _flat(batch: Columns) -> Columns:
    """A table's cell holds a list as JSON."""
    return {
        name: np.array([json.dumps(each, ensure_ascii=False) for each in values], object) if name in _LISTS else values
        for name, values in batch.items()
    }


class _UnixLines:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, row: str) -> None:
        self._stream.write(row.removesuffix("\r\n") + "\n")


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
        stream.write(("," if number else "") + "\n" + json.dumps(item))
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
