"""One folder of results/, read back: its figures, and paired tests between any of its models."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from recbole_poi.results.joining import join, read_results
from recbole_poi.results.paired import PairedBoard
from recbole_poi.results.record import Results
from recbole_poi.results.significance import Errors, against_best


class Collected(PairedBoard):
    def __init__(self, files: list[Results], reference: str | None = None) -> None:
        super().__init__(join(files, Path()))
        self.reference = reference  # not the one that a run happened to name
        self.files = {file.runs[0]["model"]: file for file in files}
        self.experiment = files[0].content["experiment"]
        self.results.content["significance"] = significance = defaultdict(dict)
        for name in {name for file in files for name in file.content["errors"]} - {"against"}:
            task, _, column = name.partition(" ")
            if len(means := self.means(task, column)) > 1:
                significance[task][column] = against_best(means, *self.errors(task, column), reference)

    @classmethod
    def read(cls, folder: Path) -> "Collected | None":
        files = [read_results(path) for path in sorted(folder.glob("*.json"))]
        return cls(files) if files else None

    def only(self, models: Collection[str], reference: str | None = None) -> "Collected | None":
        files = [file for model, file in self.files.items() if model in models]
        return Collected(files, reference) if files else None

    def errors(self, task: str, column: str) -> tuple[Errors, int]:
        """A pair counts only if each names the other: else one of them has been collected again since, alone."""
        stated, users = {}, 0
        for model, file in self.files.items():
            if own := file.content["errors"].get(f"{task} {column}"):
                stated[model] = dict(zip(file.content["errors"]["against"], own["errors"], strict=True))
                users = own["users"]
        mutual = {
            model: {
                other: error for other, error in own.items() if error is not None and model in stated.get(other, {})
            }
            for model, own in stated.items()
        }
        return mutual, users

    def by_seeds(self, models: Iterable[str]) -> dict[str, list[str]]:
        groups = defaultdict(list)
        for model in models:
            groups[",".join(map(str, self.seeds(model)))].append(model)
        return groups
