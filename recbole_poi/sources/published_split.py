"""A split that came with the data, as a `part` for each check-in."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from recbole_poi.errors import UserError
from recbole_poi.sources.atomic import PARTS

_HELD_OUT_PERCENT = 10


def parts_by_file(checkins: pd.DataFrame, file_parts: Sequence[str]) -> np.ndarray:
    """Positions in PARTS, for a split whose files hold the check-ins themselves."""
    return np.array([PARTS.index(part) for part in file_parts])[checkins["file"].to_numpy()]


def parts_by_pair(checkins: pd.DataFrame, pairs: Mapping[str, pd.DataFrame]) -> np.ndarray:
    """Positions in PARTS, or -1, for a split whose files list (user, POI) pairs, as VLDB17's do."""
    visits = pd.MultiIndex.from_frame(checkins[["user", "poi"]])
    parts = np.full(len(checkins), -1)
    for part, listed in pairs.items():
        chosen = visits.isin(pd.MultiIndex.from_frame(listed))
        if (twice := chosen & (parts >= 0)).any():
            user, poi = visits[int(twice.argmax())]
            raise UserError(f"User {user} and POI {poi} are in --{part} and in --{PARTS[parts[twice][0]]}.")
        parts[chosen] = PARTS.index(part)
    return parts


def finish_split(checkins: pd.DataFrame, parts: np.ndarray, has_valid: bool) -> tuple[pd.Categorical, list[str]]:
    """The `part` column for check-ins in each user's order, and what a run should say about it."""
    notes = []
    if not has_valid:
        training = checkins["user"][parts == 0].cat.codes
        by_user = training.groupby(training)
        size = by_user.transform("size")
        parts = parts.copy()
        parts[np.flatnonzero(parts == 0)[by_user.cumcount() >= (size * (100 - _HELD_OUT_PERCENT) // 100).clip(1)]] = 1
        notes.append(
            f"The given split had no validation part: it is the last {_HELD_OUT_PERCENT}% of each user's training part."
        )
    for number, part in enumerate(PARTS):
        if not (parts == number).any():
            raise UserError(f"The {part} part of the split has no usable check-in.")
    if unassigned := int((parts < 0).sum()):
        notes.append(f"Check-ins in no part of the given split, which only other splits use: {unassigned:,}.")
    return pd.Categorical.from_codes(parts, PARTS), notes
