"""How far a fit has come: its log, and each task's best epoch with the weights of that epoch."""

from dataclasses import dataclass, field
from typing import Any

from recbole_poi.evaluation.metrics import smaller_is_better
from recbole_poi.settings.schema import Task
from recbole_poi.training.state import State


@dataclass
class Progress:
    # Per epoch: "epoch" (from 1), "seconds", "losses", and where they apply "batch_losses" and "valid".
    epochs: list[dict[str, Any]] = field(default_factory=list)
    best_epoch: dict[Task, int] = field(default_factory=dict)
    best_figures: dict[Task, dict[str, Any]] = field(default_factory=dict)
    stale_validations: int = 0
    states: dict[int, State] = field(default_factory=dict)  # by epoch; only those that some task needs

    def record(self, epoch: int, figures: dict[Task, dict[str, Any]], metrics: dict[Task, str]) -> None:
        """Take in a validation. Only a strict gain counts, so that a plateau ends the training."""
        self.stale_validations += 1
        for task, current in figures.items():
            metric, best = metrics[task], self.best_figures.get(task)
            sign = -1 if smaller_is_better(metric) else 1
            if best is None or sign * current[metric] > sign * best[metric]:
                self.best_epoch[task], self.best_figures[task], self.stale_validations = epoch, current, 0
        self.states = {kept: state for kept, state in self.states.items() if kept in self.best_epoch.values()}
