"""Raw files as bytes: plain, gzipped or inside a zip, and never past the size limit."""

import gzip
import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recbole_poi.core.errors import UserError, did_you_mean

MAX_GIGABYTES = 2.0
ZIP_MAGIC = b"PK\x03\x04"
_GZIP_MAGIC = b"\x1f\x8b"
_BLOCK = 1 << 20
_MAX_RATIO = 100  # Check-ins pack to a third or a tenth.


@dataclass(frozen=True)
class RawFile:
    path: Path
    member: str | None = None
    """Its path inside the zip archive at `path`."""

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else str(self.path)

    @property
    def name(self) -> str:
        return Path(str(self)).name.removesuffix(".gz")

    @contextmanager
    def open(self) -> Iterator[Any]:
        """The unpacked content, as a binary stream."""
        try:
            packed: Any = zipfile.Path(self.path, self.member) if self.member else self.path
            with packed.open("rb") as stream:
                yield gzip.GzipFile(fileobj=stream) if stream.peek(2).startswith(_GZIP_MAGIC) else stream
        except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
            raise UserError(f"{self} is damaged or cut short ({error}). Fetch or save it again.") from error
        except (OSError, RuntimeError) as error:  # zipfile's, for a password or a method that it lacks
            raise UserError(f"Can't read {self}: {getattr(error, 'strerror', None) or error}.") from error

    def members(self) -> list["RawFile"]:
        """The files in this zip; itself, if it is none. A workbook is also a zip, but one file."""
        with self.open() as stream:
            names = zipfile.ZipFile(stream).namelist() if stream.read(len(ZIP_MAGIC)) == ZIP_MAGIC else []
        if not names or {"[Content_Types].xml", "mimetype"} & set(names):
            return [self]
        return [RawFile(self.path, name) for name in sorted(names) if name[-1] != "/" and not _is_clutter(Path(name))]

    def siblings(self) -> list["RawFile"]:
        """The files in the same folder, on disk or in the archive."""
        if self.member is None:
            return [RawFile(path) for path in sorted(self.path.parent.iterdir()) if path.is_file()]
        return [file for file in RawFile(self.path).members() if Path(str(file)).parent == Path(str(self)).parent]

    def checked_size(self, max_gigabytes: float) -> int:
        """Its size in bytes once unpacked. Unpacking stops as soon as a limit is passed."""
        with self.open() as stream:
            packed = self.path.stat().st_size
            size = 0 if self.member or isinstance(stream, gzip.GzipFile) else stream.seek(packed)
            refuse_past_limit(self, size, max_gigabytes)
            while block := stream.read(_BLOCK):
                refuse_past_limit(self, size := size + len(block), max_gigabytes, packed)
        return size


def refuse_past_limit(label: object, size: float, max_gigabytes: float, packed: float = math.inf) -> None:
    if size > max_gigabytes * 1e9:
        raise UserError(
            f"{label} comes to more than the limit of {max_gigabytes:g} GB, unpacked. Convert a part of it, or raise "
            "--max_gigabytes if you have about eight times as much memory."
        )
    if size > max(_BLOCK, _MAX_RATIO * packed):
        raise UserError(
            f"{label} unpacks to over {_MAX_RATIO} times its size, so it holds blank lines or one row over and over, "
            "and is no table of check-ins. If it is the right file, unpack it first, or save it as CSV."
        )


def expand(given: str | Path) -> list[RawFile]:
    """The files that a path stands for: itself, or those in a folder or zip. `a.zip/b` names a part of an archive."""
    path = Path(given).expanduser()
    try:
        if path.is_dir():
            files = (file for file in sorted(path.rglob("*")) if file.is_file())
            return [RawFile(file) for file in files if not _is_clutter(file.relative_to(path))]
        if path.is_file():
            return RawFile(path).members()
        if path.exists():
            raise UserError(f"{path} is a pipe or a device, which can't be read twice. Save it to a file first.")
        members = [file for parent in path.parents if parent.is_file() for file in RawFile(parent).members()]
        names = [Path(str(file)).name for file in members or path.parent.glob("*")]
    except OSError as error:
        raise UserError(f"Can't read {path}: {error.strerror or error}.") from error
    if inside := [file for file in members if Path(str(file)).is_relative_to(path)]:
        return inside
    if "://" in str(given):
        raise UserError(f"{given} is an address. Download the file, and give its path.")
    raise UserError(f"{path} does not exist.{did_you_mean(path.name, names)}")


def _is_clutter(path: Path) -> bool:
    return any(part.startswith((".", "~$")) or part in ("__MACOSX", "_temporary") for part in path.parts)
