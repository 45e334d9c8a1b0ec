"""Training batches, gathered from the timelines as they are needed."""

from typing import Literal

import torch
from recbole.config import Config
from recbole.data.dataloader.abstract_dataloader import AbstractDataLoader
from recbole.utils import InputType
from torch import Tensor

from recbole_poi import processes
from recbole_poi.data.batches import Fields
from recbole_poi.data.dataset import POIDataset
from recbole_poi.data.queries import Batch
from recbole_poi.data.timelines import is_among, pair_keys
from recbole_poi.errors import UserError

# checkin: a (user, POI) pair per check-in. pair: each distinct pair once. user: a user alone. With these three,
# `history` is the user's whole training timeline. prefix: a check-in, and as history all that came before it.
Rows = Literal["checkin", "pair", "user", "prefix"]

_MOST_REDRAWS = 50


class NegativeSampler:
    """Draws POIs that have a training check-in; RecBole's samplers count test rows too."""

    def __init__(self, config: Config, dataset: POIDataset) -> None:
        args, device = config["train_neg_sample_args"], config["device"]
        checkins = dataset.timelines.poi.bincount().to(device)
        self.pois = checkins.nonzero()[:, 0]
        popular = args["distribution"] == "popularity"
        self.cumulative = checkins[self.pois].double().pow(args["alpha"]).cumsum(0) if popular else None
        visits = dataset.visits
        self.visited = None if config["repeatable"] else pair_keys(visits.row, visits.poi).to(device)

    def sample(self, users: Tensor, positives: Tensor) -> Tensor:
        negatives = self._draw(len(users))
        doubtful = torch.arange(len(users), device=users.device)
        # Bounded, since a user may have been everywhere.
        for _ in range(_MOST_REDRAWS):
            if self.visited is None:
                doubtful = doubtful[negatives[doubtful] == positives[doubtful]]
            else:
                doubtful = doubtful[is_among(pair_keys(users[doubtful], negatives[doubtful]), self.visited)]
            if not len(doubtful):
                break
            negatives[doubtful] = self._draw(len(doubtful))
        return negatives

    def _draw(self, count: int) -> Tensor:
        if self.cumulative is None:
            return self.pois[torch.randint(len(self.pois), (count,), device=self.pois.device)]
        points = torch.rand(count, dtype=torch.float64, device=self.pois.device) * self.cumulative[-1]
        return self.pois[torch.searchsorted(self.cumulative, points)]


class TrainLoader(AbstractDataLoader):
    """Yields whole batches on the model's device. With several processes, each takes its share of every batch."""

    def __init__(self, config: Config, dataset: POIDataset, rows: Rows, min_history: int = 1) -> None:
        self.kind, self.min_history = rows, min_history
        self.timelines = dataset.timelines.to(config["device"])
        self.fields = Fields(dataset)
        self.rows = self._rows(dataset).to(config["device"])
        if not len(self.rows):
            raise UserError(
                f"{config['model']} has nothing to learn from: no user has {min_history + 1} training check-ins."
            )
        self.order = self.rows

        self.negatives = 0 if rows == "user" else config["train_neg_sample_args"]["sample_num"]
        self.pairwise = config["MODEL_INPUT_TYPE"] == InputType.PAIRWISE
        # As in RecBole, train_batch_size counts the rows after negatives have multiplied them.
        self.copies = max(1, self.negatives + (not self.pairwise))
        self.rows_per_batch = max(1, config["train_batch_size"] // self.copies)
        self.sample_size = -(-len(self.rows) // self.rows_per_batch)
        super().__init__(config, dataset, NegativeSampler(config, dataset) if self.negatives else None)

    def _rows(self, dataset: POIDataset) -> Tensor:
        timelines = dataset.timelines
        if self.kind == "user":
            return timelines.lengths.nonzero()[:, 0]
        if self.kind == "pair":
            return timelines.offsets[dataset.visits.row] + dataset.visits.latest
        return (timelines.position >= (self.min_history if self.kind == "prefix" else 0)).nonzero()[:, 0]

    def _init_batch_size_and_step(self) -> None:
        self.step = 1  # the DataLoader's samples are our batches

    def set_epoch(self, epoch: int) -> None:
        """Shuffle by seed and epoch alone, so that every process, and a resumed run, agrees."""
        if self.config["shuffle"]:
            random = torch.Generator().manual_seed(self.config["seed"] * 1_000_003 + epoch)
            self.order = self.rows[torch.randperm(len(self.rows), generator=random).to(self.rows.device)]

    def collate_fn(self, index: list[int]) -> Batch:
        rows = self.order[index[0] * self.rows_per_batch :][: self.rows_per_batch]
        rows = rows[processes.rank() % len(rows) :: processes.count()]
        if self.kind == "user":
            return Batch(self.fields.of_users(rows), self.timelines.histories(rows))
        return self.transform(self._dataset, self._checkins(rows))

    def _checkins(self, rows: Tensor) -> Batch:
        config, timelines, positives = self.config, self.timelines, len(rows)
        rows = rows.repeat(self.copies)
        users, pois = timelines.user[rows], timelines.poi[rows]
        fields = {name: timelines.fields[field][rows] for field, name in self.fields.names.items()}
        if self.negatives and self.pairwise:
            fields |= self.fields.of_pois(self._sampler.sample(users, pois), config["NEG_PREFIX"])
        elif self.negatives:
            pois[positives:] = self._sampler.sample(users[positives:], pois[positives:])
            fields[config["LABEL_FIELD"]] = (torch.arange(len(rows), device=rows.device) < positives).float()
        fields |= self.fields.of_users(users) | self.fields.of_pois(pois)
        if self.kind != "prefix":
            return Batch(fields, timelines.histories(users))
        history = timelines.histories(users, timelines.position[rows])
        query_time = timelines.time[rows] if config["query_time"] else None
        return Batch(fields | self.fields.of_history(history), history, query_time=query_time)
