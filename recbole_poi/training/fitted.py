"""What a fit leaves behind."""

from dataclasses import dataclass

from recbole_poi.data.corpus import FitOn
from recbole_poi.settings.plan import ModelPlan
from recbole_poi.settings.schema import Task
from recbole_poi.training.progress import Progress
from recbole_poi.training.state import restore
from recbole_poi.training.trainer import POITrainer


@dataclass(frozen=True)
class Fitted:
    """A model with the weights of each task's epoch."""

    plan: ModelPlan
    seed: int
    fit_on: FitOn
    trainer: POITrainer
    progress: Progress

    def use(self, task: Task) -> None:
        restore(self.trainer.model, self.progress.states[self.progress.best_epoch[task]])
