"""What all writes to a store share. Each is one transaction, and doing it twice is the same as doing it once."""

import secrets
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from sqlalchemy import Connection, Table, bindparam, func, insert, select, update

from recbole_poi.core.errors import BadRequest
from recbole_poi.core.privacy import PrivacyRule
from recbole_poi.core.progress import tracked
from recbole_poi.core.times import DAY, parse_time
from recbole_poi.core.zones import instant, named_zone
from recbole_poi.store.database import IDS, Database, rows_with
from recbole_poi.store.erasures import Erasures
from recbole_poi.store.schema import places, revisions, users, writes

MOST_AHEAD = DAY  # a phone's clock may be wrong, but not by more

Place = dict[str, Any]  # a row of `places`

_EARLIEST_ZONE = "+14:00"
_ROWS_AT_ONCE = 100_000
_LAST_WRITE = select(*writes.c["number", "simulated", "last_user", "last_checkin"])
_LAST_WRITE = _LAST_WRITE.order_by(writes.c.number.desc()).limit(1)
_USERS = select(users.c.id, func.coalesce(users.c.merged_into, users.c.number)).where(users.c.id.in_(IDS))
_WHOLE_PLACES = select(places).where(places.c.id.in_(IDS))
_PLACES = _WHOLE_PLACES.with_only_columns(*places.c["id", "number", "zone", "rezoned", "merged_into"])
_TAKERS = select(places).where(places.c.number.in_(IDS))


class Write:
    """One transaction, in which no other writer runs. An id that was merged stands for the one that took it over."""

    def __init__(self, database: Database, connection: Connection, privacy: PrivacyRule) -> None:
        self.dialect = database.dialect
        self.connection = connection
        self.privacy = privacy
        self.erasures = Erasures(connection)
        self.now = round(1000 * time.time())
        last = connection.execute(_LAST_WRITE).first()
        self.number: int = last.number + 1 if last else 1
        self.simulated: bool = bool(last and last.simulated)
        self.last_checkin: int = last.last_checkin if last else 0
        self._last_user: int = last.last_user if last else 0
        self.changed = False
        self.forgotten: list[int] = []  # users' numbers
        self.met_rezoned = False  # a place whose check-ins may have been read in another zone
        self._revised: set[tuple[int, str]] = set()

    def known_users(self, ids: Iterable[str]) -> dict[str, int]:
        """With their numbers."""
        return known_users(self.connection, ids)

    def user_numbers(self, ids: Iterable[str]) -> dict[str, int]:
        """Users who are new get one."""
        ids = dict.fromkeys(ids)
        numbers = self.known_users(ids)
        if not (new := [user for user in ids if user not in numbers]):
            return numbers
        fresh = list(range(self._last_user + 1, self._last_user + 1 + len(new)))
        self._last_user += self.insert_new(users, {"number": fresh, "id": new})
        return numbers | dict(zip(new, fresh, strict=True))

    def known_places(self, ids: Iterable[str], whole: bool = False) -> dict[str, Place]:
        """Unless `whole`, with only what a visit needs of them. Two ids of one place give the same object."""
        statement = _WHOLE_PLACES if whole else _PLACES
        found = {row.id: row._asdict() for row in rows_with(self.connection, statement, set(ids))}
        if targets := {place["merged_into"] for place in found.values()} - {None}:
            by_number = {row.number: row._asdict() for row in rows_with(self.connection, _TAKERS, targets)}
            by_number |= {place["number"]: place for place in found.values()}
            found = {poi: by_number[place["merged_into"] or place["number"]] for poi, place in found.items()}
        self.met_rezoned |= any(place["rezoned"] for place in found.values())
        return found

    def update_places(self, rows: Sequence[Place]) -> None:
        """Each has its `number`, and all the same further columns."""
        if rows:
            statement = update(places).where(places.c.number == bindparam("which"))
            self.connection.execute(statement, [row | {"which": row["number"], "write": self.number} for row in rows])
            self.changed = True

    def checked_instant(self, moment: str, zone: str, field: str) -> tuple[int, float]:
        """As `read_instant`, for something that must have happened."""
        milliseconds, offset = read_instant(moment, zone)
        if milliseconds > self.now + 1000 * MOST_AHEAD:
            raise BadRequest(field, "it lies over a day in the future.")
        return milliseconds, offset

    def insert_new(self, table: Table, columns: Mapping[str, Any], overwrite: bool = False) -> int:
        """From lists or arrays. Rows that are there already are skipped, or overwritten. It counts the written ones."""
        count = 0
        for start in tracked(range(0, len(next(iter(columns.values()))), _ROWS_AT_ONCE), "Storing"):
            some = {name: values[start : start + _ROWS_AT_ONCE] for name, values in columns.items()}
            lists = {name: each.tolist() if isinstance(each, np.ndarray) else each for name, each in some.items()}
            count += self.dialect.insert_new(self.connection, table, lists, overwrite)
        self.changed |= count > 0
        return count

    def insert_rows(self, table: Table, rows: Sequence[tuple[Any, ...]], overwrite: bool = False) -> int:
        """Each has all of the table's columns, in their order."""
        return self.insert_new(table, as_columns(table.c.keys(), rows), overwrite) if rows else 0

    def revise(self, visitors: Iterable[int], *parts: str) -> None:
        """Have followers read these parts of these users again."""
        self._revised.update((visitor, part) for visitor in visitors for part in parts)
        self.changed |= bool(self._revised)

    def revised(self, part: str) -> set[int]:
        """The users whose part this write has revised so far."""
        return {visitor for visitor, theirs in self._revised if theirs == part}

    def announce(self) -> None:
        """One row, or one for each user who was forgotten."""
        if not self.changed:
            return
        forgotten = set(self.forgotten)
        revised = [(visitor, part, self.number) for visitor, part in self._revised if visitor not in forgotten]
        self.insert_rows(revisions, revised, overwrite=True)
        state = {"simulated": self.simulated, "last_user": self._last_user, "last_checkin": self.last_checkin}
        for number, user in enumerate(self.forgotten or [None], self.number):
            row = {"number": number, "stamp": secrets.randbits(63), "forgotten": user, "revises": bool(revised)}
            self.connection.execute(insert(writes), row | state)


@contextmanager
def write_to(database: Database, privacy: PrivacyRule | None = None) -> Iterator[Write]:
    """All that the block does is stored durably, or none of it. `privacy` says which categories are private."""
    with database.transaction(write=True) as connection:
        yield (write := Write(database, connection, privacy or PrivacyRule()))
        write.announce()


def known_users(connection: Connection, ids: Iterable[str]) -> dict[str, int]:
    return dict(map(tuple, rows_with(connection, _USERS, ids)))


def as_columns(names: Iterable[str], rows: Sequence[tuple[Any, ...]]) -> dict[str, list[Any]]:
    return {name: [row[at] for row in rows] for at, name in enumerate(names)}


def read_instant(moment: str, zone: str) -> tuple[int, float]:
    """Unix milliseconds, and the local offset. A time without a zone is in `zone`, or without that in UTC."""
    seconds, offset = instant(*parse_time(moment), named_zone(zone))
    return round(1000 * seconds), offset


def is_erased(moment: str, zone: str, until: int | None) -> bool:
    """Whether it is from before its user was forgotten. In doubt about the zone, it counts as early as it can be."""
    return until is not None and read_instant(moment, zone or _EARLIEST_ZONE)[0] <= until
