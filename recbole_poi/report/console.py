"""Tables in a terminal. One that is too wide is folded, and then continued below; no figure is ever cut."""

import re
import shutil
import sys
import textwrap
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from recbole_poi.experiments.results import Results
from recbole_poi.report.sheets import UNTESTED, WORSE, Cell, Section, Sheet, one_line
from recbole_poi.report.standings import Standings
from recbole_poi.report.tables import main_sheet

_WIDTH_IN_A_PIPE, _NARROWEST_COLUMN = 120, 8
_APPROXIMATION = "~"
_IN_ASCII = str.maketrans({WORSE: "*", UNTESTED: "?", "±": "+-"})


class _Style(NamedTuple):
    spread_below: bool
    folded_header: bool
    gap: int


_ROOMIEST_FIRST = [_Style(False, False, 2), _Style(True, False, 2), _Style(True, True, 2), _Style(True, True, 1)]


def print_results(results: Results) -> None:
    print_sheet(main_sheet(Standings(results)))


def print_sheet(sheet: Sheet) -> None:
    console = Console(soft_wrap=True)
    plain = not all(sign.encode(console.encoding, "ignore") for sign in (WORSE, "±"))
    width = shutil.get_terminal_size((_WIDTH_IN_A_PIPE, 0)).columns
    for line in layout(sheet, width, plain):
        line.plain = line.plain.encode(console.encoding, "replace").decode(console.encoding)
        console.print(line)
    sys.stdout.flush()


def layout(sheet: Sheet, width: int, ascii_only: bool = False) -> list[Text]:
    signs = _IN_ASCII if ascii_only else {}
    notes = list(sheet.notes)
    if any(cell.approximation for section in sheet.sections for row in section.rows for cell in row):
        notes.insert(1, f"{_APPROXIMATION} an approximation of the published model.")
    title, *wrapped = (
        [Text(line) for line in textwrap.wrap(one_line(text).translate(signs), width, subsequent_indent="  ")]
        for text in [sheet.title, *notes]
    )
    return [*title, *_fitted(sheet.sections, width, signs), Text(), *(line for note in wrapped for line in note)]


def _fitted(sections: list[Section], width: int, signs: dict[int, str]) -> list[Text]:
    figures = max((len(section.header) - section.labels for section in sections), default=1)
    for most in range(max(1, min(figures, width // _NARROWEST_COLUMN)), 0, -1):
        blocks = [block for section in sections for block in section.blocks(most)]
        for style in _ROOMIEST_FIRST:
            if all(line.cell_len <= width for line in _lines(blocks, style, signs)):
                return list(_lines(blocks, style, signs))
    return list(_lines(blocks, style, signs))


def _lines(sections: list[Section], style: _Style, signs: dict[int, str]) -> Iterator[Text]:
    tables = [
        [
            [_header(name, style, column >= section.labels) for column, name in enumerate(section.header)],
            *([_cell(cell, style, signs) for cell in row] for row in section.rows),
        ]
        for section in sections
    ]
    columns = zip_longest(*(row for table in tables for row in table), fillvalue=[""])
    widths = [max(cell_len(text) for cell in column for text in cell) for column in columns]
    for section, (header, *rows) in zip(sections, tables, strict=True):
        yield Text()
        yield from _row(header, [False] * len(header), widths, style.gap)
        yield Text("-" * (sum(widths[: len(header)]) + style.gap * (len(header) - 1)))
        for cells, row in zip(section.rows, rows, strict=True):
            yield from _row(row, [cell.best for cell in cells], widths, style.gap)


def _header(name: str, style: _Style, of_figures: bool) -> list[str]:
    name = one_line(name)
    if not (style.folded_header and of_figures):
        return [name]
    return [part.strip() for part in re.split(r"(?=@)| |(?<=pooled)", name) if part]


def _cell(cell: Cell, style: _Style, signs: dict[int, str]) -> list[str]:
    first = one_line(cell.text) + _APPROXIMATION * cell.approximation
    mark, spread = cell.mark, cell.spread and f"±{cell.spread}"
    lines = [first + mark, spread] if style.spread_below else [f"{first} {spread}".strip() + mark]
    return [line.translate(signs) for line in lines if line] or [""]


def _row(cells: list[list[str]], bold: list[bool], widths: list[int], gap: int) -> Iterator[Text]:
    for parts in zip_longest(*cells, fillvalue=""):
        line = Text()
        for text, strong, width in zip(parts, bold, widths, strict=False):
            line.append(text, "bold" if strong else None).append(" " * (width - cell_len(text) + gap))
        line.rstrip()
        yield line
