"""One model with one seed, by the recipe: fit, choose epochs on validation, and score the test part once."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from uuid import uuid4

import torch
from recbole.utils import ModelType

from recbole_poi.core.progress import showing_progress, working
from recbole_poi.core.tasks import FitOn
from recbole_poi.data.corpus import Corpus
from recbole_poi.data.held_out import Unsupported
from recbole_poi.data.loaders import EvalLoader
from recbole_poi.evaluation.evaluator import Evaluation
from recbole_poi.evaluation.ranking import Ranker
from recbole_poi.evaluation.slices import slice_figures, unlistable_shares
from recbole_poi.experiments.costs import PeakMemory, efficiency_of
from recbole_poi.experiments.curves import Passes
from recbole_poi.experiments.run_folder import as_stored
from recbole_poi.models.interface import hooks_of
from recbole_poi.results.record import Epoch, Run
from recbole_poi.settings import processes
from recbole_poi.settings.config import Config
from recbole_poi.settings.model_plan import ModelPlan
from recbole_poi.settings.overrides import setting_text
from recbole_poi.training.building import build_model, get_model
from recbole_poi.training.recipe import create_dataset, data_preparation, get_trainer
from recbole_poi.training.trainer import POITrainer

_WARM_UP_USERS, _WARM_UP_CHECKINS = 10, 10

OnEpoch = Callable[[dict[str, Any]], None] | None


class Fit:
    """A model with its trainer and loaders. It is untrained until `train`."""

    def __init__(self, config: Config, corpus: Corpus | None = None, fit_on: FitOn = "train") -> None:
        self.config = config
        self.train_data, self.valid_data, self.test_data = data_preparation(
            config, create_dataset(config, corpus), fit_on
        )
        self.dataset = self.train_data.dataset
        with (
            showing_progress(config["show_progress"] and processes.rank() == 0),
            working(f"Building {config['model']}"),
        ):
            started = time.perf_counter()
            self.model = build_model(config, self.dataset)
            self.build_seconds = time.perf_counter() - started
        self.trainer: POITrainer = get_trainer(config["MODEL_TYPE"], config["model"])(config, self.model)

    @property
    def ranker(self) -> Ranker:
        return self.trainer.ranker(self.train_data)

    def train(self, checkpoints: Path | None = None, on_epoch: OnEpoch = None) -> "Fit":
        """The test part isn't touched."""
        fit_on = self.train_data.fit_on
        self.trainer.on_epoch = on_epoch
        if checkpoints:
            self.trainer.resume_checkpoint(checkpoints / f"{fit_on}.safetensors")
        validation = self.valid_data if fit_on == "train" else None
        self.trainer.fit(self.train_data, validation, saved=False, show_progress=self.config["show_progress"])
        return self

    def again(self, fit_on: FitOn, checkpoints: Path | None = None) -> "Fit":
        """Trained afresh on more of the data, for the epochs that validation chose."""
        refit = Fit(self.config, self.train_data.corpus, fit_on)
        chosen = self.trainer.progress.best_epoch
        refit.trainer.progress.best_epoch, refit.trainer.epochs = dict(chosen), max(chosen.values())
        refit.trainer.progress.slowed_after = list(self.trainer.progress.slowed_after)
        return refit.train(checkpoints)


@dataclass(frozen=True)
class Tested:
    fit: Fit
    record: Run
    evaluations: dict[str, Evaluation]  # of the test part


def fit_and_test(config: Config, corpus: Corpus, checkpoints: Path, on_epoch: OnEpoch) -> Tested:
    if hooks_of(get_model(config["model"])).compiles:
        _warm_up(config, corpus)
    started = time.perf_counter()
    with PeakMemory(config["device"]) as memory:
        first = Fit(config, corpus)
        passes = Passes(first.trainer)
        with passes.watched():
            first.train(checkpoints, on_epoch)
        tested = first.again("valid", checkpoints) if config["refit"] == "valid" else first
        # Under skip_test, the validation queries are ranked once more, to be timed.
        scored, part = (first, first.valid_data) if config["skip_test"] else (tested, tested.test_data)
        scored.trainer.evaluate(part, show_progress=config["show_progress"])
    passes.validate(first.valid_data)
    entry, progress, answered = config.plan.entry, first.trainer.progress, scored.trainer.evaluations
    evaluations = {} if config["skip_test"] else answered
    best_epoch = {task: progress.best_epoch[task] for task in config["tasks"]}
    test = {task: evaluation.figures for task, evaluation in evaluations.items()}
    record = Run(
        model=entry.name,
        seed=config["seed"],
        id=uuid4().hex,
        class_path=entry.class_path,
        description=_description(config.plan),
        settings=as_stored(config.plan.values),
        device=config["device"].type,
        approximation=entry.approximation,
        reads_history=first.trainer.hooks.reads_history,
        needs_trained_user=first.trainer.hooks.needs_trained_user,
        fits_once=first.model.type == ModelType.TRADITIONAL,
        pretrained_on_this_data=first.trainer.hooks.has_learnt_from(corpus.name),
        seconds=time.perf_counter() - started + sum(fit.trainer.seconds_before_resume for fit in {first, tested}),
        best_epoch=best_epoch,
        epochs=[Epoch(**each) for each in progress.epochs],
        passes=passes.entries,
        best_at_last_pass=passes.best_at_last(),
        epoch_seconds=[each["seconds"] for each in progress.epochs],
        efficiency=efficiency_of(
            first.model,
            first.build_seconds,
            progress.epochs,
            max(best_epoch.values()),
            answered.values(),
            memory.megabytes,
        ),
        unlistable=unlistable_shares(answered),
        valid=_by_task(first.valid_data, progress.best_figures),
        test={} if config["skip_test"] else _by_task(tested.test_data, test),
        slices={
            task: slice_figures(evaluation, corpus.cold, config["topk"]) for task, evaluation in evaluations.items()
        },
    )
    return Tested(tested, record, evaluations)


def _warm_up(config: Config, corpus: Corpus) -> None:
    """Fit and validate on the first training check-ins of a few users."""
    lengths = corpus.train_end.clamp(max=_WARM_UP_CHECKINS)
    lengths = lengths * ((lengths > 2).cumsum(0) <= _WARM_UP_USERS) * (lengths > 2)
    few = corpus.timelines.head(lengths)
    small = replace(
        corpus,
        user_ids=corpus.user_ids[: corpus.n_users],
        complete=few,
        kept=torch.ones(len(few), dtype=torch.bool),
        train_end=(lengths - 1).clamp(min=0),
        valid_end=lengths,
    )
    if len(few):
        fit = Fit(config, small)
        fit.trainer.fit(fit.train_data, fit.valid_data, verbose=False, saved=False)


def _description(model: ModelPlan) -> str | None:
    """Of a variant, packaged or the user's. A cell of a grid has its values in its name."""
    entry = model.entry
    if entry.parent is None:
        return None
    if entry.name == entry.origin:
        return entry.summary
    changes = [setting_text(key, value) for key, value in model.overridden.items() if key in model.differing_keys]
    return f"{entry.parent.name} with {', '.join(changes)}" if changes else None


def _by_task(data: EvalLoader, figures: dict[str, dict[str, Any]]) -> dict[str, Any]:
    return {
        task: {"queries": 0, "unsupported": each.reason} if isinstance(each, Unsupported) else figures[task]
        for task, each in data.by_task.items()
        if isinstance(each, Unsupported) or task in figures
    }
