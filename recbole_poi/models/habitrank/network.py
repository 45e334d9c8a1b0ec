"""The network that scores candidates, with one head per task."""

from collections.abc import Collection

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from recbole_poi.models.habitrank.features import GROUPS, N_MOMENTS, N_OWN, NAMES, UNITS, Described

HEADS = ("future", "new", "next", "next_at_time")


class Scorer(nn.Module):
    """score = f(own) + sum_j g_j(own) * crowd_j, with every g_j positive.

    The crowd's counts pass through no hidden layer, so the score can't fall as any of them rises.
    """

    units: Tensor
    used: Tensor
    mean: Tensor
    spread: Tensor

    def __init__(self, n_categories: int, hidden_size: int, without: Collection[str]) -> None:
        super().__init__()
        self.without = without
        self.register_buffer("units", torch.tensor(UNITS), persistent=False)
        self.register_buffer("used", torch.tensor([group not in without for group in GROUPS for _ in GROUPS[group]]))
        self.register_buffer("mean", torch.zeros(len(NAMES)))
        self.register_buffer("spread", torch.ones(len(NAMES)))
        self.first = nn.Linear(N_OWN, hidden_size)
        self.category = nn.Parameter(torch.zeros(n_categories, hidden_size))
        self.last_category = nn.Parameter(torch.zeros(n_categories, hidden_size))
        self.moment = nn.Parameter(torch.zeros(N_MOMENTS, hidden_size))
        self.second = nn.Linear(hidden_size, hidden_size // 2)
        self.heads = nn.Linear(hidden_size // 2, len(HEADS))
        self.gates = nn.Linear(hidden_size // 2, len(HEADS) * (len(NAMES) - N_OWN))
        nn.init.constant_(self.gates.bias, -2.5)

    def compress(self, values: Tensor) -> Tensor:
        return (values / self.units).add_(1).log_()

    def calibrate(self, compressed: Tensor) -> None:
        """Standardise by this sample. A feature that never varies in it is left out, since nothing is learnt of it."""
        spread, self.mean = torch.std_mean(compressed, dim=0, correction=0)
        self.used &= spread > 1e-4
        self.spread = spread.clamp(min=0.2)

    def forward(self, pairs: Described) -> Tensor:
        """[pairs, heads], from compressed values."""
        values = (pairs.values - self.mean).mul_(self.used / self.spread)
        own, crowd = values[:, :N_OWN], values[:, N_OWN:]
        hidden, context = self.first(own), self.moment[pairs.moment] * ("hours" not in self.without)
        if "category" not in self.without and len(self.category) > 1:
            hidden = hidden + self.category.index_select(0, pairs.category)
            context = context + self.last_category[pairs.last_category]
        hidden = self.second((hidden + context.index_select(0, pairs.query)).relu_()).relu_()
        gates = softplus(self.gates(hidden)).view(len(hidden), len(HEADS), crowd.size(1))
        return self.heads(hidden) + (gates * crowd[:, None]).sum(-1)
