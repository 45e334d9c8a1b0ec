"""A model's second epoch on a GPU, beside the same on the machine's CPU. By the clock.

OMP_NUM_THREADS=8 python benchmarks/gpu.py MTPR SGANet [--dataset=getnext-nyc] [--data_path=DIR]
"""

import argparse
from pathlib import Path

from common import set_up


def second_epoch(model: str, dataset: str, data_path: Path, use_gpu: bool) -> float:
    """The first would include the GPU's warming up."""
    fit = set_up(model, dataset, data_path, use_gpu=use_gpu, epochs=2)
    if use_gpu and fit.config["device"].type != "cuda":
        raise SystemExit("This machine has no GPU that torch can use.")
    fit.trainer.fit(fit.train_data, verbose=False)
    return fit.trainer.progress.epochs[-1]["seconds"]


def main() -> None:
    import torch

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--dataset", default="getnext-nyc")
    parser.add_argument("--data_path", type=Path, default=Path("dataset_atomic"))
    arguments = parser.parse_args()
    for model in arguments.models:
        gpu, cpu = (second_epoch(model, arguments.dataset, arguments.data_path, use_gpu) for use_gpu in (True, False))
        print(
            f"{model}: {gpu:.2f} s on {torch.cuda.get_device_name()},",
            f"{cpu:.2f} s on {torch.get_num_threads()} threads: {cpu / gpu:.1f}x as fast",
            flush=True,
        )


if __name__ == "__main__":
    main()
