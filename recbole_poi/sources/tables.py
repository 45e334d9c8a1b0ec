"""Text files, workbooks, Parquet files and DataFrames behind one interface: a header, and columns of text."""

import codecs
import csv
import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, tee
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from recbole_poi.errors import UserError, did_you_mean
from recbole_poi.sources.archives import MAX_GIGABYTES, ZIP_MAGIC, RawFile, refuse_past_limit
from recbole_poi.sources.cells import cell_as_text, column_as_text, text_series

Source: TypeAlias = RawFile | pd.DataFrame
Row = list[str]
NumberedRow = tuple[int, Row]
HeaderScore = Callable[[Row], int]

_DELIMITERS = "\t,;| "
_HEAD_BYTES = 1 << 16
_HEAD_ROWS = 100
_BATCH_ROWS = 500  # Small enough that rows die young, before the garbage collector has to trace them.
_BYTES_PER_ROW = 60  # A typical check-in as text: how a Parquet file's rows count towards the size limit.
_UNREAD_KINDS = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file. Save it as xlsx or CSV",
    b"Rar!": "a RAR archive. Unpack it first",
    b"7z\xbc\xaf": "a 7z archive. Unpack it first",
    b"BZh91AY": "compressed with bzip2. Unpack it first",
    b"\xfd7zXZ": "compressed with xz. Unpack it first",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Unpack it first",
    b"SQLite format": "a database. Export the check-ins as CSV or Parquet",
    b'{"': "JSON. Read it with pandas, and pass the DataFrame to recbole_poi.convert or save it as CSV",
    b"[{": "JSON. Read it with pandas, and pass the DataFrame to recbole_poi.convert or save it as CSV",
}


@dataclass(frozen=True)
class Reading:
    """The user's say in how files are read."""

    encoding: str | None = None
    sheet: str | None = None
    max_gigabytes: float = MAX_GIGABYTES
    encoding_flag: str = "--encoding"


@dataclass(frozen=True)
class Dialect:
    """A layout's say in how its text files are read."""

    encoding: str = "utf-8"
    quoted: bool = True


@dataclass(frozen=True)
class Table:
    label: str
    header: Row | None
    sample: list[Row]
    """The first rows under the header, all of the table's width."""
    read: Callable[[Mapping[str, int], Dialect], pd.DataFrame]
    """Given names for column positions: those columns as trimmed text, with `line`, and `ragged` (True where a row has
    too many or too few cells)."""
    file: RawFile | None = None
    size: int = 0
    """The file's bytes, unpacked."""

    @property
    def width(self) -> int:
        return len(self.header or self.sample[0])


def open_table(source: Source, reading: Reading, header_score: HeaderScore) -> Table:
    """Look at the start of `source`. The header is the row that scores highest, if any names two columns."""
    if isinstance(source, pd.DataFrame):
        return _frame_table(source)
    size = source.unpacked_size(stop_after=int(reading.max_gigabytes * 1e9))
    refuse_past_limit(source, size, reading.max_gigabytes)
    return replace(_file_table(source, reading, header_score), size=size)


def _file_table(source: RawFile, reading: Reading, header_score: HeaderScore) -> Table:
    start = source.first_bytes(_HEAD_BYTES)
    if start.startswith(b"PAR1"):
        return _parquet_table(source, reading)
    if start.startswith(ZIP_MAGIC):
        return _workbook_table(source, reading, header_score)
    if start[257:262] == b"ustar":
        raise UserError(f"{source} is a tar archive. Unpack it first.")
    for magic, kind in _UNREAD_KINDS.items():
        if start.startswith(magic):
            raise UserError(f"{source} is {kind}.")
    return _text_table(source, start, reading, header_score)


@dataclass(frozen=True)
class _Shape:
    """Where a grid's table starts, judged from its first rows."""

    score: int
    header: Row | None
    first_line: int
    width: int
    sample: list[Row]
    span: int = 0
    """The header's cells, with any unnamed ones at its end."""


def _find_shape(head: Iterable[NumberedRow], header_score: HeaderScore) -> _Shape:
    untrimmed = dict(head)
    rows = [(line, cells) for line, row in untrimmed.items() if (cells := _trimmed(row))]
    if not rows:
        return _Shape(0, None, 1, 0, [])
    line, cells = max(rows, key=lambda row: header_score(row[1]))
    score = header_score(cells)
    if score >= 2:
        header, first_line, width = cells, line + 1, len(cells)
    else:
        widths = Counter(len(cells) for _, cells in rows)
        score, header, width = 0, None, max(widths, key=lambda width: (widths[width], width))
        # Only a lone cell is surely a title; other odd rows are rejected in the open.
        first_line = next(line for line, cells in rows if len(cells) >= min(2, width))
    sample = [(cells + [""] * width)[:width] for line, cells in rows if line >= first_line]
    return _Shape(score, header, first_line, width, sample, len(untrimmed[line]) if header else width)


def _trimmed(row: Row) -> Row:
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _collect(rows: Iterator[NumberedRow], shape: _Shape, positions: Mapping[str, int], delimited: bool) -> pd.DataFrame:
    """Gather the chosen columns, a batch of rows at a time, leaving out blank rows and repeats of the header.

    Only in `delimited` text can a row have the wrong number of cells; in a workbook, cells can't slip.
    """
    chunks: dict[str, list[pa.Array]] = {name: [] for name in positions}
    lines, ragged_lines = [np.empty(0, np.int64)], []
    width, header = shape.width, shape.header
    while numbered := list(islice(rows, _BATCH_ROWS)):
        batch_lines, batch = [], []
        for line, row in numbered:
            if line < shape.first_line:
                continue
            if len(row) != width or not row[0].strip() or (header and header[0] in row[0]):
                cells = _trimmed(row)
                if not cells or (header and [cell.lstrip("\ufeff") for cell in cells] == header):
                    continue
                if delimited and len(row) != shape.span and (len(cells) > width or len(row) < width):
                    ragged_lines.append(line)
                row = (cells + [""] * width)[:width]
            batch_lines.append(line)
            batch.append(row)
        lines.append(np.array(batch_lines, np.int64))
        for name, position in positions.items():
            chunks[name].append(pa.array([row[position] for row in batch], pa.large_string()))
    frame = pd.DataFrame({"line": np.concatenate(lines)})
    for name in positions:
        column = pa.chunked_array(chunks.pop(name), pa.large_string()).combine_chunks()
        frame[name] = text_series(pc.utf8_trim_whitespace(column))
    return frame.assign(ragged=frame["line"].isin(ragged_lines))


def _text_table(file: RawFile, start: bytes, reading: Reading, header_score: HeaderScore) -> Table:
    # This first look only finds the layout, which may name its own encoding. The reading proper is strict.
    head = start.decode(_codec(reading), errors="replace")
    if len(start) == _HEAD_BYTES:
        head = head[: max(head.rfind("\n"), head.rfind("\r")) + 1]
    shapes = {
        delimiter: _find_shape(islice(_head_rows(head, delimiter), _HEAD_ROWS), header_score)
        for delimiter in _DELIMITERS
    }
    delimiter = max(shapes, key=lambda option: (shapes[option].score, shapes[option].width > 1))
    shape = shapes[delimiter]
    top = "".join(shape.header or (shape.sample[0][:1] if shape.sample else []))
    if head.count("\0") > len(head) / 10 or ("\ufffd" in top and "\ufffd".encode() not in start):
        raise _undecodable(file, 1, reading)
    if not shape.width:
        raise UserError(f"{file} is empty." if len(start) < _HEAD_BYTES else f"{file} doesn't start with a table.")

    def read(positions: Mapping[str, int], dialect: Dialect) -> pd.DataFrame:
        # A spreadsheet that saves a published file again adds a byte-order mark, or quotes, of its own.
        encoding = reading.encoding or ("utf-8" if start.startswith(codecs.BOM_UTF8) else dialect.encoding)
        quoted = dialect.quoted or delimiter != "\t" or '"\t"' in head or head.count('\t"') > len(shape.sample) // 2
        return _collect(
            _text_rows(file, replace(reading, encoding=encoding), delimiter, quoted),
            shape,
            positions,
            delimited=True,
        )

    return Table(str(file), shape.header, shape.sample, read, file)


def _head_rows(head: str, delimiter: str) -> Iterator[NumberedRow]:
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        yield reader.line_num, row


def _text_rows(file: RawFile, reading: Reading, delimiter: str, quoted: bool) -> Iterator[NumberedRow]:
    with file.open() as stream, io.TextIOWrapper(stream, _codec(reading), newline="") as text:
        lines, as_written = tee(text)
        reader = csv.reader(
            lines, delimiter=delimiter, skipinitialspace=True, quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
        )
        line = 1
        try:
            for row in reader:
                first = next(as_written)
                if reader.line_num > line:
                    _check_quotes([first, *islice(as_written, reader.line_num - line)], delimiter)
                yield line, row
                line = reader.line_num + 1
        except csv.Error as error:
            raise UserError(
                f"{file}, line {line}: a quote opens and isn't closed, or a cell is over {csv.field_size_limit():,} "
                'characters long. Inside a quoted cell, write a quote as "".'
            ) from error
        except UnicodeDecodeError as error:
            line = reader.line_num + 1 + error.object[: error.start].count(b"\n")
            raise _undecodable(file, line, reading) from error
        except UnicodeError as error:
            raise _undecodable(file, line, reading) from error


def _check_quotes(lines: list[str], delimiter: str) -> None:
    """Sloppy quotes are harmless within a line, but in a row that spans lines they may have swallowed other rows."""
    tight = [re.sub(f'" +(?=[{delimiter}\r\n])', '"', line) for line in lines]
    list(csv.reader(tight, delimiter=delimiter, skipinitialspace=True, strict=True))


def _codec(reading: Reading) -> str:
    encoding = reading.encoding or "utf-8"
    try:
        "".encode(encoding)
    except LookupError as error:
        raise UserError(f"--encoding={encoding} is not a text encoding. Try utf-8, cp1252 or utf-16.") from error
    return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding


def _undecodable(file: RawFile, line: int, reading: Reading) -> UserError:
    others = "" if reading.encoding_flag == "--encoding" else f", or {reading.encoding_flag} for this file alone"
    return UserError(
        f"{file}, line {line}: the text is not {reading.encoding or 'utf-8'}. Name its encoding with --encoding"
        f"{others}: for instance cp1252 (Western Windows), latin-1 or utf-16."
    )


def _workbook_table(file: RawFile, reading: Reading, header_score: HeaderScore) -> Table:
    import openpyxl

    with file.open() as stream:
        content = io.BytesIO(stream.read())
        with zipfile.ZipFile(content) as archive:
            refuse_past_limit(file, sum(info.file_size for info in archive.infolist()), reading.max_gigabytes)
        try:
            book = openpyxl.load_workbook(content, read_only=True, data_only=True)
        except (KeyError, ValueError, SyntaxError) as error:
            raise UserError(f"{file} is not an xlsx workbook. Save it as xlsx or CSV, or unpack it.") from error

    def rows(title: str) -> Iterator[NumberedRow]:
        book[title].reset_dimensions()  # Some programs state too small a size, which would cut rows off.
        try:
            for line, values in enumerate(book[title].iter_rows(values_only=True), start=1):
                # A spreadsheet holds every number as a float, however it is written in the file.
                yield line, [cell_as_text(float(value) if type(value) is int else value) for value in values]
        except (SyntaxError, ValueError, IndexError, zlib.error, zipfile.BadZipFile) as error:
            raise UserError(f"{file}: the sheet {title} is damaged ({error}). Save the workbook again.") from error

    shapes = {
        sheet.title: _find_shape(islice(rows(sheet.title), _HEAD_ROWS), header_score) for sheet in book.worksheets
    }
    title = _choose_sheet(file, {title: shape for title, shape in shapes.items() if shape.width}, reading.sheet)
    shape = shapes[title]
    return Table(
        str(file),
        shape.header,
        shape.sample,
        lambda columns, _: _collect(rows(title), shape, columns, delimited=False),
        file,
    )


def _choose_sheet(file: RawFile, shapes: Mapping[str, _Shape], wanted: str | None) -> str:
    if not shapes:
        raise UserError(f"{file} is empty.")
    if wanted is not None:
        if wanted not in shapes:
            raise UserError(f"{file} has no sheet {wanted}.{did_you_mean(wanted, shapes)} It has: {', '.join(shapes)}.")
        return wanted
    # A sheet with three known names outranks one with two, and any table outranks a sheet of notes.
    rank = {title: (min(shape.score, 3), shape.width > 1) for title, shape in shapes.items()}
    candidates = [title for title in shapes if rank[title] == max(rank.values())]
    if len(candidates) > 1:
        raise UserError(
            f"{file} has tables on several sheets: {', '.join(candidates)}. Name the check-ins' sheet with --sheet; "
            "save any other table as a file of its own."
        )
    return candidates[0]


def _parquet_table(file: RawFile, reading: Reading) -> Table:
    def load(columns: list[str] | None, rows: int | None = None) -> pd.DataFrame:
        with file.open() as stream:
            try:
                parquet = pyarrow.parquet.ParquetFile(stream)
                about = parquet.metadata
                unpacked = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
                refuse_past_limit(file, max(unpacked, about.num_rows * _BYTES_PER_ROW), reading.max_gigabytes)
                if rows is None:
                    table = parquet.read(columns)
                else:
                    table = pa.Table.from_batches(islice(parquet.iter_batches(rows), 1), parquet.schema_arrow)
            except pa.ArrowException as error:
                raise UserError(f"{file} is not a readable Parquet file ({error}).") from error
        # Arrow's types keep 19-digit ids exact where a column also has gaps.
        return table.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)

    head = _frame_table(load(None, _HEAD_ROWS))

    def read(positions: Mapping[str, int], dialect: Dialect) -> pd.DataFrame:
        stored = list(load(None, 1).columns)
        wanted = list(dict.fromkeys(stored[position] for position in positions.values()))
        return _frame_columns(load(wanted), {name: wanted.index(stored[at]) for name, at in positions.items()}, dialect)

    return Table(str(file), head.header, head.sample, read, file)


def _frame_table(frame: pd.DataFrame) -> Table:
    named_levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(named_levels) if named_levels else frame
    head = [column_as_text(frame.iloc[:_HEAD_ROWS, position]) for position in range(frame.shape[1])]
    header = [str(name).strip() for name in frame.columns]
    if not header:
        raise UserError("The DataFrame has no columns.")
    return Table(
        "the DataFrame", header, [list(row) for row in zip(*head, strict=True)], partial(_frame_columns, frame)
    )


def _frame_columns(frame: pd.DataFrame, positions: Mapping[str, int], _: Dialect) -> pd.DataFrame:
    columns = {name: column_as_text(frame.iloc[:, position]) for name, position in positions.items()}
    rows = pd.DataFrame({"line": np.arange(1, len(frame) + 1), **columns, "ragged": False})
    return rows[frame.notna().any(axis="columns").to_numpy()].reset_index(drop=True)
