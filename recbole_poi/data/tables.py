"""A dataset's tables as they are read: from its atomic files, or from a DataFrame that stands for them."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from pandas.api.types import union_categoricals
from torch import Tensor

from recbole_poi.core.errors import UserError, did_you_mean
from recbole_poi.data.atomic import AtomicFile, read_atomic
from recbole_poi.data.protocol import (
    TEST,
    TRAIN,
    VALID,
)
from recbole_poi.settings.schema import RunSettings
from recbole_poi.sources.atomic import further_columns
from recbole_poi.sources.checkins import CheckinReader
from recbole_poi.sources.contents import Choices, Contents
from recbole_poi.sources.cuts import Cut
from recbole_poi.sources.inputs import Inputs
from recbole_poi.sources.kept import RESERVED, KeptColumn
from recbole_poi.sources.manifest import Manifest, read_manifest
from recbole_poi.sources.public.catalogue import MAX_REJECTED
from recbole_poi.sources.reading import ColumnChoice
from recbole_poi.sources.roles import CHECKIN_NAMES, parse_columns
from recbole_poi.sources.tags import TAGS, tags_of_table

log = logging.getLogger(__name__)

OFFSET_FIELDS = ("utc_offset", "timezone_offset")  # ours, and RecBole's Foursquare files'
_FIELD_KEYS = {
    "user": "USER_ID_FIELD",
    "poi": "ITEM_ID_FIELD",
    "time": "TIME_FIELD",
    "rating": "RATING_FIELD",
    "latitude": "LATITUDE_FIELD",
    "longitude": "LONGITUDE_FIELD",
    "category": "CATEGORY_FIELD",
}
DESCRIPTIONS = ("name", "visibility")
AVAILABILITY = ("closed", "opening_hours")
_FRAME_OPTIONS = "`run` takes --columns as columns=. For other options, give the DataFrame to recbole_poi.convert."


class FolderTables:
    """The atomic files of one dataset."""

    def __init__(self, folder: Path, settings: RunSettings) -> None:
        self.folder = folder
        self.settings = settings
        self.manifest = read_manifest(folder)
        self.escaped = self.manifest is not None
        self.coordinates = [settings.LATITUDE_FIELD, settings.LONGITUDE_FIELD]

    def path(self, suffix: str) -> Path:
        return self.folder / f"{self.folder.name}.{suffix}"

    def checkins(self) -> tuple[AtomicFile, np.ndarray | None]:
        """All check-ins, and under `split: given` the part of each."""
        if self.settings.split != "given":
            return self._inter("inter"), None
        names = self.settings.benchmark_filename or ["train", "valid", "test"]
        if not self.settings.benchmark_filename and not self.path("valid.inter").exists():
            names = ["train", "test"]
        if not self.path(f"{names[0]}.inter").exists():
            raise UserError(
                f"split: given needs {self.path(f'{names[0]}.inter')}. "
                "Make it with `recbole-poi convert --train --valid --test`, or set benchmark_filename."
            )
        files = [self._inter(f"{name}.inter") for name in names]
        for file in files:
            if file.types != files[0].types:
                raise UserError(f"{file.path} and {files[0].path} have different columns.")
        rows = {
            field: np.concatenate(columns) if kind == "float" else union_categoricals(columns)
            for field, kind in files[0].types.items()
            for columns in [[file.rows[field] for file in files]]
        }
        labels = np.array([TRAIN, VALID, TEST] if len(files) == 3 else [TRAIN, TEST], dtype=np.int8)
        return replace(files[0], rows=pd.DataFrame(rows)), labels.repeat([len(file.rows) for file in files])

    def _inter(self, suffix: str) -> AtomicFile:
        settings = self.settings
        ids = [settings.USER_ID_FIELD, settings.ITEM_ID_FIELD]
        numbers = [settings.TIME_FIELD, settings.RATING_FIELD, *OFFSET_FIELDS, *self.coordinates]
        if timeless := self.manifest and not self.manifest.timed:
            numbers.append("count")
        file = read_atomic(self.path(suffix), "inter", settings, self.escaped, [*ids, "session"], filter(None, numbers))
        if timeless:
            file.as_checkins_without_times(settings.TIME_FIELD)
        for key in ("USER_ID_FIELD", "ITEM_ID_FIELD", "TIME_FIELD"):
            file.require(getattr(settings, key), key)
        if self.manifest is None:
            file.count_in_seconds(settings.TIME_FIELD)
        return file

    def side(self, source: str, id_field: str) -> AtomicFile | None:
        """The .item or .user file, indexed by id. As in RecBole, an id's first row counts."""
        if not self.path(source).exists():
            return None
        is_item = source == "item"
        text = [self.settings.CATEGORY_FIELD, *DESCRIPTIONS, *AVAILABILITY] if is_item else []
        numbers = self.coordinates if is_item else []
        file = read_atomic(self.path(source), source, self.settings, self.escaped, [id_field, *text], numbers)
        file.require(id_field, f"{source.upper()}_ID_FIELD")
        file.rows = file.rows.astype({id_field: "str"}).drop_duplicates(id_field).set_index(id_field)
        return file

    def tags(self, items: AtomicFile) -> pd.Series | None:
        """By POI id, for serving: a column `tags`, and in the converter's own files every column that it kept."""
        settings = self.settings
        usual = {*RESERVED, *(getattr(settings, key) for key in _FIELD_KEYS.values())}
        if not (kept := [name for name in items.header if name == TAGS or (self.escaped and name not in usual)]):
            return None
        ids = settings.ITEM_ID_FIELD
        rows = read_atomic(items.path, "tags", settings, self.escaped, [ids, *kept]).rows
        rows = rows.astype("str").drop_duplicates(ids).set_index(ids)
        return pd.Series(tags_of_table(rows[kept]), rows.index)

    def friendships(self, user_ids: pd.Index) -> Tensor:
        if not self.path("net").exists():
            return torch.zeros(0, 2, dtype=torch.long)
        ends = ["source_id", "target_id"]
        file = read_atomic(self.path("net"), "net", self.settings, self.escaped, ends)
        if not set(ends) <= set(file.rows):
            raise UserError(f"{file.path} needs the columns source_id:token and target_id:token.")
        one, other = (user_ids.get_indexer(file.rows[end].astype("str")).astype(np.int64) for end in ends)
        known = (one > 0) & (other > 0) & (one != other)
        keys = np.union1d(one[known] * len(user_ids) + other[known], other[known] * len(user_ids) + one[known])
        return torch.from_numpy(np.stack(np.divmod(keys, len(user_ids)), axis=1))


class FrameTables:
    """A DataFrame's check-ins, as the atomic files that they would be converted to."""

    def __init__(self, frame: pd.DataFrame, settings: RunSettings, columns: ColumnChoice | None) -> None:
        if settings.split == "given":
            raise UserError("split: given needs the files of `recbole-poi convert --train --test`, not a DataFrame.")
        fields = {role: getattr(settings, key) for role, key in _FIELD_KEYS.items()}
        present = [None, *frame.columns, *frame.index.names]  # a key set to None leaves its role unfilled
        named = {role: field or "" for role, field in fields.items() if field in present}
        chosen = parse_columns(columns, CHECKIN_NAMES, "columns")
        named = {role: field for role, field in named.items() if not field or field not in chosen.values()}
        named |= chosen
        choices = Choices(columns=named, kept=_asked_for(frame, settings))
        try:
            contents = Contents(Inputs([frame]), choices, ["user", "poi", "time"])
            rows = (checkins := CheckinReader(contents)).rows
            if (rejected := sum(rows.rejected().values())) > MAX_REJECTED * len(rows):
                raise UserError(f"{rejected:,} of {len(rows):,} rows can't be used. {rows.explain()}")
            self._data = checkins.dataset(Cut())
        except UserError as error:
            raise UserError(f"{error}\n{_FRAME_OPTIONS}") from error
        left_out = [f"Rows left out as unusable, which `convert` would list: {rejected:,}."] if rejected else []
        self.manifest = Manifest(
            source=contents.layout.name, simulated=contents.simulated, notes=contents.notes + left_out
        )
        self._fields = fields | {"timestamp": settings.TIME_FIELD}
        self.folder = Path("checkins")

    def checkins(self) -> tuple[AtomicFile, None]:
        rows = self._data.checkins
        ids = {
            role: rows[role].cat.rename_categories(rows[role].cat.categories.astype("str")) for role in ("user", "poi")
        }
        return self._file(rows.assign(**ids)), None

    def side(self, source: str, id_field: str) -> AtomicFile | None:
        return self._file(self._data.pois.astype({"poi": "str"}).set_index("poi")) if source == "item" else None

    def tags(self, items: AtomicFile) -> pd.Series | None:
        return pd.Series(tags_of_table(items.rows[list(items.types)]), items.rows.index) if items.types else None

    def friendships(self, user_ids: pd.Index) -> Tensor:
        return torch.zeros(0, 2, dtype=torch.long)

    def _file(self, rows: pd.DataFrame) -> AtomicFile:
        further = {header: header.rpartition(":") for header in further_columns(rows)}
        names = self._fields | {header: name for header, (name, _, _) in further.items()}
        types = {name: kind for name, _, kind in further.values()}
        return AtomicFile(self.folder, rows.rename(columns=names), types, [])


def _asked_for(frame: pd.DataFrame, settings: RunSettings) -> list[KeptColumn]:
    """The columns that `load_col` names, beside those that are always loaded."""
    usual = {*RESERVED, *(getattr(settings, key) for key in _FIELD_KEYS.values())}
    kept = []
    for file in ("inter", "item"):
        names = (settings.load_col or {}).get(file, [])
        if names == "*":
            log.warning('With a DataFrame, load_col: "*" loads no further column. Name those that you need.')
            continue
        for name in (name for name in names if name not in usual):
            if name in frame:
                kept.append(KeptColumn(name, file))
            else:
                nearest = did_you_mean(name, map(str, frame.columns))
                log.warning("load_col names %s, which the DataFrame doesn't have.%s", name, nearest)
    return kept
