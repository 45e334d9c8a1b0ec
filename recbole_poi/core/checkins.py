"""Check-ins, user by user, and what is counted of them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from recbole_poi.core.ids import IdMap
from recbole_poi.core.times import DAY

SESSION_GAP = DAY  # a longer one opens a session
# With a query for each check-in, reading all earlier ones would make one user's cost grow with their square.
RECENT_HISTORY = 3000
_CHECKINS_AT_ONCE = 250_000


@dataclass(frozen=True)
class Checkins:
    """Row r has `offsets[r]:offsets[r + 1]` of every column, oldest first. A row is a user, or a query's history.

    The columns are `poi`, `time` (UTC seconds), `utc_offset` (minutes), and any others that the data has.
    """

    offsets: np.ndarray
    columns: dict[str, np.ndarray]

    @classmethod
    def of(cls, row: np.ndarray, n_rows: int, columns: dict[str, np.ndarray]) -> "Checkins":
        """From check-ins that are ordered by `row` already."""
        return cls(offsets_of(row, n_rows), columns)

    def __len__(self) -> int:
        return int(self.offsets[-1])

    @property
    def n_rows(self) -> int:
        return len(self.offsets) - 1

    @property
    def poi(self) -> np.ndarray:
        return self.columns["poi"]

    @property
    def time(self) -> np.ndarray:
        return self.columns["time"]

    @property
    def kinds(self) -> dict[str, np.dtype]:
        """Of one check-in's value in each column."""
        return {name: np.dtype((values.dtype, values.shape[1:])) for name, values in self.columns.items()}

    @property
    def local_time(self) -> np.ndarray:
        """Seconds since 1970 on the local clock."""
        return self.time + 60 * self.columns["utc_offset"].astype(np.float64)

    @cached_property
    def lengths(self) -> np.ndarray:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def row(self) -> np.ndarray:
        """Of each check-in."""
        return np.arange(self.n_rows).repeat(self.lengths)

    @property
    def position(self) -> np.ndarray:
        """How many of its row's check-ins come before each."""
        return np.arange(len(self)) - self.offsets[:-1].repeat(self.lengths)

    def last(self, column: str, otherwise: float) -> np.ndarray:
        """By row: the column at its last check-in, or `otherwise` if it has none."""
        if not len(self):
            return np.full(self.n_rows, otherwise)
        return np.where(self.lengths > 0, self.columns[column][self.offsets[1:] - 1], otherwise)

    def where(self, kept: np.ndarray) -> "Checkins":
        if kept.all():
            return self
        offsets = np.append(0, kept.cumsum())[self.offsets]
        return Checkins(offsets, {name: values[kept] for name, values in self.columns.items()})

    def take(self, rows: np.ndarray) -> "Checkins":
        row, index = expand_ranges(self.offsets[rows], self.offsets[rows + 1])
        return Checkins.of(row, len(rows), {name: values[index] for name, values in self.columns.items()})

    def pieces(self) -> Iterator["Checkins"]:
        """Views of some rows at a time, so that counting them takes little memory."""
        for first, stop in row_spans(self.offsets):
            offsets = self.offsets[first : stop + 1]
            span = slice(offsets[0], offsets[-1])
            yield Checkins(offsets - offsets[0], {name: values[span] for name, values in self.columns.items()})

    def tail(self, length: int) -> "Checkins":
        """Only the last `length` of each row."""
        if self.lengths.max(initial=0) <= length:
            return self
        return self.where(self.position >= (self.lengths - length).repeat(self.lengths))

    def followed_by(self, later: "Checkins") -> "Checkins":
        """Row by row. Both have the same columns."""
        row = np.append(self.row, later.row)
        order = row.argsort(kind="stable")
        columns = {name: np.concatenate([values, later.columns[name]]) for name, values in self.columns.items()}
        return Checkins(self.offsets + later.offsets, {name: values[order] for name, values in columns.items()})

    def with_columns(self, kinds: Mapping[str, np.dtype]) -> "Checkins":
        """Just these, in their types. A missing rating is NaN, and any other missing column 0."""
        columns = {name: np.empty(len(self), kind) for name, kind in kinds.items()}
        for name, values in columns.items():
            values[...] = self.columns.get(name, np.nan if name == "rating" else 0)
        return Checkins(self.offsets, columns)

    def renumbered(self, numbers: np.ndarray) -> "Checkins":
        """With each place's number looked up, and without the check-ins whose place gets 0. `numbers` end in a 0."""
        poi = numbers.take(self.poi, mode="clip")
        return Checkins(self.offsets, self.columns | {"poi": poi}).where(poi > 0)

    def without_double_taps(self, repeat_seconds: float) -> "Checkins":
        if not (abs(self.time[1:] - self.time[:-1]) <= repeat_seconds).any():
            return self
        return self.where(~double_taps(self.row, self.poi, self.time, repeat_seconds))

    def in_last_session(self) -> np.ndarray:
        """Of each check-in."""
        opens = (self.position == 0) | (np.diff(self.time, prepend=self.time[:1]) > SESSION_GAP)
        session = opens.cumsum()
        return session == session[(self.offsets[1:] - 1).repeat(self.lengths)]

    def holds(self, rows: np.ndarray, pois: np.ndarray) -> np.ndarray:
        """Whether each of these rows has a check-in at that place."""
        keys = np.sort(np.append(pair_keys(self.row, self.poi), 2**62))
        asked = pair_keys(rows, pois)
        return keys[keys.searchsorted(asked)] == asked

    def visits(self) -> "Visits":
        keys, times = distinct(pair_keys(self.row, self.poi))
        return Visits((keys >> 32).astype(np.int32), keys.astype(np.int32), times.astype(np.int32))


class Visits(NamedTuple):
    """One entry for each row and distinct place in it, ordered by row, then place."""

    row: np.ndarray
    poi: np.ndarray
    times: np.ndarray


class Crowd(NamedTuple):
    """The people that a scorer counts: a model's training part, or a store at its last refresh."""

    users: IdMap
    checkins: Checkins  # a row for each user
    friendships: np.ndarray  # [pairs, 2], both ways round


def row_spans(offsets: np.ndarray) -> Iterator[tuple[int, int]]:
    """The first row of each piece of about `_CHECKINS_AT_ONCE`, and the row after its last. There is always a piece."""
    cuts = offsets.searchsorted(np.arange(_CHECKINS_AT_ONCE, offsets[-1], _CHECKINS_AT_ONCE))
    return pairwise([0, *np.unique(cuts).tolist(), len(offsets) - 1])


def padded(by_place: np.ndarray, n_places: int, fill: object = 0) -> np.ndarray:
    """With `fill` for the places that came after it was counted."""
    if len(by_place) == n_places:
        return by_place
    return np.append(by_place, np.full(n_places - len(by_place), fill, by_place.dtype))


def offsets_of(row: np.ndarray, n_rows: int) -> np.ndarray:
    """Where each row starts among entries that are ordered by row, and then where the last ends."""
    return np.append(0, np.bincount(row, minlength=n_rows).cumsum())


def expand_ranges(start: np.ndarray, stop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For every index inside each [start, stop): which range it is in, and the index."""
    lengths = stop - start
    shift = start - (lengths.cumsum() - lengths)
    return np.arange(len(lengths)).repeat(lengths), np.arange(lengths.sum()) + shift.repeat(lengths)


def pair_keys(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """One integer for each pair of numbers, which sorts as the pairs do."""
    return (first.astype(np.int64, copy=False) << 32) + second


def distinct(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sorted, with their counts. `np.unique` takes several times the memory, and holds the GIL. It reorders `keys`."""
    keys.sort()
    first = np.flatnonzero(np.append(True, keys[1:] != keys[:-1])[: len(keys)])
    values, counts = keys[first], first  # the counts take the place of the positions
    np.subtract(first[1:], first[:-1], out=counts[:-1])
    counts[-1:] = len(keys) - first[-1:]
    return values, counts


def double_taps(user: np.ndarray, poi: np.ndarray, time: np.ndarray, repeat_seconds: float) -> np.ndarray:
    """True where a check-in comes soon enough after its user's previous one at that POI, kept or not.

    Rows are ordered by user, then time.
    """
    taps = np.zeros(len(user), dtype=bool)
    if repeat_seconds and len(user):
        soon = (user[1:] == user[:-1]) & (abs(time[1:] - time[:-1]) <= repeat_seconds)
        # Only check-ins with a close neighbour in time can be involved, and they are few.
        is_close = np.zeros(len(user), dtype=bool)
        is_close[1:] = soon
        is_close[:-1] |= soon
        close = is_close.nonzero()[0]
        close = close[np.lexsort((poi[close], user[close]))]
        earlier, later = close[:-1], close[1:]
        same = (user[later] == user[earlier]) & (poi[later] == poi[earlier])
        taps[later] = same & (abs(time[later] - time[earlier]) <= repeat_seconds)
    return taps
