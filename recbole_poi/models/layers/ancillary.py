"""SGANet's ancillary information (its section 3.4): a Gaussian kernel on POI pairs, ratings and visit counts."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from recbole_poi.geo import nearest_neighbours
from recbole_poi.models.layers.segments import group_softmax
from recbole_poi.models.layers.sparse_products import some_products
from recbole_poi.models.layers.visits import Embedded, InputVisits

CountSoftmax = Literal["log", "raw"]
_NEGLIGIBLE = 1e-3  # kernel values below this are left out of q


def visit_weights(inputs: InputVisits, count_softmax: CountSoftmax | None, use_ratings: bool) -> Tensor:
    """w [visits]: the mean of a softmax over visit counts and one over ratings, scaled to average 1 in a history."""
    counts = inputs.times.float()
    uniform = torch.zeros_like(counts)
    by_count = {"log": counts.log1p(), "raw": counts, None: uniform}[count_softmax]
    logits = torch.stack([by_count, inputs.ratings() if use_ratings else uniform], dim=1)
    return group_softmax(logits, inputs.row, inputs.size).mean(1) * inputs.sizes[inputs.row]


class GaussianKernel(nn.Module):
    """K_ij = exp(-km^2 / (2 sigma^2)) where j is among i's nearest, and 0 elsewhere."""

    neighbours: Tensor
    values: Tensor

    def __init__(self, coordinates: Tensor, k: int, sigma_km: float, with_self: bool) -> None:
        super().__init__()
        neighbours, km = nearest_neighbours(coordinates, k)
        neighbours = torch.cat([torch.arange(len(km))[:, None], neighbours], dim=1)
        values = F.pad((-0.5 * (km / sigma_km).square()).exp(), (1, 0), value=float(with_self))
        # A sparse product needs each row's columns in order.
        neighbours, order = neighbours.sort(dim=1)
        self.register_buffer("neighbours", neighbours, persistent=False)
        self.register_buffer("values", values.gather(1, order), persistent=False)

    def _of_others(self, pois: Tensor) -> Tensor:
        return self.values[pois] * (self.neighbours[pois] != pois[:, None])

    def surroundings(self, pois: Tensor, table: Tensor) -> Tensor:
        """[pois, d]: the kernel-weighted mean of each one's neighbours in `table`, itself left out."""
        values = self._of_others(pois)
        shares = values / (values.sum(1, keepdim=True) + 1e-8)
        return F.embedding_bag(self.neighbours[pois], table, mode="sum", per_sample_weights=shares)

    def forward(self, embedded: Embedded, outputs: Tensor, columns: Tensor, pull: Tensor | None = None) -> Tensor:
        """q [batch, columns]: q_j = sum over visits i of w_i K_ij (W1[i] . W4[j]).

        `outputs` holds W4's rows for the sorted POIs `columns`. A visit's `pull` lifts all of its neighbours.
        """
        inputs = embedded.inputs
        column_of = columns.new_full((len(self.values),), -1)
        column_of[columns] = torch.arange(len(columns), device=columns.device)
        column, values = column_of[self.neighbours[inputs.pois]], self.values[inputs.pois]  # [POIs, k]
        linked = (column >= 0) & (values > _NEGLIGIBLE)
        products = some_products(embedded.pois, outputs, linked.sum(1), column[linked])
        influence = torch.zeros_like(values).masked_scatter(linked, products) * values
        terms = influence.index_select(0, inputs.slot) * embedded.weights[:, None]  # [visits, k]
        if pull is not None:
            others = self._of_others(inputs.pois)
            # In a crowded spot, each neighbour gets less.
            reach = others * linked * (1 + others.sum(1, keepdim=True)).rsqrt()
            terms = terms + reach.index_select(0, inputs.slot) * pull[:, None]
        cells = column.clamp(min=0).index_select(0, inputs.slot) + len(columns) * inputs.row[:, None]
        scores = terms.new_zeros(inputs.size * len(columns)).scatter_add(0, cells.flatten(), terms.flatten())
        return inputs.scale * scores.view(inputs.size, -1)
