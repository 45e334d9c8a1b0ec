"""An Optuna study of one model, which any number of workers may join, leave and die in."""

import csv
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import Any
from warnings import catch_warnings, simplefilter

import optuna
import pandas as pd
import yaml
from optuna.exceptions import ExperimentalWarning, StorageInternalError, UpdateFinishedTrialError
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy import URL
from sqlalchemy.exc import SQLAlchemyError

from recbole_poi.core.databases import shown, sqlite_url
from recbole_poi.core.errors import UserError
from recbole_poi.core.files import write_text
from recbole_poi.core.property_files import read_properties
from recbole_poi.core.source_hash import source_hash
from recbole_poi.data.corpus import Corpus
from recbole_poi.data.held_out import Unsupported
from recbole_poi.evaluation.metrics import smaller_is_better
from recbole_poi.experiments.fitting import Fit
from recbole_poi.experiments.preparing import config_of
from recbole_poi.experiments.run_folder import as_stored
from recbole_poi.experiments.tuning.space import SOURCE, Range, Space, suggest
from recbole_poi.experiments.tuning.storage import SILENT_BEATS, opened_study, retry_trial
from recbole_poi.reporting.spreadsheet import write_csv
from recbole_poi.results.joining import MACHINE_KEYS
from recbole_poi.results.record import same_setting
from recbole_poi.settings.model_plan import ModelPlan
from recbole_poi.settings.overrides import setting_text
from recbole_poi.settings.plan import Plan
from recbole_poi.settings.schema import ProtocolSettings
from recbole_poi.training.recipe import create_dataset, data_preparation

log = logging.getLogger(__name__)

BEST, TRIALS = "best.yaml", "trials.csv"
_UNPRUNED_TRIALS, _UNPRUNED_EPOCHS = 3, 2
_RANDOM_TRIALS = 6
_CODE = "the hash of its code"
_BEST_HEADING = f"# Each model's best settings on the validation part. {TRIALS} has the figures.\n"


@dataclass(frozen=True)
class Tuning:
    output: Path  # holds best.yaml and trials.csv
    objective: str
    value: float  # of the best trial, on validation
    default_value: float | None  # of the settings that the search began with
    best: dict[str, Any]  # as in best.yaml
    trials: pd.DataFrame


class _TrialFailed(Exception):
    """The search goes on without it."""


class Search:
    def __init__(self, plan: Plan, corpus: Corpus, model: ModelPlan, spaces: dict[str, Space]) -> None:
        """`spaces` holds those of all the models that are tuned together."""
        self.plan = plan
        self.corpus = corpus
        self.model = model
        self.seed = plan.settings.seeds[0]
        self.space = spaces[model.name]
        self.tuned_in_parents = [key for parent in model.entry.lineage[1:] for key in spaces.get(parent.name, ())]
        config = config_of(self.plan, self.model)
        by_task = data_preparation(config, create_dataset(config, self.corpus))[1].by_task
        reasons = {task: each.reason for task, each in by_task.items() if isinstance(each, Unsupported)}
        self.metrics = {task: config.valid_metrics[task] for task in by_task if task not in reasons}
        if not self.metrics:
            reason = next(iter(reasons.values()))
            raise UserError(f"There is nothing to validate on: {reason}.")
        if not config["eval_step"]:
            raise UserError("tune needs validation, which eval_step: 0 turns off.")
        if len(directions := set(map(smaller_is_better, self.metrics.values()))) > 1:
            raise UserError("The tasks' valid_metric pull in opposite directions. Tune for one, with --tasks.")
        self.smaller = directions.pop()
        names = ", ".join(f"{task} {metric}" for task, metric in self.metrics.items())
        self.objective = f"validation {names}" if len(self.metrics) == 1 else f"geometric mean of validation {names}"

    def carry_out(self, name: str, url: URL | None, folder: Path, trials: int, heartbeat: int) -> Tuning:
        _make_folder(folder)
        url = url or sqlite_url(folder / "study.db")
        direction = StudyDirection.MINIMIZE if self.smaller else StudyDirection.MAXIMIZE
        with _quiet_optuna(), opened_study(url, name, direction, heartbeat) as study:
            log.info("Study %s in %s. Objective: %s.", name, shown(url), self.objective)
            self._require_same_question(study)
            study.pruner = optuna.pruners.MedianPruner(_UNPRUNED_TRIALS, n_warmup_steps=_UNPRUNED_EPOCHS + 1)
            while self._wanted(study, trials, heartbeat):
                study.optimize(self._try, n_trials=1, catch=_TrialFailed)
                self._write(study, folder)
            if tuning := self._write(study, folder):
                return tuning
            errors = [trial.user_attrs["error"] for trial in study.trials if "error" in trial.user_attrs]
            raise UserError(f"No trial succeeded for {self.model.name}. The first failed with: {errors[0]}")

    def _require_same_question(self, study: optuna.Study) -> None:
        """Trials compare only on the same data, with the same code, fixed settings and space."""
        question = self.plan.settings.model_dump(include=set(ProtocolSettings.model_fields))
        question |= {"model": self.model.name, "objective": self.objective, "seed": self.seed}
        question |= {key: value for key, value in self.model.values.items() if key not in MACHINE_KEYS}
        question |= {
            SOURCE: {key: each.model_dump() if isinstance(each, Range) else each for key, each in self.space.items()}
        }
        if not self.model.entry.packaged:
            question[_CODE] = source_hash(self.model.entry.load_class())
        question = as_stored(question | {"the data": self.corpus.fingerprint})
        if "question" not in study.user_attrs:
            study.set_user_attr("question", question)
        earlier = study.user_attrs["question"]
        for key, value in question.items():
            # An earlier release kept no hash of the code.
            if not same_setting(earlier, question, key) and (key != _CODE or key in earlier):
                raise UserError(
                    f"Can't continue the study {study.study_name}: {key} was {earlier.get(key)}, and is now {value}. "
                    "Repeat its settings, or begin another with --study=NAME."
                )

    def _wanted(self, study: optuna.Study, trials: int, heartbeat: int) -> bool:
        """Whether to start a trial. While other workers have the last ones, wait: one of them may die."""
        told = False
        while True:
            optuna.storages.fail_stale_trials(study)
            every = study.get_trials(deepcopy=False)
            finished = sum(_finished(trial) for trial in every)
            # A worker that died before its first heartbeat would never turn stale, so it isn't waited for.
            running = sum(t.state == TrialState.RUNNING and t.user_attrs.get("started") == t.number for t in every)
            if finished >= trials or finished + running < trials:
                return finished < trials
            if not told:
                log.info(
                    "Waiting for %d running; after %d s of silence, one is redone.", running, SILENT_BEATS * heartbeat
                )
                told = True
            time.sleep(0.5)

    def _try(self, trial: optuna.Trial) -> float:
        trial.set_user_attr("started", trial.number)
        # Seeded by trial, so that neither a second worker nor a restart repeats the first draws.
        seed = (self.seed + trial.number) % 2**32
        trial.study.sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_TRIALS)
        # The first trial changes nothing, so the best is never worse than the defaults. A redone trial has its values.
        changes = trial.user_attrs.get("changes", None if trial.number else {})
        changes = suggest(trial, self.space) if changes != {} else changes
        trial.set_user_attr("changes", changes)
        tried = ", ".join(setting_text(key, value) for key, value in changes.items())
        log.info("Trial %d: %s", trial.number, tried or "the defaults")
        try:
            value = self._fit(trial, changes)
        except optuna.TrialPruned:
            log.info("Trial %d is pruned.", trial.number)
            raise
        except KeyboardInterrupt:
            retry_trial(trial.study, trial.study.trials[trial.number])
            raise
        except (SQLAlchemyError, StorageInternalError):
            raise
        except UpdateFinishedTrialError:
            raise UserError("This worker was silent so long that its trial was redone. Raise --heartbeat.") from None
        except Exception as error:
            message = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
            trial.set_user_attr("error", message)
            log.warning("Trial %d failed: %s", trial.number, message, exc_info=not isinstance(error, UserError))
            raise _TrialFailed from error
        log.info("Trial %d: %.4f", trial.number, value)
        return value

    def _fit(self, trial: optuna.Trial, changes: dict[str, Any]) -> float:
        best: dict[str, float] = {}  # each task keeps its own best epoch, as in a run
        better = min if self.smaller else max

        def so_far() -> float:
            return geometric_mean(best.values()) if all(best.values()) else 0.0

        def on_epoch(entry: dict[str, Any]) -> None:
            if "valid" in entry:
                best.update({name: better(value, best.get(name, value)) for name, value in entry["valid"].items()})
                trial.report(so_far(), entry["epoch"])
                if trial.should_prune():
                    raise optuna.TrialPruned

        Fit(config_of(self.plan, self.model.varied(changes, SOURCE)), self.corpus).train(on_epoch=on_epoch)
        trial.set_user_attr("figures", best)
        return so_far()

    def _write(self, study: optuna.Study, folder: Path) -> Tuning | None:
        every = study.trials
        rows = [self._row(trial) for trial in every]
        write_csv(folder / TRIALS, _rows_of_others(folder / TRIALS, self.model.name) + rows)
        complete = [trial for trial in every if trial.state == TrialState.COMPLETE]
        if not complete:
            return None
        best = (min if self.smaller else max)(complete, key=lambda trial: trial.values[0])
        default = next((trial.value for trial in complete if not trial.user_attrs["changes"]), None)
        block = {key: value for key, value in self.model.overridden.items() if key not in MACHINE_KEYS}
        block |= self._values(best)
        # A pruned or failed trial is spent too, and so is the search that found the starting values.
        spent = sum(map(_finished, every)) + (self.model.values["tuning_trials"] or 0)
        block |= {"tuning_trials": spent, "tuned_on": self.corpus.name}
        entry = self.model.entry
        blocks = read_properties(folder / BEST) if (folder / BEST).exists() else {}
        if entry.name != (entry.origin or entry.class_path.partition(":")[2]):
            block = {"variant_of": entry.origin or entry.class_path} | block
        # A variant starts from its parent's block, so it must state the values that its own trials had.
        block = {key: value for key, value in self.model.values.items() if key in self.tuned_in_parents} | block
        write_text(folder / BEST, _BEST_HEADING + yaml.safe_dump(blocks | {entry.name: block}, sort_keys=False))
        return Tuning(folder, self.objective, best.values[0], default, block, pd.DataFrame(rows))

    def _values(self, trial: FrozenTrial) -> dict[str, Any]:
        defaults = {key: self.model.values[key] for key in self.space if key in self.model.values}
        return trial.user_attrs.get("changes") or (defaults if "changes" in trial.user_attrs else {})

    def _row(self, trial: FrozenTrial) -> dict[str, Any]:
        lost = trial.state == TrialState.FAIL and not _finished(trial)
        row = {
            "model": self.model.name,
            "trial": trial.number,
            "state": "interrupted" if lost else trial.state.name.lower(),
        }
        row |= {"value": trial.value, "epochs": trial.last_step}
        row |= trial.user_attrs.get("figures", {}) | self._values(trial)
        return row | {"split": self.corpus.split, "error": trial.user_attrs.get("error")}


def _rows_of_others(path: Path, model: str) -> list[dict[str, Any]]:
    if not path.exists():
        return []
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        return [row for row in csv.DictReader(file) if row.get("model", model) != model]


def _finished(trial: FrozenTrial) -> bool:
    """One that was interrupted isn't."""
    return trial.state in (TrialState.COMPLETE, TrialState.PRUNED) or "error" in trial.user_attrs


def _make_folder(folder: Path) -> None:
    if (folder / BEST).exists() and not (folder / TRIALS).exists():
        raise UserError(f"{folder} holds a {BEST} that no study here wrote. Choose another --output.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Can't make {folder}: {error.strerror}. Choose another --output.") from error


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with catch_warnings():
            simplefilter("ignore", ExperimentalWarning)
            yield
    finally:
        optuna.logging.set_verbosity(before)
