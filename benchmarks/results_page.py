"""Write docs/results.md from results/ alone: `python -m benchmarks.results_page`."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import product
from pathlib import Path

from benchmarks.collect_results import FOLDER, LEADERBOARD
from benchmarks.collected import Collected
from recbole_poi.files import write_text
from recbole_poi.reporting import claims
from recbole_poi.reporting.claims import UNTESTED, Claim, Finding
from recbole_poi.reporting.comparison import figure_cells, label_cells, split_of
from recbole_poi.reporting.markup import markdown_table, markdown_text
from recbole_poi.reporting.table import BETTER, IMPROVING, WORSE, Cell, Section
from recbole_poi.reporting.table import UNTESTED as NOT_TESTED
from recbole_poi.results.leaderboard import by_share_of_best
from recbole_poi.settings.papers import SHARED, read_paper
from recbole_poi.settings.schema import ProtocolSettings

PAGE = Path(__file__).parents[1] / "docs" / "results.md"
DATASETS = {
    "foursquare": "Foursquare Singapore, the MTPR paper's source",
    "snap_gowalla_nyc": "a New York extract of SNAP's Gowalla",
    "foursquare_nyc_10core": "a filtered extract of Foursquare New York (TSMC2014)",
}
_LEADS = [("future", "precision@5"), ("new", "pooledrecall@10"), ("next", "mrr@10")]
_COLUMNS = [*_LEADS, ("next", "hit@1"), ("next", "hit@10")]
_ABLATION = re.compile(r".*-(No[A-Z]\w*|Unweighted|Plain)")
_FILTERS = set(ProtocolSettings.model_fields) - {"train_fraction", "cold_users"}

_INTRODUCTION = f"""# Results

Test figures of the models with their default settings, on real check-ins, computed on a CPU. This page is generated
from `results/` ([how](experiments.md#the-results-page)); don't edit it.

- A figure is the mean over seeds, ± the standard deviation where there are several.
- **Bold** is the best of its column, and *italic* the second. {WORSE} is below the best with p < 0.05, by a
  [paired test over users](experiments.md#significance). The test takes the trained models as given, so with one seed
  a small gap may still be that seed's luck. {NOT_TESTED} is not tested against the best, however large the gap: the
  two were [collected apart](experiments.md#the-results-page).
- {IMPROVING} is still improving: validation chose its last epoch, so more epochs may close a gap.
- *knows* is `history` if the model reads the query's history, and `training` if it knows only its training data.
- The figures compare default settings. No model had the full search that `tune` can give it."""

_SOURCES = """`foursquare` is a [named dataset](datasets.md). The other two are public extracts, from the GitHub
repositories `rohitpandey13/academy` (`tutorials/geo-located-data/jupyter/notebooks/data/`) and
`Laswell1551/less-is-more-nextpoi` (`data/processed/nyc/`). Convert the first's table as it is, and the second's with
`--columns=user:user_idx,poi:poi_idx,time:unix_s,latitude:lat,longitude:lon,category:cat`. All three have had rare POIs
filtered out, which hints at the future ([protocol](protocol.md))."""


class Page:
    def __init__(self, folder: Path) -> None:
        self.read = cache(lambda dataset, group=LEADERBOARD: Collected.read(folder / dataset / group))
        self.groups = lambda dataset, start: sorted(path.name for path in (folder / dataset).glob(f"{start}*"))

    def text(self) -> str:
        parts = [_INTRODUCTION, *self._data(), *self._leaderboards(), "## The papers' claims", claims.RULES]
        parts += [*self._mtpr(), *self._sganet()]
        return "\n\n".join(parts) + "\n"

    def _boards(self) -> Iterator[tuple[str, Collected]]:
        return ((dataset, board) for dataset in DATASETS if (board := self.read(dataset)))

    def _data(self) -> Iterator[str]:
        yield "## Data"
        yield "In the commands below, `DATA` stands for a dataset's flags."
        lines = ["| dataset | what it is | users | POIs | check-ins | `DATA` |", "| --- " * 6 + "|"]
        for dataset, board in self._boards():
            sizes = [f"{board.results.dataset[key]:,}" for key in ("users", "pois", "checkins")]
            keys = [key for key in dict.fromkeys([*board.results.content["overridden"], "split"]) if key in _FILTERS]
            flags = " ".join([f"--dataset={dataset}", *(f"--{key}={board.settings[key]}" for key in keys)])
            lines.append(f"| {' | '.join([dataset, DATASETS[dataset], *sizes, f'`{flags}`'])} |")
        yield "\n".join(lines)
        yield _SOURCES

    def _leaderboards(self) -> Iterator[str]:
        yield "## Leaderboard"
        yield (
            "Rows are ordered by their mean share of the best figure in the first three columns. "
            "A row's command is `recbole-poi run --model=MODEL DATA --seeds=SEEDS`."
        )
        everyone = {model for _, board in self._boards() for model in board.runs if not _ABLATION.fullmatch(model)}
        for dataset in DATASETS:
            yield f"### {dataset}"
            board = self.read(dataset)
            if not (board := board and board.only(everyone)):
                yield "No runs."
                continue
            yield _table(board, _COLUMNS, by_share_of_best(board.runs, [board.means(*lead) for lead in _LEADS]))
            notes = [f"Not run here: {', '.join(sorted(left))}."] if (left := everyone - set(board.runs)) else []
            for model, file in board.files.items():
                if changed := file.content["changed"]:
                    notes.append(f"{model} ran with {', '.join(f'{key}={value}' for key, value in changed.items())}.")
            if notes:
                yield "\n".join(f"- {markdown_text(note)}" for note in notes)

    def _mtpr(self) -> Iterator[str]:
        yield "## MTPR"
        yield (
            f"{read_paper('mtpr').title}. The task is `future`. Only `foursquare` is the paper's data; a verdict on "
            "another set says whether the claim carries over. Claims about a sweep are judged on the grid shown below."
        )
        yield from self._claims("mtpr")
        paper, board = read_paper("mtpr"), self.read("foursquare")
        if board := board and board.only([*paper.published["foursquare"], "MTPR-Paper", "OwnVisits"]):
            metrics = ["precision@5", "precision@10", "pooledrecall@10", "pooledf1@10"]
            rows = []
            for model in board.ranked("future"):
                rows.append([Cell(model, approximation=board.approximates(model))])
                for metric in metrics:
                    theirs = paper.published_figure("foursquare", model, metric)
                    rows[-1] += [
                        Cell.of(
                            board.values(model, "future", metric), 3, IMPROVING * board.still_improving(model, "future")
                        ),
                        Cell(f"{theirs:.3f}" if theirs else ""),
                    ]
            yield "### Beside the published figures, on foursquare"
            yield markdown_table(
                Section([f"model ({split_of(board)})", *(name for each in metrics for name in (each, "paper"))], rows)
            )
        yield from self._ablations("MTPR", _LEADS)
        for (name, part), dataset in product(paper.parts.items(), DATASETS):
            if part.grid and (grid := self.read(dataset, f"mtpr-{name}")):
                yield f"### {part.title}, on {dataset}"
                yield _table(grid, [("future", part.metric)], sorted(grid.runs))

    def _sganet(self) -> Iterator[str]:
        yield "## SGANet"
        yield (
            f"{read_paper('sganet').title}. The task is `new`. The model is a reconstruction from the paper's words, "
            "and the paper names no split, filter or k, so these verdicts can't confirm or refute its own figures. "
            "It reports no experiment on its components, on sparse data or on cold users. "
            "Its gains are for Foursquare, read here as precision, recall, F1 and MAP at 10. They hold if ours are "
            "significant and no claimed one lies above our interval, and fail if one does."
        )
        yield from self._claims("sganet")
        yield from self._ablations("SGANet", [("new", "recall@10"), ("new", "map@10"), _LEADS[0], _LEADS[2]])
        for dataset in DATASETS:
            for start, metric in (("sganet-train_fraction", "recall@10"), ("sganet-cold_users", "cold recall@10")):
                for group in self.groups(dataset, start):
                    level = self.read(dataset, group)
                    means = level.means("new", metric)
                    yield f"### {dataset}, with {' '.join(group.split('-')[1:])}"
                    yield _table(level, [("new", metric)], sorted(level.runs, key=lambda m, by=means: -by.get(m, -1)))

    def _ablations(self, model: str, columns: list[tuple[str, str]]) -> Iterator[str]:
        for dataset, board in self._boards():
            family = board.only([each for each in board.runs if each.partition("-")[0] == model], model)
            if family and len(family.runs) > 1:
                yield f"### Variants of {model}, on {dataset}"
                yield f"Here {WORSE} is significantly below {model}, and {BETTER} above it."
                yield _table(family, columns, sorted(family.runs))

    def _claims(self, paper: str) -> Iterator[str]:
        of_paper = claims.BY_PAPER[paper][1]
        findings = [
            {
                dataset: self._judged(paper, claim, dataset)
                for dataset in ([claim.dataset] if claim.dataset else DATASETS)
            }
            for claim in of_paper
        ]
        rows = []
        for number, (claim, found) in enumerate(zip(of_paper, findings, strict=True), 1):
            absent = "" if set(found) <= set(DATASETS) else UNTESTED
            verdicts = [
                found[dataset].verdict + found[dataset].mark if dataset in found else absent for dataset in DATASETS
            ]
            rows.append([Cell(str(number)), Cell(claim.text), *map(Cell, verdicts)])
        yield markdown_table(Section(["", "claim", *DATASETS], rows))
        yield "### The figures behind the verdicts"
        lines = []
        for number, (claim, found) in enumerate(zip(of_paper, findings, strict=True), 1):
            lines.append(f"{number}. {markdown_text(claim.text)}.")
            tried = {dataset: each for dataset, each in found.items() if each.models} or dict(
                [next(iter(found.items()))]
            )
            for dataset, each in tried.items():
                where = f"{dataset}: " if each.models or claim.dataset else ""
                repeat = _how_to_repeat(self._runs_of(paper, claim, dataset), claim, each.models) if each.models else ""
                lines.append(f"    - {where}**{each.verdict}**. {markdown_text(each.figure)}{repeat}")
        yield "\n".join(lines)

    def _runs_of(self, paper: str, claim: Claim, dataset: str) -> Collected | None:
        return self.read(dataset, LEADERBOARD if claim.folder == SHARED else f"{paper}-{claim.folder}")

    def _judged(self, paper: str, claim: Claim, dataset: str) -> Finding:
        if dataset not in DATASETS:
            return Finding(UNTESTED, "We lack the paper's file.")
        return claim.judged(self._runs_of(paper, claim, dataset), claims.BY_PAPER[paper][0])


def _table(table: Collected, columns: list[tuple[str, str]], models: Iterable[str]) -> str:
    cells = [figure_cells(table, task, metric) for task, metric in columns]
    rows = [
        [*label_cells(table, model), Cell(*table.by_seeds([model])), *(of_column[model] for of_column in cells)]
        for model in models
    ]
    return markdown_table(Section([f"model ({split_of(table)})", "knows", "seeds", *map(" ".join, columns)], rows))


def _how_to_repeat(table: Collected, claim: Claim, models: list[str]) -> str:
    by_seeds = table.by_seeds(models)
    if table.experiment:
        start = f"recbole-poi reproduce {table.experiment['paper']} DATA --only={claim.part}"
        commands = [f"{start}{' --quick' * table.experiment['quick']} --seeds={seeds}" for seeds in by_seeds]
    else:
        commands = [
            f"recbole-poi run --model={','.join(names)} DATA --seeds={seeds}" for seeds, names in by_seeds.items()
        ]
    return " " + " and ".join(f"`{command}`" for command in commands)


if __name__ == "__main__":
    write_text(PAGE, Page(FOLDER).text())
    print(f"Wrote {PAGE}")
