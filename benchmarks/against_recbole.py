"""Preparing, evaluating and training, beside stock RecBole in the same run.

python benchmarks/against_recbole.py prepare
python benchmarks/against_recbole.py evaluate|epochs --dataset=NAME [--data_path=DIR] [--PROPERTY=VALUE]...
"""

import argparse
import contextlib
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any

from common import in_new_process, peak_gigabytes, seconds, set_up, simulate

from recbole_poi.cli.properties import parse_properties


def _stock_prepare(data_path: Path) -> tuple[float, float]:
    import stock

    import_module("recbole.model.sequential_recommender")
    return seconds(lambda: stock.load("GRU4Rec", "million", data_path, train_neg_sample_args=None)), peak_gigabytes()


def _our_prepare(data_path: Path) -> tuple[float, float]:
    for module in ("experiments.fitting", "models.recbole.sequential"):
        import_module(f"recbole_poi.{module}")

    def work() -> None:
        fit = set_up("GRU4Rec", "million", data_path, MAX_ITEM_LIST_LENGTH=50)
        for loader in (fit.train_data, fit.valid_data, fit.test_data):
            next(iter(loader))

    return seconds(work), peak_gigabytes()


def prepare(scratch: Path) -> None:
    in_new_process(simulate, scratch, "million", 16_700, 40_000)
    (their_time, their_peak), (time, peak) = (in_new_process(each, scratch) for each in (_stock_prepare, _our_prepare))
    print(f"prepare 1M simulated check-ins: RecBole {their_time:.1f} s, ours {time:.2f} s: {their_time / time:.1f}x")
    print(f"peak memory: RecBole {their_peak:.2f} GB, ours {peak:.2f} GB: {peak / their_peak:.2f} of it")


def _same_checkins(scratch: Path, fit: Any) -> None:
    """Give RecBole the check-ins that our filter kept."""
    from recbole_poi.experiments.exports import write_split

    write_split(scratch / "filtered", fit.train_data.corpus, fit.config.run_settings)


def evaluate(scratch: Path, dataset: str, data_path: Path, properties: dict[str, Any]) -> None:
    import stock

    from recbole_poi.evaluation import evaluator

    metrics = {"metrics": ["recall", "mrr", "ndcg", "hit", "precision"], "topk": [10]}  # RecBole's defaults
    ours = set_up("BPR", dataset, data_path, **metrics, **properties)
    _same_checkins(scratch, ours)
    config, loaders = stock.load("BPR", "filtered", scratch)
    theirs = stock.trainer(config, loaders)
    their_time = seconds(lambda: theirs.evaluate(loaders[2], load_best_model=False), repeats=5)
    for task, eval_set in ours.test_data.by_task.items():
        time = seconds(lambda: evaluator.evaluate(ours.ranker, eval_set, ours.trainer.evaluator), repeats=5)  # noqa: B023
        print(f"evaluate BPR: RecBole {their_time:.3f} s; {task}, {len(eval_set.queries):,} queries", end=" ")
        print(f"{time:.3f} s: {their_time / time:.1f}x")


def epochs(scratch: Path, dataset: str, data_path: Path, properties: dict[str, Any]) -> None:
    """RecBole's default model, list length and batch size on both sides."""
    import stock

    from recbole_poi.settings.registry import find_model

    for model in ("GRU4Rec", "SASRec"):
        same = find_model(model).recbole_defaults | {"MAX_ITEM_LIST_LENGTH": 50, "train_batch_size": 2048}
        ours = set_up(model, dataset, data_path, **same, **properties)
        _same_checkins(scratch, ours)
        config, loaders = stock.load(model, "filtered", scratch, train_neg_sample_args=None)
        theirs = stock.trainer(config, loaders)
        their_time = seconds(lambda: theirs._train_epoch(loaders[0], 0))  # noqa: B023
        time = seconds(lambda: ours.trainer.fit(ours.train_data))  # noqa: B023
        # RecBole rounds its split otherwise, so compare by the row.
        rows, their_rows = len(ours.train_data.rows), len(loaders[0].dataset)
        print(f"a {model} epoch: RecBole {their_time:.1f} s for {their_rows:,} rows, ours {time:.1f} s", end=" ")
        print(f"for {rows:,}: {(their_time / their_rows) / (time / rows):.1f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("work", choices=["prepare", "evaluate", "epochs"])
    parser.add_argument("--dataset", default="demo")
    parser.add_argument("--data_path", type=Path, default=Path("dataset_atomic"))
    arguments, rest = parser.parse_known_args()
    data = arguments.dataset, arguments.data_path.resolve(), parse_properties(rest)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        if arguments.work == "prepare":
            prepare(Path(scratch))
        else:
            {"evaluate": evaluate, "epochs": epochs}[arguments.work](Path(scratch), *data)


if __name__ == "__main__":
    main()
