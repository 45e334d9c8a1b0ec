"""From flags and property files to a checked plan of a run."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recbole_poi.core.errors import Problems, UserError, did_you_mean
from recbole_poi.core.property_files import PROPERTIES, read_properties
from recbole_poi.settings import recbole_keys
from recbole_poi.settings.files import overall_defaults
from recbole_poi.settings.model_plan import ModelPlan, plan_model
from recbole_poi.settings.overrides import ARGUMENTS, Overrides, Properties, block_key, from_source, merged, validated
from recbole_poi.settings.protocols import protocol_of
from recbole_poi.settings.registry import COUNTING_MODELS, ModelEntry, model_names
from recbole_poi.settings.schema import UNCUT_MRR, FromMetrics, RunSettings, TrainingSettings
from recbole_poi.settings.variants import chosen_for, differing_keys, find_entry, parents_in
from recbole_poi.sources.manifest import read_manifest
from recbole_poi.sources.named import DATASETS, local_datasets

if TYPE_CHECKING:
    from recbole_poi.sources.reading import ColumnChoice

log = logging.getLogger(__name__)

Models = str | type | Sequence[str | type]
Files = str | Path | Sequence[str | Path]

_RUN_KEYS = set(RunSettings.model_fields)
_MODEL_KEYS = {*TrainingSettings.model_fields, "search_space"}
_PUBLISHED_SPLIT = {"repeat_seconds": 0, "min_poi_users": 0, "min_poi_train_users": 0, "min_user_checkins": 0}
_WITHOUT_TIMES = {"split": "given", "tasks": ["new"]}


@dataclass(frozen=True)
class Plan:
    dataset: str
    source: str | None  # the named dataset or the layout that its atomic files are made from
    settings: RunSettings
    overridden: dict[str, Any]
    models: list[ModelPlan]
    columns: "ColumnChoice | None" = None  # of a DataFrame, by role


def make_plan(
    model: Models | None,
    dataset: str | Sequence[str] | None,
    config_files: Files,
    properties: Mapping[str, Any],
    weakest: Sequence[tuple[dict[str, Any], str]] = (),
) -> Plan:
    """Check every key and value, and name all the problems at once. The data needn't be there yet.

    `weakest` holds properties, each with their source, that the files override."""
    files = [(read_properties(path), str(path)) for path in _paths(config_files)]
    given = [*weakest, *files, (dict(properties), ARGUMENTS)]
    for values, _ in reversed(given):
        stated = values.pop("model", None), values.pop("dataset", None)
        model, dataset = model or stated[0], dataset or stated[1]
    dataset = ",".join(map(str, dataset)) if isinstance(dataset, list | tuple) else str(dataset or "demo")
    requested = _listed(model or "MTPR")
    problems = Problems()
    named = set(map(block_key, [*requested, *(parent for values, _ in given for parent in parents_in(values))]))
    overrides = [Overrides.parse(values, source, named, problems) for values, source in given]

    defaults = from_source(overall_defaults(), "overall.yaml")
    chosen = merged(each.plain for each in overrides)
    data_path = Path(str((defaults | chosen)["data_path"].value)).expanduser()
    source = _source_of(data_path, dataset)
    if (path := PROPERTIES / "dataset" / f"{source}.yaml").exists():
        defaults |= from_source(read_properties(path), str(path))
    if timeless := (manifest := read_manifest(data_path / dataset)) and not manifest.timed:
        defaults |= from_source(_WITHOUT_TIMES, "data without times")
    has_parts = defaults["split"].value == "given" or (data_path / dataset / f"{dataset}.train.inter").exists()
    overrides.insert(0, protocol_of(chosen, has_parts, named, problems))
    chosen = overrides[0].plain | chosen
    with problems.noted():
        settings = _run_settings(defaults, chosen)
    counting = COUNTING_MODELS if (defaults | chosen)["counting_models"].value is not False else ()
    entries = _entries([*requested, *counting], overrides)
    models = []
    if timeless:
        entries = [replace(entry, defaults=entry.defaults | entry.without_times) for entry in entries]
    _check_keys(entries, overrides, problems)
    declared = {key for entry in entries for key in entry.schema.model_fields}
    for entry in entries:
        with problems.noted():
            planned = plan_model(entry, defaults, chosen_for(entry, overrides), declared)
            models.append(replace(planned, differing_keys=differing_keys(entry, overrides)))
    problems.raise_if_any()
    _warn_of_idle_keys(settings, chosen, dataset)
    if settings.reference:
        reference = model_called(settings.reference, [each.name for each in models])
        settings = settings.model_copy(update={"reference": reference})
    unstated = {"metric_classes"} if settings.metric_columns else FromMetrics.model_fields.keys()
    overridden = {key: getattr(settings, key) for key in chosen if key in _RUN_KEYS - unstated}
    return Plan(dataset, source, _measuring_its_columns(settings), overridden, models)


def datasets_of(plan: Plan) -> list[str]:
    """Commas part several, unless a dataset has that very name."""
    if plan.dataset in local_datasets(Path(plan.settings.data_path).expanduser()):
        return [plan.dataset]
    return list(dict.fromkeys(_listed(plan.dataset))) or [plan.dataset]


def model_called(name: str, models: Iterable[str]) -> str:
    """The one of `models` that `name` means, in any of its spellings."""
    by_key = {block_key(model): model for model in models}
    if block_key(name) not in by_key:
        raise UserError(f"{name} isn't among these models: {', '.join(by_key.values())}.")
    return by_key[block_key(name)]


def _measuring_its_columns(settings: RunSettings) -> RunSettings:
    columns = [each.partition("@") for each in settings.metric_columns or () if each != UNCUT_MRR]
    metrics = dict.fromkeys([*settings.metrics, *(name for name, _, _ in columns)])
    topk = dict.fromkeys([*settings.topk, *(int(k) for _, _, k in columns if k)])
    return settings.model_copy(update={"metrics": list(metrics), "topk": list(topk)})


def _source_of(data_path: Path, dataset: str) -> str | None:
    """Somebody's own `gowalla` isn't the named dataset, and doesn't get its properties."""
    if manifest := read_manifest(data_path / dataset):
        return manifest.source
    return dataset if dataset in DATASETS and dataset not in local_datasets(data_path) else None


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


def _run_settings(defaults: Properties, chosen: Properties) -> RunSettings:
    if (defaults | chosen)["split"].value == "given":
        defaults = defaults | from_source(_PUBLISHED_SPLIT, "split: given")
    settings = validated(RunSettings, defaults | chosen)
    if settings.split_ratios and not (settings.split_ratios[0] and settings.split_ratios[2]):
        raise UserError(f"split_ratios in {chosen['split_ratios'].source} leaves nothing for training or testing.")
    return settings


def _entries(requested: list[str | type], overrides: list[Overrides]) -> list[ModelEntry]:
    entries: dict[str, ModelEntry] = {}
    for entry in [find_entry(each, overrides, requested) for each in requested]:
        if entries.setdefault(entry.name, entry).class_path != entry.class_path:
            raise UserError(
                f"Two models in this run are called {entry.name}. Give yours another name in a property file: "
                f"`My{entry.name}: {{variant_of: module:Class}}`."
            )
    return list(entries.values())


def _check_keys(entries: list[ModelEntry], overrides: list[Overrides], problems: Problems) -> None:
    in_run = {block_key(each.name): each for entry in entries for each in entry.lineage}
    for each in overrides:
        problems += _unknown(each.plain, entries, _RUN_KEYS | _MODEL_KEYS)
        for key, block in each.blocks.items():
            name = each.block_names[key]
            if key in in_run:
                problems += _unknown(block, [in_run[key]], _RUN_KEYS | _MODEL_KEYS | {"variant_of"})
                for shared in sorted(_RUN_KEYS & block.keys() - {"metric_classes"}):
                    shared = shared.replace("metric_columns", "metrics")
                    problems.append(f"{shared} in {each.source} can't be set for {name} alone: all models share it.")
            elif each.source == ARGUMENTS:
                nearest = did_you_mean(name, [entry.name for entry in entries])
                problems.append(f"{name}.{next(iter(block), '')} is set, but {name} isn't in this run.{nearest}")
            else:
                log.warning("The block %s in %s has no effect: that model isn't in this run.", name, each.source)


def _unknown(properties: Properties, entries: list[ModelEntry], general: set[str]) -> list[str]:
    if not all(entry.declares_all_keys for entry in entries):
        return []
    known = general.union(*(entry.schema.model_fields for entry in entries))
    settable = known - FromMetrics.model_fields.keys()
    models = ", ".join(entry.name for entry in entries)
    return [
        f"Unknown key {key[:80]} in {source}: none of {models} uses it."
        + did_you_mean(key, [*settable, *recbole_keys.TRANSLATED, *(model_names() if isinstance(value, dict) else ())])
        for key, (value, source) in properties.items()
        if key not in known
    ]


def _warn_of_idle_keys(settings: RunSettings, chosen: Properties, dataset: str) -> None:
    idle = {
        "split_ratios": settings.split in ("last", "given") and f"split: {settings.split} has no ratios",
        "benchmark_filename": settings.split != "given" and f"split is {settings.split}",
        "cold_history": not settings.cold_users and "cold_users is 0",
        "demo_users": "demo" not in dataset.split(",") and "the dataset isn't demo",
    }
    for key, reason in idle.items():
        if reason and key in chosen and chosen[key].value:
            log.warning("%s in %s has no effect: %s.", key, chosen[key].source, reason)
