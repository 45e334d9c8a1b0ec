"""`recbole-poi import`: files -> store. `recbole-poi convert --store`: store -> atomic files."""

import os
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import distinct, func, select

from recbole_poi.errors import UserError
from recbole_poi.privacy import HOMES, MIN_VISITORS, PUBLIC, private_places, shown_places
from recbole_poi.sources.atomic import CheckinData, write_atomic
from recbole_poi.sources.cells import TEXT, matches
from recbole_poi.sources.convert import dataset_folder
from recbole_poi.sources.cuts import Cut, Moment
from recbole_poi.sources.manifest import Manifest
from recbole_poi.sources.reading import Files, Reading, list_rejected
from recbole_poi.sources.roles import COORDINATES
from recbole_poi.sources.summary import Summary
from recbole_poi.store import schema
from recbole_poi.store.database import Database, Location
from recbole_poi.store.mirror import Mirror
from recbole_poi.store.writing import MOST_AHEAD, Write, write_to
from recbole_poi.waiting import tracked, working

_PLACES_AT_ONCE = 50_000


def import_checkins(files: Files = None, *, store: Location, **flags: Any) -> Summary:
    """Add check-ins, or only `pois`, to a store, which is made if need be. It takes all of them or none.

    The other arguments are those of `convert`. Check-ins that the store has already count once.
    """
    reading = Reading(files, **flags)
    if not reading.names_checkins and reading.companions["pois"] is None:
        raise UserError("Name a file of check-ins, or give --pois.")
    with closing(Database(store, create=True)) as database:
        places, users = _known(database)
        known, located_by_store = places[["poi", "latitude", "longitude"]], False
        file = database.file or Path("store")
        listing = file.with_name(f"{file.name}.rejected.csv")
        if reading.names_checkins:
            contents = reading.open(known_pois=known if len(known) else None)
            data, rows = reading.read(contents, listing, known_users=users)
            if located_by_store := contents.companions.get("pois") is known:
                visited = data.checkins["poi"].cat.remove_unused_categories()
                pois = data.pois[data.pois["poi"].isin(visited.cat.categories)]
                data = replace(data, checkins=data.checkins.assign(poi=visited), pois=pois)
        else:
            contents, data, rows = reading.read_pois_alone()
        _check(data)
        if reading.choices.all_public:  # it speaks for a whole file, so it can't overrule what is known of a place
            homes = data.pois["poi"].isin(places["poi"][private_places(places, HOMES)])
            data.pois.loc[homes & (data.pois["visibility"] == PUBLIC), "visibility"] = ""
        list_rejected(rows, listing) if rows.rejected() else listing.unlink(missing_ok=True)
        with write_to(database) as write:
            write.simulated |= contents.simulated
            # What was read from the store isn't written back, over what others may have changed meanwhile.
            stated = data.pois.drop(columns=list(COORDINATES)) if located_by_store else data.pois
            counts = _add(write, replace(data, pois=stated))
        summary = Summary(data, f"Imported into {database.name}: {counts}").of_files(contents, rows, listing)
        if len(places):
            summary.hidden_pois = _hidden(database)
            summary.notes.append("`hidden` is of the whole store, and the other lines are of these files.")
    return summary


def _known(database: Database) -> tuple[pd.DataFrame, list[str]]:
    columns = schema.places.c["number", "id", "latitude", "longitude", "category", "visibility"]
    with database.transaction() as connection:
        places = pd.DataFrame(connection.execute(select(*columns)).all(), columns=columns.keys())
        return places.rename(columns={"id": "poi"}), list(connection.scalars(select(schema.users.c.id)))


def _hidden(database: Database) -> int:
    checkins = schema.checkins.c
    with database.transaction() as connection:
        counts = connection.execute(select(checkins.place, func.count(distinct(checkins.visitor))).group_by("place"))
        visitors = pd.DataFrame(counts.all(), columns=["place", "visitors"]).set_index("place")["visitors"]
    places = _known(database)[0]
    visitors = visitors.reindex(places["number"], fill_value=0)
    return int((~shown_places(places, visitors.to_numpy(), MIN_VISITORS, HOMES)).sum())


def _check(data: CheckinData) -> None:
    if ahead := int((data.checkins["timestamp"] > time.time() + MOST_AHEAD).sum()):
        raise UserError(
            f"Check-ins dated over a day in the future: {ahead:,}. Nothing was imported. Correct them, name their "
            "--time_format, or leave them out with --until."
        )
    for role, ids in (("user", data.checkins["user"].cat.categories), ("POI", data.pois["poi"])):
        if len(long := ids[pd.Series(ids, dtype=TEXT).str.len().to_numpy(int) > schema.LONGEST_ID]):
            raise UserError(f"The {role} id {min(long)[:40]!r}... is longer than {schema.LONGEST_ID} characters.")
    for texts in (
        data.checkins["user"].cat.categories,
        *(data.pois[name] for name in data.pois.select_dtypes("string")),
    ):
        if len(odd := texts[matches(pd.Series(texts, dtype=TEXT), r"\x00")]):
            raise UserError(f"{min(odd)[:40]!r} holds a NUL character, which a database can't store.")


def _add(write: Write, data: CheckinData) -> str:
    numbers, added, changed = [], 0, 0
    for start in tracked(range(0, len(data.pois), _PLACES_AT_ONCE), "Storing places"):
        some, counts = write.add_places(_as_changes(data.pois[start : start + _PLACES_AT_ONCE]), strict=False)
        numbers += some
        added, changed = added + counts["added"], changed + counts["changed"]
    rows = data.checkins
    visitors = np.array(list(map(write.user_numbers(ids := rows["user"].cat.categories).get, ids)), np.int64)
    columns = {
        "visitor": visitors[rows["user"].cat.codes],
        "place": np.array(numbers, np.int64)[rows["poi"].cat.codes],
        "milliseconds": (rows["timestamp"].to_numpy() * 1000).round().astype(np.int64),
        "utc_offset": rows["utc_offset"].fillna(0).to_numpy(float) if "utc_offset" in rows else np.zeros(len(rows)),
    }
    if "rating" in rows:
        columns["rating"] = rows["rating"].to_numpy(object, na_value=None)
    new = write.insert_new(schema.checkins, columns)
    if data.friends is not None:
        write.add_friendships(data.friends)
    return f"{new:,} new check-ins, {added:,} new places, {changed:,} changed places"


def _as_changes(pois: pd.DataFrame) -> list[dict[str, Any]]:
    """An empty cell leaves what the store knows, so that an old file opens no place that was closed since."""
    places = []
    for row in zip(*(pois[name].to_numpy(object) for name in pois), strict=True):
        place = {name: value for name, value in zip(pois.columns, row, strict=True) if value == value and value != ""}
        places.append(place | {"closed": place["closed"] == "true"} if "closed" in place else place)
    return places


def export(
    store: Location,
    name: str,
    data_path: str | os.PathLike[str],
    force: bool,
    bbox: Any = None,
    since: Moment | None = None,
    until: Moment | None = None,
) -> Summary:
    folder, cut = dataset_folder(data_path, name, force), Cut(bbox, since=since, until=until)
    with closing(Database(store)) as database:
        if database.file and database.file.resolve().is_relative_to(folder.resolve()):
            raise UserError(f"{database.name} lies in {folder}, which would be replaced. Choose another --name.")
        with working("Reading the store"):
            mirror = Mirror().follow(database)
    data = _dataset(mirror, cut)
    if data.checkins.empty:
        raise UserError(f"The store {database.name} has no check-ins{f' inside the cut ({cut})' if str(cut) else ''}.")
    notes = [f"Only a cut of the source was kept: {cut}."] if str(cut) else []
    manifest = Manifest(source="store", simulated=mirror.simulated, calendar=mirror.calendar, notes=notes)
    write_atomic(data, folder, manifest)
    return Summary(data, f"Converted the store {database.name} to {folder}", folder)


def _dataset(mirror: Mirror, cut: Cut) -> CheckinData:
    users, places = sorted(mirror.histories), mirror.places[1:].rename(columns={"id": "poi"}).sort_values("poi")
    places = places[cut.box.holds(places)] if cut.box else places
    position = np.full(len(mirror.places), -1)
    position[places.index] = np.arange(len(places))
    lengths, rows = mirror.checkins(users)
    table = pd.DataFrame(
        {
            "user": pd.Categorical.from_codes(np.arange(len(users)).repeat(lengths), users),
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
    blank = [name for name in places.select_dtypes(["string", "category"]) if (places[name] == "").all()]
    return CheckinData(table, places.drop(columns=blank).reset_index(drop=True), friends if len(friends) else None)
