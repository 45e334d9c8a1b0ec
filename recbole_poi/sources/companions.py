"""Tables that come beside the check-ins: POIs, their categories, and a published split."""

import numpy as np
import pandas as pd

from recbole_poi.core.errors import UserError
from recbole_poi.sources.assigned import AssignedTable
from recbole_poi.sources.atomic import PARTS
from recbole_poi.sources.contents import Contents
from recbole_poi.sources.layouts import TABLE
from recbole_poi.sources.tables import Source, open_table

_HELD_OUT_PERCENT = 10


def read_listings(contents: Contents) -> list[pd.DataFrame]:
    """The POI table, and then any table of categories."""
    if contents.listing is None:
        return []
    pois = contents.listing.read(contents.layout if contents.layout.poi_cells else TABLE, contents.remarks)
    if pois["ragged"].any():
        table, row = contents.listing.table, pois[pois["ragged"]].iloc[0]
        raise UserError(
            f"{table.label_of(row)}, line {row['line']}: the row doesn't have "
            f"{table.width} cells. Put quotes round a cell that holds the separator."
        )
    described = "category" in (*pois, *contents.roles[0]) or "categories" in contents.companions
    if not described and contents.listing.table.header and contents.listing.use().unused:
        contents.remarks.append(
            "The POI table has no column for categories, so homes aren't told from other places. If an unused one "
            "holds them, name it with --poi_columns=category:COLUMN."
        )
    listings = [pois]
    if "categories" in contents.companions:
        pairs = _pairs(contents.companions["categories"], contents, "poi", "category")
        listings.append(pairs.drop_duplicates().groupby("poi", as_index=False).agg(", ".join).astype(pairs.dtypes))
    return listings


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
        which = "the last" if contents.layout.timed else "a random"
        contents.notes.append(
            f"The given split had no validation part: it is {which} {_HELD_OUT_PERCENT}% of each user's training part."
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
        chosen = visits.isin(pd.MultiIndex.from_frame(_pairs(source, contents, "user", "poi")))
        if (twice := chosen & (parts >= 0)).any():
            user, poi = visits[int(twice.argmax())]
            raise UserError(f"User {user} and POI {poi} are in --{part} and in --{PARTS[parts[twice][0]]}.")
        parts[chosen] = PARTS.index(part)
    return parts


def _pairs(source: Source, contents: Contents, first: str, second: str) -> pd.DataFrame:
    table = open_table(source, contents.side_reading, lambda row: 0)
    if table.width < 2:
        raise UserError(f"{table.label} needs two columns: {first} and {second}.")
    assigned = AssignedTable(table, {first: 0, second: 1}, missing=contents.choices.missing)
    contents.read_tables.append(assigned)
    return assigned.read(TABLE, contents.remarks)[[first, second]]
