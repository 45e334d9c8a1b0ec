"""Training on a sample of the catalogue, for models whose output layer spans every POI."""

from typing import NamedTuple

import torch
from torch import Tensor


class Columns(NamedTuple):
    pois: Tensor  # sorted
    stands_for: Tensor  # how many POIs each represents: a sum weighted by this is unbiased for the catalogue's


def sample_columns(required: Tensor, n_pois: int, count: int) -> Columns:
    """The `required` POIs, which stand for themselves, and about `count` others drawn uniformly."""
    required = required.unique()
    drawn = torch.randint(1, n_pois, (count,), device=required.device)
    pois = torch.cat([required, drawn]).unique()
    chance = 1 - (1 - 1 / (n_pois - 1)) ** count
    return Columns(pois, torch.where(torch.isin(pois, required), 1.0, 1 / chance))
