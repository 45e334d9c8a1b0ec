r"""Text in which a backslash escapes, as MySQL's, Spark's and PostgreSQL's: `"Chez \"Nino\""`.

Each escape is masked by a character that Unicode keeps for a program's own use, until the rows are cut into cells.
Arrow's own `escape_char` would turn `\N`, a missing value, into the id `N`.
"""

import io
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recbole_poi.sources.archives import RawFile

_MASKS = {character: chr(0xFDD0 + at) for at, character in enumerate("\n\\\"'\t,;| ")}
_LETTERS = {"n": "\ufddd", "r": "\ufdde", "t": _MASKS["\t"]}  # only in PostgreSQL's text, which has tabs
_MEANINGS = {mask: character for character, mask in _MASKS.items()} | {_LETTERS["n"]: "\n", _LETTERS["r"]: "\r"}
LINE_BREAK = _MASKS["\n"]
_ENOUGH_LINES = 100  # that fit only one reading


def are_escapes(file: RawFile, codec: str, delimiter: str, width: int) -> bool:
    """Whether more of its lines have `width` sound cells if backslashes escape than if they don't."""
    mark = re.escape(delimiter)
    cell = rf'(?: *"(?:[^"]|"")*+" *|[^"{mark}]*+)'
    sound = re.compile(rf"{cell}(?:{mark}{cell}){{{width - 1}}}")
    well_quoted = re.compile(rf"{cell}(?:{mark}{cell})*")
    escaping = literal = 0
    has_nulls = False
    with file.open() as stream, io.TextIOWrapper(stream, codec, errors="replace") as text:
        for line in (line for line in text if "\\" in line):
            first = line.removesuffix("\n")
            whole = line + text.readline() if first.endswith("\\") else line
            # Without a header, `width` may itself come of a wrong reading, so quotes that are amiss settle it.
            judge = sound if well_quoted.fullmatch(first) else well_quoted
            as_written = bool(judge.fullmatch(first))
            as_escaped = bool(judge.fullmatch(masked(whole, delimiter).removesuffix("\n")))
            escaping += as_escaped and not as_written
            literal += as_written and not as_escaped
            has_nulls = has_nulls or (delimiter == "\t" and "\\N" in first.split("\t"))
            if escaping + literal >= _ENOUGH_LINES:
                break
    return escaping > literal or (has_nulls and not literal)


def masked(text: str, delimiter: str) -> str:
    masks = {character: _MASKS[character] for character in ("\n", "\\", '"', "'", delimiter) if character in _MASKS}
    masks |= _LETTERS if delimiter == "\t" else {}
    return re.sub(rf"\\([{re.escape(''.join(masks))}])", lambda escape: masks[escape[1]], text)


def has_masks(content: bytes) -> bool:
    return LINE_BREAK.encode()[:2] in content  # all of them start alike


def unmasked(rows: pa.Table, width: int) -> pa.Table:
    """Its first `width` columns are cells. A masked line break moves the `line` of the rows after it."""
    breaks = np.sum([pc.count_substring(cells, LINE_BREAK) for cells in rows.columns[:width]], axis=0)
    for at, cells in enumerate(rows.columns[:width]):
        for mask, meaning in _MEANINGS.items():
            cells = pc.replace_substring(cells, mask, meaning)
        rows = rows.set_column(at, rows.field(at), cells)
    lines = np.asarray(rows["line"]) + breaks.cumsum() - breaks
    return rows.set_column(rows.column_names.index("line"), "line", [lines])
