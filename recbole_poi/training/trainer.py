"""RecBole's trainer, under our protocol: train, validate every task, keep each one's best weights, and stop early."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import chdir, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from recbole.trainer import Trainer
from recbole.utils import ModelType, init_seed
from torch import nn

from recbole_poi.core.errors import UserError
from recbole_poi.core.files import whole_folder
from recbole_poi.core.memory import reusing_memory
from recbole_poi.core.progress import showing_progress, tracked
from recbole_poi.data.loaders import EvalLoader, TrainLoader
from recbole_poi.data.queries import Batch
from recbole_poi.evaluation.evaluator import Evaluation, evaluate
from recbole_poi.evaluation.metrics import POIEvaluator, smaller_is_better
from recbole_poi.evaluation.ranking import Ranker
from recbole_poi.models.interface import Losses, forget_caches, hooks_of
from recbole_poi.settings import processes
from recbole_poi.settings.config import Config
from recbole_poi.training.building import fit_directly
from recbole_poi.training.checkpoint import Progress, load_checkpoint, restore, save_checkpoint, snapshot
from recbole_poi.training.optimization import Optimization, steady_arithmetic
from recbole_poi.training.saved import load_model, write_model

log = logging.getLogger(__name__)


class POITrainer(Trainer):
    """Minimises `calculate_loss`. Results are keyed "TASK/metric@k", and the first task's also "metric@k"."""

    def __init__(self, config: Config, model: Any) -> None:
        self.hooks, evaluator = hooks_of(model), POIEvaluator(config)
        for key in config.plan.unconfirmed.keys() - config.keys_read:
            log.warning("%s doesn't read %s in its constructor. Is it misspelt?", config["model"], key)
        epochs = 1 if model.type == ModelType.TRADITIONAL else config["epochs"]  # as in RecBole
        bigger = not smaller_is_better(config["valid_metric"])
        # RecBole's constructor makes log folders wherever it is run.
        with TemporaryDirectory() as scratch, chdir(scratch):
            super().__init__(config.changed(epochs=epochs, valid_metric_bigger=bigger, checkpoint_dir="."), model)
            self.tensorboard.close()
        self.config = config
        self.evaluator = evaluator
        self.checkpoint_dir = config["checkpoint_dir"]
        self.saved_model_file: str | None = None
        self.checkpoint: Path | None = None
        self.seconds_before_resume = 0.0
        self.on_epoch: Callable[[dict[str, Any]], None] | None = None  # is given each entry of `progress.epochs`
        self.progress = Progress()
        self.evaluations: dict[str, Evaluation] = {}  # the last `evaluate`'s, with the lists
        self._ranker: Ranker | None = None

    def _build_optimizer(self, **kwargs: Any) -> torch.optim.Optimizer | None:
        self.optimizations = [Optimization(player, self.config) for player in self._players()]
        return next((optimizer for each in self.optimizations[:1] for optimizer in each.optimizers), None)

    def _players(self) -> list[nn.Module]:
        return [self.model]

    def resume_checkpoint(self, resume_file: str | Path) -> None:
        """`fit` goes on from this file if it exists, and writes it after every epoch."""
        self.checkpoint = Path(resume_file)

    def fit(
        self,
        train_data: TrainLoader,
        valid_data: EvalLoader | None = None,
        verbose: bool = True,
        saved: bool = True,
        show_progress: bool = False,
        callback_fn: Callable[[int, float], None] | None = None,
    ) -> tuple[float, dict[str, Any] | None]:
        """The first task's best validation score, and every task's figures at its own best epoch.

        The best weights are kept in memory. With `saved`, they are also saved under `checkpoint_dir`, if that is set.
        """
        self.train_data, self._ranker = train_data, None
        if self.progress.states:  # of an earlier fit
            self.progress = Progress()
        train_data.require_history(self.hooks.min_history)
        if self.optimizer is not None:  # a script may have put its own there
            self.optimizations[0].optimizers[0] = self.optimizer
        if self.checkpoint and self.checkpoint.exists():
            self.progress = load_checkpoint(self.checkpoint, self.model, self.optimizations)
            self.seconds_before_resume = sum(each["seconds"] for each in self.progress.epochs)
            log.info("%s goes on after epoch %d", self.config["model"], len(self.progress.epochs))
        progress = self.progress
        patience = self.stopping_step or math.inf
        while not self._has_trained_enough() and progress.stale_validations < patience:
            epoch = len(progress.epochs) + 1
            self.train_loss_dict[epoch - 1] = self._train_epoch(train_data, epoch - 1, show_progress=show_progress)
            if valid_data and self.eval_step and (epoch % self.eval_step == 0 or self._has_trained_enough()):
                score, _ = self._valid_epoch(valid_data, show_progress)
                if callback_fn:
                    callback_fn(epoch - 1, score)
            self._end_epoch(verbose)
        progress.finish(self.model)
        self.use(self.config["tasks"][0])
        self.best_valid_score, self.best_valid_result = self._summary(progress.best_figures)
        if saved and self.checkpoint_dir:
            name = f"{self.config['model']}-{self.config['seed']}-{time.strftime('%Y%m%d-%H%M%S')}"
            self.saved_model_file = str(Path(self.checkpoint_dir).expanduser() / name)
            processes.on_first(partial(self.save, self.saved_model_file))
        return self.best_valid_score, self.best_valid_result

    def _has_trained_enough(self) -> bool:
        """Whether the epochs are used up, or the loss is flat."""
        epochs = self.progress.epochs
        if len(epochs) >= self.epochs:
            return True
        # A refit must reach the epochs that validation chose for it.
        fewest = max([2, *self.progress.best_epoch.values()])
        if len(epochs) < fewest or not self.hooks.loss_tolerance:
            return False
        before, now = (next(iter(epoch["losses"].values())) for epoch in epochs[-2:])
        return abs(before - now) < self.hooks.loss_tolerance * abs(before)

    def evaluate(
        self,
        eval_data: EvalLoader,
        load_best_model: bool = True,
        model_file: str | Path | None = None,
        show_progress: bool = False,
    ) -> dict[str, Any]:
        """Each task with the weights of its own best epoch: of the last `fit`, or of the saved model `model_file`."""
        if load_best_model and model_file:
            self.progress = load_model(Path(model_file), like=self.config).progress_on(eval_data.train_data.corpus)
        best = load_best_model and bool(self.progress.states)
        self.evaluations = {}
        for eval_set in eval_data:
            task = eval_set.queries.task.name
            if best:
                self.use(task)
            with self._computing(show_progress):
                self.evaluations[task] = evaluate(self.ranker(eval_data.train_data), eval_set, self.evaluator)
        if best:
            self.use(self.config["tasks"][0])
        return self._summary({task: each.figures for task, each in self.evaluations.items()})[1] or {}

    def validate(self, valid_data: EvalLoader, show_progress: bool = False) -> dict[str, dict[str, Any]]:
        """By task, with the weights as they are. The figures include the one that chooses the epoch."""
        ranker = self.ranker(valid_data.train_data)
        figures = {}
        with self._computing(show_progress):
            for eval_set in valid_data:
                task = eval_set.queries.task.name
                evaluator = POIEvaluator(self.config, also=self.config.valid_metrics[task])
                figures[task] = evaluate(ranker, eval_set, evaluator).figures
        return figures

    def use(self, task: str) -> None:
        """Give the model the weights of the task's best epoch."""
        restore(self.model, self.progress.states[self.progress.best_epoch[task]])

    def ranker(self, train_data: TrainLoader) -> Ranker:
        self._ranker = self._ranker or Ranker(self.model, train_data.dataset)
        return self._ranker

    def save(self, folder: str | Path) -> None:
        """After `fit`: as a folder that `recbole_poi.load` opens. An earlier saved model there is replaced."""
        folder = Path(folder).expanduser()
        if folder.exists() and not (folder / "model.json").exists() and (folder.is_file() or any(folder.iterdir())):
            raise UserError(f"{folder} isn't a saved model, and would be replaced. Name a new folder.")
        with whole_folder(folder) as draft:
            write_model(draft, self.train_data, self.progress)

    @contextmanager
    def _computing(self, show_progress: bool) -> Iterator[None]:
        with (
            steady_arithmetic(self.config),
            reusing_memory(),
            showing_progress(show_progress and processes.rank() == 0),
        ):
            yield

    def _summary(self, by_task: dict[str, dict[str, Any]]) -> tuple[float, dict[str, Any] | None]:
        first = by_task.get(self.config["tasks"][0], {})
        named = {f"{task}/{name}": value for task, figures in by_task.items() for name, value in figures.items()}
        return first.get(self.valid_metric, -math.inf if self.valid_metric_bigger else math.inf), first | named or None

    def _train_epoch(
        self, train_data: TrainLoader, epoch_idx: int, loss_func: Any = None, show_progress: bool = False
    ) -> float:
        started = time.perf_counter()
        epoch = epoch_idx + 1
        seeds = np.random.SeedSequence([self.config["seed"], epoch, processes.rank()])
        init_seed(int(seeds.generate_state(1)[0]), self.config["reproducibility"])
        self._loss_func = loss_func or self.model.calculate_loss
        for optimization in self.optimizations if (schedule := self.config["lr_schedule"]) else ():
            optimization.scale_rate(self.progress.share_of_rate(epoch, schedule))
        self.model.train()
        self.hooks.begin_epoch(epoch)
        by_batch = defaultdict(list)
        with self._computing(show_progress):
            for losses in self._steps(train_data, epoch):
                for name, value in losses.items():
                    by_batch[name].append(value.reshape(()))
        self._share_batch_statistics()
        forget_caches(self.model)

        series = {name: torch.stack(values).double() for name, values in by_batch.items()}
        shares = processes.from_all({name: values.mean().item() for name, values in series.items()})
        means = {name: sum(share[name] for share in shares) / len(shares) for name in series}
        for name, mean in means.items():
            if not math.isfinite(mean):
                raise UserError(
                    f"{self.config['model']} diverged: in epoch {epoch}, {name} is {mean}. "
                    f"Lower learning_rate (now {self.learning_rate}), or set clip_grad_norm."
                )
        entry = {"epoch": epoch, "seconds": time.perf_counter() - started, "losses": means}
        if self.config["log_batches"]:
            entry["batch_losses"] = {name: values.tolist() for name, values in series.items()}
        self.progress.epochs.append(entry)
        return next(iter(means.values()), 0.0)

    def _share_batch_statistics(self) -> None:
        """Each process's batch norms have seen other rows. All must score as the first, whose model is saved."""
        for name, buffer in self.model.named_buffers():
            if name.endswith(("running_mean", "running_var")):
                buffer.copy_(processes.on_first(buffer.cpu))

    def _valid_epoch(self, valid_data: EvalLoader, show_progress: bool = False) -> tuple[float, dict[str, Any] | None]:
        metrics = self.config.valid_metrics
        figures = self.validate(valid_data, show_progress)
        self._record(figures, valid_data)
        stale = self.progress.stale_validations
        schedule = self.config["lr_schedule"]
        if schedule and stale and stale % schedule["patience"] == 0:
            self.progress.slowed_after.append(len(self.progress.epochs))
        self.progress.epochs[-1]["valid"] = {
            f"{task} {metrics[task]}": figures[task][metrics[task]] for task in figures
        }
        return self._summary(figures)

    def _record(self, figures: dict[str, dict[str, Any]], valid_data: EvalLoader) -> None:
        self.progress.record(len(self.progress.epochs), figures, self.config.valid_metrics)

    def _end_epoch(self, verbose: bool) -> None:
        progress = self.progress
        entry = self.progress.epochs[-1]
        if entry["epoch"] in progress.best_epoch.values():
            progress.states[entry["epoch"]] = snapshot(self.model)
        if verbose:
            figures = "  ".join(
                f"{name} {value:.4f}" for name, value in (entry["losses"] | entry.get("valid", {})).items()
            )
            log.info("%s epoch %d  %.1f s  %s", self.config["model"], entry["epoch"], entry["seconds"], figures)
        if self.checkpoint and self.epochs > 1:
            processes.on_first(partial(save_checkpoint, self.checkpoint, self.model, self.optimizations, progress))
        if self.on_epoch:
            processes.on_first(partial(self.on_epoch, entry))

    def _batches(self, train_data: TrainLoader, epoch: int) -> Iterable[Batch]:
        train_data.epoch = epoch
        return tracked(train_data, f"{self.config['model']} epoch {epoch}")

    def _steps(self, train_data: TrainLoader, epoch: int) -> Iterator[Losses]:
        for batch in self._batches(train_data, epoch):
            yield self.optimizations[0].step(partial(self._losses, batch))

    def _losses(self, batch: Batch) -> Losses:
        """As in RecBole, a tuple of losses is summed."""
        if not isinstance(loss := self._loss_func(batch), tuple):
            return {"loss": loss}
        names = self.hooks.loss_names or [f"loss{number}" for number in range(1, len(loss) + 1)]
        total: Any = sum(loss)
        return {"loss": total} | dict(zip(names, loss, strict=True))


class DirectTrainer(POITrainer):
    """For models without gradient steps. Each fits in its `fit_epoch`, or has in its constructor."""

    def _players(self) -> list[nn.Module]:
        return []

    def _steps(self, train_data: TrainLoader, epoch: int) -> Iterator[Losses]:
        losses = fit_directly(self.model, train_data.dataset, epoch)
        yield {name: torch.as_tensor(value) for name, value in losses.items()}
