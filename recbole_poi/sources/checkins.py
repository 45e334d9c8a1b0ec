"""Check-in files -> one table of text, with a column for each role and each row's file and line."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from recbole_poi.errors import UserError
from recbole_poi.privacy import PRIVATE, PUBLIC
from recbole_poi.sources.cells import matches, split_pair
from recbole_poi.sources.columns import CHECKIN_NAMES, Columns, header_score, plain_name
from recbole_poi.sources.ids import unescape
from recbole_poi.sources.layouts import HEADER_NAMES, RECBOLE, TABLE, Layout, tidy_categories
from recbole_poi.sources.manifest import read_manifest
from recbole_poi.sources.tables import Reading, Source, Table, open_table

_ROUNDED_ID = r"^\d[.,]\d+[eE]\+\d+$"
_TOKEN_ROLES = ("user", "poi", "category", "name", "source", "target")


@dataclass(frozen=True)
class RawRows:
    cells: pd.DataFrame
    """A column of text for each role, with `file` (a position in `labels`), `line` and `ragged`."""
    labels: Sequence[str]
    in_utc: bool = False
    """The time column's name says that it is UTC."""

    def locate(self, row: int) -> str:
        return f"{self.labels[self.cells['file'].iloc[row]]}, line {self.cells['line'].iloc[row]}"


def open_checkins(source: Source, reading: Reading, columns: Columns) -> Table:
    return open_table(source, reading, header_score(HEADER_NAMES, columns))


def read_checkins(tables: Sequence[Table], roles: Sequence[Mapping[str, int]], layout: Layout) -> RawRows:
    frames = []
    for number, (table, positions) in enumerate(zip(tables, roles, strict=True)):
        frame = read_cells(table, positions, layout)
        if table.header is None and layout is TABLE and "time" in frame and not re.search(r"\d", frame["time"].iloc[0]):
            frame = frame.iloc[1:]  # Columns were given by number, under a header whose names we don't know.
        frames.append(frame.assign(file=np.int32(number)))
    cells = pd.concat(frames, ignore_index=True)
    for role in cells.columns.intersection(list(CHECKIN_NAMES)) if len(frames) > 1 else ():
        cells[role] = cells[role].fillna("")
    if "category" in cells:
        cells["category"] = tidy_categories(layout, cells["category"])
    in_utc = all(
        table.header and "time" in positions and "utc" in plain_name(table.header[positions["time"]])
        for table, positions in zip(tables, roles, strict=True)
    )
    return RawRows(cells, [table.label for table in tables], in_utc)


def read_cells(table: Table, positions: Mapping[str, int], layout: Layout) -> pd.DataFrame:
    """The table's columns by role, with coordinates in two columns however they came."""
    frame = table.read(positions, layout.dialect)
    if "lat_lon" in frame:
        frame["latitude"], frame["longitude"] = split_pair(frame.pop("lat_lon"))
    if "lon_lat" in frame:
        frame["longitude"], frame["latitude"] = split_pair(frame.pop("lon_lat"))
    for role in frame.columns.intersection(["user", "poi"]):
        rounded = matches(frame[role], _ROUNDED_ID)
        if rounded.any():
            row = frame[rounded].iloc[0]
            raise UserError(
                f"{table.label}, line {row['line']}: the {role} id {row[role]} was stored as a rounded number, so "
                "different ids may have merged. Export or read the ids as text."
            )
    if "visibility" in frame:
        stated = frame["visibility"].str.lower().where(~frame["ragged"], "")
        if (odd := ~stated.isin([PUBLIC, PRIVATE, ""])).any():
            row = frame[odd].iloc[0]
            raise UserError(
                f"{table.label}, line {row['line']}: visibility is {PUBLIC}, {PRIVATE} or empty, not "
                f"{row['visibility'][:40]!r}. To ignore the column, add --columns=visibility:"
            )
        frame["visibility"] = stated
    if layout.name == RECBOLE.name and table.file and read_manifest(table.file.path.resolve().parent):
        for role in frame.columns.intersection(list(_TOKEN_ROLES)):
            frame[role] = unescape(frame[role])
    return frame


def time_text(cells: pd.DataFrame) -> pd.Series:
    """Each row's time as one piece of text."""
    if "date" not in cells:
        return cells["time"]
    # A spreadsheet's date cell comes with a midnight of its own.
    date = cells["date"].str.replace(r"[T ]00:00:00(\.0+)?$", "", regex=True)
    return (date + " " + cells["time"]).where(cells["time"] != "", "")
