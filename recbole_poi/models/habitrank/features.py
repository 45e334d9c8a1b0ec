"""All features of the drawn candidates, in one table."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from recbole_poi.data.timelines import DAY, HOUR
from recbole_poi.models.habitrank import candidates, geography, habits, popularity
from recbole_poi.models.habitrank.candidates import Drawn
from recbole_poi.models.habitrank.tables import Asked, Atlas, Crowd

_OWN = habits.FEATURES | geography.FEATURES
_CROWD = popularity.FEATURES | candidates.FEATURES  # whatever other people's visits to the candidate add to
GROUPS = _OWN | _CROWD
NAMES = [name for units in GROUPS.values() for name in units]
UNITS = [unit for units in GROUPS.values() for unit in units.values()]
N_OWN = sum(map(len, _OWN.values()))
N_MOMENTS = 48  # hours of a working day, and of a day off


class Described(NamedTuple):
    query: Tensor  # [pairs]
    values: Tensor  # [pairs, features], in the order of NAMES
    category: Tensor  # [pairs]
    last_category: Tensor  # [queries]
    moment: Tensor  # [queries]

    def to(self, device: torch.device) -> "Described":
        return Described(*(values.to(device) for values in self))


def describe(asked: Asked, crowd: Crowd, atlas: Atlas, drawn: Drawn) -> Described:
    blocks = []
    for module in (habits, geography, popularity):
        rows = np.zeros(len(drawn.poi) + 1, module.ROW)
        module.describe(asked, crowd, atlas, drawn.start, drawn.poi, rows)
        blocks.append(rows[:-1])
    values = np.hstack([rows.view(np.float32).reshape(-1, len(rows.dtype)) for rows in [*blocks, drawn.features]])
    last = asked.stop - 1
    clock = asked.clock[last] + asked.now - asked.time[last]
    moment = (clock // HOUR % 24 + 24 * ((clock // DAY - 2) % 7 < 2)).astype(np.int64)
    parts = queries_of(drawn), values, atlas.category[drawn.poi], atlas.category[asked.poi[last]], moment
    return Described(*map(torch.from_numpy, parts))


def queries_of(drawn: Drawn) -> np.ndarray:
    return np.repeat(np.arange(len(drawn.start) - 1), np.diff(drawn.start))


def only(drawn: Drawn, kept: np.ndarray) -> Drawn:
    return Drawn(np.append(0, kept.cumsum())[drawn.start], *(values[kept] for values in drawn[1:]))
