"""What a restore keeps of today's store: its erasures, private places, deletions, ended friendships and merges."""

from collections.abc import Mapping

from sqlalchemy import Connection, Table, func, select

from recbole_poi.core.privacy import PRIVATE
from recbole_poi.store import schema
from recbole_poi.store.adding_places import add_places
from recbole_poi.store.deleting import Visit, remove
from recbole_poi.store.erasures import Erasures
from recbole_poi.store.forgetting import erase_unvisited, erase_user
from recbole_poi.store.friends import end_friendships
from recbole_poi.store.merging import merge_places, merge_users
from recbole_poi.store.schema import BLANK_PLACE, deletions, erased_users, friendships, places, users, writes
from recbole_poi.store.writing import Write

TABLES_READ = (schema.keys, erased_users, schema.erased_places, places, writes, users, deletions, friendships)


def carry_over(today: Connection, write: Write) -> dict[str, int]:
    """Into the backup that is being written. It counts the people, places and check-ins that this concerned."""
    forgotten = _forgotten_since(today, write)
    write.erasures.take_over(Erasures(today))
    merged = _merge_places(today, write)
    hidden = _hide_private_places(today, write)
    people = len(set(write.known_users(forgotten).values()))
    for user in forgotten:
        erase_user(write, user, now=0)  # the record has the time
    merged += _merge_users(today, write)
    id_of: dict[int, str] = dict(map(tuple, today.execute(select(users.c.number, users.c.id))))
    _end_friendships(today, write, id_of)
    deleted = _delete(today, write, id_of)
    _erase_places(today, write)
    return {"forgotten": people, "hidden": hidden, "deleted": deleted, "merged": merged}


def last_changes(connection: Connection) -> tuple[object, ...]:
    """Another value once there is more to carry over. Check-ins and feedback may go on coming."""
    revisions = schema.revisions.c
    latest = (
        select(func.max(places.c.write)),
        select(func.max(revisions.write)).where(revisions.part != schema.FEEDBACK),
        select(func.max(friendships.c.write)).where(friendships.c.ended),
        select(func.count()).select_from(deletions),
    )
    return *map(connection.scalar, latest), set(connection.execute(select(erased_users)))


def _forgotten_since(today: Connection, write: Write) -> set[str]:
    """The backup's users who were forgotten after it was made."""
    id_of = {user.number: user.id for user in write.connection.execute(select(users))}
    then = write.erasures.until(id_of.values())
    forgotten = {user for user, until in Erasures(today).until(id_of.values()).items() if until > then.get(user, -1)}
    # Schema 1 noted only a forgotten user's number, which holds in any earlier state of the same store.
    last = select(writes.c.number, writes.c.stamp).where(writes.c.number == write.number - 1)
    if today.execute(last).first() == write.connection.execute(last).first():
        numbers = today.scalars(select(writes.c.forgotten).where(writes.c.number >= write.number))
        forgotten |= {id_of[number] for number in numbers if number in id_of}
    return forgotten


def _hide_private_places(today: Connection, write: Write) -> int:
    described = select(*places.c["number", "id", "category", "visibility"])
    described = described.where(places.c.id.is_not(None), places.c.merged_into.is_(None))
    is_private = write.privacy.is_private
    then = write.connection.execute(described).all()
    private = {place.id for place in today.execute(described) if is_private(place.category, place.visibility)}
    erased = Erasures(today).places(place.id for place in then)
    unmarked = [
        {"number": place.number, "visibility": PRIVATE}
        for place in then
        if place.id in erased or (place.id in private and not is_private(place.category, place.visibility))
    ]
    write.update_places(unmarked)
    write.erasures.add_places(private - {place.id for place in then})  # so that they are private when they come again
    return len(unmarked)


def _erase_places(today: Connection, write: Write) -> None:
    """Those that were erased since, and that the backup's check-ins no longer hold up."""
    personal = (places.c.visibility == PRIVATE) | ~places.c.listed
    in_use = select(places).where(places.c.id.is_not(None), places.c.merged_into.is_(None))
    still_there = set(today.scalars(select(places.c.id)))
    gone = [place for place in write.connection.execute(in_use.where(personal)) if place.id not in still_there]
    erased = Erasures(today).places(place.id for place in gone)
    erase_unvisited(write, [place for place in gone if place.id in erased or not place.listed])


def _merges(connection: Connection, table: Table) -> dict[str, str]:
    """Each id that was merged, with the one that has its rows."""
    into = table.alias("taker")
    pairs = select(table.c.id, into.c.id).join_from(table, into, into.c.number == table.c.merged_into)
    return dict(map(tuple, connection.execute(pairs)))


def _merges_since(today: Connection, write: Write, table: Table) -> list[tuple[str, str]]:
    """An id that the backup has merged follows the one that it was merged into."""
    then = _merges(write.connection, table)
    return [(old, new) for old, new in _merges(today, table).items() if old not in then]


def _merge_users(today: Connection, write: Write) -> int:
    merges = _merges_since(today, write, users)
    write.user_numbers(new for _, new in merges)
    return sum(merge_users(write, old, new)["merged"] for old, new in merges)


def _merge_places(today: Connection, write: Write) -> int:
    """One that the backup has is merged even into one that came later."""
    merges = _merges_since(today, write, places)
    known = write.known_places(poi for pair in merges for poi in pair).keys()
    later = {new for old, new in merges if old in known and new not in known}
    for poi in sorted(later):
        place = today.execute(select(places).where(places.c.id == poi)).one()._asdict()
        fields = {name: place[name] for name in [*BLANK_PLACE, "listed"]}
        add_places(write, [{"poi": poi}], lambda stored, given, fields=fields: fields)  # type: ignore[misc]
    return sum(merge_places(write, old, new)["merged"] for old, new in merges if new in known or new in later)


def _end_friendships(today: Connection, write: Write, id_of: Mapping[int, str]) -> None:
    rows = today.execute(select(friendships)).all()
    standing = {(row.target, row.source) for row in rows if not row.ended}
    ended = [
        (id_of[one], id_of[other]) for one, other, _, is_ended in rows if is_ended and (one, other) not in standing
    ]
    numbers = write.user_numbers(user for pair in ended for user in pair)
    end_friendships(write, [(numbers[one], numbers[other]) for one, other in ended])


def _delete(today: Connection, write: Write, id_of: Mapping[int, str]) -> int:
    if not (noted := today.execute(select(deletions)).all()):
        return 0
    numbers = write.user_numbers(id_of[row.visitor] for row in noted)
    ids = select(places.c.id).where(places.c.id.is_not(None), places.c.merged_into.is_(None))
    poi_of = write.erasures.by_deletion_digest(write.connection.scalars(ids.union(select(schema.waiting.c.poi))))
    theirs = [(numbers[id_of[row.visitor]], row.milliseconds, row.digest) for row in noted]
    visits = [Visit(visitor, moment, poi_of[digest]) for visitor, moment, digest in theirs if digest in poi_of]
    count = remove(write, dict.fromkeys(visits))
    # The others were never in the backup. An import that it hasn't seen would get another number here.
    write.insert_rows(deletions, [(*key, None) for key in theirs])
    return count
