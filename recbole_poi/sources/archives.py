"""Raw files as bytes: plain, gzipped or inside a zip, and never past the size limit."""

import gzip
import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, cast

from recbole_poi.errors import UserError, did_you_mean

MAX_GIGABYTES = 2.0

GZIP_MAGIC = b"\x1f\x8b"
ZIP_MAGIC = b"PK\x03\x04"
_BLOCK = 1 << 22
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
        return PurePosixPath(self.member or self.path.name).name.removesuffix(".gz")

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The unpacked content."""
        try:
            with ExitStack() as stack:
                stream = self._open_packed(stack)
                if _starts_with(stream, GZIP_MAGIC):
                    stream = cast(IO[bytes], stack.enter_context(gzip.GzipFile(fileobj=stream)))
                yield stream
        except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
            raise UserError(f"{self} is damaged or cut short ({error}). Fetch or save it again.") from error
        except OSError as error:
            raise UserError(f"Can't read {self}: {error.strerror or error}.") from error

    def _open_packed(self, stack: ExitStack) -> IO[bytes]:
        if self.member is None:
            return stack.enter_context(self.path.open("rb"))
        archive = stack.enter_context(zipfile.ZipFile(self.path))
        try:
            return stack.enter_context(archive.open(self.member))
        except (KeyError, RuntimeError) as error:  # Gone, encrypted, or packed by a method that Python lacks.
            raise UserError(f"Can't read {self}: {error}. Unpack the archive first.") from error

    def first_bytes(self, count: int) -> bytes:
        with self.open() as stream:
            return stream.read(count)

    def siblings(self) -> list["RawFile"]:
        """The files in the same folder, on disk or in the archive."""
        if self.member is None:
            return [RawFile(path) for path in sorted(self.path.parent.iterdir()) if path.is_file()]
        folder = PurePosixPath(self.member).parent
        return [file for file in _members(self.path) if PurePosixPath(str(file.member)).parent == folder]

    def checked_size(self, max_gigabytes: float) -> int:
        """Its size in bytes once unpacked. Unpacking stops as soon as a limit is passed."""
        size = packed = self.path.stat().st_size if self.path.exists() else 0
        with self.open() as stream:
            if self.member is not None or isinstance(stream, gzip.GzipFile):
                size = 0
                while block := stream.read(_BLOCK):
                    refuse_past_limit(self, size := size + len(block), max_gigabytes, packed)
        refuse_past_limit(self, size, max_gigabytes)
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
            files = [RawFile(file) for file in sorted(path.rglob("*")) if file.is_file()]
            return [file for file in files if not _is_clutter(file.path.relative_to(path).parts)]
        if path.is_file():
            return _members(path) if is_archive(path) else [RawFile(path)]
        if path.exists():
            raise UserError(f"{path} is a pipe or a device, which can't be read twice. Save it to a file first.")
        archive = next((parent for parent in path.parents if parent.is_file() and is_archive(parent)), None)
        options = [str(file) for file in _members(archive)] if archive else [str(p) for p in path.parent.glob("*")]
    except OSError as error:
        raise UserError(f"Can't read {path}: {error.strerror or error}.") from error
    if archive and (inside := [file for file in _members(archive) if Path(str(file)).is_relative_to(path)]):
        return inside
    if "://" in str(given):
        raise UserError(f"{given} is an address. Download the file, and give its path.")
    raise UserError(f"{path} does not exist.{did_you_mean(path.name, (Path(option).name for option in options))}")


def is_archive(path: Path) -> bool:
    """Whether this is a zip of files, and not a workbook, which is also a zip."""
    if RawFile(path).first_bytes(len(ZIP_MAGIC)) != ZIP_MAGIC:
        return False
    with RawFile(path).open(), zipfile.ZipFile(path) as archive:
        return not {"[Content_Types].xml", "mimetype"} & set(archive.namelist())


def _members(path: Path) -> list[RawFile]:
    with RawFile(path).open(), zipfile.ZipFile(path) as archive:
        names = sorted(info.filename for info in archive.infolist() if not info.is_dir())
    return [RawFile(path, name) for name in names if not _is_clutter(PurePosixPath(name).parts)]


def _is_clutter(parts: tuple[str, ...]) -> bool:
    return any(part.startswith((".", "~$")) or part == "__MACOSX" for part in parts)


def _starts_with(stream: IO[bytes], magic: bytes) -> bool:
    found = stream.read(len(magic)) == magic
    stream.seek(0)
    return found
