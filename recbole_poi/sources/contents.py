"""The opened files of one conversion: which table is what, in which layout, with which columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from recbole_poi.errors import UserError
from recbole_poi.sources import companions
from recbole_poi.sources.archives import RawFile, refuse_past_limit
from recbole_poi.sources.checkins import RawRows, open_checkins, read_checkins
from recbole_poi.sources.columns import (
    CHECKIN_NAMES,
    POI_NAMES,
    Columns,
    assign_roles,
    find_column,
    has_coordinates,
    require_roles,
)
from recbole_poi.sources.inputs import Inputs
from recbole_poi.sources.layouts import VLDB17, Layout, choose_layout, table_notes
from recbole_poi.sources.manifest import Manifest, read_manifest
from recbole_poi.sources.tables import Reading, Source, Table


@dataclass(frozen=True)
class Choices:
    """The user's say in what the files hold."""

    reading: Reading
    format: str | None
    columns: Columns
    poi_columns: Columns
    poi_encoding: str | None

    @property
    def poi_reading(self) -> Reading:
        if self.poi_encoding is None:
            return replace(self.reading, sheet=None, encoding_flag="--poi_encoding")
        return Reading(self.poi_encoding, None, self.reading.max_gigabytes, "--poi_encoding")


@dataclass
class Contents:
    """Only the first rows of each table have been read, so that mistakes show before the long part starts."""

    layout: Layout
    tables: list[Table]
    roles: list[dict[str, int]]
    pois: Table | None
    poi_roles: dict[str, int]
    categories: Source | None
    friends: Source | None
    pair_split: Mapping[str, Source]
    """A published split that lists (user, POI) pairs, by part."""
    origin: Manifest | None
    """The manifest of check-ins that are themselves this converter's output."""
    notes: list[str] = field(default_factory=list)
    """What every run on this dataset should say."""
    remarks: list[str] = field(default_factory=list)
    """What only this conversion should say."""

    @property
    def side_files(self) -> list[RawFile]:
        sources = [self.pois and self.pois.file, self.categories, self.friends, *self.pair_split.values()]
        return [source for source in sources if isinstance(source, RawFile)]

    @property
    def files(self) -> list[RawFile]:
        return [table.file for table in self.tables if table.file] + self.side_files

    @property
    def column_names(self) -> dict[str, str]:
        header, roles = self.tables[0].header, self.roles[0]
        return {role: header[roles[role]] for role in CHECKIN_NAMES if header and role in roles}

    def read_rows(self) -> RawRows:
        rows = read_checkins(self.tables, self.roles, self.layout)
        if rows.cells.empty:
            raise UserError(f"{self.tables[0].label} has a header but no check-ins.")
        return rows

    def read_poi_tables(self, reading: Reading) -> list[pd.DataFrame]:
        tables = [] if self.pois is None else [companions.read_pois(self.pois, self.poi_roles)]
        if self.categories is not None:
            tables.append(companions.read_categories(self.categories, reading))
            self.remarks.append("A POI with several categories was given the first.")
        return tables


def open_contents(inputs: Inputs, choices: Choices, need_coordinates: bool = True) -> Contents:
    tables = [open_checkins(source, choices.reading, choices.columns) for source in inputs.checkins]
    refuse_past_limit("The input", sum(table.size for table in tables), choices.reading.max_gigabytes)
    layout = _common_layout(tables, choices)
    if inputs.split_is_extra and layout is not VLDB17:
        raise UserError("Give the check-ins either as FILE, or as --train, --valid and --test; not as both.")
    first = tables[0].file
    origin = read_manifest(first.path.resolve().parent) if first and layout.name == "recbole" else None

    columns, poi_table, poi_roles = choices.columns, None, {}
    if (poi_source := inputs.companion("pois", layout)) is not None:
        poi_table = companions.open_pois(poi_source, choices.poi_reading, {**columns, **choices.poi_columns})
        columns, shared = _share_columns(columns, tables[0], poi_table)
    elif choices.poi_columns or choices.poi_encoding:
        raise UserError("--poi_columns and --poi_encoding describe the POI table. Give one with --pois.")
    required = ["user", "poi", "time"]
    roles = [assign_roles(table, CHECKIN_NAMES, {**layout.columns(table), **columns}, required) for table in tables]
    if poi_table is None:
        for table, found in zip(tables, roles, strict=True) if need_coordinates else ():
            require_roles(table, found, ["latitude", "longitude"], "--columns", ", or give a table of POIs with --pois")
    else:
        located = all(map(has_coordinates, roles))
        poi_roles = companions.poi_roles(poi_table, {**shared, **choices.poi_columns}, need_coordinates=not located)

    contents = Contents(
        layout=replace(layout, calendar=False) if origin and not origin.calendar else layout,
        tables=tables,
        roles=roles,
        pois=poi_table,
        poi_roles=poi_roles,
        categories=inputs.companion("categories", layout),
        friends=inputs.companion("friends", layout),
        pair_split=inputs.split if inputs.split_is_extra else {},
        origin=origin,
        notes=[*(origin.notes if origin else []), *table_notes(layout, tables[0])],
    )
    if contents.side_files:
        contents.remarks.append(f"Also read: {', '.join(file.name for file in contents.side_files)}.")
    unused = [file for file in inputs.unassigned if file not in contents.side_files]
    contents.remarks += [f"{file} was not used. Give it with --pois or --friends." for file in unused]
    return contents


def _common_layout(tables: Sequence[Table], choices: Choices) -> Layout:
    first, *others = (choose_layout(table, choices.format, choices.columns) for table in tables)
    for table, layout in zip(tables[1:], others, strict=True):
        if layout is not first:
            raise UserError(
                f"{tables[0].label} is in the {first.name} layout, but {table.label} is not. Check-in files must be "
                "alike; give other files with --pois, --friends, --train, --valid or --test."
            )
    return first


def _share_columns(columns: Columns, checkins: Table, pois: Table) -> tuple[Columns, Columns]:
    """An entry of --columns holds for whichever of the two tables has a column of that name."""
    for_pois = {
        role: column
        for role, column in columns.items()
        if role in POI_NAMES and (not column or (not column.isdigit() and find_column(pois, column) is not None))
    }
    for_checkins = {
        role: column
        for role, column in columns.items()
        if role not in for_pois or not column or find_column(checkins, column) is not None
    }
    return for_checkins, for_pois
