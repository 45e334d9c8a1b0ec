"""Copy runs into results/, as one small file per dataset, experiment and model.

    python -m benchmarks.collect_results FOLDER...

Every results.json under the folders is taken. A file keeps figures, settings, and the standard error of its model's
difference from each model collected with it; nothing about a user, a place or the machine's folders.
"""

import argparse
import json
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from recbole_poi.errors import UserError
from recbole_poi.files import write_text
from recbole_poi.results.joining import join, read_results
from recbole_poi.results.leaderboard import Leaderboard
from recbole_poi.results.paired import errors_of
from recbole_poi.results.record import RESULTS, Results
from recbole_poi.results.significance import Errors
from recbole_poi.settings.registry import known_model

FOLDER = Path(__file__).parents[1] / "results"
LEADERBOARD = "leaderboard"
TESTED = {
    "future": ["precision@5", "precision@10", "pooledf1@10"],
    "new": ["pooledrecall@10", "precision@10", "recall@10", "f1@10", "map@10", "cold recall@10"],
    "next": ["mrr@10", "hit@1", "hit@10"],
}
_OF_A_RUN = ("model", "seed", "class", "approximation", "reads_history", "device", "best_epoch", "fits_once", "test")
_DIGITS = 6


def collect(folders: Sequence[Path], target: Path = FOLDER) -> list[Path]:
    groups = defaultdict(list)
    for path in sorted({path for folder in folders for path in folder.rglob(RESULTS)}):
        results = read_results(path)
        for each in [*results.failures, *results.content["pending"]]:
            print(f"{path.parent}: {each['model']} with seed {each['seed']} hasn't finished.", file=sys.stderr)
        if results.runs and not results.content["settings"]["skip_test"] and "joined_from" not in results.content:
            experiment = results.content.get("experiment")
            group = f"{experiment['paper']}-{path.parent.name}" if experiment else LEADERBOARD
            groups[results.dataset["name"], group].append(results)
        else:
            print(f"Left out {path.parent}: it has no test figures of its own.", file=sys.stderr)
    if not groups:
        raise UserError(f"There is no run under {', '.join(map(str, folders))}.")
    files = {
        target / dataset / group / f"{model}.json": content
        for (dataset, group), parts in groups.items()
        for model, content in _by_model(parts).items()
    }
    for path, content in files.items():
        lines = (f"{json.dumps(key)}:{json.dumps(value, separators=(',', ':'))}" for key, value in content.items())
        write_text(path, "{" + ",\n".join(lines) + "}\n")
    return list(files)


def _by_model(parts: list[Results]) -> dict[str, dict[str, Any]]:
    joined = join(parts, Path())
    board, experiment = Leaderboard(joined), parts[0].content.get("experiment")
    if twins := [model for model in board.runs if " (" in model]:
        raise UserError(f"{twins[0]} has other settings than its namesake. Leave one of the two out.")
    errors = {
        f"{task} {column}": found
        for task in board.tasks
        for column, found in errors_of(board, task, TESTED[task]).items()
    }
    shared = {key: joined.content[key] for key in ("format_version", "settings", "overridden", "environment")}
    shared |= {"dataset": joined.dataset | {"notes": []}, "experiment": experiment, "failures": [], "pending": []}
    return {
        model: _rounded(
            shared
            | {"changed": _changed(model, runs[0]["settings"]), "runs": list(map(_trimmed, runs))}
            | {"errors": _errors_of(model, list(board.runs), errors)}
        )
        for model, runs in board.runs.items()
    }


def _changed(model: str, settings: dict[str, Any]) -> dict[str, Any]:
    """Where the run's settings aren't those of the model's property file."""
    defaults = entry.defaults if (entry := known_model(model)) else {}
    return {
        key: settings.get(key)
        for key, default in defaults.items()
        if not isinstance(default, dict) and settings.get(key) != default
    }


def _trimmed(run: dict[str, Any]) -> dict[str, Any]:
    def at_ten(figures: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in figures.items() if name.endswith("@10") or name == "fallback_share"}

    selecting = run["settings"]["valid_metric"]
    by_batch = any("batch_losses" in entry for entry in run["epochs"])
    return {key: run[key] for key in _OF_A_RUN if key in run} | {
        "settings": {key: value for key, value in run["settings"].items() if "/" not in str(value)},
        "valid": {task: {selecting[task]: each.get(selecting[task])} for task, each in run["valid"].items()},
        "slices": {task: {name: at_ten(each) for name, each in of.items()} for task, of in run["slices"].items()},
        "epochs": [{key: entry[key] for key in ("epoch", "losses")} for entry in run["epochs"] if by_batch],
    }


def _errors_of(model: str, others: list[str], errors: dict[str, tuple[Errors, int]]) -> dict[str, Any]:
    return {"against": others} | {
        name: {"users": users, "errors": [by_pair[model].get(other) for other in others]}
        for name, (by_pair, users) in errors.items()
        if model in by_pair
    }


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: each if key == "settings" else _rounded(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_rounded, value))
    return round(value, _DIGITS) if isinstance(value, float) else value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    try:
        written = collect(parser.parse_args().folders)
    except UserError as error:
        parser.exit(2, f"error: {error}\n")
    for path in written:
        on_purpose = path.parent.name.startswith("mtpr-")  # sweeps and the convergence run
        if not on_purpose and (changed := json.loads(path.read_bytes())["changed"]):
            print(f"{path.relative_to(FOLDER)} didn't run with today's defaults: {changed}", file=sys.stderr)
    print(f"Wrote {len(written)} files under {FOLDER}")


if __name__ == "__main__":
    main()
