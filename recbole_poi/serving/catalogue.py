"""Every POI of a saved model, those that the filter removed included: by id, by place and by category."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from recbole_poi.data.corpus import Corpus
from recbole_poi.errors import did_you_mean
from recbole_poi.geo import EARTH_RADIUS_KM, haversine_km
from recbole_poi.serving.request import DEFAULT_KM, BadRequest, Options, split_at_commas


class Catalogue:
    def __init__(self, corpus: Corpus) -> None:
        pois = corpus.pois
        self.ids, self.names, self.category_of = (pois[name].to_numpy(object) for name in ("id", "name", "category"))
        self.coordinates = torch.tensor(pois[["latitude", "longitude"]].to_numpy(np.float64)).contiguous()
        self.coordinates[0] = torch.nan
        self.located = bool(self.coordinates.isfinite().all(1).any())
        self.number_of = dict(zip(self.ids[1:], range(1, len(pois)), strict=True))
        self.places = corpus.places(everything=True)
        self.categories = {name: number for number, name in enumerate(corpus.categories) if name}
        self._latitudes, self._by_latitude = self.coordinates[:, 0].nan_to_num(torch.inf).sort()

    def __len__(self) -> int:
        return len(self.ids)

    def numbers(self, ids: Iterable[str]) -> np.ndarray:
        """0 for an id that isn't here."""
        return np.array([self.number_of.get(poi, 0) for poi in ids], dtype=np.int64)

    def columns(self, pois: np.ndarray) -> dict[str, np.ndarray]:
        latitude, longitude = self.coordinates.numpy()[pois].T
        return {
            "name": self.names[pois],
            "category": self.category_of[pois],
            "latitude": latitude,
            "longitude": longitude,
        }

    def split_lists(self, options: Mapping[str, Any]) -> dict[str, list[str] | None]:
        """The options that are lists, as a flag or a URL may write them."""
        known = {"category": self.categories, "candidates": self.number_of, "exclude": self.number_of}
        return {name: split_at_commas(options[name], known[name]) for name in known}

    def allowed(self, options: Options) -> Tensor | None:
        """[POIs]: which pass every filter of the request. None if it has none."""
        masks = []
        if options.near is not None:
            masks.append(self._around(options.near, options.within_km or DEFAULT_KM))
        if options.category is not None:
            wanted = torch.zeros(self.places.n_categories, dtype=torch.bool)
            wanted[[number for name in set(options.category) for number in self._category_numbers(name)]] = True
            masks.append(wanted[self.places.category])
        if options.candidates is not None:
            masks.append(self._only(torch.from_numpy(self.numbers(options.candidates))))
        if options.exclude:
            masks.append(~self._only(torch.from_numpy(self.numbers(options.exclude))))
        return torch.stack(masks).all(0) if masks else None

    def _only(self, pois: Tensor) -> Tensor:
        return torch.zeros(len(self), dtype=torch.bool).index_fill_(0, pois, True)

    def _around(self, point: tuple[float, float], km: float) -> Tensor:
        if not self.located:
            raise BadRequest("near", "this model's POIs have no coordinates.")
        centre = torch.tensor(point, dtype=torch.float64)
        # Only a band of latitudes can be near, which spares a large catalogue most of the trigonometry.
        degrees = min(math.degrees(km / EARTH_RADIUS_KM), 180) + 1e-9
        band = torch.tensor([point[0] - degrees, point[0] + degrees], dtype=torch.float64)
        pois = self._by_latitude[slice(*torch.searchsorted(self._latitudes, band).tolist())]
        return self._only(pois[haversine_km(self.coordinates[pois], centre) <= km])

    def _category_numbers(self, name: str) -> list[int]:
        if name in self.categories:
            return [self.categories[name]]
        if numbers := [number for known, number in self.categories.items() if known.casefold() == name.casefold()]:
            return numbers
        if not self.categories:
            raise BadRequest("category", "this model's POIs have no categories.")
        shown = name[:80]
        raise BadRequest("category", f"no POI has the category {shown!r}.{did_you_mean(shown, self.categories)}")
