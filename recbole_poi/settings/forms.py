"""How to write a property's value, for the message that refuses one."""

import re
from typing import Any

import yaml
from pydantic.fields import FieldInfo

from recbole_poi.core.property_files import PROPERTIES, read_properties

# For the keys whose default, which is mostly null, doesn't show their form.
EXAMPLES: dict[str, Any] = {
    "benchmark_filename": ["train", "valid", "test"],
    "clip_grad_norm": {"max_norm": 5},
    "field_separator": ";",
    "cold_users": 0.1,
    "gpu_id": 0,
    "item_inter_num_interval": "[10,inf)",
    "load_col": {"item": ["price"], "inter": ["party_size"]},
    "lr_schedule": {"warmup_epochs": 1, "factor": 0.2, "patience": 3},
    "private_categories": ["home", "Clinic"],
    "seeds": [1, 2, 3],
    "split_ratios": [80, 10, 10],
    "user_inter_num_interval": "[10,inf)",
    "val_interval": {"rating": "[3,inf)", "category": ["Bar", "Park"]},
    "valid_metric": "mrr@10",
}
# By the start of pydantic's name for the mistake.
_BY_MISTAKE = {"int": 10, "float": 0.1, "bool": True}


def example_of(key: str, field: FieldInfo | None, mistake: str) -> Any:
    """A value that the key takes, or None."""
    default = None if field is None or field.is_required() else field.get_default(call_default_factory=True)
    by_mistake: Any = _BY_MISTAKE.get(mistake.partition("_")[0])
    if by_mistake is not None and field is not None and "list" in str(field.annotation):
        by_mistake = [by_mistake, by_mistake]
    options = (EXAMPLES.get(key), default, read_properties(PROPERTIES / "overall.yaml").get(key), by_mistake)
    return next((value for value in options if isinstance(value, str | int | float | list | tuple | dict)), None)


def as_in_a_flag(value: Any) -> str:
    text = value if isinstance(value, str) else as_in_a_file(value)
    if re.fullmatch(r"\[[\w@., -]+,[\w@. -]+\]", text):
        text = text[1:-1].replace(", ", ",")
    return text if re.fullmatch(r"[\w@.,/-]*", text) else f"'{text}'"


def as_in_a_file(value: Any) -> str:
    """On one line, and with double quotes, so that a shell takes it within single ones."""
    return yaml.safe_dump([value], default_flow_style=True, sort_keys=False, width=1000).strip()[1:-1].replace("'", '"')
