"""A page for each paper: its claims, their verdicts, and the figures behind them."""

from collections.abc import Iterator
from itertools import product

from benchmarks.collect_results import LEADERBOARD, changed_settings
from benchmarks.collected import Collected
from benchmarks.page_parts import DATASETS, LEADS, Shelf, figures_table
from recbole_poi.reporting import claims
from recbole_poi.reporting.claims import UNTESTED, Claim, Finding
from recbole_poi.reporting.comparison import split_of
from recbole_poi.reporting.markup import markdown_table, markdown_text
from recbole_poi.reporting.table import BETTER, IMPROVING, WORSE, Cell, Section
from recbole_poi.settings.papers import SHARED, read_paper

_GENERATED = " This page is generated, as [Results](../results.md) is, which explains the marks and `DATA`."


class ClaimsPages:
    def __init__(self, shelf: Shelf) -> None:
        self.shelf = shelf

    def mtpr(self) -> Iterator[str]:
        yield "# MTPR's claims"
        yield (
            f"{read_paper('mtpr').title}. The task is `future`. Only `foursquare` is the paper's data; a verdict on "
            "another set says whether the claim carries over. Claims about a sweep are judged on the grid shown below."
        )
        yield from self._other_settings("mtpr")
        yield from self._claims("mtpr")
        paper, board = read_paper("mtpr"), self.shelf.read("foursquare")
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
            yield "## Beside the published figures, on foursquare"
            yield markdown_table(
                Section([f"model ({split_of(board)})", *(name for each in metrics for name in (each, "paper"))], rows)
            )
        yield from self._ablations("MTPR", LEADS)
        for (name, part), dataset in product(paper.parts.items(), DATASETS):
            if part.grid and (grid := self.shelf.read(dataset, f"mtpr-{name}")):
                yield f"## {part.title}, on {dataset}"
                yield figures_table(grid, [("future", part.metric)], sorted(grid.runs))

    def sganet(self) -> Iterator[str]:
        yield "# SGANet's claims"
        yield (
            f"{read_paper('sganet').title}. The task is `new`. The model is a reconstruction from the paper's words, "
            "and the paper names no split, filter or k, so these verdicts can't confirm or refute its own figures. "
            "It reports no experiment on its components, on sparse data or on cold users. "
            "Its gains are for Foursquare, read here as precision, recall, F1 and MAP at 10. They hold if ours are "
            "significant and no claimed one lies above our interval, and fail if one does."
        )
        yield from self._other_settings("sganet")
        yield from self._claims("sganet")
        yield from self._ablations("SGANet", [("new", "recall@10"), ("new", "map@10"), LEADS[0], LEADS[2]])
        for dataset in DATASETS:
            for start, metric in (("sganet-train_fraction", "recall@10"), ("sganet-cold_users", "cold recall@10")):
                for group in self.shelf.groups(dataset, start):
                    level = self.shelf.read(dataset, group)
                    means = level.means("new", metric)
                    yield f"## {dataset}, with {' '.join(group.split('-')[1:])}"
                    yield figures_table(
                        level, [("new", metric)], sorted(level.runs, key=lambda m, by=means: -by.get(m, -1))
                    )

    def _other_settings(self, paper: str) -> Iterator[str]:
        judged = {model for part in read_paper(paper).parts.values() for model in part.models}
        runs = [own[0] for _, board in self.shelf.boards() for model, own in board.runs.items() if model in judged]
        if models := sorted({run["model"] for run in runs if changed_settings(run)}):
            yield (
                f"Runs of {', '.join(models)} had other settings than today's defaults, so the commands below may give "
                "other figures. [The leaderboard](../results.md#leaderboard) has them."
            )

    def _ablations(self, model: str, columns: list[tuple[str, str]]) -> Iterator[str]:
        for dataset, board in self.shelf.boards():
            family = board.only([each for each in board.runs if each.partition("-")[0] == model], model)
            if family and len(family.runs) > 1:
                yield f"## Variants of {model}, on {dataset}"
                yield f"Here {WORSE} is significantly below {model}, and {BETTER} above it."
                yield figures_table(family, columns, sorted(family.runs))

    def _claims(self, paper: str) -> Iterator[str]:
        of_paper = claims.BY_PAPER[paper][1]
        findings = [
            {
                dataset: self.judged(paper, claim, dataset)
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
        yield claims.RULES + _GENERATED
        yield markdown_table(Section(["", "claim", *DATASETS], rows))
        yield "## The figures behind the verdicts"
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
        return self.shelf.read(dataset, LEADERBOARD if claim.folder == SHARED else f"{paper}-{claim.folder}")

    def judged(self, paper: str, claim: Claim, dataset: str) -> Finding:
        if dataset not in DATASETS:
            return Finding(UNTESTED, "We lack the paper's file.")
        return claim.judged(self._runs_of(paper, claim, dataset), claims.BY_PAPER[paper][0])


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
