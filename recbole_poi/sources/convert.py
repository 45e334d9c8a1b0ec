"""`recbole-poi convert`: check-in files or a DataFrame -> a folder of atomic files."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from recbole_poi.errors import UserError
from recbole_poi.files import WriteError, whole_file
from recbole_poi.privacy import HOMES, PUBLIC, private_places
from recbole_poi.sources import companions
from recbole_poi.sources.archives import MAX_GIGABYTES
from recbole_poi.sources.atomic import CheckinData, write_atomic
from recbole_poi.sources.catalogue import DATASETS, MAX_REJECTED
from recbole_poi.sources.cleaning import Cleaner, Clock
from recbole_poi.sources.columns import CHECKIN_NAMES, POI_NAMES, parse_columns
from recbole_poi.sources.contents import Choices, Contents, open_contents
from recbole_poi.sources.cuts import Cut, Moment
from recbole_poi.sources.inputs import Given, sort_inputs
from recbole_poi.sources.layouts import check_format
from recbole_poi.sources.manifest import Input, Manifest, handmade_files
from recbole_poi.sources.published_split import finish_split, parts_by_file, parts_by_pair
from recbole_poi.sources.rejects import Rejects, listing_name
from recbole_poi.sources.summary import Summary, summarise
from recbole_poi.sources.tables import Reading
from recbole_poi.sources.upstream import is_as_published, pick_upstream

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
    poi_encoding: str | None = None,
    visibility: str | None = None,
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
    clock = Clock.parse(time_format, timezone)
    choices = Choices(
        Reading(encoding, sheet, max_gigabytes),
        check_format(format),
        parse_columns(columns, CHECKIN_NAMES),
        parse_columns(poi_columns, POI_NAMES, "--poi_columns"),
        poi_encoding,
    )
    side_reading = replace(choices.reading, sheet=None)

    split = {"train": train, "valid": valid, "test": test}
    inputs = sort_inputs(files, {"pois": pois, "friends": friends}, split, folder)
    contents = open_contents(inputs, choices)
    _refuse_conflicts(contents, folder, cut, clock)
    source = _source_name(contents, name, whole=not (str(cut) or choices.columns))
    recorded = [Input.of(file.path, file.member) for file in contents.files]

    if visibility is not None and (visibility.lower() != PUBLIC or contents.pois is None):
        raise UserError(f"--visibility={PUBLIC} is the flag's only value, and is for a --pois file of businesses.")

    cleaner = Cleaner(contents, contents.read_poi_tables(side_reading), clock)
    usual_limit = DATASETS[source].max_rejected if source in DATASETS else MAX_REJECTED
    _stop_if_too_many(cleaner.rejects, usual_limit if max_rejected is None else max_rejected, folder)
    data = cleaner.build(cut)
    if visibility:
        data = _with_listed_places_public(data, cleaner.poi_tables[0]["poi"])
    data = _with_split(data, contents, list(inputs.split), side_reading)
    data = _with_friends(data, contents, side_reading)

    manifest = Manifest(
        source=source,
        simulated=bool(contents.origin and contents.origin.simulated),
        calendar=contents.layout.calendar,
        notes=list(dict.fromkeys(contents.notes)),
        inputs=recorded,
    )
    rejected = cleaner.rejects.counts()
    write_atomic(data, folder, manifest, {listing_name(folder): cleaner.rejects.as_csv()} if rejected else {})
    folder.with_name(listing_name(folder)).unlink(missing_ok=True)  # Left by an attempt that stopped.
    return summarise(data, folder, contents, cleaner.rejects)


def read_frame(frame: pd.DataFrame, columns: Mapping[str, str]) -> tuple[CheckinData, Manifest]:
    """What `convert` would write for a DataFrame, whose coordinates are optional."""
    choices = Choices(Reading(), None, columns, {}, None)
    contents = open_contents(sort_inputs(frame, {}, {}, Path()), choices, need_coordinates=False)
    cleaner = Cleaner(contents, [], Clock())
    rejected = sum(cleaner.rejects.counts().values())
    if rejected > MAX_REJECTED * len(cleaner.rejects.usable):
        raise UserError(f"{rejected:,} of {len(frame):,} rows can't be used. {cleaner.rejects.explain()}")
    data = cleaner.build(Cut())
    left_out = [f"Rows left out as unusable, which `convert` would list: {rejected:,}."] if rejected else []
    return data, Manifest(source=contents.layout.name, notes=contents.notes + left_out)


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


def _refuse_conflicts(contents: Contents, folder: Path, cut: Cut, clock: Clock) -> None:
    layout = contents.layout
    if not layout.calendar and (cut.since or cut.until):
        raise UserError("--since and --until need a calendar, and in this data days are only labels.")
    if layout.own_times and (clock.time_format or clock.timezone):
        raise UserError(f"The {layout.name} layout fixes its times. To read them otherwise, add --format=table.")
    for file in contents.files:
        if file.path.resolve().is_relative_to(folder.resolve()):
            raise UserError(f"{file} lies in {folder}, which would be replaced. Choose another --name.")


def _source_name(contents: Contents, name: str, whole: bool) -> str:
    """The named dataset, if this is its upstream file and all of it; else the layout."""
    dataset, layout, file = DATASETS.get(name), contents.layout.name, contents.tables[0].file
    if dataset is None:
        return layout
    if not (whole and dataset.layout == layout and len(contents.tables) == 1 and file and pick_upstream(name, [file])):
        contents.remarks.append(f"This is not the named dataset {name}, so that dataset's properties won't apply.")
        return layout
    if not is_as_published(dataset, file):
        contents.notes.append(f"{file.name} differs from the published {dataset.member}.")
    return name


def _stop_if_too_many(rejects: Rejects, max_share: float, folder: Path) -> None:
    rows, rejected = len(rejects.usable), sum(rejects.counts().values())
    if rejected < rows and rejected / rows <= max_share:
        return
    listing = folder.with_name(listing_name(folder))
    try:
        with whole_file(listing, private=True) as draft:
            draft.write_bytes(rejects.as_csv())
        where = f"They are listed in {listing}."
    except WriteError as error:
        where = f"They could not be listed. {error}"
    causes = ", ".join(f"{count:,} {cause}" for cause, count in rejects.counts().items())
    override = f" To convert the rest, raise --max_rejected (now {max_share:g})." if rejected < rows else ""
    raise UserError(
        f"{rejected:,} of {rows:,} rows ({rejected / rows:.1%}) can't be used, so nothing was converted: {causes}.\n"
        f"{where}{override}\n{rejects.explain()}"
    )


def _with_listed_places_public(data: CheckinData, listed: pd.Series) -> CheckinData:
    pois = data.pois.reindex(columns=["category", "visibility"], fill_value="")
    businesses = data.pois["poi"].isin(listed) & ~private_places(pois, HOMES)
    return replace(data, pois=data.pois.assign(visibility=pois["visibility"].mask(businesses, PUBLIC)))


def _with_split(data: CheckinData, contents: Contents, given_parts: list[str], reading: Reading) -> CheckinData:
    if not given_parts:
        return data
    if contents.pair_split:
        pairs = {part: companions.read_visited_pairs(file, reading) for part, file in contents.pair_split.items()}
        parts = parts_by_pair(data.checkins, pairs)
    else:
        parts = parts_by_file(data.checkins, given_parts)
    column, notes = finish_split(data.checkins, parts, has_valid="valid" in given_parts)
    contents.notes += notes
    return replace(data, checkins=data.checkins.assign(part=column))


def _with_friends(data: CheckinData, contents: Contents, reading: Reading) -> CheckinData:
    if contents.friends is None:
        return data
    friends, left_out = companions.read_friends(contents.friends, reading, data.checkins["user"].cat.categories)
    if left_out:
        contents.remarks.append(f"Friendships left out as repeated, or not between two of these users: {left_out:,}.")
    return replace(data, friends=friends if len(friends) else None)
