"""What the compiled loops read: the POIs, the training check-ins and a batch of queries, as plain arrays.

A list per user or POI is a slice: user u's check-ins are `start[u]:start[u + 1]` of every field.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch

from recbole_poi.data.corpus import Places
from recbole_poi.data.dataset import POIDataset
from recbole_poi.data.timelines import DAY, HOUR, Histories, pair_keys
from recbole_poi.geo import cartesian_km
from recbole_poi.models.habitrank.clock import at_weekend
from recbole_poi.models.habitrank.neighbours import Neighbours


class POIArrays(NamedTuple):
    point: np.ndarray  # [POIs, 4]: a point in space, in km, and 1 if that is unknown
    located: np.ndarray  # [POIs]; False where the coordinates are unknown
    private: np.ndarray
    category: np.ndarray
    n_categories: int
    neighbours: np.ndarray  # [POIs, 40]: the nearest that have a visitor, then those that have none; see Neighbours
    # Scratch, by POI. Every loop leaves it all zeros, so that no query pays for an array of the catalogue's size.
    slot: np.ndarray
    marked: np.ndarray


class Crowd(NamedTuple):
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
    by_hour: np.ndarray  # [POIs, 24], weights
    likeness: np.ndarray  # [users, 3]; scratch, as in POIArrays
    # By category; category_use.py fills them in.
    kind_tally: np.ndarray = np.zeros((0, 0))
    kind_moves: np.ndarray = np.zeros(0, np.int64)  # sorted keys of the pairs of categories that follow each other
    kind_move_tally: np.ndarray = np.zeros((0, 2))  # each pair's weight and people

    def widened(self, n_pois: int) -> "Crowd":
        """With further POIs, which nobody has visited."""
        if n_pois == len(self.visitors):
            return self
        more = (0, n_pois - len(self.visitors))
        return self._replace(
            arrivals_start=np.pad(self.arrivals_start, more, "edge"),
            visitors_start=np.pad(self.visitors_start, more, "edge"),
            visitors=np.pad(self.visitors, more),
            regulars=np.pad(self.regulars, more),
            by_hour=np.pad(self.by_hour, (more, (0, 0))),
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

    def split(self, size: int) -> Iterator["QueryArrays"]:
        for first in range(0, len(self.user), size):
            yield QueryArrays._make([*(values[first : first + size] for values in self[:-3]), *self[-3:]])


def poi_arrays(
    places: Places, visitors: np.ndarray, n_categories: int, earlier: Neighbours | None
) -> tuple[POIArrays, Neighbours]:
    """Categories from `n_categories` on are taken as unknown."""
    point = np.full((len(places), 3), np.nan)
    if places.coordinates is not None:
        point[1:] = cartesian_km(places.coordinates[1:].cpu()).numpy()
    located, neighbours = np.isfinite(point).all(1), Neighbours(point, visitors, earlier)
    point = np.column_stack([np.where(located[:, None], point, 0), ~located]).astype(np.float32)
    category = places.category.cpu().numpy()
    category = np.where(category < n_categories, category, 0)
    scratch = np.zeros(len(point), np.int32), np.zeros(len(point), bool)
    private = places.private.cpu().numpy()
    return POIArrays(point, located, private, category, n_categories, neighbours.table, *scratch), neighbours


def make_crowd(dataset: POIDataset) -> Crowd:
    n_pois = dataset.item_num
    timelines, visits, n_users = dataset.timelines, dataset.visits, dataset.user_num
    user, poi, time = timelines.user.numpy(), timelines.poi.numpy(), timelines.time.numpy()
    clock = local_clock(time, timelines.fields["utc_offset"].numpy())
    pair = torch.searchsorted(pair_keys(visits.row, visits.poi), pair_keys(timelines.user, timelines.poi)).numpy()
    visitor, place, times, latest = (values.numpy() for values in visits)
    # Multiples of a power of two, so that taking a user's share out of a sum leaves no trace of it.
    weight = np.ceil(256 / np.sqrt(times[pair])) / 256
    hour = (clock % DAY // HOUR).astype(np.int8) % 24
    arrivals = np.lexsort((time, poi))
    by_user = np.lexsort((latest, visitor))
    by_poi = np.lexsort((time[timelines.offsets.numpy()[visitor] + latest], place))
    friendships = np.unique(dataset.friendships.numpy(), axis=0)
    friendships = friendships[friendships[:, 0] != friendships[:, 1]]
    return Crowd(
        start=timelines.offsets.numpy(),
        user=user.astype(np.int32),
        poi=poi.astype(np.int32),
        time=np.ascontiguousarray(time),
        hour=hour,
        weekend=at_weekend(clock),
        weight=weight.astype(np.float32),
        arrivals_start=_starts(poi, n_pois),
        arrivals=arrivals,
        visited_start=_starts(visitor, n_users),
        visited_pois=place[by_user].astype(np.int32),
        visit_counts=times[by_user].astype(np.float32),
        visitors_start=_starts(place, n_pois),
        visitor_ids=visitor[by_poi].astype(np.int32),
        friends_start=_starts(friendships[:, 0], n_users),
        friends=friendships[:, 1].astype(np.int32),
        visitors=np.bincount(place, minlength=n_pois).astype(np.int32),
        regulars=np.bincount(place[times > 1], minlength=n_pois).astype(np.int32),
        by_hour=np.bincount(poi * 24 + hour, weight, n_pois * 24).reshape(-1, 24).astype(np.float32),
        likeness=np.zeros((n_users, 3), np.float32),
    )


def query_arrays(user: torch.Tensor, history: Histories, query_time: torch.Tensor | None) -> QueryArrays:
    poi, time, offset = (history.flat(field).cpu().numpy() for field in ("poi", "time", "utc_offset"))
    lengths = history.lengths.cpu().numpy()
    stop = lengths.cumsum()
    now = time[stop - 1]
    if query_time is not None:
        now = np.maximum(now, query_time.cpu().numpy())
    timed = np.full(len(stop), query_time is not None)
    users, clock = user.cpu().numpy().copy(), local_clock(time, offset)
    return QueryArrays(users, stop - lengths, stop, now, timed, poi.astype(np.int32), time, clock)


def local_clock(time: np.ndarray, utc_offset: np.ndarray) -> np.ndarray:
    return time + 60 * utc_offset.astype(np.float64)


def _starts(owners: np.ndarray, count: int) -> np.ndarray:
    return np.append(0, np.bincount(owners, minlength=count).cumsum())
