"""Rows that can't be used: counted by cause, written out, and past a share a reason to stop."""

import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd

from recbole_poi.sources.checkins import RawRows
from recbole_poi.sources.columns import CHECKIN_NAMES
from recbole_poi.text import spreadsheet_safe

RAGGED = "wrong number of cells"
NO_USER = "no user id"
NO_POI = "no POI id"
NO_TIME = "no time"
BAD_TIME = "unreadable time"
BAD_OFFSET = "unreadable UTC offset"
NOT_LISTED = "POI not in the POI table"
NO_COORDINATES = "coordinates missing"
BAD_COORDINATES = "coordinates unreadable"
OUT_OF_RANGE = "coordinates out of range"
NULL_ISLAND = "coordinates 0,0"

_ADVICE = {
    RAGGED: "Does a cell hold the separator, or a decimal comma, without quotes round it?",
    NO_USER: "Remove any row of units or totals, or choose another user column with --columns.",
    NO_POI: "Remove any row of units or totals, or choose another POI column with --columns.",
    NO_TIME: "Is the time column the right one? Use --columns.",
    BAD_TIME: "One spelling holds for the whole column. Name it with --time_format, or another column with --columns.",
    BAD_OFFSET: "An offset is minutes, hours, +08:00 or a zone's name. Ignore the column with --columns=utc_offset:",
    NOT_LISTED: "Do both tables use the same ids? Choose their id columns with --columns and --poi_columns.",
    NO_COORDINATES: "Coordinates can come from a second table: --pois=FILE.",
    BAD_COORDINATES: "Coordinates are decimal degrees, like 40.7128. Choose their columns with --columns.",
    OUT_OF_RANGE: "Coordinates are decimal degrees: latitude in -90..90 and longitude in -180..180.",
    NULL_ISLAND: "0,0 usually stands for an unknown place.",
}
_SHOWN = {
    BAD_TIME: ("date", "time"),
    BAD_OFFSET: ("utc_offset",),
    NOT_LISTED: ("poi",),
    BAD_COORDINATES: ("latitude", "longitude"),
    OUT_OF_RANGE: ("latitude", "longitude"),
}
_CAUSES = list(_ADVICE)


def listing_name(folder: Path) -> str:
    return f"{folder.name}.rejected.csv"


class Rejects:
    """Each row's first fault, if it has one."""

    def __init__(self, rows: RawRows) -> None:
        self._rows = rows
        self._causes = np.full(len(rows.cells), -1, np.int8)
        self.look_swapped = False

    @property
    def usable(self) -> np.ndarray:
        return self._causes < 0

    def add(self, cause: str, faulty: np.ndarray | pd.Series) -> None:
        self._causes[np.asarray(faulty, dtype=bool) & self.usable] = _CAUSES.index(cause)

    def counts(self) -> dict[str, int]:
        """Commonest first."""
        counts = np.bincount(self._causes[~self.usable], minlength=len(_CAUSES))
        return {_CAUSES[code]: int(counts[code]) for code in np.argsort(-counts, kind="stable") if counts[code]}

    def explain(self) -> str:
        """The commonest cause, with an example and what to do about it."""
        cause = next(iter(self.counts()))
        row = int((self._causes == _CAUSES.index(cause)).argmax())
        cells = self._rows.cells.iloc[row]
        shown = ", ".join(f"{role} {cells[role][:60]!r}" for role in _SHOWN.get(cause, ()) if role in cells)
        advice = _ADVICE[cause]
        if cause == OUT_OF_RANGE and self.look_swapped:
            advice = "Are latitude and longitude swapped? Use --columns, or --poi_columns for a POI table."
        return f"{self._rows.locate(row)}: {cause}{f' ({shown})' if shown else ''}. {advice}"

    def as_csv(self) -> bytes:
        """The rejected rows, each with its file, line and cause, for a spreadsheet."""
        cells = self._rows.cells[~self.usable]
        roles = [role for role in CHECKIN_NAMES if role in cells]
        labels = [spreadsheet_safe(label) for label in self._rows.labels]
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow(["file", "line", "cause", *roles])
        columns = (cells[column].tolist() for column in ["file", "line", *roles])
        for cause, file, line, *values in zip(self._causes[~self.usable], *columns, strict=True):
            writer.writerow([labels[file], line, _CAUSES[cause], *map(spreadsheet_safe, values)])
        return text.getvalue().encode()
