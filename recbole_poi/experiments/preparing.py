"""Before any model trains: prepare the data once for all, and refuse what can be seen not to work."""

import logging
from dataclasses import replace
from pathlib import Path

import pandas as pd
from recbole.utils import ModelType

from recbole_poi.core.errors import UserError, did_you_mean
from recbole_poi.core.progress import showing_progress, working
from recbole_poi.core.tasks import TASKS
from recbole_poi.data.corpus import Corpus
from recbole_poi.data.prepare import prepare
from recbole_poi.evaluation.metrics import POIEvaluator
from recbole_poi.models.interface import hooks_of
from recbole_poi.settings.config import Config, seeded
from recbole_poi.settings.device import describe_device
from recbole_poi.settings.model_plan import ModelPlan
from recbole_poi.settings.overrides import setting_text
from recbole_poi.settings.plan import Plan
from recbole_poi.settings.registry import COUNTING_MODELS
from recbole_poi.training.building import build_model, fitting_of, get_model
from recbole_poi.training.recipe import check_against_data, create_dataset

log = logging.getLogger(__name__)

_EPOCH_KEYS = ("epochs", "eval_step", "stopping_step")
_GRADIENT_KEYS = (
    "learner",
    "learning_rate",
    "lr_schedule",
    "momentum",
    "weight_decay",
    "clip_grad_norm",
    "train_batch_size",
)


def config_of(plan: Plan, model: ModelPlan, seed: int | None = None) -> Config:
    """By default with the plan's first seed. The model's keys count as confirmed."""
    shared = seeded(plan.settings, plan.settings.seeds[0] if seed is None else seed)
    return Config(replace(model, unconfirmed={}), plan.dataset, config_dict=shared)


def prepared(plan: Plan, checkins: Path | pd.DataFrame) -> tuple[Plan, Corpus]:
    """The plan with the split that the data got, and the data."""
    _log_overrides(plan)
    configs = [config_of(plan, model) for model in plan.models]
    for config in configs:
        get_model(config["model"])
    POIEvaluator(configs[0])
    _warn_of_idle_keys(plan)
    for words in dict.fromkeys(describe_device(each.device, each["use_gpu"], each["gpu_id"]) for each in configs):
        log.info("%s", words)
    with showing_progress(plan.settings.show_progress), working("Reading the data"):
        corpus = prepare(checkins, plan.settings, plan.columns)
    log.info("%s", _describe(corpus))
    for config in configs:
        check_against_data(config, corpus)
    _confirm_own_keys(plan.models, configs, corpus)
    return replace(plan, settings=plan.settings.model_copy(update={"split": corpus.split})), corpus


def _log_overrides(plan: Plan) -> None:
    trained = [model for model in plan.models if model.name not in COUNTING_MODELS]
    as_written = {"metric_columns": "metrics"}
    changes = [f"{as_written.get(key, key)}={value}" for key, value in plan.overridden.items()]
    for model in trained:
        changes += [setting_text(f"{model.name}.{key}", value) for key, value in model.overridden.items()]
    if changes:
        log.info("Overridden defaults: %s", ", ".join(changes))


def _warn_of_idle_keys(plan: Plan) -> None:
    for key in (*_EPOCH_KEYS, *_GRADIENT_KEYS):
        given = [model for model in plan.models if key in model.overridden]
        if given and not any(_trains_by(model, key) for model in given):
            log.warning("%s has no effect: %s fit without it.", key, ", ".join(model.name for model in given))
    idle = {"checkpoint_dir": "models are saved under --output"}
    if not any(TASKS[task].has_target_time for task in plan.settings.tasks):
        idle |= dict.fromkeys(
            ["query_time", "next_targets", "history"], "no task of this run asks for single check-ins"
        )
    for key in filter(plan.overridden.get, idle):
        log.warning("%s has no effect: %s.", key, idle[key])


def _trains_by(model: ModelPlan, key: str) -> bool:
    model_class = get_model(model.entry.load_class())
    if not model.entry.packaged or fitting_of(model.entry) != "direct" or key in hooks_of(model_class).training_keys:
        return True
    return key in _EPOCH_KEYS and model_class.type != ModelType.TRADITIONAL


def _confirm_own_keys(models: list[ModelPlan], configs: list[Config], corpus: Corpus) -> None:
    """A user's class declares no keys, so build it, and refuse those that no such class reads."""
    unconfirmed = {key: source for model in models for key, source in model.unconfirmed.items()}
    read: set[str] = set()
    options: set[str] = set()
    for config in [config for model, config in zip(models, configs, strict=True) if model.unconfirmed]:
        build_model(config, create_dataset(config, corpus).build()[0])
        read |= config.keys_read
        options |= config.final_config_dict.keys() - unconfirmed.keys()
    for key in unconfirmed.keys() - read:
        raise UserError(
            f"Unknown key {key} in {unconfirmed[key]}: no model of this run reads it in its constructor."
            + did_you_mean(key, read | options)
        )


def _describe(corpus: Corpus) -> str:
    summary = corpus.summary()
    removed = corpus.removed
    size = f"{summary['users']:,} users, {summary['pois']:,} POIs, {summary['checkins']:,} check-ins"
    gone = (
        f"Removed: {removed['double_taps']:,} double taps; by the filter {removed['users']:,} users, "
        f"{removed['pois']:,} POIs and {removed['checkins']:,} check-ins."
    )
    name = f"{corpus.name} (simulated)" if corpus.simulated else corpus.name
    return "\n".join([f"{name}: {size}. {gone}", *corpus.notes])
