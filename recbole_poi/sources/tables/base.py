"""What every kind of table has in common."""

import codecs
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_poi.core.errors import UserError
from recbole_poi.sources.archives import MAX_GIGABYTES, RawFile
from recbole_poi.sources.cells import TEXT
from recbole_poi.sources.layouts import TABLE, Layout

Row = list[str]
HeaderScore = Callable[[Row], float]
"""From 1 on, a row is a header."""
Positions = Mapping[str, int]
"""Columns to read, each under a name of the caller's."""

HEAD_ROWS = 100
_BOM = "\ufeff"  # before a header that came with a second file
# Reading ends once this many rows are so, and nine in ten. A spreadsheet may save a million empty rows.
_HOPELESS = {"are empty": 2_000_000, "have the wrong number of cells": 50_000}


@dataclass(frozen=True)
class FileOptions:
    """The user's say in how files are read."""

    encoding: str | None = None
    sheet: str | None = None
    max_gigabytes: float = MAX_GIGABYTES
    delimiters: str = "\t,;| "
    encoding_flag: str = "--encoding"
    usual_keys: str = "check_?ins?|visits|reviews|events"
    """Of the wanted table, in a JSON object that holds several."""

    @property
    def codec(self) -> str:
        encoding = self.encoding or "utf-8"
        try:
            "".encode(encoding)
        except LookupError as error:
            raise UserError(f"The encoding {encoding} is not a text encoding. Try utf-8, cp1252 or utf-16.") from error
        return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding

    def undecodable(self, file: RawFile, line: int) -> UserError:
        return UserError(
            f"{file}, line {line}: the text is not {self.encoding or 'utf-8'}. Name its encoding with "
            f"{self.encoding_flag}: for instance cp1252 (Western Windows), latin-1 or utf-16."
        )


@dataclass(frozen=True)
class InputTable:
    label: str
    header: Row | None
    sample: list[Row]
    """The first rows under the header, all of the table's width."""
    raw_blocks: Callable[[Positions, Layout], Iterable[pa.Table]] = lambda positions, layout: ()
    """The columns as trimmed text, with `line`, and `ragged` (True where a row has too many or too few cells)."""
    first_line: int = 1  # of the sample
    file: RawFile | None = None
    size: int = 0  # the file's bytes, unpacked
    parts: tuple[RawFile, ...] = ()
    """Of a table in several files. Its rows then have a `part` too, which is a position in these."""

    @property
    def files(self) -> tuple[RawFile, ...]:
        return self.parts or ((self.file,) if self.file else ())

    def label_of(self, row: Mapping[str, Any]) -> str:
        """The file that a row of `read` is from."""
        return str(self.parts[int(row["part"])]) if self.parts else self.label

    @property
    def width(self) -> int:
        return len(self.header or (self.sample[0] if self.sample else ()))

    def column(self, position: int) -> Row:
        """Its cells in the sample."""
        return [row[position] for row in self.sample]

    def blocks(self, positions: Positions, layout: Layout = TABLE) -> Iterator[pa.Table]:
        """As `raw_blocks`, without repeats of the header and rows that are empty in these columns."""
        rows = 0
        faulty = dict.fromkeys(_HOPELESS, 0)
        for block in self.raw_blocks(positions, layout):
            empty = reduce(pc.and_, (pc.equal(block[name], "") for name in positions), pc.invert(block["ragged"]))
            rows += len(block)
            for fault, found in zip(_HOPELESS, (empty, block["ragged"]), strict=True):
                faulty[fault] += pc.sum(found, min_count=0).as_py()
                if faulty[fault] > max(_HOPELESS[fault], 0.9 * rows):
                    raise UserError(f"{self.label} is no table: {faulty[fault]:,} of its first {rows:,} rows {fault}.")
            if header := self.header:
                same = (pc.equal(pc.utf8_ltrim(block[name], _BOM), header[at]) for name, at in positions.items())
                empty = pc.or_(empty, reduce(pc.and_, same))
            yield block.filter(pc.invert(empty))

    def read(self, positions: Positions, layout: Layout = TABLE) -> pd.DataFrame:
        return pa.concat_tables(self.blocks(positions, layout)).to_pandas(types_mapper={pa.large_string(): TEXT}.get)


def find_table(label: str, head: Mapping[int, Row], header_score: HeaderScore) -> InputTable:
    """Where a grid's table starts, judged from its first rows by their line. It has no width if they are empty."""
    rows = {line: cells for line, row in head.items() if (cells := trimmed(row))}
    if not rows:
        return InputTable(label, None, [])
    line = max(rows, key=lambda line: header_score(rows[line]))
    width = len(rows[line])
    is_header = header_score(rows[line]) >= 1
    if not is_header:
        widths = Counter(map(len, rows.values()))
        width = max(widths, key=lambda width: (widths[width], width))
        # Only a lone cell is surely a title; other odd rows are rejected in the open.
        line = next(line for line, cells in rows.items() if len(cells) >= min(2, width))
        # A check-in has a digit in its time, and a place in its coordinates.
        is_header = len(rows[line]) == width >= 3 and not re.search(r"\d", "".join(rows[line]))
    sample = [(cells + [""] * width)[:width] for at, cells in rows.items() if at >= line + is_header]
    return InputTable(label, rows[line] if is_header else None, sample, first_line=line + is_header)


def trimmed(row: Row) -> Row:
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells
