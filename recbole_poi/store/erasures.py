"""The record of who and what was erased, so that no later write brings them back. It holds hashes, and no ids."""

import hmac
import secrets
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from sqlalchemy import Connection, Row, Table, bindparam, delete, insert, select

from recbole_poi.store.database import IDS, rows_with
from recbole_poi.store.schema import deletions, erased_places, erased_users, keys

_KEYS = select(keys.c.secret).order_by(keys.c.secret)
_RECORDED = {table: select(table).where(table.c.digest.in_(IDS)) for table in (erased_users, erased_places)}


class Erasures:
    """Within one transaction."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def until(self, users: Iterable[str]) -> dict[str, int]:
        """For those who were forgotten: the Unix milliseconds up to which their check-ins are dropped."""
        latest_last = sorted(self._found(erased_users, users), key=lambda pair: pair[1].until)
        return {user: row.until for user, row in latest_last}

    def add_user(self, user: str, until: int, is_known: bool) -> bool:
        """Whether the store knows them now, or did at an earlier erasure."""
        earlier = [row for _, row in self._found(erased_users, [user])]
        was_known = is_known or any(row.was_known for row in earlier)
        self._remove(erased_users, earlier)
        row = {"until": max([until, *(row.until for row in earlier)]), "was_known": was_known}
        self._connection.execute(insert(erased_users), row | {"digest": self._new_digest(erased_users, user)})
        return was_known

    def places(self, pois: Iterable[str]) -> set[str]:
        """Those that were private when they were erased."""
        return {poi for poi, _ in self._found(erased_places, pois)}

    def add_places(self, pois: Iterable[str]) -> None:
        pois = set(pois)
        if rows := [{"digest": self._new_digest(erased_places, poi)} for poi in pois - self.places(pois)]:
            self._connection.execute(insert(erased_places), rows)

    def reclaim_places(self, pois: Iterable[str]) -> set[str]:
        """As `places`, for places that are being added again, and that so leave the record."""
        found = list(self._found(erased_places, pois))
        self._remove(erased_places, [row for _, row in found])
        return {poi for poi, _ in found}

    def deletion_digest(self, poi: str) -> str:
        """What stands for a place in the record of a deleted check-in."""
        return self._new_digest(deletions, poi)

    def by_deletion_digest(self, pois: Iterable[str]) -> dict[str, str]:
        """These ids, by every digest that may stand for one."""
        return self._by_digest(deletions, pois)

    @property
    def is_empty(self) -> bool:
        """Nothing was ever erased or deleted."""
        return not self._keys

    def take_over(self, other: "Erasures") -> None:
        """Add another store's record, whose entries win."""
        if new := set(other._keys) - set(self._keys):
            self._connection.execute(insert(keys), [{"secret": key} for key in new])
            self._keys.extend(new)
        for table in _RECORDED:
            if rows := other._connection.execute(select(table)).all():
                self._remove(table, rows)
                self._connection.execute(insert(table), [row._asdict() for row in rows])

    @cached_property
    def _keys(self) -> list[str]:
        """None until the first erasure, so that nothing is hashed before."""
        return list(self._connection.scalars(_KEYS))

    def _found(self, table: Table, ids: Iterable[str]) -> Iterator[tuple[str, Row[Any]]]:
        id_of = self._by_digest(table, ids)
        return ((id_of[row.digest], row) for row in rows_with(self._connection, _RECORDED[table], id_of))

    def _by_digest(self, table: Table, ids: Iterable[str]) -> dict[str, str]:
        return {_digest(key, table, each): each for each in ids for key in self._keys}

    def _remove(self, table: Table, rows: Iterable[Row[Any]]) -> None:
        if digests := [{"which": row.digest} for row in rows]:
            self._connection.execute(delete(table).where(table.c.digest == bindparam("which")), digests)

    def _new_digest(self, table: Table, id: str) -> str:
        if not self._keys:
            self._keys.append(secrets.token_hex())
            self._connection.execute(insert(keys), {"secret": self._keys[0]})
        return _digest(self._keys[0], table, id)


def _digest(key: str, table: Table, id: str) -> str:
    return hmac.digest(key.encode(), f"{table.name} {id}".encode(), "sha256").hex()
