"""What a run returns, and what results.json holds."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recbole_poi.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1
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

    def saved_model(self, run: dict[str, Any]) -> Path:
        """A run's folder. In joined results it lies with the run that made it."""
        return Path(run["folder"]) if "folder" in run else self.output / f"{run['model']}-{run['seed']}"

    def only(self, models: Collection[str]) -> "Results":
        """Without the other models, and so without the tests against the best."""
        lists = {key: [each for each in self.content[key] if each["model"] in models] for key in RUN_LISTS}
        return Results(self.output, self.content | lists | {"significance": {}})

    def table(self, part: str = "test") -> "pd.DataFrame":
        """One row per model, seed and task, with every metric."""
        import pandas as pd

        rows = [
            {"model": run["model"], "seed": run["seed"], "task": task} | figures
            for run in self.runs
            for task, figures in run[part].items()
        ]
        return pd.DataFrame(rows)


class ModelsFailed(UserError):
    """Raised once all the other models have run; `results` holds theirs."""

    def __init__(self, results: Results) -> None:
        super().__init__("\n".join(dict.fromkeys(failure["error"] for failure in results.failures)))
        self.results = results
