"""Opened tables -> a dataset: typed, located, in UTC, cut, and in each user's order."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from recbole_poi.core.errors import UserError
from recbole_poi.core.times import DAY
from recbole_poi.core.zones import zones_at
from recbole_poi.sources.atomic import CheckinData
from recbole_poi.sources.cells import as_truth, is_missing, to_numbers
from recbole_poi.sources.clock import RowTimes
from recbole_poi.sources.companions import given_parts, read_listings
from recbole_poi.sources.contents import Contents
from recbole_poi.sources.cuts import BoundingBox, Cut
from recbole_poi.sources.friends import read_friends
from recbole_poi.sources.kept import KeptColumn, follows_the_poi
from recbole_poi.sources.pairs import arbitrary_order, read_counts, repeated_in_later_parts
from recbole_poi.sources.places import POIListing, check_swapped, commonest_text
from recbole_poi.sources.rows import Rows
from recbole_poi.sources.zones import filled_zones, offsets_at

_NEWEST_FIRST_SHARE = 0.9
_ODD_OFFSET_SHARE = 0.1
_OFFSET_SAMPLE = 10_000

_Ordered = tuple[np.ndarray, dict[str, np.ndarray]]  # the rows that are kept, and their times or counts


class CheckinReader:
    """Reads and checks every row when made, so that the caller can stop over too many rejected `rows`."""

    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self._listings = read_listings(contents)
        self.rows = Rows(contents.assigned, contents.layout, contents.remarks)
        if not len(self.rows):
            raise UserError(f"{contents.tables[0].label} has a header but no check-ins.")
        if sum(self.rows.left_out.values()) == len(self.rows):
            raise UserError(
                f"Every row of {contents.tables[0].label} is left out, {next(iter(self.rows.left_out))}. "
                "To ignore that column, add --columns=status: or --columns=deleted:"
            )
        self._times = RowTimes(self.rows, contents) if contents.layout.timed else None
        self._counts = read_counts(self.rows)
        self._user, self._user_ids = pd.factorize(self.rows.cells["user"], sort=True)
        self._places = POIListing(self.rows, self._user, self._listings, contents)
        if "simulated" in self.rows.cells:  # A phone may say so of a few real people's rows, so it takes all of them.
            marks = as_truth(self.rows.cells["simulated"][self.rows.usable]).fillna("")
            contents.simulated |= set(marks.unique()) == {"true"}
        self.rows.release_text()

    def dataset(self, cut: Cut, known_users: Sequence[str] = ()) -> CheckinData:
        contents = self._contents
        cells = self.rows.cells
        poi = self._places.of_row
        pois = self._places.table()
        inside = cut.box.holds(pois) if cut.box else np.ones(len(pois), bool)
        rows = np.flatnonzero(self.rows.usable & inside[poi])
        if self._times:
            rows, columns = self._in_time_order(self._times, rows, pois, cut)
        else:
            rows, columns = self._in_arbitrary_order(rows, pois, cut)

        visited = np.bincount(poi[rows], minlength=len(pois)) > 0
        kept = visited | (self._places.listed & inside)
        users = _categorical(self._user[rows], self._user_ids)
        visits = _categorical(poi[rows], self._places.ids, kept)
        checkins = pd.DataFrame({"user": users, "poi": visits, **columns})
        if np.isfinite(ratings := self._ratings(rows)).any():
            checkins["rating"] = ratings
        if "session" in cells:
            checkins["session"] = cells["session"].array.take(rows)
        for column in contents.choices.kept:
            text, of_pois = self._kept_text(column, rows)
            header, values = column.typed(text)
            (pois if of_pois else checkins)[header] = values
        if contents.inputs.split:
            checkins["part"] = given_parts(checkins, cells["file"].to_numpy()[rows], contents)
        if not self._times and (repeated := repeated_in_later_parts(checkins)):
            contents.notes.append(f"Pairs that an earlier part has too, and that `new` won't ask for: {repeated:,}.")
        if contents.needs_coordinates and (unlocated := pois["latitude"][visited].isna().sum()):
            contents.remarks.append(f"POIs without coordinates, whose check-ins were kept: {unlocated:,}.")
        if str(cut):
            contents.notes.append(f"Only a cut of the source was kept: {cut}.")
        everybody = users.categories.union(pd.Index(known_users, users.categories.dtype))
        pois, listed = (table[kept].reset_index(drop=True) for table in (pois, self._places.listed_cells()))
        return CheckinData(checkins, pois, read_friends(contents, everybody), listed)

    def _in_time_order(self, times: RowTimes, rows: np.ndarray, pois: pd.DataFrame, cut: Cut) -> _Ordered:
        calendar = self._contents.layout.calendar
        utc, offset = self._local_times(times, rows, pois)
        in_period = cut.in_period(utc, offset)
        if not in_period.any():
            days = np.sort(times.written.clock[self.rows.usable] // DAY).astype(int).astype("datetime64[D]")
            raise _nothing_inside(cut, pois, f", from {days[0]} to {days[-1]}" if calendar else "")
        rows, utc, offset = rows[in_period], utc[in_period], offset[in_period]
        order = self._timeline_order(rows, utc)
        return rows[order], {"timestamp": utc[order]} | ({"utc_offset": offset[order]} if calendar else {})

    def _in_arbitrary_order(self, rows: np.ndarray, pois: pd.DataFrame, cut: Cut) -> _Ordered:
        check_swapped(pois, self._contents)
        if not len(rows):
            raise _nothing_inside(cut, pois)
        rows = rows[arbitrary_order(self._user[rows], self._user_ids, self._places.of_row[rows], self._places.ids)]
        return rows, {} if self._counts is None else {"count": self._counts[rows]}

    def _local_times(self, times: RowTimes, rows: np.ndarray, pois: pd.DataFrame) -> tuple[np.ndarray, ...]:
        contents = self._contents
        user = self._user[rows]
        poi = self._places.of_row[rows]
        if times.dates_alone:
            contents.notes.append("Times are dates without hours, so the order within a day is the file's.")
        swapped = check_swapped(pois, contents)
        visited = np.bincount(poi, minlength=len(pois)) > 0
        local = zones_at(pois["latitude"].where(visited).to_numpy(), pois["longitude"].to_numpy())[poi]
        # Without the POIs' true zones the hours say nothing, and this converter's own files were checked when made.
        checked = pd.notna(local).any() and not swapped and not contents.origin
        local = filled_zones(local, user)
        utc, offset = times.resolve(rows, local, user if checked else None)
        sample = np.arange(0, len(rows), max(1, len(rows) // _OFFSET_SAMPLE))
        odd = (offsets_at(local[sample], utc[sample]) != offset[sample]).sum()
        if checked and offset.any() and odd > _ODD_OFFSET_SHARE * len(sample):
            contents.remarks.append(
                f"Over {_ODD_OFFSET_SHARE:.0%} of the file's UTC offsets are not those of the POI's time zone. "
                "They were kept, and decide each check-in's hour of day."
            )
        return utc, offset

    def _timeline_order(self, rows: np.ndarray, utc: np.ndarray) -> np.ndarray:
        """By user and time. Ties keep the file's order, or its reverse where the file runs newest first."""
        user = self._user[rows]
        file = self.rows.cells["file"].to_numpy()[rows]
        order = np.arange(len(rows))
        for number, label in enumerate(self.rows.labels):
            own = np.flatnonzero(file == number)
            if runs_newest_first(user[own], utc[own]):
                order[own] = own[::-1]
                self._contents.remarks.append(f"{label} runs newest first, and was reversed.")
        return order[np.lexsort((utc[order], user[order]))]

    def _kept_text(self, column: KeptColumn, rows: np.ndarray) -> tuple[pd.Series, bool]:
        """Its values, and whether they are by POI, and not by check-in."""
        places = self._places
        if column.role in self._contents.poi_roles:
            return places.commonest_listed(self._listings[0], column.role), True
        text = self.rows.cells[column.role].take(rows)
        poi = places.of_row[rows]
        if column.file == "item" or (column.file is None and follows_the_poi(text, self._user[rows], poi)):
            return commonest_text(poi, text, np.ones(len(rows), bool), len(places.ids)), True
        return text, False

    def _ratings(self, rows: np.ndarray) -> np.ndarray:
        contents = self._contents
        if "rating" in self.rows.cells:
            text = self.rows.cells["rating"].take(rows)
        elif "rating" in contents.poi_roles:
            text = self._places.commonest_listed(self._listings[0], "rating").take(self._places.of_row[rows])
            contents.notes.append("Ratings come from the POI table: they belong to the place, not to the visit.")
        else:
            return np.array([])
        ratings = to_numbers(text)
        if (unread := np.isnan(ratings) & ~is_missing(text)).any():
            example = text[unread].iloc[0][:40]
            contents.remarks.append(f"Ratings such as {example!r} aren't numbers, and were left out: {unread.sum():,}.")
        return ratings


def _nothing_inside(cut: Cut, pois: pd.DataFrame, period: str = "") -> UserError:
    spans = f"spans {BoundingBox.around(pois)}" if pois["latitude"].notna().any() else "has no coordinates"
    return UserError(f"No check-in is inside the cut ({cut}). The data {spans}{period}.")


def runs_newest_first(user: np.ndarray, utc: np.ndarray) -> bool:
    """Whether nearly every step from one of a user's rows to their next goes back in time."""
    by_user = np.argsort(user, kind="stable")
    steps = np.diff(utc[by_user])[np.diff(user[by_user]) == 0]
    return bool((steps < 0).sum() > _NEWEST_FIRST_SHARE * np.count_nonzero(steps))


def _categorical(codes: np.ndarray, ids: pd.Index, kept: np.ndarray | None = None) -> pd.Categorical:
    """With the `kept` ids alone; by default, those in use."""
    kept = np.bincount(codes, minlength=len(ids)) > 0 if kept is None else kept
    return pd.Categorical.from_codes((np.cumsum(kept) - 1)[codes], ids[kept])
