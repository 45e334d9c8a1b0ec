"""NAME.json: where a folder of atomic files came from, and what a run should know about it."""

import hashlib
import json
from pathlib import Path

from pydantic import BaseModel, ValidationError

from recbole_poi.errors import UserError

FORMAT_VERSION = 1


class Input(BaseModel):
    """A raw file as it was when it was converted."""

    path: str
    member: str | None = None
    size: int
    modified_ns: int
    sha256: str

    @classmethod
    def of(cls, path: Path, member: str | None = None) -> "Input":
        stat = path.stat()
        return cls(
            path=str(path.resolve()),
            member=member,
            size=stat.st_size,
            modified_ns=stat.st_mtime_ns,
            sha256=file_sha256(path),
        )

    def has_changed(self) -> bool:
        """Whether the file is still there, with other content."""
        path = Path(self.path)
        if not path.is_file():
            return False
        stat = path.stat()
        return (stat.st_size, stat.st_mtime_ns) != (self.size, self.modified_ns) and file_sha256(path) != self.sha256


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    source: str
    """The named dataset that this is, or else the layout that it was read from."""
    simulated: bool = False
    calendar: bool = True
    """False where days are labels, so that timestamps order a user's check-ins but name no date."""
    notes: list[str] = []
    """Sentences for a run's summary of the dataset."""
    inputs: list[Input] = []
    simulation: dict[str, int] = {}
    files: dict[str, str] = {}
    """SHA-256 of each file written, to tell later whether somebody has edited the folder."""


def file_sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def manifest_path(folder: Path) -> Path:
    return folder / f"{folder.name}.json"


def read_manifest(folder: Path) -> Manifest | None:
    """The folder's manifest, or None for atomic files made elsewhere."""
    path = manifest_path(folder)
    if not path.is_file():
        return None
    damaged = f"{path} is damaged. Convert the dataset again, with --force."
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(damaged) from error
    if not isinstance(content, dict) or "format_version" not in content:
        return None  # Another tool's file of the same name.
    version = content["format_version"]
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise UserError(
            f"{path} has format version {version}, and this recbole-poi reads up to {FORMAT_VERSION}. "
            "Upgrade recbole-poi, or convert the dataset again with --force."
        )
    try:
        return Manifest.model_validate(content)
    except ValidationError as error:
        raise UserError(damaged) from error


def handmade_files(folder: Path) -> list[str]:
    """Names of the files in `folder` that the converter did not write, or that were edited since."""
    if not folder.exists():
        return []
    manifest = read_manifest(folder)
    written = manifest.files if manifest else {}
    ignored = {".DS_Store", "Thumbs.db"} | ({manifest_path(folder).name} if manifest else set())
    return sorted(
        path.name
        for path in folder.iterdir()
        if path.name not in ignored and not (path.name in written and file_sha256(path) == written[path.name])
    )
