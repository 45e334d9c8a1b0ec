"""Why a place is listed: true things about it, as codes for an app's own words, and in English.

They are worked out from the history and the catalogue, so every scorer has them. They don't trace the score.
"""

import datetime as dt
from collections import Counter
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from recbole_poi.core.checkins import Checkins
from recbole_poi.core.crowd_reasons import CODES, FRIENDS, OFTEN_NEXT, PHRASES, SIMILAR_TASTE
from recbole_poi.core.privacy import MIN_VISITORS
from recbole_poi.core.times import DAY, HOUR
from recbole_poi.serving.history import Situation
from recbole_poi.serving.index import Index

Reason = dict[str, Any]

CLOSE_KM = 1.0
_STILL_THERE = 3 * HOUR  # after a check-in
_SAME_HOUR = 1.5 * HOUR  # either way
_HABIT = 3  # check-ins, at least, behind anything that is called usual
_USUAL_SHARE = 0.1  # of a user's check-ins, in one category
_IN_WORDS = 2  # reasons
_CROWD_CODES = {phrase: [code for words, code in CODES.items() if words in phrase] for phrase in PHRASES}


class Explained(NamedTuple):
    """By entry."""

    visited: list[bool]
    reasons: list[list[Reason]]


def explain(
    index: Index,
    situation: Situation,
    row: np.ndarray,
    poi: np.ndarray,
    km: np.ndarray,
    told: np.ndarray,
    *,
    interests: dict[str, np.ndarray],
    has_times: np.ndarray,
    heeds_hour: np.ndarray,
) -> Explained:
    """For the entries `row` and `poi`, which lie `km` from `near` or the last check-in. `told` is from their source.

    By row, `has_times` says that the history's times aren't made up, and `heeds_hour` that the list is for this hour.
    """
    liked = situation.liked
    codes = index.places.category.codes
    local_now = None if situation.at is None else situation.local_time(index.clock)
    is_busy = np.zeros(len(poi), bool) if local_now is None else index.counts.is_busy(poi, local_now[row])
    columns = poi, codes[poi], km, index.catalogue.visitors[poi], is_busy, told
    entries = list(map(_Entry._make, zip(*(values.tolist() for values in columns), strict=True)))
    pois, categories, local_times = liked.poi.tolist(), codes[liked.poi].tolist(), liked.local_time.tolist()
    ends, own_ends = row.searchsorted(np.arange(liked.n_rows + 1)).tolist(), liked.offsets.tolist()
    saved = situation.feedback.saved if situation.feedback else None

    explained = Explained([], [])
    for user, last_poi in enumerate(_where_they_are(index, situation, liked)):
        listed = entries[ends[user] : ends[user + 1]]
        own = slice(own_ends[user], own_ends[user + 1])
        visits: dict[int, list[float]] = {entry.poi: [] for entry in listed}
        for place, local_time in zip(pois[own], local_times[own], strict=True):
            if place in visits:
                visits[place].append(local_time)
        asker = _Asker(
            index,
            interests,
            categories=categories[own],
            saved=set(saved.poi[saved.offsets[user] : saved.offsets[user + 1]].tolist()) if saved else (),
            local_now=None if local_now is None else float(local_now[user]),
            has_times=bool(has_times[user]),
            heeds_hour=bool(heeds_hour[user]),
            gave_near=situation.near is not None,
            last_poi=last_poi,
        )
        for entry in listed:
            explained.visited.append(bool(visits[entry.poi]))
            explained.reasons.append(list(asker.reasons(entry, visits[entry.poi])) or [{"code": "unvisited"}])
    return explained


class _Entry(NamedTuple):
    poi: int
    category: int
    km: float
    visitors: int
    is_busy: bool  # at the hour of the request
    told: Any


@dataclass
class _Asker:
    """One user, whose list is explained. It is short, so plain Python is quicker than numpy."""

    index: Index
    interests: dict[str, np.ndarray]
    categories: list[int]  # of their check-ins
    saved: Container[int]
    local_now: float | None
    has_times: bool
    heeds_hour: bool
    gave_near: bool
    last_poi: int  # if they are still there, or else 0

    def reasons(self, entry: _Entry, visits: list[float]) -> Iterator[Reason]:
        """The most telling first. `visits` are the local times of their check-ins there."""
        told = entry.told
        if isinstance(told, list):
            yield from map(dict, told)
            told = ""
        if entry.poi in self.saved:
            yield {"code": "saved"}
        for name, wanted in self.interests.items():
            if wanted[entry.category]:
                yield {"code": "interest", "interest": name}
                break
        if told not in _CROWD_CODES:  # a model that explains itself has the last word
            yield {"code": "model", "text": str(told)}
        elif visits:
            yield from self._of_a_visited_place(entry, visits)
        else:
            yield from self._of_a_new_place(entry, _CROWD_CODES[told])

    def _of_a_visited_place(self, entry: _Entry, visits: list[float]) -> Iterator[Reason]:
        now = self.local_now
        yield {"code": "visited", "times": len(visits)}
        if self.heeds_hour and self.has_times and now is not None:
            then = sum(abs((visit - now + DAY / 2) % DAY - DAY / 2) <= _SAME_HOUR for visit in visits)
            if then >= _HABIT and 2 * then > len(visits):
                yield {"code": "usual_hour"}
        if self.heeds_hour or self.gave_near:
            yield from self._if_close(entry)
        if self.has_times and self._has_dates and (day := int(max(visits) // DAY)) >= 0:
            days_ago = None if now is None or now < 0 else max(0, int(now // DAY) - day)
            yield {"code": "last_visit", "date": _date(day), "days_ago": days_ago}

    def _of_a_new_place(self, entry: _Entry, crowd_codes: list[str]) -> Iterator[Reason]:
        yield from self._if_close(entry)
        for code in crowd_codes:
            if code != CODES[OFTEN_NEXT] or self.last_poi not in (0, entry.poi):
                yield {"code": code}
        if entry.is_busy and self.heeds_hour:
            yield {"code": "popular_now"}
        times = self._times_by_category[entry.category]
        if entry.category and times >= max(_HABIT, _USUAL_SHARE * len(self.categories)):
            yield {
                "code": "usual_category",
                "category": self.index.places.category.texts[entry.category],
                "times": times,
            }
        if entry.visitors >= MIN_VISITORS:
            yield {"code": "visitors", "count": entry.visitors}

    def _if_close(self, entry: _Entry) -> list[Reason]:
        if entry.km < CLOSE_KM and (self.gave_near or self.last_poi not in (0, entry.poi)):
            return [close_to("near" if self.gave_near else "last_checkin", entry.km)]
        return []

    @cached_property
    def _times_by_category(self) -> Counter[int]:
        return Counter(self.categories)

    @cached_property
    def _has_dates(self) -> bool:
        return self.index.clock.unix


def close_to(origin: str, km: float) -> Reason:
    return {"code": "close", "metres": max(10, round(km * 100) * 10), "to": origin}


def _where_they_are(index: Index, situation: Situation, liked: Checkins) -> list[int]:
    """By user: the place of their last check-in, if that stands for where they are, or else 0.

    A request without a time is as late as the data, which may go on for months after a user's history.
    """
    history = situation.history
    if situation.near is not None:
        return [0] * history.n_rows
    now = index.clock.latest if situation.at is None else situation.at
    is_there = now - history.last("time", -np.inf) <= _STILL_THERE
    last = history.last("poi", 0)
    if liked is not history:
        is_there &= liked.last("poi", 0) == last  # or the scorer went on from another place
    return (last * is_there).tolist()


@lru_cache(2**12)
def _date(day: int) -> str:
    return (dt.date(1970, 1, 1) + dt.timedelta(min(day, 2_900_000))).isoformat()


def columns_of(reasons: list[list[Reason]]) -> dict[str, np.ndarray]:
    """The two columns of an answer."""
    words = [", ".join([_WORDS[each["code"]](each) for each in some[:_IN_WORDS]]) for some in reasons]
    return {"reason": np.array(words, object), "reasons": np.fromiter(reasons, object, len(reasons))}


@lru_cache(2**10)
def _times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count) or f"{count:,} times"


@lru_cache(2**12)
def _last_visit(iso_date: str, days: int | None) -> str:
    if days is None or days > 60:
        date = dt.date.fromisoformat(iso_date)
        return f"last there on {date.day} {_MONTHS[date.month - 1]} {date.year}"
    return "last there " + {0: "today", 1: "yesterday"}.get(days, f"{days} days ago")


_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_FROM = {"near": "away", "last_checkin": "from your last check-in", "poi": "from it"}
_WORDS: dict[str, Callable[[Reason], str]] = {
    "young": lambda _: "new here",
    "saved": lambda _: "saved by you",
    "interest": lambda reason: f"for your interest in {reason['interest']}",
    "due": lambda reason: f"you go about every {reason['every_days']} days".replace("every 1 days", "every day"),
    "visited": lambda reason: f"visited {_times(reason['times'])}",
    "usual_hour": lambda _: "usually at this hour",
    "last_visit": lambda reason: _last_visit(reason["date"], reason["days_ago"]),
    "close": lambda reason: f"about {reason['metres']:,} m {_FROM[reason['to']]}",
    "popular_now": lambda _: "popular at this hour",
    "usual_category": lambda _: "a kind of place that you often visit",
    "visitors": lambda reason: f"visited by {reason['count']:,} people",
    "unvisited": lambda _: "not tried yet",
    "model": lambda reason: reason["text"],
    "same_category": lambda _: "the same kind of place",
    "same_group": lambda _: "a similar kind of place",
    "same_visitors": lambda _: "visited by the same people",
    CODES[OFTEN_NEXT]: lambda _: OFTEN_NEXT,
    CODES[FRIENDS]: lambda _: FRIENDS,
    CODES[SIMILAR_TASTE]: lambda _: SIMILAR_TASTE,
}
