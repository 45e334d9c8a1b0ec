"""Text, JSON, GeoJSON, workbooks, Parquet and DataFrames behind one interface: a header, and columns of text."""

import re
from dataclasses import replace
from typing import TypeAlias

import pandas as pd

from recbole_poi.core.errors import UserError
from recbole_poi.sources.archives import ZIP_MAGIC, RawFile
from recbole_poi.sources.tables.base import FileOptions, HeaderScore, InputTable
from recbole_poi.sources.tables.delimited import HEAD_BYTES, text_table
from recbole_poi.sources.tables.json_records import json_table
from recbole_poi.sources.tables.parts import Parts, pooled_table
from recbole_poi.sources.tables.typed import frame_table, parquet_table, workbook_table

__all__ = ["FileOptions", "HeaderScore", "InputTable", "Source", "open_table"]

Source: TypeAlias = RawFile | Parts | pd.DataFrame

_JSON = r'((#|//|```).*\n)*\s*(\{\s*["}]|\[\s*[{\["\]])'  # also after a comment, to say what is wrong
_UNREAD_KINDS = {
    rb"\xd0\xcf\x11\xe0": "an old or password-protected Excel file. Save it as xlsx or CSV",
    rb"Rar!|7z\xbc\xaf|.{257}ustar\W": "a RAR, 7z or tar archive. Unpack it first",
    rb"BZh.1AY|\xfd7zXZ|\x28\xb5\x2f\xfd": "compressed with bzip2, xz or zstd. Unpack it first",
    rb"SQLite format": "a database. Export the check-ins as CSV or Parquet",
}


def open_table(source: Source, reading: FileOptions, header_score: HeaderScore) -> InputTable:
    """Look at the start of `source`. Its header is the row that scores highest."""
    if isinstance(source, pd.DataFrame):
        return frame_table(source)
    if isinstance(source, Parts):
        return pooled_table(source, reading, lambda file: open_table(file, reading, header_score))
    size = source.checked_size(reading.max_gigabytes)
    with source.open() as stream:
        start = stream.read(HEAD_BYTES)
    for magic, kind in _UNREAD_KINDS.items():
        if re.match(magic, start, re.DOTALL):
            raise UserError(f"{source} is {kind}.")
    if start.startswith(b"PAR1"):
        table = parquet_table(source, reading)
    elif start.startswith(ZIP_MAGIC):
        table = workbook_table(source, reading, header_score)
    elif re.match(_JSON, start.decode(reading.codec, errors="replace")):
        table = json_table(source, reading, header_score)
    else:
        table = text_table(source, start, reading, header_score)
    return replace(table, file=source, size=size)
