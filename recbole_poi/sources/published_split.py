"""A split that came with the data, as a `part` for each check-in."""

import numpy as np
import pandas as pd

from recbole_poi.errors import UserError
from recbole_poi.sources.atomic import PARTS
from recbole_poi.sources.companions import read_pairs
from recbole_poi.sources.contents import Contents

_HELD_OUT_PERCENT = 10


def given_parts(checkins: pd.DataFrame, file: np.ndarray, contents: Contents) -> pd.Categorical:
    """For check-ins in each user's order, each from that `file` of the split."""
    split = contents.inputs.split
    if contents.inputs.pair_split:
        parts = _parts_by_pair(checkins, contents)
    else:
        parts = np.array([PARTS.index(part) for part in split])[file]
    if "valid" not in split:
        training = checkins["user"][parts == 0].cat.codes
        by_user = training.groupby(training)
        size = by_user.transform("size")
        parts[np.flatnonzero(parts == 0)[by_user.cumcount() >= (size * (100 - _HELD_OUT_PERCENT) // 100).clip(1)]] = 1
        contents.notes.append(
            f"The given split had no validation part: it is the last {_HELD_OUT_PERCENT}% of each user's training part."
        )
    for number, part in enumerate(PARTS):
        if not (parts == number).any():
            raise UserError(f"The {part} part of the split has no usable check-in.")
    if unassigned := int((parts < 0).sum()):
        contents.notes.append(f"Check-ins in no part of the given split, which only other splits use: {unassigned:,}.")
    return pd.Categorical.from_codes(parts, PARTS)


def _parts_by_pair(checkins: pd.DataFrame, contents: Contents) -> np.ndarray:
    """Positions in PARTS, or -1, for a split whose files list (user, POI) pairs, as VLDB17's do."""
    visits = pd.MultiIndex.from_frame(checkins[["user", "poi"]])
    parts = np.full(len(checkins), -1)
    for part, source in contents.inputs.pair_split.items():
        chosen = visits.isin(pd.MultiIndex.from_frame(read_pairs(source, contents.side_reading, "user", "poi")))
        if (twice := chosen & (parts >= 0)).any():
            user, poi = visits[int(twice.argmax())]
            raise UserError(f"User {user} and POI {poi} are in --{part} and in --{PARTS[parts[twice][0]]}.")
        parts[chosen] = PARTS.index(part)
    return parts
