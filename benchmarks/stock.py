"""Stock RecBole, with only the fixes that it needs to run on today's numpy."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.trainer import Trainer
from recbole.utils import get_model


class _Config(Config):
    def compatibility_settings(self) -> None:
        np.float = float  # type: ignore[attr-defined]

    def _load_cmd_line(self) -> dict[str, Any]:
        return {}


def load(model: str, dataset: str, data_path: Path, **properties: Any) -> tuple[Config, Any]:
    """The config, and the training, validation and test loaders."""
    values = {
        "data_path": str(data_path),
        "load_col": {"inter": ["user_id", "item_id", "timestamp"]},
        "eval_args": {"split": {"RS": [0.7, 0.15, 0.15]}, "order": "TO", "group_by": "user", "mode": "full"},
        "gpu_id": "",
    }
    config = _Config(model, dataset, config_dict=values | properties)
    return config, data_preparation(config, create_dataset(config))


def trainer(config: Config, loaders: Any) -> Trainer:
    """It makes folders in the working directory."""
    model = get_model(config["model"])(config, loaders[0].dataset)
    # RecBole's sequential models turn this on when imported. Leaving it on would flatter us.
    torch.autograd.set_detect_anomaly(False)
    return Trainer(config, model)
