"""What users say of places: dislikes, saves, and which places they were shown.

A user has one opinion of a place, which is their latest dislike, save or clear. Of `seen` there is one for each place
and day, for as long as it can matter.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, bindparam, delete, select

from recbole_poi.core.times import DAY
from recbole_poi.store.database import IDS, execute_with, rows_with
from recbole_poi.store.schema import CLEAR, FEEDBACK, OPINION, SEEN, checkins, feedback, waiting_feedback
from recbole_poi.store.writing import Place, Write, is_erased

SEEN_DAYS = 32  # it counts for 30 days from the next, in any time zone
MOST_SEEN = 1000  # of one user

_DAY = 1000 * int(DAY)
_MOST_EXPIRING = 2000  # rows that one write looks at, so that none pays for a long pause

_STORED = select(*feedback.c["visitor", "place", "day", "kind", "milliseconds"]).where(feedback.c.visitor.in_(IDS))
_WAITING_AT = select(waiting_feedback).where(waiting_feedback.c.poi.in_(IDS))
_WAITING_OF = select(waiting_feedback).where(waiting_feedback.c.visitor.in_(IDS))
_EXPIRED = select(*feedback.c["visitor", "place", "day"]).where(feedback.c.expires < bindparam("now"))
_EXPIRED = _EXPIRED.limit(_MOST_EXPIRING)
_REMOVE = delete(feedback).where(*(column == bindparam(f"its_{column.name}") for column in feedback.primary_key))
_RATED_AHEAD = select(*checkins.c["visitor", "place", "milliseconds"]).where(
    checkins.c.visitor.in_(IDS), checkins.c.milliseconds > bindparam("now"), checkins.c.disliked
)


class Reaction(NamedTuple):
    """As it is sent."""

    user: str
    poi: str
    kind: str
    time: str | None = None


class Entry(NamedTuple):
    visitor: int
    place: Any  # its number, or the id of an unknown one
    kind: str
    milliseconds: int | None  # None for the present


class _Said(NamedTuple):
    kind: str
    milliseconds: int


_Key = tuple[int, Any, int]  # visitor, place and day


def add_feedback(write: Write, sent: Sequence[Reaction]) -> dict[str, Any]:
    """An opinion of an unknown place waits for it. A forgotten person's earlier feedback is dropped."""
    known = write.known_places(each.poi for each in sent)
    erased_until = write.erasures.until({each.user for each in sent})
    kept = []
    for position, (user, poi, kind, moment) in enumerate(sent):
        zone = known[poi]["zone"] if poi in known else ""
        if moment is None:
            milliseconds, erased = None, write.now <= erased_until.get(user, -1)
        else:
            milliseconds, _ = write.checked_instant(moment, zone, f"feedback.{position}.time")
            erased = is_erased(moment, zone, erased_until.get(user))
        if not erased and (poi in known or kind != SEEN):
            kept.append((user, poi, kind, milliseconds))
    visitors = write.user_numbers(user for user, *_ in kept)
    entries = [Entry(visitors[user], poi, kind, milliseconds) for user, poi, kind, milliseconds in kept]
    placed = [each._replace(place=known[each.place]["number"]) for each in entries if each.place in known]
    unplaced = [each for each in entries if each.place not in known]
    added = record(write, placed) + record_waiting(write, unplaced)
    _remove(write, [tuple(row) for row in write.connection.execute(_EXPIRED, {"now": write.now})])
    unknown = list(dict.fromkeys(each.poi for each in sent if each.poi not in known))
    return {"added": added, "repeated": len(kept) - added, "dropped": len(sent) - len(kept), "unknown_pois": unknown}


def record(write: Write, entries: Sequence[Entry]) -> int:
    """At known places. It counts those that told the store something new."""
    found = rows_with(write.connection, _STORED, {each.visitor for each in entries})
    stored = {(visitor, place, day): _Said(kind, milliseconds) for visitor, place, day, kind, milliseconds in found}
    # An opinion of the present outranks a low rating from a phone whose clock is ahead.
    opining = {each.visitor for each in entries if each.kind != SEEN and each.milliseconds is None}
    rated = sorted(map(tuple, rows_with(write.connection, _RATED_AHEAD, opining, now=write.now)))
    present = {(visitor, place): milliseconds for visitor, place, milliseconds in rated}
    standing = _without_stale(_with(stored, entries, write.now, present))

    _remove(write, stored.keys() - standing.keys())
    changed = {key: said for key, said in standing.items() if stored.get(key) != said}
    rows = [
        (*key, *said, max(said.milliseconds, write.now) + SEEN_DAYS * _DAY if said.kind == SEEN else None)
        for key, said in changed.items()
    ]
    write.insert_rows(feedback, rows, overwrite=True)
    write.revise((visitor for visitor, _, _ in changed), FEEDBACK)
    return _count_news(stored, changed)


def record_waiting(write: Write, entries: Sequence[Entry]) -> int:
    """As `record`, for opinions of unknown places."""
    found = rows_with(write.connection, _WAITING_OF, {each.visitor for each in entries})
    stored = {(row.visitor, row.poi, OPINION): _Said(row.kind, row.milliseconds) for row in found}
    changed = {key: said for key, said in _with(stored, entries, write.now, {}).items() if stored.get(key) != said}
    rows = [(poi, visitor, *said) for (visitor, poi, _), said in changed.items()]
    write.insert_rows(waiting_feedback, rows, overwrite=True)
    return _count_news(stored, changed)


def place_the_waiting_feedback(write: Write, now_known: Mapping[str, Place]) -> None:
    if found := list(rows_with(write.connection, _WAITING_AT, now_known)):
        record(write, [Entry(row.visitor, now_known[row.poi]["number"], row.kind, row.milliseconds) for row in found])
        placed = delete(waiting_feedback).where(waiting_feedback.c.poi.in_(IDS))
        execute_with(write.connection, placed, {row.poi for row in found})


def take_feedback(write: Write, which: ColumnElement[bool]) -> list[Entry]:
    """Remove these rows, and give them."""
    found = write.connection.execute(select(*feedback.c["visitor", "place", "kind", "milliseconds"]).where(which))
    if entries := [Entry(*row) for row in found]:
        write.connection.execute(delete(feedback).where(which))
        write.revise((each.visitor for each in entries), FEEDBACK)
    return entries


def _with(
    stored: Mapping[_Key, _Said], entries: Iterable[Entry], now: int, present: Mapping[tuple[int, Any], int]
) -> dict[_Key, _Said]:
    """The latest opinion stands, and a day's first `seen`. `present` is later than `now`, for some users and places."""
    standing = dict(stored)
    for visitor, place, kind, milliseconds in entries:
        if kind == SEEN:
            said = _Said(kind, now if milliseconds is None else milliseconds)
            key = visitor, place, said.milliseconds // _DAY
            standing[key] = min(said, standing.get(key, said))
            continue
        earlier = standing.get(key := (visitor, place, OPINION))
        if milliseconds is None:
            milliseconds = max(present.get((visitor, place), now), earlier.milliseconds if earlier else now)
        if earlier is None or milliseconds >= earlier.milliseconds:
            standing[key] = _Said(kind, milliseconds)
    return standing


def _without_stale(standing: dict[_Key, _Said]) -> dict[_Key, _Said]:
    """Without the `seen` that were cleared, or that lie too far behind their user's latest."""
    kept = {key: said for key, said in standing.items() if said.kind != SEEN}
    cleared = {key[:2]: said.milliseconds for key, said in kept.items() if said.kind == CLEAR}
    seen_by = defaultdict(list)
    for key, (kind, milliseconds) in standing.items():
        if kind == SEEN and (key[:2] not in cleared or milliseconds > cleared[key[:2]]):
            seen_by[key[0]].append((milliseconds, key))
    for seen in seen_by.values():
        seen.sort(reverse=True)
        earliest = seen[0][0] - SEEN_DAYS * _DAY
        kept |= {key: standing[key] for milliseconds, key in seen[:MOST_SEEN] if milliseconds >= earliest}
    return kept


def _count_news(stored: Mapping[_Key, _Said], changed: Mapping[_Key, _Said]) -> int:
    return sum(key not in stored or stored[key].kind != said.kind for key, said in changed.items())


def _remove(write: Write, keys: Iterable[_Key]) -> None:
    if rows := [{"its_visitor": visitor, "its_place": place, "its_day": day} for visitor, place, day in keys]:
        write.connection.execute(_REMOVE, rows)
        write.revise((row["its_visitor"] for row in rows), FEEDBACK)
