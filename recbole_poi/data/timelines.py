"""All check-ins in one array, user by user, and histories as slices of it."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from recbole_poi.core.checkins import RECENT_HISTORY, SESSION_GAP, Checkins
from recbole_poi.core.errors import UserError, did_you_mean
from recbole_poi.core.times import DAY, HOUR
from recbole_poi.data.visit_slices import VisitSlices, overlapping_visits

_LOCAL_FIELDS = ("hour", "weekday")  # worked out when a history is asked for them
_THURSDAY = 3  # the weekday of 1970-01-01


class UnknownField(UserError, KeyError):
    """A model asked a batch or a history for a field that it lacks."""

    def __init__(self, owner: str, field: str, fields: Collection[str]) -> None:
        super().__init__(
            f"{owner} has no field {field}.{did_you_mean(str(field), fields)} It has {', '.join(fields)}. "
            "Further columns of the atomic files are loaded by load_col."
        )

    def __str__(self) -> str:
        return self.args[0]  # a KeyError would put quotes round it


def expand_ranges(start: Tensor, stop: Tensor) -> tuple[Tensor, Tensor]:
    """For every index inside each [start, stop): which range it is in, and the index."""
    lengths = stop - start
    rows = torch.repeat_interleave(lengths)
    shift = start - (lengths.cumsum(0) - lengths)
    return rows, torch.arange(len(rows), device=start.device) + shift[rows]


def places_in_rows(rows: Tensor, n_rows: int) -> Tensor:
    """0, 1, 2... within each run of the sorted `rows`."""
    sizes = rows.bincount(minlength=n_rows)
    return torch.arange(len(rows), device=rows.device) - (sizes.cumsum(0) - sizes)[rows]


def pair_keys(first: Tensor, second: Tensor) -> Tensor:
    """One integer per pair of ids, which sorts as the pairs do."""
    return (first << 32) + second


def split_keys(keys: Tensor) -> tuple[Tensor, Tensor]:
    return keys >> 32, keys & 0xFFFFFFFF


def is_among(keys: Tensor, sorted_keys: Tensor) -> Tensor:
    if not len(sorted_keys):
        return torch.zeros_like(keys, dtype=torch.bool)
    return sorted_keys[torch.searchsorted(sorted_keys, keys).clamp_(max=len(sorted_keys) - 1)] == keys


def visit_slices(poi: Tensor, start: Tensor, stop: Tensor) -> VisitSlices:
    """Of the histories `poi[start:stop]`."""
    if shared := overlapping_visits(poi, start, stop):
        return shared
    rows, index = expand_ranges(start, stop)
    keys, order = pair_keys(rows, poi[index]).sort(stable=True)
    keys, times = keys.unique_consecutive(return_counts=True)
    stops = times.cumsum(0)
    return VisitSlices(*split_keys(keys), stops - times, stops, index[order])


@dataclass(frozen=True)
class Timelines:
    """User u's check-ins, oldest first, are `offsets[u]:offsets[u + 1]` of every field. User 0 is padding.

    The fields are `poi`, `time` (UTC seconds, float64), `utc_offset` (minutes), `rating` where the data has
    ratings (NaN for a check-in without one), and whatever else `load_col` names.
    """

    offsets: Tensor
    fields: dict[str, Tensor]

    @classmethod
    def of(cls, user: Tensor, n_users: int, fields: dict[str, Tensor]) -> "Timelines":
        """From rows that are already ordered by user and time."""
        sizes = user.bincount(minlength=n_users)
        return cls(torch.cat([sizes.new_zeros(1), sizes.cumsum(0)]), fields)

    @classmethod
    def viewing(cls, checkins: Checkins) -> "Timelines":
        """The same memory, as tensors."""
        fields = {name: torch.from_numpy(values) for name, values in checkins.columns.items()}
        return cls(torch.from_numpy(checkins.offsets), fields)

    def numpy(self) -> Checkins:
        return Checkins(self.offsets.numpy(), {name: values.numpy() for name, values in self.fields.items()})

    def __len__(self) -> int:
        return len(self.poi)

    @property
    def poi(self) -> Tensor:
        return self.fields["poi"]

    @property
    def time(self) -> Tensor:
        return self.fields["time"]

    @cached_property
    def lengths(self) -> Tensor:
        return self.offsets.diff()

    @cached_property
    def user(self) -> Tensor:
        return torch.repeat_interleave(self.lengths)

    @cached_property
    def position(self) -> Tensor:
        """How many of its user's check-ins come before each one."""
        return torch.arange(len(self), device=self.offsets.device) - self.offsets[self.user]

    @cached_property
    def session_start(self) -> Tensor:
        """For each check-in, the index of the first of its session."""
        opens = (self.position == 0) | (self.time.diff(prepend=self.time[:1]) > SESSION_GAP)
        return opens.nonzero()[:, 0][opens.cumsum(0) - 1]

    @cached_property
    def by_poi(self) -> Tensor:
        """Sorted keys of each check-in's POI and index, in which a history's visits to one POI lie side by side."""
        return pair_keys(self.poi, torch.arange(len(self), device=self.poi.device)).sort().values

    @cached_property
    def first_visits(self) -> Tensor:
        """The indices of the check-ins at which a user first comes to a POI, in order."""
        poi, index = split_keys(self.by_poi)
        pairs = pair_keys(poi, torch.searchsorted(self.offsets, index, right=True))
        return index[pairs.diff(prepend=pairs.new_full((1,), -1)) != 0].sort().values

    def select(self, keep: Tensor, n_users: int | None = None) -> "Timelines":
        fields = {name: values[keep] for name, values in self.fields.items()}
        return Timelines.of(self.user[keep], n_users or len(self.lengths), fields)

    def head(self, lengths: Tensor) -> "Timelines":
        """A copy that holds only each user's first `lengths[u]` check-ins."""
        return self.select(self.position < lengths[self.user])

    def to(self, device: torch.device) -> "Timelines":
        if self.offsets.device == device:
            return self
        return Timelines(self.offsets.to(device), {name: values.to(device) for name, values in self.fields.items()})

    def histories(self, users: Tensor, lengths: Tensor | None = None) -> "Histories":
        """The users' first `lengths` check-ins; all of them by default."""
        start = self.offsets[users]
        return Histories(self, start, self.offsets[users + 1] if lengths is None else start + lengths)


class Visits(NamedTuple):
    """One entry per history and distinct POI in it, ordered by history, then POI."""

    row: Tensor
    poi: Tensor
    times: Tensor  # how often it was visited
    latest: Tensor  # position of the last visit in that history


class Histories:
    """A batch of timeline prefixes. Nothing is copied until asked for, and nothing past a prefix is given out."""

    def __init__(self, timelines: Timelines, start: Tensor, stop: Tensor, origin: Tensor | None = None) -> None:
        self._timelines, self._start, self._stop = timelines, start, stop
        self._origin = origin  # where they started before `tail` cut them
        self.lengths = stop - start

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, rows: Tensor | slice) -> "Histories":
        origin = None if self._origin is None else self._origin[rows]
        return type(self)(self._timelines, self._start[rows], self._stop[rows], origin)

    def __deepcopy__(self, memo: object) -> "Histories":
        return self  # it never changes, and RecBole's transforms copy whole batches

    @property
    def field_names(self) -> list[str]:
        """The timelines' own, and the local `hour` (0 to 23) and `weekday` (0 is Monday) where there are times."""
        stored = self._timelines.fields
        return list(dict.fromkeys([*stored, *(_LOCAL_FIELDS if "time" in stored else ())]))

    def _values(self, field: str, index: Tensor) -> Tensor:
        stored = self._timelines.fields
        if field in stored:
            return stored[field][index]
        if field not in self.field_names:
            raise UnknownField("batch.history", field, self.field_names)
        local = stored["time"][index] + (60 * stored["utc_offset"][index] if "utc_offset" in stored else 0)
        return (local % DAY // HOUR if field == "hour" else (local // DAY + _THURSDAY) % 7).long()

    def latest(self, field: str = "poi") -> Tensor:
        """[batch]: the field at each history's last check-in. Histories must not be empty."""
        return self._values(field, self._stop - 1)

    def tail(self, length: int) -> "Histories":
        """Only the last `length` check-ins of each history."""
        return Histories(
            self._timelines, torch.maximum(self._start, self._stop - length), self._stop, self.whole._start
        )

    @property
    def whole(self) -> "Histories":
        """As they were before `tail`."""
        return self if self._origin is None else Histories(self._timelines, self._origin, self._stop)

    def last_session(self) -> "Histories":
        start = Timelines.of(self.rows, len(self), {"poi": self.flat(), "time": self.flat("time")}).session_start
        return self.where(start == start[(self.lengths.cumsum(0) - 1)[self.rows]])

    def head_and_last_session(self, head_lengths: Tensor) -> "Histories":
        """The first `head_lengths` check-ins of each whole history, and then its last session; nothing between.

        Where that is over RECENT_HISTORY check-ins, the head loses its oldest.
        """
        first = self.whole._start
        session_lengths = self.last_session().lengths
        session_start = self._stop - session_lengths
        head_stop = torch.minimum(first + head_lengths, session_start)
        head_start = torch.maximum(first, head_stop - (RECENT_HISTORY - session_lengths).clamp(min=0))
        starts = torch.stack([head_start, session_start], 1)
        stops = torch.stack([head_stop, self._stop], 1)
        piece, index = expand_ranges(starts.flatten(), stops.flatten())
        return self._copied(piece // 2, index)

    def chunks(self, steps: int, random: torch.Generator | None = None) -> tuple[Tensor, "Histories"]:
        """Cut at random places into runs of at most `steps` + 1 check-ins: whose each run is, and the runs.

        A run starts with the last check-in of the one before, so each step from one check-in to the next is in one.
        """
        total = self.lengths - 1
        shortfall = torch.randint(steps, total.shape, generator=random).to(total.device) * (total > steps)
        row = torch.repeat_interleave((total + shortfall + steps - 1).div(steps, rounding_mode="floor").clamp(min=1))
        start = self._start[row] + places_in_rows(row, len(self)) * steps - shortfall[row]
        stop = torch.minimum(start + steps + 1, self._stop[row])
        return row, Histories(self._timelines, torch.maximum(start, self._start[row]), stop)

    def shared_heads(self, step: int) -> tuple["Histories", Tensor, "Histories"]:
        """Each is one of few heads and a rest of under `step` check-ins: the heads, which is whose, and the rests."""
        middle = self._stop - self.lengths % step
        keys, head = pair_keys(self._start, middle).unique(return_inverse=True)
        return Histories(self._timelines, *split_keys(keys)), head, Histories(self._timelines, middle, self._stop)

    def without_overlap(self) -> tuple["Histories", Tensor, Tensor]:
        """Pieces that hold each of these histories' check-ins once, and where in their `flat` each starts and stops."""
        start, order = self._start.sort()
        reached = self._stop[order].cummax(0).values
        piece_start = torch.cat([start[:1], torch.maximum(start[1:], reached[:-1])])
        pieces = Histories(self._timelines, piece_start, reached)
        new_start = torch.empty_like(start)
        new_start[order] = pieces.lengths.cumsum(0) - (reached - start)
        return pieces, new_start, new_start + self.lengths

    def times_at(self, rows: Tensor, pois: Tensor) -> Tensor:
        """How often each of these histories holds that POI. A long history takes no longer than a short one."""
        before, upto = (
            torch.searchsorted(self._timelines.by_poi, pair_keys(pois, end[rows])) for end in (self._start, self._stop)
        )
        return upto - before

    def distinct(self, wanted: Tensor) -> tuple[Tensor, Tensor]:
        """Rows and POIs: each of the mask `wanted` that a whole history holds. Its revisits cost nothing."""
        timelines = self._timelines
        start = self.whole._start.contiguous()
        stop = self._stop.contiguous()
        span = torch.searchsorted(timelines.first_visits, torch.stack([start.min(), stop.max()])).tolist()
        firsts = timelines.first_visits[slice(*span)]
        firsts = firsts[wanted[timelines.poi[firsts]]]
        rows, index = expand_ranges(torch.searchsorted(firsts, start), torch.searchsorted(firsts, stop))
        return rows, timelines.poi[firsts][index]

    def where(self, keep: Tensor) -> "Histories":
        """Only the check-ins that `keep` marks among those of `flat`."""
        return self if keep.all() else self._copied(self.rows[keep], self._expanded[1][keep])

    def _copied(self, rows: Tensor, index: Tensor) -> "Histories":
        """As many histories, made of the timelines' check-ins at `index`, each in its one of the sorted `rows`."""
        # Padded lists read position 0, so it must exist even if every history is empty.
        index = torch.cat([index, self._start.new_zeros(1)])
        fields = {name: values[index] for name, values in self._timelines.fields.items()}
        kept = Timelines.of(rows, len(self), fields)
        return Histories(kept, kept.offsets[:-1], kept.offsets[1:])

    def padded(self, width: int, field: str = "poi", pad_left: bool = False) -> Tensor:
        """[batch, width]: the last `width` check-ins, oldest first, with zeros after them (as in RecBole) or before."""
        first = self._stop - width if pad_left else torch.maximum(self._start, self._stop - width)
        index = first[:, None] + torch.arange(width, device=first.device)
        outside = (index < self._start[:, None]) | (index >= self._stop[:, None])
        return self._values(field, index.masked_fill_(outside, 0)).masked_fill_(outside, 0)

    @cached_property
    def _expanded(self) -> tuple[Tensor, Tensor]:
        return expand_ranges(self._start, self._stop)

    @property
    def rows(self) -> Tensor:
        """Which history each entry of `flat` belongs to."""
        return self._expanded[0]

    @property
    def positions(self) -> Tensor:
        """Where in its history each entry of `flat` stands."""
        return self._expanded[1] - self._start[self.rows]

    def flat(self, field: str = "poi") -> Tensor:
        """The field at every check-in of every history, one history after another."""
        return self._values(field, self._expanded[1])

    def numpy(self) -> Checkins:
        """A copy of the places and times."""
        columns = {field: self.flat(field).cpu().numpy() for field in ("poi", "time", "utc_offset")}
        return Checkins.of(self.rows.cpu().numpy(), len(self), columns)

    @cached_property
    def visits(self) -> Visits:
        pieces, start, stop = self.without_overlap()
        slices = visit_slices(pieces.flat(), start, stop)
        return Visits(slices.row, slices.poi, slices.times, slices.latest - start.index_select(0, slices.row))

    def recent_distinct(self, limit: int) -> tuple[Tensor, Tensor]:
        """Up to `limit` distinct POIs, last visited first, and their visit counts: both [batch, <= limit], 0-padded."""
        visits = self.visits
        order = pair_keys(visits.row, -visits.latest).argsort()
        column = places_in_rows(visits.row, len(self))
        kept = column < limit
        table = visits.poi.new_zeros(2, len(self), int(column[kept].max()) + 1 if len(column) else 1)
        table[:, visits.row[kept], column[kept]] = torch.stack([visits.poi, visits.times])[:, order[kept]]
        return table[0], table[1]

    def counts(self, n_pois: int) -> Tensor:
        """[batch, n_pois]: visit counts, as floats."""
        counts = torch.zeros(len(self), n_pois, device=self.lengths.device)
        if len(self) and self.lengths.max() > RECENT_HISTORY and self._origin is None:
            rows, pois = self.distinct(torch.ones(n_pois, dtype=torch.bool, device=counts.device))
            return counts.index_put_((rows, pois), self.times_at(rows, pois).float())
        return counts.index_put_((self.rows, self.flat()), counts.new_ones(()), accumulate=True)
