"""results.csv: one row per task and model, with every metric."""

import csv
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from recbole_poi.files import whole_file
from recbole_poi.report.comparison import unfinished
from recbole_poi.results.leaderboard import Leaderboard, spread
from recbole_poi.text import spreadsheet_safe


def write_csv(path: Path, rows: list[dict[str, Any]]) -> None:
    columns = list(dict.fromkeys(column for row in sorted(rows, key=len, reverse=True) for column in row))
    lines: list[list[Any]] = [columns, *([row.get(column) for column in columns] for row in rows)]
    with whole_file(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(
            [spreadsheet_safe(cell) if isinstance(cell, str) else cell for cell in row] for row in lines
        )


def figure_rows(board: Leaderboard) -> list[dict[str, Any]]:
    return [row | {"split": board.settings["split"]} for row in _rows(board)]


def _rows(board: Leaderboard) -> Iterator[dict[str, Any]]:
    settings, dataset = board.settings, board.results.dataset
    for task in settings["tasks"]:
        where = {"dataset": dataset["name"], "simulated": dataset["simulated"], "part": board.part, "task": task}
        if reason := board.unsupported(task):
            yield from (where | {"model": model, "status": f"unsupported: {reason}"} for model in board.runs)
        else:
            yield from (where | _row(board, task, model) for model in board.ranked(task))
        yield from (where | {"model": model, "status": status} for model, status in unfinished(board).items())


def _row(board: Leaderboard, task: str, model: str) -> dict[str, Any]:
    settings, lead = board.settings, board.lead(task)
    row = {
        "model": model,
        "status": "ok",
        "knows": board.knows(model),
        "approximation": board.approximates(model),
        "pretrained_on_this_data": board.was_pretrained_on_this_data(model),
        "seeds": " ".join(map(str, board.seeds(model))),
    }
    row |= {name: board.fact(model, task, name) for name in ("queries", "sampled_from", "fallback_share")}
    every = [f"{name}@{k}" for name in settings["metrics"] for k in sorted(settings["topk"])]
    for column in dict.fromkeys([*every, *board.columns(task)]):
        values = board.values(model, task, column)
        row |= {column: fmean(values) if values else None, f"{column} std": spread(values)}
    tested = board.against_best(task, lead)
    test = tested.get("others", {}).get(model, dict.fromkeys(["difference", "low", "high", "p", "p_holm"]))
    return row | {"tested metric": lead, "best": tested.get("best")} | test
