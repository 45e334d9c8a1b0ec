"""results.csv: one row per task and model, with every metric."""

import csv
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from recbole_poi.files import whole_file
from recbole_poi.report.standings import Standings, spread
from recbole_poi.report.tables import unfinished
from recbole_poi.text import spreadsheet_safe


def write_csv(path: Path, rows: list[dict[str, Any]]) -> None:
    columns = list(dict.fromkeys(column for row in sorted(rows, key=len, reverse=True) for column in row))
    lines: list[list[Any]] = [columns, *([row.get(column) for column in columns] for row in rows)]
    with whole_file(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(
            [spreadsheet_safe(cell) if isinstance(cell, str) else cell for cell in row] for row in lines
        )


def figure_rows(standings: Standings) -> list[dict[str, Any]]:
    return [row | {"split": standings.settings["split"]} for row in _rows(standings)]


def _rows(standings: Standings) -> Iterator[dict[str, Any]]:
    settings, dataset = standings.settings, standings.results.dataset
    for task in settings["tasks"]:
        where = {"dataset": dataset["name"], "simulated": dataset["simulated"], "part": standings.part, "task": task}
        if reason := standings.unsupported(task):
            yield from (where | {"model": model, "status": f"unsupported: {reason}"} for model in standings.runs)
        else:
            yield from (where | _row(standings, task, model) for model in standings.ranked(task))
        yield from (where | {"model": model, "status": status} for model, status in unfinished(standings).items())


def _row(standings: Standings, task: str, model: str) -> dict[str, Any]:
    settings, lead = standings.settings, standings.lead(task)
    row = {
        "model": model,
        "status": "ok",
        "knows": standings.knows(model),
        "approximation": standings.approximates(model),
        "seeds": " ".join(map(str, standings.seeds(model))),
    }
    row |= {name: standings.fact(model, task, name) for name in ("queries", "sampled_from", "fallback_share")}
    every = [f"{name}@{k}" for name in settings["metrics"] for k in sorted(settings["topk"])]
    for column in dict.fromkeys([*every, *standings.columns(task)]):
        values = standings.values(model, task, column)
        row |= {column: fmean(values) if values else None, f"{column} std": spread(values)}
    tested = standings.against_best(task, lead)
    test = tested.get("others", {}).get(model, dict.fromkeys(["difference", "low", "high", "p", "p_holm"]))
    return row | {"tested metric": lead, "best": tested.get("best")} | test
