"""What the compiled loops read: the POIs, the crowd, a batch of queries and their candidates, as plain arrays.

A list per user or POI is a slice: user u's check-ins are `start[u]:start[u + 1]` of every field.
"""

from typing import NamedTuple

import numpy as np

from recbole_poi.core.checkins import Checkins
from recbole_poi.core.columns import widened


class POIArrays(NamedTuple):
    point: np.ndarray  # [POIs, 4]: a point in space, in km, and 1 if that is unknown
    located: np.ndarray  # [POIs]; False where the coordinates are unknown
    private: np.ndarray
    category: np.ndarray
    n_categories: int
    neighbours_row: np.ndarray  # [POIs]
    neighbours: np.ndarray  # [rows, 40]: the nearest that have a visitor, then those that have none; see Neighbours
    # Scratch, by POI. Every loop leaves it all zeros, so that no query pays for an array of the catalogue's size.
    slot: np.ndarray
    marked: np.ndarray


class CrowdArrays(NamedTuple):
    """The training part. Whoever reads it for a query leaves that query's own user out."""

    # Check-ins, by user and time.
    start: np.ndarray
    user: np.ndarray
    poi: np.ndarray
    time: np.ndarray
    hour: np.ndarray  # local, 0..23
    weekend: np.ndarray
    weight: np.ndarray  # n visits of one user to one POI weigh sqrt(n) together, so that no regular is the crowd
    # The same check-ins, by POI and time.
    arrivals_start: np.ndarray
    arrivals: np.ndarray
    # Distinct POIs by user, and distinct users by POI; the latest last.
    visited_start: np.ndarray
    visited_pois: np.ndarray
    visit_counts: np.ndarray
    visitors_start: np.ndarray
    visitor_ids: np.ndarray
    friends_start: np.ndarray
    friends: np.ndarray
    # By POI.
    visitors: np.ndarray
    regulars: np.ndarray  # visitors who came back
    hours_row: np.ndarray  # in `by_hour`; 0 for all POIs with too few visitors to count
    by_hour: np.ndarray  # [rows, 24], weights
    likeness: np.ndarray  # [users, 3]; scratch, as in POIArrays
    # By category; category_use.py fills them in.
    kind_tally: np.ndarray = np.zeros((0, 0))
    kind_moves_start: np.ndarray = np.zeros(0, np.int64)
    kind_moves: np.ndarray = np.zeros(0, np.int64)  # the categories that have followed each
    kind_move_tally: np.ndarray = np.zeros((0, 2))  # each pair's weight and people

    def widened(self, n_pois: int) -> "CrowdArrays":
        """With further POIs, which nobody has visited."""
        return self._replace(
            arrivals_start=widened(self.arrivals_start, n_pois + 1, self.arrivals_start[-1]),
            visitors_start=widened(self.visitors_start, n_pois + 1, self.visitors_start[-1]),
            visitors=widened(self.visitors, n_pois),
            regulars=widened(self.regulars, n_pois),
            hours_row=widened(self.hours_row, n_pois),
        )


class QueryArrays(NamedTuple):
    """Query q's history is `start[q]:stop[q]` of `poi`, `time` and `clock`."""

    user: np.ndarray
    start: np.ndarray
    stop: np.ndarray
    now: np.ndarray  # UTC seconds
    timed: np.ndarray  # is `now` the target's time, rather than the last check-in's?
    poi: np.ndarray
    time: np.ndarray
    clock: np.ndarray  # local seconds
    # Of queries from a position, which near.py describes. Other queries have no rows here.
    here: np.ndarray = np.zeros((0, 3), np.float32)  # a point in space, in km
    doors: np.ndarray = np.zeros((0, 0), np.int32)  # the nearest POIs, 0-padded

    @classmethod
    def of(cls, user: np.ndarray, history: Checkins, target_time: np.ndarray | None) -> "QueryArrays":
        # Copies, all of one kind, since the loops are compiled anew for any other.
        start = history.offsets[:-1].copy()
        stop = history.offsets[1:].copy()
        time = history.time.astype(np.float64)
        now = time[stop - 1] if target_time is None else np.maximum(time[stop - 1], target_time)
        timed = np.full(len(stop), target_time is not None)
        return cls(
            user.astype(np.int64), start, stop, now, timed, history.poi.astype(np.int32), time, history.local_time
        )

    @property
    def is_near(self) -> bool:
        return len(self.here) > 0

    @property
    def longest(self) -> int:
        return int((self.stop - self.start).max())

    def split(self, size: int) -> list["QueryArrays"]:
        """In pieces of `size` queries, which all share the check-ins."""
        if len(self.user) <= size:
            return [self][: len(self.user)]
        return [self._piece(slice(first, first + size)) for first in range(0, len(self.user), size)]

    def _piece(self, rows: slice) -> "QueryArrays":
        return self._replace(
            user=self.user[rows],
            start=self.start[rows],
            stop=self.stop[rows],
            now=self.now[rows],
            timed=self.timed[rows],
            here=self.here[rows],
            doors=self.doors[rows],
        )


class CandidateRules(NamedTuple):
    if_visited: np.ndarray  # [POIs]: may be drawn if the history holds it
    if_unvisited: np.ndarray
    popular: np.ndarray  # of these POIs, the first `n_popular` that the history lacks join the pool
    n_popular: int
    visited: int  # how many to draw of each kind
    unvisited: int
    training: bool = False  # then a POI that nobody but the query's own user will visit isn't known yet


class Candidates(NamedTuple):
    """Query q's candidates are `start[q]:start[q + 1]`: the visited, then the others, each kind best first."""

    start: np.ndarray
    poi: np.ndarray
    visited: np.ndarray
    rank: np.ndarray  # within its kind, by the cheap score
    features: np.ndarray  # those that the walks counted

    @property
    def query(self) -> np.ndarray:
        return np.arange(len(self.start) - 1).repeat(self.start[1:] - self.start[:-1])

    def only(self, kept: np.ndarray) -> "Candidates":
        return self.take(kept.nonzero()[0])

    def take(self, pairs: np.ndarray) -> "Candidates":
        """`pairs` are in order."""
        return Candidates(pairs.searchsorted(self.start), *(values.take(pairs) for values in self[1:]))
