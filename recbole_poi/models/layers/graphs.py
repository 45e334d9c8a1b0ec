"""Sparse relations between users and POIs: friendships, visits, steps and neighbourhoods."""

import logging
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from recbole_poi.data.dataset import POIDataset
from recbole_poi.data.timelines import expand_ranges

log = logging.getLogger(__name__)

_MOST_PAIRS = 1_000_000  # of POIs, whose kernel is held at once


class Graph(nn.Module):
    """Weighted edges, ordered by source. They come from the dataset, so they aren't saved with the model."""

    offsets: Tensor
    targets: Tensor
    weights: Tensor

    def __init__(self, n_sources: int, sources: Tensor, targets: Tensor, weights: Tensor | None = None) -> None:
        super().__init__()
        order = sources.argsort(stable=True)
        weights = torch.ones_like(sources) if weights is None else weights
        self.register_buffer("offsets", F.pad(sources.bincount(minlength=n_sources).cumsum(0), (1, 0)), False)
        self.register_buffer("targets", targets[order], False)
        self.register_buffer("weights", weights[order].float(), False)

    def forward(self, values: Tensor) -> Tensor:
        """The matrix product: for each source, the weighted sum of its targets' rows of `values`."""
        weights = self.weights.to(values.dtype)
        return F.embedding_bag(
            self.targets, values.contiguous(), self.offsets[:-1], mode="sum", per_sample_weights=weights
        )

    def degrees(self, nodes: Tensor) -> Tensor:
        return self.offsets[nodes + 1] - self.offsets[nodes]

    def edges_from(self, nodes: Tensor) -> tuple[Tensor, Tensor]:
        """For every edge that leaves one of `nodes`: which of them, and its index in `targets` and `weights`."""
        return expand_ranges(self.offsets[nodes], self.offsets[nodes + 1])

    def step(self, nodes: Tensor) -> Tensor:
        """A random neighbour of each node. Each must have one."""
        draws = torch.randint(2**40, nodes.shape, device=nodes.device)
        return self.targets[self.offsets[nodes] + draws % self.degrees(nodes)]


class TwoWayGraph(Graph):
    """A square one that keeps its transpose. Else every gradient of its product would sort the edges anew."""

    def __init__(self, n_nodes: int, sources: Tensor, targets: Tensor, weights: Tensor) -> None:
        super().__init__(n_nodes, sources, targets, weights)
        self.transpose = Graph(n_nodes, targets, sources, weights)

    def forward(self, values: Tensor) -> Tensor:
        return _LinearMap.apply(values, super().forward, self.transpose)

    def dense(self, sources: Tensor, targets: Tensor) -> Tensor:
        """[sources, targets]: that part of the matrix. The `targets` are distinct."""
        rows, edges = self.edges_from(sources)
        width = len(targets) + 1  # the last column takes the edges that lead elsewhere
        column_of = targets.new_full((len(self.offsets) - 1,), width - 1)
        column_of[targets] = torch.arange(width - 1, device=targets.device)
        cells = rows * width + column_of.index_select(0, self.targets.index_select(0, edges))
        matrix = self.weights.new_zeros(len(sources) * width).index_add_(0, cells, self.weights.index_select(0, edges))
        return matrix.view(-1, width)[:, :-1]


class _LinearMap(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, matrix: Callable[[Tensor], Tensor], transpose: Graph) -> Tensor:
        ctx.transpose = transpose
        return matrix(values)

    @staticmethod
    def backward(ctx: Any, of_output: Tensor) -> tuple[Tensor, None, None]:
        return ctx.transpose(of_output), None, None


def friend_graph(dataset: POIDataset, term: str) -> Graph | None:
    """The friendships. Without any, None, and a line in the log that names the `term` to be dropped."""
    if not len(dataset.friendships):
        log.info("%s leaves out %s, since the data has no friendships", dataset.config["model"], term)
        return None
    return Graph(dataset.user_num, *dataset.friendships.unbind(1))


def sum_over_visited(rows: Tensor, pois: Tensor, shape: tuple[int, int], kernel: Callable[[Tensor], Tensor]) -> Tensor:
    """[histories, POIs]: each history's sum of `kernel`, which gives the effect [some, POIs] of some POIs on all.

    History `rows[i]` holds `pois[i]`. The kernel is worked out once for a POI, however many histories hold it.
    """
    distinct, index = pois.unique(return_inverse=True)
    total = torch.zeros(shape, device=index.device)
    size = max(64, _MOST_PAIRS // shape[1])
    for first in range(0, len(distinct), size):
        inside = (index >= first) & (index < first + size)
        total += Graph(shape[0], rows[inside], index[inside] - first)(kernel(distinct[first : first + size]))
    return total
