"""Reading a saved model's folder, without torch, pickle or eval. docs/saved-models.md lists its files."""

import datetime as dt
import hashlib
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar

import numpy as np
from pydantic import BaseModel, Field, ValidationError
from safetensors import SafetensorError
from safetensors.numpy import load

from recbole_poi.core.checkins import Checkins, Crowd
from recbole_poi.core.errors import UserError
from recbole_poi.core.ids import IdMap
from recbole_poi.core.places import Places
from recbole_poi.core.tasks import TASKS, FitOn, TaskName
from recbole_poi.core.times import UNIX_SECONDS
from recbole_poi.settings.registry import ModelEntry, find_model, known_model

FORMAT_VERSION = 3
FILES = WEIGHTS, CHECKINS, USERS, POIS = "weights.safetensors", "checkins.safetensors", "users.parquet", "pois.parquet"
_PARTS = {"train": "the training part", "valid": "the training and validation parts", "all": "every part"}

Weights = dict[int, dict[str, Any]]  # by epoch and name
Settings = TypeVar("Settings", bound=BaseModel)


class DatasetFacts(BaseModel):
    name: str
    n_users: int
    n_pois: int
    simulated: bool
    calendar: bool
    notes: list[str]
    removed: dict[str, int]
    further_categories: list[str] = []


class Description(BaseModel):
    """model.json."""

    format_version: int
    model: str
    packaged_model: str | None
    own_class: str | None
    fit_on: FitOn
    best_epoch: Annotated[dict[TaskName, int], Field(min_length=len(TASKS))]
    settings: dict[str, Any]
    dataset: DatasetFacts
    features: dict[str, tuple[str, str, list[str]]]
    sha256: dict[str, str]


class Training(NamedTuple):
    """What a model learnt from."""

    dataset: str
    fit_on: FitOn
    checkins: int
    until: dt.datetime | None  # None where the data's times name no date
    simulated: bool

    def __str__(self) -> str:
        until = f"up to {self.until:%Y-%m-%d %H:%M} UTC" if self.until else "without real dates"
        return f"trained on {_PARTS[self.fit_on]} of {self.dataset}: {self.checkins:,} check-ins {until}"


class SavedFolder:
    """Each file is checked against model.json as it is read, so all that is read is of one version of the folder."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self.reading():
            self.description = self._description()

    @contextmanager
    def describing(self) -> Iterator[None]:
        """Around whatever checks the values of model.json."""
        try:
            yield
        except ValidationError as error:
            first = error.errors()[0]
            raise self.damaged(f"in model.json, {'.'.join(map(str, first['loc']))}: {first['msg']}") from error

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            with self.describing():
                yield
        except (ValueError, KeyError, SafetensorError) as error:
            raise self.damaged(f"{type(error).__name__}: {error}") from error
        except OSError as error:
            raise UserError(f"Can't read {error.filename or self.path}: {error.strerror}.") from error

    def damaged(self, fault: str) -> UserError:
        return UserError(f"{self.path} is damaged: {fault}. Copy or train it again.")

    def read(self, name: str) -> bytes:
        """Into memory, so that what is used is what was checked, even if the file is overwritten under a server."""
        if not (self.path / name).is_file():
            raise self.damaged(f"{name} is missing")
        with self.reading():
            content = (self.path / name).read_bytes()
        if hashlib.sha256(content).hexdigest() != self.description.sha256.get(name):
            raise self.damaged(f"{name} has changed since it was saved")
        return content

    def _description(self) -> Description:
        folder = self.path
        if not folder.is_dir():
            raise UserError(f"{folder} isn't a folder. A saved model is one like runs/NAME/MODEL-SEED.")
        if not (folder / "model.json").is_file():
            inside = ", ".join(sorted(each.parent.name for each in folder.glob("[!.]*/model.json")))
            raise UserError(
                f"{folder} isn't a saved model: it has no model.json." + (inside and f" It holds: {inside}.")
            )
        try:
            content = json.loads((folder / "model.json").read_bytes())
        except (ValueError, RecursionError) as error:
            raise self.damaged("model.json isn't JSON") from error
        # Before anything else, since a later format may differ in everything else.
        found = content.get("format_version") if isinstance(content, dict) else None
        if not isinstance(found, int) or found < 1:
            raise self.damaged("model.json has no format_version")
        if found > FORMAT_VERSION:
            raise UserError(
                f"{folder} has format version {found}, and this recbole-poi reads up to {FORMAT_VERSION}. "
                "Upgrade recbole-poi."
            )
        return Description.model_validate(content)

    def entry(self, model_class: str | type | None) -> ModelEntry:
        """A user's own class is imported only if `model_class` names it, and not on the folder's word."""
        folder, description = self.path, self.description
        if description.packaged_model is None:
            if model_class is None:
                raise UserError(
                    f"{folder} was trained with somebody's own class, and importing it runs its code. "
                    f"If you trust it, name it: --model_class={description.own_class}"
                )
            return find_model(model_class)
        if model_class is not None:
            raise UserError(f"{folder} holds this package's {description.packaged_model}. Leave out --model_class.")
        if entry := known_model(description.packaged_model):
            return entry
        raise UserError(f"{folder} holds a {description.packaged_model}, which this recbole-poi lacks. Upgrade it.")

    def settings(self, kind: type[Settings], defaults: dict[str, Any]) -> Settings:
        """A key that came after the model was saved takes its default."""
        with self.reading():
            return kind.model_validate(defaults | self.description.settings)

    def weights(self) -> Weights:
        with self.reading():
            return by_epoch(load(self.read(WEIGHTS)))

    @cached_property
    def arrays(self) -> dict[str, np.ndarray]:
        """Those of checkins.safetensors."""
        dataset = self.description.dataset
        with self.reading():
            arrays = load(self.read(CHECKINS))
            last_poi = arrays["field/poi"][arrays["kept"]].max()
            if dataset.n_users != len(arrays["train_end"]) or not last_poi < dataset.n_pois <= len(self.places):
                raise self.damaged("the sizes in model.json aren't those of the other files")
        return arrays

    @cached_property
    def checkins(self) -> Checkins:
        """Every one, also of the users and places that the filter removed."""
        fields = {name.removeprefix("field/"): each for name, each in self.arrays.items() if name.startswith("field/")}
        return Checkins(self.arrays["offsets"], fields)

    @cached_property
    def users(self) -> IdMap:
        return IdMap(self._table(USERS)["id"])

    @cached_property
    def places(self) -> Places:
        columns = self._table(POIS)
        places = Places.of(columns)
        if np.isfinite(places.estimates[1 : self.description.dataset.n_pois]).all():
            return places
        return replace(places, estimates=np.full_like(places.coordinates, np.nan))  # a model is given all, or none

    def _table(self, name: str) -> dict[str, list[Any]]:
        from pyarrow.parquet import ParquetFile  # a store needs none of it

        with self.reading():
            return ParquetFile(io.BytesIO(self.read(name))).read(use_threads=False).to_pydict()

    @cached_property
    def crowd(self) -> Crowd:
        """What the model was trained on."""
        arrays = self.arrays
        n_users = self.description.dataset.n_users
        kept = self.checkins.where(arrays["kept"])
        kept = Checkins(kept.offsets[: n_users + 1], kept.columns)
        ends = {"train": arrays["train_end"], "valid": arrays["valid_end"] * ~arrays["cold"], "all": kept.lengths}
        checkins = kept.where(kept.position < ends[self.description.fit_on][kept.row])
        friendships = arrays["friendships"][(arrays["friendships"] < n_users).all(axis=1)]
        return Crowd(IdMap(self.users.ids[:n_users]), checkins, friendships)

    @property
    def training(self) -> Training:
        dataset, checkins = self.description.dataset, self.crowd.checkins
        latest = checkins.time.max(initial=0)
        is_dated = dataset.calendar and UNIX_SECONDS[0] <= latest < UNIX_SECONDS[1]
        until = dt.datetime.fromtimestamp(latest, dt.UTC) if is_dated else None
        return Training(dataset.name, self.description.fit_on, len(checkins), until, dataset.simulated)


def by_epoch(weights: dict[str, Any]) -> Weights:
    """From the names in weights.safetensors, such as `3/embedding.weight`."""
    states: Weights = {}
    for key, values in weights.items():
        epoch, _, name = key.partition("/")
        states.setdefault(int(epoch), {})[name] = values
    return states
