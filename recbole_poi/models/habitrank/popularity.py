"""How much other people visit a candidate: ever, at this hour, and lately. Only counts, which no new visitor lowers."""

import numpy as np

from recbole_poi.data.timelines import DAY, HOUR
from recbole_poi.models.habitrank.loops import columns, compiled
from recbole_poi.models.habitrank.tables import Asked, Atlas, Crowd

FEATURES = {
    "popularity": {"visitors": 1.0, "regulars": 1.0, "busy_now": 1.0, "busy_soon": 1.0, "busy_own_hours": 0.1},
    "trend": {"past_day": 1.0, "past_week": 1.0, "past_months": 1.0},
}
ROW = columns(FEATURES)
_SPANS = (DAY, 7 * DAY, 60 * DAY)


@compiled
def describe(asked: Asked, crowd: Crowd, atlas: Atlas, start: np.ndarray, pois: np.ndarray, rows: np.ndarray) -> None:
    slot = np.zeros(len(atlas.point), np.int32)
    for q in range(len(asked.user)):
        user, last, until = asked.user[q], asked.stop[q] - 1, asked.known_until[q]
        hour = int((asked.clock[last] + asked.now[q] - asked.time[last]) % DAY // HOUR)
        first = start[q]
        hours, lately = np.zeros((start[q + 1] - first, 24), np.float32), np.zeros((start[q + 1] - first, 3))
        own_hours = np.zeros(24, np.float32)
        recent = asked.clock[max(asked.start[q], last - 200) : last + 1]
        for clock in recent:
            own_hours[int(clock % DAY // HOUR) % 24] += 1 / len(recent)

        for index in range(first, start[q + 1]):
            poi = pois[index]
            slot[poi] = index - first + 1
            rows[index].visitors, rows[index].regulars = crowd.visitors[poi], crowd.regulars[poi]
            for each in range(24):
                hours[index - first, each] = crowd.by_hour[poi, each]
            begin = crowd.arrivals_start[poi]
            stop = begin + np.searchsorted(crowd.arrival_time[begin : crowd.arrivals_start[poi + 1]], until)
            for span in range(3):
                since = begin + np.searchsorted(crowd.arrival_time[begin:stop], until - _SPANS[span])
                lately[index - first, span] = crowd.weight_before[stop] - crowd.weight_before[since]

        # The query's own user is no part of the crowd.
        for index in range(crowd.haunts_start[user], crowd.haunts_start[user + 1]):
            entry = slot[crowd.haunts[index]]
            if entry:
                rows[first + entry - 1].visitors -= 1
                rows[first + entry - 1].regulars -= crowd.haunt_visits[index] > 1
        for index in range(crowd.start[user], crowd.start[user + 1]):
            entry = slot[crowd.poi[index]]
            if entry:
                hours[entry - 1, crowd.hour[index]] -= crowd.weight[index]
                for span in range(3):
                    if until - _SPANS[span] <= crowd.time[index] < until:
                        lately[entry - 1, span] -= crowd.weight[index]

        for index in range(first, start[q + 1]):
            row, entry = rows[index], index - first
            slot[pois[index]] = 0
            row.past_day, row.past_week, row.past_months = lately[entry, 0], lately[entry, 1], lately[entry, 2]
            row.busy_now = (
                hours[entry, hour % 24] + (hours[entry, (hour + 23) % 24] + hours[entry, (hour + 1) % 24]) / 2
            )
            for ahead in range(1, 5):
                row.busy_soon += hours[entry, (hour + ahead) % 24]
            for each in range(24):
                row.busy_own_hours += hours[entry, each] * own_hours[each]
