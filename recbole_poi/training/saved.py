"""A saved model in torch: writing its folder, and building the model again from it. folder.py reads the files."""

import io
import json
import logging
import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from safetensors.torch import load

from recbole_poi.core.errors import UserError
from recbole_poi.core.tasks import FitOn, TaskName
from recbole_poi.core.version import __version__
from recbole_poi.data.corpus import Corpus, Feature
from recbole_poi.data.dataset import POIDataset
from recbole_poi.data.loaders import TrainLoader
from recbole_poi.data.timelines import Timelines
from recbole_poi.models.interface import hooks_of
from recbole_poi.settings.config import Config
from recbole_poi.settings.files import overall_defaults
from recbole_poi.settings.model_plan import ModelPlan
from recbole_poi.settings.registry import ModelEntry
from recbole_poi.settings.schema import RunSettings, TrainingSettings
from recbole_poi.sources.manifest import file_sha256
from recbole_poi.training.building import build_model, fit_directly
from recbole_poi.training.checkpoint import Progress, State, restore, snapshot, write_tensors
from recbole_poi.training.folder import (
    FILES,
    FORMAT_VERSION,
    POIS,
    WEIGHTS,
    DatasetFacts,
    Description,
    SavedFolder,
    by_epoch,
)

log = logging.getLogger(__name__)

_CORPUS_TENSORS = ("kept", "train_end", "valid_end", "cold", "friendships")


def write_model(folder: Path, train_data: TrainLoader, progress: Progress) -> None:
    """Fill an empty folder, as `whole_folder` gives one."""
    config, corpus = train_data.config, train_data.corpus
    states = progress.states
    weights = {f"{epoch}/{name}": tensor for epoch, state in states.items() for name, tensor in state.items()}
    write_tensors(weights, folder / "weights.safetensors")
    write_corpus(folder, corpus)
    entry = config.plan.entry
    description = {
        "format_version": FORMAT_VERSION,
        "written_by": f"recbole-poi {__version__}",
        "model": entry.name,
        "packaged_model": entry.origin,
        "own_class": None if entry.packaged else entry.class_path,
        "fit_on": train_data.fit_on,
        "best_epoch": progress.best_epoch,
        "settings": config.stored_values(),
        "dataset": {name: getattr(corpus, name) for name in DatasetFacts.model_fields},
        "features": {name: [each.source, each.type, each.tokens] for name, each in corpus.features.items()},
        "sha256": {name: file_sha256(folder / name) for name in FILES},
    }
    (folder / "model.json").write_text(json.dumps(description, indent=1, default=str) + "\n", encoding="utf-8")


def write_corpus(folder: Path, corpus: Corpus) -> None:
    tensors = {name: getattr(corpus, name) for name in _CORPUS_TENSORS} | {"offsets": corpus.complete.offsets}
    tensors |= {f"field/{name}": column for name, column in corpus.complete.fields.items()}
    tensors |= {f"feature/{name}": each.values for name, each in corpus.features.items() if each.values is not None}
    write_tensors({name: tensor.contiguous() for name, tensor in tensors.items()}, folder / "checkins.safetensors")
    pd.DataFrame({"id": corpus.user_ids}).to_parquet(folder / "users.parquet")
    corpus.pois.to_parquet(folder / "pois.parquet")


@dataclass(frozen=True)
class SavedModel:
    folder: SavedFolder
    entry: ModelEntry
    values: dict[str, Any]
    corpus: Corpus
    fit_on: FitOn
    best_epoch: dict[TaskName, int]
    states: dict[int, State]

    @property
    def name(self) -> str:
        return self.entry.name

    def progress_on(self, corpus: Corpus) -> Progress:
        """Its weights, to be tested on `corpus`."""
        stored = self.corpus.complete  # a file keeps its fields in another order
        fields = {name: stored.fields[name] for name in corpus.complete.fields if name in stored.fields} | stored.fields
        trained_on = replace(self.corpus, complete=Timelines(stored.offsets, fields))
        if corpus.fingerprint != trained_on.fingerprint or self.fit_on == "all":
            raise UserError(f"{self.folder.path} was trained on other data, on another split, or on the test part too.")
        return Progress(
            best_epoch=self.best_epoch, states={epoch: self.states.get(epoch, {}) for epoch in self.best_epoch.values()}
        )

    def config(self) -> Config:
        with self.folder.describing():
            return Config(ModelPlan(self.entry, self.values), self.corpus.name)

    def trained(self, task: TaskName) -> tuple[Any, POIDataset]:
        """A new copy of the model, with that task's weights, and the part of the data that it learnt from."""
        return self.at_epoch(self.best_epoch[task])

    def at_epoch(self, epoch: int) -> tuple[Any, POIDataset]:
        with _callers_random_state():
            model, dataset = self._untrained()
        try:
            restore(model, self.states.get(epoch, {}))
        except RuntimeError as error:
            raise UserError(f"The weights in {self.folder.path} don't fit {type(model).__name__}: {error}") from error
        return model, dataset

    def fitted_again(self) -> "SavedModel":
        """On the same data, with the same settings and seed. The folder stays as it is."""
        log.warning(
            "%s holds an earlier %s, which is fitted again at every load. Train it anew.", self.folder.path, self.name
        )
        # In format 1, HabitRank stored the general values of these keys, and ignored them.
        unused = {key: value for key, value in self.entry.defaults.items() if key in ("epochs", "learner")}
        saved = replace(self, values=self.values | unused)
        with _callers_random_state():
            model, dataset = saved._untrained()
            fit_directly(model, dataset, 1)
        return replace(saved, states=dict.fromkeys(self.best_epoch.values(), snapshot(model)))

    def _untrained(self) -> tuple[Any, POIDataset]:
        with self.folder.describing():
            config = self.config()
            dataset = POIDataset(config, self.corpus).build(self.fit_on)[0]
            return build_model(config, dataset), dataset


def load_model(
    folder: Path | SavedFolder, model_class: str | type | None = None, use_gpu: bool = False, like: Config | None = None
) -> SavedModel:
    """A user's own class is imported only if `model_class` or the config `like` names it."""
    folder = folder if isinstance(folder, SavedFolder) else SavedFolder(folder)
    description = folder.description
    entry = like.plan.entry if like else folder.entry(model_class)
    with folder.reading():
        values = _values(description, entry) | {"use_gpu": use_gpu}
        states = by_epoch(load(folder.read(WEIGHTS)))
    entry = replace(entry, name=description.model)
    saved = SavedModel(folder, entry, values, read_corpus(folder), description.fit_on, description.best_epoch, states)
    outdated = description.format_version < hooks_of(entry.load_class()).oldest_weights_format
    return saved.fitted_again() if outdated else saved


def _values(description: Description, entry: ModelEntry) -> dict[str, Any]:
    # A key that came after the model was saved takes its default. One in `Settings` goes before the property file's,
    # which may turn on a part that the saved weights lack.
    declared = {key: each.get_default() for key, each in entry.schema.model_fields.items() if not each.is_required()}
    values = overall_defaults() | entry.defaults | declared | description.settings
    for group in (RunSettings, TrainingSettings):
        group.model_validate({key: values[key] for key in group.model_fields}, context=values["metric_classes"])
    # With these, some of RecBole's constructors unpickle a file; the weights that it gave are saved anyway.
    values |= {key: off for key, off in {"use_pretrain": False, "pretrain_path": None}.items() if key in values}
    return values | ({"train_method": "no_pretrain"} if values.get("train_method") == "after_pretrain" else {})


def read_corpus(folder: SavedFolder) -> Corpus:
    description = folder.description
    tensors = {name: torch.from_numpy(each) for name, each in folder.arrays.items()}
    with folder.reading():
        pois = pd.read_parquet(io.BytesIO(folder.read(POIS)), "pyarrow")
        stored: dict[str, Any] = dict(description.dataset) | {name: tensors[name] for name in _CORPUS_TENSORS}
        return Corpus(
            user_ids=folder.users.ids,
            pois=pois if "visibility" in pois else pois.assign(visibility=""),
            split=description.settings["split"],
            complete=Timelines.viewing(folder.checkins),
            features={
                name: Feature(source, kind, tokens, tensors.get(f"feature/{name}"))
                for name, (source, kind, tokens) in description.features.items()
            },
            **stored,
        )


@contextmanager
def _callers_random_state() -> Iterator[None]:
    """Building a model seeds every global generator, which the program that loads one mustn't notice."""
    python_state = random.getstate()
    numpy_state = np.random.get_state()
    cudnn = torch.backends.cudnn
    flags = cudnn.benchmark, cudnn.deterministic
    try:
        with torch.random.fork_rng(range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        cudnn.benchmark, cudnn.deterministic = flags
