"""Joining two ids of one person, or of one place. The old id stays, and leads to the one that took it over."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sqlalchemy import Table, delete, func, select, update

from recbole_poi.core.errors import BadRequest
from recbole_poi.core.places import Places, joined_tags, split_tags
from recbole_poi.core.privacy import PRIVATE, PUBLIC, attendance
from recbole_poi.store.adding_places import last_place, new_place, release_the_waiting, store_places
from recbole_poi.store.database import IDS, execute_with, rows_with
from recbole_poi.store.feedback import Entry, record, record_waiting, take_feedback
from recbole_poi.store.friends import end_friendships, friends_of
from recbole_poi.store.schema import (
    ACCOUNT,
    BLANK_PLACE,
    CHECKINS,
    FEEDBACK,
    MOST_TAGS,
    checkins,
    deletions,
    feedback,
    friendships,
    places,
    users,
    waiting,
    waiting_feedback,
)
from recbole_poi.store.visitors import KnownVisitors, possible_visitors
from recbole_poi.store.writing import Place, Write

_ALREADY = "it was merged into another already. To join that one too, merge its id."
_PRIVATE = "The place that stays is private, and is shown only to its visitors."
_UNVOUCHED = (
    "The place that stays is hidden from strangers until enough people have been there, or its visibility is set to "
    "`public`. A merge keeps that only if both places had it."
)


def merge_users(write: Write, user: str, into: str) -> dict[str, Any]:
    """Either may be new. `checkins` counts those that moved."""
    known = write.known_users([user, into])
    if not known and write.erasures.until([user, into]):  # a late repeat mustn't bring a forgotten person's ids back
        return {"merged": False, "checkins": 0}
    numbers = write.user_numbers([user, into])
    old, new = numbers[user], numbers[into]
    if old == new:
        return {"merged": False, "checkins": 0}
    execute = write.connection.execute
    # A shared phone's id, sent again for the next account, would otherwise join two people.
    if write.connection.scalar(select(users.c.merged_into).where(users.c.id == user)):
        raise BadRequest("user", _ALREADY)

    count = _move(write, checkins, "visitor", old, new, [old], same=["milliseconds", "place"])
    count += _move(write, waiting, "visitor", old, new, [old], same=["poi", "time"])
    noted = execute(select(deletions).where(deletions.c.visitor == old)).all()
    write.insert_rows(deletions, [(new, *row[1:]) for row in noted])
    record(write, [each._replace(visitor=new) for each in take_feedback(write, feedback.c.visitor == old)])
    unplaced = execute(select(waiting_feedback).where(waiting_feedback.c.visitor == old))
    record_waiting(write, [Entry(new, row.poi, row.kind, row.milliseconds) for row in unplaced])
    for table in (deletions, waiting_feedback):
        execute(delete(table).where(table.c.visitor == old))
    _move_friends(write, old, new)

    theirs = (users.c.number == old) | (users.c.merged_into == old)
    write.revise(write.connection.scalars(select(users.c.number).where(theirs)), ACCOUNT)
    execute(update(users).where(theirs).values(merged_into=new))
    write.revise([new], CHECKINS, FEEDBACK)
    return {"merged": True, "checkins": count}


def _move_friends(write: Write, old: int, new: int) -> None:
    """A friendship of either id stands, even if the other's was ended."""
    friends, former = friends_of(write.connection, old)
    own_friends, _ = friends_of(write.connection, new)
    write.connection.execute(delete(friendships).where((friendships.c.source == old) | (friendships.c.target == old)))
    rows = [(new, friend, write.number, False) for friend in sorted(friends - own_friends - {new})]
    write.insert_rows(friendships, rows, overwrite=True)
    end_friendships(write, [(new, other) for other in former - own_friends])


def merge_places(write: Write, poi: str, into: str, counted: KnownVisitors | None = None) -> dict[str, Any]:
    """`into` must be known, so that a mistyped id loses no place. `checkins` counts those that moved."""
    known = write.known_places([poi, into], whole=True)
    if (new := known.get(into)) is None:
        raise BadRequest("into", "the store has no such place. Add it first.")
    if (old := known.get(poi)) is new:
        return {"merged": False, "checkins": 0}
    if old is None:
        return _redirect(write, poi, new)
    if old["id"] != poi:
        raise BadRequest("poi", _ALREADY)

    visitors = possible_visitors(write, old["number"], counted)
    count = _move(write, checkins, "place", old["number"], new["number"], visitors, same=["visitor", "milliseconds"])
    moved = take_feedback(write, feedback.c.place == old["number"])
    record(write, [each._replace(place=new["number"]) for each in moved])
    _move_deletions(write, poi, new["id"])
    store_places(write, [], [new | _combined(write, old, new)])
    theirs = (places.c.number == old["number"]) | (places.c.merged_into == old["number"])
    numbers = write.connection.scalars(select(places.c.number).where(theirs))
    write.update_places([BLANK_PLACE | {"number": number, "merged_into": new["number"]} for number in numbers])
    return {"merged": True, "checkins": count}


def whether_hidden(write: Write, poi: str, counted: KnownVisitors | None) -> dict[str, list[str]]:
    """For the answer to a merge. It counts the store's visitors, since a server's crowd doesn't have them yet."""
    place = write.known_places([poi], whole=True)[poi]
    theirs = select(func.count()).where(checkins.c.place == place["number"], checkins.c.visitor.in_(IDS))
    visitors = possible_visitors(write, place["number"], counted)
    rows = rows_with(write.connection, theirs.group_by(checkins.c.visitor), visitors)
    visits = np.array([count for (count,) in rows], np.int64)
    described = Places.of({name: [place[name]] for name in ("category", "visibility")})
    if write.privacy.shown(described, attendance(np.zeros_like(visits), visits, 1))[0]:
        return {"hidden": [], "notes": []}
    is_private = write.privacy.is_private(place["category"], place["visibility"])
    return {"hidden": [place["id"]], "notes": [_PRIVATE if is_private else _UNVOUCHED]}


def _redirect(write: Write, poi: str, new: Place) -> dict[str, Any]:
    """An id that is no place yet. What was sent for it has been waiting."""
    was_private = write.erasures.reclaim_places([poi])
    row = new_place(poi, last_place(write) + 1, is_private=False) | {"merged_into": new["number"]}
    store_places(write, [row], [new | {"visibility": PRIVATE}] if was_private else [])
    before = write.last_checkin
    release_the_waiting(write, {poi: new})
    _move_deletions(write, poi, new["id"])
    return {"merged": True, "checkins": write.last_checkin - before}


def _combined(write: Write, old: Place, new: Place) -> Place:
    """The place that stays keeps its own description, and takes from the other what it lacks."""
    fields = {name: new[name] or old[name] for name in ("name", "category", "opening_hours", "listed", "rezoned")}
    if new["latitude"] is None:
        fields |= {axis: old[axis] for axis in ("latitude", "longitude")}
    fields["rezoned"] |= old["zone"] != new["zone"]
    tags = dict.fromkeys(split_tags(new["tags"]) + split_tags(old["tags"]))
    fields["tags"] = joined_tags(list(tags)[:MOST_TAGS])
    fields["added"] = None if None in (old["added"], new["added"]) else min(old["added"], new["added"])
    if any(write.privacy.is_private(place["category"], place["visibility"]) for place in (old, new)):
        return fields | {"visibility": PRIVATE}
    return fields | {"visibility": PUBLIC if old["visibility"] == new["visibility"] == PUBLIC else ""}


def _move(write: Write, table: Table, column: str, old: int, new: int, visitors: Iterable[int], same: list[str]) -> int:
    """These visitors' check-ins from one user or place to another. Of two that become the same, a rated one stays."""
    other = table.alias("other")
    twin = select(other.c.number).where(other.c[column] == new, *(other.c[name] == table.c[name] for name in same))
    unrated_twin = twin.where(other.c.disliked.is_(None), table.c.disliked.is_not(None))
    described = select(table.c.number, table.c.visitor, twin.scalar_subquery(), unrated_twin.scalar_subquery())
    rows = list(
        rows_with(write.connection, described.where(table.c[column] == old, table.c.visitor.in_(IDS)), visitors)
    )
    among_them = table.c.number.in_(IDS)
    doubles = [unrated or number for number, _, twin, unrated in rows if twin]
    execute_with(write.connection, delete(table).where(among_them), doubles)
    moving = update(table).where(among_them).values({column: new})
    execute_with(write.connection, moving, [row.number for row in rows])
    write.revise((row.visitor for row in rows), CHECKINS, FEEDBACK)
    return len(rows) - len(doubles)


def _move_deletions(write: Write, old: str, new: str) -> None:
    theirs = deletions.c.digest.in_(list(write.erasures.by_deletion_digest([old])))
    if noted := write.connection.execute(select(deletions).where(theirs)).all():
        digest = write.erasures.deletion_digest(new)
        write.insert_rows(deletions, [(row.visitor, row.milliseconds, digest, row.source) for row in noted])
        write.connection.execute(delete(deletions).where(theirs))
