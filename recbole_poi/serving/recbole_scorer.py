"""Any RecBole model as a scorer. It alone in serving imports torch, so it is imported only for such a model.

Only this module asks a model for `adopt_places`, `explain` and `reads_query_time`.
"""

import math
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from recbole_poi.core.checkins import Checkins, Crowd, padded
from recbole_poi.core.errors import UserError
from recbole_poi.core.ids import inverse
from recbole_poi.core.places import Places
from recbole_poi.core.scoring import EligiblePlaces, HistoryLimit, Lists, Queries, Scorer
from recbole_poi.core.tasks import Task
from recbole_poi.data import queries as torch_queries
from recbole_poi.data.corpus import Corpus, PlaceTensors
from recbole_poi.data.dataset import POIDataset
from recbole_poi.data.eligibility import Eligibility
from recbole_poi.data.timelines import Histories, Timelines
from recbole_poi.evaluation.ranking import Ranker
from recbole_poi.models.interface import hooks_of, traits_of
from recbole_poi.serving.eligibility import Catalogue
from recbole_poi.serving.model import Scoring, ServedModel
from recbole_poi.serving.scorers import CrowdCounts
from recbole_poi.training.checkpoint import restore
from recbole_poi.training.folder import SavedFolder, Weights
from recbole_poi.training.saved import load_model


def weights_fitted_again(folder: SavedFolder) -> Weights:
    """Of a packaged model whose saved weights are outdated."""
    states = load_model(folder).states
    return {epoch: {name: values.numpy() for name, values in state.items()} for epoch, state in states.items()}


class RecBoleModel(ServedModel):
    is_quick = False

    def __init__(self, folder: SavedFolder, model_class: str | type | None) -> None:
        self._saved = load_model(folder, model_class)
        self._class = self._saved.entry.load_class()
        super().__init__(folder, hooks_of(self._class).learns_from_users)
        self._as_trained = cache(self._saved.at_epoch)
        model, _ = self._as_trained(self._saved.best_epoch[self.default_task])  # a damaged one is refused now
        self.hooks, self.adopts_places = hooks_of(model), hasattr(model, "adopt_places")  # settings may change them
        self.is_portable = self.adopts_places and not (self.hooks.learns_pois or self.hooks.needs_trained_user)
        # A matrix product rounds by its size, so in a batch the others' scores would depend on who else is asking.
        self.scores_alike_in_a_batch = traits_of(self._class).scoring == "shortlist"
        self.steady_k = math.inf
        if self.scores_alike_in_a_batch:
            drawn = (self._saved.config()[key] for key in ("visited_candidates", "new_candidates"))
            self.steady_k = min(size or Scorer.steady_k for size in drawn)
        self._crowd, self._places = folder.crowd, folder.places

    def on(self, counts: CrowdCounts, catalogue: Catalogue) -> Scoring:
        if self.is_portable and counts.crowd is not self._crowd:
            crowd, places = counts.crowd, catalogue.places
            dataset = _dataset_of(self._saved.config(), crowd, places)
            of_epoch = cache(partial(self._built_on, dataset))
            n_places = len(places)
            categories = places.category.texts
        else:
            crowd = self._crowd
            places = self._places
            corpus = self._saved.corpus
            of_epoch, n_places, categories = self._as_trained, corpus.n_pois, corpus.categories
        own = _OwnData(crowd, places.ids.ids[:n_places], categories, HistoryLimit(self.settings.history, crowd))
        return partial(RecBoleScorer, self, lambda task: of_epoch(self._saved.best_epoch[task]), own)

    def _built_on(self, dataset: POIDataset, epoch: int) -> tuple[Any, POIDataset]:
        # Unseeded, since this runs beside the caller's own threads, and all weights are then set.
        model = self._class(dataset.config, dataset)
        try:
            restore(model, self._saved.states.get(epoch, {}))
        except RuntimeError as error:
            raise UserError(f"{self.name}'s weights don't fit the store's data: {error}") from error
        return model, dataset


class _OwnData(NamedTuple):
    """What the model was built on, and so how it numbers things."""

    crowd: Crowd
    place_ids: np.ndarray
    categories: list[str]
    limit: HistoryLimit


class RecBoleScorer(Scorer):
    def __init__(
        self, model: RecBoleModel, of_task: Callable[[str], tuple[Any, POIDataset]], own: _OwnData, catalogue: Catalogue
    ) -> None:
        self.name = model.name
        self.steady_k = model.steady_k
        self._model = model
        self._of_task = of_task
        self._own = own
        self._catalogue = catalogue
        # By the model's number, the catalogue's. It is 0 for a place that the catalogue lacks.
        self._served = catalogue.places.ids.numbers(own.place_ids)
        self._served[catalogue.places.ids.ids[self._served] != own.place_ids] = 0  # merged into another
        if model.adopts_places:
            self._served = np.append(self._served, np.setdiff1d(np.arange(1, len(catalogue.places)), self._served))
        self._models_own = inverse(self._served, len(catalogue.places))
        self._rankers: dict[int, Ranker] = {}
        dataset = of_task(model.default_task)[1]
        self._columns = dataset.timelines.numpy().kinds
        visitors = padded(dataset.visitors.numpy(), len(self._served))
        self._is_known = (visitors > 0) | model.adopts_places
        self._is_harmless = (visitors >= catalogue.privacy.min_visitors) & catalogue.shown[self._served]

    def _ranker(self, task: Task) -> Ranker:
        model, dataset = self._of_task(task.name)
        if id(model) not in self._rankers:
            adapted = model
            if self._model.adopts_places:
                adapted = copy(model)  # requests may be using the model with the places that it has now
                adapted.adopt_places(self._place_tensors())
            self._rankers[id(model)] = Ranker(adapted, dataset, history="whole")  # `_told` has cut it already
        return self._rankers[id(model)]

    def _place_tensors(self) -> PlaceTensors:
        catalogue, served = self._catalogue, self._served
        places = catalogue.places.take(served)
        private = self._model.private_in_its_crowd(places, catalogue.privacy)[1]
        return PlaceTensors.of(places, self._own.categories, private, needs_all_coordinates=False)

    def has_no_training_for(self, task: Task, pois: np.ndarray) -> np.ndarray:
        numbers = self._models_own[pois]
        return (numbers == 0) | ~self._is_known[numbers]

    def can_answer(self, queries: Queries) -> np.ndarray:
        users = self._own.crowd.users.numbers(queries.users)
        is_trained = self._own.crowd.checkins.lengths[users] > 0
        told = self._told(queries, queries.history.renumbered(self._models_own))
        return (told.lengths > 0) & (is_trained | (not self._model.hooks.needs_trained_user))

    def _told(self, queries: Queries, history: Checkins) -> Checkins:
        """A model with weights per POI knows who lives at a home, and would answer a visit there with their routine.

        So it isn't told of a visit to a hidden or rarely visited place, unless it was trained on that user's there.
        """
        if self._model.hooks.learns_pois:
            trained = self._own.crowd.checkins.take(self._own.crowd.users.numbers(queries.users))
            history = history.where(self._is_harmless[history.poi] | trained.holds(history.row, history.poi))
        return self._own.limit.readable(replace(queries, history=history))

    @torch.inference_mode()
    def top_k(self, queries: Queries, k: int, eligible: EligiblePlaces) -> Lists:
        ranker = self._ranker(queries.task)
        asked = self._in_torch(queries)
        if_unvisited, if_visited = (torch.from_numpy(mask[self._served]) for mask in eligible[:2])
        eligibility = Eligibility(
            known=if_unvisited & torch.from_numpy(self._is_known),
            new_only=queries.new_only,
            allowed=if_unvisited | if_visited if eligible.is_filtered else None,
            closed=~if_visited,
        )
        pois, scores = ranker.rank(asked, k, eligibility)
        lists = Lists(self._served[pois.numpy()], scores.numpy(), np.full(pois.shape, "", object))
        if hasattr(ranker.model, "explain") and pois.any():
            for row, words in enumerate(ranker.model.explain(ranker.fields.batch(asked), pois)):
                lists.reason[row, : len(words)] = words
        return lists

    def _in_torch(self, queries: Queries) -> torch_queries.Queries:
        history = queries.history.renumbered(self._models_own).with_columns(self._columns)
        told = self._told(queries, history)
        reads_time = getattr(self._model.hooks, "reads_query_time", False) or self._model.settings.query_time
        is_timed = queries.time is not None and queries.task.has_target_time and reads_time
        return torch_queries.Queries(
            queries.task,
            user=torch.from_numpy(self._own.crowd.users.numbers(queries.users)),
            history=_histories(history),
            time=torch.from_numpy(queries.time) if is_timed else None,
            told=None if told is history else _histories(told),
        )


def _histories(checkins: Checkins) -> Histories:
    """Each row must have a check-in."""
    return Timelines.viewing(checkins).histories(torch.arange(checkins.n_rows))


class _StoreCorpus(Corpus):
    needs_all_coordinates = False  # a portable model takes a place without them in its stride


def _dataset_of(config: Any, crowd: Crowd, places: Places) -> POIDataset:
    """A store's crowd, for a user's portable class, which RecBole builds from a dataset. Nothing is held out."""
    columns: dict[str, np.dtype] = {"poi": np.dtype("i8"), "time": np.dtype("f8"), "utc_offset": np.dtype("f4")}
    timelines = Timelines.viewing(crowd.checkins.with_columns(columns))
    corpus = _StoreCorpus(
        name="store",
        user_ids=crowd.users.ids,
        pois=pd.DataFrame(places.columns()),
        n_users=len(crowd.users),
        n_pois=len(places),
        complete=timelines,
        kept=torch.ones(len(timelines), dtype=torch.bool),
        train_end=timelines.lengths,
        valid_end=timelines.lengths,
        cold=torch.zeros(len(crowd.users), dtype=torch.bool),
        friendships=torch.from_numpy(crowd.friendships).long(),
        split="none",
    )
    return POIDataset(config, corpus).part(timelines)
