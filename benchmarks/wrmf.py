"""A WRMF epoch, beside one of the `implicit` library's ALS with its default solver, and the recall of each.

pip install ".[benchmarks]"
[OMP_NUM_THREADS=2] python benchmarks/wrmf.py [DATASET...] [--data_path=DIR] [--PROPERTY=VALUE]...

Both minimise the same loss, for as many sweeps as ours takes to make it flat. Times are medians, by the clock. Recall
is on the validation part, and both sides' POI factors go through the same ranker.
"""

import argparse
from pathlib import Path
from statistics import median
from typing import Any

from common import set_up

from recbole_poi.cli.properties import parse_properties

METRIC = "recall@20"


def fit_with_implicit(fit: Any, sweeps: int) -> list[float]:
    """Gives each sweep's seconds, and leaves the library's factors in our model."""
    import torch
    from implicit.cpu.als import AlternatingLeastSquares
    from scipy.sparse import csr_matrix
    from threadpoolctl import threadpool_limits

    model, visits = fit.model, fit.dataset.visits
    cells = (visits.row.numpy(), visits.poi.numpy())
    confidences = csr_matrix((model.confidence(visits.times).numpy(), cells), (model.n_users, model.n_items))
    width, weight, threads = model.settings.embedding_size, model.settings.reg_weight, torch.get_num_threads()
    times = []
    with threadpool_limits(1, "blas"):  # as the library asks
        theirs = AlternatingLeastSquares(width, weight, iterations=sweeps, num_threads=threads, random_state=1)
        theirs.fit(confidences, show_progress=False, callback=lambda sweep, seconds, loss: times.append(seconds))
    model.factors = torch.from_numpy(theirs.item_factors)
    model.shared = model.factors.T @ model.factors + weight * torch.eye(width)
    model.weights_changed()
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", default=["foursquare"])
    parser.add_argument("--data_path", type=Path, default=Path("dataset_atomic"))
    arguments, rest = parser.parse_known_args()
    properties = {"epochs": 60, "tasks": ["new"], "metrics": [METRIC]} | parse_properties(rest)
    for dataset in arguments.datasets:
        fit = set_up("WRMF", dataset, arguments.data_path, **properties)
        fit.trainer.fit(fit.train_data, verbose=False, saved=False)
        ours = [epoch["seconds"] for epoch in fit.trainer.progress.epochs]
        our_recall = fit.trainer.validate(fit.valid_data)["new"][METRIC]
        theirs = fit_with_implicit(fit, len(ours))
        their_recall = fit.trainer.validate(fit.valid_data)["new"][METRIC]
        print(
            f"{dataset}, {len(fit.dataset.visits.row):,} pairs, {len(ours)} sweeps: "
            f"ours {median(ours) * 1e3:.1f} ms, {METRIC} {our_recall:.4f}; "
            f"implicit {median(theirs) * 1e3:.1f} ms, {their_recall:.4f}: {median(ours) / median(theirs):.2f}x",
            flush=True,
        )


if __name__ == "__main__":
    main()
