"""`reproduce`: a paper's experiments, each run as any comparison is."""

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recbole_poi.core.errors import UserError
from recbole_poi.core.files import read_json, write_json
from recbole_poi.data.folders import dataset_folder
from recbole_poi.experiments import run_folder
from recbole_poi.results.frames import ModelsFailed, Results
from recbole_poi.results.joining import MACHINE_KEYS
from recbole_poi.results.record import RESULTS, Experiment, Failure
from recbole_poi.results.scoreboard import COLD
from recbole_poi.settings.overrides import setting_text
from recbole_poi.settings.papers import Job, Paper, jobs_of, paper_file, read_paper
from recbole_poi.settings.plan import Files, Plan, datasets_of, make_plan
from recbole_poi.settings.registry import COUNTING_MODELS
from recbole_poi.settings.schema import ProtocolSettings

if TYPE_CHECKING:
    from recbole_poi.reporting.reproduction import FinishedPart
    from recbole_poi.reporting.table import Table

log = logging.getLogger(__name__)

MARKER = "reproduction.json"


@dataclass(frozen=True)
class Reproduction:
    output: Path
    tables: list["Table"]  # one per part, and last the verdicts
    failures: list[Failure]


def reproduce(
    paper: str | Path,
    dataset: str | None = None,
    *,
    only: str | Sequence[str] | None = None,
    quick: bool = False,
    output: str | Path | None = None,
    resume: bool = False,
    config_files: Files = (),
    announce: Callable[[str], None] = log.info,
    **properties: Any,
) -> Reproduction:
    """Run the experiments of "mtpr" or "sganet", or those of a file, and write their tables, verdicts and page.

    `announce` is told how many runs there will be, before the first.
    """
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise UserError(
            "reproduce runs in one process. To use several GPUs, give each a part with --only and --gpu_id."
        )
    file = paper_file(str(paper))
    folder = Path(output).expanduser() if output else None
    name = file.stem
    chosen = [each.strip() for each in only.split(",")] if isinstance(only, str) else only
    defined = read_paper(str(paper), quick, chosen)
    plan = _plan(file.name, defined, dataset, config_files, properties)
    jobs = {key: jobs_of(key, part.as_in_tables(key), plan, file.name) for key, part in defined.parts.items()}
    checkins = dataset_folder(plan.dataset, plan.settings)
    about = Experiment(paper=name, quick=quick, overridden=_overridden(plan, defined))
    folder = _claim(folder, f"{name}-{checkins.name}", resume, name)
    announce(_count(name, plan, jobs, folder))

    from recbole_poi.experiments.compare_models import compare
    from recbole_poi.experiments.preparing import prepared
    from recbole_poi.reporting.reproduction import write_reproduction

    failures = []
    for job in _one_per_folder(jobs):
        try:
            compare(*prepared(job.plan, checkins), folder / job.folder, resume=True, experiment=about, whole=folder)
        except ModelsFailed as error:
            failures += error.results.failures
    # A part that has once been run in full stays so.
    marker = read_json(folder / MARKER)
    is_quick = marker.get("quick", {}) | {key: quick and marker.get("quick", {}).get(key, True) for key in jobs}
    write_json(folder / MARKER, marker | {"quick": is_quick})
    shown, finished = _finished_parts(str(paper), plan, folder, is_quick, list(jobs))
    removed = is_quick.keys() - finished.keys()
    return Reproduction(
        folder, write_reproduction(folder, shown, finished, jobs, removed, plan.settings.report), failures
    )


def _finished_parts(
    name: str, plan: Plan, folder: Path, is_quick: dict[str, bool], new: list[str]
) -> tuple[Paper, dict[str, "FinishedPart"]]:
    """This call's parts and earlier calls', each in the form, quick or not, that was run."""
    from recbole_poi.reporting.reproduction import FinishedPart

    forms = {quick: read_paper(name, quick) for quick in (False, True)}
    finished = {}
    for key in forms[False].parts:
        if key not in is_quick and not (folder / f"{key}.md").exists():
            continue
        for quick in [is_quick[key]] if key in is_quick else [False, True]:
            part = forms[quick].parts[key].as_in_tables(key)
            paths = [folder / each / RESULTS for each in part.folders(key, plan.settings)]
            levels = [Results.read(path) for path in paths if path.exists()]
            if len(levels) == len(paths) and all(set(part.model_names(False)) <= each.models.keys() for each in levels):
                shown = {"examples": plan.settings.examples, "reference": part.reference or ""}
                levels = [each.only(part.model_names()).shown_with(**shown) for each in levels]
                was_quick = bool(levels[0].experiment and levels[0].experiment.quick)
                finished[key] = FinishedPart(part, levels, is_quick.get(key, was_quick))
                break
    return forms[False], finished


def _plan(source: str, paper: Paper, dataset: str | None, config_files: Files, properties: dict[str, Any]) -> Plan:
    """The paper's properties are weaker than any of the user's."""
    if "model" in properties:
        raise UserError("reproduce runs the paper's own models. Pick a part with --only, or compare others with `run`.")
    models = list(dict.fromkeys(model for part in paper.parts.values() for model in part.models))
    own = {"dataset": paper.dataset} | paper.properties
    plan = make_plan(models, dataset, config_files, properties, weakest=[(own, source)])
    settings = plan.settings
    if len(datasets_of(plan)) > 1:
        raise UserError("reproduce takes one dataset. Give each its own --output.")
    if settings.reference:
        raise UserError(f"In reproduce, reference is a key of a part. Set it there, in a file like {source}.")
    if settings.skip_test and paper.claims:
        raise UserError("reproduce reports the test part, as the papers do. Leave out skip_test.")
    measured = [*(settings.metric_columns or ()), *(f"{name}@{k}" for name in settings.metrics for k in settings.topk)]
    for key, part in paper.parts.items():
        if part.metric and (metric := part.metric.removeprefix(COLD)) not in measured:
            raise UserError(f"The part {key} shows {metric}. Keep it in metrics and topk, or use --only.")
    return plan


def _overridden(plan: Plan, paper: Paper) -> list[str]:
    """What the user set otherwise than the paper's file. A value that all models have is named once."""
    usual = paper.properties
    shared = {key: value for key, value in plan.overridden.items() if key in ProtocolSettings.model_fields}
    changes = [f"{key}={value}" for key, value in shared.items() if usual.get(key) != value]
    trained = [model for model in plan.models if model.name not in COUNTING_MODELS]
    for model in trained:
        own_usual = usual | usual.get(model.name, {})
        for key, value in model.overridden.items():
            if key not in MACHINE_KEYS and own_usual.get(key) != value:
                everywhere = all(each.overridden.get(key) == value for each in trained if key in each.values)
                changes.append(setting_text(key if everywhere else f"{model.name}.{key}", value))
    return list(dict.fromkeys(changes))


def _claim(folder: Path | None, name: str, resume: bool, paper: str) -> Path:
    if folder and (folder / MARKER).is_file():
        if not resume:
            raise UserError(f"{folder} holds an earlier reproduction. Choose another --output, or add --resume.")
        if (earlier := read_json(folder / MARKER).get("paper")) != paper:
            raise UserError(f"{folder} holds a reproduction of {earlier}. Choose another --output.")
        return folder
    if folder and folder.is_dir() and any(folder.iterdir()):
        raise UserError(f"{folder} isn't empty. Choose another --output.")
    folder = run_folder.claim(folder, name, resume)
    write_json(folder / MARKER, {"paper": paper})
    return folder


def _one_per_folder(jobs: dict[str, list[Job]]) -> list[Job]:
    merged: dict[str, Job] = {}
    for job in [job for of_part in jobs.values() for job in of_part]:
        earlier = merged.setdefault(job.folder, job).plan
        models = {model.name: model for model in [*earlier.models, *job.plan.models]}
        widest = max(earlier, job.plan, key=lambda plan: len(plan.settings.seeds))
        merged[job.folder] = Job(job.folder, replace(widest, models=list(models.values())))
    return list(merged.values())


def _runs(jobs: list[Job]) -> set[tuple[str, str, int]]:
    return {
        (job.folder, each.name, seed) for job in jobs for each in job.plan.models for seed in job.plan.settings.seeds
    }


def _count(name: str, plan: Plan, jobs: dict[str, list[Job]], folder: Path) -> str:
    wanted = _runs(_one_per_folder(jobs))
    files = [path for job in _one_per_folder(jobs) if (path := folder / job.folder / RESULTS).exists()]
    done = {(path.parent.name, run.model, run.seed) for path in files for run in Results.read(path).runs}
    counts = {key: len(_runs(of_part)) for key, of_part in jobs.items()}
    by_part = ", ".join(f"{key} {count}" for key, count in counts.items())
    shared = "; parts share some" if sum(counts.values()) > len(wanted) else ""
    earlier = f"; {len(wanted & done)} are done already" if wanted & done else ""
    return f"{name} on {plan.dataset}: {len(wanted - done)} runs to make ({by_part}{shared}{earlier})."
