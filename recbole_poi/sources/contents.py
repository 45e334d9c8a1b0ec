"""The opened tables of one reading: which is what, in which layout, with which columns."""

import datetime as dt
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from recbole_poi.core.errors import UserError, did_you_mean
from recbole_poi.core.privacy import PrivacyRule
from recbole_poi.sources import roles
from recbole_poi.sources.archives import RawFile, refuse_past_limit
from recbole_poi.sources.assigned import AssignedTable, assign, assign_listing
from recbole_poi.sources.atomic import check_header, is_atomic, manifest_of
from recbole_poi.sources.inputs import Inputs, files_of
from recbole_poi.sources.kept import KeptColumn, kept_roles
from recbole_poi.sources.layouts import FORMATS, LAYOUTS, LIBCITY, LIGHTGCN, NTU, PAIRS, RECBOLE, TABLE, VLDB17, Layout
from recbole_poi.sources.marks import VISIT_RULES
from recbole_poi.sources.missing import Missing
from recbole_poi.sources.pairs import holds_pairs, refuse_stray_header
from recbole_poi.sources.roles import (
    CHECKIN_NAMES,
    COORDINATES,
    LISTING_NAMES,
    OF_THE_ROW,
    PAIR_NAMES,
    POI_NAMES,
    Columns,
    header_score,
)
from recbole_poi.sources.tables import FileOptions, InputTable, open_table
from recbole_poi.sources.tables.inner_objects import with_inner_columns
from recbole_poi.sources.tables.user_lines import user_lines_table
from recbole_poi.sources.zones import LOCAL

# In a .dyna's path or its .geo's header. LibCity's Foursquare converter writes local times with a Z, and no offsets.
_LIBCITY_FOURSQUARE = r"(?i)foursquare_(nyc|tky)\w*\.dyna|venue_category_id.*venue_category_name"
_POI_KEYS = "pois|places|venues|businesses|locations|spots"
_ENOUGH_ROWS = 10  # to tell that a column counts them


@dataclass(frozen=True)
class Choices:
    """The user's say in what the files hold."""

    reading: FileOptions = field(default_factory=FileOptions)
    format: str | None = None
    columns: Columns = field(default_factory=dict)
    time_format: str | None = None
    timezone: dt.tzinfo | str | None = None
    poi_columns: Columns = field(default_factory=dict)
    poi_encoding: str | None = None
    all_public: bool = False
    kept: Sequence[KeptColumn] = ()
    privacy: PrivacyRule = field(default_factory=PrivacyRule)
    friend_columns: Columns = field(default_factory=dict)
    missing: Missing = field(default_factory=Missing)


class Contents:
    """Only the first rows of each table have been read, so that mistakes show before the long part starts."""

    def __init__(self, inputs: Inputs, choices: Choices, required: Sequence[str], enough: int = 2) -> None:
        """A row is a header if it has `enough` known names."""
        self.inputs, self.choices = inputs, choices
        self.side_reading = replace(choices.reading, sheet=None)
        score = header_score(CHECKIN_NAMES, [*LIBCITY.signature, *choices.columns.values()], enough)
        if choices.format == LIGHTGCN.name:
            self.tables = [user_lines_table(source, choices.reading) for source in inputs.checkins]
        else:
            self.tables = [with_inner_columns(open_table(source, choices.reading, score)) for source in inputs.checkins]
        refuse_past_limit("The input", sum(table.size for table in self.tables), choices.reading.max_gigabytes)
        self.layout = layout = self._common_layout()
        # The manifest of check-ins that are themselves this converter's output.
        self.origin = manifest_of(self.tables[0])
        self.simulated = bool(self.origin and self.origin.simulated)
        # What every run on this dataset should say, and what only this conversion should.
        self.notes: list[str] = [*(self.origin.notes if self.origin else []), *filter(None, [layout.note])]
        self.notes += check_header(self.tables[0]) if layout is RECBOLE else []
        self.remarks: list[str] = []
        self.companions = inputs.companions(layout) if "user" in required else {}

        if choices.friend_columns and "friends" not in self.companions:
            raise UserError("--friend_columns needs a table of friendships: --friends=FILE.")
        self.pois, columns, poi_columns = self._open_pois()
        names = CHECKIN_NAMES if layout.timed else PAIR_NAMES
        if not layout.timed:  # such benchmarks often come without coordinates
            required = [role for role in required if role in ("user", "poi")]
        self.needs_coordinates = "latitude" in required
        if foreign := [role for role, column in columns.items() if column and role not in names]:
            raise UserError(
                f"--columns: {foreign[0]} is not a role of data {'with' if layout.timed else 'without'} times."
            )
        columns = columns if inputs.split or self.origin else {"session": "", **columns}
        needed = [role for role in required if not (self.pois and role in COORDINATES)]
        assigned = [
            assign(
                table, names, VISIT_RULES, {**_layout_columns(layout, table, columns), **columns}, needed, "--columns"
            )
            for table in self.tables
        ]
        kept, kept_of_pois = kept_roles(choices.kept, self.tables, self.pois)
        self.roles = [{**each.roles, **further} for each, further in zip(assigned, kept, strict=True)]
        self.assigned = [
            replace(each, roles=own, missing=choices.missing) for each, own in zip(assigned, self.roles, strict=True)
        ]
        self.listing = self._assign_pois(self.pois, poi_columns, kept_of_pois) if self.pois else None
        self.poi_roles = self.listing.roles if self.listing else {}
        header = self.tables[0].header
        found = self.roles[0]
        self.column_names = {role: header[found[role]] for role in names if header and role in found}
        self.column_names |= {mark.rule.role: mark.column for mark in self.assigned[0].marks if header}
        self.read_tables = list(self.assigned)  # for the summary; the others join as they are read
        if self.listing and not inputs.pois_are_stored:
            self.read_tables.append(self.listing)
        self.poi_rows = 0  # of the POI table, once it is read
        if "user" in required and "user" not in columns:
            _refuse_row_numbers(self.assigned)
        if layout is VLDB17 and not choices.format:
            self.remarks.append("If these aren't VLDB17's files, keep their times with --columns=user:1,poi:2,time:3.")

        if self.origin and not self.origin.calendar:
            self.layout = replace(layout, calendar=False)
        elif layout is LIBCITY and "utc_offset" not in found:
            marks = f"{self.tables[0].label} {self.pois and self.pois.header}"
            self.layout = replace(layout, timezone=LOCAL) if re.search(_LIBCITY_FOURSQUARE, marks) else layout
        given = [*self.companions.values(), *inputs.pair_split.values()]
        others = [file for source in given for file in files_of(source)]
        self.files = [file for table in self.tables for file in table.files] + others
        also_read = [file.name for kind, file in self.companions.items() if kind not in inputs.flagged]
        self.remarks += [f"Also read: {', '.join(also_read)}."] if also_read else []
        unused = [file for file in inputs.unassigned if file not in others]
        self.remarks += [f"{file} was not used. Give it with --pois or --friends." for file in unused]

    def _assign_pois(self, table: InputTable, columns: Columns, kept: dict[str, int]) -> AssignedTable:
        located = all(map(roles.has_coordinates, self.roles))
        needed = ["poi"] if located or not self.layout.timed else ["poi", *COORDINATES]
        listing = assign_listing(table, _usual_poi_columns(self.layout, table), columns, needed)
        missing = Missing(exact_ids=True) if self.inputs.pois_are_stored else self.choices.missing
        return replace(listing, roles={**listing.roles, **kept}, missing=missing)

    def _common_layout(self) -> Layout:
        if timeless := self._layout_without_times():
            for table in self.tables:
                refuse_stray_header(table)
            return timeless
        first, *others = (choose_layout(table, self.choices, self.inputs) for table in self.tables)
        for table, layout in zip(self.tables[1:], others, strict=True):
            if layout is not first:
                raise UserError(
                    f"{self.tables[0].label} is in the {first.name} layout, but {table.label} is not. Check-in files "
                    "must be alike; give other files with --pois, --friends, --train, --valid or --test."
                )
        if self.inputs.pair_split and first is not VLDB17:
            raise UserError("Give the check-ins either as FILE, or as --train, --valid and --test; not as both.")
        if (first is NTU or first is VLDB17) and (self.choices.time_format or self.choices.timezone):
            raise UserError(f"The {first.name} layout fixes its times. To read them otherwise, add --format=table.")
        return first

    def _layout_without_times(self) -> Layout | None:
        choices = self.choices
        only_parts = self.inputs.split and not self.inputs.pair_split
        if choices.format in (PAIRS.name, LIGHTGCN.name):
            if not only_parts:
                raise UserError(f"--format={choices.format} is for a split. Give --train and --test, and no FILE.")
            return PAIRS if choices.format == PAIRS.name else LIGHTGCN
        if only_parts and choices.format in (None, TABLE.name):
            return PAIRS if all(holds_pairs(table, choices.columns) for table in self.tables) else None
        return None

    def _open_pois(self) -> tuple[InputTable | None, Columns, Columns]:
        """An entry of --columns holds for whichever of the two tables has a column of that name."""
        choices, given = self.choices, self.choices.columns
        if "pois" not in self.companions:
            if choices.poi_columns or choices.poi_encoding or choices.all_public:
                raise UserError("--poi_columns, --poi_encoding and --visibility need a POI table: --pois=FILE.")
            return None, given, {}
        encoding = choices.poi_encoding or choices.reading.encoding
        reading = replace(self.side_reading, encoding=encoding, encoding_flag="--poi_encoding", usual_keys=_POI_KEYS)
        known = ["id", "osm_id", "amenity", "geo_id", "coordinates", *given.values(), *choices.poi_columns.values()]
        pois = with_inner_columns(open_table(self.companions["pois"], reading, header_score(LISTING_NAMES, known)))
        own = dict(given)
        shared = {}
        for role, column in given.items():
            listed = not column or (not column.isdigit() and roles.find_column(pois, column) is not None)
            if listed and role in POI_NAMES and role not in OF_THE_ROW:
                shared[role] = column
                if column and roles.find_column(self.tables[0], column) is None:
                    del own[role]
        return pois, own, {**shared, **choices.poi_columns}


def check_format(name: str | None) -> str | None:
    if name is None or name.lower() == "auto":
        return None
    name = "table" if name.lower() in ("csv", "tsv", "jsonl", "parquet", "xlsx") else name.lower()
    if name not in FORMATS:
        raise UserError(f"--format={name} is unknown.{did_you_mean(name, FORMATS)} Formats: {', '.join(FORMATS)}.")
    return name


def choose_layout(table: InputTable, choices: Choices, inputs: Inputs) -> Layout:
    """The layout that --format insists on, or else the one that the content shows."""
    format = choices.format
    if format == TABLE.name or (not format and not table.header and {"user", "poi", "time"} <= set(choices.columns)):
        return TABLE
    if format is None:
        return next((layout for layout in LAYOUTS if _fits(layout, table, inputs)), TABLE)
    for layout in LAYOUTS:
        if layout.name == format and len(layout.cells) == (0 if table.header else table.width):
            return layout
    start = ", ".join(table.header or table.sample[0])[:200]
    raise UserError(
        f"{table.label} is not in the {format} layout ({FORMATS[format]}). It starts: {start}. "
        "Leave --format out to read it as a table."
    )


def _fits(layout: Layout, table: InputTable, inputs: Inputs) -> bool:
    if layout is RECBOLE:
        return is_atomic(table)
    if table.header:
        return bool(layout.signature) and all(_has(table, name) for name in layout.signature)
    if table.file is None or not layout.fits_rows(table.sample):
        return False
    # Anybody's file may have VLDB17's three columns, and only that collection's times are to be shifted.
    if layout is VLDB17:
        pois = inputs.companions(layout).get("pois")
        return isinstance(pois, RawFile) and bool(re.fullmatch(layout.companions["pois"].format(".*"), pois.name, re.I))
    return True


def _refuse_row_numbers(tables: Sequence[AssignedTable]) -> None:
    """Without a header the first column is taken for the user's, but it may only number the rows."""
    for each in tables:
        users = each.table.column(each.roles["user"])
        if each.table.header or len(users) < _ENOUGH_ROWS or not all(map(str.isdecimal, users)):
            return
        if any(int(later) != int(earlier) + 1 for earlier, later in pairwise(users)):
            return
    raise UserError(
        f"{tables[0].table.label}: column {tables[0].roles['user'] + 1} counts up by one, as row numbers do, so it may "
        "not hold users. Say which column is which, as in --columns=user:2,poi:3."
    )


def _layout_columns(layout: Layout, table: InputTable, chosen: Columns) -> Columns:
    """What --columns would have to say about this table, besides what the user has `chosen`."""
    if table.header is None and not layout.timed:
        counted = table.width == 3 and "3" not in chosen.values()
        return _numbered(["user", "poi", "count"] if counted else ["user", "poi"])
    if table.header is None:
        return _numbered(list(layout.cells) or (["poi"] if table.width == 1 else []))
    return {role: name for role, names in layout.columns.items() for name in names if _has(table, name)}


def _usual_poi_columns(layout: Layout, table: InputTable) -> Columns:
    if table.header is None:
        options = [layout.poi_cells, ("poi", *COORDINATES)]
        return _numbered(next((cells for cells in options if len(cells) == table.width), ()))
    if _has(table, "geo_id") and _has(table, "coordinates"):
        return {"poi": "geo_id", "lon_lat": "coordinates"}
    ids = roles.named_like(table.header, ["id|fsq(place)?id"])
    return {"poi": table.header[ids[0]]} if ids and not roles.named_like(table.header, POI_NAMES["poi"][:1]) else {}


def _has(table: InputTable, name: str) -> bool:
    return roles.plain_name(name) in map(roles.plain_name, table.header or [])


def _numbered(cells: Sequence[str]) -> Columns:
    return {role: str(number) for number, role in enumerate(cells, 1) if not role.startswith("_")}
