"""A table as plain text in cells, before it becomes a terminal's, Markdown, LaTeX or HTML."""

from dataclasses import dataclass, field, replace
from statistics import fmean

from recbole_poi.results.leaderboard import spread

WORSE, UNTESTED, STOOD_IN = "†", "‡", "§"


@dataclass(frozen=True)
class Cell:
    text: str
    spread: str = ""  # the standard deviation over seeds
    best: bool = False
    mark: str = ""  # one of those above, which the notes explain
    approximation: bool = False  # of a model's name

    @classmethod
    def of(cls, values: list[float], places: int, best: bool = False, mark: str = "") -> "Cell":
        if not values:
            return cls("")
        deviation = spread(values)
        return cls(f"{fmean(values):.{places}f}", "" if deviation is None else f"{deviation:.{places}f}", best, mark)

    @property
    def label(self) -> str:
        return self.text + " (approximation)" * self.approximation


@dataclass(frozen=True)
class Section:
    header: list[str]
    rows: list[list[Cell]]
    labels: int = 1  # how many of the first columns say what the row is; the rest are figures

    def blocks(self, most: int) -> list["Section"]:
        """The same in several pieces of at most so many figures a row, each with the labels."""
        figures, pieces = len(self.header) - self.labels, []
        size = -(-figures // -(-figures // most)) if figures else 1  # as even as they can be
        for start in range(self.labels, max(len(self.header), self.labels + 1), size):
            shown = [*range(self.labels), *range(start, min(start + size, len(self.header)))]
            rows = [[row[column] for column in shown] for row in self.rows]
            pieces.append(replace(self, header=[self.header[column] for column in shown], rows=rows))
        return pieces


@dataclass(frozen=True)
class Table:
    title: str
    sections: list[Section]
    notes: list[str] = field(default_factory=list)


def one_line(text: str) -> str:
    """Without line breaks, and without the control characters that a terminal would obey."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"
