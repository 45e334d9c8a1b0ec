"""Chosen entries of a matrix product."""

import warnings
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from recbole_poi.models.layers.segments import weighted_rows


def some_products(left: Tensor, right: Tensor, per_row: Tensor, columns: Tensor) -> Tensor:
    """The entries of left @ right.T at `columns`, of which each row has `per_row`. The rest is never computed."""
    return (OrderedGradients.apply if left.is_cuda else _sampled_product)(left, right, per_row, columns)


def _sampled_product(left: Tensor, right: Tensor, per_row: Tensor, columns: Tensor) -> Tensor:
    with warnings.catch_warnings(), torch.autocast(left.device.type, enabled=False):
        warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
        starts, shape = F.pad(per_row.cumsum(0), (1, 0)), (len(left), len(right))
        pattern = torch.sparse_csr_tensor(starts, columns, left.new_zeros(len(columns)), shape, check_invariants=False)
        return torch.sparse.sampled_addmm(pattern, left, right.T, beta=0).values()


class OrderedGradients(torch.autograd.Function):
    """CUDA's own gradients of this product sum in no fixed order, so one seed would give different weights."""

    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor, per_row: Tensor, columns: Tensor) -> Tensor:
        ctx.save_for_backward(left, right, per_row, columns)
        return _sampled_product(left, right, per_row, columns)

    @staticmethod
    def backward(ctx: Any, of_products: Tensor) -> tuple[Tensor, Tensor, None, None]:
        left, right, per_row, columns = ctx.saved_tensors
        rows, (by_column, order) = torch.repeat_interleave(per_row), columns.sort(stable=True)
        of_left = weighted_rows(right, columns, of_products, rows, len(left))
        of_right = weighted_rows(left, rows[order], of_products[order], by_column, len(right))
        return of_left, of_right, None, None
