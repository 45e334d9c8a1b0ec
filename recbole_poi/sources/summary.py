"""What a conversion read, kept and wrote."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from recbole_poi.core.places import Places
from recbole_poi.core.privacy import PrivacyRule, attendance
from recbole_poi.core.text import printable
from recbole_poi.core.times import DAY
from recbole_poi.sources.assigned import ColumnUse
from recbole_poi.sources.atomic import CheckinData, further_columns
from recbole_poi.sources.contents import Contents
from recbole_poi.sources.cuts import BoundingBox
from recbole_poi.sources.rows import Rows

_HELD_BACK = (
    "changes to {:,} places. Rows of check-ins only fill what the store lacks, "
    "and --pois reopens or unhides a place only with --update_places"
)
_MOST_NAMES = 40  # a map's tags may be thousands


class Summary:
    def __init__(self, data: CheckinData, title: str, privacy: PrivacyRule, folder: Path = Path()) -> None:
        checkins = data.checkins
        count = len(data.pois)
        user, poi = (checkins[role].cat.codes.to_numpy(np.int64) for role in ("user", "poi"))
        pair, pairs = pd.factorize(user * count + poi)
        attended = attendance(pairs % count, np.bincount(pair, checkins.get("count")), count)
        visitors = attended.visitors
        described = Places.of(data.pois.reindex(columns=["category", "visibility"], fill_value=""))
        self.title = title
        self.name = folder.name
        self.folder = folder
        self.format = "store"
        self.columns: dict[str, str] = {}  # by role, where the file has a header
        self.tables: list[ColumnUse] = []  # the used and unused columns of every table
        further = {"inter": further_columns(checkins), "item": further_columns(data.pois)}
        self.kept = {file: headers for file, headers in further.items() if headers}  # as in `price:float`
        self.rejected: dict[str, int] = {}  # rows by cause, of check-ins and of places
        self.left_out: dict[str, int] = {}  # rows that their own table disowns, by reason
        self.poi_rows_read = self.poi_rows_rejected = 0
        self.rejected_file: Path | None = None
        self.notes: list[str] = []
        self.rows_read = self.rows_kept = len(checkins)
        self.rows_rejected = self.rows_cut = 0
        self.dropped = 0  # rows of people whom a store has forgotten
        self.held_back = 0  # places of a store that the files would have changed, and may not
        self.users = len(checkins["user"].cat.categories)
        self.pois = int((visitors > 0).sum())
        self.unvisited_pois = int((visitors == 0).sum())
        self.hidden_pois = int((~privacy.shown(described, attended)).sum())
        self.friendships = None if data.friends is None else len(data.friends)
        self.period = None  # the first and last local date, unless days are labels
        if "utc_offset" in checkins and len(checkins):
            days = (checkins["timestamp"] + checkins["utc_offset"] * 60) // DAY
            self.period = tuple(np.datetime64(int(day), "D").item() for day in (days.min(), days.max()))
        self.extent = BoundingBox.around(data.pois)
        visits = checkins["count"].sum() if "count" in checkins else len(checkins)
        self.revisit_share = float(1 - visitors.sum() / visits) if visits else 0.0
        time = checkins.get("timestamp", np.zeros(len(checkins)))
        moment = np.cumsum((np.diff(user, prepend=-1) != 0) | (np.diff(time, prepend=np.nan) != 0))
        tied = (moment * count + poi)[np.bincount(moment)[moment] > 1]
        self.exact_repeats = len(tied) - len(pd.unique(tied))
        self.parts = checkins["part"].value_counts(sort=False).to_dict() if "part" in checkins else {}

    def of_files(self, contents: Contents, rows: Rows, listing: Path, dropped: int = 0) -> "Summary":
        """With what was read, and what wasn't kept of it. `dropped` counts sound rows of forgotten people."""
        self.format, self.columns, self.rejected = contents.layout.name, contents.column_names, rows.rejected()
        self.rejected_file = listing if self.rejected else None
        self.rows_read, self.rows_rejected = len(rows), sum(rows.rejected_checkins().values())
        self.tables = [table.use() for table in contents.read_tables]
        self.left_out = rows.left_out
        self.poi_rows_read = 0 if contents.inputs.pois_are_stored else contents.poi_rows
        self.poi_rows_rejected = sum(self.rejected.values()) - self.rows_rejected
        self.dropped = dropped + rows.dropped
        self.rows_cut = self.rows_read - self.rows_kept - self.rows_rejected - self.dropped
        self.rows_cut -= sum(self.left_out.values())
        self.notes = list(dict.fromkeys([*contents.notes, *contents.remarks]))
        return self

    def _kept_in(self, file: str) -> str:
        if self.name:
            return f"{', '.join(self.kept[file])} in .{file}"
        return f"{', '.join(header.rpartition(':')[0] for header in self.kept[file])} as tags"  # in a store

    def __repr__(self) -> str:
        rows = f"{self.rows_read:,} read, {self.rows_kept:,} kept, {self.rows_rejected:,} rejected"
        rows += f", {sum(self.left_out.values()):,} left out" if self.left_out else ""
        rows += f", {self.rows_cut:,} outside the cut" if self.rows_cut else ""
        poi_rows = f"{self.poi_rows_read:,} read, {self.poi_rows_rejected:,} rejected"
        causes = ", ".join(f"{count:,} {cause}" for cause, count in self.rejected.items())
        repeats = f"; {self.exact_repeats:,} exact repeats" if self.exact_repeats else ""
        unvisited = f", and {self.unvisited_pois:,} not yet visited" if self.unvisited_pois else ""
        lines = [
            *_column_lines(self.tables),
            ("kept", "; ".join(self._kept_in(file) for file in self.kept)),
            ("rows", rows if self.rows_read or not self.tables else ""),
            ("POI rows", poi_rows if self.poi_rows_read else ""),
            ("left out", ", ".join(f"{count:,} {reason}" for reason, count in self.left_out.items())),
            ("rejected", causes and f"{causes}; see {self.rejected_file}"),
            ("dropped", f"{self.dropped:,} rows of people who were forgotten" if self.dropped else ""),
            ("users", f"{self.users:,}"),
            ("POIs", f"{self.pois:,}{unvisited}"),
            ("hidden", f"{self.hidden_pois:,} POIs, from strangers: private, or with too few visitors"),
            ("held back", _HELD_BACK.format(self.held_back) if self.held_back else ""),
            ("friends", "" if self.friendships is None else f"{self.friendships:,} pairs"),
            ("period", f"{self.period[0]} to {self.period[1]}" if self.period else "unknown"),
            ("extent", "unknown" if np.isnan(self.extent.south) else str(self.extent)),
            ("revisits", f"{self.revisit_share:.1%} of check-ins{repeats}"),
            ("split", ", ".join(f"{count:,} {part}" for part, count in self.parts.items())),
            *(("note", note) for note in self.notes),
        ]
        if not self.rows_read:  # only places, or only friendships
            empty = {"users", "period", "revisits", *(() if self.poi_rows_read else ("POIs", "extent"))}
            lines = [line for line in lines if line[0] not in empty]
        return "\n".join(map(printable, [self.title, *(f"  {label:<9} {text}" for label, text in lines if text)]))


def _column_lines(tables: list[ColumnUse]) -> Iterator[tuple[str, str]]:
    """Tables that are alike share their lines."""
    alike: dict[ColumnUse, list[str]] = {}
    for use in tables:
        alike.setdefault(replace(use, table=""), []).append(use.table)
    for use, names in alike.items():
        yield "columns", f"{','.join(f'{role}:{column}' for role, column in use.used)} of {_some(names, 3)}"
        yield "unused", _some(use.unused, _MOST_NAMES)


def _some(names: Sequence[str], most: int) -> str:
    more = f", and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(name[:60] for name in names[:most]) + more
