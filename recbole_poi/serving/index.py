"""All that answers requests at one moment. A change of the crowd, the places or the model makes another index."""

from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np

from recbole_poi.core.checkins import Checkins, Crowd, VisitCounts, padded
from recbole_poi.core.groups import Groups
from recbole_poi.core.ids import IdMap, inverse
from recbole_poi.core.places import Places
from recbole_poi.core.privacy import HOMES, Attendance, PrivacyRule, attendance
from recbole_poi.core.scoring import HistoryLimit, Scorer
from recbole_poi.serving.eligibility import Askers, Catalogue
from recbole_poi.serving.history import Clock
from recbole_poi.serving.kinds import PlaceKinds
from recbole_poi.serving.model import ServedModel
from recbole_poi.serving.scenarios import Scenarios
from recbole_poi.serving.scorers import CrowdCounts, OwnVisits, Popularity, Visitors
from recbole_poi.store.mirror import Feedback, Mirror
from recbole_poi.training.folder import SavedFolder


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


class Index:
    """Users' own histories are always the mirror's latest. All else is fixed."""

    def __init__(
        self,
        model: ServedModel,
        choice: OperatorChoice,
        mirror: Mirror,
        places: Places,
        rows: np.ndarray,
        crowd: Crowd,
        visits: VisitCounts,
    ) -> None:
        """`rows` of the mirror's `places` are served, in that order. `visits` counts every stored check-in."""
        self.model, self.choice, self.mirror, self.crowd, self.visits = model, choice, mirror, crowd, visits
        self._privacy = choice.rule_for(model)
        self._attendance = attendance(visits.visits.poi, visits.visits.times, len(rows))
        self.counts = CrowdCounts(crowd)
        self._limit = HistoryLimit(model.settings.history, crowd)
        self.catalogue: Catalogue
        self._set_places(places, rows, earlier=None)
        self._scoring = model.on(self.counts, self.catalogue)
        self._set_chain()

    @classmethod
    def of_a_folder(cls, model: ServedModel, choice: OperatorChoice, folder: SavedFolder) -> "Index":
        """Its crowd is what the model was trained on."""
        places = folder.places
        calendar = folder.description.dataset.calendar
        mirror = Mirror.read_only(folder.users, folder.checkins, places, calendar)
        visits = VisitCounts(folder.checkins, len(places))
        return cls(model, choice, mirror, places, np.arange(len(places)), folder.crowd, visits)

    @classmethod
    def of_a_store(cls, model: ServedModel, choice: OperatorChoice, snapshot: Mirror, mirror: Mirror) -> "Index":
        """Users and places are numbered by id, so that no list depends on the order of the writes."""
        places = snapshot.places
        users = IdMap(["", *snapshot.users])
        in_use = np.flatnonzero(places.ids.in_use).tolist()
        rows = np.array([0, *sorted(in_use, key=places.ids.ids.__getitem__)])
        checkins = snapshot.checkins(users.ids).renumbered(inverse(rows, len(places)))
        visits = VisitCounts(checkins, len(rows))
        checkins = checkins.without_double_taps(model.settings.repeat_seconds)
        pairs = snapshot.friends_among(users)
        crowd = Crowd(users, checkins, np.concatenate([pairs, pairs[:, ::-1]]))
        return cls(model, choice, mirror, places, rows, crowd, visits)

    def with_places(self, places: Places) -> "Index":
        """The mirror's later places, with this crowd. New ones go last, until the next refresh."""
        index = copy(self)
        new = np.arange(len(self._numbers) - 1, len(places))
        vars(index).pop("busiest", None)
        index._set_places(places, np.append(self._rows, new), earlier=self.catalogue)
        index._set_chain()
        return index

    def _set_places(self, places: Places, rows: np.ndarray, earlier: Catalogue | None) -> None:
        self._rows, self._numbers = rows, inverse(rows, len(places))
        served = places.take(rows)
        # The categories that the crowd was counted by keep their codes.
        served = served.with_categories_after(earlier.places.category.texts if earlier else [""])
        visitors, homelike = self._attendance
        attended = Attendance(padded(visitors, len(rows)), padded(homelike, len(rows), True))
        self.catalogue = Catalogue(served, attended, self._privacy, earlier)
        keeps_offsets = self.model.knows_local_hours or (self.model.is_portable and self.mirror.follows_a_store)
        self.clock = Clock(self.mirror, served, int(self.visits.checkins.argmax()), keeps_offsets)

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
        _ = self.counts.busy_hours, self.kinds, self.catalogue.inhabited, self.catalogue.shown_spots
        _ = "" in self.places.ids, "" in self.crowd.users
        for scenario in self.scenarios.values():
            self.catalogue.categories.weights(*scenario.weights.items())
