"""Make HabitRank's pretrained weights, and measure them with one source left out at a time.

    python -m pretraining weights RAW [--without=SOURCE]...
    python -m pretraining measure RAW [--only=SET]... [--skip_test]

docs/pretrained.md says what RAW holds. `weights` without a source replaces the shipped file.
"""

import argparse
from pathlib import Path

import pandas as pd
import torch

from pretraining.measure import measure
from pretraining.sets import SETS, SOURCES, convert_all
from pretraining.weights import pretrain, weights_without
from recbole_poi.core.files import whole_file
from recbole_poi.habitrank.network import SHIPPED


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("step", choices=["weights", "measure"])
    parser.add_argument("raw", type=Path, help="the folder of the public files")
    parser.add_argument("--work", type=Path, default=Path("runs/pretraining"), help="for atomic files and runs")
    parser.add_argument("--without", choices=SOURCES, action="append", help="make the weights that lack this source")
    parser.add_argument("--only", choices=SETS, action="append", help="measure on this set")
    parser.add_argument("--skip_test", action="store_true", help="measure on the validation parts alone")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    convert_all(arguments.raw, arguments.work / "data")
    if arguments.step == "measure":
        weights = {name: weights_without(SETS[name].source, arguments.work) for name in arguments.only or SETS}
        table = pd.concat([measure(name, file, arguments.work, arguments.skip_test) for name, file in weights.items()])
        print(table.round(4).to_string(na_rep=""))
        print(table["ratio"].groupby("model").mean().round(3).to_string())
    elif arguments.without:
        for source in arguments.without:
            weights_without(source, arguments.work)
    else:
        with whole_file(SHIPPED) as draft:
            draft.write_bytes(pretrain(list(SETS), arguments.work / "data"))


if __name__ == "__main__":
    main()
