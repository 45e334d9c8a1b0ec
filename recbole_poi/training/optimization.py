"""One set of weights with its optimiser. An adversarial model has two."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from recbole.config import Config
from torch import nn, optim
from torch.nn.parallel import DistributedDataParallel

from recbole_poi import processes
from recbole_poi.models.interface import Losses
from recbole_poi.models.layers.optimizers import build_optimizer


class _Caller(nn.Module):
    """DistributedDataParallel watches `forward`, and RecBole's models compute their losses elsewhere."""

    def __init__(self, weights: nn.Module) -> None:
        super().__init__()
        self.weights = weights

    def forward(self, compute: Callable[[], Losses]) -> Losses:
        return compute()


class Optimization:
    def __init__(self, weights: nn.Module, config: Config) -> None:
        self.weights, self.clip, self.device = weights, config["clip_grad_norm"], config["device"]
        self.optimizers = _optimizers(weights, config)
        self.mixed_precision = config["enable_amp"]
        self.scaler = torch.GradScaler(enabled=config["enable_scaler"] and self.device.type == "cuda")
        self.caller: nn.Module = _Caller(weights)
        if processes.count() > 1:
            self.caller = DistributedDataParallel(self.caller, find_unused_parameters=True, broadcast_buffers=False)

    def autocast(self) -> Any:
        # bfloat16 needs no loss scaling; float16 is for those who ask for the scaler.
        precision = torch.float16 if self.scaler.is_enabled() else torch.bfloat16
        return torch.autocast(self.device.type, precision, enabled=self.mixed_precision)

    def step(self, compute: Callable[[], Losses]) -> Losses:
        with self.autocast():
            losses = self.caller(compute)
        loss = next(iter(losses.values()))
        self.weights.zero_grad()
        if not loss.requires_grad:  # a model that only counts as the batches go by
            return losses
        self.scaler.scale(loss).backward()
        if self.clip:
            for optimizer in self.optimizers:
                self.scaler.unscale_(optimizer)
            dense = [each for each in self.weights.parameters() if each.grad is not None and not each.grad.is_sparse]
            nn.utils.clip_grad_norm_(dense, **self.clip)
        for optimizer in self.optimizers:
            self.scaler.step(optimizer)
        self.scaler.update()
        return {name: value.detach() for name, value in losses.items()}


@contextmanager
def steady_arithmetic(reproducible: bool) -> Iterator[None]:
    """Sums in a fixed order, so that a seed gives one result; and no denormals, which slow a CPU manyfold."""
    before = torch.get_deterministic_debug_mode()
    filling = torch.utils.deterministic.fill_uninitialized_memory  # type: ignore[attr-defined]
    torch.set_deterministic_debug_mode("warn" if reproducible else "default")
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    torch.set_flush_denormal(True)
    try:
        # Importing RecBole's sequential models turns this debugging aid on, and it slows every step.
        with torch.autograd.set_detect_anomaly(False):
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.utils.deterministic.fill_uninitialized_memory = filling  # type: ignore[attr-defined]
        torch.set_deterministic_debug_mode(before)


def _optimizers(weights: nn.Module, config: Config) -> list[optim.Optimizer]:
    rate, learner = config["learning_rate"], config["learner"]
    tables = [module for module in weights.modules() if isinstance(module, nn.Embedding) and module.sparse]
    for table in tables:  # the other learners need the whole gradient
        table.sparse = learner == "sparse_adam"
    sparse = [table.weight for table in tables if table.sparse]
    dense = [each for each in weights.parameters() if not any(each is table for table in sparse)]
    optimizers = [build_optimizer(dense, learner, rate, config["weight_decay"], config["momentum"])] if dense else []
    return optimizers + ([optim.SparseAdam(sparse, lr=rate)] if sparse else [])
