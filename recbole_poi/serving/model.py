"""The model that is served: what is known of it, and how it becomes a scorer on a crowd and a catalogue."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from threading import Lock
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import BaseModel, NonNegativeFloat, PositiveInt

from recbole_poi.core.errors import UserError
from recbole_poi.core.places import Places
from recbole_poi.core.privacy import HOMES, PrivacyRule
from recbole_poi.core.scoring import HistoryLimit, Scorer
from recbole_poi.core.tasks import TASKS, TaskName
from recbole_poi.serving.eligibility import Catalogue
from recbole_poi.serving.scorers import CrowdCounts, Visitors
from recbole_poi.settings.files import overall_defaults
from recbole_poi.settings.registry import packaged_model
from recbole_poi.settings.schema import Categories, OneOrMore
from recbole_poi.training.folder import SavedFolder, Training, Weights

if TYPE_CHECKING:
    from recbole_poi.habitrank.network import Networks

WITHOUT_A_FOLDER = "HabitRank-Pretrained"

Scoring = Callable[[Catalogue], Scorer]
"""A model on one crowd. It is called again with each later version of the catalogue, in turn."""


class _Settings(BaseModel):
    """The properties that serving reads."""

    tasks: OneOrMore[TaskName]
    repeat_seconds: NonNegativeFloat
    query_time: bool
    history: Literal["whole", "session", "training+session"]
    private_categories: Categories | None


class _HabitRankSettings(_Settings):
    visited_candidates: PositiveInt
    new_candidates: PositiveInt


class ServedModel(ABC):
    is_portable = True  # it keeps nothing by user or place, so with a store it knows all that the store has
    scores_alike_in_a_batch = True  # so that requests may be worked out together
    is_quick = True  # a list takes a millisecond or so, whatever the catalogue's size
    _kind_of_settings: type[_Settings] = _Settings

    def __init__(self, folder: SavedFolder | None, learns_from_users: bool) -> None:
        self.one_at_a_time = Lock()  # scorers keep state while they score
        self.name = folder.description.model if folder else WITHOUT_A_FOLDER
        self.training: Training | None = folder.training if folder else None
        self.trained_users = frozenset(folder.crowd.users.ids[1:] if folder and learns_from_users else ())
        self.knows_local_hours = folder is None or bool(folder.checkins.columns["utc_offset"].any())
        defaults = overall_defaults() | packaged_model(WITHOUT_A_FOLDER).defaults
        self.settings: Any = (
            folder.settings(self._kind_of_settings, defaults) if folder else self._kind_of_settings(**defaults)
        )

    @property
    def default_task(self) -> TaskName:
        return self.settings.tasks[0]

    @abstractmethod
    def on(self, counts: CrowdCounts, catalogue: Catalogue) -> Scoring:
        """All the slow work is done here, and none of it when the places change."""

    def private_in_its_crowd(self, places: Places, served: PrivacyRule) -> tuple[np.ndarray, np.ndarray]:
        """By place: as it was trained, and as it is served. No flag takes out of the second what the first has."""
        trained = self._rule_as_trained.private(places)
        return trained, trained | served.private(places)

    @cached_property
    def _rule_as_trained(self) -> PrivacyRule:
        named = self.settings.private_categories
        return PrivacyRule(private_categories=HOMES if named is None else named)


class CountingModel(ServedModel):
    def __init__(self, folder: SavedFolder, kind: type[Visitors]) -> None:
        super().__init__(folder, learns_from_users=False)
        self._kind = kind

    def on(self, counts: CrowdCounts, catalogue: Catalogue) -> Scoring:
        limit = HistoryLimit(self.settings.history, counts.crowd)
        return lambda catalogue: self._kind(counts, len(catalogue.places), limit, self.name)


class HabitRankModel(ServedModel):
    """Its package is imported late, since the other models needn't wait for the compiler."""

    _kind_of_settings = _HabitRankSettings

    def __init__(self, folder: SavedFolder | None, learns_from_users: bool, weights: Weights | None = None) -> None:
        """Without a folder it is the pretrained one. `weights` stand in for the folder's own."""
        super().__init__(folder, learns_from_users)
        self._networks = _networks_of(folder, weights)

    def on(self, counts: CrowdCounts, catalogue: Catalogue) -> Scoring:
        from recbole_poi.habitrank.city import City
        from recbole_poi.habitrank.scorer import HabitRankScorer, Shortlister

        crowd, category = counts.crowd, catalogue.places.category
        described = catalogue.places.estimates, category.codes, len(category.texts)
        as_trained, as_served = self.private_in_its_crowd(catalogue.places, catalogue.privacy)
        city = City(crowd.checkins, crowd.friendships, *described, as_trained)
        city = city.with_places(catalogue.places.estimates, category.codes, as_served)
        limit = HistoryLimit(self.settings.history, crowd)

        def scorer(catalogue: Catalogue) -> Scorer:
            nonlocal city
            places, changed = catalogue.places, catalogue.changed
            private = self.private_in_its_crowd(places.take(changed), catalogue.privacy)[1]
            city = city.with_changes(changed, places.estimates, places.category.codes[changed], private)
            shortlister = Shortlister(city, self.settings.visited_candidates, self.settings.new_candidates)
            return HabitRankScorer(self.name, shortlister, self._networks, limit, crowd.users, catalogue.shown)

        return scorer


def _networks_of(folder: SavedFolder | None, weights: Weights | None) -> "dict[str, Networks]":
    """By task."""
    from recbole_poi.habitrank.network import SHIPPED, Networks, read_pretrained

    if folder is None:
        return dict.fromkeys(TASKS, Networks.of(read_pretrained(SHIPPED)[0]))
    states = weights or folder.weights()
    try:
        return {task: Networks.of(states[epoch]) for task, epoch in folder.description.best_epoch.items()}
    except (KeyError, ValueError, IndexError) as error:
        raise UserError(f"The weights in {folder.path} don't fit HabitRank: {error}") from error
