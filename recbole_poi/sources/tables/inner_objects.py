"""A column whose cells are objects, such as OpenStreetMap's `other_tags`, as the columns that JSON would give."""

import re
from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from recbole_poi.sources.cells import cell_as_text
from recbole_poi.sources.layouts import Layout
from recbole_poi.sources.literals import parse_object
from recbole_poi.sources.shapes import is_geometry
from recbole_poi.sources.tables.base import InputTable, Positions
from recbole_poi.sources.tables.json_shapes import Record, inner_columns

# Only these are worth parsing in Python, cell by cell.
_OBJECTS = re.compile(
    r"(?i)tags|names|display_?name|categories|taxonomy|geometry|location|coordinates|geocodes|center|opening_hours"
    r"|venue|place|poi|business|user"
)
_ALWAYS = ("other_tags", "all_tags")  # even if the first rows have none


def with_inner_columns(table: InputTable) -> InputTable:
    header = table.header or []
    outer = [at for at, name in enumerate(header) if name in _ALWAYS or _holds_objects(table, at)]
    if not outer:
        return table
    cells = table.read({str(at): at for at in outer})
    parsed = {at: {cell: _record(cell) for cell in cells[str(at)].unique()} for at in outer}
    # Each column is a position in the table, with a key if it is an inner one.
    columns: list[tuple[int, str | None]] = []
    for at in range(len(header)):
        keys = dict.fromkeys(key for record in parsed.get(at, {}).values() for key in record)
        columns += [(at, key) for key in keys or [None]]

    def inner(at: int, key: str | None, cell: str) -> str:
        return cell if key is None else cell_as_text(parsed[at].get(cell, {}).get(key))

    def blocks(positions: Positions, layout: Layout) -> Iterator[pa.Table]:
        wanted = {name: columns[position] for name, position in positions.items()}
        for block in table.raw_blocks({str(at): at for at, _ in wanted.values()}, layout):
            read = {}
            for name, (at, key) in wanted.items():
                read[name] = block[str(at)]
                if key is not None:
                    distinct = pc.unique(read[name])
                    values = pa.array([inner(at, key, cell) for cell in distinct.to_pylist()], pa.large_string())
                    read[name] = values.take(pc.index_in(read[name], distinct))
            yield pa.table(read | {name: block[name] for name in block.column_names if not name.isdecimal()})

    names = [header[at] if key is None else f"{header[at]}.{key}" for at, key in columns]
    sample = [[inner(at, key, row[at]) for at, key in columns] for row in table.sample]
    return replace(table, header=names, sample=sample, raw_blocks=blocks)


def _holds_objects(table: InputTable, at: int) -> bool:
    if not _OBJECTS.fullmatch((table.header or [])[at]):
        return False
    cells = [cell for cell in table.column(at) if cell not in ("", "{}")]
    return sum(bool(_record(cell)) for cell in cells) > len(cells) / 2


def _record(cell: str) -> Record:
    record = parse_object(cell) or {}
    return {} if is_geometry(record) else inner_columns(record)
