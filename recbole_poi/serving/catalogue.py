"""Every POI of a saved model, those that the filter removed included: by id, by place and by category."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from recbole_poi.data.corpus import Corpus
from recbole_poi.errors import did_you_mean
from recbole_poi.geo import EARTH_RADIUS_KM, haversine_km
from recbole_poi.serving.request import DEFAULT_KM, BadRequest, Options, split_at_commas
from recbole_poi.text import category_pattern

_WORD = r"[^\s,;|]+"
_REMEMBERED = 64  # categories asked for


class Categories:
    """The single categories in the POIs' texts, of which each may list several."""

    def __init__(self, texts: list[str]) -> None:
        self._texts = [text.casefold() for text in texts]
        self._with_word = defaultdict(list)
        for number, text in enumerate(self._texts):
            for word in set(re.findall(_WORD, text)):
                self._with_word[word].append(number)
        parts = Counter(part.strip() for text in texts for part in re.split("[,;|]", text))
        # Where no part recurs, a comma is more likely a name's own, as in "Arts, Crafts".
        self._names = sorted(filter(None, parts if max(parts.values()) > 1 else texts))
        self._matching = lru_cache(_REMEMBERED)(self._search)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __contains__(self, name: object) -> bool:
        return bool(self._matching(str(name)))

    def numbers(self, name: str) -> list[int]:
        """Of the texts that list it, in any case."""
        if numbers := self._matching(name):
            return numbers
        if not self._names:
            raise BadRequest("category", "this model's POIs have no categories.")
        raise BadRequest("category", f"no POI has the category {name[:80]!r}.{did_you_mean(name[:80], self._names)}")

    def _search(self, name: str) -> list[int]:
        rarest = min(
            (self._with_word.get(word, []) for word in re.findall(_WORD, name.casefold())), key=len, default=[]
        )
        pattern = category_pattern([name] if rarest else [])
        return [number for number in rarest if pattern.search(self._texts[number])]


class Catalogue:
    def __init__(self, corpus: Corpus) -> None:
        pois = corpus.pois
        self.ids, self.names, self.category_of = (pois[name].to_numpy(object) for name in ("id", "name", "category"))
        self.coordinates = torch.tensor(pois[["latitude", "longitude"]].to_numpy(np.float64)).contiguous()
        self.coordinates[0] = torch.nan
        self.located = bool(self.coordinates.isfinite().all(1).any())
        self.number_of = dict(zip(self.ids[1:], range(1, len(pois)), strict=True))
        self.places = corpus.places(everything=True)
        self.categories = Categories(corpus.categories)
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
        known: dict[str, Any] = {"category": self.categories, "candidates": self.number_of, "exclude": self.number_of}
        return {name: split_at_commas(options[name], known[name]) for name in known}

    def allowed(self, options: Options) -> Tensor | None:
        """[POIs]: which pass every filter of the request. None if it has none."""
        masks = []
        if options.near is not None:
            masks.append(self._around(options.near, options.within_km or DEFAULT_KM))
        if options.category is not None:
            wanted = torch.zeros(self.places.n_categories, dtype=torch.bool)
            wanted[[number for name in set(options.category) for number in self.categories.numbers(name)]] = True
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
