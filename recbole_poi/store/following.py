"""Reading what has changed in a store since a follower last looked."""

from collections.abc import Iterable, Iterator, Sized
from typing import Any, NamedTuple, cast

import numpy as np
from sqlalchemy import Connection, bindparam, case, exists, func, literal, select

from recbole_poi.core.checkins import pair_keys
from recbole_poi.core.places import Places
from recbole_poi.store import schema
from recbole_poi.store.database import IDS, Query, Record, rows_with
from recbole_poi.store.schema import BLANK_PLACE, checkins, feedback, friendships, places, revisions, users, writes

CHECKIN = np.dtype([("time", "f8"), ("poi", "i4"), ("utc_offset", "f4"), ("rating", "f4")])
REACTION = np.dtype([("time", "f8"), ("poi", "i4"), ("kind", "i1")])
DISLIKED, SAVED, SEEN = range(3)  # the kinds of a REACTION

_READ_CHECKIN = np.dtype([("visitor", "i8"), *CHECKIN.descr])
_READ_REACTION = np.dtype([("visitor", "i8"), *REACTION.descr])
_READ_FRIENDSHIP = np.dtype([("source", "i8"), ("target", "i8"), ("ended", "?")])
_PLACE_COLUMNS = ("number", "id", *BLANK_PLACE)
_NUMERIC = {"number": int, "latitude": float, "longitude": float, "closed": bool, "added": float}
_ROWS_AT_ONCE = 500  # with more, the garbage collector takes as long as the reading
_NUMBERS_AT_ONCE = 50_000  # of check-ins

_AFTER: Any = bindparam("after")
_LAST_WRITE = select(writes).order_by(writes.c.number.desc()).limit(1)
_WRITES = select(writes).where(writes.c.number >= _AFTER).order_by(writes.c.number)
_REVISIONS = select(revisions.c.part, revisions.c.visitor).where(revisions.c.write > _AFTER)
_NEW_USERS = select(users).where(users.c.number > _AFTER)
_THESE_USERS = select(users).where(users.c.number.in_(IDS))
_OWN_ID = case((places.c.merged_into.is_(None), func.coalesce(places.c.id, "")), else_="")
_PLACES = select(places.c.number, _OWN_ID, *places.c[*BLANK_PLACE]).where(places.c.write > _AFTER)
_MERGED_PLACES = select(*places.c["number", "id", "merged_into"])
_MERGED_PLACES = _MERGED_PLACES.where(places.c.number.in_(IDS), places.c.merged_into.is_not(None))
_FRIENDSHIPS = select(*friendships.c["source", "target", "ended"]).where(friendships.c.write > _AFTER)
_CHECKINS = select(*checkins.c["visitor", "milliseconds", "place", "utc_offset", "rating"]).order_by(checkins.c.number)
_NEW_CHECKINS = _CHECKINS.where(checkins.c.number > _AFTER, checkins.c.number <= bindparam("until"))
_THEIR_CHECKINS = _CHECKINS.where(checkins.c.visitor.in_(IDS))

_KIND = case({schema.DISLIKE: DISLIKED, schema.SAVE: SAVED, schema.SEEN: SEEN}, value=feedback.c.kind)
_FEEDBACK = select(*feedback.c["visitor", "milliseconds", "place"], _KIND).where(feedback.c.kind != schema.CLEAR)
_THEIR_FEEDBACK = _FEEDBACK.where(feedback.c.visitor.in_(IDS))
# A low rating stands until the user rates a later visit there, saves the place or clears it.
_VISIT, _LATER = checkins.c, checkins.alias("later").c
_LOW_RATINGS = select(_VISIT.visitor, _VISIT.milliseconds, _VISIT.place, literal(DISLIKED)).where(
    _VISIT.disliked.is_not(None),  # which lets SQLite take the index of rated check-ins
    _VISIT.disliked,
    ~exists().where(
        _LATER.visitor == _VISIT.visitor,
        _LATER.place == _VISIT.place,
        _LATER.milliseconds > _VISIT.milliseconds,
        _LATER.disliked.is_not(None),
    ),
    ~exists().where(
        feedback.c.visitor == _VISIT.visitor,
        feedback.c.place == _VISIT.place,
        feedback.c.day == schema.OPINION,
        (feedback.c.milliseconds >= _VISIT.milliseconds) | (feedback.c.kind == schema.DISLIKE),
    ),
)
_THEIR_LOW_RATINGS = _LOW_RATINGS.where(_VISIT.visitor.in_(IDS))


class Diverged(Exception):
    """The store isn't a later state of what the mirror holds: it was restored from a backup, or replaced."""


class Position(NamedTuple):
    """How far a follower has read."""

    write: int = 0
    stamp: int = 0
    last_user: int = 0
    last_checkin: int = 0


class Changes(NamedTuple):
    position: Position
    simulated: bool
    forgotten: set[int]  # users' numbers
    users: list[Record]  # those that are new, or merged
    place_numbers: np.ndarray
    places: Places | None  # a merged one is blank, like an erased one
    merged_places: list[Record]
    friendships: np.ndarray
    checkins: np.ndarray  # each user's in the order of their numbers: the new ones, and all of the `reread` users
    reread: set[int]
    feedback: np.ndarray  # all of each user who has any here, or is among the `reacted`
    reacted: set[int]

    @property
    def concern_the_crowd(self) -> bool:
        """Feedback doesn't, and nor does a new user who has only given some."""
        sizes: tuple[Sized, ...] = self.forgotten, self.place_numbers, self.friendships, self.checkins, self.reread
        return any(map(len, sizes))


def changes_since(connection: Connection, position: Position) -> Changes | None:
    def chunks(statement: Query, after: int) -> Iterator[list[Record]]:
        options = {"stream_results": not position.write}  # the first reading is the large one
        result = connection.execute(statement, {"after": after}, execution_options=options)
        return map(list, result.partitions(_ROWS_AT_ONCE))

    new = list(connection.execute(_WRITES if position.write else _LAST_WRITE, {"after": position.write}))
    if position.write and not (new and new.pop(0).stamp == position.stamp):
        raise Diverged
    if not new:
        return None
    revised: dict[str, set[int]] = {part: set() for part in (schema.ACCOUNT, schema.CHECKINS, schema.FEEDBACK)}
    if position.write and any(row.revises for row in new):
        for part, visitor in connection.execute(_REVISIONS, {"after": position.write}):
            revised[part].add(visitor)

    def of(part: str, statement: Query) -> list[Record]:
        return list(rows_with(connection, statement, revised[part]))

    last = new[-1]
    visits = _new_checkins(connection, position.last_checkin, last.last_checkin)
    if reread := revised[schema.CHECKINS]:
        theirs = _as_array([of(schema.CHECKINS, _THEIR_CHECKINS)], _READ_CHECKIN)
        visits = np.concatenate([visits[~np.isin(visits["visitor"], list(reread))], theirs])
    if position.write:
        said, rated = [of(schema.FEEDBACK, _THEIR_FEEDBACK)], [of(schema.FEEDBACK, _THEIR_LOW_RATINGS)]
        reactions = _reactions(said, rated)
    else:
        reactions = _reactions(chunks(_FEEDBACK, 0), chunks(_LOW_RATINGS, 0))
    numbers, changed = _as_places(chunks(_PLACES, position.write))
    blank = [] if changed is None else numbers[~changed.ids.in_use].tolist()
    new_users = chunks(_NEW_USERS, position.last_user) if last.last_user > position.last_user else ()
    return Changes(
        Position(last.number, last.stamp, last.last_user, last.last_checkin),
        last.simulated,
        {row.forgotten for row in new} - {None},
        [row for rows in new_users for row in rows] + of(schema.ACCOUNT, _THESE_USERS),
        numbers,
        changed,
        list(rows_with(connection, _MERGED_PLACES, blank)),
        _as_array(chunks(_FRIENDSHIPS, position.write), _READ_FRIENDSHIP),
        visits,
        reread,
        reactions,
        revised[schema.FEEDBACK],
    )


def _reactions(said: Iterable[list[Record]], rated: Iterable[list[Record]]) -> np.ndarray:
    """A low rating that stands is later than any save of its place."""
    own, low = _as_array(said, _READ_REACTION), _as_array(rated, _READ_REACTION)
    if not len(low):
        return own
    is_outdated = np.isin(pair_keys(own["visitor"], own["poi"]), pair_keys(low["visitor"], low["poi"]))
    return np.concatenate([own[~is_outdated | (own["kind"] == SEEN)], low])


def _as_array(chunks: Iterable[list[Record]], record: np.dtype) -> np.ndarray:
    arrays = [np.array(list(map(tuple, rows)), record) for rows in chunks]
    return np.concatenate(arrays) if len(arrays) > 1 else arrays[0] if arrays else np.zeros(0, record)


def _new_checkins(connection: Connection, after: int, last: int) -> np.ndarray:
    """From the driver's own cursor, since SQLAlchemy's rows would double the time of the first reading."""
    read = bytearray()  # which grows in place
    for start in range(after, last, _NUMBERS_AT_ONCE):
        with connection.execute(_NEW_CHECKINS, {"after": start, "until": start + _NUMBERS_AT_ONCE}) as result:
            read += np.fromiter(cast(Any, result.cursor), _READ_CHECKIN).tobytes()
    return np.frombuffer(read, _READ_CHECKIN)


def _as_places(chunks: Iterator[list[Record]]) -> tuple[np.ndarray, Places | None]:
    """With their numbers. Equal texts become one object, or a large catalogue's would fill the memory."""
    texts: dict[str, list[str]] = {name: [] for name in _PLACE_COLUMNS if name not in _NUMERIC}
    numeric: dict[str, list[np.ndarray]] = {name: [] for name in _NUMERIC}
    one_of: dict[str, str] = {}
    for rows in chunks:
        for name, values in zip(_PLACE_COLUMNS, zip(*rows, strict=True), strict=True):
            if name in numeric:
                numeric[name].append(np.array(values, _NUMERIC[name]))
            else:
                texts[name] += values if name == "id" else map(one_of.setdefault, values, values)
    if not texts["id"]:
        return np.zeros(0, int), None
    columns = {name: np.concatenate(parts) for name, parts in numeric.items()}
    columns["added"] /= 1000
    return columns["number"], Places.of(columns | texts)
