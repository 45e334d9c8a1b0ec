"""Who answers: the model's scorer, then the ones that only count. The first that can answer a query does."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from recbole_poi.core.checkins import Crowd, distinct, expand_ranges, padded, pair_keys
from recbole_poi.core.places import haversine_km
from recbole_poi.core.privacy import MIN_VISITORS
from recbole_poi.core.scoring import (
    EligiblePlaces,
    HistoryLimit,
    Lists,
    MostVisited,
    Queries,
    Scorer,
    best_pairs,
    best_places,
)
from recbole_poi.core.times import DAY, HOUR
from recbole_poi.serving.eligibility import Catalogue

_ANY_HOUR = 0.1  # what a visitor at another hour counts for
_HALF_AT_KM = 0.5
_BUSY_SHARE = 0.2  # of a place's day, in three hours of it, where an even spread would give an eighth


def in_turn(chain: Sequence[Scorer], queries: Queries) -> Iterator[tuple[Scorer, np.ndarray]]:
    """Each scorer that answers any of the queries, with their rows."""
    left = np.arange(len(queries))
    for scorer in chain:
        if not len(left):
            return
        can_answer = scorer.can_answer(queries.take(left))
        if can_answer.any():
            yield scorer, left[can_answer]
        left = left[~can_answer]


class CrowdCounts:
    """What the counting scorers know of a crowd."""

    def __init__(self, crowd: Crowd) -> None:
        self.crowd = crowd
        visited = np.concatenate([some.visits().poi for some in crowd.checkins.pieces()])
        self._most_visited = MostVisited(np.bincount(visited, minlength=1).astype(np.int32))
        self.visitors = self._most_visited.visitors  # by place, up to the last that has one
        is_common = self.visitors >= MIN_VISITORS
        self._hours_row = np.append(is_common.cumsum() * is_common, 0).astype(np.int32)  # row 0 is for all the others

    def most_visited(self, n_places: int) -> MostVisited:
        """Of a catalogue that may have grown since it was last asked for."""
        self._most_visited = self._most_visited.widened(n_places)
        return self._most_visited

    def at_hour(self, pois: np.ndarray, local_time: float | None) -> np.ndarray:
        if local_time is None:
            return np.zeros(pois.shape, int)
        return self.by_hour[int(local_time % DAY // HOUR), self._hours_row.take(pois, mode="clip")]

    def is_busy(self, pois: np.ndarray, local_time: np.ndarray) -> np.ndarray:
        """For each pair of a place and a time: whether much of its day's business is done around then."""
        return self.busy_hours[(local_time % DAY // HOUR).astype(int), self._hours_row.take(pois, mode="clip")]

    @cached_property
    def busy_hours(self) -> np.ndarray:
        """[24, rows]. It must hold of the check-ins, and also of the visitors, so that no regular decides it."""
        n_rows = self.by_hour.shape[1]
        checkins = np.zeros((24, n_rows), np.int32)
        for some in self.crowd.checkins.pieces():
            hours = (some.local_time // HOUR % 24).astype(np.int64)
            cells, counts = distinct(hours * n_rows + self._hours_row[some.poi])
            checkins.ravel()[cells] += counts.astype(np.int32)
        fewest_checkins = _BUSY_SHARE * checkins.sum(axis=0)
        fewest_visitors = _BUSY_SHARE * np.append(1, self.visitors[self.visitors >= MIN_VISITORS])
        around = (checkins[hour - 1] + checkins[hour] + checkins[(hour + 1) % 24] for hour in range(24))
        by_checkins = np.array([counts >= fewest_checkins for counts in around])
        return by_checkins & (self.by_hour >= fewest_visitors)

    @cached_property
    def by_hour(self) -> np.ndarray:
        """[24, rows]: distinct visitors in that hour, the one before and the one after; 0 where they are too few."""
        visitors = np.zeros((24, self._hours_row.max() + 1), np.int32)
        for some in self.crowd.checkins.pieces():
            hour = (some.local_time // HOUR % 24).astype(np.int64)
            keys = np.sort(pair_keys(some.row, self._hours_row[some.poi]) * 32 + hour)
            first = np.flatnonzero(np.diff(keys // 32, prepend=-1))
            # For each user and place, a bit for each hour of a visit.
            hours = np.bitwise_or.reduceat(1 << keys % 32, first)
            rows = keys[first] // 32 % 2**32
            for middle, counts in enumerate(visitors):
                around = sum(1 << (middle + step) % 24 for step in (-1, 0, 1))
                counts += np.bincount(rows[hours & around > 0], minlength=len(counts))
        visitors[:, 0] = 0
        return visitors * (visitors >= MIN_VISITORS)


class Visitors(Scorer):
    """Places by their distinct visitors. It answers anybody, and gives the lists of the model of that name."""

    steady_k = math.inf

    def __init__(self, counts: CrowdCounts, n_places: int, limit: HistoryLimit, name: str = "") -> None:
        self.name = name or type(self).__name__
        self._counts, self._limit = counts, limit
        self._most_visited = counts.most_visited(n_places)
        self._visitors = self._most_visited.visitors

    def can_answer(self, queries: Queries) -> np.ndarray:
        return np.ones(len(queries), bool)

    def top_k(self, queries: Queries, k: int, eligible: EligiblePlaces) -> Lists:
        """The best are among the history's own places, and the first k that it lacks."""
        history = self._limit.readable(queries)
        visits = history.visits()
        reach = k + np.bincount(visits.row, minlength=len(queries))
        popular = self._most_visited.first(int(reach.max()), eligible)
        row, rank = expand_ranges(np.zeros_like(reach), reach.clip(max=len(popular)))
        is_new = ~history.holds(row, popular[rank])
        is_own = eligible.if_visited[visits.poi]
        row = np.append(visits.row[is_own], row[is_new])
        poi = np.append(visits.poi[is_own], popular[rank[is_new]])
        own_visits = padded(visits.times[is_own], len(poi))
        return best_pairs(row, poi, self._score(poi, own_visits), len(queries), k)[0]

    def _score(self, pois: np.ndarray, own_visits: np.ndarray) -> np.ndarray:
        return self._visitors[pois]


class OwnVisits(Visitors):
    """The history by visit count. Ties, and all other places, go as in Visitors."""

    def can_answer(self, queries: Queries) -> np.ndarray:
        return queries.history.lengths > 0

    def _score(self, pois: np.ndarray, own_visits: np.ndarray) -> np.ndarray:
        return own_visits + self._visitors[pois] / len(self._counts.crowd.users)


class Popularity(Scorer):
    """What is popular near somebody at that hour, if either is known. It is for those without a history."""

    name = "Popularity"
    ranks_by_near = True
    steady_k = math.inf

    def __init__(self, counts: CrowdCounts, catalogue: Catalogue) -> None:
        self._counts = counts
        self._coordinates = catalogue.places.coordinates
        self._visitors = counts.most_visited(len(catalogue.places)).visitors

    def can_answer(self, queries: Queries) -> np.ndarray:
        return (queries.history.lengths == 0) & (queries.local_time is not None or queries.near is not None)

    def top_k(self, queries: Queries, k: int, eligible: EligiblePlaces) -> Lists:
        pois = np.flatnonzero(eligible.if_unvisited)
        # With one more visitor each, places that have none still go by distance.
        scores = self._counts.at_hour(pois, queries.local_time) + _ANY_HOUR * (self._visitors[pois] + 1)
        if queries.near is not None:
            scores /= 1 + haversine_km(self._coordinates[pois], np.array(queries.near)) / _HALF_AT_KM
        best = best_places(pois, scores, k)
        return Lists(*(values.repeat(len(queries), axis=0) for values in best))
