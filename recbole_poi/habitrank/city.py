"""All that HabitRank has counted of a crowd and its places. It draws a query's candidates, and describes them."""

from copy import copy

import numpy as np

from recbole_poi.core.checkins import RECENT_HISTORY, Checkins
from recbole_poi.core.columns import differ, put, with_room, with_spare_rows
from recbole_poi.core.scoring import EligiblePlaces, MostVisited
from recbole_poi.habitrank import candidates, city_priors, features, near, surroundings, walks
from recbole_poi.habitrank.arrays import CandidateRules, Candidates, POIArrays, QueryArrays
from recbole_poi.habitrank.category_use import with_category_use
from recbole_poi.habitrank.crowd import make_crowd
from recbole_poi.habitrank.neighbours import N_NEIGHBOURS, Neighbours, point_at

N_POPULAR = 200  # of the most visited eligible POIs join every pool...
_N_POPULAR_IF_FILTERED = 4000  # ...and more where a filter may shut out all that the walks find
_POIS_AT_ONCE = 100_000
_BLANK = np.zeros(1, walks.ROW)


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
        n_pois = len(category)
        category = with_room(category.astype(np.int64))
        # Every query takes its own user out of the crowd, at a cost that grows with their check-ins there.
        crowd = make_crowd(checkins.tail(RECENT_HISTORY), friendships, n_pois)
        self.crowd = with_category_use(crowd, category, n_categories)
        coordinates = np.full((n_pois, 2), np.nan) if coordinates is None else coordinates
        self.neighbours = Neighbours(coordinates, crowd.visitors)
        self.most_visited = MostVisited(crowd.visitors)
        point = with_room(_points(coordinates, np.arange(n_pois)))
        self._scratch = _scratch_for(n_pois)
        self._pool: list[np.ndarray] = []  # scratch too
        self.catalogue = POIArrays(
            point=point,
            located=with_room(point[:, 3] == 0),
            private=with_room(private),
            category=category,
            n_categories=n_categories,
            neighbours_row=self.neighbours.row,
            neighbours=self.neighbours.table,
            slot=self._scratch[0][:n_pois],
            marked=self._scratch[1][:n_pois],
        )
        self.priors = city_priors.priors_of(self.crowd, self.catalogue)
        self.surroundings = surroundings.surroundings_of(self.crowd, self.catalogue)

    def __len__(self) -> int:
        return len(self.catalogue.category)

    def with_places(self, coordinates: np.ndarray | None, category: np.ndarray, private: np.ndarray) -> "City":
        """The same crowd, among places that may have changed. Any further ones have no visitors."""
        coordinates = np.full((len(category), 2), np.nan) if coordinates is None else coordinates
        known = slice(len(self))
        differs = np.ones(len(category), bool)
        differs[known] = differ(self.neighbours.coordinates, coordinates[known])
        differs[known] |= (self.catalogue.category != category[known]) | (self.catalogue.private != private[known])
        changed = np.flatnonzero(differs)
        return self.with_changes(changed, coordinates, category[changed], private[changed])

    def with_changes(
        self, changed: np.ndarray, coordinates: np.ndarray, category: np.ndarray, private: np.ndarray
    ) -> "City":
        """As `with_places`, at the cost of the `changed` POIs. The last two arguments are of those alone.

        Both cities share their scratch arrays, so one thread at a time may use either.
        """
        city, catalogue, n_pois = copy(self), self.catalogue, len(coordinates)
        city.crowd = self.crowd.widened(n_pois)
        city.most_visited = self.most_visited.widened(n_pois)
        is_known = changed < len(self)
        known = changed[is_known]
        moved = known[differ(self.neighbours.coordinates[known], coordinates[known])]
        city.neighbours = self.neighbours.with_moved(
            coordinates, city.crowd.visitors, np.append(moved, changed[~is_known])
        )

        # A new category is unknown, and a visited POI keeps the one that the crowd's visits were tallied under.
        category = np.where(category < catalogue.n_categories, category, 0)
        is_visited = city.crowd.visitors[changed] > 0
        category[is_visited] = catalogue.category[changed[is_visited]]
        keeps_cells = not len(moved) and np.array_equal(category[is_known], catalogue.category[known])
        city.surroundings = self.surroundings.for_places(n_pois, keeps_cells)

        if n_pois > len(self._scratch[0]):
            city._scratch = _scratch_for(n_pois)
        point = _points(coordinates, changed)
        city.catalogue = catalogue._replace(
            point=put(catalogue.point, changed, point),
            located=put(catalogue.located, changed, point[:, 3] == 0),
            private=put(catalogue.private, changed, private),
            category=put(catalogue.category, changed, category),
            neighbours_row=city.neighbours.row,
            neighbours=city.neighbours.table,
            slot=city._scratch[0][:n_pois],
            marked=city._scratch[1][:n_pois],
        )
        return city

    def for_another_thread(self) -> "City":
        """Once the surroundings are complete, and the queries' neighbours are found."""
        city = copy(self)
        catalogue = self.catalogue
        city._pool = []
        city.crowd = self.crowd._replace(likeness=np.zeros_like(self.crowd.likeness))
        city.catalogue = catalogue._replace(slot=np.zeros_like(catalogue.slot), marked=np.zeros_like(catalogue.marked))
        city.surroundings = self.surroundings._replace(own=np.zeros(self.surroundings.own.shape, np.int32))
        return city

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
        popular = self.most_visited.first(n_popular + queries.longest, eligible)
        return CandidateRules(eligible.if_visited, eligible.if_unvisited, popular, n_popular, visited, unvisited)

    def draw(self, queries: QueryArrays, rules: CandidateRules) -> Candidates:
        longest = queries.longest
        n_queries = len(queries.user)
        found = longest + walks.MOST_FOUND + candidates.ANCHORS * sum(N_NEIGHBOURS) + rules.n_popular
        found += sum(near.N_DOORS)
        size = min(len(self), found) + 1
        if not self._pool or len(self._pool[0]) < size:
            self._pool[:] = walks.blank_pool(2 * size)
        pool = walks.Pool(self.catalogue.slot, self.crowd.likeness, *self._pool)
        room = n_queries * min(len(self), min(rules.visited, longest) + rules.unvisited)
        start = np.zeros(n_queries + 1, np.int64)
        drawn = Candidates(start, *(np.empty(room, kind) for kind in (np.int64, bool, np.int64, walks.ROW)))
        candidates.draw(queries, self.crowd, self.catalogue, rules, pool, _BLANK, drawn)
        return Candidates(start, *(values[: start[-1]] for values in drawn[1:]))

    def describe(self, queries: QueryArrays, drawn: Candidates, counts_own_user: bool = False) -> np.ndarray:
        """[candidates, features], in the order of `features.NAMES`. For the last argument, see `Networks`."""
        left_out = queries.user * (not counts_own_user)
        return features.describe(queries, self.crowd, self.catalogue, self.priors, self.surroundings, drawn, left_out)


def _scratch_for(n_pois: int) -> tuple[np.ndarray, np.ndarray]:
    """For `slot` and `marked`, with room for further POIs."""
    return np.zeros(with_spare_rows(n_pois), np.int32), np.zeros(with_spare_rows(n_pois), bool)


def _points(coordinates: np.ndarray, pois: np.ndarray) -> np.ndarray:
    """As `POIArrays.point` has them."""
    point = np.empty((len(pois), 4), np.float32)
    for start in range(0, len(pois), _POIS_AT_ONCE):
        some = slice(start, start + _POIS_AT_ONCE)
        point[some, :3] = point_at(coordinates[pois[some]])
    point[:, 3] = np.isnan(point[:, :3]).any(axis=1) | (pois == 0)
    point[point[:, 3] > 0, :3] = 0
    return point
