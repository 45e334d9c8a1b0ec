"""How a candidate's category figures in the history."""

import numpy as np

from recbole_poi.core.compiling import inlined
from recbole_poi.habitrank.arrays import POIArrays, QueryArrays
from recbole_poi.habitrank.calendar import day_of, hours_apart
from recbole_poi.habitrank.intrinsics import zeros
from recbole_poi.habitrank.loops import DEPTH, bell, columns, first_visits

FEATURES = {
    "category": {
        "kind_share": 0.01,
        "kind_tried": 0.01,
        "kind_lately": 0.1,
        "kind_at_hour": 0.03,
        "kind_after_hour": 0.03,
        "kind_after_kind": 0.03,
        "kind_today": 1.0,
        "kind_of_last": 1.0,
    }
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
    category = catalogue.category
    slot = catalogue.slot
    tally = zeros(catalogue.n_categories + 1, rows.dtype)  # the last stays blank
    for q in range(len(queries.user)):
        span = slice(max(queries.start[q], queries.stop[q] - DEPTH), queries.stop[q])
        now = queries.now[q]
        history, time, clock = queries.poi[span], queries.time[span], queries.clock[span]
        last = category[history[-1]]
        clock_now = clock[-1] + now - time[-1]
        all_tried = all_at_hour = all_after_hour = all_after_kind = 1.0
        for step, novel in enumerate(first_visits(history, slot)):
            at_hour = bell(hours_apart(clock[step], clock_now) / 2) * (time[step] < now)
            after_hour = bell(hours_apart(clock[step - 1], clock[-1]) / 2.5) * (step > 0)
            after_kind = step > 0 and category[history[step - 1]] == last
            kind = tally[category[history[step]]]
            kind.kind_share += 1 / (len(history) + 1)
            kind.kind_lately += bell((len(history) - 1 - step) / 10)
            kind.kind_today += day_of(clock[step]) == day_of(clock_now)
            kind.kind_tried += novel
            all_tried += novel
            kind.kind_at_hour += at_hour
            all_at_hour += at_hour
            kind.kind_after_hour += after_hour
            all_after_hour += after_hour
            kind.kind_after_kind += after_kind
            all_after_kind += after_kind
        tally[last].kind_of_last = 1
        for index in range(start[q], start[q + 1]):
            if category[pois[index]]:
                rows[index] = tally[category[pois[index]]]
                rows[index].kind_tried /= all_tried
                rows[index].kind_at_hour /= all_at_hour
                rows[index].kind_after_hour /= all_after_hour
                rows[index].kind_after_kind /= all_after_kind
        for poi in history:
            tally[category[poi]] = tally[-1]
