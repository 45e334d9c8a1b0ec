"""What a query's own history says of a candidate, of its category, and of the user."""

import numpy as np

from recbole_poi.data.timelines import DAY, HOUR
from recbole_poi.models.habitrank.loops import columns, compiled, squared_km
from recbole_poi.models.habitrank.tables import Asked, Atlas, Crowd

FEATURES = {
    "visits": {"visits": 1.0, "visited": 1.0, "share": 0.01, "days": 1.0},
    "recency": {
        "in_last_1": 0.1,
        "in_last_4": 0.1,
        "in_last_15": 0.1,
        "in_last_60": 0.1,
        "in_6_hours": 0.1,
        "in_2_days": 0.1,
        "in_14_days": 0.1,
        "in_60_days": 0.1,
        "is_last": 1.0,
        "is_second_last": 1.0,
        "today": 1.0,
        "steps_since": 1.0,
        "hours_since": 1.0,
        "steps_since_first": 1.0,
    },
    "own_moves": {
        "after_last": 1.0,
        "after_last_share": 0.05,
        "after_last_two": 1.0,
        "after_nearby": 0.03,
        "soon_after_last": 0.05,
        "before_last": 0.05,
        "after_last_at_hour": 0.05,
        "after_like_gap": 0.03,
    },
    "hours": {
        "at_hour": 0.3,
        "at_hour_share": 0.03,
        "near_hour_share": 0.03,
        "at_hour_of_week": 0.03,
        "on_weekday": 0.03,
        "after_hour": 0.03,
        "after_hour_of_week": 0.03,
        "opens_day": 0.03,
        "opens_tomorrow": 0.03,
    },
    "category": {
        "after_category": 0.03,
        "kind_share": 0.01,
        "kind_tried": 0.01,
        "kind_lately": 0.1,
        "kind_at_hour": 0.03,
        "kind_after_hour": 0.03,
        "kind_after_kind": 0.03,
        "kind_today": 1.0,
        "kind_of_last": 1.0,
    },
    "context": {
        "length": 1.0,
        "distinct": 1.0,
        "exploring": 0.3,
        "exploring_lately": 0.3,
        "exploring_from_here": 0.3,
        "staying": 0.03,
        "visits_to_last": 1.0,
        "last_gap": 0.3,
        "moves_on_soon": 0.3,
        "checkins_today": 1.0,
        "span_days": 1.0,
        "hours_waited": 0.1,
        "crowd_age": 1.0,
    },
}
ROW = columns(FEATURES)

_DEPTH = 1000  # latest check-ins whose times and order are read; visits are counted over all
_DAY_STARTS = 4 * HOUR  # a night out belongs to the evening before
_SATURDAY = 2  # days are counted from 1970-01-01, a Thursday


@compiled
def _hours_apart(a: float, b: float) -> float:
    days = (a - b) / DAY
    return 24 * abs(days - np.rint(days))


@compiled
def _bell(x: float) -> float:
    """1 at 0, a quarter at 1, and cheaper than a Gaussian."""
    return 1 / (1 + x * x) ** 2


@compiled
def _day(clock: float) -> int:
    return int(np.floor((clock - _DAY_STARTS) / DAY))


@compiled
def _weekdays_alike(a: int, b: int) -> float:
    if (a - b) % 7 == 0:
        return 1.0
    return 0.4 if ((a - _SATURDAY) % 7 < 2) == ((b - _SATURDAY) % 7 < 2) else 0.03


@compiled
def describe(asked: Asked, crowd: Crowd, atlas: Atlas, start: np.ndarray, pois: np.ndarray, rows: np.ndarray) -> None:
    """The last of `rows` is spare: it takes what is counted for POIs that aren't candidates."""
    slot, seen = np.zeros(len(atlas.located), np.int32), np.zeros(len(atlas.located), np.int32)
    for q in range(len(asked.user)):
        span, now = slice(asked.start[q], asked.stop[q]), asked.now[q]
        history, time, clock = asked.poi[span], asked.time[span], asked.clock[span]
        for index in range(start[q], start[q + 1]):
            slot[pois[index]] = index + 1
        row_of, novel = np.empty(len(history), np.int64), np.empty(len(history), np.bool_)
        for step, poi in enumerate(history):
            row_of[step], novel[step] = slot[poi] - 1, seen[poi] != q + 1
            seen[poi] = q + 1
        for index in range(start[q], start[q + 1]):
            slot[pois[index]] = 0
        own = rows[start[q] : start[q + 1]]
        _visits(time, clock, now, row_of, rows)
        _routines(history, time, clock, now, atlas, row_of, rows, own)
        _kinds(history, time, clock, now, atlas, novel, pois[start[q] : start[q + 1]], own)
        _context(history, time, clock, now, asked.known_until[q], novel, own)


@compiled
def _visits(time: np.ndarray, clock: np.ndarray, now: float, row_of: np.ndarray, rows: np.ndarray) -> None:
    length, today = len(time), _day(clock[-1] + now - time[-1])
    by_1 = by_4 = by_15 = by_60 = 1.0
    for age in range(length):
        step = length - 1 - age
        row, hours = rows[row_of[step]], (now - time[step]) / HOUR
        if not row.visits:
            row.visited, row.days, row.steps_since, row.hours_since = 1, 1, age, max(hours, 0.0)
            row.is_last = age == 0
        else:
            row.days += _day(clock[step]) != _day(clock[length - 1 - int(row.steps_since_first)])
        row.visits += 1
        row.share += 1 / length
        row.steps_since_first = age
        if age < _DEPTH:
            row.is_second_last += age == 1
            row.today += _day(clock[step]) == today
            row.in_last_1 += by_1
            row.in_last_4 += by_4
            row.in_last_15 += by_15
            row.in_last_60 += by_60
            by_1, by_4, by_15, by_60 = by_1 / 2 * (age < 30), by_4 * 0.8 * (age < 90), by_15 * 0.94, by_60 * 0.984
            row.in_6_hours += _bell(hours / 6)
            row.in_2_days += _bell(hours / 48)
            row.in_14_days += _bell(hours / (14 * 24))
            row.in_60_days += _bell(hours / (60 * 24))


@compiled
def _routines(
    history: np.ndarray,
    time: np.ndarray,
    clock: np.ndarray,
    now: float,
    atlas: Atlas,
    row_of: np.ndarray,
    rows: np.ndarray,
    own: np.ndarray,
) -> None:
    """Each past check-in votes for its POI, by how much the moment before it resembled the present."""
    length, last, clock_now = len(history), history[-1], clock[-1] + now - time[-1]
    today, last_day, waited = _day(clock_now), _day(clock[-1]), 0.3 + (now - time[-1]) / HOUR
    point, located, category = atlas.point, atlas.located, atlas.category
    votes, totals = np.zeros(15), np.full(15, 0.5)
    for step in range(max(0, length - _DEPTH), length):
        fresh = 0.15 + 1 / (1 + (length - step) / 30)
        apart, day = _hours_apart(clock[step], clock_now), _day(clock[step])
        week = _weekdays_alike(day, today)
        row = rows[row_of[step]]
        for vote in range(15):
            votes[vote] = 0
        # The last check-in is always at the hour of "now" when the target's time is hidden, which says nothing.
        if time[step] < now:
            row.at_hour += _bell(apart / 1.5)
            votes[0], votes[1] = _bell(apart / 1.2), _bell(apart / 4)
            votes[2], votes[3] = _bell(apart / 2) * week, week
        if step:
            before, day_before = history[step - 1], _day(clock[step - 1])
            same, then = before == last, _bell(_hours_apart(clock[step - 1], clock[-1]) / 2.5)
            gap = 0.3 + abs(time[step] - time[step - 1]) / HOUR
            near = 1 / (1 + squared_km(point, located, before, last) / 0.25)
            row.after_last += same
            row.after_last_two += same and step > 1 and history[step - 2] == history[-2]
            votes[4], votes[5], votes[6] = same, near, same * (0.05 + then)
            votes[7] = same or (step > 1 and history[step - 2] == last) or (step > 2 and history[step - 3] == last)
            votes[8] = (0.1 + near) * min(gap, waited) / max(gap, waited)
            votes[9], votes[10] = then, then * _weekdays_alike(day_before, last_day)
            votes[11] = day != day_before
            votes[12] = votes[11] * _weekdays_alike(day, today + 1)
            votes[13] = category[last] > 0 and category[before] == category[last]
        votes[14] = step < length - 1 and history[step + 1] == last
        for vote in range(15):
            votes[vote] *= fresh
            totals[vote] += votes[vote]
        row.at_hour_share += votes[0]
        row.near_hour_share += votes[1]
        row.at_hour_of_week += votes[2]
        row.on_weekday += votes[3]
        row.after_last_share += votes[4]
        row.after_nearby += votes[5]
        row.after_last_at_hour += votes[6]
        row.soon_after_last += votes[7]
        row.after_like_gap += votes[8]
        row.after_hour += votes[9]
        row.after_hour_of_week += votes[10]
        row.opens_day += votes[11]
        row.opens_tomorrow += votes[12]
        row.after_category += votes[13]
        row.before_last += votes[14]
    for row in own:
        if row.visited:
            row.at_hour_share /= totals[0]
            row.near_hour_share /= totals[1]
            row.at_hour_of_week /= totals[2]
            row.on_weekday /= totals[3]
            row.after_last_share /= totals[4]
            row.after_nearby /= totals[5]
            row.after_last_at_hour /= totals[6]
            row.soon_after_last /= totals[7]
            row.after_like_gap /= totals[8]
            row.after_hour /= totals[9]
            row.after_hour_of_week /= totals[10]
            row.opens_day /= totals[11]
            row.opens_tomorrow /= totals[12]
            row.after_category /= totals[13]
            row.before_last /= totals[14]


@compiled
def _kinds(
    history: np.ndarray,
    time: np.ndarray,
    clock: np.ndarray,
    now: float,
    atlas: Atlas,
    novel: np.ndarray,
    pois: np.ndarray,
    own: np.ndarray,
) -> None:
    """The same kind of votes, for categories."""
    if atlas.n_categories < 2:
        return
    length, category, clock_now = len(history), atlas.category, clock[-1] + now - time[-1]
    tally, totals, last = np.zeros((atlas.n_categories, 7), np.float32), np.full(7, 1.0), category[history[-1]]
    for step in range(max(0, length - _DEPTH), length):
        votes = (
            1.0,
            1.0 * novel[step],
            _bell((length - 1 - step) / 10),
            _bell(_hours_apart(clock[step], clock_now) / 2) * (time[step] < now),
            _bell(_hours_apart(clock[step - 1], clock[-1]) / 2.5) * (step > 0),
            1.0 * (step > 0 and category[history[step - 1]] == last),
            1.0 * (_day(clock[step]) == _day(clock_now)),
        )
        for vote in range(7):
            tally[category[history[step]], vote] += votes[vote]
            totals[vote] += votes[vote]
    for index, row in enumerate(own):
        kind = category[pois[index]]
        if kind:
            row.kind_share, row.kind_tried = tally[kind, 0] / totals[0], tally[kind, 1] / totals[1]
            row.kind_lately, row.kind_at_hour = tally[kind, 2], tally[kind, 3] / totals[3]
            row.kind_after_hour, row.kind_after_kind = tally[kind, 4] / totals[4], tally[kind, 5] / totals[5]
            row.kind_today, row.kind_of_last = tally[kind, 6], kind == last


@compiled
def _context(
    history: np.ndarray,
    time: np.ndarray,
    clock: np.ndarray,
    now: float,
    until: float,
    novel: np.ndarray,
    own: np.ndarray,
) -> None:
    """Of the user and the moment, and so the same for every candidate."""
    length, today = len(history), _day(clock[-1] + now - time[-1])
    distinct, stays, visits_to_last, checkins_today = 0, 0, 0, 0
    lately = lately_total = from_here = from_here_total = soon = soon_total = 0.0
    for step in range(length):
        distinct += novel[step]
        visits_to_last += history[step] == history[-1]
        checkins_today += _day(clock[step]) == today
        fresh = _bell((length - 1 - step) / 15)
        lately, lately_total = lately + fresh * novel[step], lately_total + fresh
        if step:
            stays += history[step] == history[step - 1]
            then = _bell(_hours_apart(clock[step - 1], clock[-1]) / 2.5)
            alike = (0.1 + then) * (1.0 if history[step - 1] == history[-1] else 0.1)
            from_here, from_here_total = from_here + alike * novel[step], from_here_total + alike
            soon, soon_total = soon + alike * (time[step] - time[step - 1] < 4 * HOUR), soon_total + alike
    for row in own:
        row.length, row.distinct, row.exploring = length, distinct, distinct / length
        row.exploring_lately, row.exploring_from_here = (
            lately / lately_total,
            (from_here + 0.1) / (from_here_total + 0.2),
        )
        row.staying, row.visits_to_last, row.checkins_today = stays / length, visits_to_last, checkins_today
        row.moves_on_soon = (soon + 0.06) / (soon_total + 0.2)
        row.last_gap = abs(time[-1] - time[max(0, length - 2)]) / HOUR
        row.span_days, row.hours_waited = abs(time[-1] - time[0]) / DAY, (now - time[-1]) / HOUR
        row.crowd_age = min((now - until) / DAY, 90.0)
