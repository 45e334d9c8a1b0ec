"""One table in many files, as Spark, Hive, DuckDB, Dask and data warehouses export it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from recbole_poi.core.errors import UserError
from recbole_poi.sources.archives import RawFile, refuse_past_limit
from recbole_poi.sources.layouts import Layout
from recbole_poi.sources.tables.base import HEAD_ROWS, FileOptions, InputTable, Positions

_MARKER = re.compile(r"_SUCCESS|_(common_)?metadata|_(started|committed)_\w+|.*\.crc|.*_\$folder\$|.*manifest")
_PART_NAME = re.compile(r"(?i)(?<![a-z])part[-_.]?\d|\d[-_.]part|^data_\d|(?<!\d)00\d{3}|[0-9a-f]{8}-?[0-9a-f]{4}")
_NUMBERING = re.compile(r"(?i)[0-9a-f]{8}[-0-9a-f]+|\d+")
_PARTITION = re.compile(r"(?P<column>\w+)=(?P<value>.*)")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_LOGS = ("_delta_log", "_spark_metadata")


@dataclass(frozen=True)
class Parts:
    folder: Path
    files: tuple[RawFile, ...]

    def __str__(self) -> str:
        return str(self.folder)

    @property
    def name(self) -> str:
        return self.folder.name

    def partition_of(self, file: RawFile) -> dict[str, str]:
        """The columns that its folders stand for, as `city=Lyon` does."""
        folders = Path(str(file)).parent.parts[max(0, len(self.folder.parts) - 1) :]
        found = filter(None, map(_PARTITION.fullmatch, folders))
        return {each["column"]: unquote(each["value"]).replace(_NO_VALUE, "") for each in found}


def is_marker(name: str) -> bool:
    return bool(_MARKER.fullmatch(name))


def is_part(name: str) -> bool:
    return bool(_PART_NAME.search(name))


def as_parts(folder: Path, files: Sequence[RawFile]) -> Parts | None:
    """If these, the folder's files, are named as a program names parts. `v1.csv` and `v2.csv` may be versions."""
    if any(_LOGS[0] in Path(str(file)).parts for file in files):
        raise UserError(f"{folder} is a Delta table, whose files also hold its deleted rows. Export it as Parquet.")
    data = [file for file in files if not is_marker(file.name) and _LOGS[1] not in Path(str(file)).parts]
    parts = Parts(folder, tuple(data))
    is_partitioned = bool(data) and all(map(parts.partition_of, data))
    tables = {tuple(name for name in Path(str(file)).parent.parts if "=" not in name) for file in data}
    if len(tables) != 1 or (len(data) == 1 and not is_partitioned):
        return None
    alike = len({_NUMBERING.sub("", file.name) for file in data}) == 1
    is_marked = any(file.name == "_SUCCESS" for file in files)
    numbered = all(is_part(file.name) for file in data)
    return parts if (alike and (numbered or is_partitioned)) or (is_marked and numbered) else None


def pooled_table(parts: Parts, reading: FileOptions, open_part: Callable[[RawFile], InputTable]) -> InputTable:
    """Columns are matched by name, and one that a part lacks is empty there."""
    sizes = [file.checked_size(reading.max_gigabytes) for file in parts.files]
    refuse_past_limit(parts, sum(sizes), reading.max_gigabytes)
    tables = [open_part(file) for file, size in zip(parts.files, sizes, strict=True) if size]
    if not tables:
        raise UserError(f"The files of {parts} are empty.")
    files = tuple(table.files[0] for table in tables)
    partitions = [parts.partition_of(file) for file in files]
    first = tables[0]
    for table in tables:
        if not _are_alike(first, table):
            raise UserError(f"{first.label} and {table.label} have different columns. Name the files that you mean.")
    own_names = [table.header or [str(at + 1) for at in range(table.width)] for table in tables]
    names = list(dict.fromkeys(name for some in (*own_names, *partitions) for name in some))

    def blocks(positions: Positions, layout: Layout) -> Iterator[pa.Table]:
        for number, (table, own, partition) in enumerate(zip(tables, own_names, partitions, strict=True)):
            present = {role: own.index(names[at]) for role, at in positions.items() if names[at] in own}
            for block in table.raw_blocks(present or {"any": 0}, layout):
                columns = {
                    role: block[role] if role in present else _constant(partition.get(names[at], ""), len(block))
                    for role, at in positions.items()
                }
                about = {"line": block["line"], "ragged": block["ragged"], "part": np.full(len(block), number)}
                yield pa.table(columns | about)

    sample = [
        [(partition | dict(zip(own, row, strict=True))).get(name, "") for name in names]
        for table, own, partition in zip(tables, own_names, partitions, strict=True)
        for row in table.sample[: max(1, HEAD_ROWS // len(tables))]
    ]
    header = names if first.header else None
    whole = replace(first, label=str(parts), header=header, sample=sample, raw_blocks=blocks)
    return replace(whole, size=sum(sizes), parts=files)


def _are_alike(first: InputTable, other: InputTable) -> bool:
    if first.header and other.header:
        return len(set(first.header) & set(other.header)) > min(first.width, other.width) / 2
    return first.header == other.header and first.width == other.width


def _constant(text: str, size: int) -> pa.Array:
    return pa.repeat(pa.scalar(text, pa.large_string()), size)
