"""Check-in tables -> RecBole's atomic files."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from recbole_poi.files import whole_folder
from recbole_poi.sources.ids import escape
from recbole_poi.sources.manifest import Manifest, file_sha256, manifest_path

PARTS = ("train", "valid", "test")

_INTER_FIELDS = {
    "user": "user_id:token",
    "poi": "item_id:token",
    "timestamp": "timestamp:float",
    "utc_offset": "utc_offset:float",
    "rating": "rating:float",
}
_ITEM_FIELDS = {
    "poi": "item_id:token",
    "latitude": "latitude:float",
    "longitude": "longitude:float",
    "category": "category:token",
    "name": "name:token",
    "visibility": "visibility:token",
}
_NET_FIELDS = {"source": "source_id:token", "target": "target_id:token"}


@dataclass(frozen=True)
class CheckinData:
    """A dataset in memory. Ids are the data's own, as text or as categoricals of text."""

    checkins: pd.DataFrame
    """user, poi, timestamp (UTC seconds); where known utc_offset (minutes), rating, and part (one of PARTS)."""
    pois: pd.DataFrame
    """poi, latitude, longitude; where known category, name and visibility."""
    friends: pd.DataFrame | None = None
    """source, target."""


def write_atomic(data: CheckinData, folder: Path, manifest: Manifest, extras: Mapping[str, bytes] = {}) -> None:
    """Replace `folder`, whole or not at all, by the dataset named after it. `extras` are further files, by name."""
    name = folder.name
    with whole_folder(folder) as draft:
        _write_table(data.checkins, _INTER_FIELDS, draft / f"{name}.inter")
        _write_table(data.pois, _ITEM_FIELDS, draft / f"{name}.item")
        if data.friends is not None:
            _write_table(data.friends, _NET_FIELDS, draft / f"{name}.net")
        for part in PARTS if "part" in data.checkins else ():
            rows = data.checkins[data.checkins["part"] == part]
            _write_table(rows, _INTER_FIELDS, draft / f"{name}.{part}.inter")
        for file_name, content in extras.items():
            (draft / file_name).write_bytes(content)
        files = {path.name: file_sha256(path) for path in sorted(draft.iterdir())}
        described = manifest.model_copy(update={"files": files}).model_dump_json(indent=2)
        (draft / manifest_path(folder).name).write_text(described + "\n", encoding="utf-8")


def _write_table(frame: pd.DataFrame, fields: Mapping[str, str], path: Path) -> None:
    columns = {
        field: _tokens(frame[column]) if field.endswith(":token") else pa.array(frame[column], from_pandas=True)
        for column, field in fields.items()
        if column in frame
    }
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    with path.open("wb") as stream:
        stream.write(("\t".join(columns) + "\n").encode())
        pyarrow.csv.write_csv(pa.table(columns), stream, options)


def _tokens(values: pd.Series) -> pa.Array:
    """Escape each distinct value once."""
    distinct = values.astype("category").cat
    escaped = pa.array(escape(distinct.categories.to_series().astype("string[pyarrow]")), pa.large_string())
    codes = distinct.codes.to_numpy()
    return escaped.take(pa.array(codes, mask=codes < 0))
