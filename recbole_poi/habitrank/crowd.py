"""Counting the training check-ins into `CrowdArrays`. A server does it beside its requests, in little memory."""

import numpy as np

from recbole_poi.core.checkins import Checkins, distinct, offsets_of, pair_keys
from recbole_poi.core.columns import with_room
from recbole_poi.core.privacy import MIN_VISITORS
from recbole_poi.core.times import DAY, HOUR
from recbole_poi.habitrank.arrays import CrowdArrays
from recbole_poi.habitrank.calendar import at_weekend
from recbole_poi.habitrank.loops import compiled


def make_crowd(checkins: Checkins, friendships: np.ndarray, n_pois: int) -> CrowdArrays:
    n_users = checkins.n_rows
    poi = np.require(checkins.poi, np.int32, ["C", "W"])
    start, time = (np.require(values, requirements=["C", "W"]) for values in (checkins.offsets, checkins.time))
    user = np.arange(n_users, dtype=np.int32).repeat(checkins.lengths)
    hour, weekend, weight, visits = _counted(start, poi, checkins.local_time, n_pois)
    arrivals_start = offsets_of(poi, n_pois).astype(np.int32)
    latest = visits > 0
    arrivals = _grouped(np.argsort(time, kind="stable"), poi, arrivals_start)
    visitors_start = offsets_of(poi[latest], n_pois).astype(np.int32)
    common = np.diff(visitors_start) >= MIN_VISITORS
    hours_row = (common.cumsum() * common).astype(np.int32)
    by_hour = np.bincount(hours_row[poi] * 24 + hour, weight, 24 * (common.sum() + 1)).reshape(-1, 24)
    one, other = np.divmod(distinct(pair_keys(*friendships.T))[0], 2**32)
    return CrowdArrays(
        start=start,
        user=user,
        poi=poi,
        time=time,
        hour=hour,
        weekend=weekend,
        weight=weight,
        arrivals_start=with_room(arrivals_start),
        arrivals=arrivals,
        visited_start=offsets_of(user[latest], n_users),
        visited_pois=poi[latest],
        visit_counts=visits[latest].astype(np.float32),
        visitors_start=with_room(visitors_start),
        visitor_ids=user[arrivals[latest[arrivals]]],
        friends_start=offsets_of(one[one != other], n_users),
        friends=other[one != other].astype(np.int32),
        visitors=with_room(np.diff(visitors_start)),
        regulars=with_room(np.bincount(poi[visits > 1], minlength=n_pois).astype(np.int32)),
        hours_row=with_room(hours_row),
        by_hour=by_hour.astype(np.float32),
        likeness=np.zeros((n_users, 3), np.float32),
    )


@compiled
def _counted(start: np.ndarray, poi: np.ndarray, clock: np.ndarray, n_pois: int) -> tuple[np.ndarray, ...]:
    """The last is, at a user's last visit to a POI, how many they made there; elsewhere 0."""
    hour = np.empty(len(poi), np.int8)
    weekend = np.empty(len(poi), np.bool_)
    weight = np.empty(len(poi), np.float32)
    visits = np.zeros(len(poi), np.int32)
    made = np.zeros(n_pois, np.int32)
    left = np.zeros(n_pois, np.int32)
    for user in range(len(start) - 1):
        for step in range(start[user], start[user + 1]):
            left[poi[step]] += 1
            made[poi[step]] = left[poi[step]]
        for step in range(start[user], start[user + 1]):
            hour[step] = int(clock[step] % DAY // HOUR) % 24
            weekend[step] = at_weekend(clock[step])
            # Multiples of a power of two, so that taking a user's share out of a sum leaves no trace of it.
            weight[step] = np.ceil(256 / np.sqrt(made[poi[step]])) / 256
            left[poi[step]] -= 1
            visits[step] = made[poi[step]] * (not left[poi[step]])
    return hour, weekend, weight, visits


@compiled
def _grouped(order: np.ndarray, owner: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """`order`, sorted stably by each entry's owner."""
    grouped = np.empty(len(order), np.int32)
    free = starts.copy()
    for entry in order:
        grouped[free[owner[entry]]] = entry
        free[owner[entry]] += 1
    return grouped
