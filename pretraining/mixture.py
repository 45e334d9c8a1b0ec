"""What the weights learn from: queries from each set's training part, whole and in altered copies."""

import random
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
import torch
from recbole.utils import init_seed
from torch import Tensor

from pretraining.sets import SETS
from recbole_poi import Config, create_dataset
from recbole_poi.core.times import DAY, HOUR
from recbole_poi.data.dataset import POIDataset
from recbole_poi.data.timelines import Timelines, pair_keys
from recbole_poi.geo import haversine_km
from recbole_poi.models.habitrank import HabitRank
from recbole_poi.models.habitrank.training import TrainingBatch, TrainingPairs

BATCH_SIZE = 32  # a step takes several batches, so that it mixes sets
COPIES, QUERIES_PER_COPY, QUERIES_OF_THE_WHOLE = 50, 640, 8_000
_FILTERS = [(1, 0), (1, 0), (1, 10), (4, 0), (8, 0)]  # a POI's fewest users and fewest check-ins


class Lessons(NamedTuple):
    """For each of the two networks."""

    usual: list[TrainingBatch]
    near: list[TrainingBatch]


def lessons_of(name: str, number: int, data_path: Path) -> Lessons:
    """From one copy of a set. Copy 0 is the set as it is."""
    init_seed(crc32(f"{name} {number}".encode()), reproducibility=True)
    limits = random.choice(_FILTERS) if number else _FILTERS[0]
    dataset = _training_part(name, data_path, *limits)
    dataset = _altered(dataset) if number else dataset
    n_queries = QUERIES_PER_COPY if number else QUERIES_OF_THE_WHOLE
    model = HabitRank(dataset.config, dataset)
    usual = model.training_batches(dataset, n_queries)
    return Lessons(usual, model.training_batches(dataset, n_queries // 3, near=True))


@lru_cache(len(_FILTERS))
def _training_part(name: str, data_path: Path, min_poi_users: int, min_poi_checkins: int) -> POIDataset:
    properties = {
        "data_path": str(data_path),
        "split": SETS[name].split,
        "min_poi_users": min_poi_users,
        "item_inter_num_interval": f"[{min_poi_checkins},inf)",
        "min_user_checkins": 3,
        "train_batch_size": BATCH_SIZE,
        "use_gpu": False,
    }
    return create_dataset(Config("HabitRank", name, config_dict=properties)).build()[0]


def _altered(dataset: POIDataset) -> POIDataset:
    """Five sources are too few to show how cities and services differ, so each copy is changed at random."""
    timelines, places = dataset.timelines, dataset.places
    for chance, kept in _THINNINGS:
        if random.random() < chance:
            timelines = timelines.select(kept(timelines))
    if places.coordinates is not None and random.random() < 0.2:
        timelines = timelines.select(_short_hops(timelines, places.coordinates))
    if places.coordinates is not None and random.random() < 0.3:
        places = replace(places, coordinates=_shrunk(places.coordinates, random.uniform(1.5, 5)))
    if random.random() < 0.15:
        timelines = _slowed(timelines, random.choice([8, 15]))
    if random.random() < 0.1:
        local, offset = timelines.time + 60 * timelines.fields["utc_offset"], timelines.fields["utc_offset"]
        dates = {"time": (local / DAY).floor() * DAY, "utc_offset": torch.zeros_like(offset)}
        timelines = Timelines(timelines.offsets, timelines.fields | dates)
    elif random.random() < 0.1:
        timelines = _without_times(timelines)
    if random.random() < 0.15:
        places = replace(places, category=torch.zeros_like(places.category), n_categories=1)
    altered = dataset.part(timelines)
    altered.places = replace(places, coordinates=None) if random.random() < 0.08 else places
    altered.friendships = dataset.friendships[: 0 if random.random() < 0.3 else None]
    return altered


def _slowed(timelines: Timelines, factor: int) -> Timelines:
    """Days lie further apart. A factor of 1 more than a multiple of 7 keeps their weekdays."""
    day = ((timelines.time + 60 * timelines.fields["utc_offset"] - 4 * HOUR) / DAY).floor()
    time = timelines.time + (factor - 1) * DAY * (day - day.max() if len(day) else day)
    return Timelines(timelines.offsets, timelines.fields | {"time": time})


def _shrunk(coordinates: Tensor, factor: float) -> Tensor:
    """A denser city, whose people go less far."""
    middle = coordinates.median(dim=0).values
    return middle + (coordinates - middle) / factor


def _short_hops(timelines: Timelines, coordinates: Tensor) -> Tensor:
    """Mostly check-ins that lie near the one before or after."""
    km = haversine_km(coordinates[timelines.poi], coordinates[timelines.poi.roll(1)])
    is_short = km < random.choice([0.5, 1, 3])
    return is_short | is_short.roll(-1) | (torch.rand(len(timelines)) < 0.2)


def _without_times(timelines: Timelines) -> Timelines:
    """As a split of (user, POI) pairs is read: in no order, but with a pair's visits side by side."""
    pairs, pair = pair_keys(timelines.user, timelines.poi).unique(return_inverse=True)
    order = pair_keys(timelines.user, torch.randperm(len(pairs))[pair]).argsort()
    blank = {name: torch.zeros_like(timelines.fields[name]) for name in ("time", "utc_offset")}
    return Timelines(timelines.offsets, {name: values[order] for name, values in timelines.fields.items()} | blank)


def _few_users(timelines: Timelines) -> Tensor:
    present = (timelines.lengths > 0).nonzero()[:, 0]
    return torch.isin(timelines.user, present[torch.randperm(len(present))[: random.choice([4, 15, 50, 150, 400])]])


def _few_checkins(timelines: Timelines) -> Tensor:
    return torch.rand(len(timelines)) < random.uniform(0.1, 0.6)


def _short_timelines(timelines: Timelines) -> Tensor:
    return timelines.position < torch.randint(3, random.choice([10, 30, 60]), timelines.lengths.shape)[timelines.user]


def _one_stay(timelines: Timelines) -> Tensor:
    """The days around one of each user's check-ins, as of a tourist, or on a young service."""
    middle = timelines.offsets[:-1] + (torch.rand(len(timelines.lengths)) * timelines.lengths).long()
    days = random.choice([10, 30, 100]) * torch.rand(len(middle))
    return (timelines.time - timelines.time[middle[timelines.user]]).abs() <= DAY * days[timelines.user]


def _sights(timelines: Timelines) -> Tensor:
    """Well-known places draw even more of the check-ins."""
    visitors = timelines.poi[timelines.first_visits].bincount()[timelines.poi]
    return torch.rand(len(timelines)) < (visitors / random.choice([10, 30, 100])).sqrt()


def _few_revisits(timelines: Timelines) -> Tensor:
    """As on a service where people collect places."""
    first = np.unique(pair_keys(timelines.user, timelines.poi).numpy(), return_index=True)[1]
    return (torch.rand(len(timelines)) < random.uniform(0.1, 0.7) ** 2).index_fill_(0, torch.from_numpy(first), True)


def _outings(timelines: Timelines) -> Tensor:
    """Mostly check-ins that come in quick succession."""
    soon = (timelines.time - timelines.time.roll(1) < 3 * HOUR) & (timelines.position > 0)
    return soon | soon.roll(-1) | (torch.rand(len(timelines)) < 0.15)


def _no_stays(timelines: Timelines) -> Tensor:
    """As in files that merge consecutive check-ins at one place."""
    return (timelines.position == 0) | (timelines.poi != timelines.poi.roll(1))


_THINNINGS = [
    (0.2, _few_users),
    (0.2, _sights),
    (0.15, _few_checkins),
    (0.15, _one_stay),
    (0.25, _outings),
    (0.3, _few_revisits),
    (0.2, _short_timelines),
    (0.3, _no_stays),
]


class Mixed(Sequence[TrainingBatch]):
    """In random order, and joined into larger ones as they are read, so that no second copy is held."""

    def __init__(self, batches: list[TrainingBatch], together: int) -> None:
        self.n_queries = sum(len(batch.weight) for batch in batches)
        self._groups = [[batches[index] for index in some] for some in torch.randperm(len(batches)).split(together)]

    def __len__(self) -> int:
        return len(self._groups)

    def __getitem__(self, index: Any) -> Any:
        groups = self._groups[index]
        return list(map(_joined, groups)) if isinstance(index, slice) else _joined(groups)


def _joined(batches: list[TrainingBatch]) -> TrainingBatch:
    firsts = [0, *accumulate(len(batch.weight) for batch in batches[:-1])]

    def joined(parts: Sequence[TrainingPairs]) -> TrainingPairs:
        renumbered = (pairs._replace(query=pairs.query + first) for pairs, first in zip(parts, firsts, strict=True))
        return TrainingPairs(*map(torch.cat, zip(*renumbered, strict=True)))

    untimed, timed, visited, is_ahead, weights = zip(*batches, strict=True)
    weight = torch.cat([each / each.mean() for each in weights])
    return TrainingBatch(joined(untimed), joined(timed), torch.cat(visited), torch.cat(is_ahead), weight)
