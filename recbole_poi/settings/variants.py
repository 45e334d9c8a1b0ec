"""Variants: a model under a new name, which starts from its parent as the run sets it."""

from collections.abc import Mapping, Sequence
from typing import Any

from recbole_poi.core.errors import UserError
from recbole_poi.settings.overrides import Overrides, Properties, block_key, merged
from recbole_poi.settings.registry import ModelEntry, find_model, known_model


def parents_in(values: Mapping[str, Any]) -> list[str | type]:
    in_blocks = [block["variant_of"] for block in values.values() if isinstance(block, dict) and "variant_of" in block]
    return in_blocks + [parent for key, parent in values.items() if key.endswith(".variant_of")]


def find_entry(
    model: str | type, overrides: list[Overrides], requested: Sequence[str | type], children: tuple[str, ...] = ()
) -> ModelEntry:
    if _is_a_class(model) or "variant_of" not in (block := merged(each.block(str(model)) for each in overrides)):
        return find_model(model)
    name = str(model)
    parent, source = block["variant_of"]
    if known_model(name) or not all(letter.isalnum() or letter in "-_+" for letter in name):
        raise UserError(f"The variant {name} in {source} needs a new name, of letters, digits and hyphens.")
    if name in children:
        raise UserError(f"{name} in {source} is a variant of itself.")
    if not _is_a_class(parent):  # a user's own model goes by its bare name once the run names its class
        own = (each for each in requested if _is_a_class(each) and block_key(each) == block_key(parent))
        parent = next(own, str(parent))
    return find_entry(parent, overrides, requested, (*children, name)).variant(name, {})


def _is_a_class(model: Any) -> bool:
    return isinstance(model, type) or ":" in str(model)


def chosen_for(entry: ModelEntry, overrides: list[Overrides]) -> Properties:
    """The user's settings. A variant takes its parent's, except in the keys that make it a variant."""
    chosen = merged(each.for_model(entry.name) for each in overrides)
    if entry.parent is None or block_key(entry.parent.name) == block_key(entry.name):
        return chosen
    own = entry.differences.union(*(each.block(entry.name) for each in overrides))
    return chosen | {key: each for key, each in chosen_for(entry.parent, overrides).items() if key not in own}


def differing_keys(entry: ModelEntry, overrides: list[Overrides]) -> frozenset[str]:
    """The user's settings of a variant that its parent doesn't share."""
    if entry.parent is None:
        return frozenset()
    of_parent = {key: each.value for key, each in chosen_for(entry.parent, overrides).items()}
    own = chosen_for(entry, overrides)
    return frozenset(key for key, each in own.items() if key not in of_parent or of_parent[key] != each.value)
