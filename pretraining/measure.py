"""Ordinary runs on one set: with weights that never saw its source, and with HabitRank trained there."""

from pathlib import Path
from typing import Any

import pandas as pd

import recbole_poi
from pretraining.sets import SETS
from recbole_poi.results.record import RESULTS

REFERENCE = "HabitRank"
MODELS = REFERENCE, "HabitRank-Pretrained", "HabitRank-Finetuned"
_COLUMNS = "future precision@5", "new pooledrecall@10", "next hit@1", "next hit@10"
_WITHOUT_TIMES = ("new recall@20",)  # as their papers report it

Figures = dict[str, dict[str, Any]]  # by task and metric


def measure(name: str, weights: Path, work: Path, skip_test: bool) -> pd.DataFrame:
    figures = {model: figures_of(model, name, weights, work, skip_test) for model in MODELS}
    return beside_reference(name, figures)


def figures_of(model: str, name: str, weights: Path, work: Path, skip_test: bool) -> Figures:
    """A run that is there already isn't made again."""
    part = "valid" if skip_test else "test"
    output = work / part / name / model
    if not (output / RESULTS).exists() or not recbole_poi.open_results(output).runs:
        own: dict[str, Any] = {} if model == REFERENCE else {"pretrained_weights": str(weights)}
        recbole_poi.run(
            model,
            name,
            data_path=work / "data",
            output=output,
            split=SETS[name].split,
            seeds=1,
            skip_test=skip_test,
            counting_models=False,
            report=False,
            **SETS[name].properties,
            **own,
        )
    return recbole_poi.open_results(output).runs[0].figures(part)


def beside_reference(name: str, figures: dict[str, Figures]) -> pd.DataFrame:
    """A row for each model. Its ratio is the mean over the metrics that the set supports."""
    columns = _COLUMNS if SETS[name].timed else _WITHOUT_TIMES
    rows = [[by_task[task].get(metric) for task, metric in map(str.split, columns)] for by_task in figures.values()]
    index = pd.MultiIndex.from_product([[name], figures], names=["set", "model"])
    table = pd.DataFrame(rows, index, columns, dtype=float)
    return table.assign(ratio=(table / table.loc[name, REFERENCE]).mean(axis=1))
