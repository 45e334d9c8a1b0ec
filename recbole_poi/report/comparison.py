"""The tables of a comparison: the figures with all that qualifies them, the differences from the best, the slices."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from recbole_poi.data.tasks import TASKS
from recbole_poi.report.table import STOOD_IN, UNTESTED, WORSE, Cell, Section, Table, p_value
from recbole_poi.results.leaderboard import COLD, Leaderboard, has_a_best
from recbole_poi.results.significance import LEVEL

KNOWS = "knows: history = reads the query's history; training = its training data only."
THINNED = "Trained on"
_UNFINISHED = {"failures": "failed", "pending": "not run"}


def title_of(board: Leaderboard, part: str | None = None) -> str:
    dataset = board.results.dataset
    part = part or ("test" if board.part == "test" else "validation")
    return f"{dataset['name']}{' (simulated)' * dataset['simulated']}, {part} part, {split_of(board)}"


def split_of(board: Leaderboard) -> str:
    return f"split: {board.settings['split']}"


def main_table(board: Leaderboard) -> Table:
    sections = []
    for task in board.tasks:
        columns, models = board.columns(task), board.ranked(task)
        by_column = [figure_cells(board, task, column) for column in columns]
        rows = [[*label_cells(board, model), *(cells[model] for cells in by_column)] for model in models]
        rows += [[Cell(model), Cell(status), *[Cell("")] * len(columns)] for model, status in unfinished(board).items()]
        sections.append(Section([task, "knows", *columns], rows, labels=2))
    return Table(title_of(board), sections, notes_of(board))


def unfinished(board: Leaderboard) -> dict[str, str]:
    """The models without any finished run, and why."""
    content = board.results.content
    statuses = {each["model"]: status for key, status in reversed(_UNFINISHED.items()) for each in content[key]}
    return {model: status for model, status in statuses.items() if model not in board.runs}


def name_cell(board: Leaderboard, model: str) -> Cell:
    return Cell(model, approximation=board.approximates(model))


def label_cells(board: Leaderboard, model: str) -> list[Cell]:
    return [name_cell(board, model), Cell(board.knows(model))]


def figure_cells(board: Leaderboard, task: str, column: str) -> dict[str, Cell]:
    means, tests = board.means(task, column), board.against_best(task, column).get("others", {})
    marks = {model: WORSE * (test["p_holm"] < LEVEL) for model, test in tests.items()}
    marks |= dict.fromkeys(board.untested(task, column), UNTESTED)
    best = max(means.values()) if len(means) > 1 and has_a_best(column) else None
    return {
        model: Cell("unable")
        if column.startswith(COLD) and board.unable(model, task)
        else Cell.of(
            board.values(model, task, column),
            board.settings["metric_decimal_place"],
            best=best is not None and model in means and best - means[model] < 1e-9,
            mark=marks.get(model, ""),
        )
        for model in board.runs
    }


def differences_table(board: Leaderboard) -> Table:
    """In each task's leading metric. results.json has the other columns'."""
    sections, places = [], board.settings["metric_decimal_place"]
    for task in board.tasks:
        tested = board.against_best(task, board.lead(task))
        rows = [
            [
                name_cell(board, model),
                Cell(f"{test['difference']:+.{places}f}", mark=WORSE * (test["p_holm"] < LEVEL)),
                Cell(f"{test['low']:+.{places}f} to {test['high']:+.{places}f}"),
                Cell(p_value(test["p"])),
                Cell(p_value(test["p_holm"])),
            ]
            for model, test in tested.get("others", {}).items()
        ]
        if rows:
            header = [task, f"{board.lead(task)} against {tested['best']}", "95% interval", "p", "p (Holm)"]
            sections.append(Section(header, rows))
    note = "Paired, resampling users. The intervals are uncorrected; Holm's correction runs over all pairs of models."
    return Table(f"Differences from the best, {split_of(board)}", sections, [note])


def slices_table(board: Leaderboard) -> Table:
    sections, notes = [], []
    metric, places = f"pooledrecall@{board.k}", board.settings["metric_decimal_place"]
    for task in board.tasks:
        models = board.ranked(task)
        groups = board.slices(models[0], task)[0]
        rows = [[name_cell(board, model)] for model in models]
        for group in groups:
            values = [board.slice_values(model, task, group, metric) for model in models]
            for row, model, own in zip(rows, models, values, strict=True):
                share = board.stand_in_share(model, task, group)
                row.append(Cell("unable") if share == 1 else Cell.of(own, places, mark=STOOD_IN * (share > 0)))
        if groups:
            sections.append(Section([task, *groups], rows))
            sizes = (f"{group} ({each['rule']}) {each['truths']:,}" for group, each in groups.items())
            notes.append(f"True POIs in {task}: {'; '.join(sizes)}.")
        shares = [(model, [board.stand_in_share(model, task, group) for group in groups]) for model in models]
        for of_groups, names in _grouped((model, tuple(each)) for model, each in shares if any(each)).items():
            parts = [f"{_percent(share)} of {group}" for group, share in zip(groups, of_groups, strict=True) if share]
            notes.append(f"{STOOD_IN} In {task}, OwnVisits answered for {', '.join(names)}: {', '.join(parts)}.")
    return Table(f"Slices, by {metric}, {split_of(board)}", sections, notes)


def notes_of(board: Leaderboard, figures: bool = True, columns: list[str] | None = None) -> list[str]:
    """All that a reader must know. Without `figures`, the legend of a table of metrics is left out."""
    return [*(_legend(board, columns) if figures else ()), *_caveats(board), *_troubles(board)]


def _legend(board: Leaderboard, columns: list[str] | None) -> Iterator[str]:
    if not board.tasks:
        return
    yield KNOWS
    by_seeds = _grouped((model, ", ".join(map(str, board.seeds(model)))) for model in board.runs)
    several = any(len(runs) > 1 for runs in board.runs.values())
    usual = max(by_seeds, key=lambda seeds: (seeds.count(","), len(by_seeds[seeds])))
    others = "; ".join(f"{seeds} for {', '.join(models)}" for seeds, models in by_seeds.items() if seeds != usual)
    seeds = f"{usual} (but {others})" if others else usual
    yield f"Mean ± standard deviation over seeds {seeds}." if several else f"One seed: {seeds}."
    if board.results.content.get("significance"):
        yield f"{WORSE} below the best, p < {LEVEL} (paired bootstrap over users, Holm's correction)."
    if untested := {
        model
        for task in board.tasks
        for column in columns or board.columns(task)
        for model in board.untested(task, column)
    }:
        yield (
            f"{UNTESTED} not tested against the best, however large the gap: {', '.join(sorted(untested))}. "
            "A test needs two users, and the saved folders of both models."
        )
    if board.settings["cold_users"] and board.part == "test":
        yield (
            f"cold: the {board.settings['cold_users']:.0%} of users who were kept out of training. "
            "A model that needs a trained user is unable there."
        )


def _caveats(board: Leaderboard) -> Iterator[str]:
    settings = board.settings
    if board.results.dataset["simulated"]:
        yield "The data is simulated: these figures say nothing about real people."
    if seen := [model for model in board.runs if board.was_pretrained_on_this_data(model)]:
        yield (
            f"Not a fair test of {', '.join(seen)}: the pretrained weights learnt from this dataset, "
            "or from one that overlaps it."
        )
    if settings["train_fraction"] < 1:
        yield f"{THINNED} {settings['train_fraction']:.0%} of the training check-ins."
    yield from (f"{task}: {variant}." for task in board.tasks if (variant := TASKS[task].variant(settings)))
    for task in board.tasks:
        first = next(iter(board.runs))
        if total := board.fact(first, task, "sampled_from"):
            yield f"{task}: a seeded sample of {board.fact(first, task, 'queries'):,} of {total:,} queries."
        shares = _grouped((model, board.fact(model, task, "fallback_share")) for model in board.runs)
        for share, models in shares.items():
            if share:
                names = ", ".join(models)
                yield f"{task}: OwnVisits answered {_percent(share)} of the queries (untrained users) for {names}."


def _percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.001 else "under 0.1%"


def _troubles(board: Leaderboard) -> Iterator[str]:
    content = board.results.content
    for task in board.settings["tasks"]:
        if reason := board.unsupported(task):
            yield f"{task} isn't supported: {reason}."
    failures = _grouped((str(each["seed"]), (each["model"], each["error"])) for each in content["failures"])
    for (model, error), seeds in failures.items():
        yield f"{model} failed (seed {', '.join(seeds)}): {error}"
    if waiting := [f"{each['model']} (seed {each['seed']})" for each in content["pending"]]:
        yield f"Not run yet: {', '.join(waiting)}. Continue with --resume."


def _grouped(pairs: Iterable[tuple[str, Any]]) -> dict[Any, list[str]]:
    groups = defaultdict(list)
    for name, key in pairs:
        groups[key].append(name)
    return groups
