"""The opened tables of one reading: which is what, in which layout, with which columns."""

import datetime as dt
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from recbole_poi.core.errors import UserError, did_you_mean
from recbole_poi.core.privacy import PrivacyRule
from recbole_poi.sources import roles
from recbole_poi.sources.archives import refuse_past_limit
from recbole_poi.sources.atomic import check_header, is_atomic, manifest_of
from recbole_poi.sources.inputs import Inputs, files_of
from recbole_poi.sources.kept import KeptColumn, kept_roles
from recbole_poi.sources.layouts import FORMATS, LAYOUTS, LIBCITY, LIGHTGCN, NTU, PAIRS, RECBOLE, TABLE, VLDB17, Layout
from recbole_poi.sources.pairs import holds_pairs, refuse_stray_header
from recbole_poi.sources.roles import (
    CHECKIN_NAMES,
    COORDINATES,
    PAIR_NAMES,
    POI_NAMES,
    Columns,
    assign_roles,
    header_score,
)
from recbole_poi.sources.tables import FileOptions, InputTable, open_table
from recbole_poi.sources.tables.inner_objects import with_inner_columns
from recbole_poi.sources.tables.user_lines import user_lines_table
from recbole_poi.sources.zones import LOCAL

# In a .dyna's path or its .geo's header. LibCity's Foursquare converter writes local times with a Z, and no offsets.
_LIBCITY_FOURSQUARE = r"(?i)foursquare_(nyc|tky)\w*\.dyna|venue_category_id.*venue_category_name"
_POI_KEYS = "pois|places|venues|businesses|locations|spots"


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
        self.roles = [
            assign_roles(table, names, {**_layout_columns(layout, table, columns), **columns}, needed)
            for table in self.tables
        ]
        located = all(map(roles.has_coordinates, self.roles))
        needed = ["poi"] if located or not layout.timed else ["poi", *COORDINATES]
        self.poi_roles = assign_roles(self.pois, POI_NAMES, poi_columns, needed, "--poi_columns") if self.pois else {}
        kept, kept_of_pois = kept_roles(choices.kept, self.tables, self.pois)
        self.roles = [own | further for own, further in zip(self.roles, kept, strict=True)]
        self.poi_roles |= kept_of_pois
        header = self.tables[0].header
        found = self.roles[0]
        self.column_names = {role: header[found[role]] for role in names if header and role in found}

        if self.origin and not self.origin.calendar:
            self.layout = replace(layout, calendar=False)
        elif layout is LIBCITY and "utc_offset" not in found:
            marks = f"{self.tables[0].label} {self.pois and self.pois.header}"
            self.layout = replace(layout, timezone=LOCAL) if re.search(_LIBCITY_FOURSQUARE, marks) else layout
        given = [*self.companions.values(), *inputs.pair_split.values()]
        others = [file for source in given for file in files_of(source)]
        self.files = [file for table in self.tables for file in table.files] + others
        also_read = [source.name for source in given if files_of(source)]
        self.remarks += [f"Also read: {', '.join(also_read)}."] if also_read else []
        unused = [file for file in inputs.unassigned if file not in others]
        self.remarks += [f"{file} was not used. Give it with --pois or --friends." for file in unused]

    def _common_layout(self) -> Layout:
        if timeless := self._layout_without_times():
            for table in self.tables:
                refuse_stray_header(table)
            return timeless
        first, *others = (choose_layout(table, self.choices) for table in self.tables)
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
        known = ["id", "geo_id", "coordinates", *given.values(), *choices.poi_columns.values()]
        pois = with_inner_columns(open_table(self.companions["pois"], reading, header_score(POI_NAMES, known)))
        own = dict(given)
        shared = {}
        for role, column in given.items():
            listed = not column or (not column.isdigit() and roles.find_column(pois, column) is not None)
            if listed and role in POI_NAMES:
                shared[role] = column
                if column and roles.find_column(self.tables[0], column) is None:
                    del own[role]
        return pois, own, {**_usual_poi_columns(self.layout, pois), **shared, **choices.poi_columns}


def check_format(name: str | None) -> str | None:
    if name is None or name.lower() == "auto":
        return None
    name = "table" if name.lower() in ("csv", "tsv", "jsonl", "parquet", "xlsx") else name.lower()
    if name not in FORMATS:
        raise UserError(f"--format={name} is unknown.{did_you_mean(name, FORMATS)} Formats: {', '.join(FORMATS)}.")
    return name


def choose_layout(table: InputTable, choices: Choices) -> Layout:
    """The layout that --format insists on, or else the one that the content shows."""
    format = choices.format
    if format == TABLE.name or (not format and not table.header and {"user", "poi", "time"} <= set(choices.columns)):
        return TABLE
    if format is None:
        return next((layout for layout in LAYOUTS if _fits(layout, table)), TABLE)
    for layout in LAYOUTS:
        if layout.name == format and len(layout.cells) == (0 if table.header else table.width):
            return layout
    start = ", ".join(table.header or table.sample[0])[:200]
    raise UserError(
        f"{table.label} is not in the {format} layout ({FORMATS[format]}). It starts: {start}. "
        "Leave --format out to read it as a table."
    )


def _fits(layout: Layout, table: InputTable) -> bool:
    if layout is RECBOLE:
        return is_atomic(table)
    if table.header:
        return bool(layout.signature) and all(_has(table, name) for name in layout.signature)
    if table.file is None or not layout.fits_rows(table.sample):
        return False
    # Anybody's file may have VLDB17's three columns, and only that collection's times are to be shifted.
    return layout is not VLDB17 or table.sample[0][2][-2:] == ".0" or "pois" in Inputs([table.file]).companions(layout)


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
