"""Published layouts: how each is recognised, which column is which, and what its times mean."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from recbole_poi.errors import UserError, did_you_mean
from recbole_poi.sources.archives import RawFile
from recbole_poi.sources.cells import extract, to_numbers
from recbole_poi.sources.columns import CHECKIN_NAMES, Columns, plain_name
from recbole_poi.sources.formats import FORMATS
from recbole_poi.sources.tables import Dialect, Table
from recbole_poi.sources.times import DAY, Times

_NUMBER = r"[-+−]?\d+([.,]\d+)?([eE][-+]?\d+)?"
_COORDINATE = f"({_NUMBER}|null|)"
_VLDB17_SHIFT = 8 * 3600


@dataclass(frozen=True)
class Layout:
    name: str
    cells: Mapping[str, str] = field(default_factory=dict)
    """For a file without a header: its columns in order, each a role (or `_unused`) and a pattern for its cells."""
    signature: frozenset[str] = frozenset()
    """For a file with a header: names that mark it."""
    named_columns: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For a file with a header: where its roles would otherwise be missed or contested."""
    dialect: Dialect = field(default_factory=Dialect)
    companions: Mapping[str, str] = field(default_factory=dict)
    """Patterns for the names of its other files, by what they hold, with the check-in file's stem as `{}`."""
    own_times: Callable[[pd.DataFrame], Times] | None = None
    """Reads times that follow no common convention."""
    calendar: bool = True
    notes: tuple[str, ...] = ()

    def fits(self, table: Table) -> bool:
        if table.header is not None:
            return bool(self.signature) and self.signature <= set(map(plain_name, table.header))
        if table.width != len(self.cells):
            return False
        fitting = [all(map(re.fullmatch, self.cells.values(), row)) for row in table.sample]
        return sum(fitting) >= len(fitting) / 2

    def columns(self, table: Table) -> Columns:
        """What --columns would have to say about this table."""
        if table.header is None:
            return {role: str(number) for number, role in enumerate(self.cells, 1) if not role.startswith("_")}
        present = set(map(plain_name, table.header))
        return {
            role: name for role, names in self.named_columns.items() for name in names if plain_name(name) in present
        }

    def companion(self, kind: str, checkins: RawFile) -> RawFile | None:
        """The file of this kind that lies beside the check-ins."""
        stem = re.sub(r"(?i)(_?check_?ins.*|(\.(train|valid|test))?\.\w+)$", "", checkins.name)
        pattern = self.companions[kind].format(re.escape(stem))
        return next((file for file in checkins.siblings() if re.fullmatch(pattern, file.name, re.IGNORECASE)), None)


def _ntu_times(rows: pd.DataFrame) -> Times:
    clock = extract(rows["time"], r"^(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::00)?$")
    seconds = to_numbers(rows["date"]) * DAY + to_numbers(clock["hour"]) * 3600 + to_numbers(clock["minute"]) * 60
    return Times(seconds, np.zeros(len(rows)))


def _vldb17_times(rows: pd.DataFrame) -> Times:
    seconds = to_numbers(rows["time"]) + _VLDB17_SHIFT
    return Times(np.where((seconds >= 0) & (seconds < 2**32), seconds, np.nan), np.zeros(len(rows)))


_UNQUOTED = Dialect(quoted=False)

TABLE = Layout("table")
NTU = Layout(
    "ntu",
    cells={"user": r"USER_\w+", "poi": r"LOC_\w+", "lat_lon": ".*", "time": r"\d\d?:\d\d(:00)?", "date": r"\d+"},
    dialect=_UNQUOTED,
    own_times=_ntu_times,
    calendar=False,
    notes=(
        "Days are labels, not dates: check-ins are ordered by day id and time of day, which is not the true order.",
    ),
)
SNAP = Layout(
    "snap",
    cells={"user": ".+", "time": r"\d{4}-\d\d-\d\d.*", "latitude": _COORDINATE, "longitude": _COORDINATE, "poi": ".+"},
    dialect=_UNQUOTED,
    companions={"friends": r"{}edges\.txt"},
)
TSMC2014 = Layout(
    "tsmc2014",
    cells={
        **{"user": ".+", "poi": ".+", "_category_id": ".*", "category": ".*"},
        **{"latitude": _COORDINATE, "longitude": _COORDINATE, "utc_offset": _NUMBER, "time": r"\w{3} \w{3} .*\d{4}"},
    },
    dialect=Dialect("latin-1", quoted=False),
)
_TSMC2014_KAGGLE = Layout("tsmc2014", signature=frozenset({"venuecategoryid", "timezoneoffset", "utctimestamp"}))
VLDB17 = Layout(
    "vldb17",
    cells={"user": r"\d+", "poi": r"\d+", "time": r"\d{9,10}([.,]0+)?"},
    dialect=_UNQUOTED,
    companions={
        "pois": r"{}_?poi_coos\.\w+",
        "categories": r"{}_?poi_categories\.\w+",
        "friends": r"{}_?social_relations\.\w+",
    },
    own_times=_vldb17_times,
    notes=("This layout's times run 8 hours behind UTC, so 8 hours were added.",),
)
GETNEXT = Layout(
    "getnext",
    signature=frozenset({"poiid", "poicatname", "trajectoryid"}),
    # Its local_time is marked +00:00 too, so it must never be taken for the time.
    named_columns={"time": ("checkin_time", "UTC_time"), "category": ("POI_catname",)},
)
RECBOLE = Layout("recbole", dialect=_UNQUOTED, companions={"pois": r"{}\.item", "friends": r"{}\.net"})
LIBCITY = Layout(
    "libcity",
    signature=frozenset({"dynaid", "entityid", "location"}),
    named_columns={"user": ("entity_id",), "poi": ("location",)},
    companions={"pois": r"{}\.geo"},
)
_LAYOUTS = (NTU, SNAP, TSMC2014, _TSMC2014_KAGGLE, VLDB17, GETNEXT, RECBOLE, LIBCITY, TABLE)

HEADER_NAMES = {**CHECKIN_NAMES, "_libcity": "dynaid|entityid"}
"""Every name that marks a row as the header of a check-in table."""


def check_format(name: str | None) -> str | None:
    if name is None or name.lower() == "auto":
        return None
    name = "table" if name.lower() in ("csv", "tsv", "parquet", "xlsx") else name.lower()
    if name not in FORMATS:
        raise UserError(f"--format={name} is unknown.{did_you_mean(name, FORMATS)} Formats: {', '.join(FORMATS)}.")
    return name


def choose_layout(table: Table, format: str | None, columns: Columns) -> Layout:
    """The layout that --format insists on, or else the one that the content shows."""
    if format is None:
        if table.header is None and {"user", "poi", "time"} <= set(columns):
            return TABLE
        return next((layout for layout in _LAYOUTS if _recognises(layout, table)), TABLE)
    options = [layout for layout in _LAYOUTS if layout.name == format]
    for layout in options:
        if bool(layout.cells) == (table.header is None) and len(layout.cells) in (0, table.width):
            return layout
    if options == [TABLE]:
        return TABLE
    start = ", ".join(table.header or table.sample[0])[:200]
    raise UserError(
        f"{table.label} is not in the {format} layout ({FORMATS[format]}). It starts: {start}. "
        "Leave --format out to read it as a table."
    )


def _recognises(layout: Layout, table: Table) -> bool:
    if layout is RECBOLE:
        return table.header is not None and all(re.search(r":(token|float)(_seq)?$", name) for name in table.header)
    if layout is VLDB17 and layout.fits(table) and table.file is not None:
        # Anybody's file may have these three columns, and only this collection's times are to be shifted.
        return layout.companion("pois", table.file) is not None or table.sample[0][2][-2:] == ".0"
    return layout.fits(table)


def table_notes(layout: Layout, table: Table) -> list[str]:
    """What a run should say about data that came from this table."""
    notes = list(layout.notes)
    if layout is RECBOLE and {"clicktimes", "numrepeat"} & set(map(plain_name, table.header or [])):
        notes.append(
            "This is RecBole's merged version, which keeps one row per user and POI, so the revisits are lost. "
            "Convert its not_merged download instead, or use foursquare-nyc, foursquare-tky or gowalla-snap."
        )
    return notes


def tidy_categories(layout: Layout, categories: pd.Series) -> pd.Series:
    """GETNext's Gowalla files wrap the category in `[{'url': ...; 'name': 'Coffee Shop'}]`."""
    if layout is not GETNEXT:
        return categories
    name = extract(categories, r"""^\[\{.*?'name': ['"](?P<name>.*?)\s*['"]\}""")["name"]
    return name.fillna(categories)
