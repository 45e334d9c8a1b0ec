"""`recbole-poi convert`: check-in files or a DataFrame -> a folder of atomic files."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from recbole_poi.core.errors import UserError
from recbole_poi.sources.archives import RawFile
from recbole_poi.sources.atomic import write_atomic
from recbole_poi.sources.contents import Contents
from recbole_poi.sources.inputs import one_source
from recbole_poi.sources.kept import parse_kept
from recbole_poi.sources.manifest import Input, Manifest, refuse_to_replace_handmade
from recbole_poi.sources.public.catalogue import (
    DATASETS,
    MAX_REJECTED,
    NOT_AS_PUBLISHED,
    find_parts,
    is_as_published,
    pick_upstream,
    unpublished_parts,
)
from recbole_poi.sources.public.downloads import download
from recbole_poi.sources.reading import Files, Reading
from recbole_poi.sources.summary import Summary


def convert(
    files: Files = None,
    name: str = "",
    *,
    data_path: str | os.PathLike[str] = "dataset_atomic",
    force: bool = False,
    keep: str | Sequence[str] | None = None,
    **flags: Any,
) -> Summary:
    """Without files, a named dataset is downloaded. `keep` names further columns, and `flags` go to `Reading`."""
    folder = dataset_folder(data_path, name, force)
    reading = Reading(files, **flags)
    reading.choices = replace(reading.choices, kept=parse_kept(keep))
    if not reading.names_checkins and name in DATASETS and DATASETS[name].downloads:
        reading.files.append(download(name, folder.parent))
    _add_published_parts(reading, name)
    contents = reading.open(name, needs_times=False)
    if inside := [file for file in contents.files if file.path.resolve().is_relative_to(folder.resolve())]:
        raise UserError(f"{inside[0]} lies in {folder}, which would be replaced. Choose another --name.")
    source = _source_name(contents, name, whole=not (str(reading.cut) or reading.choices.columns))
    recorded = [Input.of(file.path, file.member) for file in contents.files]

    listing = folder.with_name(f"{name}.rejected.csv")
    data, rows = reading.read(contents, listing, DATASETS[source].max_rejected if source in DATASETS else MAX_REJECTED)
    if source in DATASETS and DATASETS[source].parts:
        contents.notes += unpublished_parts(name, contents.files[:3], data.checkins["part"].value_counts().to_dict())
    has_own_column = any(mark.rule.role == "closed" for table in contents.read_tables for mark in table.marks)
    if "closed" in data.pois and not (has_own_column or (data.pois["closed"] == "true").any()):
        del data.pois["closed"]  # That no place is deleted or inactive matters only to a store, which may reopen one.
    manifest = Manifest(
        source=source,
        simulated=contents.simulated,
        calendar=contents.layout.calendar,
        timed=contents.layout.timed,
        notes=list(dict.fromkeys(contents.notes)),
        inputs=recorded,
    )
    write_atomic(data, folder, manifest, {listing.name: rows.rejected_as_csv()} if rows.rejected() else {})
    listing.unlink(missing_ok=True)  # Left by an attempt that stopped.
    title = f"Converted {name} ({contents.layout.name} layout) to {folder}"
    return Summary(data, title, reading.choices.privacy, folder).of_files(contents, rows, folder / listing.name)


def dataset_folder(data_path: str | os.PathLike[str], name: str, force: bool) -> Path:
    if not re.fullmatch(r"\w[\w .+-]{0,99}(?<![ .])", name):
        raise UserError(f"--name={name} can't name a folder. Use letters, digits, - and _, such as --name=my-city.")
    folder = Path(data_path).expanduser() / name
    if folder.is_symlink() or (folder.exists() and not folder.is_dir()):
        raise UserError(f"{folder} is a file or a link, not a dataset's folder. Choose another --name.")
    if not force:
        refuse_to_replace_handmade(folder, "Choose another --name, or replace the whole folder with --force.")
    return folder


def _add_published_parts(reading: Reading, name: str) -> None:
    """A named dataset's training file, or its folder or archive, stands for all its parts."""
    alone = len(reading.files) == 1 and all(part is None for part in reading.split.values())
    if alone and name in DATASETS and DATASETS[name].parts:
        train = one_source(reading.files[0], name)
        if isinstance(train, RawFile) and pick_upstream(name, [train]):
            reading.files, reading.split = [], dict(find_parts(name, train))


def _source_name(contents: Contents, name: str, whole: bool) -> str:
    """The named dataset, if this is its upstream file and all of it; else the layout."""
    dataset = DATASETS.get(name)
    layout = contents.layout.name
    file = contents.tables[0].file
    if dataset is None:
        return layout
    whole = whole and (len(contents.inputs.split) == len(dataset.parts) if dataset.parts else len(contents.tables) == 1)
    if not (whole and dataset.layout == layout and file and pick_upstream(name, [file])):
        contents.remarks.append(f"This is not the named dataset {name}, so that dataset's properties won't apply.")
        return layout
    if not is_as_published(dataset, file):
        contents.notes.append(f"{NOT_AS_PUBLISHED}{file.name} differs from the published {dataset.member}.")
    if dataset.friends and "friends" not in contents.companions:
        contents.notes.append(f"There are no friendships: {dataset.friends.file_name} wasn't beside the check-ins.")
    return name
