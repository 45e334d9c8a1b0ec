"""A fit's curves: by pass for a model that fits once, such as HabitRank, and as TensorBoard logs."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from recbole.utils import ModelType
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from recbole_poi.core.files import writing
from recbole_poi.data.loaders import EvalLoader
from recbole_poi.evaluation.metrics import smaller_is_better
from recbole_poi.results.record import Epoch
from recbole_poi.training.checkpoint import State, restore, snapshot
from recbole_poi.training.trainer import POITrainer


class Passes:
    """Each one's weights are kept and validated afterwards, so that watching can't change the fit or its time."""

    def __init__(self, trainer: POITrainer) -> None:
        self.trainer, self.model = trainer, trainer.model
        self.entries: list[Epoch] = []
        self.states: list[State] = []

    @contextmanager
    def watched(self) -> Iterator[None]:
        if self.model.type == ModelType.TRADITIONAL:
            self.model.end_pass = self._keep
        try:
            yield
        finally:
            self.model.__dict__.pop("end_pass", None)

    def _keep(self, losses: Mapping[str, float]) -> None:
        self.entries.append(Epoch(epoch=len(self.entries) + 1, losses=dict(losses)))
        self.states.append(snapshot(self.model))

    def validate(self, valid_data: EvalLoader) -> None:
        """Every `eval_step` passes. The trainer has validated the last already."""
        trainer, config = self.trainer, self.trainer.config
        if not self.entries or not (last := trainer.progress.epochs[-1].get("valid")):
            return
        self.entries[-1].valid, fitted = last, snapshot(self.model)
        for entry, state in zip(self.entries[:-1], self.states, strict=False):
            if entry.epoch % config["eval_step"] == 0:
                restore(self.model, state)
                figures = trainer.validate(valid_data, config["show_progress"])
                metrics = config.valid_metrics
                entry.valid = {f"{task} {metrics[task]}": figures[task][metrics[task]] for task in figures}
        restore(self.model, fitted)

    def best_at_last(self) -> list[str]:
        """The tasks in which the last pass did better than every earlier one."""
        if not self.entries:
            return []
        tasks = []
        progress = self.trainer.progress
        earlier = [entry.valid for entry in self.entries[:-1] if entry.valid]
        for name, figure in self.entries[-1].valid.items():
            task, _, metric = name.partition(" ")
            sign = -1 if smaller_is_better(metric) else 1
            is_kept = progress.best_epoch[task] == len(progress.epochs)  # fine-tuning may have been thrown away
            if is_kept and all(sign * figure > sign * each[name] for each in earlier):
                tasks.append(task)
        return tasks


class EpochLog:
    """Unlike a SummaryWriter it writes in this thread, where a full disk can be reported."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / f"events.out.tfevents.{time.time_ns()}"

    def __call__(self, entry: dict[str, Any]) -> None:
        """The loss that is minimised is `Loss/Train`, as in RecBole."""
        scalars = {f"Loss/{'Train' if name == 'loss' else name}": loss for name, loss in entry["losses"].items()}
        scalars |= {f"Valid/{name}": value for name, value in entry.get("valid", {}).items()}
        summary = Summary(value=[Summary.Value(tag=tag, simple_value=value) for tag, value in scalars.items()])
        event = Event(wall_time=time.time(), step=entry["epoch"], summary=summary)
        with writing(self.path):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("ab") as file:
                RecordWriter(file).write(event.SerializeToString())
