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
SUMS, EXAMPLES = "user_sums.npz", "examples.json"  # in each saved model's folder
RUN_LISTS = ("runs", "failures", "pending")


@dataclass(frozen=True)
class Results:
    output: Path
    content: dict[str, Any]  # results.json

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

    def showing_examples(self, examples: bool | None) -> "Results":
        return Results(self.output, self.content | {"settings": self.content["settings"] | {"examples": examples}})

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


class ModelsFailed(UserError):
    """Raised once all the other models have run; `results` holds theirs."""

    def __init__(self, results: Results) -> None:
        super().__init__("\n".join(dict.fromkeys(failure["error"] for failure in results.failures)))
        self.results = results
