"""Every model and seed of a plan on one corpus. Each is saved as it finishes, and one's failure stops no other."""

import logging
import platform
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import torch

from recbole_poi.core.errors import UserError
from recbole_poi.core.files import WriteError, whole_folder, write_json
from recbole_poi.core.source_hash import source_hash
from recbole_poi.core.version import __version__
from recbole_poi.data.corpus import Corpus
from recbole_poi.evaluation.evaluator import Evaluation
from recbole_poi.experiments import run_folder
from recbole_poi.experiments.curves import EpochLog
from recbole_poi.experiments.details import write_details
from recbole_poi.experiments.exports import write_lists, write_split
from recbole_poi.experiments.fitting import fit_and_test
from recbole_poi.experiments.preparing import config_of
from recbole_poi.experiments.rerun import write_rerun
from recbole_poi.results.frames import AnyResults, ModelsFailed, Results, ResultsByDataset
from recbole_poi.results.joining import dataset_folders, folder_name, read_every_dataset
from recbole_poi.results.paired import with_significance
from recbole_poi.results.record import BY_DATASET, RESULTS, Attempt, Dataset, Experiment, Failure, Run
from recbole_poi.settings import processes
from recbole_poi.settings.config import Config
from recbole_poi.settings.plan import Plan
from recbole_poi.settings.registry import COUNTING_MODELS, import_class
from recbole_poi.training.saved import write_model

log = logging.getLogger(__name__)

# These may differ between a run and its continuation.
_FREE_ON_RESUME = {"seeds", "data_path", "raw_path", "show_progress", "counting_models", "save_split", "report"}
_FREE_ON_RESUME |= {"checkpoint_dir", "prefer_given", "saved_history"}


class FinishedRun(NamedTuple):
    """A run without a model: its entry in results.json, and its test."""

    record: Run
    evaluations: dict[str, Evaluation]


def compare(
    plan: Plan,
    corpus: Corpus,
    folder: Path | None,
    resume: bool,
    experiment: Experiment | None = None,
    whole: Path | None = None,
    finished: FinishedRun | None = None,
) -> Results:
    """`experiment` says which reproduction this is a part of, and `whole` which --output, if not `folder`."""
    with processes.joined(), ExitStack() as stack:
        processes.from_all(None)  # every process has seen the folder unused before the first one writes to it

        def begin() -> Results:
            claimed = run_folder.claim(folder, plan.dataset, resume)
            stack.enter_context(run_folder.working_in(claimed))
            classes = {model.name: model.entry.class_path for model in plan.models}
            begun = run_folder.continued(_heading(plan, corpus, claimed, experiment), classes)
            if plan.settings.save_split:
                write_split(claimed / "split", corpus, plan.settings)
            if finished:
                _add(finished, begun, corpus, plan)
            elif not experiment:
                write_rerun(claimed, plan, [begun])
            return begun

        results = processes.on_first(begin)
        done = {(run.model, run.seed) for run in results.runs}
        missing = [
            (model, seed) for model in plan.models for seed in plan.settings.seeds if (model.name, seed) not in done
        ]
        try:
            for position, (model, seed) in enumerate(missing, 1):
                config = config_of(plan, model, seed)
                succeeded = _attempt(config, corpus, results)
                results.pending = [Attempt(model=each.name, seed=seed) for each, seed in missing[position:]]
                processes.on_first(results.write)
                if succeeded and processes.rank() == 0:
                    shutil.rmtree(_checkpoints(results, config), ignore_errors=True)
            if processes.rank() == 0:
                with _only_logging_faults(results):
                    results = with_significance(results)
                    results.write()
                _write_report(results, plan)
        except WriteError as error:
            raise WriteError(
                f"{error} What was saved is kept: go on with --output={whole or results.output} --resume."
            ) from error
    if results.failures:
        raise ModelsFailed(results)
    return results


def compare_on_each(plans: list[tuple[Plan, Corpus]], folder: Path | None, resume: bool) -> ResultsByDataset:
    """Each dataset's run gets a folder under `folder`, which itself gets the table of all."""
    names = [folder_name(plan.dataset) for plan, _ in plans]
    if len({name.casefold() for name in names}) < len(names):
        raise UserError(f"Two of these datasets would share a folder: {', '.join(names)}. Rename one.")

    def begin() -> Path:
        claimed = run_folder.claim(folder, "-".join(names), resume)
        if (claimed / RESULTS).exists() or (claimed / run_folder.UNFINISHED).exists():
            raise UserError(f"{claimed} holds a run on one dataset. Run the others apart, and join them with `report`.")
        earlier = [each.name for each in dataset_folders(claimed)]
        write_json(claimed / BY_DATASET, {"folders": list(dict.fromkeys(earlier + names))})
        return claimed

    with processes.joined():
        processes.from_all(None)  # as in `compare`
        claimed = processes.on_first(begin)
        for name, (plan, corpus) in zip(names, plans, strict=True):
            with suppress(ModelsFailed):
                compare(plan, corpus, claimed / name, resume=True, whole=claimed)
        results = ResultsByDataset(claimed, processes.on_first(lambda: read_every_dataset(claimed)))
        if processes.rank() == 0:
            write_rerun(claimed, plans[0][0], results.parts)
            _write_report(results, plans[0][0])
    if results.failures:
        raise ModelsFailed(results)
    return results


def _add(finished: FinishedRun, results: Results, corpus: Corpus, plan: Plan) -> None:
    record = finished.record
    if finished.evaluations:
        with whole_folder(results.saved_model(record)) as draft:
            write_details(draft, finished.evaluations, corpus, plan.settings)
    results.runs.append(record)
    results.models[record.model] = record.settings
    results.write()


def _write_report(results: AnyResults, plan: Plan) -> None:
    if plan.settings.report:
        with _only_logging_faults(results):
            from recbole_poi.reporting.writing import write_report

            write_report(results)


@contextmanager
def _only_logging_faults(results: AnyResults) -> Iterator[None]:
    """The figures are saved by now."""
    try:
        yield
    except WriteError:
        raise
    except Exception:
        log.exception("The report failed. The results are safe; try `recbole-poi report %s`.", results.output)


def _checkpoints(results: Results, config: Config) -> Path:
    return results.output / run_folder.UNFINISHED / f"{config['model']}-{config['seed']}"


def _attempt(config: Config, corpus: Corpus, results: Results) -> bool:
    name = config.plan.name
    seed = config["seed"]
    try:
        results.runs.append(_run_and_save(config, corpus, results))
    except WriteError:
        raise  # no fault of this model, and the next would meet it too
    except Exception as error:
        mistake = isinstance(error, UserError)
        if not mistake and processes.count() > 1:
            raise  # the other processes may be waiting for this one
        message = str(error) if mistake else f"{name} crashed: {type(error).__name__}: {error}"
        log.error("%s with seed %d failed.", name, seed, exc_info=not mistake)
        results.failures.append(Failure(model=name, seed=seed, error=message, crashed=not mistake))
        return False
    return True


def _run_and_save(config: Config, corpus: Corpus, results: Results) -> Run:
    checkpoints = _checkpoints(results, config)
    name = checkpoints.name
    logged = config["report"] and config["model"] not in COUNTING_MODELS
    on_epoch = EpochLog(results.output / "tensorboard" / name) if logged else None
    tested = fit_and_test(config, corpus, checkpoints, on_epoch)
    final = tested.fit.again("all", checkpoints) if config["refit"] == "all" else None

    def save() -> None:
        trainer = tested.fit.trainer
        with whole_folder(results.output / name) as draft:
            write_model(draft, trainer.train_data, trainer.progress)
            if tested.evaluations:
                write_details(draft, tested.evaluations, corpus, config.run_settings)
            for task, evaluation in tested.evaluations.items() if config["save_lists"] else ():
                write_lists(draft / f"lists-{task}.tsv", evaluation, corpus)
        if final:
            final.trainer.save(results.output / f"{name}-all")

    processes.on_first(save)
    return tested.record.changed(source_hash=results.source_hashes.get(config.plan.name))


def _heading(plan: Plan, corpus: Corpus, folder: Path, experiment: Experiment | None) -> Results:
    """The record before any model has run."""
    versions = {"recbole-poi": __version__} | {name: version(name) for name in ("recbole", "torch", "numpy")}
    machine = {"python": platform.python_version(), "threads": torch.get_num_threads(), "processes": processes.count()}
    own_models = [model for model in plan.models if not model.entry.packaged]
    own_metrics = plan.settings.metric_classes or {}
    return Results(
        output=folder,
        dataset=Dataset(**corpus.summary()),
        source=plan.source,
        settings=run_folder.as_stored(plan.settings.model_dump(exclude=_FREE_ON_RESUME)),
        overridden=[key for key in plan.overridden if key not in _FREE_ON_RESUME],
        models={model.name: run_folder.as_stored(model.values) for model in plan.models},
        source_hashes={model.name: source_hash(model.entry.load_class()) for model in own_models},
        metric_hashes={name: source_hash(import_class(path, True)) for name, path in own_metrics.items()},
        environment=versions | machine,
        runs=[],
        experiment=experiment,
    )
