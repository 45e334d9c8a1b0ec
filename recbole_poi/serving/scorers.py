"""Who answers: the model's scorer, then the ones that only count. The first that can answer a query does."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from recbole_poi.core.checkins import Crowd, VisitCounts, expand_ranges, padded, pair_keys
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
_CHECKINS_AT_ONCE = 500_000
_SAME_CATEGORY, _NEXT_DOOR = 1.0, 0.1  # in a likeness, beside the cosine of the visitors, which is at most 1
_NEXT_DOOR_KM, _ELSEWHERE_KM = 1.0, 25.0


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
        self.visitors = np.bincount(crowd.checkins.visits().poi, minlength=1)  # by place, up to the last that has one
        is_common = self.visitors >= MIN_VISITORS
        self._hours_row = np.append(is_common.cumsum() * is_common, 0)  # row 0 is for all the others

    def at_hour(self, pois: np.ndarray, local_time: float | None) -> np.ndarray:
        if local_time is None:
            return np.zeros(pois.shape, int)
        return self.by_hour[int(local_time % DAY // HOUR), self._hours_row.take(pois, mode="clip")]

    @cached_property
    def by_hour(self) -> np.ndarray:
        """[24, rows]: distinct visitors in that hour, the one before and the one after; 0 where they are too few."""
        checkins = self.crowd.checkins
        visitors = np.zeros((24, self._hours_row.max() + 1), np.int32)
        for users in np.array_split(np.arange(checkins.n_rows), 1 + len(checkins) // _CHECKINS_AT_ONCE):
            some = checkins.take(users)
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

    def __init__(self, counts: CrowdCounts, n_places: int, limit: HistoryLimit, name: str = "") -> None:
        self.name = name or type(self).__name__
        self._counts, self._limit = counts, limit
        self._visitors = padded(counts.visitors, n_places)
        self._most_visited = MostVisited(self._visitors)

    def can_answer(self, queries: Queries) -> np.ndarray:
        return np.ones(len(queries), bool)

    def top_k(self, queries: Queries, k: int, eligible: EligiblePlaces) -> Lists:
        """The best are among the history's own places, and the first k that it lacks."""
        history = self._limit.readable(queries)
        visits = history.visits()
        reach = k + np.bincount(visits.row, minlength=len(queries))
        popular = self._most_visited.first(int(reach.max()), eligible.if_unvisited)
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

    def __init__(self, counts: CrowdCounts, catalogue: Catalogue) -> None:
        self._counts = counts
        self._coordinates = catalogue.places.coordinates
        self._visitors = padded(counts.visitors, len(catalogue.places))

    def can_answer(self, queries: Queries) -> np.ndarray:
        return (queries.history.lengths == 0) & (queries.local_time is not None or queries.near is not None)

    def top_k(self, queries: Queries, k: int, eligible: EligiblePlaces) -> Lists:
        pois = np.flatnonzero(eligible.if_unvisited)
        # With one more visitor each, places that have none still go by distance.
        scores = self._counts.at_hour(pois, queries.local_time) + _ANY_HOUR * (self._visitors[pois] + 1)
        if queries.near is not None:
            scores /= 1 + haversine_km(self._coordinates[pois], np.array(queries.near)) / _HALF_AT_KM
        best = best_places(pois, scores, k)
        best.reason[self._counts.at_hour(best.poi, queries.local_time) > 0] = "popular at this hour"
        return Lists(*(values.repeat(len(queries), axis=0) for values in best))


class Likeness:
    """How like one place the others are: by their visitors, category and distance. No model has a part in it."""

    _REASONS = np.array(["", "visited by the same people", "the same kind of place"], object)
    _REASONS = np.append(_REASONS, f"{_REASONS[2]}, {_REASONS[1]}")

    def __init__(self, poi: int, others: np.ndarray, visits: VisitCounts, catalogue: Catalogue) -> None:
        """`others` are in order."""
        places, visitors = catalogue.places, catalogue.visitors
        shared = padded(visits.shared_visitors(poi), len(places))[others]
        shared *= shared >= MIN_VISITORS  # fewer would tell of them
        cosine = shared / np.sqrt((1.0 + visitors[poi]) * (1.0 + visitors[others]))
        own = catalogue.categories.listed_in(places.category.codes[poi])
        alike = np.zeros(len(others))
        for name in own:
            alike += catalogue.of_categories([name], or_groups=False)[others] / len(own)
        km = np.nan_to_num(haversine_km(places.coordinates[others], places.coordinates[poi]), nan=_ELSEWHERE_KM)
        # A café in another town is no alternative to this one, unless its visitors go there.
        of_its_kind = _SAME_CATEGORY * alike / (1 + km / _ELSEWHERE_KM)
        self._others = others
        self._scores = cosine + of_its_kind + _NEXT_DOOR / (1 + km / _NEXT_DOOR_KM)
        self._reason = (shared > 0) + 2 * (alike > 0)

    def top_k(self, k: int, eligible: EligiblePlaces) -> Lists:
        left = eligible.if_unvisited[self._others]
        best = best_places(self._others[left], self._scores[left], k)
        listed = best.poi > 0
        best.reason[listed] = self._REASONS[self._reason[self._others.searchsorted(best.poi[listed])]]
        return best
