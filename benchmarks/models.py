"""The time of an epoch and of an evaluation for every model, beside BPR's, as a Markdown table.

python benchmarks/models.py [MODEL ...] [--dataset NAME [KEY=VALUE ...]]... [--data_path=DIR] [--seconds=2]

Without --dataset it simulates a small and a large catalogue, and all models take about ten minutes on one core.
An evaluation is the ranking of every task's validation queries, as after each epoch. Work that takes longer than
--seconds is timed on a sample of its batches or queries and scaled up, which the table marks.
"""

import argparse
import gc
import logging
import math
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import yaml
from common import seconds, simulate

SIMULATED = {"simulated_small": (1_800, 2_000), "simulated_large": (3_000, 25_000)}  # users and POIs
NO_MERE_VARIANTS = ("HabitRank-Pretrained", "PRME-G")  # nor is one with a class of its own
LATE_EPOCH = 20  # in which no model still pretrains
QUERIES_A_PIECE = 256
LEGEND = """CPU seconds on one thread, and in brackets the multiple of BPR's.
≈ marks a time scaled up from a sample, and † the whole fit of a model that fits once."""


class Timing(NamedTuple):
    seconds: float
    sampled: bool = False
    whole_fit: bool = False

    def beside(self, reference: "Timing") -> str:
        figure = f"{'≈' if self.sampled else ''}{_short(self.seconds)}{'†' if self.whole_fit else ''}"
        return f"{figure} ({_short(self.seconds / reference.seconds)}x)"


class SomeBatches:
    """Stands in for a loader. It stops once its time is up, and adds up how long the other batches would take."""

    def __init__(self, loader: Any, budget: float) -> None:
        self.loader = loader
        self.dataset = loader.dataset
        self.budget = budget
        self.epoch = 1  # the trainer sets it
        self.skipped_seconds = 0.0

    def __len__(self) -> int:
        return len(self.loader)

    def __iter__(self) -> Iterator[Any]:
        self.loader.epoch = self.epoch
        batches = iter(self.loader)
        started = time.process_time()
        for done, batch in enumerate(batches, 1):
            yield batch
            spent = time.process_time() - started
            if spent > self.budget:
                self.skipped_seconds += spent / done * (len(self) - done)
                return


def time_epoch(fit: Any, budget: float) -> Timing:
    from recbole.utils import ModelType

    from recbole_poi.training.trainer import DirectTrainer

    trainer = fit.trainer
    fit.train_data.require_history(trainer.hooks.min_history)
    if isinstance(trainer, DirectTrainer):
        epochs = range(2 if trainer.hooks.finetunes else 1)  # the first of two only loads weights
        spent = seconds(lambda: [trainer._train_epoch(fit.train_data, epoch) for epoch in epochs])
        return Timing(spent, whole_fit=trainer.hooks.finetunes or fit.model.type == ModelType.TRADITIONAL)
    trainer._train_epoch(SomeBatches(fit.train_data, budget / 2), LATE_EPOCH - 2)  # the first steps allocate memory
    some = SomeBatches(fit.train_data, budget)
    spent = seconds(lambda: trainer._train_epoch(some, LATE_EPOCH - 1))
    return Timing(spent + some.skipped_seconds, some.skipped_seconds > 0)


def time_evaluation(fit: Any, budget: float) -> Timing:
    with fit.trainer._computing(show_progress=False):
        by_task = [time_ranking(fit, each.queries, budget / len(fit.valid_data)) for each in fit.valid_data]
    return Timing(sum(each.seconds for each in by_task), any(each.sampled for each in by_task))


def time_ranking(fit: Any, queries: Any, budget: float) -> Timing:
    """A piece keeps neighbouring queries together, as the ranker's batches do. Some models share work among them."""
    import torch

    from recbole_poi.models.interface import forget_caches

    def rank(some: Any) -> float:
        return seconds(lambda: fit.ranker.top_k(some, max(fit.config["topk"])))

    pieces = torch.arange(len(queries)).tensor_split(math.ceil(len(queries) / QUERIES_A_PIECE))
    first, *others = (pieces[at] for at in torch.randperm(len(pieces), generator=torch.Generator().manual_seed(0)))
    once = rank(queries[first])  # with whatever the model works out once for all queries, so it isn't scaled
    spent, done = 0.0, 0
    for piece in others:
        spent += rank(queries[piece])
        done += 1
        if spent > budget:
            break
    estimate = once + spent / max(1, done) * len(others)
    if estimate < budget:  # small pieces would be unfair to a quick model
        forget_caches(fit.model)
        return Timing(rank(queries))
    return Timing(estimate, done < len(others))


def measure(model: str, properties: dict[str, Any], corpus: Any, budget: float) -> tuple[Timing, Timing] | str:
    """An epoch and an evaluation, or why the model is refused."""
    from recbole_poi import Config, UserError
    from recbole_poi.experiments.fitting import Fit
    from recbole_poi.training.building import get_model

    try:
        config = Config(model, config_dict=properties)
        get_model(config["model"])  # its imports are no part of a fit
        started = time.process_time()
        fit = Fit(config, corpus)
        building = time.process_time() - started
        epoch = time_epoch(fit, budget)
        if epoch.whole_fit:  # RecBole's fit as they are built
            epoch = epoch._replace(seconds=epoch.seconds + building)
        return epoch, time_evaluation(fit, budget)
    except UserError as error:
        return f"refused: {str(error).partition('. ')[0]}"


def measure_all(models: list[str], properties: dict[str, Any], budget: float) -> tuple[str, dict[str, list[str]]]:
    """The dataset's size, and each model's two cells."""
    from recbole_poi import Config, create_dataset

    corpus = create_dataset(Config("BPR", config_dict=properties)).corpus
    measure("BPR", properties, corpus, budget)  # the first model pays for imports and for making the queries
    repeats = [measure("BPR", properties, corpus, math.inf) for _ in range(3)]
    reference = tuple(map(min, zip(*repeats, strict=True)))
    cells = {}
    for model in ["BPR", *models]:
        result = reference if model == "BPR" else measure(model, properties, corpus, budget)
        cells[model] = [result, ""] if isinstance(result, str) else list(map(Timing.beside, result, reference))
        print(corpus.name, model, *cells[model], sep="  ", file=sys.stderr, flush=True)
        gc.collect()
    return f"{corpus.name}: {corpus.n_pois - 1:,} POIs, {int(corpus.train_end.sum()):,} training check-ins.", cells


def every_model() -> list[str]:
    """Those with a property file, less the ablations and recipes of another."""
    from recbole_poi.core.property_files import PROPERTIES
    from recbole_poi.settings.registry import packaged_model

    entries = [packaged_model(path.stem) for path in (PROPERTIES / "model").glob("*.yaml")]
    own = (each for each in entries if each.parent is None or each.class_path != each.parent.class_path)
    return sorted({*(each.name for each in own), *NO_MERE_VARIANTS}, key=str.lower)


def compile_first(models: list[str], usual: dict[str, Any], scratch: Path) -> None:
    """Or a model that compiles would be timed doing so."""
    from recbole_poi import Config, create_dataset
    from recbole_poi.models.interface import hooks_of
    from recbole_poi.training.building import get_model

    simulate(scratch, "tiny", 20, 100)
    properties = usual | {"dataset": "tiny", "data_path": scratch, "split": "user"}
    corpus = create_dataset(Config("BPR", config_dict=properties)).corpus
    for model in models:
        if hooks_of(get_model(model)).compiles:
            measure(model, properties, corpus, math.inf)


def _short(number: float) -> str:
    return f"{number:,.0f}" if number >= 10 else f"{number:.1f}" if number >= 1 else f"{number:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*")
    parser.add_argument("--dataset", nargs="+", action="append", default=[], metavar=("NAME", "KEY=VALUE"))
    parser.add_argument("--data_path", type=Path, default=Path("dataset_atomic"))
    parser.add_argument("--seconds", type=float, default=2)
    arguments = parser.parse_args()
    from recbole_poi.settings.registry import find_model

    logging.disable(logging.WARNING)
    names = [find_model(name).name for name in arguments.models] or every_model()
    models = [name for name in names if name != "BPR"]
    usual = {"data_path": arguments.data_path, "use_gpu": False, "seed": 1, "show_progress": False}
    datasets = [
        {"dataset": name} | {key: yaml.safe_load(value) for key, _, value in (pair.partition("=") for pair in pairs)}
        for name, *pairs in arguments.dataset
    ]
    with TemporaryDirectory() as scratch:
        for name, size in () if datasets else SIMULATED.items():
            simulate(Path(scratch), name, *size)
            datasets.append({"dataset": name, "data_path": scratch, "split": "user"})
        compile_first(models, usual, Path(scratch))
        sizes, cells = zip(*(measure_all(models, usual | each, arguments.seconds) for each in datasets), strict=True)
    header = ["Model", *(f"{work}, {each['dataset']}" for each in datasets for work in ("Epoch", "Evaluation"))]
    rows = [[model, *(cell for of_dataset in cells for cell in of_dataset[model])] for model in cells[0]]
    for row in [header, ["---"] * len(header), *rows]:
        print(f"| {' | '.join(row)} |")
    print("", LEGEND, *sizes, sep="\n")


if __name__ == "__main__":
    main()
