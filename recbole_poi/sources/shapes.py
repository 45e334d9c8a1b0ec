"""Points and outlines as GIS programs write them: WKT, WKB and GeoJSON. All have the longitude first."""

import json
import re
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np

_KINDS = "(?:multi)?(?:point|linestring|polygon)|geometrycollection"
_WKT = rf"(?i:^(?:srid=\d+;)?(?:{_KINDS}) *z?m? *(?:\(|empty$))"
# A byte for the byte order, and four for the kind. PostgreSQL puts \x before binary, and MySQL 0x.
_WKB = r"(?i:^(?:\\x|0x)?(?:01(?:0[1-7]00|e[9a-f]03)00[028a]0|00[028a]000(?:000[1-7]|03e[9a-f]))[0-9a-f]{32,}$)"
_GEOJSON = rf"""(?is:^\{{.*["']type["']: *["'](?:{_KINDS})["'])"""
_PYTHON_TO_JSON = str.maketrans("'()", '"[]')
SHAPE = f"{_WKT}|{_WKB}|{_GEOJSON}"
"""Finds the start of a cell that holds one."""


def is_geometry(value: Mapping[str, Any]) -> bool:
    return "type" in value and ("coordinates" in value or "geometries" in value)


def as_geojson(geometry: Mapping[str, Any]) -> str:
    """Its numbers may be text, as our reader of JSON leaves them."""
    return re.sub(r'"(-?\d[\d.eE+-]*)"', r"\1", json.dumps(geometry, default=list))


def points_inside(cells: Sequence[str]) -> list[str]:
    """A WKT point within each shape. An empty shape gives an empty cell, and a faulty one stays as it is."""
    import shapely

    shapes = np.full(len(cells), None, object)
    first = np.array([cell[0] for cell in cells])
    is_geojson, is_wkb = first == "{", np.isin(first, ["0", "\\"])
    readers = [
        (is_geojson, shapely.from_geojson, lambda cell: cell.translate(_PYTHON_TO_JSON).replace(",]", "]")),
        (is_wkb, shapely.from_wkb, lambda cell: cell.rpartition("x")[2]),
        (~is_geojson & ~is_wkb, shapely.from_wkt, lambda cell: cell.rpartition(";")[2]),
    ]
    with np.errstate(invalid="ignore"):  # of coordinates that are NaN
        for own, read, tidy in readers:
            shapes[own] = read(np.array(list(map(tidy, compress(cells, own))), object), on_invalid="ignore")
        # The centroid of a building round a yard would lie outside it.
        points = shapely.point_on_surface(shapes)
    spots, found = shapely.get_coordinates(points, return_index=True)
    written = ["" if is_empty else cell for cell, is_empty in zip(cells, shapely.is_empty(shapes), strict=True)]
    for at, (x, y) in zip(found.tolist(), spots.tolist(), strict=True):
        written[at] = f"POINT ({x} {y})"
    return written
