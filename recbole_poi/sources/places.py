"""From check-ins and tables of POIs to one description of each POI."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from recbole_poi.core.errors import UserError
from recbole_poi.core.opening_hours import EXAMPLE, is_opening_hours
from recbole_poi.core.places import Places
from recbole_poi.core.privacy import PRIVATE, PUBLIC
from recbole_poi.core.zones import zones_at
from recbole_poi.sources.cells import is_missing, to_degrees
from recbole_poi.sources.contents import Contents
from recbole_poi.sources.kept import follows_the_poi
from recbole_poi.sources.literals import unpack_lists, unpack_objects
from recbole_poi.sources.rows import Rows

_SWAP_SAMPLE = 500
_FAR_KM = 2
_KM_PER_DEGREE = 111


class POIListing:
    """Every POI that is visited or listed. Locates the rows when made, and rejects those with faulty coordinates."""

    def __init__(self, rows: Rows, user: np.ndarray, listings: Sequence[pd.DataFrame], contents: Contents) -> None:
        """`listings` have text columns by role. The first is the POI table; another adds only categories."""
        self._rows, self._user, self._contents = rows, user, contents
        if listings and contents.pois:
            contents.poi_rows = len(listings[0])
            stated = _spots(listings[0])
            has_id = (listings[0]["poi"] != "").to_numpy(bool)
            rows.reject_places(contents.pois, listings[0][~has_id], "no POI id")
            for cause, faulty in _faults(stated).items():
                rows.reject_places(contents.pois, listings[0][faulty & has_id], cause)
            listings = [listings[0][has_id], *listings[1:]]
        self._listings = listings
        ids = pd.concat([rows.cells["poi"], *(table["poi"] for table in listings[:1])], ignore_index=True)
        codes, self.ids = pd.factorize(ids, sort=True)
        self.of_row, entries = codes[: len(rows)], codes[len(rows) :]
        self.spots = np.full((2, len(self.ids)), np.nan)
        self.listed = np.zeros(len(self.ids), bool)
        self._from_listings: dict[str, np.ndarray] = {}
        self._row_spots = _spots(rows.cells)
        if listings:
            self._take_listed(stated[:, has_id], entries)
        if contents.needs_coordinates and np.isnan(self._row_spots[0]).all():
            rows.reject("coordinates missing", rows.usable)
        for cause, faulty in _faults(self._row_spots).items():
            rows.reject(cause, faulty)

    def _take_listed(self, stated: np.ndarray, entries: np.ndarray) -> None:
        """The POI table's coordinates win. A POI listed only with faulty ones keeps them, to be rejected for them."""
        valid = _on_earth(stated)
        entry = commonest(entries, stated, valid | ~np.isin(entries, entries[valid]), len(self.ids))
        self.spots = _take(stated, entry)
        self.listed = (entry >= 0) & (_on_earth(self.spots) | np.isnan(self.spots[0]))
        taken = _on_earth(self.spots)[self.of_row] | np.isnan(self._row_spots[0])
        self._row_spots[:, taken] = self.spots[:, self.of_row[taken]]
        if not {"latitude", "longitude"} <= set(self._rows.cells):
            self._rows.reject("POI not in the POI table", entry[self.of_row] < 0)

    def table(self) -> pd.DataFrame:
        """poi, latitude and longitude; where known category, name, visibility, closed and opening_hours."""
        latitude, longitude = self._commonest_spots()
        pois = pd.DataFrame({"poi": self.ids, "latitude": latitude, "longitude": longitude})
        cells, usable = self._rows.cells, self._rows.usable
        if "name" in cells and self._is_a_persons(cells["name"]):
            cells = cells.drop(columns="name")
            self._contents.column_names.pop("name", None)
            for each in self._contents.assigned:
                each.idle.update(at for role, at in each.roles.items() if role == "name")
            self._contents.remarks.append("The name column follows the user and not the POI, so it was left out.")
        for role in ("category", "name", "closed", "opening_hours"):
            texts = [self.commonest_listed(table, role) for table in self._listings if role in table]
            self._from_listings[role] = np.any([np.zeros(len(pois), bool), *(text != "" for text in texts)], axis=0)
            texts += [commonest_text(self.of_row, cells[role], usable, len(pois))] if role in cells else []
            for text in (text for text in texts if (text != "").any()):
                pois[role] = pois[role].where(pois[role] != "", text) if role in pois else text
        if "category" in pois:
            pois["category"] = unpack_lists(pois["category"])
        if "name" in pois:
            pois["name"] = unpack_objects(pois["name"])
        if "opening_hours" in pois:
            pois["opening_hours"] = self._readable_hours(pois["opening_hours"])
        stated = [table for table in (*self._listings, cells) if "visibility" in table]
        if "private_visit" in cells and (is_private := self._only_visited_in_private(cells)).any():
            stated.append(pd.DataFrame({"poi": self.ids[is_private], "visibility": PRIVATE}))
            self._contents.remarks.append(f"Places made private, as all their check-ins are: {is_private.sum():,}.")
        if stated or self._contents.choices.all_public:
            pois["visibility"] = self._visibility(pois, stated)
        return pois

    def listed_cells(self) -> pd.DataFrame:
        """Beside `table()`, once that is made: which of its cells the listings state themselves."""
        located = self.listed & _on_earth(self.spots)
        return pd.DataFrame({"poi": self.listed, "latitude": located, "longitude": located} | self._from_listings)

    def _only_visited_in_private(self, cells: pd.DataFrame) -> np.ndarray:
        """A check-in's flag may be the place's or the visit's. One private visit doesn't hide a listed café."""
        is_private = (cells["private_visit"] == "true").to_numpy(bool)
        private, others = (
            np.bincount(self.of_row[rows], minlength=len(self.ids)) for rows in (is_private, ~is_private)
        )
        of_the_place = follows_the_poi(cells["private_visit"].replace("", "false"), self._user, self.of_row)
        return (private > 0) & (others == 0) & (of_the_place | ~self.listed)

    def _readable_hours(self, hours: pd.Series) -> pd.Series:
        """Public maps hold a few hours in free text, which shouldn't cost a file its places."""
        odd = hours.isin([text for text in hours.unique() if text and not is_opening_hours(text)])
        if odd.any():
            self._contents.remarks.append(
                f"Opening hours such as {hours[odd].iloc[0][:40]!r} aren't in OpenStreetMap's syntax ({EXAMPLE}), "
                f"and were left out: {odd.sum():,}."
            )
        return hours.mask(odd, "")

    def commonest_listed(self, table: pd.DataFrame, role: str) -> pd.Series:
        return commonest_text(self.ids.get_indexer(table["poi"]), table[role], np.ones(len(table), bool), len(self.ids))

    def _is_a_persons(self, name: pd.Series) -> bool:
        """Whether it stays the same across a user's POIs more than across a POI's users, or is never a listed one."""
        seen = pd.DataFrame({"user": self._user, "poi": self.of_row, "name": pd.factorize(name)[0]})
        seen = seen[self._rows.usable & (name != "").to_numpy(bool)].drop_duplicates(["user", "poi"])
        repeats = {
            role: (seen.duplicated([role, "name"]).sum(), seen.duplicated(role).sum()) for role in ("user", "poi")
        }
        by_user, by_poi = (same / cases if cases else 0.5 for same, cases in repeats.values())
        unlisted = any(not name.isin(table["name"]).any() for table in self._listings if "name" in table)
        return by_user - by_poi > 0.25 or (unlisted and by_user >= by_poi)

    def _commonest_spots(self) -> np.ndarray:
        located = self._rows.usable & np.isfinite(self._row_spots[0])
        winners = commonest(self.of_row, self._row_spots, located, len(self.ids))
        spots = np.where(winners < 0, np.where(self.listed, self.spots, np.nan), _take(self._row_spots, winners))
        moved = np.flatnonzero(located & (spots[:, self.of_row] != self._row_spots).any(axis=0))
        if len(moved):
            north, east = spots[:, self.of_row[moved]] - self._row_spots[:, moved]
            km = _KM_PER_DEGREE * np.hypot(north, east * np.cos(np.radians(self._row_spots[0, moved])))
            of_others = located & (self._user != self._user[winners[self.of_row]])
            far = moved[(km > _FAR_KM) & of_others[moved]]
            if len(far) >= 5 and len(far) > of_others.sum() / 2:
                raise UserError(
                    f"{self._rows.locate(far[0])}: the POI id {self.ids[self.of_row[far[0]]][:40]} lies kilometres "
                    "apart for different users, as most ids here do, so it isn't one place. Is it a category, a chain, "
                    "or each user's own numbering? Choose another column with --columns=poi:COLUMN. If these are the "
                    "users' own positions, give the POIs' with --pois."
                )
            count = len(np.unique(self.of_row[moved]))
            self._contents.remarks.append(f"POIs with several coordinates, each given its commonest: {count:,}.")
        return spots

    def _visibility(self, pois: pd.DataFrame, stated: Sequence[pd.DataFrame]) -> pd.Series:
        described = pois.reindex(columns=["category", "visibility"], fill_value="")
        choices = self._contents.choices
        if choices.all_public:
            described.loc[self.listed & ~choices.privacy.private(Places.of(described)), "visibility"] = PUBLIC
        for value in (PUBLIC, PRIVATE):  # private wins, even from a rejected row
            for table in stated:
                described.loc[self.ids.isin(table["poi"][table["visibility"] == value]), "visibility"] = value
        if self._listings and "visibility" in (table := self._listings[0]):
            in_table = self.ids.isin(table["poi"][table["visibility"] == PUBLIC])
            self._from_listings["visibility"] = in_table & (described["visibility"] == PUBLIC).to_numpy(bool)
        return described["visibility"]


def commonest(groups: np.ndarray, values: np.ndarray, usable: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` groups, a usable row that holds its commonest `values` [columns, rows], or -1."""
    rows = np.flatnonzero(usable)
    keys = groups[rows].astype(np.int64)
    for column in values:
        codes, distinct = pd.factorize(column[rows], use_na_sentinel=False)
        keys = pd.factorize(keys * len(distinct) + codes)[0]
    # Keys are numbered by first appearance, so a key's first row is where their running maximum rises.
    first_rows = rows[np.diff(np.maximum.accumulate(keys), prepend=-1) > 0]
    best_first = first_rows[np.argsort(-np.bincount(keys), kind="stable")]
    best = best_first[~pd.Series(groups[best_first]).duplicated().to_numpy()]
    winners = np.full(count, -1)
    winners[groups[best]] = best
    return winners


def commonest_text(groups: np.ndarray, text: pd.Series, usable: np.ndarray, count: int) -> pd.Series:
    """Each group's commonest text that isn't empty, the earliest of equals; empty where it has none."""
    usable = usable & (groups >= 0) & (text != "").to_numpy(bool)
    winners = commonest(groups, pd.factorize(text)[0][None], usable, count)
    return pd.Series(text.array.take(winners, allow_fill=True, fill_value=""))


def check_swapped(pois: pd.DataFrame, contents: Contents) -> bool:
    """Stop over coordinates that look swapped, unless the user has said which is which."""
    if swapped := _look_swapped(pois):
        finding = "Nearly all POIs lie at sea or in Antarctica, but on land with latitude and longitude swapped."
        if "latitude" not in {*contents.choices.columns, *contents.choices.poi_columns} and not contents.origin:
            raise UserError(
                f"{finding} Say which is which, with --columns=latitude:COLUMN,longitude:COLUMN or --poi_columns."
            )
        contents.notes.append(finding)
    return swapped


def _look_swapped(pois: pd.DataFrame) -> bool:
    """Swapped coordinates can stay in range, as New York's do, but they rarely stay on inhabited land."""
    spots = pois[["latitude", "longitude"]].iloc[:: max(1, len(pois) // _SWAP_SAMPLE)].dropna().to_numpy().T
    as_given, swapped = (
        sum(not str(zone).startswith(("Etc/", "Antarctica/", "None")) for zone in zones_at(*order))
        for order in (spots, spots[::-1])
    )
    return as_given <= 0.1 * spots.shape[1] < swapped / 9


def _spots(cells: pd.DataFrame) -> np.ndarray:
    """Latitudes and longitudes [2, rows]: NaN where either is missing, and infinite where either is unreadable."""
    if "latitude" not in cells or "longitude" not in cells:
        return np.full((2, len(cells)), np.nan)
    spots = np.stack([to_degrees(cells["latitude"]), to_degrees(cells["longitude"])])
    unread = np.isnan(spots).any(axis=0)
    missing = is_missing(cells["latitude"][unread]) | is_missing(cells["longitude"][unread])
    spots[:, unread] = np.where(missing, np.nan, np.inf)
    return spots


def _faults(spots: np.ndarray) -> dict[str, np.ndarray]:
    is_zero = ~spots.any(axis=0)
    return {
        "coordinates unreadable": np.isinf(spots[0]),
        "coordinates 0,0": is_zero,
        "coordinates out of range": np.isfinite(spots[0]) & ~_on_earth(spots) & ~is_zero,
    }


def _on_earth(spots: np.ndarray) -> np.ndarray:
    return (np.abs(spots[0]) <= 90) & (np.abs(spots[1]) <= 180) & spots.any(axis=0)


def _take(spots: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """NaN for row -1."""
    return np.stack([np.append(axis, np.nan)[rows] for axis in spots])
