"""Each past check-in votes for its POI, by how much its moment resembled the present. A feature is a share of votes."""

import numpy as np

from recbole_poi.core.compiling import inlined
from recbole_poi.core.times import HOUR
from recbole_poi.habitrank.arrays import POIArrays, QueryArrays
from recbole_poi.habitrank.calendar import day_of, hours_apart, weekdays_alike
from recbole_poi.habitrank.intrinsics import as_floats, zeros
from recbole_poi.habitrank.loops import DEPTH, bell, columns, rows_of, squared_km
from recbole_poi.habitrank.near import km_from

FEATURES = {
    "own_moves": {
        "after_last_share": 0.05,
        "after_nearby": 0.03,
        "soon_after_last": 0.05,
        "before_last": 0.05,
        "after_last_at_hour": 0.05,
        "after_like_gap": 0.03,
        "after_second_last": 0.05,
        "after_like_moment": 0.03,
    },
    "hours": {
        "at_hour_share": 0.03,
        "near_hour_share": 0.03,
        "at_minute_share": 0.03,
        "at_hour_lately": 0.03,
        "at_hour_of_week": 0.03,
        "in_hours_ahead": 0.03,
        "on_weekday": 0.03,
        "after_hour": 0.03,
        "after_hour_of_week": 0.03,
        "opens_day": 0.03,
        "opens_tomorrow": 0.03,
    },
    "category": {"after_category": 0.03},
}
ROW = columns(FEATURES)
_WIDTH = ROW.itemsize // 4


@inlined
def describe(
    queries: QueryArrays,
    catalogue: POIArrays,
    start: np.ndarray,
    pois: np.ndarray,
    rows: np.ndarray,
) -> None:
    slot, point, here = catalogue.slot, catalogue.point, queries.here
    for q in range(len(queries.user)):
        span = slice(max(queries.start[q], queries.stop[q] - DEPTH), queries.stop[q])
        history = queries.poi[span]
        own = rows[start[q] : start[q + 1]]
        votes = zeros(len(history), rows.dtype)
        nearby = zeros(len(history), np.float64)  # how near each check-in was to where the user last was
        for step, poi in enumerate(history):
            if len(here):
                nearby[step] = 1 / (1 + km_from(here, q, point, poi) ** 2 / 0.25)
            else:
                nearby[step] = 1 / (1 + squared_km(point, poi, history[-1]) / 0.25)
        _vote(history, queries.time[span], queries.clock[span], queries.now[q], nearby, catalogue, votes)
        totals = zeros(_WIDTH, np.float64)
        for column in range(_WIDTH):
            totals[column] = 0.5
        has_votes = zeros(len(own), np.bool_)
        for step, row in enumerate(rows_of(history, pois[start[q] : start[q + 1]], slot)):
            fresh = 0.15 + 1 / (1 + (len(history) - step) / 30)
            vote = as_floats(votes[step])
            for column in range(_WIDTH):
                totals[column] += fresh * vote[column]
            if row >= 0:
                has_votes[row] = True
                for column in range(_WIDTH):
                    as_floats(own[row])[column] += fresh * vote[column]
        for row in range(len(own)):
            if has_votes[row]:
                for column in range(_WIDTH):
                    as_floats(own[row])[column] /= totals[column]


@inlined
def _vote(
    history: np.ndarray,
    time: np.ndarray,
    clock: np.ndarray,
    now: float,
    nearby: np.ndarray,
    catalogue: POIArrays,
    votes: np.ndarray,
) -> None:
    point = catalogue.point
    category = catalogue.category
    last = history[-1]
    clock_now = clock[-1] + now - time[-1]
    today = day_of(clock_now)
    last_day = day_of(clock[-1])
    waited = 0.3 + (now - time[-1]) / HOUR
    for step, vote in enumerate(votes):
        day = day_of(clock[step])
        vote.before_last = step < len(history) - 1 and history[step + 1] == last
        # Where the target's time is hidden, "now" is the last check-in's own hour, which says nothing for its POI.
        if time[step] < now:
            apart = hours_apart(clock[step], clock_now)
            vote.on_weekday = weekdays_alike(day, today)
            vote.at_hour_share = bell(apart / 1.2)
            vote.near_hour_share = bell(apart / 4)
            vote.at_minute_share = bell(apart / 0.35) * (0.3 + vote.on_weekday)
            vote.at_hour_lately = bell(apart / 1.5) * bell((today - day) / 8)
            vote.at_hour_of_week = bell(apart / 2) * vote.on_weekday
            vote.in_hours_ahead = bell(hours_apart(clock[step], clock_now + 2 * HOUR) / 1.5)
        if not step:
            continue
        before = history[step - 1]
        day_before = day_of(clock[step - 1])
        gap = 0.3 + abs(time[step] - time[step - 1]) / HOUR
        vote.after_hour = bell(hours_apart(clock[step - 1], clock[-1]) / 2.5)
        vote.after_hour_of_week = vote.after_hour * weekdays_alike(day_before, last_day)
        vote.after_last_share = before == last
        vote.after_last_at_hour = (before == last) * (0.05 + vote.after_hour)
        vote.soon_after_last = last == before or last == history[max(0, step - 2)] or last == history[max(0, step - 3)]
        vote.after_second_last = step > 1 and history[step - 2] == history[-2]
        vote.after_nearby = nearby[step - 1]
        vote.after_like_gap = (0.1 + vote.after_nearby) * min(gap, waited) / max(gap, waited)
        # Alike in all at once: the place and hour before, the place before that, the weekday and, if told, the hour.
        moment = (0.02 + vote.after_nearby) * (0.05 + vote.after_hour) * (1 + 5 * weekdays_alike(day_before, last_day))
        if step > 1:
            moment *= 0.3 + 1 / (1 + squared_km(point, history[step - 2], history[-2]) / 0.25)
        vote.after_like_moment = moment * (0.05 + vote.near_hour_share if now > time[-1] else 1.0)
        vote.opens_day = day != day_before
        vote.opens_tomorrow = vote.opens_day * weekdays_alike(day, today + 1)
        vote.after_category = category[last] > 0 and category[before] == category[last]
