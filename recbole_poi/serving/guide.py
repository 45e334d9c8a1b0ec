"""The lists of a request with a scenario or interests: where each user is, what may be listed there, and the steps."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, partial

import numpy as np

from recbole_poi.core.places import haversine_km
from recbole_poi.core.scoring import EligiblePlaces, Lists
from recbole_poi.core.times import DAY, HOUR
from recbole_poi.core.zones import offset_at
from recbole_poi.serving import steps
from recbole_poi.serving.areas import Box, by_area
from recbole_poi.serving.eligibility import Selection
from recbole_poi.serving.feedback import by_row
from recbole_poi.serving.history import Situation
from recbole_poi.serving.index import Index
from recbole_poi.serving.request import DEFAULT_KM, Options
from recbole_poi.serving.rerank import (
    QUARTER_AT_KM,
    Draft,
    Entry,
    Limits,
    Page,
    Ranking,
    Source,
    entries,
    merit_by_rank,
    nearness,
)
from recbole_poi.serving.scenarios import Scenario
from recbole_poi.serving.spots import Spots

SEEN_DAYS = 30
YOUNG_DAYS, YOUNG_VISITORS = 30, 10  # a place is young until it has either
_GENTLER = 3  # distance counts less where the scorer has counted it already
_SET_ASIDE = 0.002  # the weight of a place where the user has just been, or may live


class Guide:
    """For one batch of users. Without a scenario it only shares the list out among the interests."""

    def __init__(
        self,
        index: Index,
        scenario: Scenario | None,
        options: Options,
        interests: list[np.ndarray],
        situation: Situation,
        new_only: bool,
    ) -> None:
        """Each of the `interests` is a mask of the categories."""
        self._index = index
        self._catalogue = index.catalogue
        self._scenario = scenario or Scenario()
        self._options = options
        self._interests = interests
        self._situation = situation
        self._new_only = new_only
        self.origins = self._origins(from_history=scenario is not None)
        self._reach = options.within_km or (math.inf if options.near is None else DEFAULT_KM)
        self._now = np.full(len(situation.users), time.time()) if situation.at is None else situation.at

    def _origins(self, from_history: bool) -> np.ndarray:
        """[rows, 2]: where each user now is, or NaN. Before their first check-in, their last save tells."""
        situation = self._situation
        places = self._catalogue.places
        if situation.near is not None:
            return np.tile(situation.near, (len(situation.users), 1))
        last = np.zeros(len(situation.users), int)
        if from_history:
            for visits in [situation.history] + ([situation.feedback.saved] if situation.feedback else []):
                last = np.where(last > 0, last, visits.where(places.located[visits.poi]).last("poi", 0))
        return np.where(last[:, None] > 0, places.coordinates[last], np.nan)

    def lists(self, source: Source, rows: np.ndarray, page: Page, limits: Limits) -> Lists:
        lists = Lists.empty(len(rows), page.k)
        for boxes, some in self._by_area(rows).items():
            lanes_in = cache(partial(self._lanes, source, some))
            areas = [partial(lanes_in, box) for box in boxes]
            whole = (self._whole_list(row, source, areas, limits) for row in some.tolist())
            lists.put(rows.searchsorted(some), page.cut(whole, len(some), is_reordered=True))
        return lists

    def _by_area(self, rows: np.ndarray) -> dict[tuple[Box | None, ...], np.ndarray]:
        reach = math.inf if self._scenario.source == "favourites" else self._reach  # those are few enough as it is
        return by_area(self._catalogue, self.origins, rows, reach, is_one_point=self._situation.near is not None)

    def _lanes(self, source: Source, rows: np.ndarray, box: Box | None) -> list[Ranking]:
        """One for each interest, and then one for all other places."""
        catalogue = self._catalogue
        pois = catalogue.passing(self._options, self._own_places() if box is None else self._in(box))
        lanes = [catalogue.with_category(wanted, pois) for wanted in self._interests]
        others = self._of_no_interest(self._of_its_groups(pois))
        return [Ranking.to_reorder(source, rows, self._only(some)) for some in (*lanes, others)]

    def _in(self, box: Box) -> np.ndarray:
        """Most places of a large catalogue are hidden, and of those only the users' own can be listed."""
        shown = self._catalogue.shown_spots.in_a_box(*box)
        return shown if self._new_only else np.concatenate([shown, self._own_hidden.in_a_box(*box)])

    @cached_property
    def _own_hidden(self) -> Spots:
        pois = self._situation.history.poi
        return Spots.of(self._catalogue.places, np.unique(pois[~self._catalogue.shown[pois]]))

    def _own_places(self) -> np.ndarray | None:
        """All that the source may list, if that is less than the catalogue."""
        if self._scenario.source != "favourites":
            return None
        feedback = self._situation.feedback
        return np.union1d(self._situation.history.poi, feedback.saved.poi if feedback else []).astype(int)

    def _only(self, pois: Selection) -> EligiblePlaces:
        return self._catalogue.only(pois, self._new_only)

    def _of_its_groups(self, pois: Selection) -> Selection:
        """Whoever asks for a category gets it, whatever its group."""
        if self._scenario.groups is None or self._options.category is not None:
            return pois
        return self._catalogue.with_category(self._catalogue.categories.in_groups(*self._scenario.groups), pois)

    def _of_no_interest(self, pois: Selection) -> Selection:
        if not self._interests:
            return pois
        return self._catalogue.with_category(~np.any(self._interests, axis=0), pois)

    def _whole_list(
        self, row: int, source: Source, areas: Sequence[Callable[[], list[Ranking]]], limits: Limits
    ) -> Iterator[Entry]:
        """Each of the `areas` gives its lanes, once a list gets that far."""
        scenario = self._scenario
        feedback = self._situation.feedback
        disliked = by_row(feedback.disliked, np.array([row]))[0] if feedback else []
        draft = Draft(limits, disliked)
        last_seen = self._last_seen(row)

        def lane(number: int) -> Iterator[Entry]:
            rounds = (ranked for lanes in areas for ranked in lanes()[number].rounds(row, draft))
            ordered = (entry for ranked in rounds for entry in self._reordered(ranked, row, source, last_seen))
            if last_seen:
                return filter(draft.takes, steps.sunk(ordered, last_seen, scenario.seen_sinks_by))
            return filter(draft.takes, ordered)

        *by_interest, others = map(lane, range(len(self._interests) + 1))
        whole = steps.shared_out(by_interest, others) if by_interest else others
        young = self._young
        if not len(young):
            return whole
        turns = self._young_for(row, young[~np.isin(young, [*disliked, *last_seen])])
        return steps.with_young(whole, turns, scenario.young_one_in, draft)

    def _reordered(self, ranked: Lists, row: int, source: Source, last_seen: dict[int, int]) -> Iterator[Entry]:
        """One round, by merit, and without what lies out of reach."""
        scenario = self._scenario
        pois = ranked.poi
        category = self._catalogue.places.category.codes[pois]
        km = self._km(row, pois)
        merit = merit_by_rank(ranked)
        if quarter_at_km := self._quarter_at_km(source):
            merit *= nearness(km, quarter_at_km)
        if scenario.weights and self._options.category is None:
            merit *= self._catalogue.categories.weights(*scenario.weights.items())[category]
        if scenario.chain_weight != 1:
            merit[self._index.kinds.is_chain(pois)] *= scenario.chain_weight
        if scenario.groups is not None and not self._new_only and scenario.source == "model":
            merit[self._catalogue.may_be_homes(pois)] *= _SET_ASIDE
        if scenario.by_hour and self._situation.at is not None:
            merit *= self._index.kinds.fit_for_hour(category, self._local_time[row])
        if scenario.rest_hours:
            merit[np.isin(pois, self._just_visited(row))] *= _SET_ASIDE
        in_reach = km <= self._reach
        if scenario.variety:
            counts = in_reach & ~np.isin(pois, list(last_seen)) if last_seen else in_reach
            group = self._catalogue.categories.group[category]
            merit = steps.varied(merit, category * counts, group * counts, scenario.variety)
        order = np.argsort(-merit, kind="stable")
        return entries(ranked, order[in_reach[order]])

    def _quarter_at_km(self, source: Source) -> float | None:
        """`near` always ranks. The last check-in is no reason to put a favourite before one that is due."""
        own = self._scenario.quarter_at_km
        if self._situation.near is None:
            return None if self._scenario.source == "favourites" else own
        if source.ranks_by_near:
            return own and own * _GENTLER
        return own or QUARTER_AT_KM

    def _km(self, row: int, pois: np.ndarray) -> np.ndarray:
        """0 from a user who may be anywhere. Otherwise a place without coordinates is at the edge of the reach."""
        if math.isnan(self.origins[row, 0]):
            return np.zeros(len(pois))
        km = haversine_km(self._catalogue.places.coordinates[pois], self.origins[row])
        return np.where(np.isnan(km), self._reach, km)

    def _just_visited(self, row: int) -> np.ndarray:
        history = self._situation.history
        own = slice(*history.offsets[row : row + 2])
        times = history.time[own]
        now = times.max(initial=0) if self._situation.at is None else self._now[row]
        return history.poi[own][times > now - self._scenario.rest_hours * HOUR]

    @cached_property
    def _local_time(self) -> np.ndarray:
        return self._situation.local_time(self._index.clock)

    @cached_property
    def _utc_offsets(self) -> np.ndarray:
        """By row, in seconds. A day ends at the user's midnight."""
        zones = self._situation.zones(self._index.clock)
        return 60 * np.array(list(map(offset_at, zones, self._now.tolist())))

    def _day(self, row: int, seconds: np.ndarray) -> np.ndarray:
        return ((seconds + self._utc_offsets[row]) // DAY).astype(int)

    def _last_seen(self, row: int) -> dict[int, int]:
        """The places that sink, and the day on which each was last seen. Today's don't count, so pages stay put."""
        if not (self._scenario.seen_sinks_by and (feedback := self._situation.feedback)):
            return {}
        own = slice(*feedback.seen.offsets[row : row + 2])
        day = self._day(row, feedback.seen.time[own])
        age = self._day(row, self._now[row]) - day
        counts = (age >= 1) & (age <= SEEN_DAYS)
        return dict(zip(feedback.seen.poi[own][counts].tolist(), day[counts].tolist(), strict=True))

    @cached_property
    def _young(self) -> np.ndarray:
        """Those that pass the filters, and have few visitors. Their exact age depends on the user's day."""
        catalogue = self._catalogue
        if not (self._scenario.young_one_in and len(catalogue.dated)):
            return np.zeros(0, int)
        pois = catalogue.dated[catalogue.places.added[catalogue.dated] > self._now.min() - (YOUNG_DAYS + 1) * DAY]
        listed = self._of_its_groups(catalogue.passing(self._options, pois[catalogue.visitors[pois] < YOUNG_VISITORS]))
        assert listed is not None
        return listed

    def _young_for(self, row: int, pois: np.ndarray) -> list[int]:
        places = self._catalogue.places
        history = self._situation.history
        today = int(self._day(row, self._now[row]))
        km = self._km(row, pois)
        is_young = today - self._day(row, places.added[pois]) < YOUNG_DAYS
        kept = is_young & (km <= self._reach) & ~np.isin(pois, by_row(history, np.array([row]))[0])
        return steps.drawn(pois[kept], km[kept], places, self._situation.users[row], today)
