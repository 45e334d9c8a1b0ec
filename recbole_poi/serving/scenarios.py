"""Scenarios: property files of request defaults and reranking. docs/scenarios.md explains their keys."""

import os
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from recbole_poi.core.errors import BadRequest, UserError, did_you_mean
from recbole_poi.core.fields import Ids, Strict, checked
from recbole_poi.core.groups import read_groups
from recbole_poi.core.opening_hours import read_open_at
from recbole_poi.core.property_files import PROPERTIES, read_properties
from recbole_poi.serving.request import Options

_PACKAGED = ("discover", "nearby", "again")
_DEFAULTS = Options.model_fields.keys() - {"scenario", "offset", "at"}
_NAME = re.compile(r"[\w-]{1,64}")
_MOST_K = 1000


class Scenario(Strict):
    """With no key set, it leaves a list as its scorer made it."""

    name: str = ""
    description: str = ""
    defaults: dict[str, Any] = {}  # fields of the request
    source: Literal["model", "favourites"] = "model"
    groups: Ids | None = None
    quarter_at_km: PositiveFloat | None = None
    variety: NonNegativeFloat = 0
    weights: dict[str, PositiveFloat] = {}
    chain_weight: PositiveFloat = 1
    by_hour: bool = False
    rest_hours: NonNegativeFloat = 0
    seen_sinks_by: Annotated[NonNegativeInt, Field(le=_MOST_K)] = 0
    young_one_in: NonNegativeInt = 0

    def applied_to(self, request: Options, has_hours: bool) -> Options:
        """The request, with these defaults for the fields that it doesn't give."""
        given = {name for name in request.model_fields_set if getattr(request, name) is not None}
        defaults = {name: value for name, value in self.defaults.items() if name not in given}
        if not has_hours:
            defaults.pop("open_at", None)  # or every list would get a note that its places have none
        elif defaults.get("open_at") == "now" and request.at is not None:
            defaults["open_at"] = request.at
        return request.model_copy(update=defaults)


Scenarios = Mapping[str, Scenario]


def find_scenario(name: str, scenarios: Scenarios) -> Scenario:
    if name not in scenarios:
        raise BadRequest("scenario", f"there is none called {name[:80]!r}. There are {', '.join(scenarios)}.")
    return scenarios[name]


def read_scenarios(own: str | os.PathLike[str] | None = None) -> Scenarios:
    """The package's, and those of an operator's file. That holds several by name, or is one that has its name."""
    scenarios = dict(_packaged())
    if own is not None:
        path = Path(own).expanduser()
        held = read_properties(path)
        has_several = held.keys() != {"weights"} and all(isinstance(keys, dict) for keys in held.values())
        for name, keys in (held if has_several else {path.stem: held}).items():
            scenarios[name] = _scenario(name, keys, scenarios, path)
    return scenarios


@cache
def _packaged() -> Scenarios:
    scenarios: dict[str, Scenario] = {}
    for name in _PACKAGED:
        path = PROPERTIES / "scenario" / f"{name}.yaml"
        scenarios[name] = _scenario(name, read_properties(path), scenarios, path)
    return scenarios


def _scenario(name: str, keys: dict[str, Any], earlier: Scenarios, path: Path) -> Scenario:
    """It starts from the one that it `extends`, or else from an earlier one of its own name."""
    try:
        if not _NAME.fullmatch(name):
            raise UserError("a scenario's name has up to 64 letters, digits, `_` and `-`.")
        keys = {str(key): value for key, value in keys.items()}
        base = earlier.get(name, Scenario())
        if (extended := keys.pop("extends", None)) is not None:
            base = find_scenario(str(extended), earlier)
        known = _DEFAULTS | Scenario.model_fields.keys() - {"name", "defaults"}
        for key in keys.keys() - known:
            raise UserError(f"there is no key {key[:80]}.{did_you_mean(key, [*known, 'extends'])}")
        defaults = _checked_defaults(base.defaults | {key: keys.pop(key) for key in _DEFAULTS & keys.keys()})
        if isinstance(keys.get("weights"), dict):
            keys["weights"] = base.weights | keys["weights"]
        scenario = checked(Scenario, **dict(base) | keys | {"name": name, "defaults": defaults})
        groups = read_groups().names
        for group in set(scenario.groups or ()) - set(groups):
            raise UserError(f"groups: {group[:80]} is no group. The groups are {', '.join(groups)}.")
    except UserError as error:
        raise UserError(f"{path}, scenario {name[:80]}: {error}") from None
    return scenario


def _checked_defaults(written: dict[str, Any]) -> dict[str, Any]:
    """A `null` takes away a default that was inherited."""
    written = {field: value for field, value in written.items() if value is not None}
    options = checked(Options, scenario="any", **written)
    if options.k > _MOST_K:
        raise BadRequest("k", f"at most {_MOST_K:,}.")
    if options.open_at is not None:
        read_open_at(options.open_at)
    return {field: getattr(options, field) for field in written}
