"""An ordinary run on one set, with weights that never saw its source."""

from pathlib import Path

import recbole_poi
from pretraining.sets import SETS
from pretraining.weights import weights_without
from recbole_poi.reporting.console import print_results


def measure(name: str, work: Path, skip_test: bool) -> None:
    results = recbole_poi.run(
        ["HabitRank-Pretrained", "HabitRank-Finetuned"],
        name,
        data_path=work / "data",
        output=work / (f"{name}-valid" if skip_test else name),
        pretrained_weights=str(weights_without(SETS[name].source, work)),
        split="user",
        seeds=1,
        skip_test=skip_test,
        report=False,
        **SETS[name].properties,
    )
    print_results(results)
