"""The table that a run prints."""

from statistics import mean, stdev
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from recbole_poi.experiments.results import Results

_USUAL = ["precision@5", "pooledrecall@10", "hit@1", "hit@10", "ndcg@10", "mrr@10", "coverage@10"]


def _columns(content: dict[str, Any]) -> list[str]:
    settings, overridden = content["settings"], content["overridden"]
    if not {"metrics", "topk"} & set(overridden):
        return _USUAL
    names = settings["metrics"] if "metrics" in overridden else dict.fromkeys(each.split("@")[0] for each in _USUAL)
    return [f"{name}@{k}" for name in names for k in (settings["topk"] if "topk" in overridden else [10])]


def print_results(results: Results) -> None:
    settings, columns = results.content["settings"], _columns(results.content)
    part, places = "valid" if settings["skip_test"] else "test", settings["metric_decimal_place"]
    table = Table("task", "model", "knows", *columns, box=box.SIMPLE_HEAD)
    notes = []
    for task in settings["tasks"]:
        for model in dict.fromkeys(run["model"] for run in results.runs):
            runs = [run for run in results.runs if run["model"] == model]
            figures = [run[part].get(task, {}) for run in runs]
            if reason := figures[0].get("unsupported"):
                notes.append(f"{task} isn't supported: {reason}.")
                break
            cells = []
            for column in columns:
                values = [each[column] for each in figures if column in each]
                spread = f" ± {stdev(values):.{places}f}" if len(values) > 1 else ""
                cells.append(f"{mean(values):.{places}f}{spread}" if values else "")
            label = model + " (approximation)" * runs[0]["approximation"]
            table.add_row(task, label, "history" if runs[0]["reads_history"] else "training only", *cells)
        table.add_section()
    console = Console(width=1000, markup=False, highlight=False)
    console.print(f"{results.dataset['name']}{' (simulated)' * results.dataset['simulated']}, {part} part")
    console.print(table, *notes, sep="\n")
