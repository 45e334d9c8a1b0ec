"""A run's output folder: claimed once, added to as each model finishes, and never overwritten."""

import json
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import reduce
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from recbole_poi.core.errors import UserError
from recbole_poi.core.files import write_json, writing
from recbole_poi.results.frames import Results
from recbole_poi.results.record import BY_DATASET, RESULTS, same_setting

log = logging.getLogger(__name__)

UNFINISHED = ".unfinished"  # checkpoints, and the settings that they were made with


def claim(output: Path | None, dataset: str, resume: bool) -> Path:
    """The folder to write to. By default a new one under runs/."""
    try:
        if output is None:
            return _new_folder(Path("runs") / f"{Path(dataset).name}-{datetime.now():%Y%m%d-%H%M%S}")
        output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Can't make {output or 'runs'}: {error.strerror}. Choose another --output.") from error
    check_unused(output, resume)
    return output


def check_unused(output: Path | None, resume: bool) -> None:
    if output is None and resume:
        raise UserError("--resume needs the --output of the run to continue.")
    if output is None or not output.is_dir() or not any(output.iterdir()):
        return
    if not any((output / name).exists() for name in (RESULTS, BY_DATASET, UNFINISHED)):
        raise UserError(f"{output} isn't empty. Choose another --output.")
    if not resume:
        raise UserError(f"{output} holds an earlier run. Choose another --output, or add --resume to continue it.")


def _new_folder(wanted: Path) -> Path:
    names = (wanted if number == 1 else wanted.with_name(f"{wanted.name}-{number}") for number in count(1))
    while True:
        try:
            (folder := next(names)).mkdir(parents=True)
            return folder
        except FileExistsError:
            continue


def as_stored(content: Any) -> Any:
    return json.loads(json.dumps(content, default=str))


@contextmanager
def working_in(folder: Path) -> Iterator[None]:
    """Keep other runs out, and afterwards keep only the checkpoints that there is something to resume from."""
    unfinished = folder / UNFINISHED
    lock = FileLock(unfinished / "lock", timeout=0)
    with writing(folder):
        unfinished.mkdir(exist_ok=True)
        try:
            lock.acquire()
        except Timeout as error:
            raise UserError(f"Another run is writing to {folder}.") from error
    try:
        yield
    finally:
        lock.release()
        if not any(unfinished.glob("*/*.safetensors")):
            shutil.rmtree(unfinished)


def continued(now: Results, classes: dict[str, str]) -> Results:
    """With the finished runs of an earlier attempt in its folder, whose data, settings and code must be the same.

    `classes` has each model's `module:Class`.
    """
    begun = now.output / UNFINISHED / "settings.json"
    finished = now.output / RESULTS
    found = {path: Results.read(path) for path in (begun, finished) if path.exists()}
    now = reduce(_with_earlier_metrics, found.values(), now)
    stored, unfinished = found.get(finished, now), found.get(begun, now)
    # A model whose every run failed may come back with other settings or code, from the start.
    failed = {each.model for each in stored.failures} - {run.model for run in stored.runs}
    restarted = {model for model in failed & now.models.keys() if _version(unfinished, model) != _version(now, model)}
    for earlier in (unfinished, stored):
        _require_same(earlier, now, but_for=failed)
        _require_same_code(earlier, now, classes, but_for=failed)
    for checkpoints in begun.parent.iterdir():
        if checkpoints.name.rpartition("-")[0] in restarted:
            shutil.rmtree(checkpoints)
    hashes = stored.source_hashes | unfinished.source_hashes
    now = now.changed(
        models=stored.models | unfinished.models | now.models,
        source_hashes={model: each for model, each in hashes.items() if model not in now.models} | now.source_hashes,
        environment=now.environment | {"recbole-poi": _releases([stored, unfinished, now])},
    )
    if now.experiment and stored.experiment:  # the earlier models keep what was overridden for them
        overridden = list(dict.fromkeys(stored.experiment.overridden + now.experiment.overridden))
        now = now.changed(experiment=now.experiment.changed(overridden=overridden))
    write_json(begun, now.as_json())
    return now.changed(runs=stored.runs)


def _with_earlier_metrics(now: Results, earlier: Results) -> Results:
    """The usual metrics have grown since an earlier release. A run that took them goes on with those that it had."""
    before, after = earlier.settings["metrics"], now.settings["metrics"]
    if "metrics" in {*earlier.overridden, *now.overridden} or not set(before) < set(after):
        return now
    return now.shown_with(metrics=before)


def _releases(records: list[Results]) -> str:
    """Every version of this package that has had a part in a run."""
    named = ", ".join(record.environment.get("recbole-poi", "") for record in records)
    return ", ".join(dict.fromkeys(filter(None, named.split(", "))))


def _version(results: Results, model: str) -> tuple[Any, ...]:
    return results.models.get(model), results.source_hashes.get(model)


def _require_same_code(earlier: Results, now: Results, classes: dict[str, str], but_for: set[str]) -> None:
    advice = "Undo the change, or choose another --output: `report` sets the two side by side."
    for metric in earlier.metric_hashes.keys() & now.metric_hashes.keys():
        if earlier.metric_hashes[metric] != now.metric_hashes[metric]:
            raise UserError(f"Can't resume {now.output}: the code of the metric {metric} has changed since. {advice}")
    for model in (earlier.models.keys() & now.models.keys()) - but_for:
        before, after = earlier.source_hashes.get(model), now.source_hashes.get(model)
        if before and before != after:
            raise UserError(
                f"Can't resume {now.output}: the code of {model} has changed since, or Python's version. {advice}"
            )
        if after and not before:
            for was in {run.class_path for run in earlier.runs if run.model == model} - {classes[model]}:
                raise UserError(f"Can't resume {now.output}: {model} was {was}, and is now {classes[model]}. {advice}")
            log.warning("%s has no hash of the code of %s, so make sure that it hasn't changed.", now.output, model)


def _require_same(earlier: Results, now: Results, but_for: set[str]) -> None:
    """Refuse to resume with other data or settings. `but_for` names the models that may differ."""
    pairs = [("", earlier.settings, now.settings)]
    pairs += [
        (f"{name}.", earlier.models[name], values)
        for name, values in now.models.items()
        if name in earlier.models.keys() - but_for
    ]
    for prefix, before, after in pairs:
        for key in after:
            if not same_setting(before, after, key) and key not in ("examples", "reference", "protocol"):
                raise UserError(
                    f"Can't resume {now.output}: {prefix}{key} was {before.get(key)}, and is now {after[key]}. "
                    "Repeat its settings, or choose another --output."
                )
    if earlier.dataset.fingerprint != now.dataset.fingerprint:
        raise UserError(f"Can't resume {now.output}: the data has changed since. Choose another --output.")
