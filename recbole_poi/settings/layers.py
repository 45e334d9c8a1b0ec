"""Sources of properties, each split into plain keys and `MODEL:` blocks, with every value's origin kept."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from recbole_poi.errors import UserError, did_you_mean
from recbole_poi.settings import recbole_keys
from recbole_poi.settings.files import read_properties
from recbole_poi.settings.registry import known_model, spelling

log = logging.getLogger(__name__)
Schema = TypeVar("Schema", bound=BaseModel)


class Setting(NamedTuple):
    value: Any
    source: str


Settings = dict[str, Setting]


def from_source(values: Mapping[str, Any], source: str) -> Settings:
    return {key: Setting(value, source) for key, value in values.items()}


def block_key(model: str) -> str:
    """One spelling for every way to name a model: any case, an alias, or `module:Class`."""
    entry = known_model(model)
    return spelling(entry.name if entry else model.rpartition(":")[2])


@dataclass
class Layer:
    source: str
    plain: Settings = field(default_factory=dict)
    blocks: dict[str, Settings] = field(default_factory=dict)  # by `block_key`
    block_names: dict[str, str] = field(default_factory=dict)  # as the user spelt them

    @classmethod
    def parse(cls, values: Mapping[str, Any], source: str, models: set[str]) -> "Layer":
        """`models` holds the block keys of the run's models, which may be a user's own."""
        layer = cls(source)
        for key, value in values.items():
            model, dot, inner = key.rpartition(".")
            if dot:
                layer._add_block(model, {inner: value})
            elif isinstance(value, dict) and (block_key(key) in models or known_model(key) or "variant_of" in value):
                layer._add_block(key, value)
            else:
                layer._add(layer.plain, key, value)
        return layer

    @classmethod
    def read(cls, path: Path, models: set[str]) -> "Layer":
        return cls.parse(read_properties(path), str(path), models)

    def for_model(self, name: str) -> Settings:
        return self.plain | self.blocks.get(block_key(name), {})

    def _add_block(self, model: str, values: Mapping[str, Any]) -> None:
        self.block_names[block_key(model)] = model
        block = self.blocks.setdefault(block_key(model), {})
        for key, value in values.items():
            self._add(block, str(key), value)

    def _add(self, target: Settings, key: str, value: Any) -> None:
        if key in recbole_keys.NO_EFFECT:
            log.warning("%s in %s has no effect: %s.", key, self.source, recbole_keys.NO_EFFECT[key])
            return
        translated = recbole_keys.translate(key, str(value) if isinstance(value, Path) else value, self.source)
        for ours, meaning in translated.items():
            if ours in target and target[ours].value != meaning:
                # RecBole, too, ignores eval_args' split once the files are given.
                if key == "eval_args" and "benchmark_filename" in target:
                    continue
                if key != "benchmark_filename":
                    raise UserError(f"{self.source} sets {ours} twice, the second time through {key}. Keep one.")
            target[ours] = Setting(meaning, self.source)


def validated(schema: type[Schema], settings: Settings) -> Schema:
    """The schema's keys out of `settings`, checked. An error names the key, its value and its source."""
    try:
        return schema(**{key: settings[key].value for key in schema.model_fields if key in settings})
    except ValidationError as error:
        problem = error.errors()[0]
        reason = problem["msg"].removeprefix("Value error, ").rstrip(".")
        key = str(problem["loc"][0]) if problem["loc"] else ""
        if key not in settings:
            raise UserError(f"{key or 'Settings'}: {reason}.") from error
        if problem["type"] == "literal_error":
            options = problem["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
            reason += "." + did_you_mean(str(problem["input"]), options)
        elif problem["type"] == "extra_forbidden":
            reason = f"it has no part called {problem['loc'][-1]}"
        value, source = settings[key]
        ending = "" if reason.endswith(("?", ".")) else "."
        raise UserError(f"Bad value {value!r} for {key} in {source}: {reason}{ending}") from error
