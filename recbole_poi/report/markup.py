"""Tables in Markdown and LaTeX. Every name and message is escaped, so that it stays text."""

import re

from recbole_poi.report.table import STOOD_IN, UNTESTED, WORSE, Cell, Section, Table, one_line

# An underscore inside a word, as in a dataset's name, is no emphasis.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])")
_MARKS = {WORSE: r"\dagger", UNTESTED: r"\ddagger", STOOD_IN: r"\S"}
_LATEX = str.maketrans(
    {letter: f"\\{letter}" for letter in "&%$#_{}"}
    | {letter: f"{{{letter}}}" for letter in "[]*"}  # after \\ or a rule, they would start an argument
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "±": r"$\pm$"}
    | {mark: f"${command}$" for mark, command in _MARKS.items()}
)
_FIGURES_ACROSS_A_PAGE = 5


def markdown_text(text: str) -> str:
    entities = re.sub(r"<(?![ \d])", "&lt;", one_line(text).replace("&", "&amp;"))
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", entities)


def markdown(table: Table, heading: str = "##") -> str:
    notes = "\n".join(f"- {markdown_text(note)}" for note in table.notes)
    parts = [f"{heading} {markdown_text(table.title)}", *map(markdown_table, table.sections), notes]
    return "\n\n".join(filter(None, parts)) + "\n"


def markdown_table(section: Section) -> str:
    rows = [
        [markdown_text(name) for name in section.header],
        ["---"] * len(section.header),
        *([_markdown_cell(cell) for cell in row] for row in section.rows),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _markdown_cell(cell: Cell) -> str:
    text = markdown_text(cell.label)
    return (f"**{text}**" if cell.best else text) + (cell.spread and f" ± {cell.spread}") + cell.mark


def latex_text(text: str) -> str:
    return one_line(text).translate(_LATEX)


def latex(table: Table) -> str:
    """A float for each section, the last with the notes."""
    blocks = [section.blocks(_FIGURES_ACROSS_A_PAGE) for section in table.sections]
    lines = [r"% Needs \usepackage{booktabs}"]
    for number, pieces in enumerate(blocks or [[]], 1):
        name = f": {pieces[0].header[0]}" if len(blocks) > 1 else ""
        notes = table.notes if number >= len(blocks) else []
        lines += [
            r"\begin{table*}[t]",
            r"\centering\scriptsize\setlength{\tabcolsep}{2pt}",
            rf"\caption{{{latex_text(table.title + name)}}}",
            *(line for piece in pieces for line in _tabular(piece)),
            *([rf"\parbox{{\linewidth}}{{{latex_text(' '.join(notes))}}}"] if notes else []),
            r"\end{table*}",
        ]
    return "\n".join(lines) + "\n"


def _tabular(section: Section) -> list[str]:
    header, *rows = (
        " & ".join(row) + r" \\"
        for row in [map(latex_text, section.header), *(map(_latex_cell, row) for row in section.rows)]
    )
    begin = rf"\begin{{tabular}}{{@{{}}{'l' * len(section.header)}@{{}}}}"
    return [begin, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}\par\medskip"]


def _latex_cell(cell: Cell) -> str:
    text = latex_text(cell.text + " (approx.)" * cell.approximation)
    scripts = (cell.mark and f"^{{{_MARKS[cell.mark]}}}") + (cell.spread and rf"_{{\pm{cell.spread}}}")
    return (rf"\textbf{{{text}}}" if cell.best else text) + (scripts and f"${scripts}$")
