"""One model with one seed: fit, choose epochs on validation, and score the test part once."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import torch

from recbole_poi.data.corpus import Corpus, FitOn
from recbole_poi.data.queries import Exam, Part, Unsupported, make_exam
from recbole_poi.evaluation.examiner import Outcome
from recbole_poi.evaluation.slices import slice_outcome
from recbole_poi.settings.plan import ModelPlan
from recbole_poi.settings.schema import RunSettings, Task
from recbole_poi.training.build import build_trainer
from recbole_poi.training.fitted import Fitted


class Exams:
    """A corpus's queries, made once for all models."""

    def __init__(self, corpus: Corpus, settings: RunSettings) -> None:
        self.corpus, self.settings = corpus, settings.model_copy(update={"split": corpus.split})
        self.of = cache(self._of)

    def _of(self, part: Part, device: torch.device) -> dict[Task, Exam | Unsupported]:
        return {task: make_exam(self.corpus, task, part, self.settings, device) for task in self.settings.tasks}

    def supported(self, part: Part, device: torch.device) -> dict[Task, Exam]:
        return {task: exam for task, exam in self.of(part, device).items() if isinstance(exam, Exam)}

    def report(self, part: Part, device: torch.device, figures: dict[Task, dict[str, Any]]) -> dict[str, Any]:
        return {
            task: {"queries": 0, "unsupported": exam.reason} if isinstance(exam, Unsupported) else figures[task]
            for task, exam in self.of(part, device).items()
            if isinstance(exam, Unsupported) or task in figures
        }


@dataclass(frozen=True)
class Trial:
    tested: Fitted
    outcomes: dict[Task, Outcome]  # on the test part
    record: dict[str, Any]  # its entry in results.json


def fit(
    plan: ModelPlan,
    seed: int,
    exams: Exams,
    checkpoints: Path | None = None,
    on_epoch: Callable[[dict[str, Any]], None] | None = None,
) -> Fitted:
    """Fit on the training part, choosing epochs on validation. The test part isn't touched."""
    trainer = build_trainer(plan, exams.settings, seed, exams.corpus)
    validation = exams.supported("valid", trainer.config["device"])
    progress = trainer.fit(validation, checkpoint=checkpoints and checkpoints / "train.safetensors", on_epoch=on_epoch)
    return Fitted(plan, seed, "train", trainer, progress)


def refit(first: Fitted, fit_on: FitOn, exams: Exams, checkpoints: Path | None = None) -> Fitted:
    """Train afresh on more of the data, for the epochs that validation chose."""
    trainer = build_trainer(first.plan, exams.settings, first.seed, exams.corpus, fit_on)
    progress = trainer.fit({}, first.progress.best_epoch, checkpoints and checkpoints / f"{fit_on}.safetensors")
    return Fitted(first.plan, first.seed, fit_on, trainer, progress)


def run_trial(
    plan: ModelPlan,
    seed: int,
    exams: Exams,
    checkpoints: Path | None = None,
    on_epoch: Callable[[dict[str, Any]], None] | None = None,
) -> Trial:
    started, settings = time.perf_counter(), exams.settings
    first = fit(plan, seed, exams, checkpoints, on_epoch)
    tested = refit(first, "valid", exams, checkpoints) if settings.refit == "valid" else first
    device, progress = first.trainer.config["device"], first.progress
    outcomes = {}
    for task, exam in ({} if settings.skip_test else exams.supported("test", device)).items():
        tested.use(task)
        outcomes[task] = tested.trainer.evaluate(exam)
    test = {task: outcome.figures for task, outcome in outcomes.items()}
    record = {
        "model": plan.name,
        "seed": seed,
        "class": plan.entry.class_path,
        "approximation": plan.entry.approximation,
        "reads_history": first.trainer.ranker.traits.reads_history,
        "needs_trained_user": first.trainer.ranker.traits.needs_trained_user,
        "device": device.type,
        "seconds": time.perf_counter() - started,
        "best_epoch": {task: progress.best_epoch[task] for task in settings.tasks},
        "epoch_seconds": [entry["seconds"] for entry in progress.epochs],
        "settings": plan.values,
        "valid": exams.report("valid", device, progress.best_figures),
        "test": {} if settings.skip_test else exams.report("test", device, test),
        "slices": {
            task: slice_outcome(outcome, tested.trainer.dataset.visitors, exams.corpus.cold, settings.topk)
            for task, outcome in outcomes.items()
        },
        "epochs": progress.epochs,
    }
    return Trial(tested, outcomes, record)
