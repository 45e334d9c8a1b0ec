"""A saved model's lists with their reasons, by the weights of each task's epoch."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from recbole_poi.data.queries import Queries
from recbole_poi.data.tasks import TASKS
from recbole_poi.data.timelines import Histories
from recbole_poi.evaluation.ranking import Ranker
from recbole_poi.serving.histories import ServedHistories
from recbole_poi.serving.visibility import HistoryFilter, Visibility
from recbole_poi.settings.schema import TaskName
from recbole_poi.training.saved import SavedModel


class Ranked(NamedTuple):
    poi: np.ndarray  # [queries, k], best first; 0 where fewer than k are eligible
    score: np.ndarray
    reason: np.ndarray
    answered_by: np.ndarray  # [queries]


class Rankers:
    """Not for two threads at once: some models keep state while they score."""

    def __init__(self, saved: SavedModel, visibility: Visibility, first_task: TaskName) -> None:
        self._saved, self._visibility = saved, visibility
        self._by_epoch: dict[int, Ranker] = {}
        self.dataset = self._ranker(first_task).dataset
        self._filter = HistoryFilter(visibility, self.dataset)

    def _ranker(self, task: TaskName) -> Ranker:
        epoch = self._saved.best_epoch[task]
        if epoch not in self._by_epoch:
            self._by_epoch[epoch] = self._saved.ranker(task, self._visibility.places, self._visibility.shown)
        return self._by_epoch[epoch]

    def untrained(self, task: TaskName, pois: np.ndarray) -> np.ndarray:
        """Which of these POIs the model has learnt nothing about."""
        known = self._ranker(task).known.numpy()
        return (pois >= len(known)) | ~known[pois.clip(max=len(known) - 1)]

    @torch.no_grad()
    def top_k(
        self, task: TaskName, users: np.ndarray, served: ServedHistories, k: int, new_only: bool, allowed: Tensor | None
    ) -> tuple[Ranked, Histories]:
        """The lists, and the complete histories behind them."""
        ranker, history = self._ranker(task), served.histories()
        # To the model, a user whom the filter removed is a stranger.
        user = torch.from_numpy(np.where(users < self.dataset.user_num, users, 0))
        reads_time = ranker.hooks.reads_query_time or self._saved.values["query_time"]
        timed = served.at is not None and TASKS[task].has_target_time and reads_time
        told = self._filter.told(user, history) if ranker.hooks.learns_pois else None
        queries = Queries(TASKS[task], user, history, torch.from_numpy(served.at) if timed else None, told)
        lists = ranker.top_k(queries, k, new_only, allowed)

        stand_in = np.where(history.lengths.numpy() > 0, "OwnVisits", "Visitors")
        answered_by = np.where(lists.fallback.numpy(), stand_in, self._saved.name).astype(object)
        reasons, own = np.full(lists.poi.shape, "", object), ~lists.fallback
        if ranker.traits.explains and lists.poi[own].any():
            explained = ranker.model.explain(ranker.fields.batch(ranker.readable(queries[own])), lists.poi[own])
            for row, words in zip(own.nonzero()[:, 0].tolist(), explained, strict=True):
                reasons[row, : len(words)] = words
        return Ranked(lists.poi.numpy(), lists.score.numpy(), reasons, answered_by), history
