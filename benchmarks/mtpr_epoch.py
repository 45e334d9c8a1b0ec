"""An MTPR epoch, beside the time that 20 MFLOP a row takes at this machine's float32 matrix-multiply rate.

The rate is that of the best of 30 products of 1024 x 1024 by torch's `@`. The paper's equations take about 20 MFLOP
as they are written. Our code reorders them, so the products that it really makes are counted too.

[OMP_NUM_THREADS=2] python benchmarks/mtpr_epoch.py [--dataset=foursquare] [--data_path=DIR]
"""

import argparse
import time
import timeit
from itertools import islice
from pathlib import Path
from typing import Any

from common import set_up

SIDE, PRODUCTS = 1024, 30


def flop_per_row(fit: Any, batches: int = 5) -> float:
    """Of the matrix products in both players' steps."""
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    def of_onednn(values: torch.Size, weight: torch.Size, *_: Any, **__: Any) -> int:
        return 2 * values.numel() * weight[0]

    fit.model.train()
    with FlopCounterMode(display=False, custom_mapping={torch.ops.mkldnn._linear_pointwise: of_onednn}) as counter:
        for batch in islice(fit.train_data, batches):
            generated = fit.model.generate(batch)
            fit.trainer.discriminator_step(batch, generated)
            fit.trainer.generator_step(batch, generated)
    return counter.get_total_flops() / (batches * fit.train_data.rows_per_batch)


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
    square = torch.randn(SIDE, SIDE)
    rate = 2 * SIDE**3 / min(timeit.repeat(lambda: square @ square, timer=clock, repeat=PRODUCTS, number=1))
    epoch = timeit.timeit(lambda: fit.trainer.fit(fit.train_data), timer=clock, number=1)
    yardstick = 20e6 * rows / rate
    print(
        f"{torch.get_num_threads()} threads, {rate / 1e9:.0f} GFLOP/s, {rows:,} rows: yardstick {yardstick:.1f} s,",
        end=" ",
    )
    print(f"epoch {epoch:.1f} s: {epoch / yardstick:.2f} of it")
    made = flop_per_row(fit)
    print(f"Of its own products, {made / 1e6:.1f} MFLOP a row, the epoch is {epoch * rate / (made * rows):.2f}")


if __name__ == "__main__":
    main()
