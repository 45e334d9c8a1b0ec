"""What a conversion read, kept and wrote."""

import datetime as dt
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from recbole_poi.privacy import HOMES, MIN_VISITORS, shown_places
from recbole_poi.sources.atomic import CheckinData
from recbole_poi.sources.contents import Contents
from recbole_poi.sources.cuts import Box
from recbole_poi.sources.rows import Rows
from recbole_poi.text import printable
from recbole_poi.times import DAY


@dataclass(frozen=True)
class Summary:
    name: str
    folder: Path
    format: str
    columns: dict[str, str]
    """The column that each role was read from, where the file has a header."""
    rows_read: int
    rows_kept: int
    rejected: dict[str, int]
    """Rows by cause."""
    rejected_file: Path | None
    users: int
    pois: int
    """Those with a check-in."""
    unvisited_pois: int
    """Those of the POI table without one, which are kept too."""
    hidden_pois: int
    """Those that serving shows only to people who have been there, by its default rule."""
    friendships: int | None
    period: tuple[dt.date, dt.date] | None
    """First and last local date; None where days are labels."""
    extent: Box
    revisit_share: float
    """Of check-ins, those at a POI that the user had visited before."""
    exact_repeats: int
    parts: dict[str, int]
    notes: list[str]

    @property
    def rows_rejected(self) -> int:
        return sum(self.rejected.values())

    @property
    def rows_cut(self) -> int:
        """Usable rows outside `bbox`, `since` or `until`."""
        return self.rows_read - self.rows_kept - self.rows_rejected

    def __str__(self) -> str:
        rows = f"{self.rows_read:,} read, {self.rows_kept:,} kept, {self.rows_rejected:,} rejected"
        causes = ", ".join(f"{count:,} {cause}" for cause, count in self.rejected.items())
        repeats = f"; {self.exact_repeats:,} exact repeats kept" if self.exact_repeats else ""
        lines = [
            ("columns", ",".join(f"{role}:{column}" for role, column in self.columns.items())),
            ("rows", rows + (f", {self.rows_cut:,} outside the cut" if self.rows_cut else "")),
            ("rejected", causes and f"{causes}; see {self.rejected_file}"),
            ("users", f"{self.users:,}"),
            (
                "POIs",
                f"{self.pois:,}" + (f", and {self.unvisited_pois:,} not yet visited" if self.unvisited_pois else ""),
            ),
            ("hidden", f"{self.hidden_pois:,} POIs, from strangers: private, or with under {MIN_VISITORS} visitors"),
            ("friends", "" if self.friendships is None else f"{self.friendships:,} pairs"),
            ("period", f"{self.period[0]} to {self.period[1]}" if self.period else "unknown"),
            ("extent", str(self.extent)),
            ("revisits", f"{self.revisit_share:.1%} of check-ins{repeats}"),
            ("split", ", ".join(f"{count:,} {part}" for part, count in self.parts.items())),
            *(("note", note) for note in self.notes),
        ]
        title = f"Converted {self.name} ({self.format} layout) to {self.folder}"
        return "\n".join(map(printable, [title, *(f"  {label:<9} {text}" for label, text in lines if text)]))


def listing_name(folder: Path) -> str:
    return f"{folder.name}.rejected.csv"


def summarise(data: CheckinData, folder: Path, contents: Contents, rows: Rows) -> Summary:
    checkins, count = data.checkins, len(data.pois)
    user, poi = (checkins[role].cat.codes.to_numpy(np.int64) for role in ("user", "poi"))
    visitors = np.bincount(pd.unique(user * count + poi) % count, minlength=count)
    described = data.pois.reindex(columns=["category", "visibility"], fill_value="")
    return Summary(
        name=folder.name,
        folder=folder,
        format=contents.layout.name,
        columns=contents.column_names,
        rows_read=len(rows),
        rows_kept=len(checkins),
        rejected=rows.rejected(),
        rejected_file=folder / listing_name(folder) if rows.rejected() else None,
        users=len(checkins["user"].cat.categories),
        pois=int((visitors > 0).sum()),
        unvisited_pois=int((visitors == 0).sum()),
        hidden_pois=int((~shown_places(described, visitors, MIN_VISITORS, HOMES)).sum()),
        friendships=None if data.friends is None else len(data.friends),
        period=_period(checkins) if contents.layout.calendar else None,
        extent=Box.around(data.pois),
        revisit_share=float(1 - visitors.sum() / len(checkins)),
        exact_repeats=_exact_repeats(user, poi, checkins["timestamp"].to_numpy()),
        parts=checkins["part"].value_counts(sort=False).to_dict() if "part" in checkins else {},
        notes=list(dict.fromkeys([*contents.notes, *contents.remarks])),
    )


def _period(checkins: pd.DataFrame) -> tuple[dt.date, dt.date]:
    days = (checkins["timestamp"] + checkins["utc_offset"] * 60) // DAY
    first, last = (np.datetime64(int(day), "D").item() for day in (days.min(), days.max()))
    return first, last


def _exact_repeats(user: np.ndarray, poi: np.ndarray, time: np.ndarray) -> int:
    """Among check-ins in order of user and time."""
    moment = np.cumsum((np.diff(user, prepend=-1) != 0) | (np.diff(time, prepend=np.nan) != 0))
    visits = (moment * (poi.max() + 1) + poi)[np.bincount(moment)[moment] > 1]
    return len(visits) - len(pd.unique(visits))
