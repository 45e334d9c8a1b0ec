"""Training a generator against a discriminator, each with its own optimiser. The model is an `AdversarialModel`."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

from recbole_poi.data.loaders import TrainLoader
from recbole_poi.data.queries import Batch
from recbole_poi.models.interface import Losses
from recbole_poi.training.trainer import POITrainer


class AdversarialTrainer(POITrainer):
    def _players(self) -> list[nn.Module]:
        return [player for player in (self.hooks.generator, self.hooks.discriminator) if player is not None]

    def _steps(self, train_data: TrainLoader, epoch: int) -> Iterator[Losses]:
        contested = self.hooks.discriminator is not None and self.hooks.adversarial
        by_epoch = self.hooks.alternate == "epoch"
        for batch in self._batches(train_data, epoch) if contested and by_epoch else ():
            with torch.no_grad():
                generated = self._generate(batch)
            yield self.discriminator_step(batch, generated)
        for batch in self._batches(train_data, epoch):
            generated = self._generate(batch)
            if contested and not by_epoch:
                yield self.discriminator_step(batch, generated)
            yield self.generator_step(batch, generated)

    def _generate(self, batch: Batch) -> Any:
        with self.optimizations[0].autocast():
            return self.hooks.generate(batch)

    def discriminator_step(self, batch: Batch, generated: Any) -> Losses:
        return self.optimizations[1].step(lambda: self.hooks.discriminator_losses(batch, generated))

    def generator_step(self, batch: Batch, generated: Any) -> Losses:
        return self.optimizations[0].step(lambda: self.hooks.generator_losses_alone(batch, generated))
