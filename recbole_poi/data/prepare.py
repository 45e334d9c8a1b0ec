"""Atomic files -> corpus: order, drop double taps, filter, number and split."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from recbole_poi.core.checkins import double_taps
from recbole_poi.core.errors import UserError
from recbole_poi.core.privacy import PRIVATE, PUBLIC
from recbole_poi.data.atomic import AtomicFile
from recbole_poi.data.corpus import Corpus, Feature
from recbole_poi.data.features import as_text, encode
from recbole_poi.data.protocol import (
    TRAIN,
    VALID,
    assign_parts,
    has_training_visitors,
    has_wanted_values,
    passes_filter,
    split_hint,
    thin,
)
from recbole_poi.data.tables import AVAILABILITY, DESCRIPTIONS, OFFSET_FIELDS, FolderTables, FrameTables
from recbole_poi.data.timelines import Timelines
from recbole_poi.settings.schema import RunSettings
from recbole_poi.sources.cells import as_truth
from recbole_poi.sources.reading import ColumnChoice

_COORDINATES = ["latitude", "longitude"]
_EARLIEST_DATE = 1e8  # 1973; smaller timestamps count steps or days


def prepare(source: Path | pd.DataFrame, settings: RunSettings, columns: ColumnChoice | None = None) -> Corpus:
    """From a folder of atomic files, or from a DataFrame of check-ins, which is read as `convert` reads it."""
    files = (
        FrameTables(source, settings, columns) if isinstance(source, pd.DataFrame) else FolderTables(source, settings)
    )
    folder, manifest = files.folder, files.manifest
    if manifest and not manifest.timed and settings.split != "given":
        raise UserError(f"split: {settings.split} needs times, and {folder.name} has none. Use split: given.")
    if manifest and not manifest.calendar and settings.split == "global":
        raise UserError(f"split: global needs dates, and a day in {folder.name} is only a label. Use split: user.")
    checkins, given_parts = files.checkins()
    items, users = files.side("item", settings.ITEM_ID_FIELD), files.side("user", settings.USER_ID_FIELD)
    if settings.val_interval:
        sides = {settings.ITEM_ID_FIELD: items, settings.USER_ID_FIELD: users}
        wanted = has_wanted_values(checkins.rows, {key: file.rows for key, file in sides.items() if file}, settings)
        if not wanted.any():
            raise UserError(f"No check-in of {folder.name} passes val_interval: {settings.val_interval}.")
        checkins.keep(wanted)
        given_parts = None if given_parts is None else given_parts[wanted]
    user_column, poi_column = (checkins.rows[field].array for field in (settings.USER_ID_FIELD, settings.ITEM_ID_FIELD))

    user_rank = user_column.categories.argsort().argsort()
    time = checkins.rows[settings.TIME_FIELD].to_numpy()
    dated = (manifest is None or manifest.calendar) and time.max(initial=0) >= _EARLIEST_DATE
    settings = settings.model_copy(update={"split": settings.split or ("global" if dated else "user")})
    order = _order(user_rank[user_column.codes], given_parts, time)
    user, poi = user_column.codes[order], poi_column.codes[order]
    taps = double_taps(user, poi, time[order], settings.repeat_seconds)
    kept = ~taps
    kept[kept] = passes_filter(user[kept], poi[kept], settings)
    if not kept.any():
        raise UserError(_nothing_left(folder.name, user, poi, settings))
    row_parts = _split(user_rank[user], poi, time[order], kept, settings) if given_parts is None else given_parts[order]
    if least := settings.min_poi_train_users:
        kept &= has_training_visitors(user, poi, kept & (row_parts == TRAIN), least)
        if not kept.any():
            raise UserError(
                f"No POI of {folder.name} has {least} users in the training part. Lower min_poi_train_users."
            )

    unvisited = items.rows.index.difference(poi_column.categories) if items else pd.Index([], dtype="str")
    user_ids, n_users, user_number = _number(user_column.categories, user[kept])
    poi_ids, n_pois, poi_number = _number(poi_column.categories.append(unvisited), poi[kept])
    if n_users < len(user_ids):  # the removed users' check-ins move to the end
        regrouped = np.argsort(user_number[user] >= n_users, kind="stable")
        order, kept, row_parts = order[regrouped], kept[regrouped], row_parts[regrouped]
    numbered = manifest.tokens if manifest else {}
    fields, features = _checkin_fields(checkins, order, settings, numbered)
    fields = {"poi": torch.from_numpy(poi_number[poi_column.codes[order]])} | fields
    complete = Timelines.of(torch.from_numpy(user_number[user_column.codes[order]]), len(user_ids), fields)

    used = torch.from_numpy(kept)
    timelines = complete if kept.all() else complete.select(used, n_users)
    parts = torch.from_numpy(row_parts[kept])
    stays, cold = thin(timelines, parts, settings)
    used = used.clone().masked_scatter_(used, stays)
    train_end, valid_end = (
        timelines.user[stays & (parts <= part)].bincount(minlength=n_users) for part in (TRAIN, VALID)
    )
    if not (train_end * ~cold).any():
        raise UserError(
            f"split: {settings.split} leaves no check-in of {folder.name} for training{split_hint(settings)}."
        )

    features |= _side_features(items, "item", poi_ids[:n_pois], settings)
    features |= _side_features(users, "user", user_ids[:n_users], settings)
    pois = _poi_table(poi_ids, items, checkins, settings)
    if items and (tags := files.tags(items)) is not None:
        pois["tags"] = as_text(tags.reindex(poi_ids)).array
    notes = [*(manifest.notes if manifest else ()), *checkins.notes, *(items.notes if items else ()), *_notes(settings)]
    if 0 < (unlocated := pois[_COORDINATES][1:n_pois].isna().any(axis=1).sum()) <= (n_pois - 1) / 2:
        trained = stays & (parts == TRAIN)
        pois = _with_estimates(pois, timelines.user[trained].numpy(), timelines.poi[trained].numpy())
        notes.append(f"POIs without coordinates, which models take to lie where their visitors go: {unlocated:,}.")
    corpus = Corpus(
        name=folder.name,
        user_ids=user_ids.to_numpy(dtype=object),
        pois=pois,
        n_users=n_users,
        n_pois=n_pois,
        complete=complete,
        kept=used,
        train_end=train_end * ~cold,
        valid_end=valid_end,
        cold=cold,
        split=str(settings.split),
        friendships=files.friendships(user_ids),
        features=features,
        further_categories=numbered.get("category", []),
        notes=list(dict.fromkeys(notes)),
        removed={
            "double_taps": int(taps.sum()),
            "checkins": int((~kept).sum() - taps.sum()),
            "users": len(user_ids) - n_users,
            "pois": len(poi_column.categories) - (n_pois - 1),
        },
    )
    return replace(corpus, simulated=manifest.simulated, calendar=manifest.calendar) if manifest else corpus


def _order(user: np.ndarray, parts: np.ndarray | None, time: np.ndarray) -> np.ndarray:
    """By user, given part and time; ties keep the file's order."""
    group = user if parts is None else user * 3 + parts
    by_group = np.argsort(group, kind="stable")
    # Files usually list each user oldest first, and then the costly sort by time isn't needed.
    if ((np.diff(time[by_group]) >= 0) | (np.diff(group[by_group]) > 0)).all():
        return by_group
    return np.lexsort((time, group))


def _split(user: np.ndarray, poi: np.ndarray, time: np.ndarray, kept: np.ndarray, settings: RunSettings) -> np.ndarray:
    """The part of each `kept` row, for rows ordered by user and time."""
    fields = {"poi": torch.from_numpy(poi[kept]), "time": torch.from_numpy(time[kept])}
    timelines = Timelines.of(torch.from_numpy(user[kept]), user.max() + 1, fields)
    parts = np.zeros(len(user), np.int8)
    parts[kept] = assign_parts(timelines, settings).numpy()
    return parts


def _number(ids: pd.Index, kept_codes: np.ndarray) -> tuple[pd.Index, int, np.ndarray]:
    """Number the kept ids from 1 in sorted order, then the rest: ids by number, kept count + 1, number by code."""
    removed = np.bincount(kept_codes, minlength=len(ids)) == 0
    by_id = ids.argsort()
    order = by_id[np.argsort(removed[by_id], kind="stable")]
    return ids[order].insert(0, ""), int((~removed).sum()) + 1, order.argsort().astype(np.int64) + 1


def _checkin_fields(
    file: AtomicFile, order: np.ndarray, settings: RunSettings, numbered: dict[str, list[str]]
) -> tuple[dict[str, Tensor], dict[str, Feature]]:
    rows = file.rows
    offset = next((rows[name].fillna(0) for name in OFFSET_FIELDS if name in rows), pd.Series(0, rows.index))
    fields = {
        "time": torch.from_numpy(rows[settings.TIME_FIELD].to_numpy()[order]),
        "utc_offset": torch.from_numpy(offset.to_numpy(np.float32)[order]),
    }
    if settings.RATING_FIELD in rows:
        fields["rating"] = torch.from_numpy(rows[settings.RATING_FIELD].to_numpy(np.float32)[order])
    taken = {value for key, value in settings if key.endswith("_FIELD")} | set(OFFSET_FIELDS)
    features = {}
    for name in [name for name in file.types if name not in taken]:
        if file.types[name].endswith("_seq") or name in ("poi", "time", "rating"):
            raise UserError(f"load_col can't load {name} from {file.path}: it is a list, or its name is reserved.")
        tokens, values = encode(rows[name], file.types[name], settings.seq_separator, numbered.get(name, ()))
        fields[name], features[name] = values[order], Feature("inter", file.types[name], tokens, None)
    return fields, features


def _side_features(file: AtomicFile | None, source: str, ids: pd.Index, settings: RunSettings) -> dict[str, Feature]:
    if file is None:
        return {}
    standard = (settings.LATITUDE_FIELD, settings.LONGITUDE_FIELD, settings.CATEGORY_FIELD, *DESCRIPTIONS)
    return {
        name: Feature(
            source, file.types[name], *encode(file.rows[name].reindex(ids), file.types[name], settings.seq_separator)
        )
        for name in file.rows
        if source == "user" or name not in (*standard, *AVAILABILITY)
    }


def _poi_table(ids: pd.Index, items: AtomicFile | None, checkins: AtomicFile, settings: RunSettings) -> pd.DataFrame:
    names = {settings.LATITUDE_FIELD: "latitude", settings.LONGITUDE_FIELD: "longitude"}
    known = items.rows if items else pd.DataFrame()
    table = known.reindex(index=ids, columns=[*names, settings.CATEGORY_FIELD, *DESCRIPTIONS])
    source = items
    if not set(names) <= set(known) and set(names) <= set(checkins.rows):
        # RecBole's Gowalla files give coordinates with each check-in; the commonest wins.
        spots = checkins.rows.groupby([settings.ITEM_ID_FIELD, *names], observed=True).size()
        commonest = spots.sort_values(ascending=False, kind="stable").reset_index(list(names))
        table[list(names)] = commonest[~commonest.index.duplicated()].reindex(ids)[list(names)].to_numpy()
        source = checkins
    table = table.set_axis([*names.values(), "category", *DESCRIPTIONS], axis=1).rename_axis("id").reset_index()
    for column, limit in (("latitude", 90), ("longitude", 180)):
        if source and len(outside := table[table[column].abs() > limit]):
            raise UserError(
                f"{source.path}: {column} {outside[column].iloc[0]} of POI {outside['id'].iloc[0]} is outside "
                f"-{limit}..{limit}. Are latitude and longitude swapped? Set LATITUDE_FIELD and LONGITUDE_FIELD."
            )
    table = table.assign(**{column: as_text(table[column]) for column in ("category", *DESCRIPTIONS)})
    table["visibility"] = table["visibility"].str.strip().str.lower()
    if items and len(odd := table[~table["visibility"].isin([PUBLIC, PRIVATE, ""])]):
        raise UserError(f"{items.path}: visibility is {PUBLIC}, {PRIVATE} or empty, not {odd['visibility'].iloc[0]!r}.")
    table = table.assign(**{name: as_text(known[name].reindex(ids)).array for name in AVAILABILITY if name in known})
    if items and "closed" in table:
        truth = as_truth(table["closed"])
        if len(odd := table[truth.isna()]):
            raise UserError(f"{items.path}: closed is true, false or empty, not {odd['closed'].iloc[0]!r}.")
        table["closed"] = truth.astype("str")
    return table


def _with_estimates(pois: pd.DataFrame, user: np.ndarray, poi: np.ndarray) -> pd.DataFrame:
    """A few POIs without coordinates mustn't cost every model its geography. Only training check-ins place them."""
    spots = pois[_COORDINATES]
    centres = spots.take(poi).groupby(user).median()
    estimates = spots.fillna(centres.loc[user].groupby(poi).median()).fillna(spots.median())
    return pois.join(estimates.iloc[1:].add_prefix("estimated_"))


def _nothing_left(name: str, user: np.ndarray, poi: np.ndarray, settings: RunSettings) -> str:
    if not len(user):
        return f"{name} has no check-ins."
    keys = ("min_poi_users", "min_user_checkins", "user_inter_num_interval", "item_inter_num_interval")
    limits = ", ".join(f"{key}={getattr(settings, key)}" for key in keys if getattr(settings, key))
    visitors = pd.Series(user).groupby(poi).nunique().max()
    return (
        f"The filter ({limits}) leaves nothing of {name}'s {len(user):,} check-ins. Its most visited POI has "
        f"{visitors} users, and its busiest user {np.bincount(user).max()} check-ins. Lower those limits."
    )


def _notes(settings: RunSettings) -> list[str]:
    if settings.min_poi_users > 1 or settings.item_inter_num_interval not in (None, "[0,inf)"):
        return ["POIs are filtered on all check-ins, which hints at the future: a rare POI survives if more will come."]
    return []
