"""All that answers requests at one moment. A change of the crowd, the places or the model makes another index."""

from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np

from recbole_poi.core.checkins import Checkins, Crowd, padded
from recbole_poi.core.groups import Groups
from recbole_poi.core.ids import IdMap
from recbole_poi.core.places import Places
from recbole_poi.core.privacy import HOMES, PrivacyRule
from recbole_poi.core.scoring import HistoryLimit, Scorer
from recbole_poi.serving.eligibility import Askers, Catalogue
from recbole_poi.serving.history import Clock
from recbole_poi.serving.kinds import PlaceKinds
from recbole_poi.serving.model import ServedModel
from recbole_poi.serving.scenarios import Scenarios
from recbole_poi.serving.scorers import CrowdCounts, OwnVisits, Popularity, Visitors
from recbole_poi.serving.visits import VisitCounts
from recbole_poi.store.following import Position
from recbole_poi.store.mirror import Feedback, Mirror, PlaceLog
from recbole_poi.store.visitors import KnownVisitors
from recbole_poi.training.folder import SavedFolder

_COUNTED = ("poi", "time", "utc_offset")  # of the crowd's check-ins


class OperatorChoice(NamedTuple):
    """The operator's say in the privacy rule, and in the lists."""

    min_visitors: int
    private_categories: list[str] | None
    groups: Groups
    scenarios: Scenarios

    def rule_for(self, model: ServedModel) -> PrivacyRule:
        """By default, homes are private, and so are the categories that the model's run named."""
        usual = [*HOMES, *(model.settings.private_categories or ())]
        categories = usual if self.private_categories is None else self.private_categories
        return PrivacyRule(self.min_visitors, categories, self.groups)


class Content(NamedTuple):
    """What an index is made of."""

    places: Places  # the mirror's, `renumbered`...
    place_log: PlaceLog  # ...as they were at this link
    crowd: Crowd
    visits: VisitCounts  # of every stored check-in
    position: Position  # of the mirror

    @classmethod
    def of_a_store(cls, snapshot: Mirror, repeat_seconds: float, earlier: Places | None) -> "Content":
        """Users and places are numbered by id, so that no list depends on the order of the writes."""
        places = snapshot.places.renumbered(_by_id(snapshot.places.ids, earlier.ids.position if earlier else None))
        assert places.ids.position is not None
        users = IdMap(["", *snapshot.users])
        checkins = snapshot.checkins(users.ids, _COUNTED).renumbered(places.ids.position)
        offsets = checkins.columns["utc_offset"]
        if np.array_equal(whole_minutes := offsets.astype(np.int16), offsets):
            checkins.columns["utc_offset"] = whole_minutes
        pairs = snapshot.friends_among(users).astype(np.int32)
        crowd = Crowd(users, checkins.without_double_taps(repeat_seconds), np.concatenate([pairs, pairs[:, ::-1]]))
        visits = VisitCounts(checkins, len(places), crowd.checkins)
        return cls(places, snapshot.place_log, crowd, visits, snapshot.position)


class Index:
    """Users' own histories are always the mirror's latest. All else is fixed."""

    def __init__(self, model: ServedModel, choice: OperatorChoice, mirror: Mirror, content: Content) -> None:
        places, self._place_log, crowd, visits, self._position = content
        self.model, self.choice, self.mirror, self.crowd, self.visits = model, choice, mirror, crowd, visits
        self._most_checked_in = int(visits.checkins.argmax())
        self.counts = CrowdCounts(crowd)
        self._limit = HistoryLimit(model.settings.history, crowd)
        self._set_catalogue(Catalogue(places, visits.attendance, choice.rule_for(model)))
        self._scoring = model.on(self.counts, self.catalogue)
        self._set_chain()

    @classmethod
    def of_a_folder(cls, model: ServedModel, choice: OperatorChoice, folder: SavedFolder) -> "Index":
        """Its crowd is what the model was trained on."""
        places = folder.places
        calendar = folder.description.dataset.calendar
        mirror = Mirror.read_only(folder.users, folder.checkins, places, calendar)
        visits = VisitCounts(folder.checkins, len(places))
        served = places.renumbered(np.arange(len(places)))
        return cls(model, choice, mirror, Content(served, mirror.place_log, folder.crowd, visits, mirror.position))

    def with_latest_places(self) -> "Index":
        """With this crowd, while nobody changes the mirror. New places go last, until the next refresh."""
        if self._place_log is self.mirror.place_log:
            return self
        index = copy(self)
        vars(index).pop("busiest", None)
        index._place_log = self.mirror.place_log
        places, changed = self.places.following(self.mirror.places, self._place_log.changed_since())
        index._set_catalogue(self.catalogue.updated(places, changed))
        index._set_chain()
        return index

    def _set_catalogue(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        assert catalogue.places.ids.position is not None
        self._numbers = catalogue.places.ids.position  # by the mirror's
        keeps_offsets = self.model.knows_local_hours or (self.model.is_portable and self.mirror.follows_a_store)
        self.clock = Clock(self.mirror, catalogue.places, self._most_checked_in, keeps_offsets)

    def _set_chain(self) -> None:
        """Popularity takes only users without a history. It goes first, or a served Visitors would take them."""
        counting = self.counts, len(self.places), self._limit
        self.model_scorer = self._scoring(self.catalogue)
        popularity = Popularity(self.counts, self.catalogue)
        self.chain: list[Scorer] = [popularity, self.model_scorer, OwnVisits(*counting), Visitors(*counting)]

    @property
    def places(self) -> Places:
        return self.catalogue.places

    @property
    def scenarios(self) -> Scenarios:
        return self.choice.scenarios

    @property
    def simulated(self) -> bool:
        return self.mirror.simulated or bool(self.model.training and self.model.training.simulated)

    @property
    def n_checkins(self) -> int:
        """Of a store, at the last refresh."""
        return int(self.visits.checkins.sum())

    def stored(self, users: list[str]) -> Checkins:
        """Without any at places that came a moment ago, after this index was made."""
        checkins = self.mirror.checkins(users).renumbered(self._numbers)
        if self.clock.keeps_offsets:
            return checkins
        return Checkins(
            checkins.offsets, checkins.columns | {"utc_offset": np.zeros_like(checkins.columns["utc_offset"])}
        )

    def knows(self, user: str) -> bool:
        return self.mirror.current_id(user) in self.mirror.histories or self.mirror.has_feedback([user])

    def feedback(self, users: list[str]) -> Feedback | None:
        """None if none of them has any."""
        if not self.mirror.has_feedback(users):
            return None
        return Feedback(*(each.renumbered(self._numbers) for each in self.mirror.feedback(users)))

    @property
    def known_visitors(self) -> KnownVisitors:
        """Of a store, at the last refresh."""

        def of(place: int) -> list[str]:
            visitors = self.visits.visitors_of(self._numbers.take(place, mode="clip"))
            return self.crowd.users.ids[visitors].tolist()

        return KnownVisitors(self._position, of)

    def askers(self, users: list[str]) -> Askers:
        return Askers(self.catalogue, lambda: self.stored(users))

    @cached_property
    def busiest(self) -> np.ndarray:
        """The places that anybody may be shown, closed ones too, by their check-ins."""
        shown = np.flatnonzero(self.catalogue.shown)
        return shown[np.argsort(-padded(self.visits.checkins, len(self.places))[shown], kind="stable")]

    @cached_property
    def kinds(self) -> PlaceKinds:
        return PlaceKinds(self.catalogue, self.counts)

    def prepare(self) -> None:
        """Before it takes another's place: work out now what a request would wait for."""
        _ = self.counts.busy_hours, self.kinds, self.catalogue.tags, self.catalogue.schedules
        _ = "" in self.places.ids, "" in self.crowd.users
        for scenario in self.scenarios.values():
            self.catalogue.categories.weights(*scenario.weights.items())


def _by_id(ids: IdMap, earlier: np.ndarray | None) -> np.ndarray:
    """The padding, and the numbers that are in use.

    Sorting texts keeps all other threads waiting, so it starts from their `earlier` positions, which are nearly right.
    """
    in_use = np.flatnonzero(ids.in_use)
    if earlier is not None:
        in_use = in_use[earlier.take(in_use, mode="clip").argsort()]
    return np.append(0, in_use[ids.ids[in_use].argsort(kind="stable")])
