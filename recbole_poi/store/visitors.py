"""Finding a place's visitors. No index leads from a place to its check-ins, since it would double an import's time."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from sqlalchemy import select

from recbole_poi.store.following import Position
from recbole_poi.store.schema import CHECKINS, checkins, revisions, writes
from recbole_poi.store.writing import Write


class KnownVisitors(NamedTuple):
    """What a server has counted of the store at some position."""

    position: Position
    of: Callable[[int], Iterable[str]]  # users' ids, by the place's number


def possible_visitors(write: Write, place: int, known: KnownVisitors | None) -> set[int]:
    """All of its visitors, and perhaps others. Without what is `known`, it reads every check-in."""
    scalars = write.connection.scalars
    visitors = select(checkins.c.visitor).where(checkins.c.place == place)
    if known is None or not _has_passed(write, known.position):
        return set(scalars(visitors))
    # As for a follower: any later change is a check-in with a higher number, or names its user as revised.
    revised = select(revisions.c.visitor).where(revisions.c.write > known.position.write, revisions.c.part == CHECKINS)
    return {
        *write.known_users(known.of(place)).values(),
        *scalars(visitors.where(checkins.c.number > known.position.last_checkin)),
        *scalars(revised),
        *write.revised(CHECKINS),
    }


def _has_passed(write: Write, position: Position) -> bool:
    """A store that was restored or replaced hasn't."""
    return write.connection.scalar(select(writes.c.stamp).where(writes.c.number == position.write)) == position.stamp
