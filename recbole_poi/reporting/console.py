"""Tables in a terminal. One that is too wide is folded, and then continued below; no figure is ever cut."""

import shutil
import sys
import textwrap
from collections.abc import Iterator
from itertools import product, repeat

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from recbole_poi.reporting.comparison import main_table
from recbole_poi.reporting.notes import Routine
from recbole_poi.reporting.table import (
    FEW_SEEDS,
    IMPROVING,
    UNTESTED,
    WORSE,
    Cell,
    Section,
    Table,
    header_lines,
    one_line,
)
from recbole_poi.results.frames import AnyResults
from recbole_poi.results.scoreboard import Scoreboard

_WIDTH_IN_A_PIPE, _NARROWEST_COLUMN, _UNLIMITED = 120, 8, 10_000
_BESIDE_PROSE = 16  # characters, for the verdict beside a claim
_APPROXIMATION = "~"
_IN_ASCII = str.maketrans({WORSE: "*", UNTESTED: "?", IMPROVING: "^", FEW_SEEDS: "o", "±": "+-"})
_RULE_UNDER_HEADER = box.Box("    \n    \n -- \n" + "    \n" * 5, ascii=True)
_ROOMY, _SPREAD_BELOW, _FOLDED_HEADER, _TIGHT = _FOLDINGS = range(4)


def print_results(results: AnyResults) -> None:
    boards = [Scoreboard(part) for part in results.parts]
    print_table(main_table(*boards, improvement=any(board.reference for board in boards)))


def print_table(table: Table) -> None:
    console = Console(width=shutil.get_terminal_size((_WIDTH_IN_A_PIPE, 0)).columns, soft_wrap=True)
    notes = [note for note in table.every_note if not isinstance(note, Routine)]
    if any(cell.approximation for section in table.sections for row in section.rows for cell in row):
        notes.insert(0, f"{_APPROXIMATION} an approximation of the published model.")
    for part in [*_wrapped(table.title, console), *(each for grid in _fitted(table, console) for each in ("", grid))]:
        console.print(part, width=_UNLIMITED, crop=False)
    console.print()
    for line in (line for note in notes for line in _wrapped(note, console)):
        console.print(line)
    sys.stdout.flush()


def _text(text: str, console: Console, style: str = "") -> Text:
    """In the characters that the terminal has."""
    lacking = {code: plain for code, plain in _IN_ASCII.items() if not chr(code).encode(console.encoding, "ignore")}
    return Text(text.translate(lacking).encode(console.encoding, "replace").decode(console.encoding), style)


def _wrapped(text: str, console: Console) -> Iterator[Text]:
    plain = _text(one_line(text), console).plain
    # Hyphens belong to models' names and to paths, which people search for and copy.
    return map(Text, textwrap.wrap(plain, console.width, subsequent_indent="  ", break_on_hyphens=False))


def _fitted(table: Table, console: Console) -> list[RichTable]:
    """With as many figures in a row as can be had, and then as little folding."""
    figures = max((section.figures for section in table.sections), default=1)
    unlimited = console.options.update_width(_UNLIMITED)
    for most, folding in product(range(max(1, min(figures, console.width // _NARROWEST_COLUMN)), 0, -1), _FOLDINGS):
        grids = [_grid(block, folding, console) for section in table.sections for block in section.blocks(most)]
        if all(console.measure(grid, options=unlimited).maximum <= console.width for grid in grids):
            break
    return grids


def _grid(section: Section, folding: int, console: Console) -> RichTable:
    padding = (0, int(folding != _TIGHT), 0, 0)
    grid = RichTable(box=_RULE_UNDER_HEADER, show_edge=False, pad_edge=False, padding=padding, header_style="")
    prose = list(filter(section.is_prose, range(len(section.header))))
    room = max(_NARROWEST_COLUMN, console.width - _BESIDE_PROSE)
    group_names = {columns[0]: one_line(group) for group, columns in section.spans}
    names = [
        header_lines(name) if folding >= _FOLDED_HEADER and column >= section.labels else [name]
        for column, name in enumerate(map(one_line, section.header))
    ]
    for column, lines in enumerate(names):
        above = [group_names.get(column, ""), *[""] * (max(map(len, names)) - len(lines))] if section.groups else []
        grid.add_column(_text("\n".join(above + lines), console), no_wrap=True)
    for row in section.every_row:
        texts = [_figure(cell, folding) for cell in row]
        texts = [textwrap.fill(text, room) if column in prose else text for column, text in enumerate(texts)]
        styles = ["bold" if cell.best else ("underline" if cell.second else "") for cell in row]
        grid.add_row(*map(_text, texts, repeat(console), styles))
    return grid


def _figure(cell: Cell, folding: int) -> str:
    text = one_line(cell.text) + _APPROXIMATION * cell.approximation
    if cell.spread and folding >= _SPREAD_BELOW:
        return f"{text}{cell.mark}\n±{cell.spread}"
    return text + (cell.spread and f" ±{cell.spread}") + cell.mark
