"""Point-of-interest recommenders for RecBole, under one fair protocol."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from recbole_poi.core.errors import UserError
from recbole_poi.core.version import __version__

# By default torch's idle threads spin for milliseconds, and two runs that share the cores then take many times as long.
# This counts only if torch is imported later.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "300")
    os.environ.setdefault("KMP_BLOCKTIME", "0")

if TYPE_CHECKING:
    from recbole_poi.experiments.api import run, score, tune
    from recbole_poi.experiments.quick_start import run_recbole
    from recbole_poi.experiments.report import report
    from recbole_poi.experiments.reproduce import reproduce
    from recbole_poi.results.joining import open_results
    from recbole_poi.serving.recommender import load
    from recbole_poi.settings.config import Config
    from recbole_poi.store.backups import backup, restore
    from recbole_poi.store.convert import convert
    from recbole_poi.store.importing import import_checkins
    from recbole_poi.training.building import get_model
    from recbole_poi.training.recipe import create_dataset, data_preparation, get_trainer

__all__ = [
    "Config",
    "UserError",
    "__version__",
    "backup",
    "convert",
    "create_dataset",
    "data_preparation",
    "get_model",
    "get_trainer",
    "import_checkins",
    "load",
    "open_results",
    "report",
    "reproduce",
    "restore",
    "run",
    "run_recbole",
    "score",
    "tune",
]

# Imported on first use, so that `--help` and `convert` never wait for torch.
_MODULES = {
    "Config": "settings.config",
    "convert": "store.convert",
    "import_checkins": "store.importing",
    "backup": "store.backups",
    "restore": "store.backups",
    "get_model": "training.building",
    "load": "serving.recommender",
    "open_results": "results.joining",
    "report": "experiments.report",
    "reproduce": "experiments.reproduce",
    "run": "experiments.api",
    "run_recbole": "experiments.quick_start",
    "score": "experiments.api",
    "tune": "experiments.api",
} | dict.fromkeys(["create_dataset", "data_preparation", "get_trainer"], "training.recipe")


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
