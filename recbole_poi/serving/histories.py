"""The histories that a batch of users is served with: stored and sent, before `at`, and without double taps."""

from typing import NamedTuple

import numpy as np
import torch

from recbole_poi.data.filtering import double_taps
from recbole_poi.data.timelines import HOUR, Histories, Timelines
from recbole_poi.serving.clock import Clock
from recbole_poi.serving.request import Options
from recbole_poi.serving.stored import Columns, Stored, with_fields


class ServedHistories(NamedTuple):
    checkins: Columns  # ordered by row, then time
    size: int
    at: np.ndarray | None  # UTC seconds, by row

    def histories(self) -> Histories:
        """One for each row."""
        checkins = self.checkins
        # Padded lists read position 0, so it must exist even if every history is empty.
        fields = {name: torch.from_numpy(np.concatenate([np.zeros(1, v.dtype), v])) for name, v in checkins.items()}
        offsets = torch.from_numpy(np.searchsorted(checkins["row"], np.arange(self.size + 1)) + 1)
        del fields["row"]
        return Histories(Timelines(offsets, fields), offsets[:-1], offsets[1:])


class HistoryStore:
    """Its work for a request grows with those users' check-ins, never with everybody's."""

    def __init__(self, stored: Stored, repeat_seconds: float, clock: Clock) -> None:
        self._stored, self._repeat_seconds, self._clock = stored, repeat_seconds, clock

    def serve(self, users: list[str], sent: Columns | None, options: Options, present: float | None) -> ServedHistories:
        """`sent` has `row`, `poi`, `time` and `utc_offset`, ordered by row.

        `present` stands in for a missing `at`, and cuts nothing: a phone's clock may run ahead.
        """
        checkins, untimed = self._stored.checkins(users), None
        if sent is not None and len(sent["row"]):
            sent, has_no_time = with_fields(sent, self._stored.fields), np.isnan(sent["time"])
            untimed = _take(sent, has_no_time) if has_no_time.any() else None
            checkins = checkins if has_no_time.all() else _merged(checkins, _take(sent, ~has_no_time))
        at = self._at(checkins if untimed is None else _joined(checkins, untimed), len(users), options)
        if at is not None:
            checkins = _take(checkins, checkins["time"] < at[checkins["row"]])
        elif present is not None:
            at = np.fmax(present, _last(checkins, "time", len(users), np.nan) + 1)
        taps = double_taps(checkins["row"], checkins["poi"], checkins["time"], self._repeat_seconds)
        checkins = _take(checkins, ~taps) if taps.any() else checkins
        if untimed is not None:
            checkins = _joined(checkins, self._timed(untimed, _last(checkins, "time", len(users), np.nan), at))
            checkins = _take(checkins, checkins["row"].argsort(kind="stable"))
        return ServedHistories(checkins, len(users), at)

    def _at(self, checkins: Columns, size: int, options: Options) -> np.ndarray | None:
        if options.at is None:
            return None
        zones = self._clock.zones_of_askers(options.near, _last(checkins, "poi", size, 0))
        seconds = {zone: self._clock.read_at(options.at, zone) for zone in set(zones)}
        return np.array([seconds[zone] for zone in zones])

    def _timed(self, untimed: Columns, last: np.ndarray, at: np.ndarray | None) -> Columns:
        """Check-ins without times come last, an hour apart: up to `at`, or else on from the latest known one."""
        row = untimed["row"]
        counts = np.bincount(row, minlength=len(last))
        end = np.where(np.isnan(last), self._clock.latest, last) + (counts + 1) * HOUR if at is None else at
        step = np.fmin(HOUR, (end - last) / (counts + 1))
        time = end[row] - step[row] * (counts.cumsum()[row] - np.arange(len(row)))
        offsets = list(map(self._clock.offset, time.tolist(), self._clock.zones_of(untimed["poi"])))
        return untimed | {"time": time, "utc_offset": np.array(offsets, untimed["utc_offset"].dtype)}


def _take(columns: Columns, rows: np.ndarray) -> Columns:
    return {name: values[rows] for name, values in columns.items()}


def _joined(first: Columns, second: Columns) -> Columns:
    return {name: np.concatenate([values, second[name]]) for name, values in first.items()}


def _last(checkins: Columns, field: str, size: int, otherwise: float) -> np.ndarray:
    """By row: the field at its last check-in."""
    position = np.full(size, -1)
    np.maximum.at(position, checkins["row"], np.arange(len(checkins["row"])))
    return np.append(checkins[field], otherwise)[position]


def _merged(stored: Columns, sent: Columns) -> Columns:
    """A sent check-in goes if its user already has one at that POI in that millisecond."""
    both = _joined(stored, sent)
    keys = np.stack([np.round(both["time"] * 1000), both["poi"], both["row"]])
    order = np.lexsort(keys)
    repeated = np.zeros(len(order), dtype=bool)
    repeated[order[1:]] = (keys[:, order[1:]] == keys[:, order[:-1]]).all(0)
    repeated[: len(stored["row"])] = False
    both = _take(both, ~repeated)
    # A given split's parts may overlap in time, and a user who sent nothing new keeps their order.
    extended = np.isin(both["row"], both["row"][len(stored["row"]) :])
    return _take(both, np.lexsort((np.where(extended, both["time"], 0), both["row"])))
