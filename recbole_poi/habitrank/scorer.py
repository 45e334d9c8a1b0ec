"""HabitRank as a scorer. Serving and evaluation both rank through it; docs/habitrank.md says how it works."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from recbole_poi.core.checkins import RECENT_HISTORY, Checkins
from recbole_poi.core.ids import IdMap
from recbole_poi.core.scoring import EligiblePlaces, HistoryLimit, Lists, Queries, Scorer, best_pairs
from recbole_poi.habitrank.arrays import Candidates, QueryArrays
from recbole_poi.habitrank.city import City
from recbole_poi.habitrank.explainer import Explainer
from recbole_poi.habitrank.network import Network
from recbole_poi.habitrank.threads import FEWEST_PIECES, city_threads, usual_threads

QUERIES_AT_ONCE = 32
_THREADS = usual_threads()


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
        self, queries: QueryArrays, k: int, eligible: EligiblePlaces, network: Network, task: str, threads: int
    ) -> Iterator[Scored]:
        """QUERIES_AT_ONCE queries at a time."""
        self.city.prepare(queries)
        rules = self.city.rules(queries, eligible, max(k, self.visited_candidates), max(k, self.new_candidates))
        head = "next_at_time" if queries.timed.any() else task

        def score(city: City, some: QueryArrays) -> Scored:
            drawn = city.draw(some, rules)
            features = city.describe(some, drawn)
            return Scored(some, drawn, features, network.scores(features, head))

        pieces = queries.split(QUERIES_AT_ONCE)
        if len(pieces) < FEWEST_PIECES:
            yield from (score(self.city, some) for some in pieces)
        else:
            with city_threads(self.city, threads) as map_in_threads:
                yield from map_in_threads(score, pieces)


@dataclass
class HabitRankScorer(Scorer):
    name: str
    shortlister: Shortlister
    networks: Mapping[str, Network]  # by task
    limit: HistoryLimit
    crowd_users: IdMap
    explainer: Explainer

    def top_k(self, queries: Queries, k: int, eligible: EligiblePlaces) -> Lists:
        task = queries.task.name
        readable = self.limit.readable(queries)
        arrays = self._arrays(queries, readable)
        pieces = self.shortlister.scored(arrays, k, eligible, self.networks[task], task, _THREADS)
        by_piece = [self._best(piece, k, task) for piece in pieces]
        lists = Lists(*(np.concatenate(parts) for parts in zip(*by_piece, strict=True)))
        if readable is queries.history:
            return lists
        # "Not tried yet" must be true of the whole history, however little of it was scored.
        whole = self._arrays(queries, queries.history)
        return lists._replace(reason=self.explainer.of_lists(self.shortlister.city, whole, lists.poi, task))

    def _arrays(self, queries: Queries, history: Checkins) -> QueryArrays:
        is_next = queries.task.has_target_time
        if is_next and not queries.new_only:
            history = history.tail(RECENT_HISTORY)
        return QueryArrays.of(self.crowd_users.numbers(queries.users), history, queries.time if is_next else None)

    def _best(self, scored: Scored, k: int, task: str) -> Lists:
        row, poi = scored.drawn.query, scored.drawn.poi
        lists, chosen = best_pairs(row, poi, scored.score, len(scored.queries.user), k)
        reasons = self.explainer.reasons(scored.queries, row[chosen], poi[chosen], scored.features[chosen], task)
        lists.reason[lists.poi > 0] = reasons
        return lists
