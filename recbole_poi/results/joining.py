"""Several runs as one, provided that their figures can stand side by side."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from itertools import product
from pathlib import Path
from typing import Any

from recbole_poi.errors import UserError
from recbole_poi.files import read_json
from recbole_poi.results.record import BY_DATASET, FORMAT_VERSION, RESULTS, RUN_LISTS, Results
from recbole_poi.settings.files import overall_defaults
from recbole_poi.settings.registry import COUNTING_MODELS
from recbole_poi.settings.schema import ProtocolSettings

log = logging.getLogger(__name__)

# A model's keys that leave it the same model.
MACHINE_KEYS = frozenset({"use_gpu", "gpu_id", "eval_batch_size", "log_batches"})
_MUST_MATCH = (*ProtocolSettings.model_fields, "skip_test")
_LOST = "lost"  # keeps the sums of another run at the old path from being read
_SETTINGS = {"split", "skip_test", "tasks", "topk", "metrics"}  # that every format has
_RUN_KEYS = {"model", "seed", "settings", "reads_history", "approximation", "valid", "test"}


def read_results(path: Path) -> Results:
    """From a run's folder, or from its results.json."""
    file = path if path.is_file() else path / RESULTS
    if not file.is_file():
        inside = ", ".join(str(each.parent) for each in sorted(path.glob(f"*/{RESULTS}"))[:5])
        raise UserError(f"{path} isn't a run's folder: it has no {RESULTS}." + (inside and f" These are: {inside}."))
    content = read_json(file)
    try:
        if content["format_version"] > FORMAT_VERSION:
            raise UserError(f"{file} was written by a later recbole-poi. Upgrade it.")
        whole = content["dataset"]["fingerprint"] and content["settings"].keys() >= _SETTINGS
        whole = whole and {*RUN_LISTS, "overridden"} <= content.keys()
        whole = whole and all(run.keys() >= _RUN_KEYS for run in content["runs"])
    except (KeyError, TypeError, AttributeError):
        whole = False
    if not whole:
        raise UserError(f"{file} isn't the {RESULTS} of a run, or is damaged.")
    return Results(file.parent, content)


def dataset_folders(folder: Path) -> list[Path]:
    """Those of a run or report on several datasets, begun or not; none for any other folder."""
    if not (file := folder / BY_DATASET).is_file():
        return []
    match read_json(file):
        case {"folders": [*names]} if all(isinstance(name, str) and name == folder_name(name) for name in names):
            return [folder / name for name in names]
    raise UserError(f"{file} isn't the {BY_DATASET} of a run, or is damaged.")


def folder_name(dataset: str) -> str:
    return Path(dataset).name.lstrip(".") or "dataset"


def read_every_dataset(path: Path) -> list[Results]:
    begun = [folder for folder in dataset_folders(path) if (folder / RESULTS).exists()]
    return [read_results(folder) for folder in begun or [path]]


def by_dataset(parts: Sequence[Results]) -> list[list[Results]]:
    """Runs that share a name or their data belong together, and `join` refuses them if only the name is the same."""
    groups: list[list[Results]] = []
    for part in parts:
        _require_same(parts[0], part, ["skip_test"])
        alike = (group for group in groups if _identity(group[0]) & _identity(part))
        if group := next(alike, None):
            group.append(part)
        else:
            groups.append([part])
    return groups


def _identity(results: Results) -> set[str]:
    return {folder_name(results.dataset["name"]).casefold(), results.dataset["fingerprint"]}


def with_sources_found(joined: Results) -> tuple[Results, list[Path]]:
    """Joined results with their runs where these lie now, and the runs' folders that aren't to be found."""
    runs = [run for run in joined.runs if "folder" in run]
    by_source = {Path(run["folder"]).parent: run for run in runs}
    now = {source: _moved_to(source, run, joined.output.resolve()) for source, run in by_source.items()}
    content = deepcopy(joined.content)
    for run in content["runs"] if runs else ():
        saved = Path(run["folder"])
        run["folder"] = str((now[saved.parent] or saved.parent / _LOST) / saved.name)
    return Results(joined.output, content), [source for source, folder in now.items() if folder is None]


def _moved_to(source: Path, run: dict[str, Any], report: Path) -> Path | None:
    """Renaming a folder above both keeps the end of the path. Another run may have taken the old one since."""
    ends = [Path(*source.parts[start:]) for start in range(len(source.parts))]
    for folder in [source, *(above / end for above in report.parents for end in ends[1:]), *report.parents]:
        with suppress(UserError):
            if (
                (folder / RESULTS).is_file()
                and folder != report
                and any(
                    "folder" not in each and (each["seed"], each["seconds"]) == (run["seed"], run["seconds"])
                    for each in read_results(folder).runs
                )
            ):
                return folder
    return None


def join(parts: Sequence[Results], output: Path) -> Results:
    """A model's seeds are pooled, and each counts once. One with other settings is named after its folder."""
    first = parts[0]
    for other in parts[1:]:
        _require_comparable(first, other)
    lists: dict[str, dict[tuple[str, int], dict[str, Any]]] = {key: {} for key in RUN_LISTS}
    models: dict[str, dict[str, Any]] = {}
    for part in parts:
        names = {run["model"]: _name(run, part, models) for run in part.runs}
        for key, found in lists.items():
            for each in part.content[key]:
                name = names.get(each["model"], each["model"])
                where = {"folder": str(part.saved_model(each).resolve())} if key == "runs" else {}
                found.setdefault((name, each["seed"]), each | {"model": name} | where)
    content = {key: first.content[key] for key in ("format_version", "dataset")} | _shared_settings(parts)
    sources = {part.content.get("source") for part in parts}
    content["source"] = sources.pop() if len(sources) == 1 else None
    content |= {"models": models, "environment": _environment(parts)}
    for key, found in lists.items():
        content[key] = [each for run, each in found.items() if key == "runs" or run not in lists["runs"]]
    return Results(output, content | {"joined_from": [str(part.output.resolve()) for part in parts]})


def _require_same(first: Results, other: Results, keys: Sequence[str]) -> None:
    for key in keys:
        # The key may be newer than a run.
        one, two = (each.content["settings"].get(key, overall_defaults()[key]) for each in (first, other))
        if one != two:
            raise _refusal(first, other, f"{key} is {one} in the first and {two} in the second")


def _require_comparable(first: Results, other: Results) -> None:
    _require_same(first, other, _MUST_MATCH)
    if first.dataset["fingerprint"] != other.dataset["fingerprint"]:
        one, two = (f"{each.dataset['name']}, {each.dataset['checkins']:,} check-ins" for each in (first, other))
        raise _refusal(first, other, f"their data differs ({one}; {two})")


def _refusal(first: Results, other: Results, reason: str) -> UserError:
    return UserError(f"Can't join {first.output} and {other.output}: {reason}.")


def _name(run: dict[str, Any], part: Results, models: dict[str, dict[str, Any]]) -> str:
    """The first name that is free or means these same settings. It is entered in `models`."""
    model, settings = run["model"], run["settings"]
    for name in (model, f"{model} ({part.output.resolve().name})", f"{model} ({part.output.resolve()})"):
        known = models.setdefault(name, settings)
        keys = (known.keys() | settings.keys()) - MACHINE_KEYS
        if model in COUNTING_MODELS or all(known.get(key) == settings.get(key) for key in keys):
            break
    return name


def _shared_settings(parts: Sequence[Results]) -> dict[str, Any]:
    settings = parts[0].content["settings"] | {"examples": None}
    for key in ("tasks", "topk", "metrics"):
        settings[key] = [each for each in settings[key] if all(each in part.content["settings"][key] for part in parts)]
        if not settings[key]:
            raise UserError(f"Can't join these runs: they have no {key} in common.")
    if left := {task for part in parts for task in part.content["settings"]["tasks"]} - set(settings["tasks"]):
        log.warning("Not every run has %s, so the table leaves that out.", " or ".join(sorted(left)))
    for key in ("metric_columns", "reference"):
        settings[key] = next(filter(None, (part.content["settings"].get(key) for part in parts)), None)
    for column, part in product(settings["metric_columns"] or (), parts):
        if not part.measured(column):
            log.warning("%s didn't measure %s, so the table leaves that column out.", part.output, column)
            settings["metric_columns"] = [each for each in settings["metric_columns"] if each != column]
    overridden = dict.fromkeys(key for part in parts for key in part.content["overridden"])
    return {"settings": settings, "overridden": list(overridden)}


def _environment(parts: Sequence[Results]) -> dict[str, str]:
    every = [part.content.get("environment", {}) for part in parts]
    return {key: ", ".join(dict.fromkeys(str(each.get(key)) for each in every)) for key in every[0]}
