"""Which import a check-in came from. A file is known again by its content, also once rows are added to its end."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pandas as pd
from sqlalchemy import Connection, delete, select

from recbole_poi.core.errors import UserError
from recbole_poi.sources.archives import RawFile
from recbole_poi.sources.contents import Contents
from recbole_poi.store.schema import imports
from recbole_poi.store.writing import Write

_BLOCK = 2**20
_DECIDING_ROLES = ("user", "poi", "time", "date", "utc_offset")


class Fingerprint(NamedTuple):
    digest: str
    size: int
    beginnings: frozenset[str]  # the digests of its first so many bytes, for the size of each file that was imported


def fingerprints(connection: Connection, contents: Contents) -> list[Fingerprint]:
    """One for each file, or DataFrame, of check-ins."""
    sizes = sorted(connection.scalars(select(imports.c.size).distinct()))
    sheet = contents.choices.reading.sheet or ""
    found = []
    for source, table in zip(contents.inputs.checkins, contents.tables, strict=True):
        if isinstance(source, pd.DataFrame):
            found.append(_fingerprint([_row_hashes(source)], "", sizes))
        found += [_fingerprint(_blocks(file), sheet, sizes) for file in table.files]
    return found


def _blocks(file: RawFile) -> Iterable[bytes]:
    with file.open() as stream:
        while block := stream.read(_BLOCK):
            yield block


def _row_hashes(frame: pd.DataFrame) -> bytes:
    frame = frame.reset_index(drop=frame.index.names == [None])
    try:
        return pd.util.hash_pandas_object(frame, index=False).to_numpy().tobytes()
    except TypeError:  # a cell holds a list or a dict
        return _row_hashes(frame.map(repr))


def _fingerprint(blocks: Iterable[bytes], sheet: str, sizes: Sequence[int]) -> Fingerprint:
    hashed, position, beginnings = hashlib.sha256(sheet.encode()), 0, set()
    ahead = sorted(sizes, reverse=True)
    for block in blocks:
        while ahead and ahead[-1] - position <= len(block):
            head, block = block[: ahead[-1] - position], block[ahead[-1] - position :]
            hashed.update(head)
            position = ahead.pop()
            beginnings.add(hashed.hexdigest())
        hashed.update(block)
        position += len(block)
    return Fingerprint(hashed.hexdigest(), position, frozenset({*beginnings, hashed.hexdigest()}))


def reading_of(contents: Contents) -> str:
    """The flags that decide who was where, and when. The other flags only choose rows, or describe them."""
    choices = contents.choices
    columns = ",".join(f"{role}:{choices.columns[role]}" for role in _DECIDING_ROLES if role in choices.columns)
    flags = {
        "format": choices.format,
        "columns": columns,
        "time_format": choices.time_format,
        "timezone": choices.timezone,
        "encoding": choices.reading.encoding,
        "missing": ",".join(choices.missing.words or ()),
        "exact_ids": choices.missing.exact_ids,
    }
    return json.dumps({name: str(value) for name, value in flags.items() if value})


class Provenance:
    """Of one import, within its write."""

    def __init__(self, write: Write, files: Sequence[Fingerprint], reading: str, replace: bool) -> None:
        self._write, self._files, self._reading, self.replace = write, files, reading, replace
        recorded = write.connection.execute(select(imports)).all()
        given = frozenset().union(*(file.beginnings for file in files))
        self._earlier = [row for row in recorded if row.digest in given]
        self.earlier_sources = {row.source for row in self._earlier}
        known = {row.digest for row in self._earlier}
        is_known = all(file.beginnings & known for file in files)
        self.source: int = max(self.earlier_sources) if files and is_known and not replace else write.number
        if replace and not self._earlier:
            raise UserError(
                "--replace swaps the check-ins of an earlier import of the same files, and the store has no record of "
                "one. Nothing was imported. If they were imported before schema 3, import them once more as you did "
                "then, which adds nothing but that record."
            )
        if replace and any(row.source in self.earlier_sources and row.digest not in given for row in recorded):
            raise UserError(
                "These files were imported together with others, or have grown since, and --replace swaps a whole "
                "import. Nothing was imported. Give all of its files, as they were last imported."
            )

    @property
    def shared(self) -> int:
        """How many check-ins of the earlier imports belong to others, or to the app, which had sent them before."""
        return sum({row.source: row.shared for row in self._earlier}.values())

    def record(self, new: int, shared: int) -> None:
        """Once the check-ins are stored: `new` ones, and `shared` ones that belong to others."""
        otherwise = [row.reading for row in self._earlier if row.reading != self._reading]
        if otherwise and new and not self.replace:
            raise UserError(
                f"This file was imported before, with {_as_flags(otherwise[0])}. With {_as_flags(self._reading)} it "
                f"would add {new:,} check-ins beside those. Nothing was imported. Add --replace to swap them, or give "
                "the same flags."
            )
        if self.replace:
            self._write.connection.execute(delete(imports).where(imports.c.source.in_(self.earlier_sources)))
        reading = otherwise[0] if otherwise and not self.replace else self._reading
        shared = 0 if self._earlier and not self.replace else shared
        self._write.insert_rows(
            imports, [(file.digest, file.size, self.source, reading, shared) for file in self._files]
        )


def _as_flags(reading: str) -> str:
    flags = " ".join(f"--{name}={value}" for name, value in json.loads(reading).items())
    return flags or "no flags for its times and ids"
