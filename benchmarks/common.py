"""What the benchmarks share. Times are CPU seconds on one thread, so that other work on the machine matters less."""

import os
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, TypeVar

os.environ.setdefault("OMP_NUM_THREADS", "1")
T = TypeVar("T")


def seconds(work: Callable[[], Any], repeats: int = 1) -> float:
    """The least CPU time of so many runs."""
    times = []
    for _ in range(repeats):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return min(times)


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6 / 1.024)


def in_new_process(work: Callable[..., T], *arguments: Any) -> T:
    """So that one measurement's peak memory isn't another's."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def simulate(data_path: Path, name: str, users: int, pois: int) -> None:
    """A simulated city of about 60 check-ins a user, as atomic files."""
    from recbole_poi.sources.atomic import write_atomic
    from recbole_poi.sources.manifest import Manifest
    from recbole_poi.sources.public.demo import simulate_city

    write_atomic(simulate_city(users, pois=pois), data_path / name, Manifest(source="benchmark", simulated=True))


def set_up(model: str, dataset: str, data_path: Path, **properties: Any) -> Any:
    """An untrained model with its trainer and loaders."""
    from recbole_poi import Config
    from recbole_poi.experiments.fitting import Fit

    usual = {"data_path": data_path, "use_gpu": False, "split": "user", "seed": 1, "epochs": 1}
    return Fit(Config(model, dataset, config_dict=usual | properties))


def write_world(folder: Path) -> None:
    """A simulated city with Gowalla's long tail: most POIs have one check-in, and over 100k have ten visitors."""
    import numpy as np
    import pandas as pd

    from recbole_poi.sources.atomic import CheckinData, write_atomic
    from recbole_poi.sources.manifest import Manifest
    from recbole_poi.sources.public.demo import simulate_city

    city, random = simulate_city(107_000, pois=115_000), np.random.default_rng(0)
    poi, known = city.checkins["poi"].cat.codes.to_numpy(np.int64), len(city.pois)
    fate = random.random(len(poi))
    poi = np.where(fate < 0.25, (poi + random.integers(-50, 50, len(poi))) % known, poi)
    rare = fate > 0.815
    tail = city.pois.iloc[poi[rare]].assign(poi=[f"rare{number}" for number in range(rare.sum())])
    pois = pd.concat([city.pois, tail], ignore_index=True)
    poi[rare] = np.arange(known, len(pois))
    checkins = city.checkins.assign(poi=pd.Categorical.from_codes(poi, pois["poi"]))
    print(f"simulated {len(checkins):,} check-ins at {len(pois):,} POIs", flush=True)
    write_atomic(CheckinData(checkins, pois, city.friends), folder, Manifest(source="benchmark", simulated=True))
