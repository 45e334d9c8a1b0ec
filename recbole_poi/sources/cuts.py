"""--bbox, --since and --until: a city or a period out of a larger file."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from recbole_poi.errors import UserError
from recbole_poi.sources.cells import cell_as_text
from recbole_poi.times import DAY, parse_time

Moment = str | float | dt.date


@dataclass(frozen=True)
class Box:
    south: float
    west: float
    north: float
    east: float

    @classmethod
    def parse(cls, given: str | Sequence[float]) -> "Box":
        usage = f"--bbox={given}: give SOUTH,WEST,NORTH,EAST in degrees, such as --bbox=40.5,-74.3,40.9,-73.7."
        try:
            box = cls(*map(float, given.strip("[]() ").split(",") if isinstance(given, str) else given))
        except (TypeError, ValueError) as error:
            raise UserError(usage) from error
        if not (-90 <= box.south < box.north <= 90 and abs(box.west) <= 180 and abs(box.east) <= 180):
            raise UserError(usage)
        if 0 <= box.west - box.east < 180:
            raise UserError(f"{usage} West is the smaller longitude, unless the box crosses the date line.")
        return box

    @classmethod
    def around(cls, pois: pd.DataFrame) -> "Box":
        spots = pois[["latitude", "longitude"]]
        return cls(*spots.min().tolist(), *spots.max().tolist())

    def holds(self, pois: pd.DataFrame) -> np.ndarray:
        combine = np.logical_and if self.west < self.east else np.logical_or
        across = combine(self.west <= pois["longitude"], pois["longitude"] <= self.east)
        return (pois["latitude"].between(self.south, self.north) & across).to_numpy()

    def __str__(self) -> str:
        return f"latitude {self.south:g} to {self.north:g}, longitude {self.west:g} to {self.east:g}"


@dataclass(frozen=True)
class Limit:
    """One end of a period. Without a zone, it is read on each check-in's local clock."""

    text: str
    clock: float
    offset: float

    @classmethod
    def parse(cls, given: Moment, flag: str) -> "Limit":
        clock, offset = parse_time(text := cell_as_text(given))
        if np.isnan(clock):
            raise UserError(f"{flag}={text}: write a date as 2012-04-03, or a time as 2012-04-03T18:00:00.")
        whole_day = flag == "--until" and ":" not in text and np.isnan(offset) and clock % DAY == 0
        return cls(text, clock + (DAY - 1e-3 if whole_day else 0), offset)

    def seconds_until(self, utc: np.ndarray, local_offset: np.ndarray) -> np.ndarray:
        return utc + (local_offset if np.isnan(self.offset) else self.offset) * 60 - self.clock


@dataclass(frozen=True)
class Cut:
    box: Box | None = None
    since: Limit | None = None
    until: Limit | None = None

    @classmethod
    def parse(cls, bbox: str | Sequence[float] | None, since: Moment | None, until: Moment | None) -> "Cut":
        cut = cls(
            None if bbox is None else Box.parse(bbox),
            None if since is None else Limit.parse(since, "--since"),
            None if until is None else Limit.parse(until, "--until"),
        )
        if cut.since and cut.until and cut.since.clock > cut.until.clock + DAY:
            raise UserError(f"--since={cut.since.text} is after --until={cut.until.text}.")
        return cut

    def in_period(self, utc: np.ndarray, local_offset: np.ndarray) -> np.ndarray:
        inside = np.ones(len(utc), bool)
        if self.since:
            inside &= self.since.seconds_until(utc, local_offset) >= 0
        if self.until:
            inside &= self.until.seconds_until(utc, local_offset) <= 0
        return inside

    def __str__(self) -> str:
        """Empty when nothing is cut."""
        parts = [self.box, self.since and f"since {self.since.text}", self.until and f"until {self.until.text}"]
        return ", ".join(str(part) for part in parts if part)
