"""A paper's experiments as a file in properties/experiment defines them, and the runs that they need."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Literal

from recbole_poi.errors import UserError, did_you_mean
from recbole_poi.settings.files import PROPERTIES, read_properties
from recbole_poi.settings.model_plan import ModelPlan
from recbole_poi.settings.plan import Plan
from recbole_poi.settings.registry import COUNTING_MODELS
from recbole_poi.settings.schema import Checked, RunSettings

SHARED = "main"  # the folder of the runs that change nothing, and so serve several parts


class PaperPart(Checked):
    title: str
    show: Literal["table", "grid", "losses", "cases", "levels"]
    models: list[str]
    metric: str = ""  # of a grid or of levels
    one_seed: bool = False
    grid: dict[str, list[Any]] = {}  # two of the model's keys, tried in every combination...
    grid_sum_up_to: float | None = None  # ...whose sum is at most this
    training: dict[str, Any] = {}  # the model's keys, unless the user sets them
    protocol: dict[str, list[Any]] = {}  # one key of the protocol, and its levels
    quick: dict[str, Any] = {}  # what --quick changes of the above

    def cells(self) -> Iterator[dict[str, Any]]:
        for values in product(*self.grid.values()):
            if self.grid_sum_up_to is None or sum(values) <= self.grid_sum_up_to + 1e-9:
                yield dict(zip(self.grid, values, strict=True))

    def model_names(self, counting: bool = True) -> list[str]:
        own = [variant_name(model, cell) for model in self.models for cell in self.cells()]
        return own + list(COUNTING_MODELS) * (counting and self.show in ("table", "levels"))

    def folders(self, name: str, settings: RunSettings) -> dict[str, dict[str, Any]]:
        """Where the part's runs lie, each with what it changes of the protocol."""
        usual = name if self.grid or self.training else SHARED
        levels = [(key, level) for key, values in self.protocol.items() for level in values]
        return dict(
            (usual, {}) if level == getattr(settings, key) else (f"{key}-{level}", {key: level})
            for key, level in levels
        ) or {usual: {}}


class Paper(Checked):
    title: str
    dataset: str
    properties: dict[str, Any]
    quick: dict[str, Any]  # properties
    parts: dict[str, PaperPart]
    published: dict[str, dict[str, dict[str, list[float]]]] = {}  # by dataset, model and metric, at each of topk

    def published_figure(self, dataset: str, model: str, column: str) -> float | None:
        name, _, k = column.partition("@")
        figures = self.published.get(dataset, {}).get(model, {}).get(name, [])
        return dict(zip(self.properties["topk"], figures, strict=False)).get(int(k))


def paper_names() -> list[str]:
    return sorted(path.stem for path in (PROPERTIES / "experiment").glob("*.yaml"))


def read_paper(name: str, quick: bool = False, only: list[str] | None = None) -> Paper:
    if name not in paper_names():
        raise UserError(
            f"There is no paper {name}.{did_you_mean(name, paper_names())} Papers: {', '.join(paper_names())}."
        )
    paper = Paper(**read_properties(PROPERTIES / "experiment" / f"{name}.yaml"))
    for part in only or ():
        if part not in paper.parts:
            raise UserError(
                f"{name} has no part {part}.{did_you_mean(part, paper.parts)} Parts: {', '.join(paper.parts)}."
            )
    parts = {
        key: PaperPart(**part.model_dump() | part.quick) if quick else part
        for key, part in paper.parts.items()
        if not only or key in only
    }
    return paper.model_copy(update={"parts": parts, "properties": paper.properties | (paper.quick if quick else {})})


@dataclass(frozen=True)
class Job:
    """One comparison, in a folder of its own unless another part needs the same."""

    folder: str
    plan: Plan


def variant_name(model: str, cell: dict[str, Any]) -> str:
    return "-".join([model, *(f"{key}{value}" for key, value in cell.items())])


def jobs_of(name: str, part: PaperPart, plan: Plan, source: str) -> list[Job]:
    """`plan` holds the models of all parts, with the user's settings."""
    by_name = {model.name: model for model in plan.models}
    models = [_trained_as(by_name[model], part, source) for model in part.models]
    if part.grid:
        models = [each.varied(cell, source, variant_name(each.name, cell)) for each in models for cell in part.cells()]
    models += [by_name[model] for model in COUNTING_MODELS if model in by_name and model in part.model_names()]
    settings = plan.settings.model_copy(update={"seeds": plan.settings.seeds[: 1 if part.one_seed else None]})
    return [
        Job(
            folder,
            replace(
                plan, models=models, settings=settings.model_copy(update=changes), overridden=plan.overridden | changes
            ),
        )
        for folder, changes in part.folders(name, settings).items()
    ]


def _trained_as(model: ModelPlan, part: PaperPart, source: str) -> ModelPlan:
    changes = {key: value for key, value in part.training.items() if key not in model.overridden}
    return model.varied(changes, source) if changes else model
