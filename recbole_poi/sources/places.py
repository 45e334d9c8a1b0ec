"""Coordinates row by row, and from them one description of each POI."""

import numpy as np
import pandas as pd

from recbole_poi.sources import rejects as causes
from recbole_poi.sources.cells import is_missing, to_degrees
from recbole_poi.sources.rejects import Rejects
from recbole_poi.sources.zones import zone_names

_SWAP_SAMPLE = 500


def on_earth(latitude: np.ndarray, longitude: np.ndarray) -> np.ndarray:
    return (np.abs(latitude) <= 90) & (np.abs(longitude) <= 180) & ((latitude != 0) | (longitude != 0))


def locate_rows(cells: pd.DataFrame, listed: pd.DataFrame | None, rejects: Rejects) -> tuple[np.ndarray, np.ndarray]:
    """Each row's latitude and longitude: its POI's in the POI table if that has them, else its own."""
    own = "latitude" in cells and "longitude" in cells
    if not own and listed is None:
        return np.full(len(cells), np.nan), np.full(len(cells), np.nan)
    latitude, longitude, missing = _coordinates(cells) if own else (*np.full((2, len(cells)), np.nan), ~rejects.usable)
    if listed is not None and "latitude" in listed and "longitude" in listed:
        y, x, blank = _coordinates(listed)
        codes, ids = pd.factorize(listed["poi"])
        valid = on_earth(y, x)
        # A POI listed only with bad coordinates keeps them, so that its check-ins are rejected for the true cause.
        entries = commonest(codes, [y, x], valid | ~np.isin(codes, codes[valid]), len(ids))
        entry = np.append(entries, -1)[ids.get_indexer(cells["poi"])]
        taken = (entry >= 0) & (np.append(valid, False)[entry] | (not own))
        latitude[taken], longitude[taken], missing[taken] = y[entry[taken]], x[entry[taken]], blank[entry[taken]]
        rejects.add(causes.NOT_LISTED, (entry < 0) & (missing | (not own)))
    rejects.add(causes.NO_COORDINATES, missing)
    rejects.add(causes.BAD_COORDINATES, np.isnan(latitude) | np.isnan(longitude))
    rejects.add(causes.NULL_ISLAND, (latitude == 0) & (longitude == 0))
    outside = rejects.usable & ~on_earth(latitude, longitude)
    rejects.add(causes.OUT_OF_RANGE, outside)
    rejects.look_swapped = on_earth(longitude[outside], latitude[outside]).sum() > outside.sum() / 2
    return latitude, longitude


def commonest(groups: np.ndarray, values: list[np.ndarray], usable: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` groups, a usable row that holds its commonest values (the earliest of equals), or -1."""
    rows = np.flatnonzero(usable)
    keys = groups[rows].astype(np.int64)
    for column in values:
        codes, distinct = pd.factorize(column[rows], use_na_sentinel=False)
        keys = pd.factorize(keys * len(distinct) + codes)[0]
    # Keys are numbered by first appearance, so a key's first row is where their running maximum rises.
    first_rows = rows[np.diff(np.maximum.accumulate(keys), prepend=-1) > 0]
    best_last = first_rows[np.argsort(-np.bincount(keys), kind="stable")[::-1]]
    winners = np.full(count, -1)
    last = ~pd.Series(groups[best_last]).duplicated(keep="last").to_numpy()
    winners[groups[best_last[last]]] = best_last[last]
    return winners


def commonest_text(groups: np.ndarray, text: pd.Series, usable: np.ndarray, count: int) -> pd.Series:
    """Each group's commonest text that isn't empty; empty where it has none."""
    usable = usable & (groups >= 0) & (text != "").to_numpy(bool)
    winners = commonest(groups, [pd.factorize(text)[0]], usable, count)
    return pd.Series(text.array.take(winners, allow_fill=True, fill_value=""))


def swap_warning(latitude: np.ndarray, longitude: np.ndarray) -> str | None:
    """Swapped coordinates can stay in range, as New York's do, but they rarely stay on inhabited land."""
    if np.isnan(latitude).all():
        return None
    step = max(1, len(latitude) // _SWAP_SAMPLE)
    y, x = latitude[::step], longitude[::step]
    if (np.abs(x) > 90).any() or _inhabited_share(y, x) > 0.1 or _inhabited_share(x, y) < 0.9:
        return None
    return (
        "Nearly all POIs lie at sea or in Antarctica, and would lie on land with latitude and longitude swapped. "
        "If they are swapped, convert again with --columns."
    )


def _inhabited_share(latitude: np.ndarray, longitude: np.ndarray) -> float:
    return float(np.mean([not name.startswith(("Etc/", "Antarctica/")) for name in zone_names(latitude, longitude)]))


def _coordinates(cells: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    latitude, longitude = to_degrees(cells["latitude"]), to_degrees(cells["longitude"])
    missing = np.isnan(latitude) | np.isnan(longitude)
    missing[missing] = is_missing(cells["latitude"][missing]) | is_missing(cells["longitude"][missing])
    return latitude, longitude, missing
