"""A table whose columns have their roles, and its reading into one column of text for each role."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from recbole_poi.core.errors import UserError
from recbole_poi.core.privacy import PRIVATE, PUBLIC
from recbole_poi.sources.atomic import manifest_of, unescape
from recbole_poi.sources.catalogues import Catalogue, catalogue_of
from recbole_poi.sources.cells import TEXT, is_missing, split_pair
from recbole_poi.sources.kept import ROLE_PREFIX
from recbole_poi.sources.layouts import Layout
from recbole_poi.sources.marks import CLOSED, FINE, MARK_ROLES, PLACE_RULES, PRIVATE_VISIT, VOID, Mark, Rule, find_marks
from recbole_poi.sources.missing import PANDAS_WORDS, WORDS, Missing
from recbole_poi.sources.roles import COORDINATES, LISTING_NAMES, Columns, Names, assign_roles, named_like, tag_name
from recbole_poi.sources.suggestions import holds_shapes, mostly
from recbole_poi.sources.tables import InputTable

_ID_ROLES = ["user", "poi", "source", "target"]
_TEXT_ROLES = ["category", "name", "opening_hours", "session", "count"]
_KIND_OF_PLACE = r"(?i)(?!(node|way|relation|feature|place|poi|(multi)?(point|polygon|linestring))$)\D.*"


@dataclass(frozen=True)
class ColumnUse:
    """What was read of a table. A column without a name goes by its number."""

    table: str
    used: tuple[tuple[str, str], ...]  # roles and columns
    unused: tuple[str, ...]


@dataclass(frozen=True)
class AssignedTable:
    table: InputTable
    roles: Mapping[str, int]
    marks: Sequence[Mark] = ()
    fallbacks: Sequence[tuple[str, int]] = ()
    """Further columns for roles, which fill the gaps of the role's own in this order."""
    catalogue: Catalogue | None = None
    tags: Mapping[str, int] = field(default_factory=dict)  # the catalogue's
    chosen: Collection[str] = ()  # the roles that the user has settled, and on which tags have no say
    missing: Missing = field(default_factory=Missing)
    idle: set[int] = field(default_factory=set)
    """The columns that turned out, once read, not to be what their names suggest."""

    def read(self, layout: Layout, remarks: list[str]) -> pd.DataFrame:
        """A column for each role, and `line` and `ragged`. Coordinates have two columns, however they came.

        Marks give `closed` (true, false or empty), `visibility`, `private_visit`, and `void` with the reason.
        """
        positions = {**self.roles, **{mark.key: mark.position for mark in self.marks}}
        positions |= {f"fallback {at}": at for _, at in self.fallbacks}
        positions |= {f"tag {name}": at for name, at in self.tags.items()}
        cells = self.table.read(positions, layout)
        for pair in cells.columns.intersection(["lat_lon", "lon_lat"]):
            cells["latitude"], cells["longitude"] = split_pair(cells.pop(pair), latitude_first=pair == "lat_lon")
        self._fill_gaps(cells)
        if manifest_of(self.table):  # our own atomic files, whose tokens are what they say once unescaped
            for role in (role for role in cells if role in _ID_ROLES + _TEXT_ROLES or role.startswith(ROLE_PREFIX)):
                cells[role] = unescape(cells[role])
        else:
            self._read_missing_values(cells, remarks)
        if self.catalogue:
            self._read_tags(self.catalogue, cells, remarks)
        for mark in self.marks:
            self._read_mark(mark, cells, remarks)
        return cells.drop(columns=[name for name in positions if name not in self.roles])

    def use(self) -> ColumnUse:
        table = self.table
        names = [(table.header and table.header[at]) or str(at + 1) for at in range(table.width)]
        guessed = [*self.roles.items(), *((mark.rule.role, mark.position) for mark in self.marks)]
        used = [(role, at) for role, at in guessed if at not in self.idle or role.startswith(ROLE_PREFIX)]
        role_of: dict[int, str] = {}
        for role, at in [*used, *self.fallbacks, *(("description", at) for at in self.tags.values())]:
            role_of.setdefault(at, "keep" if role.startswith(ROLE_PREFIX) else role)
        unused = tuple(
            f"column {name}" if name == str(at + 1) else name for at, name in enumerate(names) if at not in role_of
        )
        label = Path(table.label).name
        return ColumnUse(label, tuple((role, names[at]) for at, role in role_of.items()), unused)

    def _fill_gaps(self, cells: pd.DataFrame) -> None:
        for role, at in self.fallbacks:
            further = cells[f"fallback {at}"]
            if role != "lon_lat":
                cells[role] = cells[role].mask(is_missing(cells[role]), further)
            elif (gaps := is_missing(cells["latitude"])).any():
                for axis, degrees in zip(COORDINATES, split_pair(further[gaps], latitude_first=False), strict=True):
                    cells.loc[gaps, axis] = degrees

    def _read_missing_values(self, cells: pd.DataFrame, remarks: list[str]) -> None:
        def refuse(role: str, faulty: np.ndarray, problem: str) -> None:
            if faulty.any():
                row = cells.iloc[int(faulty.argmax())]
                raise UserError(f"{self.table.label_of(row)}, line {row['line']}: {role} {row[role][:40]!r} {problem}")

        # A DataFrame has missing values of its own, so its text is mostly meant.
        is_file = bool(self.table.files)
        for role in cells.columns.intersection(_ID_ROLES):
            asks = is_file and role in ("user", "poi")  # a friend who is no user is left out anyway
            usual = WORDS if is_file else PANDAS_WORDS
            cells[role] = self.missing.ids(cells[role], partial(refuse, role), remarks, usual, asks)
        for role in cells.columns.intersection(_TEXT_ROLES):
            cells[role] = self.missing.text(cells[role])
        for role in (role for role in cells if role.startswith(ROLE_PREFIX)):
            cells[role] = self.missing.text(cells[role], usual=["NULL"])  # `NA` may be a region

    def _read_tags(self, catalogue: Catalogue, cells: pd.DataFrame, remarks: list[str]) -> None:
        tags = {name: self.missing.text(cells[f"tag {name}"]) for name in self.tags}
        said = catalogue.describe(tags | {"poi": cells["poi"]})
        if "poi" in said and (renamed := said["poi"] != cells["poi"]).any():
            remarks.append(f"Places that share a number got ids such as {said['poi'][renamed].iloc[0]}.")
            cells["poi"] = said["poi"]
        if "category" in said and "category" not in self.chosen:
            own = cells.get("category", said["category"])
            cells["category"] = own.mask(own == "", said["category"])
        if "closed" in said and "closed" not in self.chosen and (count := (said["closed"] == "true").sum()):
            cells["closed"] = said["closed"]
            remarks.append(f"Rows whose tags mark the place as closed: {count:,}.")

    def _read_mark(self, mark: Mark, cells: pd.DataFrame, remarks: list[str]) -> None:
        """Of several marks, the one that hides a place wins."""
        verdicts = mark.verdicts(cells, self.table)
        says_nothing = verdicts.isin([""] if mark.rule.if_true else ["", FINE]).all()
        if mark.rule.lenient and says_nothing and mark.position not in self.roles.values():
            self.idle.add(mark.position)

        def put(role: str, value: str | pd.Series, verdict: str, only_gaps: bool = False) -> None:
            if (chosen := verdicts == verdict).any():
                before = cells.get(role, pd.Series("", cells.index, TEXT))
                cells[role] = before.mask(chosen & (before == "") if only_gaps else chosen, value)

        if mark.says_if_open:
            put("closed", "false", FINE, only_gaps=True)
        if mark.rule.role == "visibility" and "visibility" not in cells:
            cells["visibility"] = pd.Series("", cells.index, TEXT)
        put("closed", "true", CLOSED)
        put("visibility", PUBLIC, PUBLIC, only_gaps=True)
        put("visibility", PRIVATE, PRIVATE)
        put("private_visit", "true", PRIVATE_VISIT)
        if (verdicts == VOID).any():
            reason = f"by {mark.column}"
            put("void", reason + " " + cells[mark.key].str[:30] if mark.rule.words else reason, VOID, only_gaps=True)
        for verdict in (CLOSED, PRIVATE) if not manifest_of(self.table) else ():
            if count := (verdicts == verdict).sum():
                remarks.append(f"Rows whose {mark.column} marks the place as {verdict}: {count:,}.")


def assign(
    table: InputTable, names: Names, rules: Sequence[Rule], columns: Columns, required: Collection[str], flag: str
) -> AssignedTable:
    """`columns` are the user's choices, made with `flag`."""
    chosen = {role: column for role, column in columns.items() if role not in MARK_ROLES}
    roles = assign_roles(table, names, chosen, required, flag)
    return AssignedTable(table, roles, find_marks(table, rules, columns, list(roles.values()), flag))


def assign_listing(table: InputTable, usual: Columns, chosen: Columns, required: Collection[str]) -> AssignedTable:
    """For a POI table. `usual` columns are its layout's, and the user's `chosen` ones win."""
    catalogue = catalogue_of(table)
    found = catalogue.positions(table) if catalogue else {}
    if {*COORDINATES, "lat_lon", "lon_lat"} & set(chosen) or not all(found.get(axis) for axis in COORDINATES):
        found = {role: columns for role, columns in found.items() if role not in COORDINATES}
    found = {role: columns for role, columns in found.items() if role not in chosen}
    own = {role: str(columns[0] + 1) for role, columns in found.items() if columns}
    if catalogue and catalogue.free_form and found.get("rating") == []:
        own["rating"] = ""
    assigned = assign(table, LISTING_NAMES, PLACE_RULES, {**usual, **own, **chosen}, required, "--poi_columns")
    fallbacks = [(role, at) for role, columns in found.items() for at in columns[1:]]
    if (at := assigned.roles.get("latitude")) is not None and (catalogue or not all(table.column(at))):
        # A building may have an outline, and no point.
        fallbacks += [("lon_lat", at) for at in holds_shapes(table)[:1]]
    if catalogue is None:
        kind = {} if "category" in (*assigned.roles, *chosen) else _column_of_kinds(table, assigned.roles.values())
        return replace(assigned, roles={**assigned.roles, **kind}, fallbacks=fallbacks)
    names = list(map(tag_name, table.header or []))
    tags = {name: names.index(name) for name in names if name and re.fullmatch(catalogue.tags, name)}
    marks = assigned.marks
    if catalogue.free_form:
        marks = [replace(mark, rule=replace(mark.rule, lenient=True)) for mark in marks]
    return replace(assigned, marks=marks, fallbacks=fallbacks, catalogue=catalogue, tags=tags, chosen=set(chosen))


def _column_of_kinds(table: InputTable, taken: Collection[int]) -> dict[str, int]:
    """An app's `type` is the category. A map's is the kind of geometry."""
    found = named_like(table.header or [], ["type", "kind"], taken)
    return {"category": found[0]} if len(found) == 1 and mostly(table.column(found[0]), _KIND_OF_PLACE) else {}
