"""TensorBoard logs, written as the training goes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from torch.utils.tensorboard import SummaryWriter


@contextmanager
def epoch_logger(folder: Path) -> Iterator[Callable[[dict[str, Any]], None]]:
    """Yield a function that takes an epoch's entry. The loss that is minimised is `Loss/Train`, as in RecBole."""
    with SummaryWriter(str(folder)) as writer:

        def log_epoch(entry: dict[str, Any]) -> None:
            scalars = {f"Loss/{'Train' if name == 'loss' else name}": loss for name, loss in entry["losses"].items()}
            scalars |= {f"Valid/{name}": value for name, value in entry.get("valid", {}).items()}
            for tag, value in scalars.items():
                writer.add_scalar(tag, value, entry["epoch"])

        yield log_epoch
