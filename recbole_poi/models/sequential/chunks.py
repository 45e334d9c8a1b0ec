"""Training a sequence model on every position of a run of check-ins at once.

A prefix per row would encode each check-in again for every later one. Here timelines are cut into chunks of at most
`MAX_ITEM_LIST_LENGTH` steps, at other places in every epoch.
"""

from typing import NamedTuple

import torch
from recbole.config import Config
from torch import Tensor

from recbole_poi.core.errors import UserError
from recbole_poi.data.dataset import POIDataset
from recbole_poi.data.loaders import Rows
from recbole_poi.data.queries import Batch
from recbole_poi.models.interface import SequentialPOIModel

_FIELDS = ("poi", "time", "utc_offset")


class Chunks(NamedTuple):
    row: Tensor  # [chunks], in the batch
    user: Tensor  # [chunks]
    poi: Tensor  # [chunks, length], oldest first, with zeros after the last
    time: Tensor
    utc_offset: Tensor

    @property
    def real(self) -> Tensor:
        return self.poi > 0

    @property
    def local_time(self) -> Tensor:
        return self.time + 60 * self.utc_offset

    def at_last(self, values: Tensor) -> Tensor:
        """Of [chunks, length, ...] values, those at each chunk's last check-in."""
        return values[torch.arange(len(values), device=values.device), self.real.sum(1) - 1]

    def long_and_short(self) -> list[tuple[Tensor, int]]:
        """The two groups of chunks that need the least padding between them, each with the length of its longest."""
        lengths, order = self.real.sum(1).clamp(min=1).sort(descending=True, stable=True)
        saved = (lengths[0] - lengths) * torch.arange(len(lengths), 0, -1, device=lengths.device)
        cut = int(saved.argmax())
        return [(order[part], int(lengths[part][0])) for part in (slice(cut), slice(cut, None)) if len(order[part])]

    def cut(self, rows: Tensor, length: int) -> "Chunks":
        """Those chunks, without the padding after `length`."""
        fields = (each[rows, :length] for each in (self.poi, self.time, self.utc_offset))
        return Chunks(self.row[rows], self.user[rows], *fields)


class ChunkedModel(SequentialPOIModel):
    """Its output at a position must not depend on later ones."""

    training_rows: Rows = "chunk"

    def __init__(self, config: Config, dataset: POIDataset) -> None:
        super().__init__(config, dataset)
        if dataset.timelines.lengths.max() < 2:
            raise UserError(f"{config['model']} has nothing to learn from: no user has 2 training check-ins.")

    def last_chunks(self, batch: Batch) -> Chunks:
        """For scoring: the end of each history."""
        fields = (batch.history.padded(self.max_seq_length, field) for field in _FIELDS)
        return Chunks(torch.arange(len(batch), device=self.device), batch[self.USER_ID], *fields)

    def training_chunks(self, batch: Batch) -> tuple[Chunks, Chunks]:
        """Inputs, and the check-ins that follow them. Every check-in but a history's first is a target once."""
        row, runs = batch.history.chunks(self.max_seq_length)
        width = max(2, int(runs.lengths.max()))
        fields = [runs.padded(width, field) for field in _FIELDS]
        users = batch[self.USER_ID][row]
        real = fields[0][:, 1:] > 0
        inputs = Chunks(row, users, *(each[:, :-1] * real for each in fields))
        return inputs, Chunks(row, users, *(each[:, 1:] for each in fields))


def mean_or_zero(losses: Tensor) -> Tensor:
    """A batch's users may all have a single check-in, and so no target."""
    return losses.sum() / max(1, losses.numel())
