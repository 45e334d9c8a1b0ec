"""JSON as a table: an object on each line, or rows within larger values."""

import io
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from recbole_poi.core.errors import UserError
from recbole_poi.sources.archives import RawFile
from recbole_poi.sources.layouts import Layout
from recbole_poi.sources.literals import JSON
from recbole_poi.sources.tables.base import HEAD_ROWS, FileOptions, HeaderScore, InputTable, Positions
from recbole_poi.sources.tables.json_shapes import Record, find_rows, flattened
from recbole_poi.sources.tables.typed import frame_block, frame_table

_BLOCK_ROWS = 50_000
_NEXT_VALUE = re.compile(r"\S")


def json_table(file: RawFile, reading: FileOptions, header_score: HeaderScore) -> InputTable:
    def blocks(positions: Positions, _: Layout) -> Iterator[pa.Table]:
        wanted = [keys[at] for at in positions.values()]
        rows = ((line, *map(record.get, wanted)) for line, record in _records(file, reading, header_score))
        while block := list(islice(rows, _BLOCK_ROWS)):
            frame = pd.DataFrame(block, dtype=object)
            yield frame_block(frame, {name: at for at, name in enumerate(positions, 1)}, frame[0].to_numpy(np.int64))

    # A key may first appear on the last line, as `visibility` would for the only private place.
    records = (record for _, record in _records(file, reading, header_score))
    head = list(islice(records, HEAD_ROWS))
    keys = list(dict.fromkeys(key for record in chain(head, records) for key in record))
    if not keys or (len(head) == 1 and header_score(keys) < 1):
        raise _not_a_table(file)
    return replace(frame_table(pd.DataFrame(head, columns=keys, dtype=object)), label=str(file), raw_blocks=blocks)


def _records(file: RawFile, reading: FileOptions, header_score: HeaderScore) -> Iterator[tuple[int, Record]]:
    """Each row with its line, or with its number if it lies within a larger value."""
    values = _values(file, reading)
    try:
        first = list(islice(values, 2))
        unwrap = find_rows(first[0][1], len(first) == 1, str(file), reading, header_score)
        rows: Iterator[tuple[int, Any]] = chain(first, values)
        if unwrap:
            rows = enumerate((row for _, value in rows for row in unwrap(value)), 1)
        for line, row in rows:
            yield line, flattened(row)
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise _not_a_table(file) from error


def _values(file: RawFile, reading: FileOptions) -> Iterator[tuple[int, Any]]:
    line = 0
    with file.open() as stream, io.TextIOWrapper(stream, reading.codec) as text:
        lines = ((line, content) for line, content in enumerate(text, 1) if content.strip())
        try:
            for count, (line, content) in enumerate(lines):
                try:
                    value = JSON.decode(content.strip())
                except ValueError:
                    if count:
                        raise
                    yield from _values_over_lines(content + text.read(), line)
                else:
                    yield line, value
        except UnicodeError as error:
            before = error.object.count(b"\n", 0, error.start) if isinstance(error, UnicodeDecodeError) else 0
            raise reading.undecodable(file, line + 1 + before) from error
        except RecursionError as error:
            raise _not_a_table(file) from error
        except json.JSONDecodeError as error:
            line += min(error.lineno, error.doc.rstrip().count("\n") + 1) - 1
            raise UserError(f"{file}, line {line}: the JSON is faulty or cut short ({error.msg}).") from error


def _values_over_lines(text: str, line: int) -> Iterator[tuple[int, Any]]:
    """One, or many in a row as jq prints them."""
    start = end = 0
    while found := _NEXT_VALUE.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        value, end = JSON.raw_decode(text, start)
        yield line, value


def _not_a_table(file: RawFile) -> UserError:
    return UserError(
        f"{file} is JSON, but holds no table: neither an object for each row, in an array or on lines of their own, "
        "nor GeoJSON features. Save it as CSV, or read it with pandas and pass the DataFrame to recbole_poi.convert."
    )
