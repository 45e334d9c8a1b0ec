"""One model's settings: its defaults and the user's, merged and checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from recbole_poi.core.errors import Problems, UserError, did_you_mean
from recbole_poi.settings.overrides import ARGUMENTS, Properties, Property, from_source, merged, validated
from recbole_poi.settings.registry import ModelEntry
from recbole_poi.settings.schema import RunSettings, TrainingSettings


@dataclass(frozen=True)
class ModelPlan:
    """One model with all of its training settings and its own."""

    entry: ModelEntry
    values: dict[str, Any]
    overridden: dict[str, Any] = field(default_factory=dict)
    # Keys that only a user's own class can vouch for, by reading them; each with its source.
    unconfirmed: dict[str, str] = field(default_factory=dict)
    search_space: dict[str, Any] = field(default_factory=dict)  # less the keys that the user has fixed
    differing_keys: frozenset[str] = frozenset()  # of a variant: the overridden keys that its parent doesn't share

    @property
    def name(self) -> str:
        return self.entry.name

    def varied(self, changes: Mapping[str, Any], source: str, name: str | None = None) -> "ModelPlan":
        """The changes are checked as a flag's would be. Under a new `name` they are that variant's defaults."""
        self.check_keys(changes, source)
        own_metrics = [metric.partition("@")[0] for metric in self.values["valid_metric"].values()]
        values = self.values | dict(changes)
        values |= _checked_values(self.entry, from_source(values | {"metric_classes": own_metrics}, source))
        if name:
            return replace(self, entry=self.entry.variant(name, {}), values=values, overridden={})
        return replace(self, values=values, overridden=self.overridden | {key: values[key] for key in changes})

    def check_keys(self, changes: Mapping[str, Any], source: str) -> None:
        for key in changes if self.entry.declares_all_keys else ():
            if key not in self.values:
                raise UserError(
                    f"{key} in {source} isn't a setting of {self.name}.{did_you_mean(str(key), self.values)}"
                )


def plan_model(entry: ModelEntry, overall: Properties, chosen: Properties, of_others: set[str]) -> ModelPlan:
    """`of_others` holds the keys that the run's other models declare."""
    defaults = merged(
        [
            overall,
            from_source(entry.recbole_defaults, f"RecBole's {entry.name}.yaml"),
            from_source(entry.defaults, f"{entry.name}.yaml"),
        ]
    )
    if "valid_metric" in chosen and isinstance(chosen["valid_metric"].value, dict):
        some, source = chosen["valid_metric"]
        chosen = chosen | {"valid_metric": Property(defaults["valid_metric"].value | some, source)}
    values = _checked_values(entry, defaults | chosen)
    if not entry.packaged:  # its own Settings may leave out the keys of the model that it extends
        values = entry.recbole_defaults | entry.defaults | values
    if values["epochs"] is None and defaults["epochs"].value is not None:
        raise UserError(f"epochs in {chosen['epochs'].source} must be a number for {entry.name}.")
    if values["momentum"] and values["learner"] != "sgd" and "momentum" in chosen:
        raise UserError(f"momentum in {chosen['momentum'].source} needs learner: sgd for {entry.name}.")

    unconfirmed = {}
    if not entry.declares_all_keys:
        taken = {*values, *RunSettings.model_fields, "variant_of", "search_space"}
        own = {key: each for key, each in chosen.items() if key not in taken}
        values |= {key: each.value for key, each in own.items()}
        unconfirmed = {key: each.source for key, each in own.items() if key not in of_others}
    overridden = {key: values[key] for key in chosen if key in values}
    return ModelPlan(entry, values, overridden, unconfirmed, _search_space(entry, chosen))


def _checked_values(entry: ModelEntry, properties: Properties) -> dict[str, Any]:
    values: dict[str, Any] = {}
    problems = Problems()
    for schema in (TrainingSettings, entry.schema):
        with problems.noted():
            values |= validated(schema, properties).model_dump()
    problems.raise_if_any()
    return values


def _search_space(entry: ModelEntry, chosen: Properties) -> dict[str, Any]:
    if "search_space" not in chosen:
        return {key: each for key, each in entry.search_space.items() if key not in chosen}
    space, source = chosen["search_space"]
    if not isinstance(space, dict):
        raise UserError(f"search_space in {source} must give each key a list of choices, or a range.")
    # Beside a user's own space, their file gives the values to start from. Only a flag fixes one.
    fixed = {key for key, each in chosen.items() if each.source == ARGUMENTS != source}
    return {key: each for key, each in space.items() if key not in fixed}
