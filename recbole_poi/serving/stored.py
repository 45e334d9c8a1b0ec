"""Users' stored check-ins: those of a saved folder, or those that a store has at this moment."""

from collections.abc import Collection, Mapping

import numpy as np
import torch

from recbole_poi.data.corpus import Corpus
from recbole_poi.data.timelines import expand_ranges
from recbole_poi.store.mirror import Mirror

Columns = dict[str, np.ndarray]
"""Check-ins: `row` says whose each is, and the rest are the timelines' fields."""

_STORE_FIELDS: dict[str, np.dtype] = {
    "poi": np.dtype(np.int64),
    "time": np.dtype(np.float64),
    "utc_offset": np.dtype(np.float32),
}


def user_numbers(corpus: Corpus) -> dict[str, int]:
    """Without the padding and those who were forgotten, whose id is empty."""
    return {user: number for number, user in enumerate(corpus.user_ids) if user}


def with_fields(checkins: Columns, fields: Mapping[str, np.dtype]) -> Columns:
    """With just these, in their types. A missing rating is NaN, and any other missing field 0."""
    return {"row": checkins["row"]} | {
        name: np.full(len(checkins["row"]), checkins.get(name, np.nan if name == "rating" else 0), kind)
        for name, kind in fields.items()
    }


class InFolder:
    def __init__(self, corpus: Corpus) -> None:
        self._offsets, self._numbers = corpus.complete.offsets, user_numbers(corpus)
        self._columns = {name: values.numpy() for name, values in corpus.complete.fields.items()}
        self.fields = {name: values.dtype for name, values in self._columns.items()}
        self.users: Collection[str] = self._numbers
        self.latest, self.calendar = float(self._columns["time"].max()), corpus.calendar
        # A model that was trained on UTC hours must not be served local ones.
        self.keeps_offsets = bool(self._columns["utc_offset"].any())

    def checkins(self, users: list[str]) -> Columns:
        numbers = torch.tensor([self._numbers.get(user, 0) for user in users], dtype=torch.long)
        row, index = (each.numpy() for each in expand_ranges(self._offsets[numbers], self._offsets[numbers + 1]))
        return {"row": row} | {name: values[index] for name, values in self._columns.items()}


class InStore:
    def __init__(self, mirror: Mirror, poi_numbers: np.ndarray, like: InFolder | None) -> None:
        """`poi_numbers` are an index's, by the store's, and end in a 0. `like` is what the model was trained on."""
        self._mirror, self._poi_numbers = mirror, poi_numbers
        self.fields = like.fields if like else _STORE_FIELDS
        self.keeps_offsets = like.keeps_offsets if like else True
        self.users: Collection[str] = mirror.histories

    @property
    def latest(self) -> float:
        return self._mirror.latest

    @property
    def calendar(self) -> bool:
        return self._mirror.calendar

    def checkins(self, users: list[str]) -> Columns:
        lengths, rows = self._mirror.checkins(users)
        row, poi = np.arange(len(users)).repeat(lengths), self._poi_numbers.take(rows["poi"], mode="clip")
        if not poi.all():  # places that came a moment ago, after this index was made
            row, rows, poi = row[poi > 0], rows[poi > 0], poi[poi > 0]
        read = {"time": rows["time"], "utc_offset": rows["utc_offset"] * self.keeps_offsets, "rating": rows["rating"]}
        return with_fields({"row": row, "poi": poi} | read, self.fields)


Stored = InFolder | InStore
