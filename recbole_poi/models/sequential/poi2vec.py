"""POI2Vec: POI embeddings with a geographical hierarchical softmax (Feng et al. 2017).

A POI scores ln P(POI | user) + ln P(POI | recent check-ins). The second comes from a binary tree, which first halves
the map into regions and then leads down a Huffman tree of each region's POIs. A POI near a border is in every region
that its square overlaps.

Departures: Adam on batches, and a full softmax for the user. The target's time is usually hidden, so the context is
measured back from the last check-in, and `recent_in` says in which tasks it is used at all.
"""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from recbole.config import Config
from torch import Tensor, nn
from torch.nn import functional as F

from recbole_poi.core.tasks import TaskName
from recbole_poi.core.times import HOUR
from recbole_poi.data.dataset import POIDataset
from recbole_poi.data.queries import Batch
from recbole_poi.data.timelines import pair_keys, split_keys
from recbole_poi.models.interface import SequentialPOIModel
from recbole_poi.models.layers.basic import normal_table
from recbole_poi.models.layers.graphs import Graph
from recbole_poi.models.layers.products import linear
from recbole_poi.models.layers.sampling import SamplingSettings, ScoredPOIs
from recbole_poi.models.layers.sparse import OrderedGradients
from recbole_poi.settings.schema import OneOrMore

_LEAST_PROBABILITY = 1e-30
_MOST_LOGITS = 3_000_000  # more would each need new memory
_MOST_PATHS = 1_000_000  # whose probabilities are held at once


class POI2VecSettings(SamplingSettings):
    embedding_size: PositiveInt
    init_std: PositiveFloat
    theta: PositiveFloat  # degrees: the side of a POI's square; a region's sides are at most twice that
    recent_hours: NonNegativeFloat  # tau
    recent_in: OneOrMore[TaskName]


class TreePath(NamedTuple):
    poi: int
    share: float
    turns: tuple[int, ...]  # 2 * node for a left turn, and 1 more for a right one


class Tree:
    """The `paths` from the root, and the number of inner `nodes`. Regions without a POI are pruned."""

    def __init__(self, coordinates: Tensor, checkins: Tensor, theta: float) -> None:
        self.coordinates = coordinates.double()
        self.checkins = checkins
        self.theta = theta
        self.nodes = 0
        low, high = self.coordinates[1:].aminmax(dim=0)
        pois = torch.arange(1, len(coordinates))
        self.paths = list(self._divide(pois, torch.ones(len(pois)), low, high, ()))

    def _fork(self, turns: tuple[int, ...]) -> list[tuple[int, ...]]:
        self.nodes += 1
        return [(*turns, 2 * self.nodes - 2), (*turns, 2 * self.nodes - 1)]

    def _divide(
        self, pois: Tensor, shares: Tensor, low: Tensor, high: Tensor, turns: tuple[int, ...]
    ) -> Iterator[TreePath]:
        axis = int((high - low).argmax())
        if high[axis] - low[axis] <= 2 * self.theta:
            yield from self._huffman(pois, shares, turns)
            return
        middle = (low[axis] + high[axis]) / 2
        centres = self.coordinates[pois, axis]
        start = (centres - self.theta / 2).clamp(min=low[axis])
        stop = (centres + self.theta / 2).clamp(max=high[axis])
        below = ((middle - start) / (stop - start).clamp(min=1e-12)).clamp(0, 1)
        lower_high, upper_low = high.clone(), low.clone()
        lower_high[axis] = upper_low[axis] = middle
        halves = [half for half in ((below, low, lower_high), (1 - below, upper_low, high)) if half[0].any()]
        for (part, *box), onward in zip(halves, self._fork(turns) if len(halves) == 2 else [turns], strict=True):
            yield from self._divide(pois[part > 0], (shares * part)[part > 0], box[0], box[1], onward)

    def _huffman(self, pois: Tensor, shares: Tensor, turns: tuple[int, ...]) -> Iterator[TreePath]:
        leaves = list(zip(pois.tolist(), shares.tolist(), strict=True))
        children = {}
        # The 1 keeps POIs without check-ins from forming a chain.
        heap = sorted((count + 1, leaf) for leaf, count in enumerate(self.checkins[pois].tolist()))
        for parent in range(len(leaves), 2 * len(leaves) - 1):
            counts, children[parent] = zip(heapq.heappop(heap), heapq.heappop(heap), strict=True)
            heapq.heappush(heap, (sum(counts), parent))
        waiting = [(heap[0][1], turns)]
        while waiting:
            node, way = waiting.pop()
            if node in children:
                waiting += zip(children[node], self._fork(way), strict=True)
            else:
                yield TreePath(*leaves[node], way)


class HierarchicalSoftmax(nn.Module):
    def __init__(self, tree: Tree, n_pois: int, settings: POI2VecSettings) -> None:
        super().__init__()
        pois, shares, turns = zip(*tree.paths, strict=True)
        self.n_paths = len(pois)
        self.paths_of = Graph(n_pois, torch.tensor(pois), torch.arange(self.n_paths), torch.tensor(shares))
        owners = torch.repeat_interleave(torch.tensor([len(way) for way in turns]))
        self.turns_of = Graph(self.n_paths, owners, torch.tensor([turn for way in turns for turn in way]).long())
        self.nodes = normal_table(max(1, tree.nodes), settings.embedding_size, settings.init_std)  # psi

    def path_probabilities(self, contexts: Tensor) -> Tensor:
        """[paths, contexts]"""
        logits = linear(self.nodes.weight, contexts)
        left = F.logsigmoid(logits)
        return self.turns_of(torch.stack([left, left - logits], dim=1).flatten(0, 1)).exp_()

    def of_all(self, contexts: Tensor) -> Tensor:
        """[contexts, POIs]: ln P."""
        groups = contexts.split(max(16, _MOST_PATHS // self.n_paths))
        chances = torch.cat([self.paths_of(self.path_probabilities(group)).T for group in groups])
        return chances.clamp_(min=_LEAST_PROBABILITY).log_()

    def of_one(self, contexts: Tensor, pois: Tensor) -> Tensor:
        """[contexts]: ln P of each one's own POI."""
        rows, paths = self.paths_of.edges_from(pois)
        on_path, edges = self.turns_of.edges_from(self.paths_of.targets[paths])
        turns = self.turns_of.targets[edges]
        pairs, index = pair_keys(rows[on_path], turns // 2).unique(return_inverse=True)  # paths share their first nodes
        whose, nodes = split_keys(pairs)
        products = OrderedGradients.apply(contexts, self.nodes.weight, whose.bincount(minlength=len(pois)), nodes)
        logits = products.index_select(0, index) * (1 - 2 * (turns % 2))
        chances = logits.new_zeros(len(paths)).index_add(0, on_path, F.logsigmoid(logits)).exp()
        total = logits.new_zeros(len(pois)).index_add(0, rows, chances * self.paths_of.weights[paths])
        return total.clamp(min=_LEAST_PROBABILITY).log()


class POI2Vec(SequentialPOIModel):
    Settings = POI2VecSettings
    loss_names = ("user", "context")

    def __init__(self, config: Config, dataset: POIDataset) -> None:
        super().__init__(config, dataset)
        settings = self.settings
        self.TIME = config["TIME_FIELD"]
        self.users = normal_table(self.n_users, settings.embedding_size, settings.init_std)
        self.pois = normal_table(self.n_items, settings.embedding_size, settings.init_std)
        tree = Tree(dataset.coordinates, dataset.timelines.poi.bincount(minlength=self.n_items), settings.theta)
        self.softmax = HierarchicalSoftmax(tree, self.n_items, settings)

    def _contexts(self, batch: Batch, time: Tensor) -> tuple[Tensor, Tensor]:
        """The rows that have check-ins within tau before `time`, and phi for those."""
        history = batch.history.tail(self.max_seq_length)
        recent = time[history.rows] - history.flat("time") <= self.settings.recent_hours * HOUR
        rows, index = history.rows[recent].unique_consecutive(return_inverse=True)
        vectors = self.pois(history.flat()[recent])
        return rows, vectors.new_zeros(len(rows), vectors.size(1)).index_add(0, index, vectors)

    def _by_user(self, users: Tensor, targets: Tensor) -> Tensor:
        """ln P(target | user), in no set order. Each user has one softmax, and a few are held at a time."""
        scored = ScoredPOIs.of(targets, self.n_items, self.settings)
        users, index = users.unique(return_inverse=True)
        table, shift = scored.rows(self.pois), scored.stands_for.log()
        columns = scored.columns(targets)
        size = max(128, _MOST_LOGITS // len(table))
        parts = []
        for block, vectors in enumerate(self.users(users).split(size)):
            inside = index // size == block
            parts.append(linear(vectors, table, shift).log_softmax(dim=1)[index[inside] % size, columns[inside]])
        return torch.cat(parts)

    def calculate_loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        targets = batch[self.POS_ITEM_ID]
        by_user = self._by_user(batch[self.USER_ID], targets)
        rows, contexts = self._contexts(batch, batch[self.TIME])
        return -by_user.mean(), -self.softmax.of_one(contexts, targets[rows]).sum() / len(targets)

    def full_sort_predict(self, batch: Batch) -> Tensor:
        scores = F.pad((self.users(batch[self.USER_ID]) @ self.pois.weight[1:].T).log_softmax(dim=1), (1, 0))
        rows, contexts = self._contexts(batch, batch.now)
        if batch.task in self.settings.recent_in and len(rows):
            scores[rows] += self.softmax.of_all(contexts)
        return scores
