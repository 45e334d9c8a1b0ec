"""Clock readings -> UTC and the local offset, by the file's own word or else by the place's time zone."""

import datetime as dt
import zoneinfo
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import tzfpy

from recbole_poi.errors import UserError, did_you_mean
from recbole_poi.sources.cells import is_missing, to_numbers
from recbole_poi.times import DAY, Times, parse_offset

LOCAL = "local"
"""As a value of --timezone: the offset column's zone, or else the POI's."""


@dataclass(frozen=True)
class Zones:
    """A time zone for each row."""

    codes: np.ndarray
    """Positions in `zones`; -1 where the zone is unknown."""
    zones: Sequence[dt.tzinfo]

    @classmethod
    def everywhere(cls, zone: dt.tzinfo | None, rows: int) -> "Zones":
        return cls(np.full(rows, -1), []) if zone is None else cls(np.zeros(rows, int), [zone])

    @classmethod
    def of(cls, by_row: Sequence[dt.tzinfo]) -> "Zones":
        codes, zones = pd.factorize(np.array(by_row, dtype=object))
        return cls(codes, list(zones))

    def take(self, rows: np.ndarray) -> "Zones":
        """The zones of `rows`, where -1 stands for no row."""
        return Zones(np.append(self.codes, -1)[rows], self.zones)

    def otherwise(self, fallback: "Zones") -> "Zones":
        shifted = np.where(fallback.codes < 0, -1, fallback.codes + len(self.zones))
        return Zones(np.where(self.codes < 0, shifted, self.codes), [*self.zones, *fallback.zones])

    def filled(self, user: np.ndarray) -> "Zones":
        """An unknown zone is that of the user's neighbouring row, or else the commonest, or else UTC."""
        if (self.codes >= 0).all():
            return self
        codes = pd.Series(self.codes).where(self.codes >= 0).groupby(user).ffill().groupby(user).bfill()
        return Zones(codes.fillna(next(iter(codes.mode()), -1)).to_numpy(int), self.zones).otherwise(
            Zones.everywhere(dt.UTC, len(user))
        )

    def offsets_at(self, utc: np.ndarray) -> np.ndarray:
        """Minutes ahead of UTC at each instant."""
        offsets = np.full(len(utc), np.nan)
        for zone, rows in self._groups(np.isfinite(utc)):
            instants = pd.DatetimeIndex(utc[rows].astype(np.int64).astype("datetime64[s]"))
            offsets[rows] = (instants.tz_localize("UTC").tz_convert(zone).tz_localize(None) - instants).total_seconds()
        return offsets / 60

    def to_utc(self, clock: np.ndarray) -> np.ndarray:
        """A reading that a change of clocks skips or repeats takes the offset from before the change."""
        before, after = self.offsets_at(clock - DAY), self.offsets_at(clock + DAY)
        early, late = clock - before * 60, clock - after * 60
        return np.where((self.offsets_at(early) != before) & (self.offsets_at(late) == after), late, early)

    def _groups(self, wanted: np.ndarray) -> Iterator[tuple[dt.tzinfo, np.ndarray]]:
        rows = np.flatnonzero(wanted & (self.codes >= 0))
        for code, positions in pd.Series(rows).groupby(self.codes[rows]).indices.items():
            yield self.zones[code], rows[positions]


def parse_zone(name: object) -> dt.tzinfo | str | None:
    """The value of --timezone."""
    if name is None:
        return None
    zone = LOCAL if str(name).lower() == LOCAL else _zone(str(name))
    if zone is None:
        nearest = did_you_mean(str(name), zoneinfo.available_timezones())
        raise UserError(f"--timezone={name} is unknown.{nearest} Write it like Asia/Tokyo, UTC, +09:00 or local.")
    return zone


def zone_names(latitude: np.ndarray, longitude: np.ndarray) -> list[str]:
    return [tzfpy.get_tz(x, y) for x, y in zip(longitude.tolist(), latitude.tolist(), strict=True)]


def zones_at(latitude: np.ndarray, longitude: np.ndarray) -> Zones:
    """The time zone of each place; unknown where it has no coordinates."""
    known = (np.abs(latitude) <= 90) & (np.abs(longitude) <= 180)
    # The zone map has no entry on the date line or at the poles themselves.
    found = zone_names(latitude[known].clip(-89.99, 89.99), longitude[known].clip(-179.99, 179.99))
    codes = np.full(len(latitude), -1)
    codes[known], names = pd.factorize(np.array(found, dtype=object))
    zones = [_zone(name) or _nautical_zone(longitude[codes == code][0]) for code, name in enumerate(names)]
    return Zones(codes, zones)


def stated_zones(text: pd.Series) -> tuple[Zones, np.ndarray]:
    """A column of offsets (minutes, hours, seconds, `+08:00`) or zone names, and which of its cells are unreadable."""
    codes, distinct = pd.factorize(text)
    cells = pd.Series(distinct)
    numbers = np.where(cells.str.fullmatch(r"[+-](0\d|1[0-4])(00|30|45)"), np.nan, to_numbers(cells))
    # No zone is under 15 minutes or over 14 hours from UTC, so the sizes tell the unit.
    sizes = np.abs(numbers[np.isfinite(numbers) & (numbers != 0)])
    typical = np.median(sizes) if len(sizes) else 60
    minutes = numbers * (60 if typical <= 14 else 1 if typical <= 14 * 60 else 1 / 60)
    zones = [
        _zone(cell) if np.isnan(ahead) else _fixed(ahead) if ahead % 15 == 0 and abs(ahead) <= 14 * 60 else None
        for cell, ahead in zip(cells, minutes.round(6), strict=True)
    ]
    known = np.array([zone is not None for zone in zones], dtype=bool)
    stated = Zones(np.where(known[codes], codes, -1), [zone or dt.UTC for zone in zones])
    return stated, (~known & ~is_missing(cells))[codes]


def resolve(times: Times, local: Zones, stated: Zones, timezone: dt.tzinfo | str) -> tuple[np.ndarray, np.ndarray]:
    """UTC seconds and local offsets in minutes, from the places' zones and those that the file states."""
    zones = stated.otherwise(local)
    utc = times.clock - times.offset * 60
    naive = np.flatnonzero(np.isnan(times.offset))
    clocks = zones.take(naive) if isinstance(timezone, str) else Zones.everywhere(timezone, len(naive))
    utc[naive] = clocks.to_utc(times.clock[naive])
    # `Z` and `+00:00` say how the time was stored, not where the user was.
    written = np.isfinite(times.offset) & (times.offset != 0) & (stated.codes < 0)
    return utc, np.where(written, times.offset, zones.offsets_at(utc))


def _zone(name: str) -> dt.tzinfo | None:
    if np.isfinite(minutes := parse_offset(name)):
        return _fixed(minutes)
    try:
        return zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        return None


def _fixed(minutes: float) -> dt.tzinfo:
    return dt.timezone(dt.timedelta(minutes=minutes))


def _nautical_zone(longitude: float) -> dt.tzinfo:
    return _fixed(round(longitude / 15) * 60)
