"""`reproduce`: a paper's experiments, each run as any comparison is."""

import logging
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import yaml

from recbole_poi.data.folders import dataset_folder
from recbole_poi.errors import UserError
from recbole_poi.experiments import output as folders
from recbole_poi.files import read_json, write_json
from recbole_poi.results.joining import read_results
from recbole_poi.results.record import RESULTS, ModelsFailed, Results
from recbole_poi.settings.papers import Job, Paper, jobs_of, read_paper
from recbole_poi.settings.plan import Files, Plan, make_plan

if TYPE_CHECKING:
    from recbole_poi.report.table import Table

log = logging.getLogger(__name__)

MARKER = "reproduction.json"


@dataclass(frozen=True)
class Reproduction:
    output: Path
    tables: list["Table"]  # one per part
    failures: list[dict[str, Any]]


def reproduce(
    paper: str,
    dataset: str | None = None,
    *,
    only: list[str] | None = None,
    quick: bool = False,
    output: str | Path | None = None,
    resume: bool = False,
    config_files: Files = (),
    announce: Callable[[str], None] = log.info,
    **properties: Any,
) -> Reproduction:
    """`announce` is told how many runs there will be, before the first."""
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise UserError(
            "reproduce runs in one process. To use several GPUs, give each a part with --only and --gpu_id."
        )
    name, folder = paper.lower(), Path(output).expanduser() if output else None
    defined = read_paper(name, quick, only)
    plan = _plan(name, defined, dataset, config_files, properties)
    jobs = {key: jobs_of(key, part, plan, f"{name}.yaml") for key, part in defined.parts.items()}
    checkins = dataset_folder(plan.dataset, plan.settings)
    about = {"paper": name, "quick": quick}
    folder = _claim(folder, f"{name}-{checkins.name}", resume, about)
    announce(_count(name, plan, jobs, folder))

    from recbole_poi.experiments.comparison import compare
    from recbole_poi.report.reproduction import write_reproduction

    results: dict[str, Results] = {}
    for job in _one_per_folder(jobs):
        try:
            results[job.folder] = compare(job.plan, checkins, folder / job.folder, resume=True, experiment=about)
        except ModelsFailed as error:
            results[job.folder] = error.results
    failures = [failure for each in results.values() for failure in each.failures]
    shown, by_part = _finished_parts(name, plan, folder, quick, list(jobs))
    return Reproduction(folder, write_reproduction(folder, shown, by_part, jobs, plan.settings.report), failures)


def _finished_parts(
    name: str, plan: Plan, folder: Path, quick: bool, new: list[str]
) -> tuple[Paper, dict[str, list[Results]]]:
    """This call's parts and earlier calls', each in the form, quick or not, whose runs are there."""
    forms = [read_paper(name, quick), read_paper(name, not quick)]
    parts, by_part = {}, {}
    for key in forms[0].parts:
        for part in [form.parts[key] for form in forms if key in new or (folder / f"{key}.md").exists()]:
            paths = [folder / each / RESULTS for each in part.folders(key, plan.settings)]
            if all(path.exists() for path in paths):
                levels = [read_results(path).only(part.model_names()) for path in paths]
                if key in new or all(set(part.model_names(False)) <= each.content["models"].keys() for each in levels):
                    asked = plan.settings.examples
                    parts[key] = part
                    by_part[key] = [each if asked is None else each.showing_examples(asked) for each in levels]
                    break
    return forms[0].model_copy(update={"parts": parts}), by_part


def _plan(name: str, paper: Paper, dataset: str | None, config_files: Files, properties: dict[str, Any]) -> Plan:
    """The paper's properties are a file weaker than any of the user's."""
    if "model" in properties:
        raise UserError("reproduce runs the paper's own models. Pick a part with --only, or compare others with `run`.")
    models = list(dict.fromkeys(model for part in paper.parts.values() for model in part.models))
    theirs = [config_files] if isinstance(config_files, str | Path) else list(config_files)
    with TemporaryDirectory() as scratch:
        ours = Path(scratch) / f"{name}.yaml"
        ours.write_text(yaml.safe_dump(paper.properties | {"dataset": paper.dataset}), encoding="utf-8")
        plan = make_plan(models, dataset, [ours, *theirs], properties)
    if plan.settings.skip_test:
        raise UserError("reproduce reports the test part, as the papers do. Leave out skip_test.")
    for key, part in paper.parts.items():
        metric, _, k = part.metric.rpartition(" ")[2].partition("@")
        if metric and (metric not in plan.settings.metrics or int(k) not in plan.settings.topk):
            raise UserError(f"The part {key} shows {metric}@{k}. Keep it in metrics and topk, or use --only.")
    return plan


def _claim(folder: Path | None, name: str, resume: bool, about: dict[str, Any]) -> Path:
    if folder and (folder / MARKER).is_file():
        if not resume:
            raise UserError(f"{folder} holds an earlier reproduction. Choose another --output, or add --resume.")
        if (earlier := read_json(folder / MARKER).get("paper")) != about["paper"]:
            raise UserError(f"{folder} holds a reproduction of {earlier}. Choose another --output.")
        return folder
    if folder and folder.is_dir() and any(folder.iterdir()):
        raise UserError(f"{folder} isn't empty. Choose another --output.")
    folder = folders.claim(folder, name, resume)
    write_json(folder / MARKER, {"paper": about["paper"]})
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
    done = {(path.parent.name, run["model"], run["seed"]) for path in files for run in read_json(path)["runs"]}
    counts = {key: len(_runs(of_part)) for key, of_part in jobs.items()}
    by_part = ", ".join(f"{key} {count}" for key, count in counts.items())
    shared = "; parts share some" * (sum(counts.values()) > len(wanted))
    earlier = f"; {len(wanted & done)} are done already" * bool(wanted & done)
    return f"{name} on {plan.dataset}: {len(wanted - done)} runs to make ({by_part}{shared}{earlier})."
