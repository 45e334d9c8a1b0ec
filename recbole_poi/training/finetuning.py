"""Training on from pretrained weights, without ever doing worse than they do by chance."""

from typing import Any

import numpy as np
from scipy import stats

from recbole_poi.core.tasks import TASKS
from recbole_poi.data.held_out import EvalSet
from recbole_poi.data.loaders import EvalLoader
from recbole_poi.evaluation.formulas import by_query
from recbole_poi.settings.config import Config
from recbole_poi.training.checkpoint import restore, snapshot
from recbole_poi.training.trainer import DirectTrainer

_PRETRAINED, _FINETUNED = 1, 2  # epochs
_LEVEL = 0.025  # one-sided, so that the 95% interval of the gain lies above 0
_DEPTH = 20  # of the lists that are compared


class FinetuningTrainer(DirectTrainer):
    """A task keeps the pretrained weights, unless the trained ones beat them in validation by more than chance."""

    def __init__(self, config: Config, model: Any) -> None:
        super().__init__(config, model)
        self.epochs = _FINETUNED
        self.eval_step = min(1, config["eval_step"])

    def _record(self, figures: dict[str, dict[str, Any]], valid_data: EvalLoader) -> None:
        if len(self.progress.epochs) == _FINETUNED:
            finetuned = snapshot(self.model)
            after = {each.queries.task.name: self._quality_by_user(each) for each in valid_data}
            restore(self.model, self.progress.states[_PRETRAINED])
            before = {each.queries.task.name: self._quality_by_user(each) for each in valid_data}
            restore(self.model, finetuned)
            figures = {task: figures[task] for task in figures if is_clear_gain(after[task] - before[task])}
        super()._record(figures, valid_data)

    def _end_epoch(self, verbose: bool) -> None:
        self.progress.best_epoch = dict.fromkeys(TASKS, _PRETRAINED) | self.progress.best_epoch
        super()._end_epoch(verbose)

    def _quality_by_user(self, eval_set: EvalSet) -> np.ndarray:
        """NDCG, which is steadier than a count of hits. One user's queries aren't independent, so they are summed."""
        with self._computing(show_progress=False):
            listed = self.ranker(self.train_data).top_k(eval_set.queries, _DEPTH).poi
        found = eval_set.hits(listed).numpy()
        ndcg = by_query(found, eval_set.truth_sizes.numpy(), [found.shape[1]])[f"ndcg@{found.shape[1]}"]
        return np.bincount(np.unique(eval_set.queries.user.cpu().numpy(), return_inverse=True)[1], ndcg)


def is_clear_gain(gains: np.ndarray) -> bool:
    """Of one figure for each user. A handful who all agree have no spread, yet agree by chance."""
    if 2.0 ** -np.count_nonzero(gains) > _LEVEL:
        return False
    return bool(gains.mean() > stats.t.isf(_LEVEL, len(gains) - 1) * gains.std(ddof=1) / len(gains) ** 0.5)
