"""HabitRank's network in torch, which only trains it. habitrank/network.py explains it, and scores with it."""

from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, silu, softplus

from recbole_poi.habitrank.features import GROUP_OF, N_OWN, NAMES, UNITS
from recbole_poi.habitrank.network import GATE_OFFSET, HEADS, N_CROWD, PRIOR, Networks

_LEAST_VARIATION = 1e-4  # a feature that varies less counts as constant
_LEAST_SPREAD = 0.2  # that a feature is divided by


class TrainableNetwork(nn.Module):
    units: Tensor
    prior: Tensor
    used: Tensor
    mean: Tensor
    spread: Tensor

    def __init__(self, hidden_size: int, without: Collection[str]) -> None:
        super().__init__()
        self.register_buffer("units", torch.tensor(UNITS), persistent=False)
        self.register_buffer("prior", torch.tensor(PRIOR), persistent=False)
        self.register_buffer("used", torch.tensor([group not in without for group in GROUP_OF]))
        self.register_buffer("mean", torch.zeros(len(NAMES)))
        self.register_buffer("spread", torch.ones(len(NAMES)))
        self.first = nn.Linear(N_OWN, hidden_size)
        self.second = nn.Linear(hidden_size, hidden_size // 2 * 2)
        # Per head: f, then the gates.
        self.head_weight = nn.Parameter(0.05 * torch.randn(len(HEADS), 1 + N_CROWD, hidden_size // 2))
        self.head_bias = nn.Parameter(torch.zeros(len(HEADS), 1 + N_CROWD))

    def compress(self, values: Tensor) -> Tensor:
        return (values / self.units).add_(1).log_()

    def calibrate(self, compressed: Tensor) -> None:
        """Standardise by this sample. A feature that never varies in it is left out, since nothing is learnt of it."""
        spread, self.mean = torch.std_mean(compressed, dim=0, correction=0)
        self.used &= spread > _LEAST_VARIATION
        self.spread = spread.clamp(min=_LEAST_SPREAD)

    def admit(self, compressed: Tensor, allowed: Tensor) -> None:
        """Bring in the allowed features that never varied before and do in this sample."""
        spread, mean = torch.std_mean(compressed, dim=0, correction=0)
        fresh = allowed & ~self.used & (spread > _LEAST_VARIATION)
        self.mean[fresh] = mean[fresh]
        self.spread[fresh] = spread[fresh].clamp(min=_LEAST_SPREAD)
        self.first.weight.data[:, fresh[:N_OWN]] = 0
        self.used |= fresh

    def forward(self, compressed: Tensor, heads: slice = slice(None)) -> Tensor:
        """[pairs, heads]."""
        values = (compressed - self.mean).mul_(self.used / self.spread)
        own, crowd = values[:, :N_OWN], values[:, N_OWN:]
        hidden = silu(self.first(own))
        # A gated layer, since much of what matters is a product, such as of a distance and the user's usual step.
        weight, factor_weight = self.second.weight.chunk(2)
        bias, factor_bias = self.second.bias.chunk(2)
        hidden = silu(linear(hidden, weight, bias)) * linear(hidden, factor_weight, factor_bias + 1)

        weight, bias = self.head_weight[heads], self.head_bias[heads]
        plain = linear(hidden, weight[:, 0], bias[:, 0]) + (own @ self.prior)[:, None]
        gates = softplus(linear(hidden, weight[:, 1:].flatten(0, 1), bias[:, 1:].flatten() + GATE_OFFSET))
        gates = gates.view(len(hidden), len(weight), N_CROWD)  # [pairs, heads, the crowd's features]
        return plain + (gates * crowd[:, None]).sum(-1)


class WithNetworks(nn.Module):
    """HabitRank's weights, under the names that `Networks` reads."""

    counts_own_user: Tensor
    device: torch.device

    def add_networks(self, hidden_size: int, without: Collection[str]) -> None:
        self.scorer = TrainableNetwork(hidden_size, without)
        # It uses no feature until it is trained, and the data may have too little to train it on.
        self.near_scorer = TrainableNetwork(hidden_size, without=GROUP_OF).requires_grad_(False)
        self.register_buffer("counts_own_user", torch.tensor(False))
        self.register_load_state_dict_pre_hook(_complete_format_2)

    def begin_near(self) -> TrainableNetwork:
        """The network of `near`, ready to be trained on from the usual one."""
        self.near_scorer.load_state_dict(self.scorer.state_dict())
        # It is of all moves, however slow. Where few are short, it would count against the very nearest places.
        self.near_scorer.used[NAMES.index("usual_reach")] = False
        return self.near_scorer.requires_grad_(True)

    def in_numpy(self) -> Networks:
        """With today's weights."""
        return Networks.of({name: values.cpu().numpy() for name, values in self.state_dict().items()})


def _complete_format_2(model: WithNetworks, state: dict[str, Tensor], *_: Any) -> None:
    """Its saved models have one network."""
    if "counts_own_user" not in state:
        state["counts_own_user"] = torch.tensor(True)
        state |= {
            name: torch.zeros_like(each) for name, each in model.near_scorer.state_dict(prefix="near_scorer.").items()
        }
