"""What a property file or the flags set: plain keys and `MODEL:` blocks, with every value's origin kept."""

import logging
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from reprlib import repr as shortened
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from recbole_poi.core.errors import Problems, UserError, did_you_mean
from recbole_poi.settings import forms, recbole_keys
from recbole_poi.settings.registry import known_model, spelling

log = logging.getLogger(__name__)
Schema = TypeVar("Schema", bound=BaseModel)

ARGUMENTS = "the arguments"


class Property(NamedTuple):
    value: Any
    source: str


Properties = dict[str, Property]


def from_source(values: Mapping[str, Any], source: str) -> Properties:
    return {key: Property(value, source) for key, value in values.items()}


def merged(weakest_first: Iterable[Properties]) -> Properties:
    return {key: each for properties in weakest_first for key, each in properties.items()}


def block_key(model: str | type) -> str:
    """One spelling for every way to name a model: any case, an alias, `module:Class`, or the class."""
    name = model.__name__ if isinstance(model, type) else str(model)
    entry = known_model(name)
    return spelling(entry.name if entry else name.rpartition(":")[2])


@dataclass
class Overrides:
    source: str
    plain: Properties = field(default_factory=dict)
    blocks: dict[str, Properties] = field(default_factory=dict)  # by `block_key`
    block_names: dict[str, str] = field(default_factory=dict)  # as the user spelt them

    @classmethod
    def parse(cls, values: Mapping[str, Any], source: str, models: set[str], problems: Problems) -> "Overrides":
        """`models` holds the block keys of the run's models, which may be a user's own."""
        overrides = cls(source)
        for key, value in values.items():
            model, dot, inner = key.rpartition(".")
            if dot:
                overrides._add_block(model, {inner: value}, problems)
            elif isinstance(value, dict) and (block_key(key) in models or known_model(key) or "variant_of" in value):
                overrides._add_block(key, value, problems)
            else:
                overrides._add(overrides.plain, key, value, problems)
        for target in (overrides.plain, *overrides.blocks.values()):
            target.pop("device", None)  # it has become use_gpu and gpu_id
        return overrides

    def block(self, model: str) -> Properties:
        return self.blocks.get(block_key(model), {})

    def for_model(self, model: str) -> Properties:
        return self.plain | self.block(model)

    def _add_block(self, model: str, values: Mapping[str, Any], problems: Problems) -> None:
        self.block_names[block_key(model)] = model
        block = self.blocks.setdefault(block_key(model), {})
        for key, value in values.items():
            self._add(block, str(key), value, problems)

    def _add(self, target: Properties, key: str, value: Any, problems: Problems) -> None:
        if key in recbole_keys.NO_EFFECT:
            log.warning("%s in %s has no effect: %s.", key, self.source, recbole_keys.NO_EFFECT[key])
            return
        with problems.noted():
            translated = recbole_keys.translate(key, str(value) if isinstance(value, Path) else value, self.source)
            for ours, meaning in translated.items():
                # As in RecBole, given files settle the split, and the device settles use_gpu.
                settling = {"split": "benchmark_filename", "use_gpu": "device", "gpu_id": "device"}.get(ours)
                if ours in target and target[ours].value != meaning and key != settling:
                    if settling in target and key in ("eval_args", "use_gpu", "gpu_id"):
                        continue
                    raise UserError(f"{self.source} sets {ours} twice, the second time through {key}. Keep one.")
                target[ours] = Property(meaning, self.source)


def validated(schema: type[Schema], properties: Properties) -> Schema:
    """The schema's keys out of `properties`, checked. An error names each bad key, its value and its source."""
    values = {key: properties[key].value for key in schema.model_fields if key in properties}
    own_metrics = properties["metric_classes"].value if "metric_classes" in properties else None
    try:
        return schema.model_validate(values, context=own_metrics)
    except ValidationError as error:
        first_of_each = {problem["loc"][:1]: problem for problem in reversed(error.errors())}
        lines = (_described(each, properties, schema) for each in reversed(first_of_each.values()))
        raise UserError("\n".join(lines)) from error


def _described(problem: Mapping[str, Any], properties: Properties, schema: type[BaseModel]) -> str:
    reason = problem["msg"].removeprefix("Value error, ").rstrip(".")
    key = str(problem["loc"][0]) if problem["loc"] else ""
    if key not in properties:
        return f"{key or 'Settings'}: {reason}."
    if problem["type"] == "literal_error":
        options = problem["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        reason += "." + did_you_mean(str(problem["input"]), options)
    elif problem["type"] == "extra_forbidden":
        reason = f"it has no part called {problem['loc'][-1]}"
    (value, source), key = properties[key], key.replace("metric_columns", "metrics")  # as the user wrote it
    reason = re.sub(r", unable to .*| or instance of \w+| after validation", "", reason)  # pydantic's own workings
    reason += "" if reason.endswith(("?", ".")) else "."
    # A list of the choices, or a message of our own, has shown the form already.
    is_shown = problem["type"] in ("literal_error", "value_error") and not isinstance(value, dict)
    example = None if is_shown else forms.example_of(key, schema.model_fields.get(key), problem["type"])
    if example is not None:
        written = forms.as_in_a_flag if source == ARGUMENTS else forms.as_in_a_file
        reason += f" Write its value like this: {written(example)}"
    return f"Bad value {shortened(value)} for {key} in {source}: {reason}"


def setting_text(key: str, value: Any) -> str:
    """For a log or a table's notes. A tuned value has 16 digits, and a valid_metric is stored once for each task."""
    if key.endswith("valid_metric") and len(metrics := set(value.values())) == 1:
        (value,) = metrics
    if isinstance(value, float):
        value = float(f"{value:.4g}")
    return f"{key}={value}"
