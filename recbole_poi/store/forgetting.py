"""Erasing a person from a store: their rows, the places that tell of them alone, and their rejected rows."""

from collections.abc import Collection, Iterable
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import Row, delete, func, select

from recbole_poi.core.errors import StoreBusy, UserError
from recbole_poi.core.privacy import PRIVATE, PrivacyRule
from recbole_poi.sources.rejected import forget_rejected
from recbole_poi.store import schema
from recbole_poi.store.database import IDS, Database, rows_with
from recbole_poi.store.deleting import places_of_deletions
from recbole_poi.store.feedback import take_feedback
from recbole_poi.store.schema import BLANK_PLACE, checkins, deletions, feedback, friendships, places, users
from recbole_poi.store.writing import Write, write_to

_MOST_IN_A_QUERY = 30_000  # each query reads all check-ins, so there should be few
_DATED = (checkins, deletions, feedback, schema.waiting_feedback)


class Erased(NamedTuple):
    was_known: bool  # now, or at an earlier erasure
    checkins: int = 0
    places: int = 0
    other_ids: Collection[str] = ()  # of the same person, by merges


def forget(database: Database, user: str, privacy: PrivacyRule | None = None) -> dict[str, Any]:
    """`forgotten` says that the store has known the person, so that asking again gives the same answer."""
    with write_to(database, privacy) as write:
        erased = erase_user(write, user, write.now)
        if write.forgotten:
            write.dialect.wipe_deleted(write.connection, users)
        if erased.places:
            write.dialect.wipe_deleted(write.connection, places)
    # Also for an unknown user, since an earlier attempt may have ended here.
    with database.connection() as connection:
        database.dialect.wipe_journal(connection)
    _forget_rejected(database, [user, *erased.other_ids])
    merged = {"merged_ids": sorted(erased.other_ids)} if erased.other_ids else {}
    return {"forgotten": erased.was_known, "checkins": erased.checkins} | merged


def erase_user(write: Write, user: str, now: int) -> Erased:
    """Under all of their ids."""
    if (number := write.known_users([user]).get(user)) is None:
        return Erased(write.erasures.add_user(user, now, is_known=False))
    execute = write.connection.execute
    # A check-in may be dated a little ahead, and mustn't come back for that.
    times = (select(func.max(table.c.milliseconds)).where(table.c.visitor == number) for table in _DATED)
    until = max(now, *(execute(latest).scalar() or 0 for latest in times))
    visited = _ever_visited(write, number)
    count = sum(
        execute(delete(table).where(table.c.visitor == number)).rowcount for table in (checkins, schema.waiting)
    )
    for table in (deletions, feedback, schema.waiting_feedback):
        execute(delete(table).where(table.c.visitor == number))
    execute(delete(friendships).where((friendships.c.source == number) | (friendships.c.target == number)))

    theirs = (users.c.number == number) | (users.c.merged_into == number)
    accounts = execute(select(users).where(theirs)).all()
    execute(delete(schema.revisions).where(schema.revisions.c.visitor.in_(select(users.c.number).where(theirs))))
    execute(delete(users).where(theirs))
    for account in accounts:
        write.forgotten.append(account.number)
        write.erasures.add_user(account.id, until, is_known=True)
    write.changed = True
    personal = [place for place in visited if not place.listed or _is_private(write, place)]
    return Erased(True, count, erase_unvisited(write, personal), {account.id for account in accounts} - {user})


def _ever_visited(write: Write, visitor: int) -> list[Row[Any]]:
    """The places of their check-ins; and of those that were deleted, the places that may have to go with them."""
    connection = write.connection
    numbers = set(connection.scalars(select(checkins.c.place).where(checkins.c.visitor == visitor)))
    if noted := connection.execute(select(deletions).where(deletions.c.visitor == visitor)).all():
        homes = list(
            filter(write.privacy.is_private_category, connection.scalars(select(places.c.category).distinct()))
        )
        named = select(places.c.id, places.c.number).where(places.c.id.is_not(None))
        among = chain(
            connection.execute(named.where(~places.c.listed | (places.c.visibility == PRIVATE))),
            rows_with(connection, named.where(places.c.category.in_(IDS)), homes),
        )
        numbers.update(places_of_deletions(write, noted, among))
    return list(rows_with(connection, select(places).where(places.c.number.in_(IDS)), numbers))


def erase_unvisited(write: Write, candidates: Iterable[Row[Any]]) -> int:
    """Those of these places that have no check-in. Their rows stay, blank, since followers go by their numbers."""
    unvisited = {place.number: place for place in candidates}
    for some in _in_large_batches(unvisited):
        for number in write.connection.scalars(select(checkins.c.place).where(checkins.c.place.in_(some)).distinct()):
            del unvisited[number]
    for some in _in_large_batches(unvisited):
        take_feedback(write, feedback.c.place.in_(some))
    merged = rows_with(write.connection, select(places).where(places.c.merged_into.in_(IDS)), unvisited)
    rows = [*unvisited.values(), *merged]
    write.erasures.add_places(row.id for row in rows if _is_private(write, unvisited[row.merged_into or row.number]))
    write.update_places([BLANK_PLACE | {"number": row.number, "id": None, "merged_into": None} for row in rows])
    return len(unvisited)


def _in_large_batches(numbers: Iterable[int]) -> list[list[int]]:
    numbers = list(numbers)
    return [numbers[start : start + _MOST_IN_A_QUERY] for start in range(0, len(numbers), _MOST_IN_A_QUERY)]


def _is_private(write: Write, place: Row[Any]) -> bool:
    return write.privacy.is_private(place.category, place.visibility)


def _forget_rejected(database: Database, ids: list[str]) -> None:
    with database.transaction() as connection:
        paths = {database.rejected_file, *map(Path, connection.scalars(select(schema.rejected_files.c.path)))}
    if paths := {path for path in paths if path.name == database.rejected_file.name and path.is_file()}:
        with database.transaction(write=True):  # for its lock, since imports and other erasures rewrite these files too
            for path in paths:
                try:
                    for user in ids:
                        forget_rejected(path, user)
                except (OSError, UserError) as error:
                    raise StoreBusy(f"The person is erased, but not from {path}. Delete that file. {error}") from None
