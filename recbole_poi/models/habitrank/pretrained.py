"""HabitRank from weights that were learnt in other cities. docs/pretrained.md is their card."""

import json
from collections.abc import Collection
from pathlib import Path

import torch
from safetensors.torch import save

from recbole_poi.data.dataset import POIDataset
from recbole_poi.habitrank.features import GROUP_OF, NAMES
from recbole_poi.habitrank.network import PRETRAINED_HIDDEN_SIZE, SHIPPED, read_pretrained
from recbole_poi.models.habitrank.model import FittingSettings, HabitRank, RankingSettings
from recbole_poi.models.habitrank.network import WithNetworks
from recbole_poi.models.habitrank.training import sample_values

_PASSES = 3


def weights_file(networks: WithNetworks, learnt_from: list[str]) -> bytes:
    """`learnt_from` names every dataset that may hold check-ins which the weights have seen."""
    return save(networks.state_dict(), {"about": json.dumps({"features": NAMES, "learnt_from": learnt_from})})


class HabitRankPretrained(HabitRank):
    class Settings(RankingSettings):
        pretrained_weights: str | None  # a file, in place of the shipped one

    learns_from_users = False
    training_keys: Collection[str] = ()
    hidden_size = PRETRAINED_HIDDEN_SIZE

    @property
    def _path(self) -> Path:
        return Path(self.settings.pretrained_weights or SHIPPED).expanduser()

    @property
    def _allowed(self) -> torch.Tensor:
        """By feature: whether `without_features` leaves it."""
        return torch.tensor([group not in self.settings.without_features for group in GROUP_OF], device=self.device)

    def fit_epoch(self, dataset: POIDataset, epoch: int) -> dict[str, float]:
        """The weights join the model's state, so that a saved folder needs no other file."""
        weights, _ = read_pretrained(self._path)
        self.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
        self.scorer.used &= self._allowed
        self.near_scorer.used &= self._allowed
        return {}

    def has_learnt_from(self, dataset: str) -> bool:
        _, learnt_from = read_pretrained(self._path)
        return dataset in learnt_from


class HabitRankFinetuned(HabitRankPretrained):
    """The network of `near` stays as it is, since no validation would show whether training had helped it."""

    class Settings(HabitRankPretrained.Settings, FittingSettings):
        pass

    learns_from_users = True
    training_keys = HabitRank.training_keys
    finetunes = True

    def fit_epoch(self, dataset: POIDataset, epoch: int) -> dict[str, float]:
        if epoch == 1:
            return super().fit_epoch(dataset, epoch)
        batches = self.training_batches(dataset, self.settings.max_train_queries)
        if not batches:
            return {}
        self.scorer.admit(sample_values(batches).to(self.device), self._allowed)
        return self.learn(batches, _PASSES, self.weight_decay)
