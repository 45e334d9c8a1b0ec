"""Tables that come beside the check-ins: POIs, their categories, friendships, and a split by pairs."""

import re

import numpy as np
import pandas as pd

from recbole_poi.errors import UserError
from recbole_poi.sources.checkins import read_cells
from recbole_poi.sources.columns import POI_NAMES, Columns, assign_roles, header_score, plain_name
from recbole_poi.sources.layouts import RECBOLE, TABLE, Layout
from recbole_poi.sources.tables import Reading, Source, Table, open_table

_FRIEND_NAMES = {
    "source": r"(user|uid|source|src|from)(user)?(id)?[1a]?(id)?",
    "target": r"(friend|target|dst|to)(user)?(id)?|(user|uid)(id)?[2b](id)?",
}


def open_pois(source: Source, reading: Reading, columns: Columns) -> Table:
    return open_table(source, reading, header_score({**POI_NAMES, "_other": "id|geoid|coordinates"}, columns))


def poi_roles(table: Table, columns: Columns, need_coordinates: bool) -> dict[str, int]:
    """The position of each role's column. Without a header, three columns are POI, latitude and longitude."""
    names = [plain_name(name) for name in table.header or []]
    usual: dict[str, str] = {}
    if table.header is None and table.width == 3:
        usual = {"poi": "1", "latitude": "2", "longitude": "3"}
    elif {"geoid", "coordinates"} <= set(names):
        usual = {"poi": "geo_id", "lon_lat": "coordinates"}
    elif "id" in names and not any(re.fullmatch(POI_NAMES["poi"], name) for name in names):
        usual = {"poi": "id"}
    required = ["poi", "latitude", "longitude"] if need_coordinates else ["poi"]
    return assign_roles(table, POI_NAMES, {**usual, **columns}, required, "--poi_columns")


def read_pois(table: Table, positions: dict[str, int]) -> pd.DataFrame:
    pois = read_cells(table, positions, _layout_of(table))
    _refuse_ragged(table, pois)
    return pois[pois["poi"] != ""]


def read_categories(source: Source, reading: Reading) -> pd.DataFrame:
    return _read_pairs(open_table(source, reading, lambda row: 0), {"poi": 0, "category": 1})


def read_visited_pairs(source: Source, reading: Reading) -> pd.DataFrame:
    return _read_pairs(open_table(source, reading, lambda row: 0), {"user": 0, "poi": 1})


def read_friends(source: Source, reading: Reading, users: pd.Index) -> tuple[pd.DataFrame, int]:
    """Distinct friendships between `users`, in the direction given, and the number of rows left out."""
    table = open_table(source, reading, header_score(_FRIEND_NAMES, {}))
    positions = {"source": 0, "target": 1}
    for role, pattern in _FRIEND_NAMES.items() if table.width > 2 else ():
        named = [at for at, name in enumerate(table.header or []) if re.fullmatch(pattern, plain_name(name))]
        positions[role] = named[0] if named else positions[role]
    pairs = _read_pairs(table, positions)
    known = [users.get_indexer(pairs[role]) >= 0 for role in positions]
    if table.header is None and not known[0][0] and not known[1][0] and not re.search(r"\d", pairs["source"].iloc[0]):
        pairs, known = pairs.iloc[1:], [mask[1:] for mask in known]  # A header whose names we don't know.
    usable = np.logical_and(*known) & (pairs["source"] != pairs["target"]).to_numpy(bool)
    friends = pairs[usable].drop_duplicates().sort_values(["source", "target"], ignore_index=True)
    return friends, len(pairs) - len(friends)


def _read_pairs(table: Table, positions: dict[str, int]) -> pd.DataFrame:
    if table.width < 2:
        raise UserError(f"{table.label} needs two columns: {' and '.join(positions)}.")
    pairs = read_cells(table, positions, _layout_of(table))
    return pairs[list(positions)]


def _layout_of(table: Table) -> Layout:
    return RECBOLE if any(name.endswith(":token") for name in table.header or []) else TABLE


def _refuse_ragged(table: Table, rows: pd.DataFrame) -> None:
    if rows["ragged"].any():
        raise UserError(
            f"{table.label}, line {rows['line'][rows['ragged']].iloc[0]}: the row doesn't have {table.width} cells. "
            "Put quotes round a cell that holds the separator."
        )
