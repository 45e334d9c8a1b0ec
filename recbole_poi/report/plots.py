"""Plots, made without pyplot so that they need no screen and leave a notebook's own figures alone."""

from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from statistics import fmean
from typing import Any
from warnings import catch_warnings, filterwarnings

from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from recbole_poi.data.tasks import TASKS
from recbole_poi.files import whole_file
from recbole_poi.results.leaderboard import Leaderboard

_STYLE: Any = {
    "text.parse_math": False,  # a $ in a name is text
    "text.usetex": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "svg.fonttype": "none",
    "svg.hashsalt": "recbole-poi",
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.titley": 1.0,  # finding a place for each title would take longer than the drawing
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "lines.markersize": 4,
}
_PANEL_WIDTH, _PANEL_HEIGHT, _LEGEND_WIDTH = 3.0, 2.3, 1.7  # inches
_MOST_CURVES = 10
_MARKERS = "osD^vP*X<>"
Curves = Mapping[str, tuple[Sequence[float], Sequence[float]]]  # x and y by name


@contextmanager
def plot_style() -> Iterator[None]:
    """Make and save figures inside this."""
    with rc_context(_STYLE), catch_warnings():
        filterwarnings("ignore", "Glyph .* missing from")
        yield


def save(figure: Figure, pdf: Path) -> str:
    """Write the PDF, and give the same as an address for a page's <img>, in which no script can run."""
    with whole_file(pdf) as draft:
        figure.savefig(draft, format="pdf", metadata={"CreationDate": None})
    figure.savefig(svg := BytesIO(), format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    return "data:image/svg+xml;base64," + b64encode(svg.getvalue()).decode()


def _panels(places: Sequence[int], across: int, legend: bool = False) -> tuple[Figure, list[Axes]]:
    """At these places of a grid, counted row by row. By arithmetic, since a layout engine would double the time."""
    down = places[-1] // across + 1
    width, height = across * _PANEL_WIDTH + legend * _LEGEND_WIDTH, down * _PANEL_HEIGHT
    figure = Figure(figsize=(width, height))
    panels = []
    for number in places:
        left, top = number % across * _PANEL_WIDTH + 0.55, (number // across + 1) * _PANEL_HEIGHT - 0.42
        size = (_PANEL_WIDTH - 0.7) / width, (_PANEL_HEIGHT - 0.72) / height
        panels.append(figure.add_axes((left / width, 1 - top / height, *size)))
        panels[-1].yaxis.set_major_locator(MaxNLocator(4))
    return figure, panels


def curves_figure(panels: Mapping[str, Curves], x_label: str, across: int) -> Figure:
    """Titled panels with one legend, in which a name keeps its colour."""
    names = list(dict.fromkeys(name for curves in panels.values() for name in curves))
    figure, axes = _panels(range(len(panels)), min(across, len(panels)), legend=True)
    lines = {}
    for panel, (title, curves) in zip(axes, panels.items(), strict=True):
        for name, (x, y) in curves.items():
            number = names.index(name)
            colour = colormaps["tab20"]((2 * number + number // 10) % 20)
            (lines[name],) = panel.plot(x, y, color=colour, marker=_MARKERS[number % len(_MARKERS)])
        panel.set(title=title, xticks=sorted({value for x, _ in curves.values() for value in x}))
        _label_x(panel, x_label)
    corner = (1 - _LEGEND_WIDTH / figure.get_figwidth(), 1 - 0.1 / figure.get_figheight())
    figure.legend(lines.values(), lines.keys(), loc="upper left", bbox_to_anchor=corner, labelspacing=0.3)
    return figure


def _label_x(panel: Axes, text: str) -> None:
    panel.set_xlabel(text)
    panel.xaxis.set_label_coords(0.5, -0.15)
    panel.yaxis.set_label_coords(0, 0)  # unused, but matplotlib would measure every tick to place it


def metrics_against_k(board: Leaderboard) -> Figure | None:
    """The means over seeds of each task's ten best models."""
    settings, panels, across = board.settings, {}, 1
    lengths, chosen = sorted(settings["topk"]), "metrics" in board.results.content["overridden"]
    for task in board.tasks if len(lengths) > 1 else ():
        names = settings["metrics"][:4] if chosen else TASKS[task].plotted
        across = 2 if len(names) == 4 and len(board.tasks) == 1 else len(names)
        for name in names:
            values = {
                model: [board.values(model, task, f"{name}@{k}") for k in lengths]
                for model in board.ranked(task)[:_MOST_CURVES]
            }
            panels[f"{task}: {name}@k"] = {
                model: (lengths, [fmean(seeds) for seeds in by_k]) for model, by_k in values.items() if all(by_k)
            }
    return curves_figure(panels, "k", across) if any(panels.values()) else None


def training_curves(board: Leaderboard) -> Figure | None:
    """A row for each trained model's first seed."""
    rows = [row for model, runs in board.runs.items() if (row := _training_panels(model, runs[0]["epochs"]))]
    if not rows:
        return None
    across = max(map(len, rows))
    figure, axes = _panels(
        [number * across + place for number, row in enumerate(rows) for place in range(len(row))], across
    )
    for panel, (title, curves) in zip(axes, [each for row in rows for each in row.items()], strict=True):
        lines = [
            panel.plot(x, y, marker="." if len(x) < 30 else "", linewidth=0.5 if len(x) > 500 else 1.4)[0]
            for x, y in curves.values()
        ]
        panel.set_title(title)
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        _label_x(panel, "epoch")
        if len(curves) > 1 or title.endswith("validation"):
            panel.legend(lines, curves.keys(), fontsize=7, labelspacing=0.2, loc="best", frameon=True, edgecolor="none")
    return figure


def _training_panels(model: str, epochs: list[dict[str, Any]]) -> dict[str, Curves]:
    """Its losses, a discriminator's apart, and its validation figures."""
    losses = _loss_curves(epochs)
    names = list(losses)
    # A discriminator's losses, and their parts, are logged before its generator's.
    cut = names.index("generator") if "generator" in names else 0
    panels = {
        "generator" if cut else "loss": {name: losses[name] for name in names[cut:]},
        "discriminator": {name: losses[name] for name in names[:cut]},
        "validation": _by_epoch(epochs, "valid") if len(epochs) > 1 else {},
    }
    return {f"{model}: {title}": curves for title, curves in panels.items() if curves}


def _loss_curves(epochs: list[dict[str, Any]]) -> Curves:
    """By batch where `log_batches` kept them."""
    curves: dict[str, tuple[list[float], list[float]]] = {}
    for entry in reversed(epochs):  # the last has them all, in order, even if a discriminator rested at first
        for name, values in entry.get("batch_losses", {}).items():
            x, y = curves.setdefault(name, ([], []))
            x[:0] = [entry["epoch"] - 1 + step / len(values) for step in range(1, len(values) + 1)]
            y[:0] = values
    return curves or _by_epoch(epochs, "losses")


def _by_epoch(epochs: list[dict[str, Any]], key: str) -> Curves:
    names = dict.fromkeys(name for entry in reversed(epochs) for name in entry.get(key, {}))
    having = {name: [entry for entry in epochs if name in entry.get(key, {})] for name in names}
    return {
        name: ([entry["epoch"] for entry in entries], [entry[key][name] for entry in entries])
        for name, entries in having.items()
    }
