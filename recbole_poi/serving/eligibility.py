"""Which places may be listed: what the privacy rule shows to whom (docs/privacy.md), and a request's filters."""

import math
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from recbole_poi.core.checkins import Checkins
from recbole_poi.core.errors import BadRequest
from recbole_poi.core.opening_hours import Schedules, read_open_at
from recbole_poi.core.places import EARTH_RADIUS_KM, Places, haversine_km
from recbole_poi.core.privacy import Attendance, PrivacyRule
from recbole_poi.core.scoring import EligiblePlaces
from recbole_poi.serving.categories import Categories, Tags
from recbole_poi.serving.request import DEFAULT_KM, Filters

Selection = np.ndarray | None
"""Some places: their numbers, so that the work grows only with those; a mask of the catalogue; or None for all."""

_CELLS_REMEMBERED = 2**14


class Spots(NamedTuple):
    """Some places in the order of their latitudes. Those without one come last."""

    pois: np.ndarray
    latitudes: np.ndarray
    longitudes: np.ndarray

    @classmethod
    def of(cls, places: Places, pois: np.ndarray) -> "Spots":
        pois = pois[np.nan_to_num(places.coordinates[pois, 0], nan=np.inf).argsort()]
        return cls(pois, *places.coordinates[pois].T.copy())

    def among(self, mask: np.ndarray) -> "Spots":
        kept = mask[self.pois]
        return Spots(*(values[kept] for values in self))

    def in_a_box(self, point: tuple[float, float], km: float) -> np.ndarray:
        """The numbers of those in the box around that circle."""
        pois, latitudes, longitudes = self
        degrees = min(math.degrees(km / EARTH_RADIUS_KM), 180) + 1e-9
        band = slice(*latitudes.searchsorted([point[0] - degrees, point[0] + degrees]))
        across = degrees / max(1e-9, math.cos(math.radians(min(90, abs(point[0]) + degrees))))
        west, east = point[1] - across, point[1] + across
        if west >= -180 and east <= 180:
            return pois[band][(longitudes[band] >= west) & (longitudes[band] <= east)]
        return pois[band][abs(abs(longitudes[band] - point[1]) - 180) >= 180 - across]


class Catalogue:
    """The places that are served, and all that finds them: by category, by position and by hours."""

    def __init__(
        self, places: Places, attendance: Attendance, privacy: PrivacyRule, earlier: "Catalogue | None" = None
    ) -> None:
        self.places = places
        self.visitors = attendance.visitors
        self.privacy = privacy
        self.shown = privacy.shown(places, attendance) & places.ids.in_use  # to anybody
        self.n_shown = np.count_nonzero(self.shown)
        self.hides_any = bool((places.ids.in_use & ~self.shown).any())
        self._open = places.ids.in_use & ~places.closed
        self._listable = self.shown & self._open
        self._none = np.zeros(len(places), bool)

        texts = places.category.texts
        is_same = earlier and earlier.categories.texts == texts
        self.categories: Categories = earlier.categories if earlier and is_same else Categories(texts, privacy.groups)
        self.shown_categories = np.bincount(places.category.codes[self.shown], minlength=len(texts)) > 0
        tags = places.tags.texts
        self.tags: Tags = earlier.tags if earlier and earlier.tags.texts == tags else Tags(tags)

        self._spots = Spots.of(places, np.arange(len(places)))
        self._shown_in_boxes: dict[tuple[tuple[float, float], float], int] = {}

    def eligible(self, filters: Filters, new_only: bool) -> EligiblePlaces:
        """A place in the user's own history may be hidden from others, but not closed."""
        area = None if filters.near is None else self.around(filters.near, filters.within_km or DEFAULT_KM)
        return self.only(self.passing(filters, area), new_only)

    def check(self, filters: Filters) -> None:
        """Refuse what `eligible` would, without its work."""
        if filters.near is not None:
            self._in_a_box(filters.near, 0)
        if filters.open_at is not None:
            read_open_at(filters.open_at)

    def only(self, some: Selection, new_only: bool) -> EligiblePlaces:
        eligible = EligiblePlaces(self._listable, self._none if new_only else self._open)
        if some is None:
            return eligible
        if some.dtype == bool:
            return eligible.among(some)
        if_visited = self._none if new_only else self._mask(some[self._open[some]])
        return EligiblePlaces(self._mask(some[self._listable[some]]), if_visited, is_filtered=True)

    def passing(self, filters: Filters, some: Selection) -> Selection:
        """Those that pass every filter but `near`."""
        ids = self.places.ids
        if filters.candidates is not None:
            named = np.unique(ids.numbers(filters.candidates))
            some = named if some is None else _where(some, self._mask(named))
        if filters.category is not None:
            some = self.with_category(self._categories_named(filters.category), some)
        if filters.exclude_category:
            some = self.with_category(~self._categories_named(filters.exclude_category), some)
        if filters.tags:
            some = _where(some, self.tags.holding(filters.tags), self.places.tags.codes)
        if filters.exclude:
            some = _where(some, ~self._mask(ids.numbers(filters.exclude)))
        # Last, since hours are slow to read, and those of places that are out already needn't be.
        if filters.open_at is not None:
            shut = self.schedules.shut(read_open_at(filters.open_at), None if some is None else self._mask(some))
            some = _where(some, ~self._mask(shut)) if len(shut) else some
        return some

    def with_category(self, wanted: np.ndarray, some: Selection) -> np.ndarray:
        """`wanted` is a mask of the categories."""
        return _where(some, wanted, self.places.category.codes)

    def _mask(self, some: np.ndarray) -> np.ndarray:
        if some.dtype == bool:
            return some
        mask = np.zeros(len(self.places), bool)
        mask[some] = True
        return mask

    @cached_property
    def schedules(self) -> Schedules:
        return Schedules(self.places)

    @cached_property
    def has_hours(self) -> bool:
        """Hidden places have no say."""
        return bool(self.places.opening_hours.codes[self.shown].any())

    @cached_property
    def shown_tags(self) -> np.ndarray:
        """By code."""
        return np.bincount(self.places.tags.codes[self.shown], minlength=len(self.tags.texts)) > 0

    @cached_property
    def dated(self) -> np.ndarray:
        """The numbers of the places that anybody may be sent to, and of which it is known when they were new."""
        return np.flatnonzero(self._listable & np.isfinite(self.places.added))

    def may_be_homes(self, pois: np.ndarray) -> np.ndarray:
        """Which of these are in no group, and have so few visitors that strangers aren't shown them."""
        return (self.categories.group[self.places.category.codes[pois]] == 0) & ~self.shown[pois]

    def of_categories(self, names: Iterable[str]) -> np.ndarray:
        """By place: whether it lists any of these categories."""
        codes = [code for name in set(names) for code in self.categories.listing(name)]
        return self.categories.mask(codes)[self.places.category.codes]

    def _categories_named(self, names: Iterable[str]) -> np.ndarray:
        """By code: whether it lists any of these categories, or is in any of these groups."""
        return self.categories.mask(code for name in set(names) for code in self.categories.matching(name))

    def around(self, point: tuple[float, float], km: float) -> np.ndarray:
        """The numbers of the places within so many km."""
        pois = self._in_a_box(point, km)  # which spares a large catalogue most of the trigonometry
        return pois[haversine_km(self.places.coordinates[pois], np.array(point)) <= km]

    def _in_a_box(self, point: tuple[float, float], km: float) -> np.ndarray:
        if np.isnan(self._spots.latitudes[0]) and len(self.places) > 1:
            raise BadRequest("near", "these POIs have no coordinates.")
        return self._spots.in_a_box(point, km)

    @cached_property
    def shown_spots(self) -> Spots:
        return self._spots.among(self.shown)

    def shown_in_a_box(self, point: tuple[float, float], km: float) -> int:
        """How many there are. It is remembered, since scenarios ask about the same cells of a grid again and again."""
        count = self._shown_in_boxes.get((point, km))
        if count is None:
            if len(self._shown_in_boxes) >= _CELLS_REMEMBERED:
                self._shown_in_boxes.clear()
            count = self._shown_in_boxes[point, km] = len(self.shown_spots.in_a_box(point, km))
        return count

    def is_far(self, latitude: float | None, longitude: float | None) -> bool:
        """From every place. Hidden ones have no say, or it would tell of them."""
        if latitude is None or longitude is None:
            return False
        return not self.inhabited[int(latitude + 90), int(longitude + 180) % 360] and bool(self.inhabited.any())

    @cached_property
    def inhabited(self) -> np.ndarray:
        """[181, 360]: is a shown place in this square of one degree, or in one beside it?"""
        row, column = (self.places.coordinates[self.shown & self.places.located] + [90, 180]).astype(int).T
        squares = np.zeros((181, 360), bool)
        squares[row, column % 360] = True
        steps = [(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1)]
        return np.any([np.roll(squares, step, (0, 1)) for step in steps], axis=0)


def _where(some: Selection, wanted: np.ndarray, codes: np.ndarray | None = None) -> np.ndarray:
    """`wanted` is a mask of the places, or of their `codes`. Numbers stay numbers."""
    if some is not None and some.dtype != bool:
        return some[wanted[some if codes is None else codes[some]]]
    mask = wanted if codes is None else wanted.take(codes)
    return mask if some is None else mask & some


class Askers:
    """What the users of a request may learn of: all that is shown to anybody, and the places of their stored histories.

    Whatever else a request names is answered as if it were unknown, so that guessing tells nothing.
    """

    def __init__(self, catalogue: Catalogue, stored: Callable[[], Checkins]) -> None:
        """`stored` is called only if it is needed."""
        self._catalogue = catalogue
        self._read_stored = stored

    @cached_property
    def _stored(self) -> Checkins:
        return self._read_stored()

    def each_may_see(self, rows: np.ndarray, pois: np.ndarray) -> np.ndarray:
        """For each pair of an asker's position and a place's number, which is 0 for an unknown one."""
        shown = self._catalogue.shown[pois]
        return shown if shown.all() else shown | self._stored.holds(rows, pois)

    def any_may_see(self, ids: list[str]) -> np.ndarray:
        pois = self._catalogue.places.ids.numbers(ids)
        shown = self._catalogue.shown[pois]
        return shown if shown.all() else shown | np.isin(pois, self._stored.poi)

    @cached_property
    def categories(self) -> np.ndarray:
        """By code."""
        known = self._catalogue.shown_categories.copy()
        known[self._catalogue.places.category.codes[self._stored.poi]] = True
        return known

    def know_category(self, name: str) -> bool:
        return self._catalogue.categories.is_known(name, self.categories)

    @cached_property
    def _tags(self) -> np.ndarray:
        known = self._catalogue.shown_tags.copy()
        known[self._catalogue.places.tags.codes[self._stored.poi]] = True
        return known

    def know_tag(self, tag: str) -> bool:
        return self._catalogue.tags.is_known(tag, self._tags)
