"""What a run returns, and what results.json holds."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recbole_poi.errors import UserError
from recbole_poi.sources.public.catalogue import DATASETS

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1
RESULTS = "results.json"
BY_DATASET = "datasets.json"  # in its place, where each of several datasets has a folder
SUMS, EXAMPLES = "user_sums.npz", "examples.json"  # in each saved model's folder
RUN_LISTS = ("runs", "failures", "pending")


@dataclass(frozen=True)
class Results:
    output: Path
    content: dict[str, Any]  # results.json

    @property
    def parts(self) -> list["Results"]:
        """One for each dataset, as in `ResultsByDataset`."""
        return [self]

    @property
    def dataset(self) -> dict[str, Any]:
        return self.content["dataset"]

    @property
    def runs(self) -> list[dict[str, Any]]:
        return self.content["runs"]

    @property
    def failures(self) -> list[dict[str, Any]]:
        return self.content["failures"]

    @property
    def public(self) -> bool:
        """Whether the data is simulated or a named dataset, and so tells of nobody what isn't published."""
        return self.dataset["simulated"] or self.content.get("source") in DATASETS

    @property
    def shows_examples(self) -> bool:
        asked = self.content["settings"].get("examples")
        return self.public if asked is None else asked

    def shown_with(self, **settings: Any) -> "Results":
        """With other settings of the report. None changes nothing."""
        changes = {key: value for key, value in settings.items() if value is not None}
        return Results(self.output, self.content | {"settings": self.content["settings"] | changes})

    def measured(self, column: str) -> bool:
        """Whether every run has this metric@k, or this metric at some k."""
        part = "valid" if self.content["settings"]["skip_test"] else "test"
        scored = [figures for run in self.runs for figures in run[part].values() if figures.get("queries")]
        return all(any(column in (name, name.partition("@")[0]) for name in figures) for figures in scored)

    def saved_model(self, run: dict[str, Any]) -> Path:
        """A run's folder. In joined results it lies with the run that made it."""
        return Path(run["folder"]) if "folder" in run else self.output / f"{run['model']}-{run['seed']}"

    def only(self, models: Collection[str]) -> "Results":
        """Without the other models, and so without the tests against the best."""
        lists = {key: [each for each in self.content[key] if each["model"] in models] for key in RUN_LISTS}
        return Results(self.output, self.content | lists | {"significance": {}})

    def table(self, part: str = "test") -> "pd.DataFrame":
        """One row per model, seed and task, with every metric. `attrs` names the split."""
        import pandas as pd

        rows = [
            {"model": run["model"], "seed": run["seed"], "task": task} | figures
            for run in self.runs
            for task, figures in run[part].items()
        ]
        table = pd.DataFrame(rows)
        table.attrs["split"] = self.content["settings"]["split"]
        return table


@dataclass(frozen=True)
class ResultsByDataset:
    """Of several datasets. Each part is an ordinary run, in a folder under `output`."""

    output: Path
    parts: list[Results]

    @property
    def runs(self) -> list[dict[str, Any]]:
        return [run | {"dataset": part.dataset["name"]} for part in self.parts for run in part.runs]

    @property
    def failures(self) -> list[dict[str, Any]]:
        return [each | {"dataset": part.dataset["name"]} for part in self.parts for each in part.failures]

    def table(self, part: str = "test") -> "pd.DataFrame":
        """One row per dataset, model, seed and task."""
        import pandas as pd

        tables = {(each.dataset["name"], each.content["settings"]["split"]): each.table(part) for each in self.parts}
        return pd.concat(tables, names=["dataset", "split"]).reset_index(["dataset", "split"]).reset_index(drop=True)


AnyResults = Results | ResultsByDataset


class ModelsFailed(UserError):
    """Raised once all the other models have run; `results` holds theirs."""

    def __init__(self, results: AnyResults) -> None:
        super().__init__("\n".join(dict.fromkeys(failure["error"] for failure in results.failures)))
        self.results = results
