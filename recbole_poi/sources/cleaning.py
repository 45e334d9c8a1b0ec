"""Rows of text -> a dataset: typed, located, in UTC, cut, and in each user's order."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from recbole_poi.errors import UserError
from recbole_poi.privacy import PRIVATE, PUBLIC
from recbole_poi.sources import rejects as causes
from recbole_poi.sources.atomic import CheckinData
from recbole_poi.sources.cells import is_missing, to_numbers
from recbole_poi.sources.checkins import RawRows, time_text
from recbole_poi.sources.contents import Contents
from recbole_poi.sources.cuts import Box, Cut
from recbole_poi.sources.layouts import VLDB17, Layout
from recbole_poi.sources.places import commonest, commonest_text, locate_rows, swap_warning
from recbole_poi.sources.rejects import Rejects
from recbole_poi.sources.times import DAY, Times, check_time_format, parse_times
from recbole_poi.sources.zones import Zones, parse_zone, resolve, stated_zones, zones_at

_NEWEST_FIRST_SHARE = 0.9
_ODD_OFFSET_SHARE = 0.1
_OFFSET_SAMPLE = 10_000


@dataclass(frozen=True)
class Clock:
    """The user's say in how times are read."""

    time_format: str | None = None
    timezone: dt.tzinfo | None = None

    @classmethod
    def parse(cls, time_format: str | None, timezone: str | None) -> "Clock":
        return cls(check_time_format(time_format), None if timezone is None else parse_zone(str(timezone)))

    def zone_for(self, rows: RawRows) -> dt.tzinfo | None:
        """The zone of times that have none; None stands for each POI's own."""
        return self.timezone or (dt.UTC if rows.in_utc else None)


class Cleaner:
    """Reads and checks every row when made, so that the caller can stop over too many `rejects` before `build`."""

    def __init__(self, contents: Contents, poi_tables: Sequence[pd.DataFrame], clock: Clock) -> None:
        """`poi_tables` have text columns by role; coordinates come from the first."""
        self.rows, self.layout, self.poi_tables = contents.read_rows(), contents.layout, poi_tables
        self.notes, self.remarks = contents.notes, contents.remarks
        cells = self.rows.cells
        self.rejects = Rejects(self.rows)
        self.rejects.add(causes.RAGGED, cells["ragged"])
        self.rejects.add(causes.NO_USER, cells["user"] == "")
        self.rejects.add(causes.NO_POI, cells["poi"] == "")
        self._times, self._stated = read_times(self.rows, self.layout, clock, self.rejects)
        self._timezone = clock.zone_for(self.rows)
        if clock.timezone and not np.isnan(self._times.offset[self.rejects.usable]).any():
            self.remarks.append("--timezone changed nothing: every time already has a zone, or is a Unix time.")
        self._latitude, self._longitude = locate_rows(cells, next(iter(poi_tables), None), self.rejects)

    def build(self, cut: Cut) -> CheckinData:
        cells, usable = self.rows.cells, self.rejects.usable
        poi, poi_ids = pd.factorize(cells["poi"], sort=True)
        latitude, longitude = self._poi_coordinates(poi, len(poi_ids))
        inside = cut.box.holds(latitude, longitude) if cut.box else np.ones(len(poi_ids), bool)
        rows = np.flatnonzero(usable & inside[poi])
        utc, offset = self._local_times(rows, poi, np.where(inside, latitude, np.nan), longitude)
        in_period = cut.in_period(utc, offset)
        if not in_period.any():
            raise UserError(f"No check-in is inside the cut ({cut}). {self._reach(latitude, longitude)}")
        rows, utc, offset = rows[in_period], utc[in_period], offset[in_period]

        user, user_ids = pd.factorize(cells["user"], sort=True)
        order = self._timeline_order(user[rows], utc, cells["file"].to_numpy()[rows])
        rows = rows[order]
        user, user_ids = _renumber(user[rows], user_ids)
        used = np.bincount(poi[rows], minlength=len(poi_ids)) > 0
        pois = pd.DataFrame({"poi": poi_ids, "latitude": latitude, "longitude": longitude})
        pois = pois.assign(**self._descriptions(poi, poi_ids))[used].reset_index(drop=True)
        checkins = pd.DataFrame(
            {
                "user": pd.Categorical.from_codes(user, user_ids),
                "poi": pd.Categorical.from_codes(*_renumber(poi[rows], poi_ids)),
                "timestamp": utc[order],
                "file": cells["file"].to_numpy()[rows],
            }
        )
        if self.layout.calendar:
            checkins["utc_offset"] = offset[order]
        if np.isfinite(ratings := self._ratings(rows, poi, poi_ids)).any():
            checkins["rating"] = ratings
        if warning := swap_warning(pois["latitude"].to_numpy(), pois["longitude"].to_numpy()):
            self.notes.append(warning)
        if str(cut):
            self.notes.append(f"Only a cut of the source was kept: {cut}.")
        return CheckinData(checkins, pois)

    def _poi_coordinates(self, poi: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        usable = self.rejects.usable
        winners = commonest(poi, [self._latitude, self._longitude], usable, count)
        latitude, longitude = (np.append(axis, np.nan)[winners] for axis in (self._latitude, self._longitude))
        elsewhere = usable & ((latitude[poi] != self._latitude) | (longitude[poi] != self._longitude))
        if moved := len(np.unique(poi[elsewhere])):
            self.remarks.append(f"POIs with several coordinates, each given its commonest: {moved:,}.")
        return latitude, longitude

    def _local_times(
        self, rows: np.ndarray, poi: np.ndarray, latitude: np.ndarray, longitude: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        times = Times(self._times.clock[rows], self._times.offset[rows])
        dates_alone = len(rows) > 0 and not (times.clock % DAY).any()
        if dates_alone:
            self.notes.append("Times are dates without hours, so the order within a day is the file's.")
        if not self.layout.calendar or (dates_alone and self.layout is VLDB17):
            # No instant is meant, and a local offset would only move check-ins into another day.
            return times.clock, np.zeros(len(rows))
        if np.isnan(times.offset).any() and self._timezone is None:
            self.remarks.append("Times without a zone were read as local to the POI. If they aren't, use --timezone.")
        local = zones_at(latitude, longitude).otherwise(Zones.everywhere(dt.UTC, len(latitude))).take(poi[rows])
        utc, offset = resolve(times, local, self._stated.take(rows), self._timezone)
        sample = np.arange(0, len(rows), max(1, len(rows) // _OFFSET_SAMPLE))
        if (local.take(sample).offsets_at(utc[sample]) != offset[sample]).sum() > _ODD_OFFSET_SHARE * len(sample):
            self.remarks.append(
                f"Over {_ODD_OFFSET_SHARE:.0%} of the file's UTC offsets are not those of the POI's time zone. "
                "They were kept, and decide each check-in's hour of day."
            )
        return utc, offset

    def _timeline_order(self, user: np.ndarray, utc: np.ndarray, file: np.ndarray) -> np.ndarray:
        """By user and time. Ties keep the file's order, or its reverse where the file runs newest first."""
        order = np.arange(len(user))
        for number, label in enumerate(self.rows.labels):
            rows = np.flatnonzero(file == number)
            if runs_newest_first(user[rows], utc[rows]):
                order[rows] = rows[::-1]
                self.remarks.append(f"{label} runs newest first, and was reversed.")
        return order[np.lexsort((utc[order], user[order]))]

    def _descriptions(self, poi: np.ndarray, poi_ids: pd.Index) -> dict[str, pd.Series]:
        described: dict[str, pd.Series] = {}
        sources = [(table, poi_ids.get_indexer(table["poi"]), np.ones(len(table), bool)) for table in self.poi_tables]
        for role in ("category", "name"):
            for table, groups, usable in [*sources, (self.rows.cells, poi, self.rejects.usable)]:
                if role in table and ((text := commonest_text(groups, table[role], usable, len(poi_ids))) != "").any():
                    described[role] = described[role].where(described[role] != "", text) if role in described else text
        tables = [table for table in (*self.poi_tables, self.rows.cells) if "visibility" in table]
        visibility = pd.Series("", index=range(len(poi_ids)))
        for value in (PUBLIC, PRIVATE):  # private wins, even from a rejected row
            for table in tables:
                visibility[poi_ids.isin(table["poi"][table["visibility"] == value])] = value
        return described | ({"visibility": visibility} if tables else {})

    def _ratings(self, rows: np.ndarray, poi: np.ndarray, poi_ids: pd.Index) -> np.ndarray:
        rated = next((table for table in self.poi_tables if "rating" in table), None)
        if "rating" in self.rows.cells:
            text = self.rows.cells["rating"].take(rows)
        elif rated is not None:
            groups = poi_ids.get_indexer(rated["poi"])
            text = commonest_text(groups, rated["rating"], np.ones(len(rated), bool), len(poi_ids)).take(poi[rows])
            self.notes.append("Ratings come from the POI table: they belong to the place, not to the visit.")
        else:
            return np.array([])
        ratings = to_numbers(text)
        if (unread := np.isnan(ratings) & ~is_missing(text)).any():
            example = text[unread].iloc[0][:40]
            self.remarks.append(f"Ratings that aren't numbers, such as {example!r}, were left empty: {unread.sum():,}.")
        return ratings

    def _reach(self, latitude: np.ndarray, longitude: np.ndarray) -> str:
        box = Box(np.nanmin(latitude), np.nanmin(longitude), np.nanmax(latitude), np.nanmax(longitude))
        clock = self._times.clock[self.rejects.usable]
        first, last = (np.datetime64(int(seconds // DAY), "D") for seconds in (clock.min(), clock.max()))
        return f"The data spans {box}" + (f", from {first} to {last}." if self.layout.calendar else ".")


def read_times(rows: RawRows, layout: Layout, clock: Clock, rejects: Rejects) -> tuple[Times, Zones]:
    """Each row's time and the zone that the file states for it. Rows without a readable one are rejected."""
    cells = rows.cells
    if layout.own_times:
        times = layout.own_times(cells)
    else:
        # Cells of a broken row have slipped into other columns, and must have no say in how this one is read.
        text = time_text(cells)
        times = parse_times(
            text.where(~cells["ragged"], "") if cells["ragged"].any() else text, clock.time_format, rows.locate
        )
    unread = np.isnan(times.clock)
    missing = unread.copy()
    missing[unread] = is_missing(cells["time"][unread])
    rejects.add(causes.NO_TIME, missing)
    rejects.add(causes.BAD_TIME, unread)
    if "utc_offset" not in cells:
        return times, Zones.everywhere(None, len(cells))
    stated, unreadable = stated_zones(cells["utc_offset"])
    rejects.add(causes.BAD_OFFSET, unreadable)
    return times, stated


def runs_newest_first(user: np.ndarray, utc: np.ndarray) -> bool:
    """Whether nearly every step from one of a user's rows to their next goes back in time."""
    by_user = np.argsort(user, kind="stable")
    steps = np.diff(utc[by_user])[np.diff(user[by_user]) == 0]
    return bool((steps < 0).sum() > _NEWEST_FIRST_SHARE * np.count_nonzero(steps))


def _renumber(codes: np.ndarray, ids: pd.Index) -> tuple[np.ndarray, pd.Index]:
    """Drop the ids that no code uses."""
    used = np.bincount(codes, minlength=len(ids)) > 0
    return (np.cumsum(used) - 1)[codes], ids[used]
