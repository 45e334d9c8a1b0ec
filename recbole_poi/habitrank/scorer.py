"""HabitRank as a scorer. Serving and evaluation both rank through it; docs/habitrank.md says how it works."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from recbole_poi.core.checkins import RECENT_HISTORY
from recbole_poi.core.ids import IdMap
from recbole_poi.core.scoring import EligiblePlaces, HistoryLimit, Lists, Queries, Scorer, best_pairs
from recbole_poi.habitrank.arrays import Candidates, QueryArrays
from recbole_poi.habitrank.city import City, point_at
from recbole_poi.habitrank.features import NAMES, crowd_reasons
from recbole_poi.habitrank.network import Networks
from recbole_poi.habitrank.threads import FEWEST_PIECES, city_threads, usual_threads

QUERIES_AT_ONCE = 16
_THREADS = usual_threads()
# The network learns from wherever people happened to be. Somebody who gives `near` wants a place close by, even in a
# city whose people roam.
_PULL, _WALK_KM = 1.4, 1.0
_ROUNDING = 1e-4  # of the largest score, by far more than a rough score is ever off
_KM_FROM_HERE = NAMES.index("km_from_last")


class Scored(NamedTuple):
    """Some queries' candidates."""

    queries: QueryArrays
    drawn: Candidates
    features: np.ndarray
    score: np.ndarray


@dataclass
class Shortlister:
    """Draws a few candidates for each query, and scores them."""

    city: City
    visited_candidates: int
    new_candidates: int

    def scored(
        self,
        queries: QueryArrays,
        k: int,
        eligible: EligiblePlaces,
        networks: Networks,
        task: str,
        threads: int,
        only_contenders: bool = False,
    ) -> Iterator[Scored]:
        """QUERIES_AT_ONCE queries at a time. Contenders are the best k, and any that are within rounding of them."""
        self.city.prepare(queries)
        rules = self.city.rules(queries, eligible, max(k, self.visited_candidates), max(k, self.new_candidates))
        head = "next_at_time" if queries.timed.any() else task
        network = networks.near if queries.is_near and networks.near else networks.usual

        def scores(layers: Callable[[np.ndarray, str], np.ndarray], features: np.ndarray) -> np.ndarray:
            found = layers(features, head)
            if queries.is_near:
                found -= _PULL * np.log1p(features[:, _KM_FROM_HERE] / _WALK_KM)
            return found

        def score(city: City, some: QueryArrays) -> Scored:
            drawn = city.draw(some, rules)
            features = city.describe(some, drawn, networks.counts_own_user)
            if only_contenders and len(features) > 2 * k * len(some.user):
                kept = _contenders(scores(network.rough_scores, features), drawn.start, k)
                drawn, features = drawn.take(kept), features.take(kept, axis=0)
            return Scored(some, drawn, features, scores(network.scores, features))

        pieces = queries.split(QUERIES_AT_ONCE)
        if len(pieces) < FEWEST_PIECES:
            yield from (score(self.city, some) for some in pieces)
        else:
            with city_threads(self.city, threads) as map_in_threads:
                yield from map_in_threads(score, pieces)


def _contenders(rough: np.ndarray, start: np.ndarray, k: int) -> np.ndarray:
    kept = np.ones(len(rough), bool)
    for first, stop in pairwise(start.tolist()):
        if stop - first > k:
            ordered = np.sort(rough[first:stop])
            slack = _ROUNDING * (1 + max(-float(ordered[0]), float(ordered[-1])))
            kept[first:stop] = rough[first:stop] >= ordered[-k] - slack
    return kept.nonzero()[0]


@dataclass
class HabitRankScorer(Scorer):
    name: str
    shortlister: Shortlister
    networks: Mapping[str, Networks]  # by task
    limit: HistoryLimit
    crowd_users: IdMap
    shown: np.ndarray  # by POI: anybody may be told of it

    def __post_init__(self) -> None:
        self.ranks_by_near = all(each.near for each in self.networks.values())
        self.steady_k = min(self.shortlister.visited_candidates, self.shortlister.new_candidates)

    def top_k(self, queries: Queries, k: int, eligible: EligiblePlaces) -> Lists:
        task = queries.task.name
        arrays = self._arrays(queries)
        if queries.near is not None and self.ranks_by_near:
            arrays = self._from_position(arrays, queries.near)
        pieces = self.shortlister.scored(arrays, k, eligible, self.networks[task], task, _THREADS, only_contenders=True)
        by_piece = [self._best(piece, k, task) for piece in pieces]
        if len(by_piece) == 1:
            return by_piece[0]
        return Lists(*(np.concatenate(parts) for parts in zip(*by_piece, strict=True)))

    def _arrays(self, queries: Queries) -> QueryArrays:
        history = self.limit.readable(queries)
        is_next = queries.task.has_target_time
        if is_next and not queries.new_only:
            history = history.tail(RECENT_HISTORY)
        return QueryArrays.of(self.crowd_users.numbers(queries.users), history, queries.time if is_next else None)

    def _from_position(self, queries: QueryArrays, near: tuple[float, float]) -> QueryArrays:
        here = point_at(np.array([near])).repeat(len(queries.user), axis=0)
        queries = self.shortlister.city.standing_at(queries, here)
        # Or moving the position about would find a hidden place, by where the scores jump.
        return queries._replace(doors=queries.doors * self.shown[queries.doors])

    def _best(self, scored: Scored, k: int, task: str) -> Lists:
        row, poi = scored.drawn.query, scored.drawn.poi
        lists, chosen = best_pairs(row, poi, scored.score, len(scored.queries.user), k)
        lists.reason[lists.poi > 0] = crowd_reasons(scored.features, task)[chosen]
        return lists
