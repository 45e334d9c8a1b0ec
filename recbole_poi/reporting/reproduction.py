"""A reproduction's tables and plots: for each part a Markdown and a LaTeX file and a PDF, and one page for all."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import groupby, product
from pathlib import Path
from statistics import pstdev
from typing import Any

from recbole_poi.reporting import claims, maps, notes, plots
from recbole_poi.reporting.comparison import figure_cells, label_cells, title_of
from recbole_poi.reporting.markup import latex, markdown
from recbole_poi.reporting.table import Cell, Section, Table
from recbole_poi.reporting.writing import PAGE, write_document, write_page
from recbole_poi.results.frames import Results
from recbole_poi.results.paired import PairedBoard, with_significance
from recbole_poi.results.record import Epoch
from recbole_poi.results.scoreboard import COLD, Scoreboard, has_a_best
from recbole_poi.settings.papers import SHARED, VERDICTS, Paper, PaperPart, variant_name

Styles = Mapping[str, plots.Style]
Shown = tuple[list[Section], list[str], plots.Plot]  # tables, further notes, and the plot
_QUICK = "Run with --quick, which takes coarser grids and, unless --seeds is given, one seed."
_TEST_FIGURES = "These are test figures. To choose settings use `tune`, which never sees them."


@dataclass(frozen=True)
class FinishedPart:
    part: PaperPart
    levels: list[Results]  # one for each level of its protocol
    quick: bool


def write_reproduction(
    folder: Path,
    paper: Paper,
    finished: dict[str, FinishedPart],
    new: Collection[str],
    gone: Collection[str],
    files: bool,
) -> list[Table]:
    """The page has all `finished` parts, and the plots of those `gone` go. Gives the `new` and the verdicts."""
    styles = plots.model_styles(model for each in finished.values() for model in each.part.models)
    shown = {name: _part(paper, each, styles) for name, each in finished.items()}
    verdicts: dict[str, tuple[Table, plots.Plot]] = {}
    if paper.claims and finished:
        verdicts[VERDICTS] = _verdicts(paper, paper.claims, finished), []
    parts = []
    any_personal = False
    for name, (table, plot) in (verdicts | shown).items() if files else ():
        levels = finished[name].levels if name in finished else []
        personal = bool(levels and table.sections) and finished[name].part.show == "cases" and not levels[0].public
        write_document(folder / f"{name}.md", markdown(table), personal)
        write_document(folder / f"{name}.tex", latex(f"{paper.claims or paper.title}-{name}", table), personal)
        linked = [level.output.name for level in levels if (level.output / PAGE).exists()]
        parts.append((table, plots.save(plot, folder / f"{name}.pdf"), linked))
        any_personal |= personal
    if files:
        for name in gone:
            plots.remove(folder / f"{Path(name).name}.pdf")
        quick = _note_on_quick_parts(finished)
        tables = [table for table, _, _ in parts]
        write_page(
            folder / PAGE, "reproduction.html", any_personal, tables, title=paper.title, parts=parts, quick=quick
        )
    return [table for name, (table, _) in (shown | verdicts).items() if name in (*new, VERDICTS)]


def _note_on_quick_parts(finished: dict[str, FinishedPart]) -> str:
    names = [name for name, each in finished.items() if each.quick]
    if not names:
        return ""
    return _QUICK if len(names) == len(finished) else f"{_QUICK} This holds for: {', '.join(names)}."


def _part(paper: Paper, finished: FinishedPart, styles: Styles) -> tuple[Table, plots.Plot]:
    part = finished.part
    levels = [Scoreboard(with_significance(each, _metrics_of(part))) for each in finished.levels]
    scored = any(level.tasks for level in levels)
    sections, remarks, plot = _SHOW[part.show](paper, part, levels, styles) if scored else ([], [], [])
    where = title_of(levels[0], part="training" if part.show == "losses" else None)
    where = where.rpartition(", split")[0] if "split" in part.protocol else where
    notices = [_QUICK] if finished.quick else []
    notices += [*_overridden(finished.levels, varied=part.grid), *remarks]
    if part.show != "grid":
        notices += dict.fromkeys(note for level in levels for note in notes.variants(level))
    return Table(f"{part.title}: {where}", sections, notices + _notes(part, levels)), plot


def _metrics_of(part: PaperPart) -> list[str]:
    """Levels of cold users are shown for these alone, and then for all users. Empty means the usual columns."""
    about_cold_users = {"cold_users", "cold_history"} & part.protocol.keys()
    if about_cold_users and has_a_best(part.metric) and not part.metric.startswith(COLD):
        return [COLD + part.metric, part.metric]
    return [part.metric] if part.metric else []


def _overridden(levels: list[Results], varied: Collection[str] = ()) -> list[str]:
    """What the user changed of the experiment's defaults, for all models or for these."""
    models = {run.model for level in levels for run in level.runs}
    changes = []
    for change in (change for level in levels if level.experiment for change in level.experiment.overridden):
        owner, _, key = change.partition("=")[0].rpartition(".")
        if key in varied:  # by a grid, whose own values have replaced the user's
            continue
        if not owner or any(model == owner or model.startswith(f"{owner}-") for model in models):
            changes.append(change)
    return [f"Overridden defaults: {', '.join(dict.fromkeys(changes))}."] if changes else []


def _verdicts(paper: Paper, name: str, finished: dict[str, FinishedPart]) -> Table:
    """Each claim reads all runs of its folder, which several parts may have filled."""
    by_folder: dict[str, Results] = {}
    levels = [level for each in finished.values() for level in each.levels]
    for level in levels:
        runs = by_folder.get(level.output.name, level).runs
        runs = runs + [run for run in level.runs if run not in runs]
        by_folder[level.output.name] = level.changed(runs=runs)
    boards = {folder: PairedBoard(results) for folder, results in by_folder.items()}
    task, of_paper = claims.BY_PAPER[name]
    first = next(iter(boards.values()))
    section = Section(["claim", "verdict"], [])
    nothing = PairedBoard(first.results.only([]))
    for number, claim in enumerate(of_paper, 1):
        found = claim.judged(boards.get(claim.folder), task)
        if claim.dataset not in (None, first.results.source):
            found = claims.Finding(claims.UNTESTED, f"It needs the named dataset {claim.dataset}.")
        elif found.verdict == claims.UNTESTED:
            lacking = claim.judge(boards.get(SHARED, nothing)).missing if claim.folder == SHARED else []
            if needed := _parts_needed(claim, lacking, paper, finished):
                found = replace(found, figure=f"{found.figure} It needs --only={','.join(needed)}, with --resume.")
        section.rows.append([Cell(f"{number}. {claim.text}"), Cell(found.verdict, mark=found.mark)])
        section.notes.append(f"Claim {number}: {found.figure}")
    caveats = [note for note in notes.of_run(first) if all(note in notes.of_run(board) for board in boards.values())]
    remarks = [_QUICK] if any(each.quick for each in finished.values()) else []
    remarks += [*_overridden(levels), claims.RULES, *caveats]
    return Table(f"The paper's claims: {title_of(first)}", [section], remarks)


def _parts_needed(claim: claims.Claim, models: list[str], paper: Paper, finished: Collection[str]) -> list[str]:
    """Of the parts that haven't run, the claim's own, or few that have all the `models` that it lacks."""
    if claim.part:
        return [claim.part] if claim.part in paper.parts and claim.part not in finished else []
    lacking = set(models)
    needed = []
    shared = {name: part for name, part in paper.parts.items() if part.show == "table" and not part.training}
    for name, part in sorted(shared.items(), key=lambda each: -len(lacking.intersection(each[1].model_names()))):
        if name not in finished and lacking.intersection(part.model_names()):
            needed.append(name)
            lacking -= set(part.model_names())
    return needed


def _notes(part: PaperPart, levels: list[Scoreboard]) -> list[str]:
    """Without those about a column that this table lacks, or that its header already states."""
    needless = (notes.KNOWS,) * (part.show == "grid") + (notes.THINNED,) * ("train_fraction" in part.protocol)
    labels = [f"With {key} {value}" for key, values in part.protocol.items() for value in values] or [""]
    by_level = {}
    for label, level in zip(labels, levels, strict=True):
        if part.show in ("cases", "losses"):
            # No cell here has the mark, so the terminal needs the models' names too.
            improving = [str(note) for task in level.tasks for note in notes.still_improving(level, task)]
            every = notes.of_run(level) + improving
        else:
            every = notes.of_table(level, columns=_metrics_of(part))
            every += [note for task in level.tasks for note in notes.of_task(level, task)]
        by_level[label] = [note for note in every if not note.startswith(needless)]
    return notes.merged(by_level)


def _table(paper: Paper, part: PaperPart, levels: list[Scoreboard], styles: Styles) -> Shown:
    """With the paper's figure under ours where it is for this dataset. A metric at many k gets a section of its own."""
    (board,) = levels
    sections = []
    remarks = []
    # Only a named dataset made from its upstream files is the paper's: somebody's own `gowalla` isn't.
    source = board.results.source or ""
    for task in board.tasks:
        every = [part.metric] if part.metric else board.columns(task)
        by_metric = [list(group) for _, group in groupby(every, lambda column: column.partition("@")[0])]
        for columns in by_metric if len(every) > 7 else [every]:
            rows = []
            ours = [figure_cells(board, task, column) for column in columns]
            for model in board.ranked(task):
                rows.append([*label_cells(board, model), *(cells[model] for cells in ours)])
                theirs = [paper.published_figure(source, model, column) for column in columns]
                if any(theirs) and task in paper.properties.get("tasks", [task]):
                    rows.append([Cell(model), Cell("published"), *(Cell(f"{x:.3f}" if x else "") for x in theirs)])
                    remarks = ["published: as printed in the paper, whose filtered data differs a little from ours."]
            sections.append(Section([task, "knows", *columns], rows, labels=2))
    return sections, remarks, plots.metrics_against_k(board, styles)


def _grid(paper: Paper, part: PaperPart, levels: list[Scoreboard], styles: Styles) -> Shown:
    """The first key runs down. Across runs the second, in a section for each model; or else the models do."""
    (board,) = levels
    (down, xs), *second = part.grid.items()
    sections, panels = [], []
    for task in board.tasks:
        cells = figure_cells(board, task, part.metric)
        means = board.means(task, part.metric)
        for models in [[model] for model in part.models] if second else [part.models]:
            across = {f"{key} {y}": (models[0], {key: y}) for key, ys in second for y in ys}
            across = across or {model: (model, {}) for model in models}
            names = {
                label: [variant_name(model, {down: x} | rest) for x in xs] for label, (model, rest) in across.items()
            }
            rows = [
                [Cell(f"{down} {x}"), *(cells.get(each[row], Cell("")) for each in names.values())]
                for row, x in enumerate(xs)
            ]
            title = f"{task} {part.metric}" if models == part.models else f"{task} {models[0]} {part.metric}"
            sections.append(Section([title, *names], rows))
            points = {
                label: [(x, means[name]) for x, name in zip(_axis(xs), each, strict=True) if name in means]
                for label, each in names.items()
            }
            curves = {label: ([x for x, _ in each], [y for _, y in each]) for label, each in points.items() if each}
            panels.append(plots.Panel(title, down, curves, plots.level_styles(list(names)) if second else styles))
    remarks = [_TEST_FIGURES] if board.part == "test" else []
    return sections, remarks, [panels]


def _axis(values: list[Any]) -> list[Any]:
    return values if all(type(value) in (int, float) for value in values) else list(map(str, values))


def _losses(paper: Paper, part: PaperPart, levels: list[Scoreboard], styles: Styles) -> Shown:
    sections = []
    for model, (run, *_) in levels[0].runs.items():
        steps = run.passes or run.epochs
        names: list[str] = [name for name in ("generator", "discriminator", "loss") if name in steps[-1].losses]
        names = names or list(steps[-1].losses)
        rows = [[Cell(str(entry.epoch)), *(_loss_cell(entry, name) for name in names)] for entry in steps]
        sections.append(Section([f"{model}, {'pass' if run.passes else 'epoch'}", *names], rows))
    remarks = ["Mean ± standard deviation over each epoch's batches."]
    return sections, remarks, plots.training_curves(levels[0], styles)


def _loss_cell(entry: Epoch, name: str) -> Cell:
    by_batch = entry.batch_losses.get(name)
    return (
        Cell(f"{entry.losses[name]:.4f}", f"{pstdev(by_batch):.4f}" if by_batch else "")
        if name in entry.losses
        else Cell("")
    )


def _cases(paper: Paper, part: PaperPart, levels: list[Scoreboard], styles: Styles) -> Shown:
    """A section for each user, so that ids of any length fit."""
    (board,) = levels
    sections = []
    if not board.results.shows_examples:
        return [], ["Left out, since it would name users and their places. --examples=True shows it."], []
    for example in maps.read_examples(board, part.models[0], board.tasks[0]) if part.models[0] in board.runs else ():
        hits = maps.hits_of(example)
        columns = [
            [Cell(maps.in_words(poi)) for poi in reversed(example["history"][:3])],
            [
                Cell(maps.in_words(poi) + (" (hit)" if poi["id"] in hits else ""), best=poi["id"] in hits)
                for poi in example["recommended"]
            ],
            [Cell(maps.in_words(poi), best=poi["id"] in hits) for poi in example["truth"]],
        ]
        rows = [
            [Cell(str(number + 1)), *(column[number] if number < len(column) else Cell("") for column in columns)]
            for number in range(max(map(len, columns)))
        ]
        caveats = [f"User {example['user']}: {example['caveat']}"] if example["caveat"] else []
        header = [f"user {example['user']}", "last POIs", "recommended", "truth"]
        sections.append(Section(header, rows, labels=4, notes=caveats))
    return sections, ["The users are drawn at random. Last POIs: the three last visited, oldest first."], []


def _levels(paper: Paper, part: PaperPart, levels: list[Scoreboard], styles: Styles) -> Shown:
    ((key, values),) = part.protocol.items()
    sections, panels = [], []
    having = {model: level for level in levels for model in level.runs}
    for task, metric in product(dict.fromkeys(task for level in levels for task in level.tasks), _metrics_of(part)):
        cells = [figure_cells(level, task, metric) for level in levels]
        means = [level.means(task, metric) for level in levels]
        if metric != part.metric and not any(means):  # no user is cold in the validation part
            continue
        shown = metric + (", all users" if key.startswith("cold_") and not metric.startswith(COLD) else "")
        rows = [
            [*label_cells(level, model), *(of_level.get(model, Cell("failed")) for of_level in cells)]
            for model, level in having.items()
        ]
        sections.append(Section([f"{task} {shown}", "knows", *(f"{key} {value}" for value in values)], rows, 2))
        scored = [(x, of_level) for x, of_level in zip(_axis(values), means, strict=True) if of_level]
        curves = {
            model: ([x for x, _ in scored], [of_level[model] for _, of_level in scored])
            for model in having
            if scored and all(model in of_level for _, of_level in scored)
        }
        panels.append(plots.Panel(f"{task}: {shown}", key, curves, styles))
    remarks = ["Each column has its own histories and truths: compare models within a column."]
    return (sections, remarks, [panels]) if len(values) > 1 else (sections, [], [])


_SHOW = {"table": _table, "grid": _grid, "losses": _losses, "cases": _cases, "levels": _levels}
