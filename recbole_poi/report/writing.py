"""The files of a report: results.csv, results.md, results.tex, report.html and plots/*.pdf."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from recbole_poi.files import write_text, writing
from recbole_poi.report import maps, plots
from recbole_poi.report.comparison import differences_table, main_table, slices_table
from recbole_poi.report.markup import latex, markdown, markdown_text
from recbole_poi.report.protocol import protocol_paragraph
from recbole_poi.report.spreadsheet import figure_rows, write_csv
from recbole_poi.results.leaderboard import Leaderboard
from recbole_poi.results.record import Results
from recbole_poi.settings.registry import COUNTING_MODELS

PAGE = "report.html"
_NOTICE = "This file holds users' ids and places."
_PERSONAL = {".html": f"<!-- {_NOTICE} -->\n", ".md": f"\n<!-- {_NOTICE} -->\n", ".tex": f"% {_NOTICE}\n"}


def write_report(results: Results) -> None:
    board, folder = Leaderboard(results), results.output
    main, differences, slices = main_table(board), differences_table(board), slices_table(board)
    protocol = protocol_paragraph(board)
    write_csv(folder / "results.csv", figure_rows(board))
    tables = [main, *(table for table in (differences, slices) if table.sections)]
    write_text(
        folder / "results.md", "\n".join([*map(markdown, tables), f"## Protocol\n\n{markdown_text(protocol)}\n"])
    )
    write_text(folder / "results.tex", latex(main))
    with plots.plot_style():
        figures = {"metrics": plots.metrics_against_k(board), "training": plots.training_curves(board)}
        images = {
            name: plots.save(figure, folder / "plots" / f"{name}.pdf") for name, figure in figures.items() if figure
        }
    examples = _examples(board)
    write_page(
        folder / PAGE,
        "run.html",
        personal=bool(examples) and not results.public,
        dataset=results.dataset,
        environment=results.content["environment"],
        protocol=protocol,
        main=main,
        differences=differences,
        slices=slices,
        images=images,
        examples=examples,
        side=maps.SIDE,
        runs=board.runs,
    )


def write_page(path: Path, template: str, personal: bool, **values: Any) -> None:
    environment = Environment(
        loader=PackageLoader("recbole_poi.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["thousands"] = "{:,}".format
    write_document(path, environment.get_template(template).render(**values), personal)


def write_document(path: Path, text: str, personal: bool) -> None:
    """One that names users says so, and is private. The mode of an earlier one that named none doesn't carry over."""
    notice = _PERSONAL[path.suffix]
    with writing(path):
        if personal and path.exists() and notice not in path.read_text(encoding="utf-8"):
            path.chmod(0o600)
    write_text(path, text + notice * personal, personal)


def _examples(board: Leaderboard) -> list[tuple[str, str, list[maps.UserMap]]]:
    """For each task: the best model that does more than count, and its users' maps."""
    examples = []
    for task in board.tasks:
        model = min(board.ranked(task), key=lambda model: model in COUNTING_MODELS)
        if drawn := [each for each in map(maps.user_map, maps.read_examples(board, model, task)) if each]:
            examples.append((task, model, drawn))
    return examples
