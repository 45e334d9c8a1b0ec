"""Drawing candidates: the history, the walks, and nearby and popular POIs make a pool, and a cheap score picks."""

import numpy as np

from recbole_poi.core.compiling import inlined
from recbole_poi.habitrank import near, walks
from recbole_poi.habitrank.arrays import CandidateRules, Candidates, CrowdArrays, POIArrays, QueryArrays
from recbole_poi.habitrank.intrinsics import zeros
from recbole_poi.habitrank.loops import best, compiled, squared_km, unsigned
from recbole_poi.habitrank.walks import SOURCES, Pool, enter

ANCHORS = 8  # the last two POIs and the favourites, whose neighbours join the pool


@compiled
def draw(
    queries: QueryArrays,
    crowd: CrowdArrays,
    catalogue: POIArrays,
    rules: CandidateRules,
    pool: Pool,
    blank: np.ndarray,
    drawn: Candidates,
) -> None:
    slot, likeness, pois, features, _, _ = pool
    own = catalogue.marked  # where the query's user is among the training visitors
    for q in range(len(queries.user)):
        user = queries.user[q]
        span = slice(queries.start[q], queries.stop[q])
        history = queries.poi[span]
        visited_pois = crowd.visited_pois[crowd.visited_start[user] : crowd.visited_start[user + 1]]
        for poi in visited_pois:
            own[poi] = True
        habit = zeros(len(history) + 1, np.float32)
        lately = zeros(len(history) + 1, np.float32)
        for age in range(len(history)):
            entry = enter(slot, pois, history[-1 - age])
            habit[entry] += 0.1 + 10 / (10 + age)
            lately[entry] = max(lately[entry], 5 / (5 + age))
        n_visited = pois[0]
        favourites = best(habit, walks.SEEDS)

        anchors = zeros(min(ANCHORS, 2 + n_visited), np.int32)
        for index in range(len(anchors)):
            anchors[index] = pois[min(index + 1, n_visited) if index < 2 else favourites[index - 2]]
            for poi in catalogue.neighbours[catalogue.neighbours_row[anchors[index]]]:
                enter(slot, pois, poi)
        if len(queries.here):
            for poi in queries.doors[q]:
                enter(slot, pois, poi)
        left = rules.n_popular
        for poi in rules.popular:
            left -= enter(slot, pois, poi) > n_visited
            if not left:
                break
        n_plain = pois[0]  # found without following anybody

        met = walks.compare_users(crowd, catalogue, user, favourites, lately, pool)
        walks.follow_similar_users(crowd, met, pool)
        if len(queries.here):
            near.follow_moves(queries, q, crowd, catalogue, pool)
        else:
            doors = _next_door(crowd, catalogue, rules, history[-1], n_visited)
            _follow_all_moves(crowd, catalogue, user, history, favourites, doors, pool)
        walks.follow_friends(crowd, user, pool)
        walks.drop_what_few_support(pool)

        for entry in range(1, n_visited + 1):
            habit[entry] *= rules.if_visited[pois[entry]] and pois[entry] > 0
        priority = _priority(crowd, catalogue, rules, pool, n_visited, n_plain, anchors, queries.here[q : q + 1])
        end = drawn.start[q]
        for chosen in (best(habit, rules.visited), best(priority, rules.unvisited)):
            for rank, entry in enumerate(chosen):
                drawn.poi[end] = pois[entry]
                drawn.visited[end] = entry <= n_visited
                drawn.rank[end] = rank
                drawn.features[end] = features[entry]
                end += 1
        drawn.start[q + 1] = end

        # Only what was touched is wiped, which keeps the cost apart from the catalogue's size.
        for entry in range(1, pois[0] + 1):
            slot[unsigned(pois[entry])] = 0
            features[entry] = blank[0]
        pois[0] = 0
        for other in met:
            likeness[other, 0] = likeness[other, 1] = likeness[other, 2] = 0
        for poi in visited_pois:
            own[poi] = False


@inlined
def _next_door(
    crowd: CrowdArrays, catalogue: POIArrays, rules: CandidateRules, last: int, n_visited: int
) -> np.ndarray:
    """The last POI's nearest neighbours, the first of which is itself."""
    doors = zeros(1 + SOURCES, np.int32)
    found = 0
    for poi in catalogue.neighbours[catalogue.neighbours_row[last]]:
        lies_ahead = catalogue.marked[poi] and crowd.visitors[poi] == 1 and catalogue.slot[poi] > n_visited
        if found < len(doors) and not (rules.training and lies_ahead):
            doors[found] = poi
            found += 1
    return doors[1:]


@inlined
def _follow_all_moves(
    crowd: CrowdArrays,
    catalogue: POIArrays,
    user: int,
    history: np.ndarray,
    favourites: np.ndarray,
    doors: np.ndarray,
    pool: Pool,
) -> None:
    last = history[-1]
    for index, door in enumerate(doors):
        recent = history[-1 - index] if index < len(history) else np.int32(0)
        favourite = pool.poi[favourites[index]] if index < len(favourites) else np.int32(0)
        for poi, kind, importance in (
            (recent, walks.RECENT if index else walks.LAST, 1 / max(1, index)),
            (door, walks.NEXT_DOOR, (door != last) / (1 + squared_km(catalogue.point, last, door) / 0.04)),
            (favourite, walks.FAVOURITE, 1.0),
        ):
            if walks.is_common(crowd, catalogue, poi):
                walks.follow_moves(crowd, user, poi, kind, importance, pool)


@inlined
def _priority(
    crowd: CrowdArrays,
    catalogue: POIArrays,
    rules: CandidateRules,
    pool: Pool,
    n_visited: int,
    n_plain: int,
    anchors: np.ndarray,
    here: np.ndarray,
) -> np.ndarray:
    """The cheap score of the pool's unvisited POIs: the crowd's interest times nearness. 0 for the ineligible."""
    pois, features = pool.poi, pool.features
    point, marked, all_visitors = catalogue.point, catalogue.marked, crowd.visitors
    eligible = rules.if_unvisited
    priority = zeros(pois[0] + 1, np.float32)
    for entry in range(n_visited + 1, len(priority)):
        poi = unsigned(pois[entry])
        row = features[entry]
        visitors = all_visitors[poi] - marked[poi]
        people = row.alike + row.alike_lately + 0.03 * row.friends
        moves = 2 * row.around_last + row.around_recent + 0.3 * (row.around_next_door + row.around_favourites)
        # Merely being drawn would tell that somebody's walk led here.
        unsupported = entry > n_plain and people + moves == 0
        if unsupported or not eligible[poi] or (rules.training and not visitors):
            continue
        if len(here):
            km = 0.2 + near.km_from(here, 0, point, pois[entry])
            pull = np.float32(1 / (km * np.sqrt(km)))
        else:
            nearness = np.float32(0)
            for index in range(len(anchors)):
                from_anchor = np.sqrt(np.float32(squared_km(point, anchors[index], pois[entry])))
                nearness += np.float32(1 if index else 3) / (np.float32(0.1) + from_anchor)
            pull = np.sqrt(nearness)
        priority[entry] = (0.003 * np.sqrt(1.0 + visitors) + people + moves) * pull
    return priority
