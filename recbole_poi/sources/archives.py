"""Raw files as bytes: plain, gzipped or inside a zip, and never past the size limit."""

import gzip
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

    def unpacked_size(self, stop_after: int) -> int:
        """Its size in bytes once unpacked, or some figure above `stop_after` as soon as it is known to be larger."""
        with self.open() as stream:
            if self.member is None:
                size = self.path.stat().st_size
            else:
                with zipfile.ZipFile(self.path) as archive:
                    size = archive.getinfo(self.member).file_size
            if size > stop_after or not isinstance(stream, gzip.GzipFile):
                return size
            # The last bytes of a truncated file are noise, which deflate's best ratio mostly rules out.
            stated = _gzip_trailer_size(self.path) if self.member is None else 0
            if stated > stop_after and 20 * size < stated <= 1032 * size:
                return stated
            # The trailer counts only the last gzip member, and modulo 4 GB.
            size = 0
            while size <= stop_after and (block := stream.read(_BLOCK)):
                size += len(block)
            return size


def refuse_past_limit(label: object, size: float, max_gigabytes: float) -> None:
    if size > max_gigabytes * 1e9:
        raise UserError(
            f"{label} comes to more than the limit of {max_gigabytes:g} GB, unpacked. Convert a part of it, or raise "
            "--max_gigabytes if you have about eight times as much memory."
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


def _gzip_trailer_size(path: Path) -> int:
    with path.open("rb") as stream:
        stream.seek(max(0, path.stat().st_size - 4))
        return int.from_bytes(stream.read(), "little")
