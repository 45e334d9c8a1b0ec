"""Softmaxes and sums over groups of unequal size, without padding. `group` gives each entry's group, in order."""

import torch
from torch import Tensor
from torch.nn import functional as F


def group_sum(values: Tensor, group: Tensor, n_groups: int) -> Tensor:
    return values.new_zeros(n_groups, *values.shape[1:]).index_add(0, group, values)


def group_shares(values: Tensor, group: Tensor, n_groups: int) -> Tensor:
    """Positive values, scaled to sum to 1 in each group."""
    return values / group_sum(values, group, n_groups).index_select(0, group)


def group_softmax(logits: Tensor, group: Tensor, n_groups: int) -> Tensor:
    """Over the first dimension."""
    logits = logits.float()
    spread = group.view(-1, *[1] * (logits.dim() - 1)).expand_as(logits)
    peaks = logits.new_full((n_groups, *logits.shape[1:]), -torch.inf)
    peaks.scatter_reduce_(0, spread, logits.detach(), "amax")
    return group_shares((logits - peaks.index_select(0, group)).exp(), group, n_groups)


def weighted_rows(table: Tensor, index: Tensor, weights: Tensor, group: Tensor, n_groups: int) -> Tensor:
    """[n_groups, width]: each group's sum of `weights * table[index]`, with no copy made of the rows."""
    starts = torch.searchsorted(group, torch.arange(n_groups, device=group.device))
    return F.embedding_bag(index, table.float(), starts, mode="sum", per_sample_weights=weights.float())
