"""results.json, as one typed record. A field that came after format 1 has a default, so that older files still read.

A key without a value is left out of the file.
"""

import hashlib
import json
from collections.abc import Collection
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from recbole_poi.core.errors import UserError
from recbole_poi.core.files import read_json, write_json
from recbole_poi.settings.files import overall_defaults
from recbole_poi.sources.public.catalogue import DATASETS

FORMAT_VERSION = 1
RESULTS = "results.json"
BY_DATASET = "datasets.json"  # in its place, where each of several datasets has a folder
SUMS, EXAMPLES, QUERIES = "user_sums.npz", "examples.json", "queries.parquet"  # in each saved model's folder
_REQUIRED_SETTINGS = {"split", "skip_test", "tasks", "topk", "metrics"}

# Each "metric@k", and the number of "queries". Where they apply, also "fallback_share", "sampled_from",
# "invented_share" and "repeated_share"; or "unsupported", with the reason. A slice has its "rule" and its "truths".
Figures = dict[str, Any]


def same_setting(one: dict[str, Any], other: dict[str, Any], key: str) -> bool:
    """A key that is newer than a run had its general default there. If it is a model's own, it was off."""
    if key in one and key in other:
        return one[key] == other[key]
    stated = one.get(key, other.get(key))
    return stated == overall_defaults()[key] if key in overall_defaults() else not stated


class Stored(BaseModel):
    model_config = ConfigDict(populate_by_name=True, protected_namespaces=())

    def changed(self, **values: Any) -> Self:
        return self.model_copy(update=values)

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(by_alias=True, exclude_none=True)


class Dataset(Stored):
    """After the filter and the split."""

    name: str
    users: int
    pois: int
    checkins: int
    fingerprint: str  # of all that models are shown and asked
    simulated: bool
    calendar: bool  # its days are real dates
    parts: dict[str, int]
    removed: dict[str, int]
    notes: list[str]


class Epoch(Stored):
    epoch: int  # from 1
    seconds: float | None = None  # of training, without validation
    losses: dict[str, float]
    valid: dict[str, float] = {}  # by "TASK metric@k"
    batch_losses: dict[str, list[float]] = {}  # only with log_batches


class Efficiency(Stored):
    parameters: int  # that gradients train
    seconds_per_epoch: float  # of training, without validation
    seconds_to_best: float  # building the model, and training it up to the last epoch that some task chose
    ms_per_query: float | None = None  # in batches, over the queries of all tasks
    peak_mb: float  # above what was in use before


class Attempt(Stored):
    """One model with one seed."""

    model: str
    seed: int


class Failure(Attempt):
    error: str
    crashed: bool
    dataset: str | None = None  # among the failures of several datasets


class Run(Attempt):
    """A finished attempt."""

    id: str  # stays the same wherever the run is moved, and whatever a report calls it
    class_path: str | None = Field(default=None, validation_alias="class", serialization_alias="class")
    source_hash: str | None = None  # of a user's own class, or of the lists that were given
    description: str | None = None  # of a variant: how it differs from its parent
    settings: dict[str, Any]
    device: str | None = None
    approximation: bool = False
    reads_history: bool
    needs_trained_user: bool | None = None
    fits_once: bool | None = None
    given_lists: bool = False  # it came from `score`, and so has no model, epochs or settings
    pretrained_on_this_data: bool = False  # its weights came with knowledge of this dataset, so the test isn't fair
    seconds: float  # wall-clock, of the whole run; of the time before a --resume, only the training counts
    best_epoch: dict[str, int] = {}  # by task, from 1
    epochs: list[Epoch] = []
    passes: list[Epoch] = []  # within the one epoch of a model that fits once
    best_at_last_pass: list[str] = []  # the tasks whose validation figure was best there
    epoch_seconds: list[float] = []  # of each epoch's training
    efficiency: Efficiency | None = None
    unlistable: dict[str, float] = {}  # by task: the share of true POIs that no model may list
    valid: dict[str, Figures] = {}  # by task
    test: dict[str, Figures] = {}
    slices: dict[str, dict[str, Figures]] = {}  # by task and slice
    folder: str | None = None  # in joined results: where its saved model lies

    @model_validator(mode="before")
    @classmethod
    def _with_id(cls, run: Any) -> Any:
        """One that was written without an id is known by its content, less what joining changes."""
        if not isinstance(run, dict) or "id" in run:
            return run
        content = {key: value for key, value in run.items() if key not in ("model", "folder")}
        return run | {"id": hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:32]}

    def is_same_program(self, other: "Run") -> bool:
        """Of runs without a hash, only the class's name is known."""
        if self.given_lists or other.given_lists:
            return self.given_lists == other.given_lists
        if self.source_hash and other.source_hash:
            return self.source_hash == other.source_hash
        return self.class_path == other.class_path

    def was_validated(self, task: str) -> bool:
        return task in self.valid and "unsupported" not in self.valid[task]

    @property
    def has_one_fit(self) -> bool:
        """Whether there were no epochs to choose from. The first records didn't say."""
        return self.settings.get("epochs") == 1 if self.fits_once is None else self.fits_once

    def still_improving(self, task: str) -> bool:
        """Whether validation was best at the last epoch that was allowed, or at the last pass of a single fit."""
        if self.given_lists or not self.was_validated(task):
            return False
        if self.has_one_fit:
            return task in self.best_at_last_pass
        return self.best_epoch.get(task) == self.settings.get("epochs")

    def figures(self, part: str) -> dict[str, Figures]:
        return {"valid": self.valid, "test": self.test}[part]


class Experiment(Stored):
    """The reproduction that a run is a part of."""

    paper: str
    quick: bool
    overridden: list[str] = []  # what the user changed of its defaults, each as "key=value" or "MODEL.key=value"


class Record(Stored):
    output: Path = Field(exclude=True)  # the folder that it lies in
    format_version: int = FORMAT_VERSION
    dataset: Dataset
    source: str | None = None  # the named dataset or the layout that the atomic files were made from
    settings: dict[str, Any]  # the properties that all models share
    overridden: list[str]  # which of them the user set
    models: dict[str, dict[str, Any]] = {}  # each one's settings
    source_hashes: dict[str, str] = {}  # by model, of the user's own classes
    metric_hashes: dict[str, str] = {}  # likewise by metric
    environment: dict[str, Any] = {}  # versions, threads and processes; once resumed, every version of ours that ran
    runs: list[Run]
    failures: list[Failure] = []
    pending: list[Attempt] = []  # neither finished nor failed
    # By task and column: "best", "users", any "reference", and in "others" each model's "difference", "low", "high",
    # "p" and "p_holm".
    significance: dict[str, dict[str, dict[str, Any]]] = {}
    experiment: Experiment | None = None
    joined_from: list[str] | None = None  # the runs that `report` joined

    @field_validator("settings")
    @classmethod
    def _complete(cls, settings: dict[str, Any]) -> dict[str, Any]:
        if missing := _REQUIRED_SETTINGS - settings.keys():
            raise ValueError(f"{', '.join(sorted(missing))} must be among them")
        return settings

    @classmethod
    def read(cls, path: Path) -> Self:
        """From a run's folder, or from its results.json."""
        file = path if path.is_file() else path / RESULTS
        if not file.is_file():
            inside = ", ".join(str(each.parent) for each in sorted(path.glob(f"*/{RESULTS}"))[:5])
            hint = f" These are: {inside}." if inside else ""
            raise UserError(f"{path} isn't a run's folder: it has no {RESULTS}.{hint}")
        match content := read_json(file):
            case {"format_version": int(version)} if version > FORMAT_VERSION:
                raise UserError(f"{file} was written by a later recbole-poi. Upgrade it.")
            case {"format_version": int()}:
                try:
                    return cls.model_validate(content | {"output": file.parent})
                except ValidationError as error:
                    first = error.errors()[0]
                    fault = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
            case _:
                fault = "it has no format_version"
        raise UserError(f"{file} isn't the {RESULTS} of a run, or is damaged ({fault}).")

    def write(self) -> None:
        write_json(self.output / RESULTS, self.as_json())

    @property
    def part(self) -> str:
        """The one that its tables show."""
        return "valid" if self.settings["skip_test"] else "test"

    @property
    def public(self) -> bool:
        """Whether the data is a named dataset, and so tells of nobody what isn't published.

        Being simulated isn't enough, since a store keeps that label when real check-ins join it.
        """
        return self.source in DATASETS

    @property
    def shows_examples(self) -> bool:
        asked = self.settings.get("examples")
        return self.public if asked is None else asked

    def shown_with(self, **settings: Any) -> Self:
        """With other settings of the report. None changes nothing."""
        changes = {key: value for key, value in settings.items() if value is not None}
        return self.changed(settings=self.settings | changes)

    def measured(self, column: str) -> bool:
        """Whether every run has this metric@k, or this metric at some k."""
        scored = [figures for run in self.runs for figures in run.figures(self.part).values() if figures.get("queries")]
        return all(any(column in (name, name.partition("@")[0]) for name in figures) for figures in scored)

    def saved_model(self, run: Run) -> Path:
        """A run's folder. In joined results it lies with the run that made it."""
        return Path(run.folder) if run.folder else self.output / f"{run.model}-{run.seed}"

    def only(self, models: Collection[str]) -> Self:
        """Without the other models, and so without the tests against the best."""
        return self.changed(
            runs=[each for each in self.runs if each.model in models],
            failures=[each for each in self.failures if each.model in models],
            pending=[each for each in self.pending if each.model in models],
            significance={},
        )
