"""A saved model: one folder that needs nothing else, read without pickle or eval. docs/serving.md lists its files."""

import json
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from safetensors.torch import load_file, save_file

from recbole_poi.data.corpus import Corpus, Feature, FitOn
from recbole_poi.data.timelines import Timelines
from recbole_poi.errors import UserError
from recbole_poi.evaluation.ranking import Ranker
from recbole_poi.settings.files import PROPERTIES, read_properties
from recbole_poi.settings.registry import ModelEntry, find_model, known_model
from recbole_poi.settings.schema import Task
from recbole_poi.sources.manifest import file_sha256
from recbole_poi.training.build import build_model
from recbole_poi.training.fitted import Fitted
from recbole_poi.training.state import State, restore

FORMAT_VERSION = 1
_FILES = ("weights.safetensors", "checkins.safetensors", "users.parquet", "pois.parquet")
_CORPUS_TENSORS = ("kept", "train_end", "valid_end", "cold", "friendships")
_CORPUS_FACTS = ("name", "n_users", "n_pois", "simulated", "calendar", "notes", "removed")
# With these, some of RecBole's constructors unpickle a file; the weights that it gave are saved anyway.
_NO_PRETRAINING = {"use_pretrain": False, "pretrain_path": None, "train_method": "no_pretrain"}


def write_model(folder: Path, fitted: Fitted, corpus: Corpus, values: dict[str, Any]) -> None:
    """Fill an empty folder, as `whole_folder` gives one. `values` are the settings that the model was built with."""
    states = fitted.progress.states
    weights = {f"{epoch}/{name}": tensor for epoch, state in states.items() for name, tensor in state.items()}
    tensors = {name: getattr(corpus, name) for name in _CORPUS_TENSORS} | {"offsets": corpus.complete.offsets}
    tensors |= {f"field/{name}": column for name, column in corpus.complete.fields.items()}
    tensors |= {f"feature/{name}": each.values for name, each in corpus.features.items() if each.values is not None}
    save_file(weights, folder / "weights.safetensors")
    save_file({name: tensor.contiguous() for name, tensor in tensors.items()}, folder / "checkins.safetensors")
    pd.DataFrame({"id": corpus.user_ids}).to_parquet(folder / "users.parquet")
    corpus.pois.to_parquet(folder / "pois.parquet")
    entry = fitted.plan.entry
    description = {
        "format_version": FORMAT_VERSION,
        "written_by": f"recbole-poi {version('recbole-poi')}",
        "model": entry.name,
        "packaged_model": entry.origin,
        "own_class": None if entry.packaged else entry.class_path,
        "fit_on": fitted.fit_on,
        "best_epoch": fitted.progress.best_epoch,
        "settings": values,
        "dataset": {name: getattr(corpus, name) for name in _CORPUS_FACTS},
        "features": {name: [each.source, each.type, each.tokens] for name, each in corpus.features.items()},
        "sha256": {name: file_sha256(folder / name) for name in _FILES},
    }
    (folder / "model.json").write_text(json.dumps(description, indent=1, default=str) + "\n", encoding="utf-8")


@dataclass(frozen=True)
class SavedModel:
    folder: Path
    name: str
    model_class: type
    values: dict[str, Any]
    corpus: Corpus
    fit_on: FitOn
    best_epoch: dict[Task, int]
    states: dict[int, State]

    def ranker(self, task: Task) -> Ranker:
        """A new copy of the model, with that task's weights."""
        model, dataset = build_model(self.name, self.model_class, self.values, self.corpus, self.fit_on)
        try:
            restore(model, self.states.get(self.best_epoch[task], {}))
        except RuntimeError as error:
            raise UserError(f"The weights in {self.folder} don't fit {self.model_class.__name__}: {error}") from error
        return Ranker(model, dataset)


def load_model(folder: Path, model_class: str | type | None = None, use_gpu: bool = False) -> SavedModel:
    """A user's own class is imported only if `model_class` names it, never on the folder's word."""
    path = folder / "model.json"
    if not path.is_file():
        inside = ", ".join(sorted(each.parent.name for each in folder.glob("[!.]*/model.json")))
        raise UserError(f"{folder} isn't a saved model: it has no model.json." + (inside and f" It holds: {inside}."))
    try:
        description = json.loads(path.read_bytes())
        if description["format_version"] > FORMAT_VERSION:
            raise UserError(
                f"{folder} has format version {description['format_version']}, and this recbole-poi reads up to "
                f"{FORMAT_VERSION}. Upgrade recbole-poi."
            )
        for name in _FILES:
            if not (folder / name).is_file() or file_sha256(folder / name) != description["sha256"][name]:
                raise UserError(f"{folder} is damaged: {name} is missing or has changed. Copy or train it again.")
        entry = _entry(folder, description, model_class)
        # A key that came after the model was saved takes its default.
        values = read_properties(PROPERTIES / "overall.yaml") | entry.defaults | description["settings"]
        values |= {key: off for key, off in _NO_PRETRAINING.items() if key in values} | {"use_gpu": use_gpu}
        states: dict[int, State] = {}
        for key, tensor in load_file(folder / "weights.safetensors").items():
            epoch, _, name = key.partition("/")
            states.setdefault(int(epoch), {})[name] = tensor
        corpus = _corpus(folder, description)
        facts = description["model"], description["fit_on"], dict(description["best_epoch"])
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is damaged ({error!r}). Copy or train the model again.") from error
    return SavedModel(folder, facts[0], entry.load_class(), values, corpus, facts[1], facts[2], states)


def _entry(folder: Path, description: dict[str, Any], model_class: str | type | None) -> ModelEntry:
    if description["packaged_model"] is not None:
        if entry := known_model(str(description["packaged_model"])):
            return entry
        raise UserError(f"{folder} holds a {description['packaged_model']}, which this recbole-poi lacks. Upgrade it.")
    if model_class is None:
        raise UserError(
            f"{folder} was trained with somebody's own class, and importing it runs its code. "
            f"If you trust it, name it: --model_class={description['own_class']}"
        )
    return find_model(model_class)


def _corpus(folder: Path, description: dict[str, Any]) -> Corpus:
    tensors = load_file(folder / "checkins.safetensors")
    fields = {name.removeprefix("field/"): values for name, values in tensors.items() if name.startswith("field/")}
    stored = {name: description["dataset"][name] for name in _CORPUS_FACTS}
    stored |= {name: tensors[name] for name in _CORPUS_TENSORS}
    return Corpus(
        user_ids=pd.read_parquet(folder / "users.parquet")["id"].to_numpy(dtype=object),
        pois=pd.read_parquet(folder / "pois.parquet"),
        complete=Timelines(tensors["offsets"], fields),
        features={
            name: Feature(source, kind, tokens, tensors.get(f"feature/{name}"))
            for name, (source, kind, tokens) in description["features"].items()
        },
        **stored,
    )
