"""All that HabitRank has counted of a crowd and its places. It draws a query's candidates, and describes them."""

from copy import copy

import numpy as np
from scipy.spatial import KDTree

from recbole_poi.core.checkins import RECENT_HISTORY, Checkins
from recbole_poi.core.places import cartesian_km
from recbole_poi.core.scoring import EligiblePlaces, MostVisited
from recbole_poi.habitrank import candidates, city_priors, features, near, surroundings, walks
from recbole_poi.habitrank.arrays import CandidateRules, Candidates, POIArrays, QueryArrays
from recbole_poi.habitrank.category_use import with_category_use
from recbole_poi.habitrank.crowd import make_crowd

N_POPULAR = 200  # of the most visited eligible POIs join every pool...
_N_POPULAR_IF_FILTERED = 4000  # ...and more where a filter may shut out all that the walks find
_N_NEIGHBOURS = 32, 8  # of those that have a visitor, and of those that have none
_NEIGHBOURS_AT_ONCE = 100_000


def point_at(coordinates: np.ndarray) -> np.ndarray:
    """In training, coordinates are float32, and serving must give the same."""
    return cartesian_km(coordinates.astype(np.float32).astype(float))


class City:
    """One thread at a time may use it, for its scratch arrays' sake."""

    def __init__(
        self,
        checkins: Checkins,
        friendships: np.ndarray,
        coordinates: np.ndarray | None,
        category: np.ndarray,
        n_categories: int,
        private: np.ndarray,
    ) -> None:
        """The last four describe the POIs. Coordinates may be NaN, and category 0 is unknown."""
        self._tallied = category.astype(np.int64)
        # Every query takes its own user out of the crowd, at a cost that grows with their check-ins there.
        crowd = make_crowd(checkins.tail(RECENT_HISTORY), friendships, len(category))
        self.crowd = with_category_use(crowd, self._tallied, n_categories)
        self._set_places(coordinates, category, private, earlier=None)
        self.priors = city_priors.priors_of(self.crowd, self.catalogue)
        self.surroundings = surroundings.surroundings_of(self.crowd, self.catalogue)

    def __len__(self) -> int:
        return len(self.catalogue.category)

    def with_places(self, coordinates: np.ndarray | None, category: np.ndarray, private: np.ndarray) -> "City":
        """The same crowd, among places that may have changed. Any further ones have no visitors."""
        city = copy(self)
        city.crowd = self.crowd.widened(len(category))
        city._set_places(coordinates, category, private, earlier=self.neighbours)
        city.surroundings = self.surroundings.for_places(len(category))
        return city

    def for_another_thread(self) -> "City":
        """Once the surroundings are complete, and the queries' neighbours are found."""
        city = copy(self)
        catalogue = self.catalogue
        city.crowd = self.crowd._replace(likeness=np.zeros_like(self.crowd.likeness))
        city.catalogue = catalogue._replace(slot=np.zeros_like(catalogue.slot), marked=np.zeros_like(catalogue.marked))
        city.surroundings = self.surroundings._replace(own=np.zeros(self.surroundings.own.shape, np.int32))
        return city

    def _set_places(
        self, coordinates: np.ndarray | None, category: np.ndarray, private: np.ndarray, earlier: "Neighbours | None"
    ) -> None:
        visitors = self.crowd.visitors
        n_categories = len(self.crowd.kind_tally)
        tallied = self._tallied
        point = np.full((len(category), 3), np.nan)
        if coordinates is not None:
            point[1:] = point_at(coordinates[1:])
        located = np.isfinite(point).all(axis=1)
        self.neighbours = Neighbours(point, visitors, earlier)
        self.most_visited = MostVisited(visitors)
        # A new category is unknown, and a visited POI keeps the one that the crowd's visits were tallied under.
        category = np.where(category < n_categories, category, 0).astype(np.int64)
        np.copyto(category[: len(tallied)], tallied, where=visitors[: len(tallied)] > 0)
        self.catalogue = POIArrays(
            point=np.column_stack([np.where(located[:, None], point, 0), ~located]).astype(np.float32),
            located=located,
            private=private.copy(),
            category=category,
            n_categories=n_categories,
            neighbours_row=self.neighbours.row,
            neighbours=self.neighbours.table,
            slot=np.zeros(len(point), np.int32),
            marked=np.zeros(len(point), bool),
        )

    def prepare(self, queries: QueryArrays) -> None:
        """Before their candidates are drawn."""
        # The compiled loops check no index.
        if (queries.stop <= queries.start).any() or queries.poi.min() < 0 or queries.poi.max() >= len(self):
            raise ValueError(f"Every history needs a check-in, and POI numbers below {len(self)}.")
        self.neighbours.find(queries.poi)

    def standing_at(self, queries: QueryArrays, here: np.ndarray) -> QueryArrays:
        """The same queries, asked from these points in space."""
        return queries._replace(here=here.astype(np.float32), doors=self.neighbours.around(here, near.N_DOORS))

    def rules(self, queries: QueryArrays, eligible: EligiblePlaces, visited: int, unvisited: int) -> CandidateRules:
        """For so many candidates of each kind."""
        n_popular = max(unvisited, _N_POPULAR_IF_FILTERED if eligible.is_filtered else N_POPULAR)
        # Enough, even if a history holds the first of them.
        popular = self.most_visited.first(n_popular + queries.longest, eligible.if_unvisited)
        return CandidateRules(eligible.if_visited, eligible.if_unvisited, popular, n_popular, visited, unvisited)

    def draw(self, queries: QueryArrays, rules: CandidateRules) -> Candidates:
        longest = queries.longest
        n_queries = len(queries.user)
        found = longest + walks.MOST_FOUND + candidates.ANCHORS * sum(_N_NEIGHBOURS) + rules.n_popular
        found += sum(near.N_DOORS)
        size = min(len(self), found) + 1
        pool = walks.Pool(
            slot=self.catalogue.slot,
            poi=np.zeros(size, np.int32),
            features=np.zeros(size, walks.ROW),
            likeness=self.crowd.likeness,
            peers=np.zeros((size, 2), np.int32),
            movers=np.zeros((size, *walks.MOVERS), np.int32),
        )
        room = n_queries * min(len(self), min(rules.visited, longest) + rules.unvisited)
        start = np.zeros(n_queries + 1, np.int64)
        drawn = Candidates(start, *(np.empty(room, kind) for kind in (np.int64, bool, np.int64, walks.ROW)))
        candidates.draw(queries, self.crowd, self.catalogue, rules, pool, np.zeros(1, walks.ROW), drawn)
        return Candidates(start, *(values[: start[-1]] for values in drawn[1:]))

    def describe(self, queries: QueryArrays, drawn: Candidates, counts_own_user: bool = False) -> np.ndarray:
        """[candidates, features], in the order of `features.NAMES`. For the last argument, see `Networks`."""
        left_out = queries.user * (not counts_own_user)
        return features.describe(queries, self.crowd, self.catalogue, self.priors, self.surroundings, drawn, left_out)


class Neighbours:
    """Each POI's nearest others. They are found once a history holds it: in a large catalogue, few ever do."""

    def __init__(self, point: np.ndarray, visitors: np.ndarray, earlier: "Neighbours | None" = None) -> None:
        """`point` is NaN where unknown. What `earlier` ones have worked out is kept, as far as it still holds."""
        self._point = point
        located = np.isfinite(point).all(1)
        self._among = [np.flatnonzero(located & kind) for kind in (visitors > 0, visitors == 0)]
        self._trees: list[KDTree] = []
        for kind, among in enumerate(self._among):
            same = earlier and np.array_equal(earlier._trees[kind].data, point[among])
            self._trees.append(earlier._trees[kind] if earlier and same else KDTree(point[among]))
        # Rows are used from the top, so that the rest takes no memory. Row 0 is blank.
        self.table: np.ndarray = np.zeros((len(point) + 1, sum(_N_NEIGHBOURS)), np.int32)
        self.row: np.ndarray = np.zeros(len(point), np.int32)
        self._missing: np.ndarray = located
        self._used: list[int] = [1]  # rows of the table; in a list, so that those who share the table share it
        if earlier and np.array_equal(earlier._point, point, equal_nan=True) and earlier._trees == self._trees:
            self.table = earlier.table
            self.row = earlier.row
            self._missing = earlier._missing
            self._used = earlier._used

    def find(self, pois: np.ndarray) -> None:
        """Give these POIs their `row` of `table`, which is 0-padded."""
        pois = np.unique(pois[self._missing[pois]])
        for start in range(0, len(pois), _NEIGHBOURS_AT_ONCE):
            some = pois[start : start + _NEIGHBOURS_AT_ONCE]
            rows = self._used[0] + np.arange(len(some))
            self.row[some] = rows
            self._used[0] += len(some)
            self.table[rows] = self.around(self._point[some], _N_NEIGHBOURS)
            self._missing[some] = False

    def around(self, points: np.ndarray, counts: tuple[int, int]) -> np.ndarray:
        """For each point, so many of the nearest POIs that have a visitor, and then of those that have none."""
        columns = []
        for tree, among, count in zip(self._trees, self._among, counts, strict=True):
            if len(among):
                found = tree.query(points, count)[1]
                columns.append(among.take(found, mode="clip") * (found < len(among)))
            else:
                columns.append(np.zeros((len(points), count)))
        return np.hstack(columns).astype(np.int32)
