"""Recommendations as CSV, JSON or GeoJSON, written batch by batch."""

import csv
import json
import math
from collections.abc import Iterable, Mapping
from typing import Any, TextIO

import numpy as np

from recbole_poi.text import spreadsheet_safe

Batches = Iterable[Mapping[str, np.ndarray]]


def records(columns: Mapping[str, np.ndarray]) -> list[dict[str, Any]]:
    """Rows of plain values, with None for a number that JSON can't hold."""
    cells = [
        [cell if math.isfinite(cell) else None for cell in values.tolist()]
        if values.dtype == float
        else values.tolist()
        for values in columns.values()
    ]
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]


def write_csv(stream: TextIO, batches: Batches, about: Mapping[str, Any]) -> None:
    # The writer quotes only the characters of its own line ending, and a bare one in a name would start a row.
    writer = csv.writer(_UnixLines(stream), lineterminator="\r\n")
    for number, batch in enumerate(batches):
        if number == 0:
            writer.writerow(batch)
        writer.writerows(
            [spreadsheet_safe(cell) if isinstance(cell, str) else cell for cell in row.values()]
            for row in records(batch)
        )


class _UnixLines:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, row: str) -> None:
        self._stream.write(row.removesuffix("\r\n") + "\n")


def write_json(stream: TextIO, batches: Batches, about: Mapping[str, Any]) -> None:
    _write_object(stream, about, "recommendations", (row for batch in batches for row in records(batch)))


def write_geojson(stream: TextIO, batches: Batches, about: Mapping[str, Any]) -> None:
    features = (_feature(row) for batch in batches for row in records(batch))
    _write_object(stream, {"type": "FeatureCollection", **about}, "features", features)


def _feature(row: dict[str, Any]) -> dict[str, Any]:
    point = [row["longitude"], row["latitude"]]
    geometry = None if None in point else {"type": "Point", "coordinates": point}
    return {"type": "Feature", "geometry": geometry, "properties": row}


def _write_object(stream: TextIO, head: Mapping[str, Any], key: str, items: Iterable[Any]) -> None:
    stream.write(f'{json.dumps(head)[:-1]}, "{key}": [')
    for number, item in enumerate(items):
        stream.write(("," if number else "") + "\n" + json.dumps(item))
    stream.write("\n]}\n")


WRITERS = {"csv": write_csv, "json": write_json, "geojson": write_geojson}
