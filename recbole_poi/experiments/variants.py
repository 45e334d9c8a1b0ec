"""A planned model with some of its settings changed, as a search or a sweep needs them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from recbole_poi.errors import UserError, did_you_mean
from recbole_poi.settings.layers import from_source, validated
from recbole_poi.settings.plan import ModelPlan
from recbole_poi.settings.schema import TrainingSettings


def varied(model: ModelPlan, changes: Mapping[str, Any], source: str, name: str | None = None) -> ModelPlan:
    """The changes are checked as a flag's would be. Under a new `name` they are that variant's defaults."""
    check_keys(model, changes, source)
    values = model.values | dict(changes)
    for schema in filter(None, [TrainingSettings, getattr(model.entry.load_class(), "Settings", None)]):
        values |= validated(schema, from_source(values, source)).model_dump()
    overridden = {} if name else model.overridden | {key: values[key] for key in changes}
    return replace(
        model, entry=model.entry.variant(name, {}) if name else model.entry, values=values, overridden=overridden
    )


def check_keys(model: ModelPlan, changes: Mapping[str, Any], source: str) -> None:
    if not model.entry.packaged and not hasattr(model.entry.load_class(), "Settings"):
        return  # such a class declares no keys
    for key in changes:
        if key not in model.values:
            raise UserError(f"{key} in {source} isn't a setting of {model.name}.{did_you_mean(str(key), model.values)}")
