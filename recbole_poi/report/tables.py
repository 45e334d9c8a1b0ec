"""The tables of a comparison: the figures with all that qualifies them, the differences from the best, the slices."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from recbole_poi.evaluation.significance import LEVEL
from recbole_poi.report.sheets import STOOD_IN, UNTESTED, WORSE, Cell, Section, Sheet, p_value
from recbole_poi.report.standings import COLD, Standings, has_a_best

KNOWS = "knows: history = reads the query's history; training = its training data only."
THINNED = "Trained on"
_UNFINISHED = {"failures": "failed", "pending": "not run"}


def title_of(standings: Standings, part: str | None = None) -> str:
    dataset = standings.results.dataset
    part = part or ("test" if standings.part == "test" else "validation")
    return f"{dataset['name']}{' (simulated)' * dataset['simulated']}, {part} part, {split_of(standings)}"


def split_of(standings: Standings) -> str:
    return f"split: {standings.settings['split']}"


def main_sheet(standings: Standings) -> Sheet:
    sections = []
    for task in standings.tasks:
        columns, models = standings.columns(task), standings.ranked(task)
        by_column = [figure_cells(standings, task, column) for column in columns]
        rows = [[*label_cells(standings, model), *(cells[model] for cells in by_column)] for model in models]
        rows += [
            [Cell(model), Cell(status), *[Cell("")] * len(columns)] for model, status in unfinished(standings).items()
        ]
        sections.append(Section([task, "knows", *columns], rows, labels=2))
    return Sheet(title_of(standings), sections, notes_of(standings))


def unfinished(standings: Standings) -> dict[str, str]:
    """The models without any finished run, and why."""
    content = standings.results.content
    statuses = {each["model"]: status for key, status in reversed(_UNFINISHED.items()) for each in content[key]}
    return {model: status for model, status in statuses.items() if model not in standings.runs}


def name_cell(standings: Standings, model: str) -> Cell:
    return Cell(model, approximation=standings.approximates(model))


def label_cells(standings: Standings, model: str) -> list[Cell]:
    return [name_cell(standings, model), Cell(standings.knows(model))]


def figure_cells(standings: Standings, task: str, column: str) -> dict[str, Cell]:
    means, tests = standings.means(task, column), standings.against_best(task, column).get("others", {})
    marks = {model: WORSE * (test["p_holm"] < LEVEL) for model, test in tests.items()}
    marks |= dict.fromkeys(standings.untested(task, column), UNTESTED)
    best = max(means.values()) if len(means) > 1 and has_a_best(column) else None
    return {
        model: Cell("unable")
        if column.startswith(COLD) and standings.unable(model, task)
        else Cell.of(
            standings.values(model, task, column),
            standings.settings["metric_decimal_place"],
            best=best is not None and model in means and best - means[model] < 1e-9,
            mark=marks.get(model, ""),
        )
        for model in standings.runs
    }


def differences_sheet(standings: Standings) -> Sheet:
    """In each task's leading metric. results.json has the other columns'."""
    sections, places = [], standings.settings["metric_decimal_place"]
    for task in standings.tasks:
        tested = standings.against_best(task, standings.lead(task))
        rows = [
            [
                name_cell(standings, model),
                Cell(f"{test['difference']:+.{places}f}", mark=WORSE * (test["p_holm"] < LEVEL)),
                Cell(f"{test['low']:+.{places}f} to {test['high']:+.{places}f}"),
                Cell(p_value(test["p"])),
                Cell(p_value(test["p_holm"])),
            ]
            for model, test in tested.get("others", {}).items()
        ]
        if rows:
            header = [task, f"{standings.lead(task)} against {tested['best']}", "95% interval", "p", "p (Holm)"]
            sections.append(Section(header, rows))
    note = "Paired, resampling users. The intervals are uncorrected; Holm's correction runs over all pairs of models."
    return Sheet(f"Differences from the best, {split_of(standings)}", sections, [note])


def slices_sheet(standings: Standings) -> Sheet:
    sections, notes = [], []
    metric, places = f"pooledrecall@{standings.k}", standings.settings["metric_decimal_place"]
    for task in standings.tasks:
        models = standings.ranked(task)
        groups = standings.slices(models[0], task)[0]
        rows = [[name_cell(standings, model)] for model in models]
        for group in groups:
            values = [standings.slice_values(model, task, group, metric) for model in models]
            for row, model, own in zip(rows, models, values, strict=True):
                share = standings.stand_in_share(model, task, group)
                row.append(Cell("unable") if share == 1 else Cell.of(own, places, mark=STOOD_IN * (share > 0)))
        if groups:
            sections.append(Section([task, *groups], rows))
            sizes = (f"{group} ({each['rule']}) {each['truths']:,}" for group, each in groups.items())
            notes.append(f"True POIs in {task}: {'; '.join(sizes)}.")
        shares = [(model, [standings.stand_in_share(model, task, group) for group in groups]) for model in models]
        for of_groups, names in _grouped((model, tuple(each)) for model, each in shares if any(each)).items():
            parts = [f"{_percent(share)} of {group}" for group, share in zip(groups, of_groups, strict=True) if share]
            notes.append(f"{STOOD_IN} In {task}, OwnVisits answered for {', '.join(names)}: {', '.join(parts)}.")
    return Sheet(f"Slices, by {metric}, {split_of(standings)}", sections, notes)


def notes_of(standings: Standings, figures: bool = True, columns: list[str] | None = None) -> list[str]:
    """All that a reader must know. Without `figures`, the legend of a table of metrics is left out."""
    return [*(_legend(standings, columns) if figures else ()), *_caveats(standings), *_troubles(standings)]


def _legend(standings: Standings, columns: list[str] | None) -> Iterator[str]:
    if not standings.tasks:
        return
    yield KNOWS
    by_seeds = _grouped((model, ", ".join(map(str, standings.seeds(model)))) for model in standings.runs)
    several = any(len(runs) > 1 for runs in standings.runs.values())
    usual = max(by_seeds, key=lambda seeds: (seeds.count(","), len(by_seeds[seeds])))
    others = "; ".join(f"{seeds} for {', '.join(models)}" for seeds, models in by_seeds.items() if seeds != usual)
    seeds = f"{usual} (but {others})" if others else usual
    yield f"Mean ± standard deviation over seeds {seeds}." if several else f"One seed: {seeds}."
    if standings.results.content.get("significance"):
        yield f"{WORSE} below the best, p < {LEVEL} (paired bootstrap over users, Holm's correction)."
    if untested := {
        model
        for task in standings.tasks
        for column in columns or standings.columns(task)
        for model in standings.untested(task, column)
    }:
        yield (
            f"{UNTESTED} not tested against the best, however large the gap: {', '.join(sorted(untested))}. "
            "A test needs two users, and the saved folders of both models."
        )
    if standings.settings["cold_users"] and standings.part == "test":
        yield (
            f"cold: the {standings.settings['cold_users']:.0%} of users who were kept out of training. "
            "A model that needs a trained user is unable there."
        )


def _caveats(standings: Standings) -> Iterator[str]:
    settings = standings.settings
    if standings.results.dataset["simulated"]:
        yield "The data is simulated: these figures say nothing about real people."
    if settings["train_fraction"] < 1:
        yield f"{THINNED} {settings['train_fraction']:.0%} of the training check-ins."
    if "next" in standings.tasks:
        yield f"next: {next_variant(settings)}."
    for task in standings.tasks:
        first = next(iter(standings.runs))
        if total := standings.fact(first, task, "sampled_from"):
            yield f"{task}: a seeded sample of {standings.fact(first, task, 'queries'):,} of {total:,} queries."
        shares = _grouped((model, standings.fact(model, task, "fallback_share")) for model in standings.runs)
        for share, models in shares.items():
            if share:
                names = ", ".join(models)
                yield f"{task}: OwnVisits answered {_percent(share)} of the queries (untrained users) for {names}."


def _percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.001 else "under 0.1%"


def next_variant(settings: dict[str, Any]) -> str:
    targets = "every check-in is a target" if settings["next_targets"] == "all" else "only sessions' ends are targets"
    return f"{targets}, and its time is {'told to the models' if settings['query_time'] else 'hidden'}"


def _troubles(standings: Standings) -> Iterator[str]:
    content = standings.results.content
    for task in standings.settings["tasks"]:
        if reason := standings.unsupported(task):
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
