"""The list for somebody without a history: what is popular near them, at that hour."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from recbole_poi.data.dataset import POIDataset
from recbole_poi.data.timelines import DAY, HOUR
from recbole_poi.evaluation.ranking import best_of_rows
from recbole_poi.geo import haversine_km
from recbole_poi.privacy import MIN_VISITORS

_ANY_HOUR = 0.1  # what a visitor at another hour counts for
_HALF_AT_KM = 0.5


class Popularity:
    def __init__(self, counted: POIDataset) -> None:
        self._timelines, self._visitors = counted.timelines, np.append(counted.visitors.numpy(), 0)
        # Row 0 of `by_hour` is for all places with too few visitors.
        self._row = np.cumsum(self._visitors >= MIN_VISITORS) * (self._visitors >= MIN_VISITORS)

    @cached_property
    def by_hour(self) -> np.ndarray:
        """[24, rows]: distinct visitors in that hour, the one before and the one after; 0 where they are too few."""
        timelines, size = self._timelines, self._row.max() + 1
        # A key for each check-in, of its user, its place's row and its hour. Built in place, to spare memory.
        keys = (np.arange(len(timelines.lengths)) * size).repeat(timelines.lengths.numpy())
        keys += self._row[timelines.poi.numpy()]
        keys *= 24
        keys += ((timelines.time + 60 * timelines.fields["utc_offset"]).numpy() / HOUR % 24).astype(np.int8) % 24
        keys.sort()
        hour, keys = (keys % 24).astype(np.int32), keys // 24
        first = np.flatnonzero(np.diff(keys, prepend=-1))
        hours, rows = np.bitwise_or.reduceat(1 << hour, first), keys[first] % size  # a bit for each of a pair's hours
        around = [sum(1 << (middle + step) % 24 for step in (-1, 0, 1)) for middle in range(24)]
        visitors = np.array([np.bincount(rows[hours & bits > 0], minlength=size) for bits in around], np.int32)
        visitors[:, 0] = 0
        return visitors * (visitors >= MIN_VISITORS)

    def at_hour(self, pois: np.ndarray, clock: float | None) -> np.ndarray:
        """`clock` is in local seconds."""
        if clock is None:
            return np.zeros(pois.shape, int)
        return self.by_hour[int(clock % DAY // HOUR), self._row.take(pois, mode="clip")]

    def top_k(
        self, k: int, eligible: Tensor, clock: float | None, near: tuple[float, float] | None, coordinates: Tensor
    ) -> tuple[Tensor, Tensor]:
        """POIs, 0 where there are too few, and their scores."""
        pois = np.flatnonzero(eligible.numpy())
        # With one more visitor each, places that have none still go by distance.
        scores = torch.from_numpy(self.at_hour(pois, clock) + _ANY_HOUR * (self._visitors.take(pois, mode="clip") + 1))
        if near is not None:
            scores /= 1 + haversine_km(coordinates[pois], scores.new_tensor(near)) / _HALF_AT_KM
        return best_of(pois, scores, k)


def best_of(pois: np.ndarray, scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The top k of ascending `pois`, as `best_of_rows` gives them."""
    (places,), (best,) = best_of_rows(torch.cat([scores.new_full((1,), -torch.inf), scores])[None], k)
    return torch.from_numpy(np.append(0, pois))[places], best
