"""A request's times, on the clock of the data that the model was trained on."""

import datetime as dt
from contextlib import suppress

import numpy as np

from recbole_poi.data.corpus import Corpus
from recbole_poi.errors import UserError
from recbole_poi.serving.catalogue import Catalogue
from recbole_poi.serving.request import BadRequest
from recbole_poi.sources.history import parse_time
from recbole_poi.sources.zones import zones_at

_UNIX_SECONDS = (1e8, 4.1e9)  # 1973 to 2100, as in the converter
_ANY_COUNT = (-1e19, 1e19)
_YEARS = range(1900, 2200)


class Clock:
    """Reads ISO 8601 and Unix time itself, as the converter does but without its milliseconds per call."""

    def __init__(self, corpus: Corpus, catalogue: Catalogue) -> None:
        time = corpus.complete.time
        self.latest = float(time.max())
        # Atomic files may count time in any way, and a request's numbers are then taken as they are.
        self.unix = _UNIX_SECONDS[0] <= self.latest < _UNIX_SECONDS[1] and corpus.calendar
        self.zoned = corpus.calendar and catalogue.located
        # A model that was trained on UTC hours must not be served local ones.
        self.keeps_offsets = bool(corpus.complete.fields["utc_offset"].any())
        self._coordinates = catalogue.coordinates.numpy()
        self._zones: dict[int, dt.tzinfo] = {}

    def date(self, seconds: float) -> dt.datetime | None:
        return dt.datetime.fromtimestamp(seconds, dt.UTC) if self.unix else None

    def zones_of(self, pois: np.ndarray) -> list[dt.tzinfo]:
        numbers = pois.tolist()
        if missing := list(set(numbers) - self._zones.keys()):
            self._zones.update(zip(missing, self.zones_at(self._coordinates[missing]), strict=True))
        return [self._zones[poi] for poi in numbers]

    def zones_at(self, coordinates: np.ndarray) -> list[dt.tzinfo]:
        if not self.zoned:
            return [dt.UTC] * len(coordinates)
        found = zones_at(*coordinates.T)
        return [dt.UTC if code < 0 else found.zones[code] for code in found.codes]

    def offset(self, seconds: float, zone: dt.tzinfo) -> float:
        """Minutes ahead of UTC."""
        if not (self.keeps_offsets and 0 <= seconds < _UNIX_SECONDS[1]):
            return 0.0
        return _minutes_ahead(dt.datetime.fromtimestamp(seconds, zone))

    def read(self, text: str, zone: dt.tzinfo, field: str) -> tuple[float, float]:
        """UTC seconds and the local offset. A time without a zone is in `zone`."""
        with suppress(ValueError):
            number = float(text)
            earliest, latest = _UNIX_SECONDS if self.unix else _ANY_COUNT
            for seconds in (number, number / 1000) if self.unix else (number,):
                if earliest <= seconds < latest:
                    return seconds, self.offset(seconds, zone)
        with suppress(ValueError):
            if (moment := dt.datetime.fromisoformat(text.strip())).year in _YEARS:
                seconds = (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()
                # `Z` says how the time was stored, not where the user was.
                return seconds, _minutes_ahead(moment) * self.keeps_offsets or self.offset(seconds, zone)
        raise BadRequest(field, "write a time as 2012-04-03T18:00, with or without a zone, or as Unix time.")

    def read_at(self, text: str, zone: dt.tzinfo) -> float:
        """The time of a request, which may have any spelling that the converter reads."""
        try:
            return self.read(text, zone, "at")[0]
        except BadRequest:
            with suppress(UserError):
                return parse_time(text, timezone=str(zone))[0]
            raise


def _minutes_ahead(moment: dt.datetime) -> float:
    return (moment.utcoffset() or dt.timedelta()).total_seconds() / 60
