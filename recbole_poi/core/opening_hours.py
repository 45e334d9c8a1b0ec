"""Opening hours in OpenStreetMap's syntax, and which places are shut at some time."""

import datetime as dt
import math
import re
import time
from copy import copy
from functools import lru_cache

import numpy as np
from opening_hours import OpeningHours, validate

from recbole_poi.core.columns import put, widened, with_room
from recbole_poi.core.errors import BadRequest
from recbole_poi.core.places import Labels, Places
from recbole_poi.core.times import parse_time
from recbole_poi.core.zones import named_zone, offset_at, zones_at

LONGEST = 255  # as in OpenStreetMap
EXAMPLE = "Mo-Fr 08:00-18:00; Sa 10:00-14:00"

_DEPENDS_ON_THE_SPOT = re.compile(r"(?i)PH|SH|sun(rise|set)|dawn|dusk")
_WEEKDAYS = r"(?:(?:Mo|Tu|We|Th|Fr|Sa|Su)(?:\[[^\]]*\])?[-,]?)+(?<!,)"
_TIME = r"(?:\d\d?:\d\d|sunrise|sunset|dawn|dusk|\([^()]*\))"
_OPEN_END = re.compile(rf"({_TIME})(?:\s*-\s*{_TIME})?\+(?!\s*\d)")
_LATEST_END = "30:00"  # six in the next morning
_NOT_ASKED, _OPEN, _SHUT = range(3)

_Rule = tuple[str, str, float, float]  # hours, time zone, latitude and longitude


@lru_cache(4096)
def is_opening_hours(text: str) -> bool:
    return len(text) <= LONGEST and validate(text)


def read_open_at(text: str) -> tuple[float, bool]:
    """Seconds, to the minute; and whether they are UTC, and not on each place's own clock."""
    clock, offset = (time.time(), 0.0) if text.lower() in ("now", "true") else parse_time(text)
    if math.isnan(clock):
        raise BadRequest("open_at", "write `now`, or a time such as 2012-04-03T18:00, with or without a zone.")
    return (clock - np.nan_to_num(offset) * 60) // 60 * 60, not math.isnan(offset)


class Schedules:
    """Places with the same hours and zone, within a degree of each other, share one."""

    def __init__(self, places: Places) -> None:
        # Later versions add to these two, which does an earlier one no harm. Rule 0 is for hours that were removed.
        self._rules: list[_Rule] = [("", "", math.nan, math.nan)]
        self._number_of: dict[_Rule, int] = {}
        self.certain = with_room(places.opening_hours.where(_are_certain))  # by place
        pois = np.flatnonzero(places.opening_hours.codes)
        # An entry for each place that has or had hours, after a blank one.
        self._pois = with_room(np.append(0, pois))
        self._schedule = with_room(np.append(0, self._schedules_of(places, pois)))
        self._entry = with_room(np.zeros(len(places), np.int32))  # by place
        self._entry[pois] = 1 + np.arange(len(pois))
        self._last: tuple[object, np.ndarray] = None, np.zeros(0, np.int8)

    def updated(self, places: Places, changed: np.ndarray) -> "Schedules":
        later = copy(self)
        later.certain = put(self.certain, changed, places.opening_hours.take(changed).where(_are_certain))
        entry = widened(self._entry, len(places))
        has_hours = places.opening_hours.codes[changed] > 0
        first = changed[has_hours & (entry[changed] == 0)]
        entries = len(self._pois) + np.arange(len(first))
        later._pois, later._entry = put(self._pois, entries, first), put(entry, first, entries)
        schedules = np.zeros(len(changed), np.int64)
        schedules[has_hours] = self._schedules_of(places, changed[has_hours])
        entries = later._entry[changed]
        later._schedule = put(self._schedule, entries[entries > 0], schedules[entries > 0])
        asked, states = self._last
        later._last = asked, np.append(states, np.full(len(self._rules) - len(states), _NOT_ASKED, np.int8))
        return later

    def _schedules_of(self, places: Places, pois: np.ndarray) -> np.ndarray:
        """The numbers of their rules. A new rule has the spot of its first place."""
        if not len(pois):
            return np.zeros(0, np.int64)
        hours = places.opening_hours
        spots, zones = places.coordinates[pois], places.zone[pois]
        unzoned = zones == ""
        zones[unzoned] = [str(zone or "") for zone in zones_at(*spots[unzoned].T)]
        squares = np.nan_to_num(spots.round(), nan=999)
        alike = np.column_stack([hours.codes[pois], Labels.of(zones).codes, squares]).astype(np.int64)
        alike -= alike.min(axis=0)
        keys = np.ravel_multi_index(tuple(alike.T), tuple(alike.max(axis=0) + 1))  # which sort far faster than rows
        _, first, kind = np.unique(keys, return_index=True, return_inverse=True)
        numbers = []
        for text, zone, square, spot in zip(
            hours[pois[first]], zones[first], squares[first].tolist(), spots[first].tolist(), strict=True
        ):
            numbers.append(self._number_of.setdefault((text, zone, *square), len(self._rules)))
            if numbers[-1] == len(self._rules):
                self._rules.append((text, zone, *spot))
        return np.array(numbers)[kind]

    def shut(self, moment: tuple[float, bool], among: np.ndarray | None) -> np.ndarray:
        """The numbers of the places that are known to be shut. Only those of the mask `among` are looked at."""
        asked, states = self._last
        if asked != moment:
            self._last = _, states = moment, np.full(len(self._rules), _NOT_ASKED, np.int8)
        looked_at = slice(None) if among is None else among[self._pois]
        pois, schedules = self._pois[looked_at], self._schedule[looked_at]
        for number in np.unique(schedules[states[schedules] == _NOT_ASKED]).tolist():
            states[number] = _SHUT if _is_shut(self._rules[number], *moment) else _OPEN
        return pois[states[schedules] == _SHUT]


def _are_certain(text: str) -> bool:
    return bool(text) and "SH" not in text and not _OPEN_END.search(text)


def _is_shut(rule: _Rule, seconds: float, is_utc: bool) -> bool:
    text, zone, latitude, longitude = rule
    if not (text and is_opening_hours(text)):  # atomic files may come from anywhere
        return False
    local = dt.datetime(1970, 1, 1) + dt.timedelta(0, seconds + is_utc * 60 * offset_at(named_zone(zone), seconds))
    by_spot = _DEPENDS_ON_THE_SPOT.search(text) and not math.isnan(latitude + longitude)
    spot = (latitude, longitude) if by_spot else None
    unknown = ["SH"] if "PH" in text and _knows_holidays(spot, local.year) else ["SH", "PH"]
    return all(is_opening_hours(each) and _parsed(each, spot).is_closed(local) for each in _readings(text, unknown))


def _readings(text: str, unknown_holidays: list[str]) -> set[str]:
    """All that the hours may come to. The library takes a holiday that it lacks for none, and `22:00+` to midnight."""
    readings = {text, _OPEN_END.sub(rf"\1-{_LATEST_END}", text)}
    for holiday in (each for each in unknown_holidays if each in text):
        on_weekdays = re.compile(rf"{holiday} +({_WEEKDAYS})|({_WEEKDAYS}) +{holiday}")
        if_not = {on_weekdays.sub(holiday, each) for each in readings}
        if_so = {on_weekdays.sub(r"\1\2", each).replace(holiday, "Mo-Su") for each in readings}
        readings = if_not | if_so
    return readings


@lru_cache(2**12)
def _knows_holidays(spot: tuple[float, float] | None, year: int) -> bool:
    first = _parsed("PH", spot).next_change(dt.datetime(year, 1, 1))
    return first is not None and first.year == year


@lru_cache(2**16)
def _parsed(text: str, spot: tuple[float, float] | None) -> OpeningHours:
    return OpeningHours(text, coords=spot)
