"""`recbole-poi import`: files -> store."""

import dataclasses
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import Connection, func, select

from recbole_poi.core.errors import StoreUnavailable, UserError
from recbole_poi.core.places import Places
from recbole_poi.core.privacy import Attendance, PrivacyRule, attendance
from recbole_poi.sources.atomic import CheckinData, further_columns
from recbole_poi.sources.cells import TEXT, matches
from recbole_poi.sources.contents import Contents
from recbole_poi.sources.kept import parse_kept
from recbole_poi.sources.reading import Files, Reading
from recbole_poi.sources.rejected import list_rejected
from recbole_poi.sources.roles import COORDINATES
from recbole_poi.sources.rows import Rows
from recbole_poi.sources.summary import Summary
from recbole_poi.store import schema
from recbole_poi.store.database import Database, Location, Query, made_if_all_goes_well
from recbole_poi.store.erasures import Erasures
from recbole_poi.store.friends import add_friendships
from recbole_poi.store.imported_checkins import Stored, store_checkins, verdicts, whole_numbers
from recbole_poi.store.imported_places import store_pois
from recbole_poi.store.provenance import Provenance, fingerprints, reading_of
from recbole_poi.store.ratings import RatingScale
from recbole_poi.store.revising import FromFiles
from recbole_poi.store.writing import MOST_AHEAD, Write, write_to


def import_checkins(
    files: Files = None,
    *,
    store: Location,
    update_places: bool = False,
    replace: bool = False,
    keep: str | Sequence[str] | None = None,
    rating_scale: str | Sequence[float] | None = None,
    **flags: Any,
) -> Summary:
    """Add check-ins, or only `pois` or `friends`, to a store, which is made if need be. It takes all of them or none.

    Check-ins that the store has already count once. The same files read another way are refused, unless they are to
    `replace` their earlier check-ins. With `update_places`, `pois` may also reopen a closed place, or make a private
    one public. `keep` names columns that become tags. The other arguments are those of `convert`.
    """
    scale = RatingScale.of(rating_scale)
    reading = _reading(files, replace, keep, flags)
    privacy = reading.choices.privacy
    with made_if_all_goes_well(store) as database:
        with database.transaction() as connection:
            known = _places(connection)
        contents, data, rows = _read(database, reading)
        _check(data)
        if (disliked := verdicts(data.checkins, contents, scale)) is not None:
            data.checkins["disliked"] = disliked
        with database.transaction() as connection:
            prints = fingerprints(connection, contents) if len(rows) else []
        with write_to(database, privacy) as write:
            provenance = Provenance(write, prints, reading_of(contents), replace)
            write.simulated |= contents.simulated
            rows.drop_rejected(write.erasures.until)  # again, for anybody who was forgotten meanwhile
            _list_rejected(database, write, rows)
            kept = _without_forgotten(write, data)
            dropped = len(data.checkins) - len(kept.checkins)
            kept, erased = (kept, 0) if update_places else _without_erased_places(write, kept)
            revise = FromFiles(privacy, update_places, reading.choices.all_public, _homelike(write, known, kept))
            numbers, counts = store_pois(write, kept, contents, revise)
            stored = store_checkins(write, _numbered(write, kept.checkins, numbers), provenance)
            if kept.friends is not None:
                ends = (kept.friends[end].tolist() for end in ("source", "target"))
                counts += f", {add_friendships(write, *ends):,} new friendships"
        summary = Summary(kept, f"Imported into {database.name}: {stored.new:,} new check-ins, {counts}", privacy)
        summary = summary.of_files(contents, rows, database.rejected_file, dropped)
        summary.held_back = revise.held_back + erased
        summary.notes += _notes(stored, provenance)
        if len(known):
            summary.hidden_pois = _hidden(database, privacy)
            summary.notes.append("`hidden` is of the whole store, and the other lines are of these files.")
    return summary


def _reading(files: Files, replace: bool, keep: str | Sequence[str] | None, flags: dict[str, Any]) -> Reading:
    reading = Reading(files, **flags)
    if not reading.names_checkins and all(each is None for each in reading.companions.values()):
        raise UserError("Name a file of check-ins, or give --pois or --friends.")
    if replace and not reading.names_checkins:
        raise UserError("--replace swaps check-ins, so name their files.")
    as_text = [dataclasses.replace(column, type="token") for column in parse_kept(keep)]
    reading.choices = dataclasses.replace(reading.choices, kept=as_text)
    return reading


def _notes(stored: Stored, provenance: Provenance) -> list[str]:
    counts = {
        "Check-ins of the earlier import that these replace": stored.replaced,
        "Check-ins of the earlier import that stay, since the store had them from elsewhere": (
            provenance.replace * provenance.shared
        ),
        "Check-ins that stay out, since they were deleted from the store": stored.deleted,
        "Ratings that were corrected, or judged for the first time": stored.corrected,
    }
    return [f"{what}: {count:,}." for what, count in counts.items() if count]


def _read(database: Database, reading: Reading) -> tuple[Contents, CheckinData, Rows]:
    def forgotten(users: Iterable[str]) -> Iterable[str]:
        with database.transaction() as connection:
            return Erasures(connection).until(users)

    with database.transaction() as connection:
        users = list(connection.scalars(select(schema.users.c.id)))
    if not reading.names_checkins:
        return reading.read_pois_alone(users)
    with database.transaction() as connection:
        spots = _spots(connection)
    contents = reading.open(known_pois=spots if len(spots) else None)
    try:
        data, rows = reading.read(contents, database.rejected_file, known_users=users, forgotten=forgotten)
    except UserError:  # which may have listed the rows
        with suppress(StoreUnavailable), write_to(database) as write:
            _note_rejected_file(database, write)
        raise
    if contents.companions.get("pois") is spots:  # which are no POI table of the user's, and so change nothing
        data = _only_places(
            dataclasses.replace(data, listed=pd.DataFrame({"poi": False}, data.pois.index)), _visited(data)
        )
    return contents, data, rows


def _list_rejected(database: Database, write: Write, rows: Rows) -> None:
    if rows.rejected():
        list_rejected(rows.rejected_as_csv(), database.rejected_file)
        _note_rejected_file(database, write)
    else:
        database.rejected_file.unlink(missing_ok=True)


def _note_rejected_file(database: Database, write: Write) -> None:
    """A SQLite store's lies beside it. Any other lies where the import ran, which a server has to be told."""
    if database.file is None and database.rejected_file.exists():
        path = str(database.rejected_file.resolve())
        write.dialect.insert_new(write.connection, schema.rejected_files, {"path": [path]})


def _check(data: CheckinData) -> None:
    """By the limits of a write over HTTP."""
    if of_visits := [header.partition(":")[0] for header in further_columns(data.checkins)]:
        raise UserError(
            f"--keep: a tag is shown to everybody, and {of_visits[0]} may tell of a visit and not of its place. "
            f"To give each place its commonest value all the same, write --keep=item.{of_visits[0]}."
        )
    if ahead := int((data.checkins["timestamp"] > time.time() + MOST_AHEAD).sum()):
        raise UserError(
            f"Check-ins dated over a day in the future: {ahead:,}. Nothing was imported. Correct them, name their "
            "--time_format, or leave them out with --until."
        )
    texts = {"user id": pd.Series(data.checkins["user"].cat.categories), "POI id": data.pois["poi"]}
    texts |= {role: data.pois[role] for role in ("name", "category", "opening_hours") if role in data.pois}
    for role, cells in texts.items():
        cells = cells.astype(TEXT)
        longest = schema.LONGEST_ID if role.endswith("id") else schema.LONGEST_TEXT
        if len(long := cells[cells.str.len() > longest]):
            raise UserError(f"The {role} {long.iloc[0][:40]!r}... is longer than {longest:,} characters.")
        if len(odd := cells[matches(cells, r"\x00")]):
            raise UserError(f"The {role} {odd.iloc[0][:40]!r} holds a NUL character, which a database can't store.")


def _without_forgotten(write: Write, data: CheckinData) -> CheckinData:
    """Without check-ins from before their user was forgotten, and the places and friendships that came with those."""
    rows, friends = data.checkins, data.friends
    ids = rows["user"].cat.categories
    named = [] if friends is None or write.erasures.is_empty else pd.unique(friends.to_numpy().ravel())
    if not (until := write.erasures.until({*ids, *named})):
        return data
    erased_until = np.array([until.get(user, -np.inf) for user in ids])[rows["user"].cat.codes]
    is_dropped = _milliseconds(rows) <= erased_until
    if friends is not None:  # they have no times, so they count as new only beside rows that all are
        came_back = set(ids) - set(rows["user"][is_dropped].unique())
        friends = friends[~friends.isin(until.keys() - came_back).any(axis=1)]
    rows = rows[~is_dropped]
    data = dataclasses.replace(
        data, checkins=rows.assign(user=rows["user"].cat.remove_unused_categories()), friends=friends
    )
    return _only_places(data, _visited(data) | _listed(data)["poi"].to_numpy())


def _without_erased_places(write: Write, data: CheckinData) -> tuple[CheckinData, int]:
    """An old POI table doesn't bring a forgotten person's home back. Somebody else's check-in there does."""
    erased = write.erasures.places(data.pois["poi"][~_visited(data)])
    return _only_places(data, ~data.pois["poi"].isin(erased).to_numpy()) if erased else data, len(erased)


def _visited(data: CheckinData) -> np.ndarray:
    return np.bincount(data.checkins["poi"].cat.codes, minlength=len(data.pois)) > 0


def _listed(data: CheckinData) -> pd.DataFrame:
    assert data.listed is not None
    return data.listed


def _only_places(data: CheckinData, kept: np.ndarray) -> CheckinData:
    """All the visited ones must be among them."""
    pois, listed = (table[kept].reset_index(drop=True) for table in (data.pois, _listed(data)))
    visits = pd.Categorical.from_codes((kept.cumsum() - 1)[data.checkins["poi"].cat.codes], pois["poi"])
    return dataclasses.replace(data, checkins=data.checkins.assign(poi=visits), pois=pois, listed=listed)


def _homelike(write: Write, known: pd.DataFrame, data: CheckinData) -> set[str]:
    """The stored places without a category that one from these files might unhide."""
    if "category" not in data.pois:
        return set()
    described = data.pois["poi"][(data.pois["category"] != "") & ~_listed(data).get("category", np.False_)]
    if not known["poi"][known["category"] == ""].isin(described).any():
        return set()
    attended = _attendance(write.connection, known)
    is_hidden = ~write.privacy.shown(Places.of(known), attended)
    return set(known["poi"][is_hidden & (attended.visitors >= write.privacy.min_visitors)])


def _numbered(write: Write, rows: pd.DataFrame, places: np.ndarray) -> pd.DataFrame:
    """In the store's columns. `places` are the store's numbers of the POIs."""
    visitors = np.array(list(map(write.user_numbers(ids := rows["user"].cat.categories).get, ids)), np.int64)
    columns = {
        "visitor": visitors[rows["user"].cat.codes],
        "place": places[rows["poi"].cat.codes],
        "milliseconds": _milliseconds(rows),
        "utc_offset": rows["utc_offset"].fillna(0).to_numpy(float) if "utc_offset" in rows else np.zeros(len(rows)),
    }
    columns |= {name: rows[name].to_numpy() for name in ("rating", "disliked") if name in rows}
    return pd.DataFrame(columns, copy=False)


def _milliseconds(rows: pd.DataFrame) -> np.ndarray:
    return (rows["timestamp"].to_numpy() * 1000).round().astype(np.int64)


def _places(connection: Connection) -> pd.DataFrame:
    places = schema.places.c
    statement = select(places.id.label("poi"), *places["number", *COORDINATES, "category", "visibility"])
    return _as_frame(connection, statement.where(places.id.is_not(None), places.merged_into.is_(None)))


def _spots(connection: Connection) -> pd.DataFrame:
    """Of every id, those that were merged included."""
    named, place = schema.places, schema.places.alias("place")
    statement = select(named.c.id.label("poi"), *place.c[*COORDINATES]).where(named.c.id.is_not(None))
    stands_for = place.c.number == func.coalesce(named.c.merged_into, named.c.number)
    return _as_frame(connection, statement.join_from(named, place, stands_for))


def _as_frame(connection: Connection, statement: Query) -> pd.DataFrame:
    return pd.DataFrame(connection.execute(statement).all(), columns=statement.selected_columns.keys())


def _attendance(connection: Connection, places: pd.DataFrame) -> Attendance:
    checkins = schema.checkins.c
    by_pair = select(checkins.place, func.count()).group_by(checkins.visitor, checkins.place)
    number, visits = whole_numbers(connection.execute(by_pair), ["place", "visits"]).to_numpy().T
    position = pd.Index(places["number"]).get_indexer(number)
    return attendance(position[position >= 0], visits[position >= 0], len(places))


def _hidden(database: Database, privacy: PrivacyRule) -> int:
    with database.transaction() as connection:
        places = _places(connection)
        return int((~privacy.shown(Places.of(places), _attendance(connection, places))).sum())
