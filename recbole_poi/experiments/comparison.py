"""Every model and seed of a plan on one corpus. Each is saved as it finishes, and one's failure stops no other."""

import logging
import platform
import shutil
from contextlib import ExitStack
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from recbole_poi import processes
from recbole_poi.data.corpus import Corpus
from recbole_poi.data.prepare import prepare
from recbole_poi.errors import UserError
from recbole_poi.experiments import output
from recbole_poi.experiments.details import write_details
from recbole_poi.experiments.exports import write_lists, write_split
from recbole_poi.experiments.results import FORMAT_VERSION, ModelsFailed, Results
from recbole_poi.experiments.tensorboard import EpochLog
from recbole_poi.experiments.trial import Exams, refit, run_trial
from recbole_poi.files import WriteError, whole_folder
from recbole_poi.report.paired import with_significance
from recbole_poi.settings.plan import ModelPlan, Plan
from recbole_poi.settings.registry import COUNTING_MODELS
from recbole_poi.sources.manifest import read_manifest
from recbole_poi.training.build import all_values, check_own_keys, warn_of_idle_keys
from recbole_poi.training.saved import write_model

log = logging.getLogger(__name__)

# These may differ between a run and its continuation.
_FREE_ON_RESUME = {"seeds", "data_path", "raw_path", "show_progress", "counting_models", "save_split", "report"}


def prepare_exams(plan: Plan) -> Exams:
    """Prepare the data, say what became of it, and refuse what can be seen not to work."""
    corpus = prepare(plan.folder, plan.settings)
    log.info("%s", _describe(corpus))
    if (longest := max(plan.settings.topk)) > corpus.n_pois - 1:
        raise UserError(f"topk asks for {longest} POIs, and {corpus.name} has only {corpus.n_pois - 1}. Lower --topk.")
    for model in plan.models if corpus.places().coordinates is None else ():
        if any(metric.startswith("distance@") for metric in model.values["valid_metric"].values()):
            raise UserError(f"valid_metric distance needs coordinates for every POI, and {corpus.name} lacks some.")
    warn_of_idle_keys(plan.models)
    check_own_keys(plan.models, plan.settings, corpus)
    return Exams(corpus, plan.settings)


def compare(plan: Plan, folder: Path | None, resume: bool, experiment: dict[str, Any] | None = None) -> Results:
    """`experiment` says which reproduction this is a part of."""
    _log_overrides(plan)
    exams = prepare_exams(plan)
    plan = replace(plan, settings=exams.settings)
    content = _heading(plan, exams.corpus) | ({"experiment": experiment} if experiment else {})
    with processes.joined(), ExitStack() as stack:
        processes.from_all(None)  # every process has seen the folder unused before the first one writes to it

        def begin() -> tuple[Path, dict[str, Any]]:
            claimed = output.claim(folder, plan.dataset, resume)
            stack.enter_context(output.working_in(claimed))
            begun = _continued(claimed, content)
            if plan.settings.save_split:
                write_split(claimed / "split", exams.corpus)
            return claimed, begun

        results = Results(*processes.on_first(begin))
        done = {(run["model"], run["seed"]) for run in results.runs}
        missing = [
            (model, seed) for model in plan.models for seed in plan.settings.seeds if (model.name, seed) not in done
        ]
        try:
            for position, (model, seed) in enumerate(missing, 1):
                finished = _attempt(model, seed, exams, results)
                results.content["pending"] = [{"model": each.name, "seed": seed} for each, seed in missing[position:]]
                processes.on_first(lambda: output.write_json(results.output / output.RESULTS, results.content))
                if finished and processes.rank() == 0:
                    shutil.rmtree(_checkpoints(results, model, seed), ignore_errors=True)
            if processes.rank() == 0:
                results = _reported(results, plan.settings.report)
        except WriteError as error:
            raise WriteError(
                f"{error} What was saved is kept: go on with --output={results.output} --resume."
            ) from error
    if results.failures:
        raise ModelsFailed(results)
    return results


def _reported(results: Results, files: bool) -> Results:
    """The figures are saved by now, so a fault in the report is only logged."""
    try:
        results = with_significance(results)
        output.write_json(results.output / output.RESULTS, results.content)
        if files:
            from recbole_poi.report.writing import write_report

            write_report(results)
    except WriteError:
        raise
    except Exception:
        log.exception("The report failed. The results are safe; try `recbole-poi report %s`.", results.output)
    return results


def _checkpoints(results: Results, model: ModelPlan, seed: int) -> Path:
    return results.output / output.UNFINISHED / f"{model.name}-{seed}"


def _attempt(model: ModelPlan, seed: int, exams: Exams, results: Results) -> bool:
    try:
        results.runs.append(_run_and_save(model, seed, exams, results))
    except WriteError:
        raise  # no fault of this model, and the next would meet it too
    except Exception as error:
        mistake = isinstance(error, UserError)
        if not mistake and processes.count() > 1:
            raise  # the other processes may be waiting for this one
        message = str(error) if mistake else f"{model.name} crashed: {type(error).__name__}: {error}"
        log.error("%s with seed %d failed.", model.name, seed, exc_info=not mistake)
        results.failures.append({"model": model.name, "seed": seed, "error": message, "crashed": not mistake})
        return False
    return True


def _run_and_save(model: ModelPlan, seed: int, exams: Exams, results: Results) -> dict[str, Any]:
    settings, corpus, checkpoints = exams.settings, exams.corpus, _checkpoints(results, model, seed)
    logged = settings.report and model.name not in COUNTING_MODELS
    on_epoch = EpochLog(results.output / "tensorboard" / checkpoints.name) if logged else None
    trial = run_trial(model, seed, exams, checkpoints, on_epoch)
    final = refit(trial.tested, "all", exams, checkpoints) if settings.refit == "all" else None

    def save() -> None:
        values = all_values(model, settings, seed)
        with whole_folder(results.output / f"{model.name}-{seed}") as draft:
            write_model(draft, trial.tested, corpus, values)
            if trial.outcomes:
                write_details(draft, trial.outcomes, corpus, settings)
            for task, outcome in trial.outcomes.items() if settings.save_lists else ():
                write_lists(draft / f"lists-{task}.tsv", outcome, corpus)
        if final:
            with whole_folder(results.output / f"{model.name}-{seed}-all") as draft:
                write_model(draft, final, corpus, values)

    processes.on_first(save)
    return trial.record


def _heading(plan: Plan, corpus: Corpus) -> dict[str, Any]:
    packages = ("recbole-poi", "recbole", "torch", "numpy")
    manifest = read_manifest(plan.folder)
    return {
        "format_version": FORMAT_VERSION,
        "dataset": corpus.summary(),
        "source": manifest.source if manifest else None,
        "settings": plan.settings.model_dump(exclude=_FREE_ON_RESUME),
        "overridden": [key for key in plan.overridden if key not in _FREE_ON_RESUME],
        "models": {model.name: model.values for model in plan.models},
        "environment": {name: version(name) for name in packages}
        | {"python": platform.python_version(), "threads": torch.get_num_threads(), "processes": processes.count()},
        "runs": [],
        "failures": [],
        "pending": [],
    }


def _continued(folder: Path, content: dict[str, Any]) -> dict[str, Any]:
    """`content` with the finished runs of an earlier attempt in `folder`, whose data and settings must be the same."""
    begun = folder / output.UNFINISHED / "settings.json"
    stored = output.read_json(path) if (path := folder / output.RESULTS).exists() else content
    failed = {each["model"] for each in stored["failures"]} - {run["model"] for run in stored["runs"]}
    outdated: list[str] = []
    for path in (begun, folder / output.RESULTS):
        if path.exists():
            earlier = output.read_json(path)
            for name in (
                failed & earlier["models"].keys() & content["models"].keys()
            ):  # it may come back with better settings, from the start
                if earlier["models"].pop(name) != output.as_stored(content["models"][name]) and path == begun:
                    outdated.append(name)
            output.require_same(folder, earlier, content)
            content = content | {"runs": earlier["runs"], "models": earlier["models"] | content["models"]}
    for checkpoints in begun.parent.iterdir():
        if checkpoints.name.rpartition("-")[0] in outdated:
            shutil.rmtree(checkpoints)
    output.write_json(begun, content | {"runs": []})
    return content


def _describe(corpus: Corpus) -> str:
    summary, removed = corpus.summary(), corpus.removed
    size = f"{summary['users']:,} users, {summary['pois']:,} POIs, {summary['checkins']:,} check-ins"
    gone = (
        f"Removed: {removed['double_taps']:,} double taps; by the filter {removed['users']:,} users, "
        f"{removed['pois']:,} POIs and {removed['checkins']:,} check-ins."
    )
    return "\n".join([f"{corpus.name}{' (simulated)' * corpus.simulated}: {size}. {gone}", *corpus.notes])


def _log_overrides(plan: Plan) -> None:
    trained = [model for model in plan.models if model.name not in COUNTING_MODELS]
    changes = [f"{key}={value}" for key, value in plan.overridden.items()]
    changes += [f"{model.name}.{key}={value}" for model in trained for key, value in model.overridden.items()]
    if changes:
        log.info("Overridden defaults: %s", ", ".join(changes))
