"""All that a trainer or a ranker asks of a model. What only serving asks is in serving/recbole_scorer.py.

A plain RecBole class may have any of these names, and `hooks_of` fills in the rest.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from inspect import isfunction
from typing import Any, Literal

import torch
from pydantic import BaseModel
from recbole.config import Config
from recbole.data.dataset import Dataset
from recbole.data.interaction import Interaction
from recbole.model.abstract_recommender import (
    AbstractRecommender,
    AutoEncoderMixin,
    GeneralRecommender,
    SequentialRecommender,
)
from recbole.utils import InputType, ModelType
from torch import Tensor, nn

from recbole_poi.core.errors import UserError
from recbole_poi.data.dataset import POIDataset
from recbole_poi.data.eligibility import Eligibility, Shortlist
from recbole_poi.data.loaders import Rows
from recbole_poi.data.queries import Batch
from recbole_poi.data.training_data import RecBoleData, TrainingData
from recbole_poi.settings.registry import nearest_entry, reads_no_user_id
from recbole_poi.settings.schema import Checked

Losses = dict[str, Tensor]  # by name; the first is minimised, and the rest are its parts, for the log

# RecBole's graph models keep their last output in these, and would go on scoring with it.
_RECBOLE_CACHES = ("restore_user_e", "restore_item_e", "i_embedding")


class POIModel:
    """Beside RecBole's `calculate_loss`, `predict` and `full_sort_predict`. All that is fitted is in `state_dict`."""

    Settings: type[BaseModel] = Checked  # its own keys
    input_type = InputType.POINTWISE
    reads_history = False  # else it is given only the user, and is scored once for each
    reads_item_list = True  # else a query has only `batch.history`, and not RecBole's padded lists as well
    needs_trained_user = True  # then OwnVisits answers for users without training data
    learns_pois = True  # it has weights per POI, so serving doesn't tell it of visits to other people's homes
    learns_from_users = True  # its weights are fitted to the data, so forgetting a person takes a new fit
    training_rows: Rows = "checkin"
    min_history = 1  # the shortest prefix to train on
    uses_labels = True  # if it is pointwise, it gets sampled negatives and `label`
    loss_names: Sequence[str] = ()  # in the log, of a tuple of losses
    loss_tolerance = 0.0  # if set, training ends with the first epoch that changes the loss by less than this share
    training_keys: Collection[str] = ()  # of the gradient trainer's keys, those that `fit_epoch` obeys too
    finetunes = False  # `fit_epoch` loads weights in epoch 1 and trains them in epoch 2, which must clearly beat it
    compiles = False  # at its first use, so `run` tries it on a few check-ins before it measures time and memory
    oldest_weights_format = 1  # a folder of an earlier format is fitted again, by `fit_epoch`, as it is loaded
    # Its constructor calls `training_data`, and its methods `training_batch` and `batch_of`.
    runs_on_recbole_data = False

    ITEM_ID: str

    def __init__(self, config: Config, dataset: Dataset) -> None:
        super().__init__(config, dataset)  # type: ignore[call-arg]
        self.n_users = dataset.user_num
        defaults = nearest_entry(type(self)).defaults
        given = {key: config[key] for key in self.Settings.model_fields if key in config}
        self.settings: Any = self.Settings(
            **{key: defaults[key] for key in defaults.keys() & self.Settings.model_fields} | given
        )
        self._recbole_data = None
        if isinstance(dataset, POIDataset):
            dataset.require_split()
        elif self.runs_on_recbole_data:
            self._recbole_data = RecBoleData(config, dataset)
        else:
            raise UserError(f"{config['model']} needs recbole_poi's Config, create_dataset and data_preparation.")

    def training_data(self, dataset: Dataset) -> TrainingData:
        return self._recbole_data or dataset

    def batch_of(self, interaction: Interaction) -> Batch:
        if isinstance(interaction, Batch):
            return interaction
        if self._recbole_data is None:
            raise UserError("A model that was built from recbole_poi's dataset takes the batches of its loaders.")
        return self._recbole_data.batch(interaction)

    def training_batch(self, interaction: Interaction) -> Batch:
        """RecBole's loader yields check-ins, with sampled negatives among them that this model may have no use for."""
        if isinstance(interaction, Batch) or self._recbole_data is None:
            return self.batch_of(interaction)
        return self._recbole_data.training_batch(interaction, self.training_rows == "user")

    def begin_epoch(self, epoch: int) -> None:
        """Called before each epoch, counted from 1."""

    def end_pass(self, losses: Mapping[str, float]) -> None:
        """For a model that fits once, to call after each pass within `fit_epoch`. `run` then draws its curves."""

    def weights_changed(self) -> None:
        """Clear caches, after an epoch and after loading."""

    def fit_epoch(self, dataset: POIDataset, epoch: int) -> Mapping[str, Tensor | float] | None:
        """Optional: fit without the trainer's gradient steps, and give any losses for the log."""
        return None

    def full_sort_predict(self, batch: Batch) -> Tensor:
        """[batch, POIs] scores. Column 0 is padding, and is never listed."""
        raise NotImplementedError

    def predict(self, batch: Batch) -> Tensor:
        return self.full_sort_predict(batch).gather(1, batch[self.ITEM_ID][:, None])[:, 0]

    def shortlist(self, batch: Batch, k: int, eligibility: Eligibility) -> Shortlist:
        """Optional: score a few candidates, in place of the whole catalogue."""
        raise NotImplementedError

    def has_learnt_from(self, dataset: str) -> bool:
        """Of pretrained weights: may they have seen this dataset's test part? Its table then says so."""
        return False


class GeneralPOIModel(POIModel, GeneralRecommender):
    """A `GeneralRecommender` with checked `settings`."""


class SequentialPOIModel(POIModel, SequentialRecommender):
    """A `SequentialRecommender` with checked `settings`."""

    reads_history = True
    training_rows: Rows = "prefix"
    uses_labels = False  # a softmax over all POIs would take sampled negatives for targets

    def last_pois(self, batch: Interaction, count: int) -> Tensor:
        """[batch, count]: the last POIs, oldest first. A shorter history repeats its first."""
        steps = torch.arange(-count, 0, device=self.device)
        return batch[self.ITEM_SEQ].gather(1, (batch[self.ITEM_SEQ_LEN][:, None] + steps).clamp(min=0))


class AdversarialModel(POIModel):
    """A generator and a discriminator with no weight in common. List it before the general or sequential base."""

    generator: nn.Module
    discriminator: nn.Module | None
    alternate: Literal["batch", "epoch"] = "batch"  # how long each player's turn is
    adversarial = True  # false for as long as the discriminator is to rest

    def generate(self, batch: Batch) -> Any:
        """Its result serves both losses, so that the generator runs once a batch."""
        raise NotImplementedError

    def discriminator_losses(self, batch: Batch, generated: Any) -> Losses:
        """It must detach what it takes from `generated`."""
        raise NotImplementedError

    def generator_losses(self, batch: Batch, generated: Any) -> Losses:
        raise NotImplementedError

    def generator_losses_alone(self, batch: Batch, generated: Any) -> Losses:
        """With the discriminator frozen, so that it gets none of their gradient."""
        judge = self.discriminator
        frozen = [weight for weight in judge.parameters() if weight.requires_grad] if judge is not None else []
        for weight in frozen:
            weight.requires_grad_(False)
        try:
            return self.generator_losses(batch, generated)
        finally:
            for weight in frozen:
                weight.requires_grad_(True)

    def calculate_loss(self, interaction: Interaction) -> Tensor:
        """For a trainer with one optimiser: both players' losses, each of which reaches only its own weights."""
        batch = self.training_batch(interaction)
        generated = self.generate(batch)
        players = [self.generator_losses_alone(batch, generated)]
        if self.discriminator is not None and self.adversarial:
            players.append(self.discriminator_losses(batch, generated))
        return torch.stack([next(iter(losses.values())) for losses in players]).sum()


class _Adapter:
    """A plain RecBole model or class, which takes what it lacks from the base class of its kind."""

    def __init__(self, model: Any) -> None:
        self._model = model
        kind: Any = model if isinstance(model, type) else type(model)
        self._base = SequentialPOIModel if kind.type == ModelType.SEQUENTIAL else GeneralPOIModel
        self._listed: dict[str, Any] = {"needs_trained_user": not reads_no_user_id(kind)}
        if issubclass(kind, AutoEncoderMixin):
            self._listed["training_rows"] = "user"
        if kind.type == ModelType.TRADITIONAL:
            self._listed["uses_labels"] = False

    def __getattr__(self, name: str) -> Any:
        if hasattr(self._model, name):
            return getattr(self._model, name)
        if name in self._listed:
            return self._listed[name]
        default = getattr(AdversarialModel if name in vars(AdversarialModel) else self._base, name)
        return default.__get__(self) if isfunction(default) else default


def hooks_of(model: Any) -> AdversarialModel:
    """Any model or model class, with every name of the interface."""
    return model if isinstance(model, AdversarialModel) else _Adapter(model)  # type: ignore[return-value]


@dataclass(frozen=True)
class Traits:
    """Which of the optional methods a class has."""

    fitting: Literal["gradient", "adversarial", "direct"]
    scoring: Literal["shortlist", "full_sort_predict", "predict"]


def traits_of(model: type) -> Traits:
    if not issubclass(model, AbstractRecommender):
        raise UserError(f"{model.__name__} must subclass RecBole's GeneralRecommender or SequentialRecommender.")
    if getattr(model, "type", None) not in (ModelType.GENERAL, ModelType.TRADITIONAL, ModelType.SEQUENTIAL):
        raise UserError(f"{model.__name__} is neither a general nor a sequential model, and only those run here.")
    bases = (AdversarialModel, POIModel, AbstractRecommender)
    written = [vars(base) for base in model.__mro__ if base not in bases]
    optional = ("shortlist", "full_sort_predict")
    own = (
        name for name in optional if all(getattr(model, name, None) is not getattr(base, name, None) for base in bases)
    )
    # The nearest class decides, so that a subclass's own calculate_loss isn't passed over.
    ways = {"generator_losses": "adversarial", "fit_epoch": "direct", "calculate_loss": "gradient"}
    fitting: Any = next((way for names in written for name, way in ways.items() if name in names), "direct")
    scoring: Any = next(own, "predict")
    return Traits(fitting, scoring)


def forget_caches(model: nn.Module) -> None:
    """Call after the weights have changed."""
    for name in _RECBOLE_CACHES:
        if isinstance(vars(model).get(name), Tensor):
            setattr(model, name, None)
    hooks_of(model).weights_changed()
