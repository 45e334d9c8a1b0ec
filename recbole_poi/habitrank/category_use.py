"""A category, described by how the crowd uses it: its hours, how often people return, and what it follows.

No name is read, so weights that were learnt in one city serve another's categories. The same tallies over all
categories describe the crowd itself.
"""

import numpy as np

from recbole_poi.core.checkins import distinct, offsets_of, row_spans
from recbole_poi.core.compiling import inlined, inner
from recbole_poi.core.privacy import MIN_VISITORS
from recbole_poi.core.times import DAY, HOUR
from recbole_poi.habitrank.arrays import CrowdArrays, POIArrays, QueryArrays
from recbole_poi.habitrank.calendar import at_weekend
from recbole_poi.habitrank.intrinsics import zeros
from recbole_poi.habitrank.loops import columns, compiled, first_visits

FEATURES = {
    "category": {
        "kind_busy_now": 0.5,
        "kind_busy_soon": 0.5,
        "kind_busy_today": 0.5,
        "kind_returns": 0.1,
        "kind_variety": 0.3,
        "kind_crowd_share": 0.003,
        "kind_draw": 0.5,
        "kind_follows": 0.5,
        "last_kind_returns": 0.1,
        "last_kind_moves_on": 0.3,
    },
    "hours": {"crowd_awake_now": 0.03, "crowd_awake_soon": 0.05},
    "context": {"crowd_returns": 0.1, "crowd_stays": 0.01, "crowd_size": 10.0, "own_rare": 0.1, "own_visitors": 0.5},
}
ROW = columns(FEATURES)

# The columns of a tally, after its 24 hours. Row 0 tallies all check-ins, whatever their category.
_WEIGHT, _WEEKEND, _MOVED_ON, _STAYED, _PEOPLE, _PAIRS, _RETURNED, _PLACES, _WIDTH = range(24, 33)
_PRIOR = 10.0  # check-ins like the crowd's as a whole, added to each category's own
_TASTE_FROM = 200  # latest check-ins


def with_category_use(crowd: CrowdArrays, category: np.ndarray, n_categories: int) -> CrowdArrays:
    tally = np.zeros((n_categories, _WIDTH))
    _tally(crowd, category, 1, len(crowd.start) - 1, np.arange(n_categories, dtype=np.int32), 1.0, tally)
    tally[:, _PLACES] = np.bincount(category[crowd.visitors > 0], minlength=n_categories)
    tally[0, _PLACES] = np.count_nonzero(crowd.visitors)
    pieces = [
        _moves(crowd, category, n_categories, slice(crowd.start[first], crowd.start[stop]))
        for first, stop in row_spans(crowd.start)
    ]
    keys, weights, movers = map(np.concatenate, zip(*pieces, strict=True))
    moves, which = np.unique(keys, return_inverse=True)
    tallies = np.column_stack([np.bincount(which, weights), np.bincount(which, movers)]).astype(float)
    source, target = np.divmod(moves, n_categories)
    start = offsets_of(source, n_categories)
    return crowd._replace(kind_tally=tally, kind_moves_start=start, kind_moves=target, kind_move_tally=tallies)


def _moves(crowd: CrowdArrays, category: np.ndarray, n_categories: int, span: slice) -> tuple[np.ndarray, ...]:
    """Among some users' check-ins: the keys of the pairs of categories, and each pair's weight and people."""
    kind, user, n_users = category[crowd.poi[span]], crowd.user[span], len(crowd.start)
    moved = (user[1:] == user[:-1]) & (kind[1:] > 0) & (kind[:-1] > 0)
    move = kind[:-1][moved] * n_categories + kind[1:][moved]
    moves, movers = distinct(distinct(move * n_users + user[1:][moved])[0] // n_users)
    return moves, np.bincount(moves.searchsorted(move), crowd.weight[span][1:][moved], len(moves)), movers


@compiled
def _tally(
    crowd: CrowdArrays, category: np.ndarray, first: int, stop: int, row_of: np.ndarray, sign: float, tally: np.ndarray
) -> None:
    """Add or take away the users `first:stop`, in row 0 and in each row that `row_of` gives a category."""
    counted = zeros(len(tally), np.int64)
    for user in range(first, stop):
        for step in range(crowd.start[user], crowd.start[user + 1]):
            weight = sign * crowd.weight[step]
            moved_on = step + 1 < crowd.start[user + 1] and crowd.time[step + 1] - crowd.time[step] < 4 * HOUR
            stayed = step > crowd.start[user] and crowd.poi[step - 1] == crowd.poi[step]
            for row in _rows(row_of[category[crowd.poi[step]]]):
                tally[row, crowd.hour[step]] += weight
                tally[row, _WEIGHT] += weight
                tally[row, _WEEKEND] += weight * crowd.weekend[step]
                tally[row, _MOVED_ON] += weight * moved_on
                tally[row, _STAYED] += weight * stayed
        for pair in range(crowd.visited_start[user], crowd.visited_start[user + 1]):
            for row in _rows(row_of[category[crowd.visited_pois[pair]]]):
                tally[row, _PEOPLE] += sign * (counted[row] != user)
                tally[row, _PAIRS] += sign
                tally[row, _RETURNED] += sign * (crowd.visit_counts[pair] > 1)
                tally[row, _PLACES] += sign * (crowd.visitors[crowd.visited_pois[pair]] == 1)
                counted[row] = user


@inner
def _rows(own: int) -> range:
    """0, and then `own` if that is another."""
    return range(0, own + 1, max(1, own))


@inlined
def describe(
    queries: QueryArrays,
    crowd: CrowdArrays,
    catalogue: POIArrays,
    start: np.ndarray,
    pois: np.ndarray,
    rows: np.ndarray,
) -> None:
    category = catalogue.category
    row_of = zeros(len(crowd.kind_tally), np.int32)
    for q in range(len(queries.user)):
        user = queries.user[q]
        end = queries.stop[q] - 1
        last = category[queries.poi[end]]
        clock = queries.clock[end] + queries.now[q] - queries.time[end]
        kinds = zeros(start[q + 1] - start[q] + 2, np.int64)
        count = 1
        for index in range(start[q], start[q + 1] + 1):
            kind = category[pois[index]] if index < start[q + 1] else last
            if kind and not row_of[kind]:
                kinds[count] = kind
                row_of[kind] = count
                count += 1
        tally = zeros((count, _WIDTH), np.float64)
        for row in range(count):
            for column in range(_WIDTH):
                tally[row, column] = crowd.kind_tally[kinds[row], column]
        _tally(crowd, category, user, user + 1, row_of, -1.0, tally)  # the query's own user is no part of the crowd
        described = zeros(count, rows.dtype)
        if tally[0, _PEOPLE] >= MIN_VISITORS:
            _describe_kinds(tally, row_of[last], clock, described)
            _describe_taste(crowd, catalogue, user, queries.poi[queries.start[q] : end + 1][-_TASTE_FROM:], described)
            if last and tally[row_of[last], _PEOPLE] >= MIN_VISITORS:
                _describe_moves(crowd, category, user, last, row_of, tally, described)
        for index in range(start[q], start[q + 1]):
            rows[index] = described[row_of[category[pois[index]]]]
        for kind in kinds[:count]:
            row_of[kind] = 0


@inlined
def _describe_kinds(tally: np.ndarray, last: int, clock: float, described: np.ndarray) -> None:
    hour = int(clock % DAY // HOUR) % 24
    weekend = at_weekend(clock)
    usual = zeros(3, np.float64)
    for row, each in enumerate(described):
        own = tally[row]
        now = own[hour] + (own[(hour + 23) % 24] + own[(hour + 1) % 24]) / 2
        soon = own[(hour + 1) % 24] + own[(hour + 2) % 24] + own[(hour + 3) % 24] + own[(hour + 4) % 24]
        today = own[_WEEKEND] if weekend else own[_WEIGHT] - own[_WEEKEND]
        if not row:
            for index, weight in enumerate((now, soon, today)):
                usual[index] = (weight + 0.1) / own[_WEIGHT]
        elif own[_PEOPLE] >= MIN_VISITORS:
            each.kind_busy_now = (now / usual[0] + _PRIOR) / (own[_WEIGHT] + _PRIOR)
            each.kind_busy_soon = (soon / usual[1] + _PRIOR) / (own[_WEIGHT] + _PRIOR)
            each.kind_busy_today = (today / usual[2] + _PRIOR) / (own[_WEIGHT] + _PRIOR)
            each.kind_returns = _shrunk(tally, row, _RETURNED, _PAIRS)
            each.kind_variety = _shrunk(tally, row, _PAIRS, _PEOPLE, 0.0) - 1
            each.kind_draw = _shrunk(tally, row, _PAIRS, _PLACES, 3.0) * tally[0, _PLACES] / tally[0, _PAIRS]
            each.kind_crowd_share = own[_PAIRS] / tally[0, _PAIRS]
        each.crowd_awake_now = usual[0]
        each.crowd_awake_soon = usual[1]
        each.crowd_returns = _shrunk(tally, 0, _RETURNED, _PAIRS)
        each.crowd_stays = _shrunk(tally, 0, _STAYED, _WEIGHT)
        each.crowd_size = tally[0, _PEOPLE]
        if last and tally[last, _PEOPLE] >= MIN_VISITORS:
            each.last_kind_returns = _shrunk(tally, last, _RETURNED, _PAIRS)
            each.last_kind_moves_on = _shrunk(tally, last, _MOVED_ON, _WEIGHT)


@inlined
def _describe_taste(crowd: CrowdArrays, catalogue: POIArrays, user: int, history: np.ndarray, rows: np.ndarray) -> None:
    """How well known the history's places are, which is the measure of a candidate's visitors in a city of any size."""
    own = crowd.visited_pois[crowd.visited_start[user] : crowd.visited_start[user + 1]]
    marked = catalogue.marked
    for poi in own:
        marked[poi] = True
    places = 1.0
    rare = 0.0
    known = 0.0
    for step, novel in enumerate(first_visits(history, catalogue.slot)):
        visitors = crowd.visitors[history[step]] - marked[history[step]]
        places += novel
        rare += novel * (visitors < MIN_VISITORS)
        known += novel * (visitors >= MIN_VISITORS) * np.log(1.0 + visitors)
    for poi in own:
        marked[poi] = False
    for row in rows:
        row.own_rare = rare / places
        row.own_visitors = known / places


@inner
def _shrunk(tally: np.ndarray, row: int, part: int, whole: int, prior: float = _PRIOR) -> float:
    return (tally[row, part] + prior * tally[0, part] / tally[0, whole]) / (tally[row, whole] + prior)


@inlined
def _describe_moves(
    crowd: CrowdArrays,
    category: np.ndarray,
    user: int,
    last: int,
    row_of: np.ndarray,
    tally: np.ndarray,
    rows: np.ndarray,
) -> None:
    """How many times more often each category follows the last one than chance would have it."""
    own = zeros(len(tally), np.float64)
    for step in range(crowd.start[user] + 1, crowd.start[user + 1]):
        if category[crowd.poi[step - 1]] == last:
            own[row_of[category[crowd.poi[step]]]] += crowd.weight[step]
    seen = zeros(len(tally), np.float64)
    for move in range(crowd.kind_moves_start[last], crowd.kind_moves_start[last + 1]):
        row = row_of[crowd.kind_moves[move]]
        if crowd.kind_move_tally[move, 1] - (own[row] > 0) >= MIN_VISITORS:
            seen[row] = crowd.kind_move_tally[move, 0] - own[row]
    for row in range(1, len(tally)):
        if tally[row, _PEOPLE] >= MIN_VISITORS:
            expected = tally[row_of[last], _WEIGHT] * tally[row, _WEIGHT] / tally[0, _WEIGHT]
            rows[row].kind_follows = (seen[row] + 3) / (expected + 3)
