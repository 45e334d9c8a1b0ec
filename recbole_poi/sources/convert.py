"""`recbole-poi convert`: check-in files or a DataFrame -> a folder of atomic files."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from recbole_poi.errors import UserError
from recbole_poi.files import WriteError, whole_file
from recbole_poi.privacy import PUBLIC
from recbole_poi.sources.archives import MAX_GIGABYTES
from recbole_poi.sources.atomic import write_atomic
from recbole_poi.sources.checkins import Checkins
from recbole_poi.sources.contents import Choices, Contents, check_format
from recbole_poi.sources.cuts import Cut, Moment
from recbole_poi.sources.inputs import Given, sort_inputs
from recbole_poi.sources.manifest import Input, Manifest, refuse_to_replace_handmade
from recbole_poi.sources.public.catalogue import DATASETS, MAX_REJECTED, is_as_published, pick_upstream
from recbole_poi.sources.public.downloads import download
from recbole_poi.sources.roles import CHECKIN_NAMES, COORDINATES, POI_NAMES, parse_columns
from recbole_poi.sources.rows import Rows
from recbole_poi.sources.summary import Summary
from recbole_poi.sources.tables import FileOptions
from recbole_poi.sources.zones import parse_zone
from recbole_poi.times import check_time_format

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
    if visibility is not None and visibility.lower() != PUBLIC:
        raise UserError(f"--visibility={visibility}: its only value is {PUBLIC}, for a --pois file of businesses.")
    cut = Cut(bbox, since=since, until=until)
    choices = Choices(
        FileOptions(encoding, sheet, max_gigabytes),
        check_format(format),
        parse_columns(columns, CHECKIN_NAMES),
        check_time_format(time_format),
        parse_zone(timezone),
        parse_columns(poi_columns, POI_NAMES, "--poi_columns"),
        poi_encoding,
        all_public=visibility is not None,
    )
    given = [] if files is None else files if isinstance(files, Sequence) and not isinstance(files, str) else [files]
    split = {"train": train, "valid": valid, "test": test}
    if not given and all(part is None for part in split.values()) and name in DATASETS and DATASETS[name].downloads:
        given = [download(name, folder.parent)]
    inputs = sort_inputs(given, {"pois": pois, "friends": friends}, split, name)
    contents = Contents(inputs, choices, ["user", "poi", "time", *COORDINATES])
    if cut.ends and not contents.layout.calendar:
        raise UserError("--since and --until need a calendar, and in this data days are only labels.")
    if inside := [file for file in contents.files if file.path.resolve().is_relative_to(folder.resolve())]:
        raise UserError(f"{inside[0]} lies in {folder}, which would be replaced. Choose another --name.")
    source = _source_name(contents, name, whole=not (str(cut) or choices.columns))
    recorded = [Input.of(file.path, file.member) for file in contents.files]

    checkins = Checkins(contents)
    rows, usual_limit = checkins.rows, DATASETS[source].max_rejected if source in DATASETS else MAX_REJECTED
    listing = folder.with_name(f"{name}.rejected.csv")
    _stop_if_too_many(rows, usual_limit if max_rejected is None else max_rejected, listing)
    data = checkins.dataset(cut)
    manifest = Manifest(
        source=source,
        simulated=bool(contents.origin and contents.origin.simulated),
        calendar=contents.layout.calendar,
        notes=list(dict.fromkeys(contents.notes)),
        inputs=recorded,
    )
    write_atomic(data, folder, manifest, {listing.name: rows.rejected_as_csv()} if rows.rejected() else {})
    listing.unlink(missing_ok=True)  # Left by an attempt that stopped.
    return Summary(data, contents, rows, folder, listing.name)


def _dataset_folder(data_path: str | os.PathLike[str], name: str, force: bool) -> Path:
    if not re.fullmatch(r"\w[\w .+-]{0,99}(?<![ .])", name):
        raise UserError(f"--name={name} can't name a folder. Use letters, digits, - and _, such as --name=my-city.")
    folder = Path(data_path).expanduser() / name
    if folder.is_symlink() or (folder.exists() and not folder.is_dir()):
        raise UserError(f"{folder} is a file or a link, not a dataset's folder. Choose another --name.")
    if not force:
        refuse_to_replace_handmade(folder, "Choose another --name, or replace the whole folder with --force.")
    return folder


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
    if dataset.friends and "friends" not in contents.companions:
        contents.notes.append(f"There are no friendships: {dataset.friends.file_name} wasn't beside the check-ins.")
    return name


def _stop_if_too_many(rows: Rows, max_share: float, listing: Path) -> None:
    rejected = sum(rows.rejected().values())
    if rejected < len(rows) and rejected / len(rows) <= max_share:
        return
    try:
        with whole_file(listing, private=True) as draft:
            draft.write_bytes(rows.rejected_as_csv())
        where = f"They are listed in {listing}."
    except WriteError as error:
        where = f"They could not be listed. {error}"
    causes = ", ".join(f"{count:,} {cause}" for cause, count in rows.rejected().items())
    override = f" To convert the rest, raise --max_rejected (now {max_share:g})." if rejected < len(rows) else ""
    raise UserError(
        f"{rejected:,} of {len(rows):,} rows ({rejected / len(rows):.1%}) can't be used, so nothing was converted: "
        f"{causes}.\n{where}{override}\n{rows.explain()}"
    )
