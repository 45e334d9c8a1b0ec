"""Why a place is listed: true things about it, as codes for an app's own words, and in English.

They are worked out from the history and the catalogue, so every scorer has them. They don't trace the score.
"""

import datetime as dt
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from recbole_poi.core.checkins import Checkins, pair_keys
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
_NO_KEY = np.array([-1])
_IN_WORDS = 2  # reasons
_CROWD_CODES = {phrase: [code for words, code in CODES.items() if words in phrase] for phrase in PHRASES}


class _Facts(NamedTuple):
    """Of one entry."""

    times: int  # visited
    last_day: int  # local, since 1970; -1 if it isn't known
    today: int  # likewise
    usual_hour: bool
    category_times: int  # 0 unless the category is a usual one
    km: float
    is_placed: bool  # it is known where the user now is, and that isn't this very place
    is_for_now: bool  # the list is one of where to go next, or from `near`
    is_busy: bool
    visitors: int
    is_saved: bool


class Explained(NamedTuple):
    """By entry."""

    visited: np.ndarray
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
    history = situation.liked
    codes = index.places.category.codes
    category = codes[poi]
    own = _OwnVisits(history, row, poi)
    has_times = has_times[row]
    unknown = np.full(len(poi), -1)
    no = np.zeros(len(poi), bool)
    local_now = None if situation.at is None else situation.local_time(index.clock)[row]
    hour = local_now if heeds_hour.any() else None
    columns = {
        "times": own.times,
        "last_day": np.where(has_times, own.last_day(), -1) if index.clock.unix else unknown,
        "today": unknown if local_now is None else (local_now // DAY).astype(int),
        "usual_hour": no if hour is None else own.is_usual_at(hour) & has_times & heeds_hour[row],
        "category_times": no if own.times.all() else _usual_category_times(history, codes, row, category),
        "km": km,
        "is_placed": _is_placed(index, situation, history, row, poi),
        "is_for_now": heeds_hour[row] | (situation.near is not None),
        "is_busy": no if hour is None else index.counts.is_busy(poi, hour) & heeds_hour[row],
        "visitors": index.catalogue.visitors[poi],
        "is_saved": no if situation.feedback is None else situation.feedback.saved.holds(row, poi),
    }
    texts = index.places.category.texts
    origin = "last_checkin" if situation.near is None else "near"
    facts = map(_Facts._make, zip(*(columns[name].tolist() for name in _Facts._fields), strict=True))
    reasons = []
    for each, code, said in zip(facts, category.tolist(), told.tolist(), strict=True):
        interest = next((name for name, wanted in interests.items() if wanted[code]), None) if interests else None
        reasons.append(list(_reasons(each, said, interest, texts[code], origin)) or [{"code": "unvisited"}])
    return Explained(own.times > 0, reasons)


def _reasons(facts: _Facts, told: Any, interest: str | None, category: str, origin: str) -> Iterator[Reason]:
    """The most telling first."""
    if isinstance(told, list):
        yield from map(dict, told)
        told = ""
    if facts.is_saved:
        yield {"code": "saved"}
    if interest is not None:
        yield {"code": "interest", "interest": interest}
    if told not in _CROWD_CODES:  # a model that explains itself has the last word
        yield {"code": "model", "text": str(told)}
        return
    close = [close_to(origin, facts.km)] if facts.is_placed and facts.km < CLOSE_KM else []
    if facts.times:
        yield {"code": "visited", "times": facts.times}
        if facts.usual_hour:
            yield {"code": "usual_hour"}
        if facts.is_for_now:
            yield from close
        if facts.last_day >= 0:
            days_ago = max(0, facts.today - facts.last_day) if facts.today >= 0 else None
            yield {"code": "last_visit", "date": _date(facts.last_day), "days_ago": days_ago}
        return
    yield from close
    for code in _CROWD_CODES[told]:
        if code != CODES[OFTEN_NEXT] or (facts.is_placed and origin != "near"):
            yield {"code": code}
    if facts.is_busy:
        yield {"code": "popular_now"}
    if facts.category_times:
        yield {"code": "usual_category", "category": category, "times": facts.category_times}
    if facts.visitors >= MIN_VISITORS:
        yield {"code": "visitors", "count": facts.visitors}


def close_to(origin: str, km: float) -> Reason:
    return {"code": "close", "metres": max(10, round(km * 100) * 10), "to": origin}


class _OwnVisits:
    """Each entry's check-ins in its user's history."""

    def __init__(self, history: Checkins, row: np.ndarray, poi: np.ndarray) -> None:
        keys = pair_keys(row, poi)
        order = keys.argsort()
        in_order = np.concatenate([keys[order], _NO_KEY])
        theirs = pair_keys(history.row, history.poi)
        found = in_order[:-1].searchsorted(theirs)
        is_listed = in_order[found] == theirs
        self._entry = order[found[is_listed]]
        self._local_time = history.local_time[is_listed]
        self.times = np.bincount(self._entry, minlength=len(poi))

    def last_day(self) -> np.ndarray:
        days = np.full(len(self.times), -1)
        np.maximum.at(days, self._entry, (self._local_time // DAY).astype(int))
        return days

    def is_usual_at(self, local_now: np.ndarray) -> np.ndarray:
        apart = abs((self._local_time - local_now[self._entry] + DAY / 2) % DAY - DAY / 2)
        then = np.bincount(self._entry[apart <= _SAME_HOUR], minlength=len(self.times))
        return (then >= _HABIT) & (2 * then > self.times)


def _usual_category_times(history: Checkins, codes: np.ndarray, row: np.ndarray, category: np.ndarray) -> np.ndarray:
    theirs = np.sort(pair_keys(history.row, codes[history.poi]))
    keys = pair_keys(row, category)
    times = theirs.searchsorted(keys, "right") - theirs.searchsorted(keys)
    return times * ((times >= np.maximum(_HABIT, _USUAL_SHARE * history.lengths[row])) & (category > 0))


def _is_placed(index: Index, situation: Situation, liked: Checkins, row: np.ndarray, poi: np.ndarray) -> np.ndarray:
    """By entry. A request without a time is as late as the data, which may go on for months after a user's history."""
    if situation.near is not None:
        return np.ones(len(poi), bool)
    now = index.clock.latest if situation.at is None else situation.at
    history = situation.history
    is_there = now - history.last("time", -np.inf) <= _STILL_THERE
    if not is_there.any():
        return is_there[row]
    last = history.last("poi", 0)
    if liked is not history:
        is_there &= liked.last("poi", 0) == last  # or the scorer went on from another place
    return is_there[row] & (poi != last[row])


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
