"""The table of places, and distances between them."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from recbole_poi.core.columns import Put, put, with_room
from recbole_poi.core.ids import IdMap

_DEGREE = np.pi / 180
EARTH_RADIUS_KM = 6371.0088
LABELLED = ("category", "visibility", "opening_hours", "zone", "tags")
MOST_LOOSE = 10_000  # changed places that a search by position keeps apart, before it sorts all anew


def as_tag(text: str) -> str:
    """The one spelling of a tag: `Price : 2` is `price:2`."""
    return ":".join(" ".join(part.split()) for part in text.casefold().split(":"))


def split_tags(text: str) -> list[str]:
    return text.split(",") if text else []


def joined_tags(tags: Iterable[str]) -> str:
    """A place's tags as one text. No tag holds a comma."""
    return ",".join(sorted(set(tags) - {""}))


@dataclass(frozen=True)
class Labels:
    """A column with few distinct texts. Code 0 is the empty one."""

    codes: np.ndarray
    texts: list[str]

    @classmethod
    def of(cls, values: Collection[str], first: Iterable[str] = ("",)) -> "Labels":
        """The `first` texts keep their positions as codes, and the others follow in order."""
        texts = list(dict.fromkeys([*first, *sorted(set(values))]))
        code_of = {text: code for code, text in enumerate(texts)}
        return cls(np.fromiter(map(code_of.__getitem__, values), _kind_of_codes(texts), len(values)), texts)

    def __getitem__(self, rows: Any) -> np.ndarray:
        return self._as_array[self.codes[rows]]

    @cached_property
    def _as_array(self) -> np.ndarray:
        return np.array(self.texts, object)

    def where(self, holds: Callable[[str], object]) -> np.ndarray:
        """By row. Each distinct text is asked about once."""
        return np.array([bool(holds(text)) for text in self.texts])[self.codes]

    def numbered_after(self, first: Iterable[str]) -> "Labels":
        """The same column, coded as `of` would code it."""
        in_use = np.bincount(self.codes, minlength=len(self.texts)) > 0
        recoded = Labels.of(np.where(in_use, self._as_array, "").tolist(), first)
        return Labels(recoded.codes.astype(np.int32)[self.codes], recoded.texts)

    def take(self, rows: np.ndarray) -> "Labels":
        """Of fewer rows than there are texts, it keeps only the texts in use, under other codes."""
        return Labels.of(self[rows].tolist()) if len(rows) < len(self.texts) else Labels(self.codes[rows], self.texts)

    def updated(self, rows: np.ndarray, values: np.ndarray) -> "Labels":
        """New texts take the next codes."""
        texts, as_array, code_of = self.texts, self._as_array, self._code_of
        if new := sorted(value for value in set(values) if value not in code_of):
            codes = np.arange(len(texts), len(texts) + len(new))
            code_of = code_of | dict(zip(new, codes.tolist(), strict=True))
            texts, as_array = texts + new, put(as_array, codes, np.array(new, object))
        codes = self.codes.astype(np.promote_types(self.codes.dtype, _kind_of_codes(texts)), copy=False)
        later = Labels(put(codes, rows, np.fromiter(map(code_of.__getitem__, values), codes.dtype, len(rows))), texts)
        vars(later).update(_as_array=as_array, _code_of=code_of)
        return later

    @cached_property
    def _code_of(self) -> dict[str, int]:
        return {text: code for code, text in enumerate(self.texts)}


@dataclass(frozen=True)
class Places:
    """One row for each place, by its number. What is unknown is empty, or NaN."""

    ids: IdMap
    coordinates: np.ndarray  # [places, 2]: latitude and longitude
    estimates: np.ndarray  # the coordinates as models see them, with an estimate where a visited place has none
    name: np.ndarray
    closed: np.ndarray
    category: Labels
    visibility: Labels
    opening_hours: Labels
    zone: Labels  # a store keeps its places' time zones
    tags: Labels  # for `split_tags`
    added: np.ndarray  # UTC seconds, where a place is known to have been new then

    @classmethod
    def of(cls, columns: Any) -> "Places":
        """From a DataFrame or a dict of lists, with any of the columns that `columns()` gives, and `added`."""
        size = len(columns[next(iter(columns))])

        def texts(name: str) -> list[str]:
            return _as_list(columns[name]) if name in columns else [""] * size

        def spots(prefix: str) -> np.ndarray:
            axes = (columns.get(prefix + axis, [None] * size) for axis in ("latitude", "longitude"))
            return np.column_stack([np.asarray(values, float) for values in axes])

        coordinates = spots("")
        return cls(
            ids=IdMap(texts("id")),
            coordinates=coordinates,
            estimates=spots("estimated_") if "estimated_latitude" in columns else coordinates,
            name=np.array(texts("name"), object),
            closed=np.array([value in (True, "true") for value in texts("closed")], bool),  # files spell it out
            added=np.asarray(columns["added"], float) if "added" in columns else np.full(size, np.nan),
            **{name: Labels.of(texts(name)) for name in LABELLED},
        )

    def columns(self) -> dict[str, np.ndarray]:
        """As files have them."""
        columns = {"id": self.ids.ids, "latitude": self.coordinates[:, 0], "longitude": self.coordinates[:, 1]}
        if self.estimates is not self.coordinates:
            columns |= {"estimated_latitude": self.estimates[:, 0], "estimated_longitude": self.estimates[:, 1]}
        columns |= {"name": self.name, "closed": np.where(self.closed, "true", "").astype(object)}
        return columns | {name: getattr(self, name)[:] for name in LABELLED}

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def located(self) -> np.ndarray:
        """By place: whether it has coordinates of its own."""
        return np.isfinite(self.coordinates).all(axis=1)

    @property
    def has_names(self) -> bool:
        return self._n_named > 0

    @cached_property
    def _n_named(self) -> int:
        return int(np.count_nonzero(self.name))

    def described(self, pois: np.ndarray) -> dict[str, np.ndarray]:
        """What a list shows of these."""
        latitude, longitude = self.coordinates.take(pois, axis=0).T
        return {"name": self.name[pois], "category": self.category[pois], "latitude": latitude, "longitude": longitude}

    def take(self, numbers: np.ndarray) -> "Places":
        """Only these, numbered in this order. Their labels may have other codes."""
        return self._taken(self.ids.take(numbers), lambda column: column[numbers], lambda each: each.take(numbers))

    def renumbered(self, numbers: np.ndarray) -> "Places":
        """As `take`, for most of them, and ready to follow changes. Only the categories in use have a code."""

        def rows(column: np.ndarray) -> np.ndarray:
            return with_room(column[numbers])

        def labels(all_of_them: Labels) -> Labels:
            taken = Labels(all_of_them.codes[numbers], all_of_them.texts)
            taken = taken.numbered_after([""]) if all_of_them is self.category else taken
            return Labels(with_room(taken.codes), taken.texts)

        places = self._taken(self.ids.renumbered(numbers), rows, labels)
        vars(places).update(located=rows(self.located), _n_named=np.count_nonzero(places.name))
        return places

    def _taken(
        self, ids: IdMap, rows: Callable[[np.ndarray], np.ndarray], labels: Callable[[Labels], Labels]
    ) -> "Places":
        coordinates = rows(self.coordinates)
        return Places(
            ids=ids,
            coordinates=coordinates,
            estimates=coordinates if self.estimates is self.coordinates else rows(self.estimates),
            name=rows(self.name),
            closed=rows(self.closed),
            added=rows(self.added),
            **{name: labels(getattr(self, name)) for name in LABELLED},
        )

    def updated(self, numbers: np.ndarray, changed: "Places", put: Put) -> "Places":
        """With the `changed` places at these numbers, which may be new ones. It keeps no estimates."""
        return self._with(self.ids.updated(numbers, changed.ids.ids, put), numbers, changed, put)

    def following(self, source: "Places", changed: np.ndarray) -> tuple["Places", np.ndarray]:
        """`source` is a later version of what these are `renumbered` from. Also gives the changed places' numbers."""
        ids = self.ids.following(source.ids, changed)
        assert ids.position is not None
        changed = changed[ids.position[changed] > 0]
        numbers = ids.position[changed].astype(np.int64)
        return self._with(ids, numbers, source.take(changed), put), numbers

    def _with(self, ids: IdMap, numbers: np.ndarray, changed: "Places", put: Put) -> "Places":
        n_named = self._n_named + changed._n_named - np.count_nonzero(self.name[numbers[numbers < len(self)]])
        located = put(self.located, numbers, changed.located)
        coordinates = put(self.coordinates, numbers, changed.coordinates)
        later = Places(
            ids=ids,
            coordinates=coordinates,
            estimates=coordinates,
            name=put(self.name, numbers, changed.name),
            closed=put(self.closed, numbers, changed.closed),
            added=put(self.added, numbers, changed.added),
            **{name: getattr(self, name).updated(numbers, getattr(changed, name)[:]) for name in LABELLED},
        )
        vars(later).update(located=located, _n_named=n_named)
        return later


def _kind_of_codes(texts: list[str]) -> np.dtype:
    """The smallest, since most columns have a handful of texts."""
    return np.min_scalar_type(-len(texts))


def _as_list(values: Any) -> list[Any]:
    return values.tolist() if hasattr(values, "tolist") else list(values)


def haversine_km(a: Any, b: Any, library: Any = np) -> Any:
    """Great-circle distance between [..., 2] latitudes and longitudes, which broadcast. `library` may be torch."""
    north = library.sin((a[..., 0] - b[..., 0]) * (_DEGREE / 2)) ** 2
    east = library.sin((a[..., 1] - b[..., 1]) * (_DEGREE / 2)) ** 2
    spread = library.cos(a[..., 0] * _DEGREE) * library.cos(b[..., 0] * _DEGREE)
    return 2 * EARTH_RADIUS_KM * library.arcsin(library.sqrt(north + spread * east).clip(max=1))


def cartesian_km(coordinates: Any, library: Any = np) -> Any:
    """Points in space [..., 3]. Within a region, straight lines between them are as good as arcs."""
    radians = library.deg2rad(coordinates)
    sine, cosine = library.sin(radians), library.cos(radians)
    unit = [cosine[..., 0] * cosine[..., 1], cosine[..., 0] * sine[..., 1], sine[..., 0]]
    return EARTH_RADIUS_KM * library.stack(unit, -1)
