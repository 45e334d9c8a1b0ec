"""The history that each user is served with: stored and sent, before `at`, and without double taps."""

import datetime as dt
import math
import os
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from recbole_poi.core.checkins import Checkins
from recbole_poi.core.errors import BadRequest, UserError
from recbole_poi.core.fields import checked
from recbole_poi.core.places import Places
from recbole_poi.core.times import DAY, HOUR, UNIX_SECONDS, parse_time
from recbole_poi.core.zones import instant, named_zone, offset_at, zones_at
from recbole_poi.serving.request import Options, SentRecords
from recbole_poi.store.mirror import Feedback, Mirror

_LARGEST_COUNT = 1e19
_LIVE_FOR = 30 * DAY  # after its latest check-in


class Clock:
    """A request's times, on the clock of the data that is served."""

    def __init__(self, mirror: Mirror, places: Places, busiest: int, keeps_offsets: bool) -> None:
        """Without `keeps_offsets`, the model was trained on UTC hours, and mustn't be served local ones."""
        self._mirror, self._places, self._busiest, self.keeps_offsets = mirror, places, busiest, keeps_offsets
        self._zones: dict[int, dt.tzinfo] = {}

    @property
    def latest(self) -> float:
        """Of the stored check-ins. Before the first, the data is as live as can be."""
        return self._mirror.latest if math.isfinite(self._mirror.latest) else time.time()

    @property
    def unix(self) -> bool:
        """Atomic files may count time in any way, and a request's numbers are then taken as they are."""
        return UNIX_SECONDS[0] <= self.latest < UNIX_SECONDS[1] and self._mirror.calendar

    def present(self, sent: np.ndarray | None) -> float | None:
        """The coming whole minute, if the data is live: a stored check-in, or one of these times, is recent."""
        now = time.time()
        live = abs(self.latest - now) < _LIVE_FOR or (sent is not None and (abs(sent - now) < _LIVE_FOR).any())
        return math.ceil(now / 60) * 60.0 if live and self.unix else None

    def date(self, seconds: float) -> dt.datetime | None:
        return dt.datetime.fromtimestamp(seconds, dt.UTC) if self.unix and math.isfinite(seconds) else None

    def zones_of(self, pois: np.ndarray) -> list[dt.tzinfo]:
        places = self._places
        numbers = pois.tolist()
        if len(places.zone.texts) > 1 and self._mirror.calendar:  # a store has them
            return list(map(named_zone, places.zone[pois]))
        if missing := list(set(numbers) - self._zones.keys()):
            spots = np.where(places.located[missing, None], places.coordinates[missing], places.estimates[missing])
            self._zones.update(zip(missing, self._zones_at(spots), strict=True))
        return [self._zones[poi] for poi in numbers]

    def zones_of_askers(self, near: tuple[float, float] | None, last_pois: np.ndarray) -> list[dt.tzinfo]:
        """That of `near`, or else of each one's last check-in, or else of the busiest POI."""
        if near is not None:
            return self._zones_at(np.array([near])) * len(last_pois)
        return self.zones_of(np.where(last_pois > 0, last_pois, self._busiest))

    def _zones_at(self, coordinates: np.ndarray) -> list[dt.tzinfo]:
        if not self._mirror.calendar:
            return [dt.UTC] * len(coordinates)
        return [zone or dt.UTC for zone in zones_at(*coordinates.T)]

    def local_time(self, options: Options, present: float | None) -> float | None:
        """The time of the request, if known, on the clock of somebody without a history."""
        if options.at is None and present is None:
            return None
        (zone,) = self.zones_of_askers(options.near, np.zeros(1, int))
        seconds = present if options.at is None else self.read(options.at, zone, "at")[0]
        assert seconds is not None
        return seconds + 60 * self.offset(seconds, zone)

    def offset(self, seconds: float, zone: dt.tzinfo) -> float:
        """Minutes ahead of UTC."""
        return offset_at(zone, seconds) if self.keeps_offsets else 0.0

    def read(self, text: str, zone: dt.tzinfo, field: str) -> tuple[float, float]:
        """UTC seconds and the local offset. A time without a zone is in `zone`."""
        with suppress(ValueError):
            if not self.unix and abs(seconds := float(text)) < _LARGEST_COUNT:
                return seconds, self.offset(seconds, zone)
        clock, written = parse_time(text)
        if math.isnan(clock):
            raise BadRequest(field, "write a time as 2012-04-03T18:00, with or without a zone, or as Unix time.")
        seconds, offset = instant(clock, written, zone)
        return seconds, offset * self.keeps_offsets


class SentHistory(NamedTuple):
    """The check-ins that come with a request, by the data's own ids."""

    users: list[str] | None  # None if the history doesn't say whose it is
    pois: list[str]
    time: np.ndarray  # NaN throughout for a history without times
    utc_offset: np.ndarray


def read_sent(history: Any, places: Places, clock: Clock, **reading: Any) -> SentHistory:
    """From a path, a DataFrame, a dict of columns, or a list of POI ids or records. `reading` is for the tables."""
    if isinstance(history, str | os.PathLike | Mapping) or hasattr(history, "columns"):
        return _from_a_table(history, places, clock, reading)
    if not isinstance(history, Iterable):
        raise BadRequest("history", "give a DataFrame, a file, or a list of POI ids or of check-ins.")
    if reading:
        raise BadRequest(next(iter(reading)), "it applies to a history in a file or a DataFrame, not in a list.")
    records = checked(SentRecords, history=list(history)).history
    return from_records(records, places, clock, _all_or_none([record.user for record in records], "user"))


def from_records(records: list[Any], places: Places, clock: Clock, users: list[str] | None = None) -> SentHistory:
    ids = [record.poi for record in records]
    moments = np.full((len(ids), 2), np.nan)
    if times := _all_or_none([record.time for record in records], "time"):
        for row, (text, zone) in enumerate(zip(times, clock.zones_of(places.ids.numbers(ids)), strict=True)):
            moments[row] = clock.read(text, zone, f"history.{row}.time")
    return SentHistory(users, ids, moments[:, 0], moments[:, 1])


def _from_a_table(table: Any, places: Places, clock: Clock, reading: dict[str, Any]) -> SentHistory:
    from recbole_poi.sources.history import read_history  # which imports pandas

    def zones_of(ids: list[str]) -> list[dt.tzinfo]:
        return clock.zones_of(places.ids.numbers(ids))

    try:
        users, ids, times, offsets = read_history(table, zones_of, **reading)
    except UserError:
        if clock.unix or "time_format" in reading:
            raise
        users, ids, times, offsets = read_history(table, zones_of, time_format="seconds", **reading)  # it counts steps
    return SentHistory(users, ids, times, offsets * clock.keeps_offsets)


def _all_or_none(values: list[Any], field: str) -> list[Any] | None:
    if all(value is None for value in values):
        return None
    if None in values:
        raise BadRequest(f"history.{values.index(None)}.{field}", f"give every check-in a {field}, or none.")
    return values


class Situation(NamedTuple):
    """Where some users of a request stand: a row for each."""

    users: list[str]  # by the ids that they have now, which a merge may have changed
    history: Checkins
    at: np.ndarray | None  # UTC seconds of the request, if they are known
    near: tuple[float, float] | None
    feedback: Feedback | None  # None if none of them has any

    @property
    def liked(self) -> Checkins:
        """The history, without the disliked places."""
        history = self.history
        if self.feedback is None:
            return history
        return history.where(~self.feedback.disliked.holds(history.row, history.poi))

    def zones(self, clock: Clock) -> list[dt.tzinfo]:
        return clock.zones_of_askers(self.near, self.history.last("poi", 0))

    def local_time(self, clock: Clock) -> np.ndarray:
        """By row: `at` on the clock that the check-ins are on."""
        assert self.at is not None
        return self.at + 60 * np.array(list(map(clock.offset, self.at.tolist(), self.zones(clock))))


def served_histories(
    stored: Checkins,
    sent: Checkins | None,
    options: Options,
    present: float | None,
    clock: Clock,
    repeat_seconds: float,
) -> tuple[Checkins, np.ndarray | None]:
    """The histories; and by row the UTC seconds of the request, if they are known.

    `present` stands in for a missing `at`, and cuts nothing: a phone's clock may run ahead.
    """
    history, untimed = stored, None
    if sent is not None and len(sent):
        sent = sent.with_columns(stored.kinds)
        has_no_time = np.isnan(sent.time)
        untimed = sent.where(has_no_time) if has_no_time.any() else None
        history = stored if has_no_time.all() else _merged(stored, sent.where(~has_no_time))
    at = None
    if options.at is not None:
        at = _read_at(options.at, options.near, history if untimed is None else history.followed_by(untimed), clock)
        history = history.where(history.time < at[history.row])
    elif present is not None:
        at = np.fmax(present, history.last("time", np.nan) + 1)
    history = history.without_double_taps(repeat_seconds)
    if untimed is not None:
        history = history.followed_by(_timed(untimed, history.last("time", np.nan), at, clock))
    return history, at


def _read_at(text: str, near: tuple[float, float] | None, history: Checkins, clock: Clock) -> np.ndarray:
    zones = clock.zones_of_askers(near, history.last("poi", 0))
    seconds = {zone: clock.read(text, zone, "at")[0] for zone in set(zones)}
    return np.array([seconds[zone] for zone in zones])


def _timed(untimed: Checkins, last: np.ndarray, at: np.ndarray | None, clock: Clock) -> Checkins:
    """Check-ins without times come last, an hour apart: up to `at`, or else on from the latest known one."""
    row, counts = untimed.row, untimed.lengths
    end = np.where(np.isnan(last), clock.latest, last) + (counts + 1) * HOUR if at is None else at
    step = np.fmin(HOUR, (end - last) / (counts + 1))
    times = end[row] - step[row] * (counts[row] - untimed.position)
    offsets = list(map(clock.offset, times.tolist(), clock.zones_of(untimed.poi)))
    columns = {"time": times, "utc_offset": np.array(offsets, untimed.columns["utc_offset"].dtype)}
    return Checkins(untimed.offsets, untimed.columns | columns)


def _merged(stored: Checkins, sent: Checkins) -> Checkins:
    """A sent check-in goes if its user already has one at that POI in that millisecond."""
    both = stored.followed_by(sent)
    is_sent = both.position >= stored.lengths[both.row]
    keys = np.stack([np.round(both.time * 1000), both.poi, both.row])
    order = np.lexsort(keys)
    repeated = np.zeros(len(order), dtype=bool)
    repeated[order[1:]] = (keys[:, order[1:]] == keys[:, order[:-1]]).all(0)
    both = both.where(~(repeated & is_sent))
    # A given split's parts may overlap in time, and a user who sent nothing new keeps their order.
    extended = (both.lengths > stored.lengths)[both.row]
    order = np.lexsort((np.where(extended, both.time, 0), both.row))
    return Checkins(both.offsets, {name: values[order] for name, values in both.columns.items()})
