"""The list for somebody without a history: what is popular near them, at that hour."""

import torch
from torch import Tensor

from recbole_poi.data.dataset import POIDataset
from recbole_poi.data.timelines import DAY, HOUR, pair_keys, split_keys
from recbole_poi.evaluation.ranking import best_of_rows
from recbole_poi.geo import haversine_km
from recbole_poi.privacy import MIN_VISITORS

_ANY_HOUR = 0.1  # what a visitor at another hour counts for
_HALF_AT_KM = 0.5


class Popularity:
    def __init__(self, trained_on: POIDataset, coordinates: Tensor, shown: Tensor) -> None:
        self._timelines, self._coordinates, self._shown = trained_on.timelines, coordinates, shown
        self._visitors = torch.nn.functional.pad(trained_on.visitors, (0, len(shown) - trained_on.item_num))
        self._by_hour: dict[int, Tensor] = {}

    def top_k(
        self, k: int, clock: float | None, near: tuple[float, float] | None, allowed: Tensor | None
    ) -> tuple[Tensor, Tensor, list[str]]:
        """POIs, 0 where there are too few; their scores; and reasons. `clock` is in local seconds."""
        at_hour = torch.zeros_like(self._visitors) if clock is None else self._at_hour(int(clock % DAY // HOUR))
        eligible = (self._shown if allowed is None else self._shown & allowed).nonzero()[:, 0]
        # With one more visitor each, places that have none still go by distance.
        popularity = at_hour[eligible] + _ANY_HOUR * (self._visitors[eligible].double() + 1)
        if near is not None:
            popularity /= 1 + haversine_km(self._coordinates[eligible], popularity.new_tensor(near)) / _HALF_AT_KM
        scores = torch.full((1, len(self._shown)), -torch.inf, dtype=torch.float64)
        scores[0, eligible] = popularity
        (pois,), (best,) = best_of_rows(scores, k)
        return pois, best, ["popular at this hour" * bool(count) for count in at_hour[pois]]

    def _at_hour(self, hour: int) -> Tensor:
        """[POIs]: distinct visitors in that hour, the one before and the one after; 0 where they are too few."""
        if hour not in self._by_hour:
            timelines = self._timelines
            hours = (timelines.time + 60 * timelines.fields["utc_offset"]) // HOUR
            then = (hours - hour + 1) % 24 <= 2
            pois = split_keys(pair_keys(timelines.user[then], timelines.poi[then]).unique())[1]
            visitors = pois.bincount(minlength=len(self._shown)).int()
            self._by_hour[hour] = visitors * (visitors >= MIN_VISITORS)
        return self._by_hour[hour]
