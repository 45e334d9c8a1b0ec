"""Who answers a query: the saved model where it can, else OwnVisits, and without a history Visitors."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from recbole_poi.data.corpus import Places
from recbole_poi.data.eligibility import Eligibility
from recbole_poi.data.queries import Queries
from recbole_poi.data.timelines import Histories
from recbole_poi.evaluation.ranking import Ranker
from recbole_poi.models.counting import OwnVisits, Visitors
from recbole_poi.serving.histories import Served
from recbole_poi.settings.schema import Task
from recbole_poi.training.saved import SavedModel


class Ranked(NamedTuple):
    poi: np.ndarray  # [queries, k], best first; 0 where fewer than k are eligible
    score: np.ndarray
    reason: np.ndarray
    answered_by: np.ndarray  # [queries]


class _Answerer:
    """A ranker, and how much of the catalogue it takes: all of it if its model can adopt places."""

    def __init__(self, name: str, ranker: Ranker, places: Places) -> None:
        self.name, self.ranker, self.known = name, ranker, ranker.known
        if hasattr(ranker.model, "adopt_places"):
            ranker.model.adopt_places(places)
            self.known = torch.ones(len(places), dtype=torch.bool)
        self._unfiltered = {new_only: Eligibility(self.known, new_only) for new_only in (False, True)}

    def eligibility(self, new_only: bool, allowed: Tensor | None) -> Eligibility:
        if allowed is None:
            return self._unfiltered[new_only]
        return Eligibility(self.known, new_only, allowed[: len(self.known)])


class Rankers:
    """Not for two threads at once: some models keep state while they score."""

    def __init__(self, saved: SavedModel, places: Places, first_task: Task) -> None:
        self._saved, self._places = saved, places
        self._by_epoch: dict[int, _Answerer] = {}
        self.dataset = dataset = self._model(first_task).ranker.dataset
        self._own_visits, self._visitors = (
            _Answerer(model.__name__, Ranker(model(dataset.config, dataset), dataset), places)
            for model in (OwnVisits, Visitors)
        )

    def _model(self, task: Task) -> _Answerer:
        epoch = self._saved.best_epoch[task]
        if epoch not in self._by_epoch:
            self._by_epoch[epoch] = _Answerer(self._saved.name, self._saved.ranker(task), self._places)
        return self._by_epoch[epoch]

    def untrained(self, task: Task, pois: np.ndarray) -> np.ndarray:
        """Which of these POIs the model has learnt nothing about."""
        known = self._model(task).known.numpy()
        return (pois >= len(known)) | ~known[pois.clip(max=len(known) - 1)]

    @torch.no_grad()
    def top_k(
        self, task: Task, users: np.ndarray, served: Served, k: int, new_only: bool, allowed: Tensor | None
    ) -> tuple[Ranked, Histories]:
        """The lists, and the complete histories behind them."""
        model, complete = self._model(task), served.histories()
        shown = complete if len(model.known) == len(self._places) else served.histories(below=len(model.known))
        # To the model, a user whom the filter removed is a stranger.
        user = torch.from_numpy(np.where(users < self.dataset.user_num, users, 0))
        timed = served.at is not None and task == "next" and self._saved.values["query_time"]
        time = torch.from_numpy(served.at) if timed else None

        by_model = shown.lengths > 0
        if model.ranker.traits.needs_trained_user:
            by_model &= model.ranker.trained_users[user]
        has_history = complete.lengths > 0
        shape = (len(users), k)
        ranked = Ranked(
            np.zeros(shape, np.int64), np.zeros(shape), np.full(shape, "", object), np.empty(len(users), object)
        )
        for answerer, history, chosen in (
            (model, shown, by_model),
            (self._own_visits, complete, has_history & ~by_model),
            (self._visitors, complete, ~has_history),
        ):
            if not (rows := chosen.numpy()).any():
                continue
            queries, ranker = Queries(task, user, history, time), answerer.ranker
            queries = queries if rows.all() else queries[chosen]
            lists = ranker.top_k(queries, k, answerer.eligibility(new_only, allowed))
            ranked.poi[rows], ranked.score[rows], ranked.answered_by[rows] = lists.poi, lists.score, answerer.name
            if hasattr(ranker.model, "explain") and lists.poi.any():
                explained = ranker.model.explain(ranker.fields.batch(queries), lists.poi)
                for row, reasons in zip(np.flatnonzero(rows), explained, strict=True):
                    ranked.reason[row, : len(reasons)] = reasons
        return ranked, complete
