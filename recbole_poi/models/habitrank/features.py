"""All features of the drawn candidates, in one table."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from recbole_poi.models.habitrank import categories, geography, habits, popularity, routines, walks
from recbole_poi.models.habitrank.arrays import Crowd, POIArrays, QueryArrays
from recbole_poi.models.habitrank.candidates import Candidates
from recbole_poi.models.habitrank.clock import moment_of

_OWN = (habits, routines, categories, geography)  # these read nobody's check-ins but the query's
# A module's FEATURES maps group -> feature -> unit, and the network sees log(1 + feature / unit).
_ALL = [
    (group, name, unit)
    for module in (*_OWN, popularity, walks)
    for group, units in module.FEATURES.items()
    for name, unit in units.items()
]
GROUP_OF, NAMES, UNITS = zip(*_ALL, strict=True)
GROUPS = tuple(dict.fromkeys(GROUP_OF))
N_OWN = sum(len(module.ROW) for module in _OWN)


class Features(NamedTuple):
    query: Tensor  # [pairs]
    values: Tensor  # [pairs, features], in the order of NAMES
    category: Tensor  # [pairs]
    last_category: Tensor  # [queries]
    moment: Tensor  # [queries]

    def to(self, device: torch.device) -> "Features":
        return Features(*(values.to(device) for values in self))


def describe(queries: QueryArrays, crowd: Crowd, catalogue: POIArrays, drawn: Candidates) -> Features:
    blocks = []
    for module in (*_OWN, popularity):
        blocks.append(np.zeros(len(drawn.poi), module.ROW))
        module.describe(queries, crowd, catalogue, drawn.start, drawn.poi, blocks[-1])
    values = np.hstack([rows.view(np.float32).reshape(-1, len(rows.dtype)) for rows in [*blocks, drawn.features]])
    last = queries.stop - 1
    moment = moment_of(queries.clock[last] + queries.now - queries.time[last])
    parts = drawn.query, values, catalogue.category[drawn.poi], catalogue.category[queries.poi[last]], moment
    return Features(*map(torch.from_numpy, parts))
