"""SOAP (Vyas et al., 2024): AdamW, run along the principal axes of each weight matrix's gradients.

Many of the features say nearly the same, and plain AdamW is slow to learn from the differences between them. A fit on
one small city did worse with it, so only pretraining uses it.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM, _MEMORY, _AXES_MEMORY = 0.9, 0.99, 0.98
_AXES_EVERY = 10  # steps


class Soap(torch.optim.Optimizer):
    def __init__(self, weights: Iterable[Tensor], learning_rate: float, weight_decay: float) -> None:
        super().__init__(weights, {"lr": learning_rate, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                change = _direction(weight.grad.reshape(-1, weight.shape[-1]), self.state[weight])
                weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(change.view_as(weight), alpha=group["lr"])


def _direction(gradient: Tensor, state: dict[str, Any]) -> Tensor:
    products = gradient @ gradient.T, gradient.T @ gradient
    if not state:
        state |= {"steps": 0, "products": [torch.zeros_like(each) for each in products]}
        state |= {"mean": torch.zeros_like(gradient), "square": torch.zeros_like(gradient)}
    for mean, product in zip(state["products"], products, strict=True):
        mean.lerp_(product, 1 - _AXES_MEMORY)
    if state["steps"] % _AXES_EVERY == 0:
        state["axes"] = [torch.linalg.eigh(each.double())[1].float() for each in state["products"]]
    state["steps"] += 1
    left, right = state["axes"]
    mean = state["mean"].lerp_(gradient, 1 - _MOMENTUM) / (1 - _MOMENTUM ** state["steps"])
    square = state["square"].lerp_((left.T @ gradient @ right) ** 2, 1 - _MEMORY) / (1 - _MEMORY ** state["steps"])
    # Just after the axes have turned, `square` may be far too small along some.
    return left @ (left.T @ mean @ right / (square.sqrt() + 1e-8)).clamp_(-1, 1) @ right.T
