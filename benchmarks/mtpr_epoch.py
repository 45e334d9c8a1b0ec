"""An MTPR epoch, beside the time that 20 MFLOP a row takes at this machine's float32 matrix-multiply rate.

[OMP_NUM_THREADS=2] python benchmarks/mtpr_epoch.py [--dataset=foursquare] [--data_path=DIR]
"""

import argparse
import time
import timeit
from pathlib import Path

from common import set_up


def main() -> None:
    import torch

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="foursquare")
    parser.add_argument("--data_path", type=Path, default=Path("dataset_atomic"))
    arguments = parser.parse_args()
    fit = set_up("MTPR", arguments.dataset, arguments.data_path)
    rows = len(fit.train_data.rows)
    # CPU time would add up the threads.
    clock = time.process_time if torch.get_num_threads() == 1 else time.perf_counter
    square = torch.randn(2048, 2048)
    rate = 2 * 2048**3 / min(timeit.repeat(lambda: square @ square, timer=clock, repeat=5, number=1))
    epoch = timeit.timeit(lambda: fit.trainer.fit(fit.train_data), timer=clock, number=1)
    yardstick = 20e6 * rows / rate
    print(
        f"{torch.get_num_threads()} threads, {rate / 1e9:.0f} GFLOP/s, {rows:,} rows: yardstick {yardstick:.1f} s,",
        end=" ",
    )
    print(f"epoch {epoch:.1f} s: {epoch / yardstick:.2f} of it")


if __name__ == "__main__":
    main()
