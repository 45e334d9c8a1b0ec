"""Which places may be listed: what the privacy rule shows to whom (docs/privacy.md), and a request's filters."""

from collections.abc import Callable, Iterable
from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np

from recbole_poi.core.checkins import Checkins
from recbole_poi.core.columns import differ, put, widened, with_room
from recbole_poi.core.errors import BadRequest
from recbole_poi.core.opening_hours import Schedules, read_open_at
from recbole_poi.core.places import Places, haversine_km
from recbole_poi.core.privacy import Attendance, PrivacyRule
from recbole_poi.core.scoring import EligiblePlaces
from recbole_poi.serving.categories import Categories, Tags
from recbole_poi.serving.census import Census
from recbole_poi.serving.request import DEFAULT_KM, Filters
from recbole_poi.serving.spots import Spots

Selection = np.ndarray | None
"""Some places: their numbers, so that the work grows only with those; a mask of the catalogue; or None for all."""

_CELLS_REMEMBERED = 2**14


class _Marks(NamedTuple):
    """By place."""

    shown: np.ndarray  # to anybody
    open: np.ndarray
    listable: np.ndarray  # shown and open

    @classmethod
    def of(cls, places: Places, attendance: Attendance, privacy: PrivacyRule) -> "_Marks":
        shown = privacy.shown(places, attendance) & places.ids.in_use
        is_open = places.ids.in_use & ~places.closed
        return cls(shown, is_open, shown & is_open)


class Catalogue:
    """The places that are served, and all that finds them: by category, by position and by hours."""

    def __init__(self, places: Places, attendance: Attendance, privacy: PrivacyRule) -> None:
        self.places = places
        self.privacy = privacy
        self.changed = np.zeros(0, np.int64)  # the places that differ in the catalogue that this one was made from
        self.visitors, self._homelike = map(with_room, attendance)
        self.shown, self._open, self._listable = map(with_room, _Marks.of(places, attendance, privacy))
        self._none = with_room(np.zeros(len(places), bool))
        self.categories = Categories(places.category.texts, privacy.groups)
        self._census = Census.of(places, self.shown)
        # The places that anybody may be sent to, and of which it is known when they were new.
        self.dated = np.flatnonzero(self._listable & np.isfinite(places.added))
        self._spots = Spots.among(places, places.located)
        self.shown_spots = Spots.among(places, self.shown)
        self._shown_in_boxes: dict[tuple[tuple[float, float], float], int] = {}

    def updated(self, places: Places, changed: np.ndarray) -> "Catalogue":
        """With a later version of its places, at the cost of the `changed` ones. New ones have no visitors."""
        later = copy(self)
        later.places, later.changed = places, changed
        later.visitors = widened(self.visitors, len(places))
        later._homelike = widened(self._homelike, len(places), True)
        later._none = widened(self._none, len(places))
        attendance = Attendance(later.visitors[changed], later._homelike[changed])
        marks = _Marks.of(places.take(changed), attendance, self.privacy)
        later.shown = put(self.shown, changed, marks.shown)
        later._open = put(self._open, changed, marks.open)
        later._listable = put(self._listable, changed, marks.listable)

        known = changed[changed < len(self.places)]
        later._census = self._census.updated((self.places, self.shown, known), (places, later.shown, changed))
        was_dated = known[self._listable[known] & np.isfinite(self.places.added[known])]
        is_dated = changed[marks.listable & np.isfinite(places.added[changed])]
        later.dated = _sorted_with(self.dated, was_dated, is_dated)
        if places.category.texts is not self.places.category.texts:
            later.categories = Categories(places.category.texts, self.privacy.groups, self.categories)
        if places.tags.texts is not self.places.tags.texts:
            later.tags = Tags(places.tags.texts, self.tags)
        later.schedules = self.schedules.updated(places, changed)
        later._follow_on_the_map(self, known, new=changed[changed >= len(self.places)])
        return later

    def _follow_on_the_map(self, earlier: "Catalogue", known: np.ndarray, new: np.ndarray) -> None:
        places = self.places
        has_moved = differ(earlier.places.coordinates[known], places.coordinates[known])
        self._spots = earlier._spots.updated(places, places.located, np.append(known[has_moved], new))
        was_shown, is_shown = earlier.shown[known], self.shown[known]
        in_view = np.append(known[(was_shown != is_shown) | (has_moved & is_shown)], new[self.shown[new]])
        if len(in_view):
            self.shown_spots = earlier.shown_spots.updated(places, self.shown, in_view)
            self._shown_in_boxes = {}

    @property
    def n_shown(self) -> int:
        return self._census.totals["shown"]

    @property
    def hides_any(self) -> bool:
        return self._census.totals["in_use"] > self.n_shown

    @property
    def has_hours(self) -> bool:
        """Hidden places have no say."""
        return self._census.totals["shown_with_hours"] > 0

    @property
    def shown_categories(self) -> np.ndarray:
        """By code."""
        return self._census.by_category > 0

    @property
    def shown_tags(self) -> np.ndarray:
        """By code."""
        return self._census.by_tags > 0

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
        listable = some[self._listable[some]]
        return EligiblePlaces(self._mask(listable), if_visited, is_filtered=True, few=listable)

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
    def tags(self) -> Tags:
        return Tags(self.places.tags.texts)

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
        return pois[haversine_km(self.places.coordinates.take(pois, axis=0), np.array(point)) <= km]

    def _in_a_box(self, point: tuple[float, float], km: float) -> np.ndarray:
        if not self._census.totals["located"] and len(self.places) > 1:
            raise BadRequest("near", "these POIs have no coordinates.")
        return self._spots.in_a_box(point, km)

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
        return self._census.is_far(latitude, longitude)


def _sorted_with(numbers: np.ndarray, leaving: np.ndarray, entering: np.ndarray) -> np.ndarray:
    if np.array_equal(leaving, entering):
        return numbers
    entering = np.sort(entering)
    if not len(leaving) and not (numbers[-1:] > entering[0]).any():
        return widened(numbers, len(numbers) + len(entering), entering)
    numbers = np.delete(numbers, numbers.searchsorted(leaving))
    return np.insert(numbers, numbers.searchsorted(entering), entering)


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
        known = self._catalogue.shown_categories
        known[self._catalogue.places.category.codes[self._stored.poi]] = True
        return known

    def know_category(self, name: str) -> bool:
        return self._catalogue.categories.is_known(name, self.categories)

    @cached_property
    def _tags(self) -> np.ndarray:
        known = self._catalogue.shown_tags
        known[self._catalogue.places.tags.codes[self._stored.poi]] = True
        return known

    def know_tag(self, tag: str) -> bool:
        return self._catalogue.tags.is_known(tag, self._tags)
