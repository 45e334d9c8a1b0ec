"""A run where one user has 200,000 check-ins, over one where the same rows are spread among many. Simulated.

python benchmarks/skew.py [MODEL...] [--PROPERTY=VALUE]...
"""

import argparse
import tempfile
from pathlib import Path

from common import seconds

from recbole_poi.cli.properties import parse_properties

HEAVY, OTHERS, POIS = 200_000, 300, 5_000
ONE_EPOCH = ("BPR", "MTPR", "SGANet", "SAE-NAD", "SSANet", "WRMF")


def write_both(data_path: Path) -> None:
    import numpy as np

    from recbole_poi.sources.atomic import CheckinData, write_atomic
    from recbole_poi.sources.manifest import Manifest
    from recbole_poi.sources.public.demo import simulate_city

    city = simulate_city(OTHERS + HEAVY // 55, pois=POIS)
    rows = city.checkins.astype({"user": str})
    others = rows["user"].isin(rows["user"].unique()[:OTHERS])
    rows, others = (each[others | (np.cumsum(~others) <= HEAVY)] for each in (rows, others))
    heavy = rows.assign(user=rows["user"].where(others, "heavy"))
    for name, checkins in (("spread", rows), ("heavy", heavy)):
        write_atomic(CheckinData(checkins, city.pois), data_path / name, Manifest(source="benchmark", simulated=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["OwnVisits", "BPR", "MTPR", "SGANet", "HabitRank"])
    arguments, rest = parser.parse_known_args()
    import recbole_poi

    with tempfile.TemporaryDirectory() as scratch:
        write_both(root := Path(scratch))
        usual = {"data_path": root, "split": "user", "repeat_seconds": 0, "report": False, "use_gpu": False}
        for model in arguments.models:
            options = usual | ({"epochs": 1} if model in ONE_EPOCH else {}) | parse_properties(rest)

            def run(name: str, model: str = model, options: dict = options) -> None:
                recbole_poi.run(model, name, output=root / f"{model}-{name}", counting_models=False, **options)

            run("demo")  # for the imports and the compiled code
            spread, heavy = (seconds(lambda name=name: run(name)) for name in ("spread", "heavy"))
            print(f"{model}: spread {spread:.1f} s, one user {heavy:.1f} s: {heavy / spread:.2f}x", flush=True)


if __name__ == "__main__":
    main()
