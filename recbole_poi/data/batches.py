"""Filling RecBole's fields from users and histories, the same way in training and in scoring."""

from recbole.data.interaction import Interaction
from torch import Tensor

from recbole_poi.data.dataset import POIDataset
from recbole_poi.data.queries import Batch, Queries
from recbole_poi.data.timelines import Histories


class BatchBuilder:
    """Keeps what it needs of the dataset on the model's device."""

    def __init__(self, dataset: POIDataset, with_lists: bool = True) -> None:
        self._with_lists = with_lists
        self.config, self.names = dataset.config, dataset.recbole_names
        self.user_field = dataset.uid_field
        self._of_users = self._on_device(dataset.get_user_feature())
        self._of_pois = self._on_device(dataset.get_item_feature())

    def _on_device(self, features: Interaction) -> dict[str, Tensor]:
        return {name: values.to(self.config["device"]) for name, values in features.interaction.items()}

    def of_users(self, users: Tensor) -> dict[str, Tensor]:
        return {name: values[users] for name, values in self._of_users.items()}

    def of_pois(self, pois: Tensor, prefix: str = "") -> dict[str, Tensor]:
        return {prefix + name: values[pois] for name, values in self._of_pois.items()}

    def of_history(self, history: Histories) -> dict[str, Tensor]:
        width, suffix = self.config["MAX_ITEM_LIST_LENGTH"], self.config["LIST_SUFFIX"]
        lists = {name + suffix: history.padded(width, field) for field, name in self.names.items()}
        return lists | {self.config["ITEM_LIST_LENGTH_FIELD"]: history.lengths.clamp(max=width)}

    def batch(self, queries: Queries) -> Batch:
        fields = self.of_users(queries.user) | (self.of_history(queries.model_history) if self._with_lists else {})
        # Some of RecBole's models read the target even to score. They get the padding.
        fields[self.names["poi"]] = queries.user.new_zeros(len(queries))
        return Batch(fields, queries.model_history, queries.task.name, queries.time)
