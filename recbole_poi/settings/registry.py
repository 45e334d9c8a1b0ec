"""Which models exist: one per file in properties/model, RecBole's own, and a user's by `module:Class`."""

import sys
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic import BaseModel, create_model

from recbole_poi.core.errors import UserError, did_you_mean
from recbole_poi.core.property_files import PROPERTIES, read_properties
from recbole_poi.settings.files import recbole_properties
from recbole_poi.settings.schema import Checked, TrainingSettings

COUNTING_MODELS = ("Visitors", "OwnVisits")
_GIVEN_CLASSES: dict[str, type] = {}


@dataclass(frozen=True)
class ModelEntry:
    """A model by name. Looking one up imports nothing."""

    name: str
    class_path: str
    summary: str = ""
    approximation: bool = False
    recbole_defaults: dict[str, Any] = field(default_factory=dict)
    defaults: dict[str, Any] = field(default_factory=dict)
    search_space: dict[str, Any] = field(default_factory=dict)
    without_times: dict[str, Any] = field(default_factory=dict)  # the defaults that differ on (user, POI) pairs
    origin: str | None = None  # the packaged model that this is, or is a user's variant of
    given_class: type | None = None
    parent: "ModelEntry | None" = None  # of a variant
    differences: frozenset[str] = frozenset()  # the keys that a packaged variant's file sets

    @property
    def packaged(self) -> bool:
        """False for a user's own class."""
        return self.origin is not None

    def variant(self, name: str, values: dict[str, Any]) -> "ModelEntry":
        return replace(self, name=name, defaults=self.defaults | values, parent=self, differences=frozenset(values))

    @property
    def lineage(self) -> list["ModelEntry"]:
        return [self, *(self.parent.lineage if self.parent else ())]

    def load_class(self) -> type:
        return self.given_class or import_class(self.class_path, from_working_folder=not self.packaged)

    @cached_property
    def schema(self) -> type[BaseModel]:
        """The model's own keys. RecBole declares no types, so each of its keys must be of its default's kind."""
        if declared := inherited(self.load_class(), "Settings"):
            return declared
        defaults = self.recbole_defaults | self.defaults
        fields: dict[str, Any] = {
            key: (_kind_of(each), ...) for key, each in defaults.items() if key not in TrainingSettings.model_fields
        }
        return create_model(self.name, __base__=Checked, **fields)

    @property
    def declares_all_keys(self) -> bool:
        """Else it is a user's class without `Settings` of its own, which may read any key."""
        return self.packaged or "Settings" in vars(self.load_class())


def _kind_of(default: Any) -> Any:
    if type(default) is int:
        return int | float if default <= 1 else int
    return Any if default is None else type(default)


def inherited(model_class: type, name: str) -> Any:
    """One of the class attributes that a Config is made from: `Settings`, and RecBole's `type` and `input_type`."""
    return next((vars(base)[name] for base in model_class.__mro__ if name in vars(base)), None)


def class_path(given: type) -> str:
    """`module:Class`, by which `import_class` then finds it, even if it was defined in a function or a notebook."""
    path = f"{given.__module__}:{given.__name__}"
    _GIVEN_CLASSES[path] = given
    return path


def spelling(name: str) -> str:
    """Names match in any case, with or without hyphens."""
    return name.lower().replace("-", "").replace("_", "")


def import_class(path: str, from_working_folder: bool = False) -> type:
    module_name, _, class_name = path.partition(":")
    if path in _GIVEN_CLASSES:
        return _GIVEN_CLASSES[path]
    # An installed command, unlike a script, doesn't look in the working folder by itself.
    extra = [str(Path.cwd())] if from_working_folder else []
    sys.path[:0] = extra
    try:
        module = import_module(module_name)
    except ModuleNotFoundError as error:
        if error.name == module_name and module_name.startswith("recbole."):
            raise UserError(f"{class_name} came with RecBole 1.2.1, which installs on Python 3.11 only.") from error
        if not from_working_folder:
            raise
        raise UserError(
            f"Can't import {path}: {error}. Write module:Class, with the module in this folder or on PYTHONPATH."
        ) from error
    finally:
        for folder in extra:
            sys.path.remove(folder)
    if not isinstance(found := getattr(module, class_name, None), type):
        raise UserError(f"{module_name} has no class {class_name}.{did_you_mean(class_name, dir(module))}")
    return found


@cache
def _recbole_models() -> dict[str, Any]:
    return read_properties(PROPERTIES / "recbole_models.yaml")


def reads_no_user_id(model_class: type) -> bool:
    """Whether it is one of RecBole's that score by the history alone."""
    entry = _entry_of(model_class)
    return entry is not None and entry.name in _recbole_models()["without_user_id"]


def refused_models() -> dict[str, str]:
    """RecBole's models that can't run here, each with the reason."""
    return {name: group["reason"] for group in _recbole_models()["refused"] for name in group["models"]}


@cache
def _recbole_classes() -> dict[str, str]:
    models = _recbole_models()
    return {
        name: f"recbole.model.{family}_recommender.{name.lower()}:{name}"
        for family in ("general", "sequential")
        for name in models[family]
    } | {
        name: f"recbole_poi.models.recbole.{module}:{name}"
        for module, names in models["adapted"].items()
        for name in names
    }


@cache
def model_names() -> list[str]:
    ours = sorted((path.stem for path in (PROPERTIES / "model").glob("*.yaml")), key=str.lower)
    return list(dict.fromkeys([*ours, *_recbole_classes()]))


@cache
def packaged_model(name: str) -> ModelEntry:
    """The entry for a name spelt as `model_names` spells it."""
    ours = PROPERTIES / "model" / f"{name}.yaml"
    values = read_properties(ours) if ours.exists() else dict(_recbole_models()["defaults"].get(name, {}))
    if parent := values.pop("variant_of", None):
        entry = packaged_model(parent)
    elif name in _recbole_classes():
        theirs = recbole_properties() / "model" / f"{name}.yaml"  # only here, since HabitRank is served without RecBole
        defaults = read_properties(theirs) if theirs.exists() else {}
        entry = ModelEntry(name, _recbole_classes()[name], recbole_defaults=defaults)
    else:
        entry = ModelEntry(name, values["class"])
    about = {
        "class_path": values.pop("class", entry.class_path),
        "summary": values.pop("summary", entry.summary),
        "approximation": values.pop("approximation", entry.approximation),
        "search_space": values.pop("search_space", entry.search_space),
        "without_times": values.pop("without_times", entry.without_times),
    }
    return replace(entry.variant(name, values), origin=name, parent=entry if parent else None, **about)


def known_model(name: str) -> ModelEntry | None:
    wanted = spelling(name)
    for candidate in model_names():
        if spelling(candidate) == wanted:
            return packaged_model(candidate)
    for alias, candidate in _recbole_models()["aliases"].items():
        if spelling(alias) == wanted:
            return packaged_model(candidate)
    return None


def _entry_of(model_class: type) -> ModelEntry | None:
    """The packaged model whose class this is, or is adapted from."""
    entry = known_model(model_class.__name__)
    module = model_class.__module__
    ours = entry and module.startswith("recbole_poi.") and entry.load_class() is model_class
    return entry if ours or module.startswith("recbole.") else None


def nearest_entry(model_class: type) -> ModelEntry:
    """The first packaged model along the base classes, whose property file gives the class its defaults."""
    return next(filter(None, map(_entry_of, model_class.__mro__)), ModelEntry("", ""))


def find_model(model: str | type) -> ModelEntry:
    if isinstance(model, type) or ":" in model:
        given = model if isinstance(model, type) else import_class(model, from_working_folder=True)
        path = f"{given.__module__}:{given.__name__}"
        nearest = nearest_entry(given)
        if nearest.class_path and nearest.load_class() is given:
            return nearest
        name, path = (given.__name__, path) if isinstance(model, type) else (model.partition(":")[2], model)
        return replace(nearest, name=name, class_path=path, summary="", origin=None, parent=None, given_class=given)
    if entry := known_model(model):
        return entry
    for name, reason in refused_models().items():
        if spelling(name) == spelling(model):
            raise UserError(f"RecBole's {name} can't run here: {reason}.")
    raise UserError(f"There is no model {model}.{did_you_mean(model, model_names())} See `recbole-poi list`.")
