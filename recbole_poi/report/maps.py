"""A few users' histories, lists and truths, placed on a square for the page to draw. No map tiles are fetched."""

import json
import math
from dataclasses import dataclass
from typing import Any

from recbole_poi.results.leaderboard import Leaderboard
from recbole_poi.results.record import EXAMPLES

SIDE, _MARGIN = 260, 22
_KM_PER_DEGREE = 111.2
_NARROWEST_KM = 0.2
KINDS = ("history", "truth", "recommended")  # in the order of drawing


@dataclass(frozen=True)
class Dot:
    kind: str
    x: float
    y: float
    label: str


@dataclass(frozen=True)
class UserMap:
    user: str
    checkins: int
    hits: int
    listed: int
    dots: list[Dot]
    scale_km: float
    scale_length: float


def read_examples(board: Leaderboard, model: str, task: str) -> list[dict[str, Any]]:
    """Of the model's first seed. Empty if its folder has gone, or the users mustn't be shown."""
    if not board.results.shows_examples:
        return []
    try:
        return json.loads((board.results.saved_model(board.runs[model][0]) / EXAMPLES).read_bytes())[task]
    except (OSError, ValueError, KeyError):
        return []


def hits_of(example: dict[str, Any]) -> list[str]:
    true = {poi["id"] for poi in example["truth"]}
    return [poi["id"] for poi in example["recommended"] if poi["id"] in true]


def user_map(example: dict[str, Any]) -> UserMap | None:
    """None without coordinates."""
    located = [
        (kind, poi) for kind in KINDS for poi in example[kind] if None not in (poi["latitude"], poi["longitude"])
    ]
    if not located:
        return None
    centre = located[0][1]
    shrink = math.cos(math.radians(centre["latitude"]))
    # In km from the first POI, the short way round, so that the date line splits no map.
    east = [
        ((poi["longitude"] - centre["longitude"] + 180) % 360 - 180) * shrink * _KM_PER_DEGREE for _, poi in located
    ]
    south = [(centre["latitude"] - poi["latitude"]) * _KM_PER_DEGREE for _, poi in located]
    span = max(max(east) - min(east), max(south) - min(south), _NARROWEST_KM)
    per_km = (SIDE - 2 * _MARGIN) / span
    x, y = ([round(SIDE / 2 + (km - (max(axis) + min(axis)) / 2) * per_km, 1) for km in axis] for axis in (east, south))
    labels = [" · ".join(filter(None, [kind, poi["id"], poi["name"], poi["category"]])) for kind, poi in located]
    dots = [Dot(kind, *place) for (kind, _), *place in zip(located, x, y, labels, strict=True)]  # type: ignore[arg-type]
    scale = 10.0 ** math.floor(math.log10(span / 2))
    counts = example["checkins"], len(hits_of(example)), len(example["recommended"])
    return UserMap(example["user"], *counts, dots, scale, round(scale * per_km, 1))
