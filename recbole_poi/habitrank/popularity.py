"""How much other people visit a candidate, ever and by the hour.

These are all counts, which no further visitor lowers. A ratio, such as the rate of revisits, would be lowered.
"""

import numpy as np

from recbole_poi.core.compiling import inlined
from recbole_poi.core.privacy import MIN_VISITORS
from recbole_poi.core.times import DAY, HOUR
from recbole_poi.habitrank.arrays import CrowdArrays, POIArrays, QueryArrays
from recbole_poi.habitrank.intrinsics import zeros
from recbole_poi.habitrank.loops import columns, rows_of, unsigned

FEATURES = {"popularity": {"visitors": 1.0, "regulars": 1.0, "busy_now": 1.0, "busy_soon": 1.0, "busy_own_hours": 0.1}}
ROW = columns(FEATURES)

_OWN_HOURS_FROM = 200  # latest check-ins


@inlined
def describe(
    queries: QueryArrays,
    crowd: CrowdArrays,
    catalogue: POIArrays,
    start: np.ndarray,
    pois: np.ndarray,
    rows: np.ndarray,
) -> None:
    slot, by_hour = catalogue.slot, crowd.by_hour
    for q in range(len(queries.user)):
        user = queries.user[q]
        last = queries.stop[q] - 1
        candidates = pois[start[q] : start[q + 1]]
        own = rows[start[q] : start[q + 1]]
        busy = zeros((len(own), 24), np.float32)
        for index, poi in enumerate(candidates):
            own[index].visitors = crowd.visitors[poi]
            own[index].regulars = crowd.regulars[poi]
            hours_row = unsigned(crowd.hours_row[poi])
            for hour in range(24):
                busy[unsigned(index), hour] = by_hour[hours_row, hour]

        # The query's own user is no part of the crowd.
        first = crowd.visited_start[user]
        visited_pois = crowd.visited_pois[first : crowd.visited_start[user + 1]]
        for place, index in enumerate(rows_of(visited_pois, candidates, slot)):
            if index >= 0:
                own[index].visitors -= 1
                own[index].regulars -= crowd.visit_counts[first + place] > 1
        first = crowd.start[user]
        for step, index in enumerate(rows_of(crowd.poi[first : crowd.start[user + 1]], candidates, slot)):
            if index >= 0:
                busy[index, crowd.hour[first + step]] -= crowd.weight[first + step]

        now = int((queries.clock[last] + queries.now[q] - queries.time[last]) % DAY // HOUR) % 24
        own_hours = zeros(24, np.float32)
        recent = queries.clock[max(queries.start[q], last + 1 - _OWN_HOURS_FROM) : last + 1]
        for clock in recent:
            own_hours[int(clock % DAY // HOUR) % 24] += 1 / len(recent)
        for index, row in enumerate(own):
            row.regulars *= row.regulars >= MIN_VISITORS
            if row.visitors < MIN_VISITORS:
                row.visitors = 0
                continue
            row.busy_now = busy[index, now] + (busy[index, (now + 23) % 24] + busy[index, (now + 1) % 24]) / 2
            for ahead in range(1, 5):
                row.busy_soon += busy[index, (now + ahead) % 24]
            for hour in range(24):
                row.busy_own_hours += busy[index, hour] * own_hours[hour]
