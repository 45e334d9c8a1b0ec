"""HabitRank as a RecBole model: it trains the network, and scores through the package `habitrank`.

docs/habitrank.md says how it works.
"""

import math
from collections.abc import Collection
from functools import partial
from typing import Annotated, Literal

import numpy as np
import torch
from pydantic import BeforeValidator, Field, PositiveInt
from recbole.config import Config
from recbole.utils import ModelType
from torch import Tensor

from recbole_poi.core.checkins import RECENT_HISTORY
from recbole_poi.core.errors import UserError
from recbole_poi.core.progress import tracked
from recbole_poi.core.scoring import EligiblePlaces
from recbole_poi.data.corpus import PlaceTensors
from recbole_poi.data.dataset import POIDataset
from recbole_poi.data.eligibility import Eligibility, Shortlist
from recbole_poi.data.queries import Batch
from recbole_poi.data.timelines import Timelines
from recbole_poi.habitrank.arrays import CandidateRules, QueryArrays
from recbole_poi.habitrank.city import N_POPULAR, City
from recbole_poi.habitrank.features import GROUPS
from recbole_poi.habitrank.reasons import reasons_of_lists
from recbole_poi.habitrank.scorer import QUERIES_AT_ONCE, Shortlister
from recbole_poi.habitrank.threads import FEWEST_PIECES, city_threads
from recbole_poi.models.habitrank import training
from recbole_poi.models.habitrank.network import WithNetworks
from recbole_poi.models.interface import GeneralPOIModel
from recbole_poi.models.layers.optimizers import build_optimizer
from recbole_poi.settings.schema import Checked

_TRAINING_KEYS = ("epochs", "eval_step", "learner", "learning_rate", "momentum", "train_batch_size", "weight_decay")
_PASSES = 3
_FEWEST_STEPS = 200  # little data is gone through more often, to make so many...
_MOST_PASSES = 8  # ...up to this
_AMPLE_STEPS = 600  # a pass of fewer decays the weights faster, up to tenfold, so as to hold them back as much
_NEAR_SHARE = 0.2  # of `max_train_queries`, for the network of `near`
_FEWEST_NEAR_QUERIES = 500  # with fewer, serving reranks by distance instead


def _split(groups: object) -> object:
    return groups.replace(",", " ").split() if isinstance(groups, str) else groups


class RankingSettings(Checked):
    visited_candidates: PositiveInt  # per query, from its history
    new_candidates: PositiveInt  # per query, from outside it
    without_features: Annotated[list[Literal[GROUPS]], BeforeValidator(_split)]  # type: ignore[valid-type]


class FittingSettings(RankingSettings):
    max_train_queries: PositiveInt  # bounds the time and memory of a fit
    passes: PositiveInt | None  # over the training queries
    epochs: PositiveInt | None  # the same, by RecBole's name


class HabitRank(GeneralPOIModel, WithNetworks):
    class Settings(FittingSettings):
        hidden_size: Annotated[int, Field(ge=2)]

    type = ModelType.TRADITIONAL
    reads_history = True
    reads_item_list = False
    reads_query_time = True
    needs_trained_user = False
    learns_pois = False
    training_keys: Collection[str] = _TRAINING_KEYS
    compiles = True
    oldest_weights_format = 2

    def __init__(self, config: Config, dataset: POIDataset) -> None:
        super().__init__(config, dataset)
        self.batch_size = config["train_batch_size"]
        self.learner = config["learner"]
        self.momentum = config["momentum"]
        self.learning_rate = config["learning_rate"]
        self.weight_decay = config["weight_decay"]
        self.add_networks(self.hidden_size, self.settings.without_features)
        places = dataset.places
        coordinates, category, private = _arrays(places)
        checkins = dataset.timelines.numpy()
        friendships = dataset.friendships.numpy()
        self.city = City(checkins, friendships, coordinates, category, places.n_categories, private)

    @property
    def hidden_size(self) -> int:
        return self.settings.hidden_size

    def fit_epoch(self, dataset: POIDataset, epoch: int) -> dict[str, float]:
        batches = self.training_batches(dataset, self.settings.max_train_queries)
        if not batches:
            raise UserError("HabitRank has nothing to learn from: no user has 2 training check-ins.")
        self.scorer.calibrate(training.sample_values(batches).to(self.device))
        passes = max(_PASSES, min(_MOST_PASSES, _FEWEST_STEPS // len(batches)))
        weight_decay = self.weight_decay * min(10, max(1, _AMPLE_STEPS / len(batches)))
        losses = self.learn(batches, passes, weight_decay)
        del batches
        self._fit_near(dataset)
        return losses

    def _fit_near(self, dataset: POIDataset) -> None:
        """No task is scored with this network, so it changes no figure of a run."""
        batches = self.training_batches(dataset, math.ceil(self.settings.max_train_queries * _NEAR_SHARE), near=True)
        if sum(len(batch.weight) for batch in batches) >= _FEWEST_NEAR_QUERIES:
            network = self.begin_near()
            training.learn(network, batches, _PASSES, self._optimizer(network, self.weight_decay))

    def training_batches(self, dataset: POIDataset, most: int, near: bool = False) -> list[training.TrainingBatch]:
        city = self.city
        known = city.crowd.visitors > 0
        rules = CandidateRules(
            if_visited=known,
            if_unvisited=known,
            popular=city.most_visited.order,
            n_popular=N_POPULAR,
            visited=self.settings.visited_candidates,
            unvisited=self.settings.new_candidates,
            training=True,
        )
        city.neighbours.find(city.crowd.poi)
        timelines = Timelines.viewing(dataset.timelines.numpy().tail(RECENT_HISTORY))  # as the crowd has them
        choose = partial(training.near_queries, city) if near else training.training_queries
        queries = choose(timelines, most, dataset.config["history"] == "session")
        pieces = queries.split(self.batch_size)

        torch_threads = torch.get_num_threads()
        # A GPU takes its work from one thread.
        is_shared = len(pieces) >= FEWEST_PIECES and self.device == torch.device("cpu")
        threads = torch_threads if is_shared else 1
        try:
            with city_threads(city, threads, begin=partial(torch.set_num_threads, 1)) as map_in_threads:
                batches = training.batches(pieces, map_in_threads, rules, self.scorer)
                return list(tracked(batches, "Describing the training queries", len(pieces)))
        finally:
            torch.set_num_threads(torch_threads)  # which threads that start later take too

    def learn(self, batches: list[training.TrainingBatch], usual_passes: int, decay: float) -> dict[str, float]:
        passes = self.settings.passes or self.settings.epochs or usual_passes
        return training.learn(self.scorer, batches, passes, self._optimizer(self.scorer, decay), self.end_pass)

    def _optimizer(self, network: torch.nn.Module, decay: float) -> torch.optim.Optimizer:
        return build_optimizer(network.parameters(), self.learner, self.learning_rate, decay, self.momentum)

    def shortlist(self, batch: Batch, k: int, eligibility: Eligibility) -> Shortlist:
        shortlister = Shortlister(self.city, self.settings.visited_candidates, self.settings.new_candidates)
        everything = torch.arange(self.n_items, device=eligibility.known.device)
        eligible = EligiblePlaces(
            if_unvisited=eligibility.if_unvisited.cpu().numpy(),
            if_visited=eligibility.if_visited(everything).cpu().numpy(),
            is_filtered=eligibility.allowed is not None,
        )
        networks = self.in_numpy()
        task = batch.task or "next"
        pieces = shortlister.scored(self._queries(batch), k, eligible, networks, task, torch.get_num_threads())
        rows, pois, scores = [], [], []
        for number, piece in enumerate(pieces):
            rows.append(piece.drawn.query + number * QUERIES_AT_ONCE)
            pois.append(piece.drawn.poi)
            scores.append(piece.score)
        return Shortlist(*(torch.from_numpy(np.concatenate(parts)).to(self.device) for parts in (rows, pois, scores)))

    def full_sort_predict(self, batch: Batch) -> Tensor:
        """The candidates' scores, and below them the other POIs in order of their visitors."""
        visitors = torch.from_numpy(self.city.crowd.visitors).to(self.device)
        row, poi, score = self.shortlist(batch, 1, Eligibility(visitors > 0, new_only=batch.task == "new"))
        floor = score.new_zeros(len(batch)).scatter_reduce(0, row, score, "amin", include_self=False)
        scores = floor[:, None] - 1 + (visitors.log1p() - visitors.max().log1p())
        return scores.index_put_((row, poi), score)

    # The packaged HabitRank is served without this class. These two serve a user's subclass of it.

    def adopt_places(self, places: PlaceTensors) -> None:
        self.n_items = len(places)
        self.city = self.city.with_places(*_arrays(places))

    def explain(self, batch: Batch, pois: Tensor) -> list[list[str]]:
        """A few words on each of `pois`, which is [queries, k]; "" where that is 0."""
        reasons = reasons_of_lists(self.city, self._queries(batch), pois.cpu().numpy(), batch.task or "next")
        return reasons.astype(str).tolist()

    def _queries(self, batch: Batch) -> QueryArrays:
        user = batch[self.USER_ID].cpu().numpy()
        is_in_crowd = (user > 0) & (user < self.n_users)
        is_timed = batch.task == "next" and batch.query_time is not None
        target_time = batch.now.cpu().numpy() if is_timed else None
        return QueryArrays.of(np.where(is_in_crowd, user, 0), batch.history.numpy(), target_time)


def _arrays(places: PlaceTensors) -> tuple[np.ndarray | None, np.ndarray, np.ndarray]:
    coordinates = None if places.coordinates is None else places.coordinates.cpu().numpy()
    return coordinates, places.category.cpu().numpy(), places.private.cpu().numpy()
