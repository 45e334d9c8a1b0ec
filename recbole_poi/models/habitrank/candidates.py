"""Drawing a query's candidates: walks from its history through other people's check-ins gather a pool of POIs, and
a cheap score picks from it. Every walk is capped, so its cost doesn't depend on the size of the data.
"""

from typing import NamedTuple

import numpy as np

from recbole_poi.data.timelines import DAY, HOUR
from recbole_poi.models.habitrank.loops import best, columns, compiled, squared_km
from recbole_poi.models.habitrank.tables import Asked, Atlas, Crowd

# Group -> feature -> unit. The network sees log(1 + feature / unit).
FEATURES = {
    "similar_users": {
        "alike": 0.01,
        "most_alike": 0.01,
        "alike_lately": 0.01,
        "alike_regulars": 0.01,
        "alike_now": 0.003,
    },
    "crowd_moves": {
        "followed": 0.5,
        "followed_share": 0.01,
        "followed_soon": 0.01,
        "followed_by_alike": 0.01,
        "around_last": 0.01,
        "around_recent": 0.01,
    },
    "friends": {"friends": 1.0},
}
ROW = columns(FEATURES)

_SEEDS = 64  # POIs of the history from which similar users are sought
_GUESTS = 256  # latest visitors read per POI
_PEERS = 80  # similar users, and friends, that are kept
_HAUNTS = 128  # latest POIs read per peer
_ARRIVALS = 256  # latest check-ins read per POI
_RECENT = 4  # last check-ins from which the crowd's moves are followed
_WINDOW = 3  # check-ins on either side that count as "around"
_ANCHORS = 6  # favourite POIs whose neighbours join the pool
_WALKED = 2 * _PEERS * _HAUNTS + _RECENT * _ARRIVALS * 2 * _WINDOW


class Wanted(NamedTuple):
    if_visited: np.ndarray  # [POIs]: may be drawn if the history holds it
    if_unvisited: np.ndarray
    popular: np.ndarray  # POIs that join every pool
    visited: int  # how many to draw of each kind
    unvisited: int
    training: bool  # then a POI that only the query's own user will visit isn't known yet


class Drawn(NamedTuple):
    """Query q's candidates are `start[q]:start[q + 1]`: the visited, then the others, each kind best first."""

    start: np.ndarray
    poi: np.ndarray
    visited: np.ndarray
    rank: np.ndarray  # within its kind
    features: np.ndarray


def draw(asked: Asked, crowd: Crowd, atlas: Atlas, wanted: Wanted) -> Drawn:
    n_pois, longest = len(atlas.located), int((asked.stop - asked.start).max())
    room = len(asked.user) * min(n_pois, min(wanted.visited, longest) + wanted.unvisited)
    start = np.zeros(len(asked.user) + 1, np.int64)
    drawn = Drawn(start, np.empty(room, np.int64), np.empty(room, bool), np.empty(room, np.int64), np.empty(room, ROW))
    most = min(n_pois, longest + _WALKED + (_ANCHORS + _RECENT) * atlas.neighbours.shape[1] + len(wanted.popular)) + 2
    pool = _Pool(np.zeros(n_pois, np.int32), np.zeros(most, np.int64), np.zeros(most, ROW), np.zeros(1, ROW))
    n_users = len(crowd.start) - 1
    _draw(asked, crowd, atlas, wanted, pool, np.zeros((n_users, 2), np.float32), np.zeros(n_pois, np.int32), drawn)
    return Drawn(start, *(values[: start[-1]] for values in drawn[1:]))


class _Pool(NamedTuple):
    """One query's POIs so far, numbered from 1. `poi[0]` holds how many there are."""

    slot: np.ndarray  # [POIs]; 0 for those outside
    poi: np.ndarray
    features: np.ndarray
    blank: np.ndarray


@compiled
def _enter(slot: np.ndarray, pois: np.ndarray, poi: int) -> int:
    if not slot[poi]:
        pois[0] += 1
        slot[poi], pois[pois[0]] = pois[0], poi
    return slot[poi]


@compiled
def _draw(
    asked: Asked,
    crowd: Crowd,
    atlas: Atlas,
    wanted: Wanted,
    pool: _Pool,
    likeness: np.ndarray,
    own: np.ndarray,
    drawn: Drawn,
) -> None:
    slot, pois, features = pool.slot, pool.poi, pool.features
    for q in range(len(asked.user)):
        user, history = asked.user[q], asked.poi[asked.start[q] : asked.stop[q]]
        habit, lately = np.zeros(len(history) + 1, np.float32), np.zeros(len(history) + 1, np.float32)
        for age in range(len(history)):
            entry = _enter(slot, pois, history[-1 - age])
            habit[entry] += 0.1 + 10 / (10 + age)
            lately[entry] = max(lately[entry], 5 / (5 + age))
        n_visited = pois[0]
        favourites = best(habit, _SEEDS)
        for index in range(crowd.haunts_start[user], crowd.haunts_start[user + 1]):
            own[crowd.haunts[index]] = 1

        met = _compare_users(crowd, user, pois, favourites, lately, own, likeness)
        _follow_peers(crowd, met, likeness, asked.known_until[q], pool)
        _follow_moves(crowd, user, history, likeness, pool)
        _follow_friends(crowd, user, pool)
        anchors = np.empty(min(_ANCHORS, n_visited) + min(2, n_visited), np.int64)
        for index in range(len(anchors)):
            anchors[index] = pois[index + 1 if index < min(2, n_visited) else favourites[index - min(2, n_visited)]]
            for poi in atlas.neighbours[anchors[index]]:
                _enter(slot, pois, np.int64(poi))
        for poi in wanted.popular:
            _enter(slot, pois, poi)

        for entry in range(1, n_visited + 1):
            habit[entry] *= wanted.if_visited[pois[entry]]
        promise = _promise(crowd, atlas, wanted, pool, n_visited, anchors, own)
        end = drawn.start[q]
        for chosen in (best(habit, wanted.visited), best(promise, wanted.unvisited)):
            for rank, entry in enumerate(chosen):
                drawn.poi[end], drawn.visited[end], drawn.rank[end] = pois[entry], entry <= n_visited, rank
                drawn.features[end] = features[entry]
                end += 1
        drawn.start[q + 1] = end

        for entry in range(1, pois[0] + 1):
            slot[pois[entry]], features[entry] = 0, pool.blank[0]
        pois[0] = 0
        for other in met:
            likeness[other, 0] = likeness[other, 1] = 0
        for index in range(crowd.haunts_start[user], crowd.haunts_start[user + 1]):
            own[crowd.haunts[index]] = 0


@compiled
def _compare_users(
    crowd: Crowd,
    user: int,
    pois: np.ndarray,
    seeds: np.ndarray,
    lately: np.ndarray,
    own: np.ndarray,
    likeness: np.ndarray,
) -> np.ndarray:
    """The users who share a POI with the history. Fills their `likeness`: to all of it, and to its latest part."""
    met, count = np.empty(len(seeds) * _GUESTS, np.int64), 0
    for seed in seeds:
        poi = pois[seed]
        rarity = (5.0 + crowd.visitors[poi] - own[poi]) ** -0.25
        left = _GUESTS
        for index in range(crowd.guests_start[poi + 1] - 1, crowd.guests_start[poi] - 1, -1):
            other = crowd.guests[index]
            if other == user:
                continue
            if not likeness[other, 0]:
                met[count] = other
                count += 1
            likeness[other, 0] += rarity
            likeness[other, 1] += rarity * lately[seed]
            left -= 1
            if not left:
                break
    for other in met[:count]:
        breadth = np.sqrt(5.0 + crowd.haunts_start[other + 1] - crowd.haunts_start[other])
        likeness[other, 0] /= breadth
        likeness[other, 1] /= breadth
    return met[:count]


@compiled
def _follow_peers(crowd: Crowd, met: np.ndarray, likeness: np.ndarray, until: float, pool: _Pool) -> None:
    """Where the most similar users go, as shares of their weight."""
    slot, pois, features = pool.slot, pool.poi, pool.features
    scores = np.empty(len(met), np.float32)
    for index, other in enumerate(met):
        scores[index] = likeness[other, 0] + likeness[other, 1]
    peers = best(scores, _PEERS)
    total = total_sharp = total_lately = 1e-12
    for peer in peers:
        total += likeness[met[peer], 0]
        total_sharp += likeness[met[peer], 0] ** 4
        total_lately += likeness[met[peer], 1] ** 2
    for peer in peers:
        other = met[peer]
        share, sharp = likeness[other, 0] / total, likeness[other, 0] ** 4 / total_sharp
        recent = likeness[other, 1] ** 2 / total_lately
        stop = crowd.haunts_start[other + 1]
        for index in range(max(crowd.haunts_start[other], stop - _HAUNTS), stop):
            row = features[_enter(slot, pois, np.int64(crowd.haunts[index]))]
            row.alike += share
            row.most_alike += sharp
            row.alike_lately += recent
            row.alike_regulars += share * (1 - 1 / crowd.haunt_visits[index])
        first = crowd.start[other]
        known = first + np.searchsorted(crowd.time[first : crowd.start[other + 1]], until)
        for index in range(max(first, known - 10), known):
            entry = slot[crowd.poi[index]]
            if entry:
                features[entry].alike_now += (
                    recent * crowd.weight[index] / (1 + (until - crowd.time[index]) / (3 * DAY))
                )


@compiled
def _follow_moves(crowd: Crowd, user: int, history: np.ndarray, likeness: np.ndarray, pool: _Pool) -> None:
    """Where others went just after, and around, their own visits to the history's last POIs."""
    slot, pois, features = pool.slot, pool.poi, pool.features
    visits = np.empty(_ARRIVALS, np.int64)
    for age in range(min(_RECENT, len(history))):
        poi, count, total, total_alike = history[-1 - age], 0, 5.0, 0.1
        for index in range(crowd.arrivals_start[poi + 1] - 1, crowd.arrivals_start[poi] - 1, -1):
            visit = crowd.arrivals[index]
            if crowd.user[visit] != user:
                visits[count] = visit
                count += 1
                total += crowd.weight[visit]
                total_alike += crowd.weight[visit] * likeness[crowd.user[visit], 1] ** 2
                if count == (_ARRIVALS // 4 if age else _ARRIVALS):
                    break
        for visit in visits[:count]:
            other, weight = crowd.user[visit], crowd.weight[visit]
            for near in range(
                max(crowd.start[other], visit - _WINDOW), min(crowd.start[other + 1], visit + _WINDOW + 1)
            ):
                if near == visit:
                    continue
                row = features[_enter(slot, pois, np.int64(crowd.poi[near]))]
                hours = abs(crowd.time[near] - crowd.time[visit]) / HOUR
                share = weight / total * (0.2 + 1 / (1 + hours / 12)) / abs(near - visit)
                if age:
                    row.around_recent += share / age
                    continue
                row.around_last += share
                if near == visit + 1:
                    row.followed += weight
                    row.followed_share += weight / total
                    row.followed_soon += weight / total / (1 + (hours / 3) ** 2)
                    row.followed_by_alike += weight * likeness[other, 1] ** 2 / total_alike


@compiled
def _follow_friends(crowd: Crowd, user: int, pool: _Pool) -> None:
    for friend in crowd.friends[crowd.friends_start[user] : crowd.friends_start[user + 1]][:_PEERS]:
        stop = crowd.haunts_start[friend + 1]
        for index in range(max(crowd.haunts_start[friend], stop - _HAUNTS), stop if friend != user else 0):
            pool.features[_enter(pool.slot, pool.poi, np.int64(crowd.haunts[index]))].friends += 1


@compiled
def _promise(
    crowd: Crowd, atlas: Atlas, wanted: Wanted, pool: _Pool, n_visited: int, anchors: np.ndarray, own: np.ndarray
) -> np.ndarray:
    """The cheap score of the pool's unvisited POIs: the crowd's interest times nearness. 0 for the ineligible."""
    promise = np.zeros(pool.poi[0] + 1, np.float32)
    point, located = atlas.point, atlas.located
    for entry in range(n_visited + 1, len(promise)):
        poi, row = pool.poi[entry], pool.features[entry]
        visitors = crowd.visitors[poi] - own[poi]
        if not wanted.if_unvisited[poi] or (wanted.training and not visitors):
            continue
        nearness = 0.0
        for index, anchor in enumerate(anchors):
            nearness += (1 if index else 3) / (0.1 + np.sqrt(squared_km(point, located, anchor, poi)))
        interest = 0.003 * np.sqrt(1.0 + visitors) + row.alike + row.alike_lately + 0.03 * row.friends
        promise[entry] = (interest + 2 * row.around_last + row.around_recent) * np.sqrt(nearness)
    return promise
