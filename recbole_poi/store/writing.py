"""Writes to a store. Each is one transaction, and doing it twice is the same as doing it once."""

import secrets
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sqlalchemy import Connection, Row, Select, Table, bindparam, delete, insert, select, update

from recbole_poi.errors import BadRequest
from recbole_poi.sources.zones import instant, named_zone, zones_at
from recbole_poi.store.database import Database
from recbole_poi.store.schema import checkins, friendships, places, users, waiting, writes
from recbole_poi.times import DAY, parse_time

MOST_AHEAD = DAY  # a phone's clock may be wrong, but not by more
BLANK_PLACE: dict[str, Any] = {"latitude": None, "longitude": None, "closed": False}
BLANK_PLACE |= dict.fromkeys(["zone", "name", "category", "visibility", "opening_hours"], "")

_IDS_AT_ONCE, _ROWS_AT_ONCE = 900, 100_000
_IDS: Any = bindparam("ids", expanding=True)
_LAST_WRITE = select(writes.c.number, writes.c.simulated).order_by(writes.c.number.desc()).limit(1)
_LAST_PLACE = select(places.c.number).order_by(places.c.number.desc()).limit(1)
_USERS = select(users.c.id, users.c.number).where(users.c.id.in_(_IDS))
_PLACES = select(places).where(places.c.id.in_(_IDS))
_WAITING = select(waiting).where(waiting.c.poi.in_(_IDS)).order_by(waiting.c.number)


class Checkin(NamedTuple):
    user: str
    poi: str
    time: str  # in a spelling that `parse_time` reads
    rating: float | None = None


class Write:
    """One transaction, in which no other writer runs."""

    def __init__(self, database: Database, connection: Connection) -> None:
        self._dialect, self._connection = database.dialect, connection
        last, simulated = connection.execute(_LAST_WRITE).first() or (0, False)
        self.simulated = bool(simulated)
        self._number, self._changed = last + 1, False
        self._forgotten: int | None = None

    def add_checkins(self, sent: Sequence[Checkin]) -> dict[str, Any]:
        """Those at unknown places wait until the place is added."""
        known = {row.id: row for row in self._rows(_PLACES, {each.poi for each in sent})}
        visitors, limit = self.user_numbers(each.user for each in sent), time.time() + MOST_AHEAD
        placed, unplaced = [], []
        for position, (user, poi, moment, rating) in enumerate(sent):
            place = known.get(poi)
            milliseconds, offset = _instant(moment, place.zone if place else "")
            if milliseconds > 1000 * limit:
                raise BadRequest(f"checkins.{position}.time", "it lies over a day in the future.")
            if place:
                placed.append((visitors[user], place.number, milliseconds, offset, rating))
            else:
                unplaced.append((visitors[user], poi, moment, rating))
        added = self._insert_rows(checkins, placed) + self._insert_rows(waiting, unplaced)
        unknown = list(dict.fromkeys(row[1] for row in unplaced))
        return {"added": added, "repeated": len(sent) - added, "unknown_pois": unknown}

    def add_places(self, sent: Sequence[Mapping[str, Any]], strict: bool = True) -> tuple[list[int], dict[str, Any]]:
        """Each has `poi`, and the fields to set. Gives their numbers, and the counts of added and changed ones.

        With `strict`, a new place must speak of its coordinates, so that a mistyped id makes none.
        """
        stored = {row.id: row._asdict() for row in self._rows(_PLACES, {each["poi"] for each in sent})}
        last = self._connection.scalar(_LAST_PLACE) or 0
        added: dict[str, dict[str, Any]] = {}
        changed: dict[str, dict[str, Any]] = {}
        for position, given in enumerate(sent):
            poi, fields = given["poi"], {name: value for name, value in given.items() if name != "poi"}
            if poi not in stored:
                if strict and "latitude" not in fields:
                    problem = "this place is new, so give its latitude and longitude, or null for both."
                    raise BadRequest(f"places.{position}.latitude", problem)
                stored[poi] = added[poi] = BLANK_PLACE | {"id": poi, "number": last + len(added) + 1}
            if poi not in added and not fields.items() <= stored[poi].items():
                changed[poi] = stored[poi]
            stored[poi].update(fields, write=self._number)
        written = [*added.values(), *changed.values()]
        spots = np.array([(row["latitude"], row["longitude"]) for row in written], float).reshape(-1, 2)
        for row, zone in zip(written, zones_at(*spots.T), strict=True):
            row["zone"] = str(zone or "")
        self.insert_new(places, {name: [row[name] for row in added.values()] for name in places.c.keys()})  # noqa: SIM118
        if changed:
            statement = update(places).where(places.c.number == bindparam("which"))
            self._connection.execute(statement, [row | {"which": row["number"]} for row in changed.values()])
            self._changed = True
        self._place_the_waiting(added)
        return [stored[each["poi"]]["number"] for each in sent], {"added": len(added), "changed": len(changed)}

    def _place_the_waiting(self, added: Mapping[str, Mapping[str, Any]]) -> None:
        if found := list(self._rows(_WAITING, added)):
            rows = [
                (row.visitor, added[row.poi]["number"], *_instant(row.time, added[row.poi]["zone"]), row.rating)
                for row in found
            ]
            self._insert_rows(checkins, rows)
            statement = delete(waiting).where(waiting.c.poi == bindparam("which"))
            self._connection.execute(statement, [{"which": poi} for poi in {row.poi for row in found}])

    def add_friendships(self, pairs: pd.DataFrame) -> None:
        numbers = self.user_numbers([*pairs["source"], *pairs["target"]])
        ends = {end: [numbers[user] for user in pairs[end]] for end in ("source", "target")}
        self.insert_new(friendships, ends | {"write": [self._number] * len(pairs)})

    def user_numbers(self, ids: Iterable[str]) -> dict[str, int]:
        """Users who are new get one."""
        ids = dict.fromkeys(ids)
        numbers: dict[str, int] = dict(map(tuple, self._rows(_USERS, ids)))
        if new := [user for user in ids if user not in numbers]:
            self.insert_new(users, {"id": new})
            numbers.update(map(tuple, self._rows(_USERS, new)))
        return numbers

    def delete_user(self, user: str) -> int | None:
        """How many check-ins went with them; None if the store doesn't know them."""
        if (found := next(self._rows(_USERS, [user]), None)) is None:
            return None
        number = found.number
        execute, ends = self._connection.execute, friendships.c
        count = sum(execute(delete(table).where(table.c.visitor == number)).rowcount for table in (checkins, waiting))
        execute(delete(friendships).where((ends.source == number) | (ends.target == number)))
        execute(delete(users).where(users.c.number == number))
        self._dialect.wipe_deleted_ids(self._connection)
        self._forgotten, self._changed = number, True
        return count

    def insert_new(self, table: Table, columns: Mapping[str, Any]) -> int:
        """From lists or arrays. Rows that are there already are skipped, and the rest are counted."""
        count = 0
        for start in range(0, len(next(iter(columns.values()))), _ROWS_AT_ONCE):
            some = {name: values[start : start + _ROWS_AT_ONCE] for name, values in columns.items()}
            lists = {name: values if isinstance(values, list) else values.tolist() for name, values in some.items()}
            count += self._dialect.insert_new(self._connection, table, lists)
        self._changed |= count > 0
        return count

    def _insert_rows(self, table: Table, rows: Sequence[tuple[Any, ...]]) -> int:
        """Of all columns but the row's number."""
        names = table.c.keys()[1:]
        return self.insert_new(table, {name: [row[at] for row in rows] for at, name in enumerate(names)})

    def _rows(self, statement: Select[Any], ids: Iterable[str]) -> Iterator[Row[Any]]:
        ids = list(ids)
        for start in range(0, len(ids), _IDS_AT_ONCE):
            yield from self._connection.execute(statement, {"ids": ids[start : start + _IDS_AT_ONCE]}).all()

    def announce(self) -> None:
        if self._changed:
            row = {"number": self._number, "stamp": secrets.randbits(63), "forgotten": self._forgotten}
            self._connection.execute(insert(writes), row | {"simulated": self.simulated})


@contextmanager
def write_to(database: Database) -> Iterator[Write]:
    """All that the block does is stored durably, or none of it."""
    with database.transaction(write=True) as connection:
        yield (write := Write(database, connection))
        write.announce()


def forget(database: Database, user: str) -> dict[str, Any]:
    with write_to(database) as write:
        count = write.delete_user(user)
    # Also for an unknown user, since an earlier attempt may have ended here.
    with database.connection() as connection:
        database.dialect.wipe_journal(connection)
    return {"forgotten": count is not None, "checkins": count or 0}


def _instant(moment: str, zone: str) -> tuple[int, float]:
    seconds, offset = instant(*parse_time(moment), named_zone(zone))
    return round(1000 * seconds), offset
