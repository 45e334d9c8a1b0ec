"""From a scorer's order to a page of a list. Every request comes this way.

A list is made entry by entry, and nothing here or in `steps.py` knows where it will be cut. So pages are slices of one
list, whatever reorders it.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from recbole_poi.core.places import haversine_km
from recbole_poi.core.scoring import EligiblePlaces, Lists
from recbole_poi.serving.eligibility import Catalogue
from recbole_poi.serving.request import Filters

QUARTER_AT_KM = 0.3  # where `near` leaves a place a quarter of its merit
_SPARE = 20  # further places that are ranked, to replace those that are passed over
_POOL = 500  # places that are reordered together, at most
_FLATNESS = 5  # the first place of a scorer's order has twice the merit of the sixth
_BRANCH_NUMBER = re.compile(r"\s#\s?\d+$")

Entry = tuple[int, float, object]
"""A place, its score, and what its scorer or a step has to say of it."""


class Source(NamedTuple):
    """Whatever orders the places for some rows of a request. The fields are those of a `Scorer`."""

    name: str
    top_k: Callable[[np.ndarray, int, EligiblePlaces], Lists]  # for these rows, which are in order
    steady_k: float
    ranks_by_near: bool


class Limits(NamedTuple):
    """On the places of one name, and of one category."""

    catalogue: Catalogue
    per_name: int | None
    per_category: int | None

    @classmethod
    def of(cls, catalogue: Catalogue, filters: Filters, is_discovery: bool) -> "Limits":
        # Whoever names the candidates wants them all ranked.
        usual = 1 if is_discovery and filters.candidates is None else None
        per_name = (filters.max_per_name or usual) if catalogue.places.has_names else None
        return cls(catalogue, per_name, filters.max_per_category)

    def on(self, poi: int) -> dict[tuple[str, str], int]:
        places = self.catalogue.places
        limits = {}
        if self.per_name and (name := chain(places.name[poi])):
            limits["name", name] = self.per_name
        if self.per_category:
            for category in self.catalogue.categories.listed_in(places.category.codes[poi]):
                limits["category", category] = self.per_category
        return limits


@lru_cache(2**14)
def chain(name: str) -> str:
    """`McDonald's`, `MCDONALDS` and `McDonalds #204` are one."""
    return re.sub(r"[\W_]", "", _BRANCH_NUMBER.sub("", name).casefold())


class Draft:
    """One list in the making, which decides whether a place may still join it."""

    def __init__(self, limits: Limits, barred: Iterable[int] = ()) -> None:
        self._limits = limits
        self._barred = set(barred)  # and those that it has
        self._taken: Counter[tuple[str, str]] = Counter()

    def takes(self, entry: Entry) -> bool:
        """If it does, the place counts from now on."""
        poi = entry[0]
        if poi in self._barred:
            return False
        limits = self._limits.on(poi)
        if any(self._taken[kind] >= limit for kind, limit in limits.items()):
            return False
        for kind in limits:
            self._taken[kind] += 1
        self._barred.add(poi)
        return True

    def narrowed(self, eligible: EligiblePlaces) -> EligiblePlaces:
        """Without the categories that are full, so that a scorer needn't go through all their places."""
        most = self._limits.per_category
        full = [name for (kind, name), taken in self._taken.items() if kind == "category" and taken == most]
        return eligible.among(~self._limits.catalogue.of_categories(full)) if full else eligible


class Ranking:
    """A source's order of the eligible places for some rows, worked out in rounds, as deep as it is read.

    The rounds' depths are fixed, since a scorer that is asked for more may put other places first.
    """

    def __init__(self, source: Source, rows: np.ndarray, eligible: EligiblePlaces, first: int, needed: int = 0) -> None:
        """The `first` round is worked out for all rows together, and so is any that `needed` entries reach into."""
        self._source = source
        self._rows = rows
        self._eligible = eligible
        self._first = int(min(first, source.steady_k))
        self._needed = needed
        self._of_all_rows: dict[int, Lists] = {}

    @classmethod
    def to_reorder(cls, source: Source, rows: np.ndarray, eligible: EligiblePlaces) -> "Ranking":
        return cls(source, rows, eligible, _POOL)

    def rounds(self, row: int, draft: Draft) -> Iterator[Lists]:
        """Each has one dimension, and only places that no earlier one had."""
        given = np.zeros(0, np.int64)
        earlier = 0
        for depth in self._depths():
            # Where the first round ends depends on the page, so nothing may change before `steady_k` is reached.
            may_narrow = earlier and (earlier >= self._source.steady_k or self._source.steady_k == np.inf)
            eligible = draft.narrowed(self._eligible) if may_narrow else self._eligible
            is_shared = eligible is self._eligible and (not earlier or earlier < self._needed)
            ranked = self._shared(row, depth) if is_shared else self._alone(row, depth, eligible)
            is_new = ranked.poi > 0
            if earlier:
                is_new &= ~np.isin(ranked.poi, given)
            yield Lists(*(values[is_new] for values in ranked))
            if not ranked.poi[-1]:
                return
            given = np.append(given, ranked.poi[is_new])
            earlier = depth

    def _depths(self) -> Iterator[int]:
        yield self._first
        steady = self._source.steady_k
        if self._first < steady < np.inf:
            yield int(steady)
        least = self._first if steady == np.inf else steady
        yield from (depth for step in count() if (depth := 250 * 4**step) > least)

    def _shared(self, row: int, depth: int) -> Lists:
        if depth not in self._of_all_rows:
            self._of_all_rows[depth] = self._top_k(self._rows, depth, self._eligible)
        position = self._rows.searchsorted(row)
        return Lists(*(values[position] for values in self._of_all_rows[depth]))

    def _alone(self, row: int, depth: int, eligible: EligiblePlaces) -> Lists:
        return Lists(*(values[0] for values in self._top_k(np.array([row]), depth, eligible)))

    def _top_k(self, rows: np.ndarray, depth: int, eligible: EligiblePlaces) -> Lists:
        # The padding is no place, so a round as deep as the catalogue ends in a blank, and is the last.
        return self._source.top_k(rows, min(depth, len(eligible.if_visited)), eligible)


def entries(ranked: Lists, order: np.ndarray | slice = slice(None)) -> Iterator[Entry]:
    return zip(*(values[order].tolist() for values in ranked), strict=True)


def merit_by_rank(ranked: Lists) -> np.ndarray:
    """Models' scores have no common scale, so only their order counts."""
    return 1 / (_FLATNESS + np.arange(len(ranked.poi)))


def nearness(km: np.ndarray, quarter_at_km: float) -> np.ndarray:
    """It falls with the square of the distance, since the number of rival places grows so."""
    return 1 / (1 + km / quarter_at_km) ** 2


def nearest_first(rounds: Iterable[Lists], coordinates: np.ndarray, near: tuple[float, float]) -> Iterator[Entry]:
    """For a scorer that doesn't heed `near` itself."""
    for ranked in rounds:
        km = haversine_km(coordinates[ranked.poi], np.array(near))
        merit = merit_by_rank(ranked) * nearness(km, QUARTER_AT_KM)
        yield from entries(ranked, np.argsort(-merit, kind="stable"))


class Page(NamedTuple):
    """The part of each list that is wanted."""

    offset: int
    k: int

    @property
    def end(self) -> int:
        return self.offset + self.k

    def cut(self, lists: Iterable[Iterator[Entry]], n_rows: int, is_reordered: bool) -> Lists:
        """Scores never rise down a list. In one that is reordered they are 1 / rank."""
        page = Lists.empty(n_rows, self.k)
        for row, whole in enumerate(lists):
            start = list(islice(whole, self.end))
            for position, (poi, _, told) in enumerate(start[self.offset :]):
                page.poi[row, position] = poi
                page.reason[row, position] = told
            if is_reordered:
                scores = 1 / np.arange(1, len(start) + 1)
            else:
                scores = np.fmin.accumulate([score for _, score, _ in start])
            page.score[row, : len(scores[self.offset :])] = scores[self.offset :]
        return page


def predicted(
    source: Source,
    rows: np.ndarray,
    eligible: EligiblePlaces,
    page: Page,
    limits: Limits,
    near: tuple[float, float] | None = None,
    disliked: list[list[int]] | None = None,
) -> Lists:
    """The lists of a request without a scenario or interests. `disliked` has an entry for each of `rows`."""
    by_distance = near is not None and not source.ranks_by_near
    passes_over = bool(limits.per_name or limits.per_category or (disliked and any(disliked)))
    if not (by_distance or passes_over) and page.end <= source.steady_k:
        return Lists(*(values[:, page.offset :] for values in source.top_k(rows, page.end, eligible)))

    if by_distance:
        ranking = Ranking.to_reorder(source, rows, eligible)
    else:
        ranking = Ranking(source, rows, eligible, first=page.end + _SPARE, needed=page.end)

    def whole_list(row: int, barred: list[int]) -> Iterator[Entry]:
        draft = Draft(limits, barred)
        rounds = ranking.rounds(row, draft)
        if by_distance and near is not None:
            ordered = nearest_first(rounds, limits.catalogue.places.coordinates, near)
        else:
            ordered = (entry for ranked in rounds for entry in entries(ranked))
        return filter(draft.takes, ordered)

    return page.cut(map(whole_list, rows.tolist(), disliked or [[]] * len(rows)), len(rows), by_distance)
