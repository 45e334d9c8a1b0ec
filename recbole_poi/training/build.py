"""From a plan and a corpus to an untrained model with its trainer."""

import logging
from collections.abc import Mapping
from typing import Any

from recbole.utils import ModelType, init_seed

from recbole_poi.data.corpus import Corpus, FitOn
from recbole_poi.data.dataset import POIDataset
from recbole_poi.errors import UserError, did_you_mean
from recbole_poi.models.traits import traits_of
from recbole_poi.settings.config import POIConfig
from recbole_poi.settings.plan import ModelPlan
from recbole_poi.settings.schema import RunSettings
from recbole_poi.training.adversarial import AdversarialTrainer
from recbole_poi.training.trainer import DirectTrainer, POITrainer

log = logging.getLogger(__name__)

_EPOCH_KEYS = ("epochs", "eval_step", "stopping_step")
_GRADIENT_KEYS = ("learner", "learning_rate", "momentum", "weight_decay", "clip_grad_norm", "train_batch_size")


def all_values(plan: ModelPlan, settings: RunSettings, seed: int) -> dict[str, Any]:
    """Everything that `build_model` needs to build this model again."""
    return settings.model_dump(exclude={"seeds", "data_path", "raw_path"}) | plan.values | {"seed": seed}


def build_model(
    name: str, model_class: type, values: Mapping[str, Any], corpus: Corpus, fit_on: FitOn = "train"
) -> tuple[Any, POIDataset]:
    traits_of(model_class)
    config = POIConfig(name, model_class, corpus.name, values)
    dataset = POIDataset(config, corpus, fit_on)
    for field in config["selected_features"] or ():
        if field not in dataset.field2type:
            raise UserError(f"{name} needs the POI feature {field} of selected_features, and {corpus.name} has none.")
    init_seed(config["seed"], config["reproducibility"])
    config.keys_read.clear()
    try:
        model = model_class(config, dataset)
    except (TypeError, AttributeError, RuntimeError, ValueError) as error:
        # RecBole answers None for a key that nobody set, and the model trips over that later.
        if unset := sorted(config.keys_read - config.final_config_dict.keys()):
            raise UserError(
                f"{name} reads {', '.join(unset)}, which no property file or flag sets ({error})."
            ) from error
        raise
    return model.to(config["device"]), dataset


def build_trainer(
    plan: ModelPlan, settings: RunSettings, seed: int, corpus: Corpus, fit_on: FitOn = "train"
) -> POITrainer:
    model, dataset = build_model(plan.name, plan.entry.load_class(), all_values(plan, settings, seed), corpus, fit_on)
    if hasattr(model, "generator_losses"):
        return AdversarialTrainer(model, dataset)
    if hasattr(model, "fit_epoch") or (model.type == ModelType.TRADITIONAL and plan.entry.packaged):
        return DirectTrainer(model, dataset)
    trainer = POITrainer(model, dataset)
    if model.type == ModelType.TRADITIONAL:
        trainer.epochs = 1  # as in RecBole, it sees every batch once
    return trainer


def warn_of_idle_keys(plans: list[ModelPlan]) -> None:
    """Of keys of the gradient trainer that were set only for models which fit in another way."""
    for key in (*_EPOCH_KEYS, *_GRADIENT_KEYS):
        given = [plan for plan in plans if key in plan.overridden]
        if given and not any(_uses(plan, key) for plan in given):
            log.warning("%s has no effect: %s fit without it.", key, ", ".join(plan.name for plan in given))


def _uses(plan: ModelPlan, key: str) -> bool:
    model: Any = plan.entry.load_class()
    if not plan.entry.packaged or key in getattr(model, "training_keys", ()):
        return True
    return model.type != ModelType.TRADITIONAL and (key in _EPOCH_KEYS or not hasattr(model, "fit_epoch"))


def check_own_keys(plans: list[ModelPlan], settings: RunSettings, corpus: Corpus) -> None:
    """A user's class declares no keys, so build it, and refuse those that no such class reads."""
    unconfirmed = {key: source for plan in plans for key, source in plan.unconfirmed.items()}
    read: set[str] = set()
    options: set[str] = set()
    for plan in [plan for plan in plans if plan.unconfirmed]:
        trainer = build_trainer(plan, settings, settings.seeds[0], corpus)
        read |= trainer.config.keys_read
        options |= trainer.config.final_config_dict.keys() - unconfirmed.keys()
    for key in unconfirmed.keys() - read:
        raise UserError(
            f"Unknown key {key} in {unconfirmed[key]}: no model of this run reads it in its constructor."
            + did_you_mean(key, read | options)
        )
