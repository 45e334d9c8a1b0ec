"""`recbole-poi convert`: check-in files or a DataFrame -> a folder of atomic files."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from recbole_poi.errors import UserError
from recbole_poi.files import whole_file
from recbole_poi.sources import companions
from recbole_poi.sources.archives import MAX_GIGABYTES, RawFile, refuse_past_limit
from recbole_poi.sources.atomic import PARTS, CheckinData, write_atomic
from recbole_poi.sources.catalogue import DATASETS, MAX_REJECTED
from recbole_poi.sources.checkins import RawRows, checkin_roles, open_checkins, read_checkins
from recbole_poi.sources.cleaning import Cleaner, Clock
from recbole_poi.sources.columns import (
    CHECKIN_NAMES,
    POI_NAMES,
    Columns,
    find_column,
    has_coordinates,
    parse_columns,
    require_roles,
)
from recbole_poi.sources.cuts import Cut, Moment
from recbole_poi.sources.inputs import Given, Inputs, Source, as_list, one_source, refuse_repeats, sort_files
from recbole_poi.sources.layouts import VLDB17, Layout, check_format, choose_layout, table_notes
from recbole_poi.sources.manifest import Input, Manifest, handmade_files, read_manifest
from recbole_poi.sources.published_split import finish_split, parts_by_file, parts_by_pair
from recbole_poi.sources.rejects import Rejects
from recbole_poi.sources.summary import Summary, extent_of, period_of, repeats_in
from recbole_poi.sources.tables import Reading, Table
from recbole_poi.sources.times import check_time_format
from recbole_poi.sources.upstream import download, is_as_published, pick_upstream
from recbole_poi.sources.zones import parse_zone

ColumnChoice = str | Mapping[str, str | int]


def convert(
    files: Given | Sequence[Given] | None = None,
    name: str = "",
    *,
    data_path: str | os.PathLike[str] = "dataset_atomic",
    format: str | None = None,
    columns: ColumnChoice | None = None,
    pois: Given | None = None,
    poi_columns: ColumnChoice | None = None,
    friends: Given | None = None,
    train: Given | None = None,
    valid: Given | None = None,
    test: Given | None = None,
    time_format: str | None = None,
    timezone: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    bbox: str | Sequence[float] | None = None,
    since: Moment | None = None,
    until: Moment | None = None,
    max_rejected: float | None = None,
    max_gigabytes: float = MAX_GIGABYTES,
    force: bool = False,
) -> Summary:
    """Convert check-ins to the atomic files of `data_path/name`, which are replaced whole or not at all.

    `files` is a path, a DataFrame or a list of them; for a named dataset it may be left out, to download it. The other
    arguments are the flags of `recbole-poi convert`. Input that can't be converted raises `UserError`.
    """
    folder = _dataset_folder(data_path, name, force)
    if not (max_rejected is None or 0 <= max_rejected <= 1):
        raise UserError(f"--max_rejected={max_rejected} must be a share from 0 to 1, such as 0.1 for 10%.")
    if not 0 < max_gigabytes < float("inf"):
        raise UserError(f"--max_gigabytes={max_gigabytes} must be a number above 0.")
    cut = Cut.parse(bbox, since, until)
    clock = Clock(check_time_format(time_format), None if timezone is None else parse_zone(str(timezone)))
    job = _Job(
        folder,
        Reading(encoding, sheet, max_gigabytes),
        check_format(format),
        parse_columns(columns, CHECKIN_NAMES),
        parse_columns(poi_columns, POI_NAMES, "--poi_columns"),
    )
    job.choose_files(as_list(files), dict(zip(PARTS, (train, valid, test), strict=True)))
    job.open(pois, friends)
    layout = job.layout
    if not layout.calendar and (cut.since or cut.until):
        raise UserError(f"--since and --until need dates, and in the {layout.name} layout days are only labels.")
    if layout.own_times and (time_format or timezone):
        raise UserError(
            f"The {layout.name} layout fixes its times. For --time_format or --timezone, add --format=table."
        )

    rows, poi_tables = job.read()
    cleaner = Cleaner(rows, layout, poi_tables, job.notes, job.remarks)
    rejects = cleaner.check(clock)
    source = job.source(cut)
    default_limit = DATASETS[source].max_rejected if source in DATASETS else MAX_REJECTED
    _stop_if_too_many(rejects, default_limit if max_rejected is None else max_rejected, folder)
    data = job.add_friends(job.add_split(cleaner.build(cut)))
    if str(cut):
        job.notes.append(f"Cut to {cut}.")
    return job.write(data, rejects, source)


def _dataset_folder(data_path: str | os.PathLike[str], name: str, force: bool) -> Path:
    if not re.fullmatch(r"\w[\w .+-]{0,99}(?<![ .])", name):
        raise UserError(f"--name={name} can't name a folder. Use letters, digits, - and _, such as --name=my-city.")
    folder = Path(data_path).expanduser() / name
    if folder.is_symlink() or (folder.exists() and not folder.is_dir()):
        raise UserError(f"{folder} is a file or a link, not a dataset's folder. Choose another --name.")
    if not force and (handmade := handmade_files(folder)):
        raise UserError(
            f"{folder} holds files made or edited by hand: {', '.join(handmade[:10])}. Choose another --name, or "
            "replace the whole folder with --force."
        )
    return folder


def _stop_if_too_many(rejects: Rejects, max_share: float, folder: Path) -> None:
    rows, rejected = len(rejects.usable), sum(rejects.counts().values())
    if rejected < rows and rejected / rows <= max_share:
        return
    listing = folder.with_name(f"{folder.name}.rejected.csv")
    try:
        with whole_file(listing) as draft:
            draft.write_bytes(rejects.as_csv())
        where = f"They are listed in {listing}."
    except OSError as error:
        where = f"They could not be listed in {listing}: {error.strerror}."
    causes = ", ".join(f"{count:,} {cause}" for cause, count in rejects.counts().items())
    override = f" To convert the rest, raise --max_rejected (now {max_share:g})." if rejected < rows else ""
    raise UserError(
        f"{rejected:,} of {rows:,} rows ({rejected / rows:.1%}) can't be used, so nothing was converted: {causes}.\n"
        f"{rejects.explain()}\n{where}{override}"
    )


@dataclass
class _Job:
    """One conversion's files, from choosing them to recording them."""

    folder: Path
    reading: Reading
    format: str | None
    columns: Columns
    poi_columns: Columns

    def __post_init__(self) -> None:
        self.notes: list[str] = []
        self.remarks: list[str] = []
        self._used: list[Source] = []

    def choose_files(self, files: list[Given], split: Mapping[str, Given | None]) -> None:
        name = self.folder.name
        self._split = {part: one_source(given) for part, given in split.items() if given is not None}
        if self._split and not {"train", "test"} <= set(self._split):
            raise UserError("A published split needs --train and --test. To pool files, list them without a flag.")
        if not files and not self._split:
            if name not in DATASETS or not DATASETS[name].downloads:
                raise UserError("Name a file of check-ins, or give --train and --test.")
            files = [download(name, self.folder.parent)]
        self._inputs: Inputs = sort_files(files, name)
        self._split_lists_pairs = bool(self._split and self._inputs.checkins)
        self._inputs.checkins = self._inputs.checkins or list(self._split.values())
        if not self._inputs.checkins:
            raise UserError("None of these files holds check-ins: they are POI tables or friendships.")
        refuse_repeats(self._inputs.checkins)

    def open(self, pois: Given | None, friends: Given | None) -> None:
        inputs = self._inputs
        self._tables = [open_checkins(source, self.reading, self.columns) for source in inputs.checkins]
        refuse_past_limit("The input", sum(table.size for table in self._tables), self.reading.max_gigabytes)
        layouts = [choose_layout(table, self.format, self.columns) for table in self._tables]
        self.layout: Layout = layouts[0]
        for table, layout in zip(self._tables, layouts, strict=True):
            if layout is not self.layout:
                raise UserError(
                    f"{self._tables[0].label} is in the {self.layout.name} layout, but {table.label} is not. "
                    "Check-in files must be alike; give other files with --pois, --friends, --train, --valid or --test."
                )
        if self._split_lists_pairs and self.layout is not VLDB17:
            raise UserError("Give the check-ins either as FILE, or as --train, --valid and --test; not as both.")
        found = {kind: inputs.companion(kind, self.layout) for kind in ("pois", "categories", "friends")}
        self._pois = found["pois"] if pois is None else one_source(pois)
        self._friends = found["friends"] if friends is None else one_source(friends)
        self._categories = found["categories"]
        if self.poi_columns and self._pois is None:
            raise UserError("--poi_columns describes the POI table. Give one with --pois.")
        self.notes += table_notes(self.layout, self._tables[0])
        self.remarks += [f"{file} was not used. Give it with --pois or --friends." for file in inputs.companions]
        others = [source for source in (self._pois, self._categories, self._friends) if source is not None]
        self.remarks += [f"Also read: {source}." for source in others if isinstance(source, RawFile)]
        self._used = [*inputs.checkins, *others, *(self._split.values() if self._split_lists_pairs else ())]
        files = [source for source in self._used if isinstance(source, RawFile)]
        if inside := [file for file in files if file.path.resolve().is_relative_to(self.folder.resolve())]:
            raise UserError(f"{inside[0]} lies in {self.folder}, which would be replaced. Choose another --name.")
        self._recorded = [Input.of(file.path, file.member) for file in files]

    def read(self) -> tuple[RawRows, list[pd.DataFrame]]:
        columns, poi_tables = self.columns, []
        poi_table = None
        if self._pois is not None:
            poi_table = companions.open_pois(
                self._pois, self._other_reading(self._pois), {**columns, **self.poi_columns}
            )
            columns, poi_columns = _share_columns(columns, self._tables[0], poi_table)
        self._roles = [checkin_roles(table, self.layout, columns, ["user", "poi", "time"]) for table in self._tables]
        if poi_table is not None:
            need_coordinates = not all(map(has_coordinates, self._roles))
            poi_tables.append(companions.read_pois(poi_table, {**poi_columns, **self.poi_columns}, need_coordinates))
        for table, roles in zip(self._tables, self._roles, strict=True) if poi_table is None else ():
            require_roles(table, roles, ["latitude", "longitude"], "--columns", ", or give a table of POIs with --pois")
        if self._categories is not None:
            poi_tables.append(companions.read_categories(self._categories, self._other_reading(self._categories)))
            self.remarks.append("A POI with several categories was given the first.")
        rows = read_checkins(self._tables, self._roles, self.layout)
        if rows.cells.empty:
            raise UserError(f"{self._tables[0].label} has a header but no check-ins.")
        return rows, poi_tables

    def _other_reading(self, source: Source) -> Reading:
        """--sheet is about the check-ins."""
        return replace(self.reading, sheet=None)

    def source(self, cut: Cut) -> str:
        """The named dataset, if these are its files and all of them; else the layout."""
        name, (first, *others) = self.folder.name, self._inputs.checkins
        dataset = DATASETS.get(name)
        if dataset is None:
            return self.layout.name
        plain = not (others or str(cut) or self.columns) and dataset.layout == self.layout.name
        if not (plain and isinstance(first, RawFile) and pick_upstream(name, [first])):
            self.remarks.append(f"This is not the named dataset {name}, so that dataset's properties won't apply.")
            return self.layout.name
        if not is_as_published(dataset, first):
            self.notes.append(f"{first.name} differs from the published {dataset.member}.")
        return name

    def add_split(self, data: CheckinData) -> CheckinData:
        if not self._split:
            return data
        if self._split_lists_pairs:
            pairs = {part: companions.read_visited_pairs(file, self.reading) for part, file in self._split.items()}
            parts = parts_by_pair(data.checkins, pairs)
        else:
            parts = parts_by_file(data.checkins, list(self._split))
        column, notes = finish_split(data.checkins, parts, "valid" in self._split)
        self.notes += notes
        return replace(data, checkins=data.checkins.assign(part=column))

    def add_friends(self, data: CheckinData) -> CheckinData:
        if self._friends is None:
            return data
        users = data.checkins["user"].cat.categories
        friends, left_out = companions.read_friends(self._friends, self._other_reading(self._friends), users)
        if left_out:
            self.remarks.append(f"Friendships left out as repeated, or not between two of these users: {left_out:,}.")
        return replace(data, friends=friends if len(friends) else None)

    def write(self, data: CheckinData, rejects: Rejects, source: str) -> Summary:
        folder, rejected = self.folder, rejects.counts()
        listing = f"{folder.name}.rejected.csv"
        origins = [read_manifest(Path(recorded.path).parent) for recorded in self._recorded[:1]]
        origin = origins[0] if origins and self.layout.name == "recbole" else None
        manifest = Manifest(
            source=source,
            simulated=bool(origin and origin.simulated),
            calendar=self.layout.calendar and (origin is None or origin.calendar),
            notes=list(dict.fromkeys([*(origin.notes if origin else []), *self.notes])),
            inputs=self._recorded,
        )
        write_atomic(data, folder, manifest, {listing: rejects.as_csv()} if rejected else {})
        folder.with_name(listing).unlink(missing_ok=True)  # Left by an attempt that stopped.
        header = self._tables[0].header
        revisit_share, exact_repeats = repeats_in(data)
        return Summary(
            name=folder.name,
            folder=folder,
            format=self.layout.name,
            columns={role: header[self._roles[0][role]] for role in CHECKIN_NAMES if header and role in self._roles[0]},
            rows_read=len(rejects.usable),
            rows_kept=len(data.checkins),
            rejected=rejected,
            rejected_file=folder / listing if rejected else None,
            users=len(data.checkins["user"].cat.categories),
            pois=len(data.pois),
            friendships=None if data.friends is None else len(data.friends),
            period=period_of(data) if manifest.calendar else None,
            extent=extent_of(data),
            revisit_share=revisit_share,
            exact_repeats=exact_repeats,
            parts=data.checkins["part"].value_counts(sort=False).to_dict() if "part" in data.checkins else {},
            notes=[*manifest.notes, *self.remarks],
        )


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
