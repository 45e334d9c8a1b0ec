"""Delimited text. Arrow parses it; what is added is each row's line, and the refusal of a quote that swallows rows."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from recbole_poi.core.errors import UserError
from recbole_poi.sources.archives import RawFile
from recbole_poi.sources.layouts import Layout
from recbole_poi.sources.tables import backslashes
from recbole_poi.sources.tables.base import (
    HEAD_ROWS,
    FileOptions,
    HeaderScore,
    InputTable,
    Positions,
    Row,
    find_table,
    trimmed,
)

HEAD_BYTES = 1 << 16
_BLOCK_CHARACTERS = 1 << 19
_QUOTED = r'"[^"]*+(?:""[^"]*+)*+"'


def text_table(file: RawFile, start: bytes, reading: FileOptions, header_score: HeaderScore) -> InputTable:
    # This first look only finds the layout, which may name its own encoding. The reading proper is strict.
    head = start.decode(reading.codec, errors="replace")
    if len(start) == HEAD_BYTES:
        head = head[: max(head.rfind("\n"), head.rfind("\r")) + 1]
    heads = {delimiter: _first_rows(head, delimiter) for delimiter in reading.delimiters}
    tables = {delimiter: find_table(str(file), rows, header_score) for delimiter, rows in heads.items()}
    delimiter = max(tables, key=lambda option: (header_score(tables[option].header or []), tables[option].width > 1))
    table = tables[delimiter]
    # A header may end in unnamed columns.
    span = len(heads[delimiter][table.first_line - 1]) if table.header else table.width
    top = "".join(table.header or table.column(0)[:1])
    if head.count("\0") > len(head) / 10 or ("\ufffd" in top and "\ufffd".encode() not in start):
        raise reading.undecodable(file, 1)
    if not table.width:
        raise UserError(f"{file} is empty{'' if len(start) < HEAD_BYTES else ', or starts with no table'}.")

    @cache
    def is_escaped() -> bool:
        """Asked only once a backslash is met, as it takes a reading of its own. Atomic files never are."""
        return ":token" not in top and backslashes.are_escapes(file, reading.codec, delimiter, span)

    if "\\" in head and is_escaped():
        table = find_table(str(file), _first_rows(backslashes.masked(head, delimiter), delimiter), header_score)
        span = span if table.header else table.width

    def blocks(positions: Positions, layout: Layout) -> Iterator[pa.Table]:
        # A spreadsheet that saves a published file again adds a byte-order mark, or quotes, of its own.
        encoding = reading.encoding or ("utf-8" if start.startswith(codecs.BOM_UTF8) else layout.encoding)
        # In a database's dump, as in the published files, a quote is only a character, unless most rows have some.
        is_dump = "\\N" in head and is_escaped()
        rows_seen = head.count("\n") if is_dump else len(table.sample)
        is_requoted = '"\t"' in head or head.count('\t"') > rows_seen // 2
        quoted = (layout.quoted and not is_dump) or delimiter != "\t" or is_requoted
        options = replace(reading, encoding=encoding)
        for line, content in whole_rows(file, options, delimiter, quoted, is_escaped if layout.quoted else None):
            rows = _parse(content, line, table.width, span, delimiter, quoted)
            if quoted and content.count(b"\n", 0, -1) >= len(rows):
                _refuse_swallowed_rows(file, rows, positions, delimiter, table.width)
            if backslashes.has_masks(content) and is_escaped():
                rows = backslashes.unmasked(rows, span)
            columns = {name: pc.utf8_trim_whitespace(rows[at]) for name, at in positions.items()}
            block = pa.table(columns | {"line": rows["line"], "ragged": rows["ragged"]})
            yield block.filter(pc.greater_equal(block["line"], table.first_line)) if line < table.first_line else block

    return replace(table, raw_blocks=blocks)


def _refuse_swallowed_rows(file: RawFile, rows: pa.Table, positions: Positions, delimiter: str, width: int) -> None:
    """Two stray quotes in a column make one cell of all between them: a line break, and a row's worth of separators."""
    for role, at in positions.items():
        breaks, separators = (np.asarray(pc.count_substring(rows[at], mark)) for mark in ("\n", delimiter))
        if (swallowing := (breaks > 0) & (separators >= width - 1)).any():
            row = int(swallowing.argmax())
            line = rows["line"][row].as_py()
            raise UserError(
                f"{file}, line {line}: a quote opens in the {role} column and closes on line {line + breaks[row]}, "
                "which makes one cell of the rows between. Remove both quotes, or the line breaks from that cell."
            )


def _first_rows(head: str, delimiter: str) -> dict[int, Row]:
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=delimiter, skipinitialspace=True)
    return dict(islice(((reader.line_num, row) for row in reader if row), HEAD_ROWS))


def whole_rows(
    file: RawFile, reading: FileOptions, delimiter: str, quoted: bool, is_escaped: Callable[[], bool] | None = None
) -> Iterator[tuple[int, bytes]]:
    """The text in blocks of UTF-8 that end where a row ends, each with its first line, and with escapes masked."""

    def lines(size: int) -> str:
        some = text.read(size) + text.readline()
        if not (is_escaped and "\\" in some and is_escaped()):
            return some
        while some.endswith("\\\n") and len(some) < 2 * _BLOCK_CHARACTERS and (rest := text.readline()):
            some += rest
        return backslashes.masked(some, delimiter)

    boundary = rf"{re.escape(delimiter)}\n"
    # Sloppy quotes are harmless within a line, but a cell that spans lines must close cleanly.
    opening = rf' *{_QUOTED} *(?![^{boundary}])| *"(?:[^"\n]|"")*+"|(?! *")'
    sound = re.compile(rf"(?:(?:{opening})[^{boundary}]*+[{boundary}]?)*+")
    line = 1
    with file.open() as stream, io.TextIOWrapper(stream, reading.codec, errors="surrogateescape") as text:
        try:
            while block := lines(_BLOCK_CHARACTERS):
                end = 0 if quoted and '"' in block else len(block)
                while (end := sound.match(block, end).end()) < len(block):  # type: ignore[union-attr]
                    if len(block) - end > _BLOCK_CHARACTERS or not (more := lines(1 << 12)):
                        line += block.count("\n", 0, end)
                        raise UserError(
                            f"{file}, line {line}: a quote opens and isn't closed. In a quoted cell, double each quote."
                        )
                    block += more
                if delimiter == " " or (quoted and ' "' in block):  # Arrow takes a quote only at the start of a cell
                    block = re.sub(rf"(?<![^{boundary}])(?: *({_QUOTED})| +)", r"\1", block)
                yield line, block.encode()
                line += block.count("\n") + block.count(backslashes.LINE_BREAK)
        except UnicodeError as error:
            before = block.count("\n", 0, error.start) if isinstance(error, UnicodeEncodeError) else 0
            raise reading.undecodable(file, line + before) from error


def _parse(content: bytes, first_line: int, width: int, span: int, delimiter: str, quoted: bool) -> pa.Table:
    """Every cell, with each row's `line` and `ragged`."""
    names = [str(at) for at in range(span)]
    odd = {}

    def set_aside(row: "pa.csv.InvalidRow") -> str:
        odd[row.number - 1] = row.text
        return "skip"

    rows = read_csv(
        pa.BufferReader(content),
        ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
        ParseOptions(
            delimiter=delimiter,
            quote_char=quoted and '"',
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    )
    count = len(rows) + len(odd)
    ragged = np.zeros(count, bool)
    breaks = np.zeros(count, np.int64)
    regular = np.delete(np.arange(count), list(odd))
    if content.count(b"\n", 0, -1) >= count:
        breaks[regular] = sum(np.asarray(pc.count_substring(column, "\n")) for column in rows.columns)
        breaks[list(odd)] = [text.count("\n") for text in odd.values()]
    if odd:  # Some of these only have separators to spare at their end, or are spaces.
        split = partial(csv.reader, delimiter=delimiter, quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE)
        cells = [next(split([text[: csv.field_size_limit()]])) for text in odd.values()]
        ragged[list(odd)] = [bool(used := len(trimmed(row))) and not used <= width <= len(row) for row in cells]
        columns = [[row[at] if at < len(row) else "" for row in cells] for at in range(span)]
        order = np.append(regular, list(odd)).argsort()
        rows = pa.concat_tables([rows, pa.table(columns, schema=rows.schema)]).take(order)
    lines = first_line + np.arange(count) + breaks.cumsum() - breaks
    return rows.append_column("line", [lines]).append_column("ragged", [ragged])
