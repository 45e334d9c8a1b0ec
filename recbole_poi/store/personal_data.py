"""All that a store holds of one person, in the form in which writes take it."""

import datetime as dt
from typing import Any

from sqlalchemy import Connection, select

from recbole_poi.store.database import IDS, rows_with
from recbole_poi.store.friends import friends_of
from recbole_poi.store.ratings import RatingScale
from recbole_poi.store.schema import checkins, deletions, feedback, places, users, waiting, waiting_feedback
from recbole_poi.store.writing import known_users

_EPOCH = dt.datetime.fromtimestamp(0, dt.UTC)
_NOBODY = -1


def personal_data(connection: Connection, user: str, scale: RatingScale) -> dict[str, Any]:
    """An id that was merged gives the whole account. An unknown one gives empty lists."""
    visitor = known_users(connection, [user]).get(user, _NOBODY)
    user = connection.scalar(select(users.c.id).where(users.c.number == visitor)) or user
    friends, former = friends_of(connection, visitor)
    visits, other_ratings = _checkins(connection, visitor, user, scale)
    deleted = select(deletions.c.milliseconds).where(deletions.c.visitor == visitor).order_by(deletions.c.milliseconds)
    return {
        "user": user,
        "merged_ids": sorted(connection.scalars(select(users.c.id).where(users.c.merged_into == visitor))),
        "checkins": visits,
        "feedback": _feedback(connection, visitor, user),
        "friends": _ids(connection, friends),
        "former_friends": _ids(connection, former),
        "other_ratings": other_ratings,
        "deleted_checkins": [{"time": _as_text(each)} for each in connection.scalars(deleted)],
        "places": _visited_places(connection, visitor),
    }


def _checkins(connection: Connection, visitor: int, user: str, scale: RatingScale) -> tuple[list[Any], list[Any]]:
    """And apart from them, the ratings that would be refused or mean something else if they were sent back."""
    placed = select(places.c.id, checkins).join(places, places.c.number == checkins.c.place)
    placed = placed.where(checkins.c.visitor == visitor).order_by(checkins.c.milliseconds, checkins.c.number)
    unplaced = select(waiting).where(waiting.c.visitor == visitor).order_by(waiting.c.number)
    rows = [(row.id, _as_text(row.milliseconds, row.utc_offset), row) for row in connection.execute(placed)]
    rows += [(row.poi, row.time, row) for row in connection.execute(unplaced)]
    visits, other_ratings = [], []
    for poi, time, row in rows:
        visits.append(visit := {"user": user, "poi": poi, "time": time})
        if row.rating is None:
            continue
        if scale.holds(row.rating) and scale.is_low(row.rating) == bool(row.disliked):
            visit["rating"] = row.rating
        else:
            other_ratings.append({"poi": poi, "time": time, "rating": row.rating, "dislike": bool(row.disliked)})
    return visits, other_ratings


def _feedback(connection: Connection, visitor: int, user: str) -> list[dict[str, str]]:
    placed = select(feedback.c.milliseconds, places.c.id, feedback.c.kind).where(feedback.c.visitor == visitor)
    placed = placed.join(places, places.c.number == feedback.c.place)
    unplaced = select(*waiting_feedback.c["milliseconds", "poi", "kind"]).where(waiting_feedback.c.visitor == visitor)
    rows = sorted(tuple(row) for statement in (placed, unplaced) for row in connection.execute(statement))
    return [{"user": user, "poi": poi, "kind": kind, "time": _as_text(moment)} for moment, poi, kind in rows]


def _visited_places(connection: Connection, visitor: int) -> list[dict[str, Any]]:
    """Not those of their feedback, which anybody can give for a guessed id."""
    visited = places.c.number.in_(select(checkins.c.place).where(checkins.c.visitor == visitor))
    described = select(places.c.id.label("poi"), *places.c["name", "category", "latitude", "longitude"])
    return sorted((row._asdict() for row in connection.execute(described.where(visited))), key=lambda row: row["poi"])


def _ids(connection: Connection, numbers: set[int]) -> list[str]:
    return sorted(row.id for row in rows_with(connection, select(users.c.id).where(users.c.number.in_(IDS)), numbers))


def _as_text(milliseconds: int, utc_offset: float = 0) -> str:
    zone = dt.timezone(dt.timedelta(minutes=round(utc_offset)))
    moment = (_EPOCH + dt.timedelta(milliseconds=milliseconds)).astimezone(zone)
    return moment.isoformat(timespec="milliseconds" if milliseconds % 1000 else "seconds")
