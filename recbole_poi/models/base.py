"""Base classes of this package's models. docs/own-model.md lists the attributes and methods that a model may add."""

from typing import Any

import psutil
import torch
from recbole.config import Config
from recbole.model.abstract_recommender import GeneralRecommender, SequentialRecommender
from recbole.utils import InputType
from torch import Tensor

from recbole_poi.data.dataset import POIDataset
from recbole_poi.data.queries import Batch
from recbole_poi.errors import UserError
from recbole_poi.settings.schema import Checked


class _POIModel:
    Settings: type[Checked] = Checked
    input_type = InputType.POINTWISE
    ITEM_ID: str

    def __init__(self, config: Config, dataset: POIDataset) -> None:
        super().__init__(config, dataset)  # type: ignore[call-arg]
        self.n_users = dataset.user_num
        self.settings: Any = self.Settings(**{key: config[key] for key in self.Settings.model_fields})

    def full_sort_predict(self, batch: Batch) -> Tensor:
        """[batch, POIs] scores. Column 0 is padding, and is never listed."""
        raise NotImplementedError

    def predict(self, batch: Batch) -> Tensor:
        return self.full_sort_predict(batch).gather(1, batch[self.ITEM_ID][:, None])[:, 0]


class GeneralPOIModel(_POIModel, GeneralRecommender):
    """A `GeneralRecommender` with checked `settings`, and `predict` worked out from `full_sort_predict`."""


class SequentialPOIModel(_POIModel, SequentialRecommender):
    """A `SequentialRecommender` with checked `settings`, and `predict` worked out from `full_sort_predict`."""

    def last_pois(self, batch: Batch, count: int) -> Tensor:
        """[batch, count]: the last POIs, oldest first. A shorter history repeats its first."""
        steps = torch.arange(-count, 0, device=self.device)
        return batch[self.ITEM_SEQ].gather(1, (batch[self.ITEM_SEQ_LEN][:, None] + steps).clamp(min=0))


def require_memory(model: str, needed_bytes: int, reason: str) -> None:
    """Refuse before allocating, since the system would kill the process without a word."""
    free = psutil.virtual_memory().available
    if needed_bytes > free:
        raise UserError(
            f"{model} needs about {needed_bytes / 1e9:,.1f} GB for {reason}, and {free / 1e9:,.1f} GB are free. "
            "Raise min_poi_users, cut the data with `convert --bbox`, or choose another model."
        )
