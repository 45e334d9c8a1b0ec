"""Walks from a query's history through other people's check-ins. Each adds the POIs that it finds to a pool.

Every walk is capped, so its cost doesn't depend on the size of the data. No walk may tell of one person: it starts only
where `is_common` holds, and what it finds counts only where enough distinct people stand behind it.
"""

from typing import NamedTuple

import numpy as np

from recbole_poi.core.compiling import inlined, inner
from recbole_poi.core.privacy import MIN_VISITORS
from recbole_poi.core.times import HOUR
from recbole_poi.habitrank.arrays import CrowdArrays, POIArrays
from recbole_poi.habitrank.intrinsics import zeros
from recbole_poi.habitrank.loops import best, columns, unsigned

FEATURES = {
    "similar_users": {
        "alike": 0.01,
        "most_alike": 0.01,
        "alike_lately": 0.01,
        "alike_regulars": 0.01,
        "alike_in_rare": 0.001,
    },
    "crowd_moves": {
        "followed": 0.5,
        "followed_share": 0.01,
        "followed_soon": 0.01,
        "followed_by_alike": 0.01,
        "around_last": 0.01,
        "around_recent": 0.01,
        "around_next_door": 0.01,
        "around_favourites": 0.01,
    },
    "friends": {"friends": 1.0},
}
ROW = columns(FEATURES)

SEEDS = 64  # POIs of the history from which similar users are sought
_VISITORS = 256  # latest visitors read per POI
_PEERS = 80  # similar users that are followed, and friends
_PEER_POIS = 128  # latest POIs read per peer
_ARRIVALS = 256  # latest check-ins read at the last POI; a sixth of that at the others
_WINDOW = 3  # check-ins on either side that count as "around"
SOURCES = 4  # POIs of each kind from which the crowd's moves are followed
MOST_FOUND = 2 * _PEERS * _PEER_POIS + (_ARRIVALS + 3 * SOURCES * (_ARRIVALS // 6)) * 2 * _WINDOW

_OVERALL, _LATELY, _IN_RARE = range(3)
LAST, RECENT, NEXT_DOOR, FAVOURITE, _FOLLOWED = range(N_MOVES := 5)
_ANY, _REGULAR = range(2)


class Pool(NamedTuple):
    """The POIs found for one query, numbered from 1."""

    slot: np.ndarray  # [POIs]: each one's number, or 0
    likeness: np.ndarray  # [users, 3]: to the whole history, to its latest part, and to its least known places
    poi: np.ndarray  # poi[0] is how many there are
    features: np.ndarray
    peers: np.ndarray  # [pool, 2]: how many similar users have been there, and how many came back
    movers: np.ndarray  # [pool, N_MOVES, MIN_VISITORS]: the first distinct users behind each kind of move


def blank_pool(size: int) -> list[np.ndarray]:
    """The last four arrays of a pool. Each query leaves them blank again."""
    by_peers, by_moves = (size, 2), (size, N_MOVES, MIN_VISITORS)
    return [np.zeros(size, np.int32), np.zeros(size, ROW), np.zeros(by_peers, np.int32), np.zeros(by_moves, np.int32)]


@inner
def enter(slot: np.ndarray, pois: np.ndarray, poi: int) -> int:
    """A POI's number in the pool."""
    # Without a branch, around which numba would count references to both arrays.
    known = slot[unsigned(poi)]
    pois[0] += known == 0
    entry = unsigned(known + (known == 0) * pois[0])
    slot[unsigned(poi)] = entry
    pois[entry] = poi
    return entry


@inner
def is_common(crowd: CrowdArrays, catalogue: POIArrays, poi: int) -> bool:
    """Neither private, nor visited by so few others that it would single one out."""
    # Without a branch, as in `enter`.
    return (catalogue.private[poi] == 0) & (crowd.visitors[poi] - catalogue.marked[poi] >= MIN_VISITORS)


@inlined
def compare_users(
    crowd: CrowdArrays, catalogue: POIArrays, user: int, seeds: np.ndarray, lately: np.ndarray, pool: Pool
) -> np.ndarray:
    """The users who share one of the pool's `seeds` with the history. Fills in their likeness."""
    likeness = pool.likeness
    visitor_ids = crowd.visitor_ids
    met = np.empty(len(seeds) * _VISITORS + 1, np.int64)
    count = 0
    for seed in seeds:
        poi = pool.poi[seed]
        if not is_common(crowd, catalogue, poi):
            continue
        others = crowd.visitors[poi] - catalogue.marked[poi]
        rarity = (5.0 + others) ** -0.25
        each = 1 / others
        left = _VISITORS
        of_late = rarity * lately[seed]
        for index in range(crowd.visitors_start[poi + 1] - 1, crowd.visitors_start[poi] - 1, -1):
            other = unsigned(visitor_ids[unsigned(index)])
            if other != user:
                met[unsigned(count)] = other
                count += likeness[other, _OVERALL] == 0
                likeness[other, _OVERALL] += rarity
                likeness[other, _LATELY] += of_late
                likeness[other, _IN_RARE] += each
                left -= 1
                if not left:
                    break
    for other in met[:count]:
        breadth = np.sqrt(5.0 + crowd.visited_start[other + 1] - crowd.visited_start[other])
        likeness[other, _OVERALL] /= breadth
        likeness[other, _LATELY] /= breadth
        likeness[other, _IN_RARE] /= breadth**2
    return met[:count]


@inlined
def follow_similar_users(crowd: CrowdArrays, met: np.ndarray, pool: Pool) -> None:
    """Where the most similar users go, as shares of their likeness."""
    slot, likeness, pois, features, counts, _ = pool
    visited_pois, visit_counts = crowd.visited_pois, crowd.visit_counts
    scores = zeros(len(met), np.float32)
    for index, other in enumerate(met):
        scores[index] = likeness[other, _OVERALL] + likeness[other, _LATELY]
    peers = best(scores, _PEERS)
    total = total_sharp = total_lately = 1e-12
    for peer in peers:
        total += likeness[met[peer], _OVERALL]
        total_sharp += likeness[met[peer], _OVERALL] ** 4
        total_lately += likeness[met[peer], _LATELY] ** 2
    for peer in peers:
        other = met[peer]
        share = likeness[other, _OVERALL] / total
        sharp = likeness[other, _OVERALL] ** 4 / total_sharp
        recent = likeness[other, _LATELY] ** 2 / total_lately
        stop = crowd.visited_start[other + 1]
        rare = likeness[other, _IN_RARE]
        for index in range(max(crowd.visited_start[other], stop - _PEER_POIS), stop):
            entry = enter(slot, pois, visited_pois[unsigned(index)])
            visits = visit_counts[unsigned(index)]
            counts[entry, _ANY] += 1
            counts[entry, _REGULAR] += visits > 1
            row = features[entry]
            row.alike += share
            row.most_alike += sharp
            row.alike_lately += recent
            row.alike_in_rare += rare
            row.alike_regulars += share * (1 - 1 / visits)


@inner
def follow_moves(crowd: CrowdArrays, user: int, poi: int, kind: int, importance: float, pool: Pool) -> None:
    """Where others went just after, and around, their own visits to a POI."""
    slot, likeness, pois, features, _, movers = pool
    # Taken out first, or numba would count references to all the crowd's arrays.
    start, visitor, place, time, weights = crowd.start, crowd.user, crowd.poi, crowd.time, crowd.weight
    arrivals = crowd.arrivals[crowd.arrivals_start[poi] : crowd.arrivals_start[poi + 1]]
    visits = zeros(_ARRIVALS if kind == LAST else _ARRIVALS // 6, np.int64)
    count = 0
    total = 5.0
    total_alike = 0.1
    for index in range(len(arrivals) - 1, -1, -1):
        visit = arrivals[index]
        if visitor[visit] != user:
            visits[count] = visit
            count += 1
            total += weights[visit]
            total_alike += weights[visit] * likeness[visitor[visit], _LATELY] ** 2
            if count == len(visits):
                break
    for visit in visits[:count]:
        other = visitor[visit]
        weight = weights[visit]
        for near in range(max(start[other], visit - _WINDOW), min(start[other + 1], visit + _WINDOW + 1)):
            # A neighbour's moves to itself would be a revisit rate, which falls with each one-time visitor.
            if near == visit or (kind == NEXT_DOOR and place[unsigned(near)] == poi):
                continue
            entry = enter(slot, pois, place[unsigned(near)])
            _note_mover(movers, entry, kind, other)
            row = features[entry]
            hours = abs(time[unsigned(near)] - time[visit]) / HOUR
            share = importance * weight / total * (0.2 + 1 / (1 + hours / 12)) / abs(near - visit)
            if kind == RECENT:
                row.around_recent += share
            elif kind == NEXT_DOOR:
                row.around_next_door += share
            elif kind == FAVOURITE:
                row.around_favourites += share
            else:
                row.around_last += share
                if near == visit + 1:
                    _note_mover(movers, entry, _FOLLOWED, other)
                    row.followed += weight
                    row.followed_share += weight / total
                    row.followed_soon += weight / total / (1 + (hours / 3) ** 2)
                    row.followed_by_alike += weight * likeness[other, _LATELY] ** 2 / total_alike


@inner
def _note_mover(movers: np.ndarray, entry: int, kind: int, user: int) -> None:
    # Without a branch, as in `enter`.
    unplaced = True
    for place in range(MIN_VISITORS):
        known = movers[entry, kind, place]
        movers[entry, kind, place] = known + (unplaced & (known == 0)) * user
        unplaced &= (known != 0) & (known != user)


@inlined
def drop_what_few_support(pool: Pool) -> None:
    """Wipe each feature that under MIN_VISITORS people stand behind, and then the counts of those people."""
    _, _, pois, features, peers, movers = pool
    for entry in range(1, pois[0] + 1):
        row = features[entry]
        if peers[entry, _ANY] < MIN_VISITORS:
            row.alike = row.most_alike = row.alike_lately = row.alike_in_rare = 0
        if not movers[entry, _FOLLOWED, -1]:
            row.followed = row.followed_share = row.followed_soon = row.followed_by_alike = 0
        row.friends *= row.friends >= MIN_VISITORS
        row.alike_regulars *= peers[entry, _REGULAR] >= MIN_VISITORS
        row.around_last *= movers[entry, LAST, -1] > 0
        row.around_recent *= movers[entry, RECENT, -1] > 0
        row.around_next_door *= movers[entry, NEXT_DOOR, -1] > 0
        row.around_favourites *= movers[entry, FAVOURITE, -1] > 0
        peers[entry, _ANY] = peers[entry, _REGULAR] = 0
        for kind in range(N_MOVES):
            for place in range(MIN_VISITORS):
                movers[entry, kind, place] = 0


@inlined
def follow_friends(crowd: CrowdArrays, user: int, pool: Pool) -> None:
    for friend in crowd.friends[crowd.friends_start[user] : crowd.friends_start[user + 1]][:_PEERS]:
        stop = crowd.visited_start[friend + 1]
        for index in range(max(crowd.visited_start[friend], stop - _PEER_POIS), stop):
            pool.features[enter(pool.slot, pool.poi, crowd.visited_pois[index])].friends += 1
