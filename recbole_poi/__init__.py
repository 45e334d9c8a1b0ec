"""Point-of-interest recommenders for RecBole, under one fair protocol."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from recbole_poi.errors import UserError

if TYPE_CHECKING:
    from recbole_poi.experiments.run import run
    from recbole_poi.experiments.tune import tune
    from recbole_poi.serving.recommender import load
    from recbole_poi.sources.convert import convert

__all__ = ["UserError", "convert", "load", "run", "tune"]

# Imported on first use, so that `--help` and `convert` never wait for torch.
_HOMES = {
    "convert": "recbole_poi.sources.convert",
    "load": "recbole_poi.serving.recommender",
    "run": "recbole_poi.experiments.run",
    "tune": "recbole_poi.experiments.tune",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
