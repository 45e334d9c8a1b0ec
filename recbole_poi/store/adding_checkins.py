"""Adding check-ins, and correcting their ratings."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Table, bindparam, delete, exists, func, select, update

from recbole_poi.core.errors import BadRequest
from recbole_poi.core.times import DAY
from recbole_poi.store.database import IDS, execute_with, rows_with
from recbole_poi.store.deleting import lift_deletions
from recbole_poi.store.ratings import USUAL_SCALE, RatingScale
from recbole_poi.store.schema import CHECKINS, FEEDBACK, checkins, places, waiting
from recbole_poi.store.writing import Place, Write, as_columns, is_erased, read_instant

_WAITING_AT = select(waiting).where(waiting.c.poi.in_(IDS)).order_by(waiting.c.number)
_WAITING_OF = select(*waiting.c["visitor", "poi", "time", "number", "rating", "disliked"])
_WAITING_OF = _WAITING_OF.where(waiting.c.visitor.in_(IDS))
_STORED = select(*checkins.c["visitor", "place", "milliseconds", "number", "rating", "disliked", "source"])
_STORED = _STORED.where(checkins.c.visitor.in_(IDS), checkins.c.milliseconds.between(bindparam("a"), bindparam("z")))
_LOW_RATERS = select(checkins.c.visitor).distinct()
_LOW_RATERS = _LOW_RATERS.where(checkins.c.visitor.in_(IDS), checkins.c.disliked.is_not(None), checkins.c.disliked)

# A time without a zone becomes another instant once its place has another zone, but its clock reads the same.
_OLD = checkins.alias("earlier").c
_NEW = checkins.c
_REREAD = delete(checkins).where(
    _NEW.number > bindparam("after"),
    exists().where(places.c.number == _NEW.place, places.c.rezoned),
    exists().where(
        _OLD.visitor == _NEW.visitor,
        _OLD.milliseconds.between(_NEW.milliseconds - 2000 * int(DAY), _NEW.milliseconds + 2000 * int(DAY)),
        _OLD.place == _NEW.place,
        _OLD.number <= bindparam("after"),
        func.round((_OLD.utc_offset - _NEW.utc_offset) * 60_000) == _NEW.milliseconds - _OLD.milliseconds,
    ),
)


class _Verdict(NamedTuple):
    rating: float | None
    disliked: bool | None


_UNRATED = _Verdict(None, None)


class Checkin(NamedTuple):
    user: str
    poi: str
    time: str  # in a spelling that `parse_time` reads
    rating: float | None = None
    unrated: bool = False  # it takes away the rating that the store has


def add_checkins(write: Write, sent: Sequence[Checkin], scale: RatingScale = USUAL_SCALE) -> dict[str, Any]:
    """Those at unknown places wait until the place is added. A forgotten person's earlier ones are dropped."""
    known = write.known_places(each.poi for each in sent)
    erased_until = write.erasures.until({each.user for each in sent})
    kept = []
    for position, checkin in enumerate(sent):
        zone = known[checkin.poi]["zone"] if checkin.poi in known else ""
        milliseconds, offset = write.checked_instant(checkin.time, zone, f"checkins.{position}.time")
        verdict = _verdict(checkin, scale, f"checkins.{position}.rating")
        if not is_erased(checkin.time, zone, erased_until.get(checkin.user)):
            kept.append((checkin, milliseconds, offset, verdict))
    visitors = write.user_numbers(checkin.user for checkin, *_ in kept)

    placed, unplaced, visits = [], [], []
    verdicts: dict[tuple[Any, ...], _Verdict] = {}  # by what makes two rows of its table the same; the last counts
    for checkin, milliseconds, offset, verdict in kept:
        visitor, place = visitors[checkin.user], known.get(checkin.poi)
        if place:
            key: tuple[Any, ...] = visitor, place["number"], milliseconds
            placed.append((*key, offset, *(verdict or _UNRATED), None))
        else:
            key = visitor, checkin.poi, checkin.time
            unplaced.append((*key, *(verdict or _UNRATED)))
        if verdict:
            verdicts[key] = verdict
        visits.append((visitor, milliseconds, place["id"] if place else checkin.poi))

    lift_deletions(write, visits)
    added = _insert_rows(write, checkins, placed) + _insert_rows(write, waiting, unplaced)
    corrected = _correct(write, placed, unplaced, verdicts) if added < len(kept) else 0
    return {
        "added": added,
        "corrected": corrected,
        "repeated": len(kept) - added - corrected,
        "dropped": len(sent) - len(kept),
        "unknown_pois": list(dict.fromkeys(row[1] for row in unplaced)),
    }


def _verdict(checkin: Checkin, scale: RatingScale, field: str) -> _Verdict | None:
    """None if it says nothing of a rating."""
    if checkin.rating is None:
        return _UNRATED if checkin.unrated else None
    if not scale.holds(checkin.rating):
        raise BadRequest(field, f"a rating lies in {scale.lowest:g}..{scale.highest:g}, as --rating_scale says.")
    return _Verdict(checkin.rating, scale.is_low(checkin.rating))


def _correct(
    write: Write,
    placed: Sequence[tuple[Any, ...]],
    unplaced: Sequence[tuple[Any, ...]],
    verdicts: Mapping[tuple[Any, ...], _Verdict],
) -> int:
    """For a batch with check-ins that the store had. They get these ratings, and no longer belong to any import."""
    sent = {row[:3] for row in placed}
    times = [milliseconds for _, _, milliseconds in sent] or [0]
    found = rows_with(write.connection, _STORED, {row[0] for row in sent}, a=min(times), z=max(times))
    stored = [row for row in found if row[:3] in sent]
    imported = [row.number for row in stored if row.source is not None]
    execute_with(write.connection, update(checkins).where(checkins.c.number.in_(IDS)).values(source=None), imported)

    count = 0
    still_waiting = rows_with(write.connection, _WAITING_OF, {row[0] for row in unplaced})
    for table, rows in ((checkins, stored), (waiting, still_waiting)):
        wrong = [row for row in rows if row[:3] in verdicts and verdicts[row[:3]] != (row.rating, row.disliked)]
        if wrong:
            values = [{"which": row.number} | verdicts[row[:3]]._asdict() for row in wrong]
            write.connection.execute(update(table).where(table.c.number == bindparam("which")), values)
            write.revise((row.visitor for row in wrong), CHECKINS, FEEDBACK)
            count += len(wrong)
    return count


def place_the_waiting(write: Write, now_known: Mapping[str, Place]) -> None:
    if found := list(rows_with(write.connection, _WAITING_AT, now_known)):
        rows = []
        for row in found:
            place = now_known[row.poi]
            milliseconds, offset = read_instant(row.time, place["zone"])
            rows.append((row.visitor, place["number"], milliseconds, offset, row.rating, row.disliked, None))
        _insert_rows(write, checkins, rows)
        execute_with(write.connection, delete(waiting).where(waiting.c.poi.in_(IDS)), {row.poi for row in found})


def insert_checkins(write: Write, table: Table, columns: Mapping[str, Any]) -> int:
    """Into `checkins` or `waiting`, at places that this write has added or looked up. It counts the new ones."""
    before = write.last_checkin
    write.last_checkin += len(columns["visitor"])
    count = write.insert_new(table, {"number": np.arange(before, write.last_checkin) + 1, **columns})
    if count and table is checkins:
        if write.met_rezoned:
            count -= write.connection.execute(_REREAD, {"after": before}).rowcount
        # A good rating changes nobody's dislikes, unless it follows a low one.
        judged = zip(columns["visitor"], columns.get("disliked", ()), strict=False)
        raters = {int(visitor) for visitor, disliked in judged if disliked is not None}
        write.revise((visitor for (visitor,) in rows_with(write.connection, _LOW_RATERS, raters)), FEEDBACK)
    return count


def _insert_rows(write: Write, table: Table, rows: Sequence[tuple[Any, ...]]) -> int:
    """Of all columns but the row's number."""
    return insert_checkins(write, table, as_columns(table.c.keys()[1:], rows)) if rows else 0
