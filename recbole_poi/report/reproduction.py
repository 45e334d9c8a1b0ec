"""A reproduction's tables and plots: for each part a Markdown and a LaTeX file and a PDF, and one page for all."""

from collections.abc import Callable, Collection
from pathlib import Path
from statistics import fmean, pstdev

from matplotlib.figure import Figure

from recbole_poi.report import maps, plots
from recbole_poi.report.comparison import KNOWS, THINNED, figure_cells, label_cells, notes_of, title_of, unfinished
from recbole_poi.report.markup import latex, markdown
from recbole_poi.report.table import Cell, Section, Table
from recbole_poi.report.writing import PAGE, write_document, write_page
from recbole_poi.results.leaderboard import Leaderboard
from recbole_poi.results.paired import with_significance
from recbole_poi.results.record import Results
from recbole_poi.settings.papers import Paper, PaperPart, variant_name

Shown = tuple[list[Section], list[str], Callable[[], Figure | None]]  # tables, further notes, and how to plot


def write_reproduction(
    folder: Path, paper: Paper, results: dict[str, list[Results]], new: Collection[str], files: bool
) -> list[Table]:
    """`results` holds each part's, one for each level of its protocol. The page has all; the `new` are returned."""
    tables, images, personal = {}, [], {}
    for name, part in paper.parts.items():
        levels = [Leaderboard(with_significance(each, _columns(part, each))) for each in results[name]]
        scored = any(level.tasks for level in levels)
        sections, notes, plot = _SHOW[part.show](paper, part, levels) if scored else ([], [], lambda: None)
        where = title_of(levels[0], "training" if part.show == "losses" else None)
        tables[name] = Table(f"{part.title}: {where}", sections, notes + _notes(part, levels))
        personal[name] = part.show == "cases" and bool(sections) and not results[name][0].public
        if files:
            write_document(folder / f"{name}.md", markdown(tables[name]), personal[name])
            write_document(folder / f"{name}.tex", latex(tables[name]), personal[name])
            with plots.plot_style():
                figure = plot()
                images.append(figure and plots.save(figure, folder / f"{name}.pdf"))
    if files:
        parts = zip(tables.values(), images, strict=True)
        write_page(folder / PAGE, "reproduction.html", any(personal.values()), title=paper.title, parts=parts)
    return [tables[name] for name in new]


def _columns(part: PaperPart, results: Results) -> list[str]:
    settings = results.content["settings"]
    return [part.metric] if part.metric else [f"{name}@{k}" for name in settings["metrics"] for k in settings["topk"]]


def _notes(part: PaperPart, levels: list[Leaderboard]) -> list[str]:
    """Without those about a column that this table lacks, or that its header already states."""
    needless = (KNOWS,) * (part.show == "grid") + (THINNED,) * ("train_fraction" in part.protocol)
    figures = part.show not in ("cases", "losses")
    by_level = [
        [note for note in notes_of(level, figures, _columns(part, level.results)) if not note.startswith(needless)]
        for level in levels
    ]
    shared = [note for note in by_level[0] if all(note in notes for notes in by_level)]
    return shared + [
        f"With {key} {value}, {note}"
        for key, values in part.protocol.items()
        for value, notes in zip(values, by_level, strict=True)
        for note in notes
        if note not in shared
    ]


def _table(paper: Paper, part: PaperPart, levels: list[Leaderboard]) -> Shown:
    """A section for each metric, with the paper's figure under ours where it is for this dataset."""
    (board,), sections, notes = levels, [], []
    # Only a named dataset made from its upstream files is the paper's: somebody's own `gowalla` isn't.
    source = board.results.content.get("source") or ""
    for task in board.tasks:
        for name in board.settings["metrics"]:
            columns = [f"{name}@{k}" for k in sorted(board.settings["topk"])]
            ours, rows = [figure_cells(board, task, column) for column in columns], []
            for model in board.ranked(task):
                rows.append([*label_cells(board, model), *(cells[model] for cells in ours)])
                theirs = [paper.published_figure(source, model, column) for column in columns]
                if any(theirs) and task in paper.properties["tasks"]:
                    rows.append([Cell(model), Cell("published"), *(Cell(f"{x:.3f}" if x else "") for x in theirs)])
                    notes = ["published: as printed in the paper, whose filtered data differs a little from ours."]
            sections.append(Section([task, "knows", *columns], rows, labels=2))
    return sections, notes, lambda: plots.metrics_against_k(board)


def _grid(paper: Paper, part: PaperPart, levels: list[Leaderboard]) -> Shown:
    (board,), (down, across) = levels, part.grid
    sections, panels = [], {}
    for task in board.tasks:
        cells, means = figure_cells(board, task, part.metric), board.means(task, part.metric)
        cells |= {model: Cell(status) for model, status in unfinished(board).items()}
        names = {
            (x, y): variant_name(part.models[0], {down: x, across: y})
            for x in part.grid[down]
            for y in part.grid[across]
        }
        rows = [
            [Cell(f"{down} {x}"), *(cells.get(names[x, y], Cell("")) for y in part.grid[across])]
            for x in part.grid[down]
        ]
        sections.append(Section([f"{task} {part.metric}", *(f"{across} {y}" for y in part.grid[across])], rows))
        panels[f"{task}: {part.metric}"] = {
            f"{across} {y}": (xs, [means[names[x, y]] for x in xs])
            for y in part.grid[across]
            if (xs := [x for x in part.grid[down] if names[x, y] in means])
        }
    notes = ["These are test figures, as in the paper. To choose settings use `tune`, which never sees them."]
    return sections, notes, lambda: plots.curves_figure(panels, down, 3)


def _losses(paper: Paper, part: PaperPart, levels: list[Leaderboard]) -> Shown:
    sections = []
    for model, (run, *_) in levels[0].runs.items():
        names = [name for name in ("generator", "discriminator", "loss") if name in run["epochs"][-1]["losses"]]
        rows = [
            [Cell(str(entry["epoch"])), *(_over_batches(entry.get("batch_losses", {}).get(name)) for name in names)]
            for entry in run["epochs"]
        ]
        sections.append(Section([f"{model}, epoch", *names], rows))
    notes = ["Mean ± standard deviation over each epoch's batches."]
    return sections, notes, lambda: plots.training_curves(levels[0])


def _over_batches(losses: list[float] | None) -> Cell:
    return Cell(f"{fmean(losses):.4f}", f"{pstdev(losses):.4f}") if losses else Cell("")


def _cases(paper: Paper, part: PaperPart, levels: list[Leaderboard]) -> Shown:
    """A section for each user, so that ids of any length fit."""
    (board,), sections = levels, []
    if not board.results.shows_examples:
        return [], ["Left out, since it would name users and their places. --examples=True shows it."], lambda: None
    for example in maps.read_examples(board, part.models[0], board.tasks[0]):
        hits = maps.hits_of(example)
        columns = [
            [Cell(poi["id"]) for poi in reversed(example["history"][:3])],
            [
                Cell(poi["id"] + " (hit)" * (poi["id"] in hits), best=poi["id"] in hits)
                for poi in example["recommended"]
            ],
            [Cell(poi["id"], best=poi["id"] in hits) for poi in example["truth"]],
        ]
        rows = [
            [Cell(str(number + 1)), *(column[number] if number < len(column) else Cell("") for column in columns)]
            for number in range(max(map(len, columns)))
        ]
        sections.append(Section([f"user {example['user']}", "last POIs", "recommended", "truth"], rows))
    return sections, ["The users are drawn at random. Last POIs: the three last visited, oldest first."], lambda: None


def _levels(paper: Paper, part: PaperPart, levels: list[Leaderboard]) -> Shown:
    ((key, values),) = part.protocol.items()
    sections, panels = [], {}
    having = {model: level for level in levels for model in level.runs}
    for task in dict.fromkeys(task for level in levels for task in level.tasks):
        cells = [figure_cells(level, task, part.metric) for level in levels]
        means = [level.means(task, part.metric) for level in levels]
        rows = [
            [*label_cells(level, model), *(of_level.get(model, Cell("failed")) for of_level in cells)]
            for model, level in having.items()
        ]
        sections.append(Section([f"{task} {part.metric}", "knows", *(f"{key} {value}" for value in values)], rows, 2))
        panels[f"{task}: {part.metric}"] = {
            model: (values, [of_level[model] for of_level in means])
            for model in having
            if all(model in of_level for of_level in means)
        }
    notes = ["Each column has its own histories and truths: compare models within a column."] * (len(values) > 1)
    return sections, notes, lambda: plots.curves_figure(panels, key, 3) if len(values) > 1 else None


_SHOW = {"table": _table, "grid": _grid, "losses": _losses, "cases": _cases, "levels": _levels}
