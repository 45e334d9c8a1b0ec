"""A named dataset's upstream file: found among the user's files, or downloaded."""

import hashlib
import logging
import sys
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from recbole_poi.errors import UserError
from recbole_poi.sources.archives import RawFile, expand, is_archive
from recbole_poi.sources.catalogue import DATASETS, Download, NamedDataset
from recbole_poi.sources.checkins import open_checkins
from recbole_poi.sources.layouts import choose_layout
from recbole_poi.sources.tables import Reading

log = logging.getLogger(__name__)

DOWNLOAD_FOLDER = ".downloads"
TIMEOUT_SECONDS = 10


def pick_upstream(name: str, files: Iterable[RawFile]) -> RawFile | None:
    """The file among `files` that bears the name of this dataset's upstream file."""
    member = PurePosixPath(DATASETS[name].member.lower())
    others = {PurePosixPath(dataset.member.lower()).parent.name for dataset in DATASETS.values()} - {member.parent.name}
    # SNAP's archive is loc-gowalla_totalCheckins.txt.gz and unpacks as Gowalla_totalCheckins.txt; Kaggle's end in .csv.
    stem = member.stem.removeprefix("loc-")
    named = [file for file in files if file.name.lower().removeprefix("loc-") in (f"{stem}.txt", f"{stem}.csv")]
    folders = {file: Path(str(file)).absolute().parent.name.lower() for file in named}
    in_place = [file for file in named if folders[file] == member.parent.name]
    loose = [file for file in named if folders[file] not in others - {""}]
    if in_place or not member.parent.name:
        return next(iter(in_place or named), None)
    return loose[0] if len(loose) == 1 else None


def find_upstream(name: str, raw_path: Path) -> RawFile:
    """The dataset's file at or under `raw_path`: plain, gzipped or in a zip."""
    files = expand(raw_path)
    found = pick_upstream(name, files)
    for archive in (file.path for file in files if file.member is None and file.name.endswith(".zip")):
        found = found or pick_upstream(name, expand(archive))
    if found is None:
        raise UserError(
            f"--raw_path={raw_path} holds no {DATASETS[name].member}, plain, gzipped or in a zip, which {name} is made "
            "from. Leave --raw_path out to download it, or convert other files with `recbole-poi convert`."
        )
    return found


def is_as_published(dataset: NamedDataset, file: RawFile) -> bool:
    """False only where the published file's checksum is known, and this file's differs."""
    if dataset.member_sha256 is None:
        return True
    digest = hashlib.sha256()
    with file.open() as stream:
        while block := stream.read(1 << 20):
            digest.update(block)
    return digest.hexdigest() == dataset.member_sha256


def download(name: str, data_path: Path) -> RawFile:
    """The dataset's file, from an earlier download or from the first address that serves it."""
    dataset, folder = DATASETS[name], data_path / DOWNLOAD_FOLDER
    failures = []
    for source in sorted(dataset.downloads, key=lambda source: not (folder / source.file_name).exists()):
        try:
            return _fetch(name, source, folder)
        except (OSError, ValueError, UserError) as error:  # pooch reports a wrong checksum as a ValueError.
            failures.append(f"  {source.url}: {_reason(error)}")
    first = dataset.downloads[0]
    raise UserError(
        "\n".join([f"Could not download {name}:", *failures])
        + f"\nFetch {first.file_name} from {first.url} and put it in {folder}, or name its folder with --raw_path. "
        "To try the package without a download, use --dataset=demo."
    )


def _fetch(name: str, source: Download, folder: Path) -> RawFile:
    import pooch

    dataset, path = DATASETS[name], folder / source.file_name
    fresh = not path.exists()
    if fresh:
        log.info("Downloading %s", source.url)
    pooch.get_logger().setLevel(logging.WARNING)
    downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=TIMEOUT_SECONDS, chunk_size=1 << 16)
    pooch.retrieve(source.url, source.checksum, fname=path.name, path=path.parent, downloader=downloader)
    try:
        file = pick_upstream(name, expand(path)) if is_archive(path) else RawFile(path)
        if file is None:
            raise UserError(f"{path} holds no {dataset.member}")
        # Without a checksum, only the content tells the data from an error page.
        if choose_layout(open_checkins(file, Reading(), {}), None, {}).name != dataset.layout:
            raise UserError(f"{file} is not in the {dataset.layout} layout")
        if not is_as_published(dataset, file):
            raise UserError(f"{file} doesn't have the published checksum")
    except UserError:
        if fresh:
            path.unlink()
        raise
    return file


def _reason(error: Exception) -> str:
    import requests

    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"the server answered {error.response.status_code}"
    if isinstance(error, requests.Timeout):
        return f"no answer in {TIMEOUT_SECONDS} s"
    if isinstance(error, requests.RequestException):
        return "no connection, or it broke off"
    return "the file doesn't have the published checksum" if "hash" in str(error) else str(error)
