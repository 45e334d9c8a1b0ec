"""How often and how lately the history holds a candidate, and what kind of user and moment it shows."""

import numpy as np

from recbole_poi.core.compiling import inlined
from recbole_poi.core.times import DAY, HOUR
from recbole_poi.habitrank.arrays import POIArrays, QueryArrays
from recbole_poi.habitrank.calendar import day_of, hours_apart
from recbole_poi.habitrank.loops import DEPTH, bell, columns, first_visits, rows_of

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
        "hours_since_first": 1.0,
    },
    "own_moves": {"after_last": 1.0, "after_last_two": 1.0},
    "hours": {"at_hour": 0.5},
    "context": {
        "length": 1.0,
        "distinct": 1.0,
        "exploring": 0.3,
        "exploring_lately": 0.3,
        "exploring_from_here": 0.3,
        "staying": 0.03,
        "visits_to_last": 1.0,
        "last_gap": 0.03,
        "moves_on_soon": 0.3,
        "moves_on_at_once": 0.05,
        "checkins_today": 1.0,
        "checkins_this_hour": 0.5,
        "span_days": 1.0,
        "hours_waited": 0.03,
    },
}
ROW = columns(FEATURES)


@inlined
def describe(
    queries: QueryArrays,
    catalogue: POIArrays,
    start: np.ndarray,
    pois: np.ndarray,
    rows: np.ndarray,
) -> None:
    slot = catalogue.slot
    for q in range(len(queries.user)):
        span = slice(queries.start[q], queries.stop[q])
        now = queries.now[q]
        own = rows[start[q] : start[q + 1]]
        history, time, clock = queries.poi[span], queries.time[span], queries.clock[span]
        _count(history, time, clock, now, rows_of(history, pois[start[q] : start[q + 1]], slot), own)
        _context(history, time, clock, now, first_visits(history, slot), own)


@inlined
def _count(
    history: np.ndarray, time: np.ndarray, clock: np.ndarray, now: float, row_of: np.ndarray, own: np.ndarray
) -> None:
    length = len(history)
    clock_now = clock[-1] + now - time[-1]
    for age in range(length):
        step = length - 1 - age
        if row_of[step] < 0:
            continue
        row = own[row_of[step]]
        hours = abs(now - time[step]) / HOUR
        day = day_of(clock[step])
        if row.visits:
            row.days += day != day_of(clock[length - 1 - int(row.steps_since_first)])
        else:
            row.visited = 1
            row.days = 1
            row.steps_since = age
            row.hours_since = hours
            row.is_last = age == 0
        row.visits += 1
        row.share += 1 / length
        row.steps_since_first = age
        row.hours_since_first = hours
        row.is_second_last += age == 1
        row.today += day == day_of(clock_now)
        row.in_last_1 += bell(age / 1.5)
        row.in_last_4 += bell(age / 5)
        row.in_last_15 += bell(age / 18)
        row.in_last_60 += bell(age / 70)
        row.in_6_hours += bell(hours / 6)
        row.in_2_days += bell(hours / 48)
        row.in_14_days += bell(hours / (14 * 24))
        row.in_60_days += bell(hours / (60 * 24))
        row.at_hour += time[step] < now and hours_apart(clock[step], clock_now) <= 1.5
        if step and history[step - 1] == history[-1]:
            row.after_last += 1
            row.after_last_two += step > 1 and history[step - 2] == history[-2]


@inlined
def _context(
    history: np.ndarray, time: np.ndarray, clock: np.ndarray, now: float, novel: np.ndarray, own: np.ndarray
) -> None:
    """The same for every candidate."""
    length = len(history)
    today = day_of(clock[-1] + now - time[-1])
    distinct = stays = visits_to_last = checkins_today = 0
    lately = lately_total = from_here = soon = at_once = this_hour = alike_total = 0.0
    for step in range(length):
        distinct += novel[step]
        visits_to_last += history[step] == history[-1]
        stays += step > 0 and history[step] == history[step - 1]
    for step in range(max(0, length - DEPTH), length):
        checkins_today += day_of(clock[step]) == today
        this_hour += bell((now - time[step]) / HOUR)
        lately += bell((length - 1 - step) / 15) * novel[step]
        lately_total += bell((length - 1 - step) / 15)
        if step:
            alike = 0.1 + bell(hours_apart(clock[step - 1], clock[-1]) / 2.5)
            alike *= 1.0 if history[step - 1] == history[-1] else 0.1
            from_here += alike * novel[step]
            soon += alike * (time[step] - time[step - 1] < 4 * HOUR)
            at_once += alike * (time[step] - time[step - 1] < HOUR / 4)
            alike_total += alike
    for row in own:
        row.length = length
        row.distinct = distinct
        row.exploring = distinct / length
        row.staying = stays / length
        row.exploring_lately = lately / lately_total
        row.exploring_from_here = (from_here + 0.1) / (alike_total + 0.2)
        row.visits_to_last = visits_to_last
        row.checkins_today = checkins_today
        row.moves_on_soon = (soon + 0.06) / (alike_total + 0.2)
        row.moves_on_at_once = (at_once + 0.01) / (alike_total + 0.2)
        row.checkins_this_hour = this_hour
        row.last_gap = abs(time[-1] - time[max(0, length - 2)]) / HOUR
        row.span_days = abs(time[-1] - time[0]) / DAY
        row.hours_waited = (now - time[-1]) / HOUR
