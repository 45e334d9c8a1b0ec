"""`recbole-poi convert --store`: store -> atomic files."""

import os
from contextlib import closing
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import exists, select

from recbole_poi.core.errors import UserError
from recbole_poi.core.privacy import PrivacyRule
from recbole_poi.core.progress import working
from recbole_poi.sources.atomic import CheckinData, write_atomic
from recbole_poi.sources.cells import TEXT
from recbole_poi.sources.convert import dataset_folder
from recbole_poi.sources.cuts import Cut, Moment
from recbole_poi.sources.manifest import Manifest
from recbole_poi.sources.summary import Summary
from recbole_poi.store import schema
from recbole_poi.store.database import Database, Location
from recbole_poi.store.mirror import Mirror
from recbole_poi.store.ratings import NOT_THE_VISITORS

_IS_UNJUDGED = schema.checkins.c.rating.is_not(None) & schema.checkins.c.disliked.is_(None)


def export(
    store: Location,
    name: str,
    data_path: str | os.PathLike[str],
    force: bool,
    bbox: Any = None,
    since: Moment | None = None,
    until: Moment | None = None,
) -> Summary:
    folder = dataset_folder(data_path, name, force)
    cut = Cut(bbox, since=since, until=until)
    with closing(Database(store)) as database:
        if database.file and database.file.resolve().is_relative_to(folder.resolve()):
            raise UserError(f"{database.name} lies in {folder}, which would be replaced. Choose another --name.")
        with working("Reading the store"):
            mirror = Mirror().follow(database)
        with database.transaction() as connection:
            has_unjudged = connection.scalar(select(exists().where(_IS_UNJUDGED)))
    data = _dataset(mirror, cut)
    if data.checkins.empty:
        raise UserError(f"The store {database.name} has no check-ins{f' inside the cut ({cut})' if str(cut) else ''}.")
    notes = [f"Only a cut of the source was kept: {cut}."] if str(cut) else []
    notes += [NOT_THE_VISITORS] if has_unjudged else []
    manifest = Manifest(source="store", simulated=mirror.simulated, calendar=mirror.calendar, notes=notes)
    write_atomic(data, folder, manifest)
    return Summary(data, f"Converted the store {database.name} to {folder}", PrivacyRule(), folder)


def _dataset(mirror: Mirror, cut: Cut) -> CheckinData:
    users = mirror.users
    places = pd.DataFrame(mirror.places.columns()).drop(columns="zone")
    texts = places.columns.difference(["latitude", "longitude"])
    places = places.astype(dict.fromkeys(texts, TEXT))[mirror.places.ids.in_use].rename(columns={"id": "poi"})
    places = (places[cut.box.holds(places)] if cut.box else places).sort_values("poi")
    position = np.full(len(mirror.places), -1)
    position[places.index] = np.arange(len(places))
    checkins = mirror.checkins(users)
    rows = checkins.columns
    table = pd.DataFrame(
        {
            "user": pd.Categorical.from_codes(checkins.row, users),
            "poi": pd.Categorical.from_codes(position[rows["poi"]], places["poi"]),
            "timestamp": rows["time"],
        }
        | ({"utc_offset": rows["utc_offset"]} if mirror.calendar else {})
        | ({"rating": rows["rating"]} if np.isfinite(rows["rating"]).any() else {})
    )
    table = table[table["poi"].notna() & cut.in_period(rows["time"], rows["utc_offset"])]
    table = table.assign(user=table["user"].cat.remove_unused_categories())
    friends = pd.DataFrame(mirror.friendships, columns=["source", "target"]).map(mirror.user_ids.get)
    friends = friends[friends.isin(set(table["user"].cat.categories)).all(axis=1)].sort_values(["source", "target"])
    blank = [name for name in places.select_dtypes("string") if (places[name] == "").all()]
    places = places.drop(columns=blank).rename(columns={"tags": "tags:token"}).reset_index(drop=True)
    return CheckinData(table, places, friends if len(friends) else None)
