"""Rows of text with a column for each role, and the first fault of each row that can't be used."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from recbole_poi.core.text import spreadsheet_safe
from recbole_poi.sources.assigned import AssignedTable
from recbole_poi.sources.layouts import Layout
from recbole_poi.sources.rejected import RAGGED
from recbole_poi.sources.roles import CHECKIN_NAMES, COORDINATES
from recbole_poi.sources.tables import InputTable

MOST_VISITS = 100_000  # of one user to one POI
_CAUSES = {
    RAGGED: "Does a cell hold the separator, or a decimal comma, without quotes round it?",
    "no user id": "The cell is empty, or a word such as \\N or NULL. Remove any row of units or totals, or choose "
    "another user column with --columns.",
    "no POI id": "Remove any row of units or totals, or choose another POI column with --columns.",
    "no time": "Is the time column the right one? Use --columns.",
    "unreadable time": "One spelling holds for the column. Name it with --time_format, or another with --columns.",
    "unreadable UTC offset": "Give minutes, hours, +08:00 or a zone's name, or ignore it with --columns=utc_offset:",
    "unreadable count": f"Give whole visits, from 1 to {MOST_VISITS:,}, or ignore the column with --columns=count:",
    "POI not in the POI table": "Do both tables use the same ids? Choose their id columns with --columns and "
    "--poi_columns. To keep the check-ins at a POI without coordinates, list it with empty ones.",
    "coordinates missing": "No row has any. They can come from a second table: --pois=FILE.",
    "coordinates unreadable": "Give decimal degrees, like 40.7128. Choose their columns with --columns.",
    "coordinates out of range": "Are latitude and longitude swapped, or not degrees? Use --columns or --poi_columns.",
    "coordinates 0,0": "0,0 usually stands for an unknown place. Empty coordinates keep the check-in.",
}
_DROPPED, _LEFT_OUT = len(_CAUSES), len(_CAUSES) + 1  # in place of a cause
# By a word of the cause: the roles whose cells show it.
_SHOWN = {
    "time": ("date", "time"),
    "offset": ("utc_offset",),
    "count": ("count",),
    "table": ("poi",),
    "coordinates": COORDINATES,
}

Forgotten = Callable[[Iterable[str]], Iterable[str]]
"""Picks from users' ids those of the people who were forgotten."""


class Rows:
    """The rows of one or more tables of check-ins. `cells` also has each row's `file`, a position in `labels`."""

    def __init__(self, tables: Sequence[AssignedTable], layout: Layout, remarks: list[str]) -> None:
        frames = (each.read(layout, remarks).assign(file=np.int32(at)) for at, each in enumerate(tables))
        cells = pd.concat(frames, ignore_index=True)
        if "part" in cells:
            cells["part"] = cells["part"].fillna(0)
        self.cells = self._as_read = cells.fillna("") if len(tables) > 1 else cells
        self._tables = [each.table for each in tables]
        self.labels = [table.label for table in self._tables]
        self._causes = np.full(len(cells), -1, np.int8)
        self._places: list[pd.DataFrame] = []  # the rejected rows of the POI table
        self.left_out: dict[str, int] = {}  # the rows that their own table disowns, by reason
        if "void" in cells:
            is_void = (self.cells["void"] != "").to_numpy(bool)
            self._causes[is_void] = _LEFT_OUT
            self.left_out = dict(Counter(self.cells["void"][is_void]).most_common())
        self.reject(RAGGED, cells["ragged"])
        if "user" in cells:
            self.reject("no user id", cells["user"] == "")
        self.reject("no POI id", (cells["poi"] == "") | (cells["poi"] == layout.no_poi))

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def usable(self) -> np.ndarray:
        return self._causes < 0

    @property
    def _is_rejected(self) -> np.ndarray:
        return ~self.usable & (self._causes < _DROPPED)

    @property
    def dropped(self) -> int:
        return int((self._causes == _DROPPED).sum())

    def drop_rejected(self, forgotten: Forgotten) -> None:
        """The rejected rows of people who were forgotten are neither listed nor held against the file."""
        if len(rows := np.flatnonzero(self._is_rejected)):
            users = self._as_read.loc[rows, "user"]
            self._causes[rows[users.isin(list(forgotten(users.unique()))).to_numpy(bool)]] = _DROPPED

    def emptied(self) -> "Rows":
        self.cells, self._causes = self.cells[:0], self._causes[:0]
        return self

    def locate(self, row: int) -> str:
        cells = self.cells.iloc[row]
        return f"{self._tables[cells['file']].label_of(cells)}, line {cells['line']}"

    def reject(self, cause: str, faulty: np.ndarray | pd.Series) -> None:
        self._causes[np.asarray(faulty, dtype=bool) & self.usable] = list(_CAUSES).index(cause)

    def reject_places(self, table: InputTable, cells: pd.DataFrame, cause: str) -> None:
        """These rows of the POI table are listed with the check-ins, but don't count towards their limit."""
        self._places.append(
            cells.assign(file=_labels([table], cells.assign(file=0)), cause=f"{cause} in the POI table")
        )

    def release_text(self) -> None:
        """Once every row is checked, only the rejected ones need the text that was parsed, which is most of it."""
        self._as_read = self.cells[~self.usable]
        self.cells = self.cells.drop(columns=["user", "time", "date", *COORDINATES], errors="ignore")
        pa.default_memory_pool().release_unused()

    def rejected(self) -> dict[str, int]:
        """Rows by cause, those of the POI table included."""
        return self.rejected_checkins() | Counter(cause for cells in self._places for cause in cells["cause"])

    def rejected_checkins(self) -> dict[str, int]:
        """Rows by cause, commonest first."""
        counts = np.bincount(self._causes[self._is_rejected], minlength=len(_CAUSES))
        return {list(_CAUSES)[code]: int(counts[code]) for code in np.argsort(-counts, kind="stable") if counts[code]}

    def explain(self) -> str:
        """The commonest cause of rejection, with an example and what to do about it."""
        cause = next(iter(self.rejected()))
        row = int((self._causes == list(_CAUSES).index(cause)).argmax())
        cells = self._as_read.loc[row]
        roles = [role for word in cause.split() for role in _SHOWN.get(word, ())]
        shown = ", ".join(f"{role} {cells[role][:60]!r}" for role in roles if role in cells)
        return f"{self.locate(row)}: {cause}{f' ({shown})' if shown else ''}. {_CAUSES[cause]}"

    def rejected_as_csv(self) -> bytes:
        """Each with its file, line and cause, for a spreadsheet."""
        cells = self._as_read.loc[np.flatnonzero(self._is_rejected)]
        causes = self._causes[self._is_rejected]
        cells = cells.assign(file=_labels(self._tables, cells), cause=np.take(list(_CAUSES), causes))
        listed = pd.concat([each.astype(str) for each in (cells, *self._places)]).fillna("")
        listed = listed.filter(["file", "line", "cause", *CHECKIN_NAMES, "count"]).map(spreadsheet_safe)
        return listed.to_csv(index=False, lineterminator="\r\n").encode()


def _labels(tables: Sequence[InputTable], cells: pd.DataFrame) -> list[str]:
    parts = cells.get("part", np.zeros(len(cells)))
    return [tables[file].label_of({"part": part}) for file, part in zip(cells["file"], parts, strict=True)]
