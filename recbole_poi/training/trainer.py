"""The epoch loop: train, validate every task, keep each one's best weights, and stop early."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from recbole.trainer import Trainer
from recbole.utils import ModelType, init_seed
from rich.console import Console
from rich.progress import track

from recbole_poi import processes
from recbole_poi.data.dataset import POIDataset
from recbole_poi.data.loaders import TrainLoader
from recbole_poi.data.queries import Batch, Exam
from recbole_poi.errors import UserError
from recbole_poi.evaluation.examiner import Outcome, examine
from recbole_poi.evaluation.ranking import Ranker
from recbole_poi.settings.schema import TASKS, Task
from recbole_poi.training.checkpoint import load_checkpoint, save_checkpoint
from recbole_poi.training.objective import Losses, Objective
from recbole_poi.training.progress import Progress
from recbole_poi.training.state import forget_caches, snapshot

log = logging.getLogger(__name__)


class POITrainer(Trainer):
    """Minimises `calculate_loss`. RecBole's constructor is left out, since it makes folders where it is run."""

    def __init__(self, model: Any, dataset: POIDataset) -> None:
        self.config, self.model, self.dataset = dataset.config, model, dataset
        self.ranker = Ranker(model, dataset)
        self.epochs = self.config["epochs"]

    @cached_property
    def objectives(self) -> list[Objective]:
        return [Objective(self.model, self.config)]

    @cached_property
    def loader(self) -> TrainLoader:
        rows, min_history = self.ranker.traits.training_rows, getattr(self.model, "min_history", 1)
        return TrainLoader(self.config, self.dataset, rows, min_history)

    def evaluate(self, exam: Exam, also: str | None = None) -> Outcome:
        """The run's metrics, and `also` one metric@k that may not be among them."""
        metrics, topk = self.config["metrics"], self.config["topk"]
        if also:
            name, _, k = also.partition("@")
            metrics, topk = list(dict.fromkeys([*metrics, name])), sorted({*topk, int(k)})
        with _steady_arithmetic(self.config["reproducibility"]):
            return examine(self.ranker, exam, metrics, topk)

    def fit(
        self,
        exams: dict[Task, Exam],
        fixed_epochs: dict[Task, int] | None = None,
        checkpoint: Path | None = None,
        on_epoch: Callable[[dict[str, Any]], None] | None = None,
    ) -> Progress:
        """Choose each task's epoch on the validation `exams`, unless `fixed_epochs` gives them.

        Training goes on from `checkpoint` if that file exists, and writes it after every epoch.
        """
        progress = Progress(best_epoch=dict(fixed_epochs or {}))
        if checkpoint and checkpoint.exists():
            progress = load_checkpoint(checkpoint, self.model, self.objectives)
            log.info("%s goes on after epoch %d", self.config["model"], len(progress.epochs))
        last = max(fixed_epochs.values()) if fixed_epochs else self.epochs
        patience, every = self.config["stopping_step"] or math.inf, self.config["eval_step"]
        while len(progress.epochs) < last and progress.stale_validations < patience:
            epoch = len(progress.epochs) + 1
            entry = self._timed_epoch(epoch)
            progress.epochs.append(entry)
            if exams and every and (epoch % every == 0 or epoch == last):
                entry["valid"] = self._validate(exams, progress, epoch)
            if epoch in progress.best_epoch.values():
                progress.states[epoch] = snapshot(self.model)
            shown = entry["losses"] | entry.get("valid", {})
            figures = "  ".join(f"{name} {value:.4f}" for name, value in shown.items())
            log.info("%s epoch %d  %.1f s  %s", self.config["model"], epoch, entry["seconds"], figures)
            if checkpoint and self.epochs > 1:
                processes.on_first(partial(save_checkpoint, checkpoint, self.model, self.objectives, progress))
            if on_epoch:
                processes.on_first(partial(on_epoch, entry))
        if not progress.best_epoch:
            progress.states[last] = snapshot(self.model)
        # A task without validation takes the latest epoch that another chose.
        progress.best_epoch = {task: progress.best_epoch.get(task, max(progress.states)) for task in TASKS}
        return progress

    def _validate(self, exams: dict[Task, Exam], progress: Progress, epoch: int) -> dict[str, float]:
        metrics = self.config["valid_metric"]
        figures = {task: self.evaluate(exam, also=metrics[task]).figures for task, exam in exams.items()}
        progress.record(epoch, figures, metrics)
        return {f"{task} {metrics[task]}": figures[task][metrics[task]] for task in exams}

    def _timed_epoch(self, epoch: int) -> dict[str, Any]:
        started = time.perf_counter()
        seeds = np.random.SeedSequence([self.config["seed"], epoch, processes.rank()])
        init_seed(int(seeds.generate_state(1)[0]), self.config["reproducibility"])
        self.model.train()
        if hook := getattr(self.model, "begin_epoch", None):
            hook(epoch)
        by_batch = defaultdict(list)
        with _steady_arithmetic(self.config["reproducibility"]):
            for losses in self._train_epoch(epoch):
                for name, value in losses.items():
                    by_batch[name].append(value)
        forget_caches(self.model)

        series = {
            name: torch.stack([value.reshape(()) for value in values]).double() for name, values in by_batch.items()
        }
        shares = processes.from_all({name: values.mean().item() for name, values in series.items()})
        means = {name: sum(share[name] for share in shares) / len(shares) for name in series}
        for name, mean in means.items():
            if not math.isfinite(mean):
                raise UserError(
                    f"{self.config['model']} diverged: in epoch {epoch}, {name} is {mean}. "
                    f"Lower learning_rate (now {self.config['learning_rate']}), or set clip_grad_norm."
                )
        entry = {"epoch": epoch, "seconds": time.perf_counter() - started, "losses": means}
        if self.config["log_batches"]:
            entry["batch_losses"] = {name: values.tolist() for name, values in series.items()}
        return entry

    def _batches(self, epoch: int) -> Iterable[Batch]:
        self.loader.set_epoch(epoch)
        console = Console(stderr=True)
        if not (self.config["show_progress"] and console.is_terminal and processes.rank() == 0):
            return self.loader
        return track(self.loader, f"{self.config['model']} epoch {epoch}", console=console, transient=True)

    def _train_epoch(self, epoch: int) -> Iterator[Losses]:
        for batch in self._batches(epoch):
            yield self.objectives[0].step(lambda: self._named(self.model.calculate_loss(batch)))  # noqa: B023

    def _named(self, loss: Any) -> Losses:
        """As in RecBole, a tuple of losses is summed. `loss_names` labels them in the log."""
        if not isinstance(loss, tuple):
            return {"loss": loss}
        names = getattr(self.model, "loss_names", [f"loss{number}" for number in range(1, len(loss) + 1)])
        total: Any = sum(loss)
        return {"loss": total} | dict(zip(names, loss, strict=True))


class DirectTrainer(POITrainer):
    """For models without gradients. Each fits in its `fit_epoch(dataset, epoch)`, or has in its constructor."""

    def __init__(self, model: Any, dataset: POIDataset) -> None:
        super().__init__(model, dataset)
        self.objectives = []
        if model.type == ModelType.TRADITIONAL:
            self.epochs = 1

    def _train_epoch(self, epoch: int) -> Iterator[Losses]:
        if hasattr(self.model, "fit_epoch"):
            # Every process must fit the same, since no gradients are shared.
            init_seed((self.config["seed"] + epoch) % 2**32, self.config["reproducibility"])
            losses = self.model.fit_epoch(self.dataset, epoch) or {}
            yield {name: torch.as_tensor(value) for name, value in losses.items()}


@contextmanager
def _steady_arithmetic(reproducible: bool) -> Iterator[None]:
    """Sums in a fixed order, so that a seed gives one result; and no denormals, which slow a CPU manyfold."""
    before = torch.get_deterministic_debug_mode()
    filling = torch.utils.deterministic.fill_uninitialized_memory  # type: ignore[attr-defined]
    torch.set_deterministic_debug_mode("warn" if reproducible else "default")
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    torch.set_flush_denormal(True)
    try:
        # Importing RecBole's sequential models turns this debugging aid on, and it slows every step.
        with torch.autograd.set_detect_anomaly(False):
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.utils.deterministic.fill_uninitialized_memory = filling  # type: ignore[attr-defined]
        torch.set_deterministic_debug_mode(before)
