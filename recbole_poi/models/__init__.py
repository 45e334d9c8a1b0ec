"""Every model's class by its name, as in `from recbole_poi.models import MTPR`, and the bases of interface.py.

Each is imported on first use, since some bring in a compiler or change torch's settings.
"""

from importlib import import_module
from typing import Any

from recbole_poi.settings.registry import model_names, packaged_model

_BASES = ("AdversarialModel", "GeneralPOIModel", "POIModel", "SequentialPOIModel")


def _modules() -> dict[str, str]:
    paths = (packaged_model(name).class_path.split(":") for name in model_names())
    return {name: module for module, name in paths} | dict.fromkeys(_BASES, f"{__name__}.interface")


def __dir__() -> list[str]:
    return sorted(_modules())


def __getattr__(name: str) -> Any:
    if name == "__all__":  # of RecBole's own, only those that every supported version has
        return [each for each, module in _modules().items() if module.startswith(__name__)]
    if not name[0].isupper() or name not in _modules():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return vars(import_module(_modules()[name]))[name]
