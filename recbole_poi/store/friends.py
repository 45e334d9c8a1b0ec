"""Friendships. One is mutual, whichever way round it was given, and the store remembers those that were ended."""

from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, select, union_all

from recbole_poi.core.errors import BadRequest
from recbole_poi.store.schema import friendships
from recbole_poi.store.writing import Write


def friends_of(connection: Connection, visitor: int) -> tuple[set[int], set[int]]:
    """The numbers of their friends, and of their former friends."""
    ends = friendships.c
    named = select(ends.target, ends.ended).where(ends.source == visitor)
    naming = select(ends.source, ends.ended).where(ends.target == visitor)
    rows = connection.execute(union_all(named, naming)).all()
    friends = {other for other, ended in rows if not ended}
    return friends, {other for other, _ in rows} - friends


def set_friends(write: Write, user: str, friends: Sequence[str]) -> dict[str, int]:
    """Somebody who was forgotten, and hasn't come back by themselves, is dropped."""
    if user in friends:
        raise BadRequest(f"friends.{friends.index(user)}", "a user isn't their own friend.")
    named = {user, *friends}
    known = write.known_users(named)
    absent = write.erasures.until(named - known.keys()).keys()
    kept = [] if user in absent else [friend for friend in friends if friend not in absent]
    dropped = len(friends) - len(kept)
    if not (kept or user in known):
        return {"added": 0, "removed": 0, "dropped": dropped}
    numbers = write.user_numbers([user, *kept])
    visitor = numbers[user]
    wanted = set(numbers.values()) - {visitor}
    current, _ = friends_of(write.connection, visitor)
    rows = [(visitor, friend, write.number, False) for friend in sorted(wanted - current)]
    write.insert_rows(friendships, rows, overwrite=True)
    end_friendships(write, [(visitor, friend) for friend in current - wanted])
    return {"added": len(rows), "removed": len(current - wanted), "dropped": dropped}


def add_friendships(write: Write, sources: Sequence[str], targets: Sequence[str]) -> int:
    """From a file, which renews none that was ended. It counts the new ones."""
    numbers = write.user_numbers([*sources, *targets])
    pairs = ((numbers[source], numbers[target]) for source, target in zip(sources, targets, strict=True))
    return write.insert_rows(friendships, [(one, other, write.number, False) for one, other in pairs if one != other])


def end_friendships(write: Write, pairs: Iterable[tuple[int, int]]) -> None:
    both_ways = {ends for one, other in pairs if one != other for ends in ((one, other), (other, one))}
    write.insert_rows(friendships, [(*ends, write.number, True) for ends in sorted(both_ways)], overwrite=True)
