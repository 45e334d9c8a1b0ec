"""A dataset after the protocol's ordering, filter and split. Prepared once, and shared by every model of a run."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from recbole_poi.core.places import Places
from recbole_poi.core.privacy import HOMES, PrivacyRule
from recbole_poi.core.tasks import FitOn
from recbole_poi.data.timelines import Timelines


@dataclass(frozen=True)
class PlaceTensors:
    """A torch model's view of `Places`: what is known of POIs before anybody visits them. Row 0 is padding."""

    coordinates: Tensor | None  # [N, 2], latitude and longitude; the padding row holds the first POI's
    category: Tensor  # [N], numbered from 1; 0 where unknown
    n_categories: int  # with the 0
    private: Tensor  # [N]

    @classmethod
    def of(
        cls, places: Places, categories: list[str], private: np.ndarray, needs_all_coordinates: bool = True
    ) -> "PlaceTensors":
        """The `categories` keep their positions as numbers."""
        coordinates = torch.tensor(places.estimates, dtype=torch.float32)
        coordinates[0] = coordinates[:2][-1]
        has_coordinates = coordinates.isfinite().all(1)
        is_located = has_coordinates.all() if needs_all_coordinates else has_coordinates.any()
        category = places.category.numbered_after(categories)
        numbers = torch.from_numpy(category.codes).long()
        return cls(coordinates if is_located else None, numbers, len(category.texts), torch.from_numpy(private))

    def __len__(self) -> int:
        return len(self.category)


@dataclass(frozen=True)
class Feature:
    """A further column that `load_col` names."""

    source: str  # inter, item or user
    type: str  # RecBole's: token, float, token_seq or float_seq
    tokens: list[str]  # of a token column, by number
    values: Tensor | None  # by POI or user; a check-in's are in the timelines


@dataclass(frozen=True)
class Corpus:
    """Users below `n_users` and POIs below `n_pois` passed the filter; the removed ones are numbered after them.

    Both counts include the padding id 0, as RecBole's do.
    """

    name: str
    user_ids: np.ndarray  # the data's own id of every user
    # Every POI's id, latitude, longitude, category, name and visibility; if known closed, opening_hours and tags.
    pois: pd.DataFrame
    n_users: int
    n_pois: int
    complete: Timelines  # every check-in of the atomic files
    kept: Tensor  # which of them the protocol uses
    train_end: Tensor  # [n_users], in check-ins
    valid_end: Tensor
    cold: Tensor  # [n_users], kept out of training
    friendships: Tensor  # [pairs, 2], both ways round, among all users
    split: str  # as asked for, or the one that suits the data
    features: dict[str, Feature] = field(default_factory=dict)
    simulated: bool = False
    calendar: bool = True
    notes: list[str] = field(default_factory=list)
    removed: dict[str, int] = field(default_factory=dict)
    further_categories: list[str] = field(default_factory=list)  # of POIs that a saved split has left behind

    needs_all_coordinates: ClassVar[bool] = True  # or models are given none

    @cached_property
    def timelines(self) -> Timelines:
        if self.n_users == len(self.user_ids) and self.kept.all():
            return self.complete
        return self.complete.select(self.kept, self.n_users)

    @cached_property
    def timed(self) -> bool:
        """False for a list of (user, POI) pairs. Its check-ins are all at time 0, and their order means nothing."""
        return self.calendar or bool(self.complete.time.any())

    @cached_property
    def eval_sets(self) -> dict[Any, Any]:
        """Where the loaders keep the queries, which all models share."""
        return {}

    def ends(self, fit_on: FitOn) -> Tensor:
        """How many of each user's check-ins a fit may see."""
        if fit_on == "all":
            return self.timelines.lengths
        return self.train_end if fit_on == "train" else self.valid_end * ~self.cold

    @property
    def kept_friendships(self) -> Tensor:
        return self.friendships[(self.friendships < self.n_users).all(1)]

    @cached_property
    def categories(self) -> list[str]:
        return sorted(set(self.pois["category"].unique()) | {"", *self.further_categories})

    @property
    def coordinates(self) -> np.ndarray:
        """[POIs, 2], as models see them: with an estimate for a visited POI that has none of its own."""
        prefix = "estimated_" if "estimated_latitude" in self.pois else ""
        return self.pois[[f"{prefix}latitude", f"{prefix}longitude"]].to_numpy(np.float64)

    @cached_property
    def _kept_places(self) -> Places:
        return Places.of(self.pois.iloc[: self.n_pois].drop(columns=["id", "name"]))

    def places(self, private_categories: Iterable[str] | None = None) -> PlaceTensors:
        """The POIs that passed the filter."""
        privacy = PrivacyRule(private_categories=HOMES if private_categories is None else list(private_categories))
        kept = self._kept_places
        return PlaceTensors.of(kept, self.categories, privacy.private(kept), self.needs_all_coordinates)

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two corpora only if a model would be shown, and asked, the same."""
        digest = hashlib.sha256()
        for ids in (self.user_ids[: self.n_users], self.pois["id"].iloc[: self.n_pois]):
            digest.update("\0".join(ids).encode())
        if (visibility := self.pois["visibility"].iloc[: self.n_pois]).ne("").any():
            digest.update("\0".join(visibility).encode())
        places = self.places()
        arrays = [self.timelines.offsets, *self.timelines.fields.values(), self.train_end, self.valid_end]
        arrays += [places.coordinates, places.category, self.kept_friendships]  # type: ignore[list-item]
        for array in [*arrays, *(feature.values for feature in self.features.values())]:
            if array is not None:
                digest.update(array.contiguous().numpy().tobytes())
        return digest.hexdigest()[:16]

    def summary(self) -> dict[str, Any]:
        train, valid = int(self.train_end.sum()), int(self.valid_end.sum())
        return {
            "name": self.name,
            "users": self.n_users - 1,
            "pois": self.n_pois - 1,
            "checkins": len(self.timelines),
            "fingerprint": self.fingerprint,
            "simulated": self.simulated,
            "calendar": self.calendar,
            "parts": {"train": train, "valid": valid - train, "test": len(self.timelines) - valid},
            "removed": self.removed,
            "notes": self.notes,
        }
