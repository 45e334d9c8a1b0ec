"""From flags and property files to a checked plan of a run."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from tempfile import gettempdir
from typing import Any

from filelock import FileLock
from pydantic import BaseModel, create_model

from recbole_poi.errors import UserError, did_you_mean
from recbole_poi.settings import recbole_keys
from recbole_poi.settings.files import PROPERTIES, read_properties
from recbole_poi.settings.layers import Layer, Setting, Settings, block_key, from_source, validated
from recbole_poi.settings.registry import COUNTING_MODELS, ModelEntry, find_model, known_model, model_names
from recbole_poi.settings.schema import Checked, RunSettings, TrainingSettings
from recbole_poi.sources.manifest import read_manifest
from recbole_poi.sources.public.named import ensure_dataset

log = logging.getLogger(__name__)

ARGUMENTS = "the arguments"
Models = str | type | Sequence[str | type]
Files = str | Path | Sequence[str | Path]

_RUN_KEYS = set(RunSettings.model_fields)
_TRAINING_KEYS = set(TrainingSettings.model_fields)
_PUBLISHED_SPLIT = {"repeat_seconds": 0, "min_poi_users": 0, "min_user_checkins": 0}


@dataclass(frozen=True)
class ModelPlan:
    """One model with all of its training settings and its own."""

    entry: ModelEntry
    values: dict[str, Any]
    overridden: dict[str, Any]
    # Keys that only a user's own class can vouch for, by reading them; each with its source.
    unconfirmed: dict[str, str]

    @property
    def name(self) -> str:
        return self.entry.name


@dataclass(frozen=True)
class Plan:
    dataset: str
    folder: Path
    settings: RunSettings
    overridden: dict[str, Any]
    models: list[ModelPlan]


def make_plan(model: Models | None, dataset: str | None, config_files: Files, properties: Mapping[str, Any]) -> Plan:
    """Check every key and value; only then find the dataset, which may mean downloading it."""
    sources = [(read_properties(path), str(path)) for path in _paths(config_files)]
    for values, _ in reversed(sources):
        in_file = values.pop("model", None), values.pop("dataset", None)
        model, dataset = model or in_file[0], dataset or in_file[1]
    requested = _listed(model or "MTPR")
    dataset = str(dataset or "demo")
    sources.append((dict(properties), ARGUMENTS))
    parents = [parent for values, _ in sources for parent in _parents_in(values)]
    named = {_block_of(each) for each in [*parents, *requested]}
    layers = [Layer.parse(values, source, named) for values, source in sources]

    overall = from_source(read_properties(PROPERTIES / "overall.yaml"), "overall.yaml")
    chosen = _merged(layer.plain for layer in layers)
    settings = _run_settings(overall, chosen)
    entries = _entries(requested, layers, settings.counting_models)
    _check_keys(entries, layers)
    models = [_model_plan(entry, overall, [], layers, entries) for entry in entries]

    raw_path = Path(settings.raw_path) if settings.raw_path else None
    with _one_at_a_time(Path(settings.data_path) / dataset):
        folder = ensure_dataset(dataset, Path(settings.data_path), raw_path, settings.demo_users)
    manifest = read_manifest(folder)
    if manifest and (path := PROPERTIES / "dataset" / f"{manifest.source}.yaml").exists():
        of_dataset = Layer.read(path, named)
        settings = _run_settings(overall | of_dataset.plain, chosen)
        models = [_model_plan(entry, overall, [of_dataset], layers, entries) for entry in entries]
    _warn_of_idle_keys(settings, chosen, dataset)
    overridden = {key: getattr(settings, key) for key in chosen if key in _RUN_KEYS}
    return Plan(dataset, folder, settings, overridden, models)


def _one_at_a_time(folder: Path) -> FileLock:
    """Runs that start together, as under torchrun, mustn't each make the dataset. Its own folder may be read-only."""
    name = sha256(os.fsencode(f"{Path.home()}{folder.resolve()}")).hexdigest()[:16]
    return FileLock(Path(gettempdir()) / f"recbole-poi-{name}.lock")


def _listed(value: Any) -> list[Any]:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return list(value) if isinstance(value, Sequence) else [value]


def _paths(files: Files) -> list[Path]:
    """One text may name several files, parted by commas or, as in RecBole, by spaces."""
    given = [str(each) for each in ([files] if isinstance(files, str | Path) else files)]
    return [
        Path(name) for text in given for name in ([text] if Path(text).exists() else text.replace(",", " ").split())
    ]


def _parents_in(values: Mapping[str, Any]) -> list[str | type]:
    in_blocks = [block["variant_of"] for block in values.values() if isinstance(block, dict) and "variant_of" in block]
    return in_blocks + [parent for key, parent in values.items() if key.endswith(".variant_of")]


def _block_of(model: str | type) -> str:
    return block_key(model.__name__ if isinstance(model, type) else str(model))


def _merged(settings: Iterable[Settings]) -> Settings:
    return {key: setting for layer in settings for key, setting in layer.items()}


def _run_settings(defaults: Settings, chosen: Settings) -> RunSettings:
    if (defaults | chosen)["split"].value == "given":
        defaults = defaults | from_source(_PUBLISHED_SPLIT, "split: given")
    settings = validated(RunSettings, defaults | chosen)
    if settings.split_ratios and not (settings.split_ratios[0] and settings.split_ratios[2]):
        raise UserError(f"split_ratios in {chosen['split_ratios'].source} leaves nothing for training or testing.")
    return settings


def _entries(requested: list[str | type], layers: list[Layer], counting: bool) -> list[ModelEntry]:
    entries: dict[str, ModelEntry] = {}
    for each in [*requested, *(COUNTING_MODELS if counting else ())]:
        entry = _entry(each, layers, requested)
        if entries.setdefault(entry.name, entry).class_path != entry.class_path:
            raise UserError(
                f"Two models in this run are called {entry.name}. Give yours another name in a property file: "
                f"`My{entry.name}: {{variant_of: module:Class}}`."
            )
    return list(entries.values())


def _entry(
    model: str | type, layers: list[Layer], requested: list[str | type], children: tuple[str, ...] = ()
) -> ModelEntry:
    block = _merged(layer.blocks.get(block_key(model), {}) for layer in layers) if isinstance(model, str) else {}
    if "variant_of" not in block or ":" in str(model):
        return find_model(model)
    parent, source = block["variant_of"]
    name = str(model)
    if known_model(name) or not all(letter.isalnum() or letter in "-_+" for letter in name):
        raise UserError(f"The variant {name} in {source} needs a new name, of letters, digits and hyphens.")
    if name in children:
        raise UserError(f"{name} in {source} is a variant of itself.")
    # A user's own model goes by its bare name once the run names its class.
    own = [each for each in requested if isinstance(each, type) or ":" in each]
    if not isinstance(parent, type) and ":" not in (parent := str(parent)):
        parent = next((each for each in own if _block_of(each) == block_key(parent)), parent)
    return _entry(parent, layers, requested, (*children, name)).variant(name, {})


def _chosen_for(entry: ModelEntry, layers: list[Layer]) -> Settings:
    """The user's settings. A variant takes its parent's, except in the keys that make it a variant."""
    chosen = _merged(layer.for_model(entry.name) for layer in layers)
    if entry.parent is None or block_key(entry.parent.name) == block_key(entry.name):
        return chosen
    own = entry.differences.union(*(layer.blocks.get(block_key(entry.name), {}) for layer in layers))
    return chosen | {key: each for key, each in _chosen_for(entry.parent, layers).items() if key not in own}


def _own_schema(entry: ModelEntry) -> type[BaseModel] | None:
    """The model's own keys. None for a user's class that doesn't declare them."""
    declared = getattr(entry.load_class(), "Settings", None)
    if declared is not None or not entry.packaged:
        return declared
    # RecBole declares no types, so each key must be of the kind that its default is.
    defaults = entry.recbole_defaults | entry.defaults
    fields: dict[str, Any] = {
        key: (_kind_of(value), ...) for key, value in defaults.items() if key not in _TRAINING_KEYS
    }
    return create_model(entry.name, __base__=Checked, **fields)


def _kind_of(default: Any) -> Any:
    if type(default) is int:
        return int | float if default <= 1 else int
    return Any if default is None else type(default)


def _own_keys(entry: ModelEntry) -> set[str]:
    schema = _own_schema(entry)
    return set(schema.model_fields) if schema else set()


def _check_keys(entries: list[ModelEntry], layers: list[Layer]) -> None:
    in_run = {block_key(each.name): each for entry in entries for each in entry.lineage}
    for layer in layers:
        _check_known(layer.plain, entries, _RUN_KEYS | _TRAINING_KEYS)
        for key, block in layer.blocks.items():
            name = layer.block_names[key]
            if key not in in_run:
                if layer.source == ARGUMENTS:
                    nearest = did_you_mean(name, [entry.name for entry in entries])
                    raise UserError(f"{name}.{next(iter(block), '')} is set, but {name} isn't in this run.{nearest}")
                log.warning("The block %s in %s has no effect: that model isn't in this run.", name, layer.source)
                continue
            for shared in sorted(_RUN_KEYS & block.keys()):
                raise UserError(f"{shared} in {layer.source} can't be set for {name} alone: all models share it.")
            _check_known(block, [in_run[key]], _TRAINING_KEYS | {"variant_of"})


def _check_known(settings: Settings, entries: list[ModelEntry], general: set[str]) -> None:
    if any(_own_schema(entry) is None for entry in entries):
        return
    known = general.union(*map(_own_keys, entries))
    for key, (value, source) in settings.items():
        if key not in known:
            options = [*known, *recbole_keys.TRANSLATED, *(model_names() if isinstance(value, dict) else ())]
            models = ", ".join(entry.name for entry in entries)
            raise UserError(f"Unknown key {key} in {source}: none of {models} uses it.{did_you_mean(key, options)}")


def _model_plan(
    entry: ModelEntry, overall: Settings, of_dataset: list[Layer], layers: list[Layer], everyone: list[ModelEntry]
) -> ModelPlan:
    defaults = _merged(
        [
            from_source(entry.recbole_defaults, f"RecBole's {entry.name}.yaml"),
            # Ours says "no transform" only for the models whose own file is silent.
            {key: setting for key, setting in overall.items() if key not in entry.recbole_defaults},
            from_source(entry.defaults, f"{entry.name}.yaml"),
            *(layer.for_model(entry.name) for layer in of_dataset),
        ]
    )
    chosen = _chosen_for(entry, layers)
    chosen = {key: setting for key, setting in chosen.items() if key not in _RUN_KEYS and key != "variant_of"}
    if "valid_metric" in chosen and isinstance(chosen["valid_metric"].value, dict):
        some, source = chosen["valid_metric"]
        chosen["valid_metric"] = Setting(defaults["valid_metric"].value | some, source)
    values = validated(TrainingSettings, defaults | chosen).model_dump()

    unconfirmed = {}
    if schema := _own_schema(entry):
        values |= validated(schema, defaults | chosen).model_dump()
    else:
        own = {key: setting for key, setting in chosen.items() if key not in values}
        values |= {key: setting.value for key, setting in own.items()}
        of_others = set().union(*map(_own_keys, everyone))
        unconfirmed = {key: setting.source for key, setting in own.items() if key not in of_others}
    if values["epochs"] is None and entry.defaults.get("epochs", 1) is not None:
        raise UserError(f"epochs in {chosen['epochs'].source} must be a number for {entry.name}.")
    if values["momentum"] and values["learner"] != "sgd" and "momentum" in chosen:
        raise UserError(f"momentum in {chosen['momentum'].source} needs learner: sgd for {entry.name}.")
    return ModelPlan(entry, values, {key: values[key] for key in chosen if key in values}, unconfirmed)


def _warn_of_idle_keys(settings: RunSettings, chosen: Settings, dataset: str) -> None:
    idle = {
        "split_ratios": settings.split in ("last", "given") and f"split: {settings.split} has no ratios",
        "benchmark_filename": settings.split != "given" and f"split is {settings.split}",
        "cold_history": not settings.cold_users and "cold_users is 0",
        "demo_users": dataset != "demo" and "the dataset isn't demo",
        "query_time": "next" not in settings.tasks and "it concerns the task next",
        "next_targets": "next" not in settings.tasks and "it concerns the task next",
    }
    for key, reason in idle.items():
        if reason and key in chosen and chosen[key].value:
            log.warning("%s in %s has no effect: %s.", key, chosen[key].source, reason)
