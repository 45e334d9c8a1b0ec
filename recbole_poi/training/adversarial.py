"""Training a generator against a discriminator, each with its own optimiser."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import torch

from recbole_poi.data.queries import Batch
from recbole_poi.training.objective import Losses, Objective
from recbole_poi.training.trainer import POITrainer


class AdversarialTrainer(POITrainer):
    """The model provides:

    - the modules `generator` and `discriminator` (which may be None), with no weight in common;
    - `generate(batch)`, whose result serves both losses, so that the generator runs once a batch;
    - `discriminator_losses(batch, generated)`, which must detach what it takes from `generated`, and
      `generator_losses(batch, generated)`. Each gives named losses, and the first is minimised;
    - optionally `alternate = "epoch"`, for a whole pass of each in turn; and `adversarial = False` for as long as
      the discriminator is to rest.
    """

    @cached_property
    def objectives(self) -> list[Objective]:
        players = (self.model.generator, self.model.discriminator)
        return [Objective(player, self.config) for player in players if player is not None]

    def _train_epoch(self, epoch: int) -> Iterator[Losses]:
        contested = self.model.discriminator is not None and getattr(self.model, "adversarial", True)
        by_epoch = getattr(self.model, "alternate", "batch") == "epoch"
        for batch in self._batches(epoch) if contested and by_epoch else ():
            with torch.no_grad():
                generated = self._generate(batch)
            yield self.discriminator_step(batch, generated)
        for batch in self._batches(epoch):
            generated = self._generate(batch)
            if contested and not by_epoch:
                yield self.discriminator_step(batch, generated)
            yield self.generator_step(batch, generated)

    def _generate(self, batch: Batch) -> Any:
        with self.objectives[0].autocast():
            return self.model.generate(batch)

    def discriminator_step(self, batch: Batch, generated: Any) -> Losses:
        return self.objectives[1].step(lambda: self.model.discriminator_losses(batch, generated))

    def generator_step(self, batch: Batch, generated: Any) -> Losses:
        judge = self.model.discriminator
        # Frozen, so that no time goes on gradients that would be thrown away.
        frozen = [weight for weight in judge.parameters() if weight.requires_grad] if judge is not None else []
        for weight in frozen:
            weight.requires_grad_(False)
        try:
            return self.objectives[0].step(lambda: self.model.generator_losses(batch, generated))
        finally:
            for weight in frozen:
                weight.requires_grad_(True)
