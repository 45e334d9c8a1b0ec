"""Deleting single check-ins, and the record that keeps files and backups from bringing them back."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import bindparam, delete, select

from recbole_poi.core.times import DAY
from recbole_poi.store.database import IDS, Record, execute_with, rows_with
from recbole_poi.store.schema import CHECKINS, FEEDBACK, checkins, deletions, waiting
from recbole_poi.store.writing import Write, read_instant

_ZONES_APART = 2000 * int(DAY)  # milliseconds, at most
_FIRST, _LAST = bindparam("first"), bindparam("last")  # type: ignore[var-annotated]
_STORED = select(checkins).where(checkins.c.visitor.in_(IDS), checkins.c.milliseconds.between(_FIRST, _LAST))
_WAITING = select(waiting).where(waiting.c.visitor.in_(IDS))
_DELETED = select(deletions).where(deletions.c.visitor.in_(IDS), deletions.c.milliseconds.between(_FIRST, _LAST))
_KEY = deletions.primary_key.columns.keys()
_LIFT = delete(deletions).where(*(deletions.c[name] == bindparam(f"its_{name}") for name in _KEY))


class Visit(NamedTuple):
    visitor: int
    milliseconds: int
    poi: str  # the id that its place has now


def delete_checkins(write: Write, sent: Sequence[tuple[str, str, str]]) -> dict[str, int]:
    """Each is a user, a place and a time, as they were added."""
    visitors = write.known_users({user for user, _, _ in sent})
    known = write.known_places(poi for _, poi, _ in sent)
    visits = {}  # with the local offset
    for user, poi, moment in sent:
        if user in visitors:
            milliseconds, offset = read_instant(moment, known[poi]["zone"] if poi in known else "")
            visits[Visit(visitors[user], milliseconds, known[poi]["id"] if poi in known else poi)] = offset
    deleted = remove(write, visits)
    return {"deleted": deleted, "missing": max(0, len(sent) - deleted)}


def remove(write: Write, visits: Mapping[Visit, float | None]) -> int:
    """With its local offset, a visit is found by its clock too, if its place has had another zone. It counts them."""
    if not visits:
        return 0
    known = write.known_places(each.poi for each in visits)
    id_of = {place["number"]: poi for poi, place in known.items()}
    by_clock = {
        _on_the_clock(visit, offset): visit
        for visit, offset in visits.items()
        if offset is not None and visit.poi in known and known[visit.poi]["rezoned"]
    }
    visitors, times = {each.visitor for each in visits}, [each.milliseconds for each in visits]
    span = {"first": min(times) - _ZONES_APART, "last": max(times) + _ZONES_APART}
    stored = {
        Visit(row.visitor, row.milliseconds, id_of[row.place]): row
        for row in rows_with(write.connection, _STORED, visitors, **span)
        if row.place in id_of
    }
    found = {visit: stored[visit] for visit in visits.keys() & stored.keys()}
    for visit, row in stored.items():
        if (asked := by_clock.get(_on_the_clock(visit, row.utc_offset))) and asked not in stored:
            found[asked] = found[visit] = row
    numbers = {row.number for row in found.values()}
    count = execute_with(write.connection, delete(checkins).where(checkins.c.number.in_(IDS)), numbers)
    write.revise((row.visitor for row in found.values()), CHECKINS, FEEDBACK)
    note_deletions(write, [(visit, row.source) for visit, row in found.items()])
    return count + _remove_waiting(write, {visit for visit in visits if visit.poi not in known})


def _on_the_clock(visit: Visit, offset: float) -> Visit:
    return visit._replace(milliseconds=visit.milliseconds + round(60_000 * offset))


def _remove_waiting(write: Write, visits: set[Visit]) -> int:
    rows = rows_with(write.connection, _WAITING, {each.visitor for each in visits})
    theirs = {row.number: Visit(row.visitor, read_instant(row.time, "")[0], row.poi) for row in rows}
    found = {number: visit for number, visit in theirs.items() if visit in visits}
    note_deletions(write, [(visit, None) for visit in found.values()])
    write.changed |= bool(found)
    return execute_with(write.connection, delete(waiting).where(waiting.c.number.in_(IDS)), found)


def note_deletions(write: Write, deleted: Iterable[tuple[Visit, int | None]]) -> None:
    """Each with the import that it came from."""
    digest = write.erasures.deletion_digest
    rows = [(visitor, milliseconds, digest(poi), source) for (visitor, milliseconds, poi), source in deleted]
    write.insert_rows(deletions, rows)


def lift_deletions(write: Write, visits: Sequence[tuple[int, int, str]]) -> None:
    """Of check-ins that the app sends again. Each has the fields of a `Visit`."""
    if write.erasures.is_empty or not visits:
        return
    times = [milliseconds for _, milliseconds, _ in visits]
    visitors = {visitor for visitor, _, _ in visits}
    if noted := list(rows_with(write.connection, _DELETED, visitors, first=min(times), last=max(times))):
        sent = set(visits)
        id_of = write.erasures.by_deletion_digest({poi for _, _, poi in visits})
        lifted = [row for row in noted if (row.visitor, row.milliseconds, id_of.get(row.digest)) in sent]
        strike_off(write, [row._asdict() for row in lifted])


def strike_off(write: Write, noted: Sequence[Mapping[str, Any]]) -> None:
    """Rows of `deletions`."""
    if noted:
        write.connection.execute(_LIFT, [{f"its_{name}": row[name] for name in _KEY} for row in noted])


def places_of_deletions(write: Write, noted: Sequence[Record], among: Iterable[Record]) -> list[int]:
    """For rows of `deletions`: the number of each one's place, or 0 unless it is `among` these ids and numbers."""
    number_of: dict[str, int] = dict(map(tuple, among))
    id_of = write.erasures.by_deletion_digest(number_of)
    return [number_of[id_of[row.digest]] if row.digest in id_of else 0 for row in noted]
