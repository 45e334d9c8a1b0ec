"""The flags that `convert` and `import` share, and the check-ins that they make of the files."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from recbole_poi.core.errors import UserError
from recbole_poi.core.files import WriteError
from recbole_poi.core.groups import read_groups
from recbole_poi.core.privacy import PUBLIC, PrivacyRule
from recbole_poi.core.progress import working
from recbole_poi.sources.archives import MAX_GIGABYTES
from recbole_poi.sources.atomic import CheckinData
from recbole_poi.sources.cells import TEXT
from recbole_poi.sources.checkins import CheckinReader
from recbole_poi.sources.companions import read_listings
from recbole_poi.sources.contents import Choices, Contents, check_format
from recbole_poi.sources.cuts import Cut, Moment
from recbole_poi.sources.friends import read_friends
from recbole_poi.sources.inputs import Given, sort_inputs
from recbole_poi.sources.missing import Missing
from recbole_poi.sources.places import POIListing, check_swapped
from recbole_poi.sources.public.catalogue import MAX_REJECTED
from recbole_poi.sources.rejected import list_rejected
from recbole_poi.sources.roles import (
    CHECKIN_NAMES,
    COORDINATES,
    FRIEND_NAMES,
    PAIR_NAMES,
    POI_NAMES,
    has_coordinates,
    parse_columns,
)
from recbole_poi.sources.rows import Forgotten, Rows
from recbole_poi.sources.tables import FileOptions
from recbole_poi.sources.time_columns import check_time_format
from recbole_poi.sources.zones import parse_zone

ColumnChoice = str | Mapping[str, str | int]
Files = Given | Sequence[Given] | None


class Reading:
    """Checks the flags when made. `open` looks at the first rows of each table, and `read` does the long work."""

    def __init__(
        self,
        files: Files,
        *,
        format: str | None = None,
        columns: ColumnChoice | None = None,
        pois: Given | None = None,
        poi_columns: ColumnChoice | None = None,
        poi_encoding: str | None = None,
        visibility: str | None = None,
        categories: str | os.PathLike[str] | None = None,
        friends: Given | None = None,
        friend_columns: ColumnChoice | None = None,
        train: Given | None = None,
        valid: Given | None = None,
        test: Given | None = None,
        time_format: str | None = None,
        timezone: str | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
        missing: str | Sequence[object] | None = None,
        exact_ids: bool | None = None,
        bbox: str | Sequence[float] | None = None,
        since: Moment | None = None,
        until: Moment | None = None,
        max_rejected: float | None = None,
        max_gigabytes: float | None = None,
    ) -> None:
        max_gigabytes = MAX_GIGABYTES if max_gigabytes is None else max_gigabytes
        if not (max_rejected is None or 0 <= max_rejected <= 1):
            raise UserError(f"--max_rejected={max_rejected} must be a share from 0 to 1, such as 0.1 for 10%.")
        if not 0 < max_gigabytes < float("inf"):
            raise UserError(f"--max_gigabytes={max_gigabytes} must be a number above 0.")
        if visibility is not None and visibility.lower() != PUBLIC:
            raise UserError(f"--visibility={visibility}: its only value is {PUBLIC}, for a --pois file of businesses.")
        self.cut = Cut(bbox, since=since, until=until)
        self._max_rejected = max_rejected
        self.choices = Choices(
            FileOptions(encoding, sheet, max_gigabytes),
            check_format(format),
            parse_columns(columns, {**CHECKIN_NAMES, **PAIR_NAMES}),
            check_time_format(time_format),
            parse_zone(timezone),
            parse_columns(poi_columns, POI_NAMES, "--poi_columns"),
            poi_encoding,
            all_public=visibility is not None,
            privacy=PrivacyRule(groups=read_groups(categories)),
            friend_columns=parse_columns(friend_columns, FRIEND_NAMES, "--friend_columns"),
            missing=Missing.parse(missing, exact_ids),
        )
        several = isinstance(files, Sequence) and not isinstance(files, str)
        self.files: list[Given] = [] if files is None else list(files) if several else [files]  # type: ignore[arg-type]
        self.companions = {"pois": pois, "friends": friends}
        self.split = {"train": train, "valid": valid, "test": test}

    @property
    def names_checkins(self) -> bool:
        return bool(self.files) or any(part is not None for part in self.split.values())

    def open(self, name: str = "", known_pois: pd.DataFrame | None = None, needs_times: bool = True) -> Contents:
        """`known_pois` locate check-ins that come with neither coordinates nor a POI table."""
        inputs = sort_inputs(self.files, self.companions, self.split, name)
        required = ["user", "poi", "time"]
        if known_pois is not None:
            alone = Contents(inputs, self.choices, required)
            if alone.pois is None and not all(map(has_coordinates, alone.roles)):
                inputs = replace(inputs, flagged={**inputs.flagged, "pois": known_pois}, pois_are_stored=True)
        contents = Contents(inputs, self.choices, [*required, *COORDINATES])
        if needs_times and not contents.layout.timed:
            raise UserError(f"{contents.tables[0].label} has no times, which a store needs. `convert` takes it.")
        if not contents.layout.timed and (self.cut.ends or self.choices.time_format or self.choices.timezone):
            raise UserError("--since, --until, --time_format and --timezone need times, and this data has none.")
        if self.cut.ends and not contents.layout.calendar:
            raise UserError("--since and --until need a calendar, and in this data days are only labels.")
        return contents

    def read(
        self,
        contents: Contents,
        listing: Path,
        usual_limit: float = MAX_REJECTED,
        known_users: Sequence[str] = (),
        forgotten: Forgotten | None = None,
    ) -> tuple[CheckinData, Rows]:
        """Too many rejected rows stop it, and are written to `listing`. `known_users` may have friends too."""
        with working("Reading the files"):
            checkins = CheckinReader(contents)
        if forgotten:
            checkins.rows.drop_rejected(forgotten)
        _stop_if_too_many(checkins.rows, usual_limit if self._max_rejected is None else self._max_rejected, listing)
        with working("Ordering the check-ins"):
            return checkins.dataset(self.cut, known_users), checkins.rows

    def read_pois_alone(self, known_users: Sequence[str] = ()) -> tuple[Contents, CheckinData, Rows]:
        """Without check-ins: a catalogue that nobody has visited yet, friendships between `known_users`, or both."""
        # The other tables are read as the companions of one check-in, which is then dropped.
        has_pois = self.companions["pois"] is not None
        spot = {} if has_pois else dict.fromkeys(COORDINATES, "0")
        self.files = [pd.DataFrame([{"user": "nobody", "poi": "nowhere", "time": "0"} | spot])]
        of_places = [replace(column, file=column.file or "item") for column in self.choices.kept]
        self.choices = replace(self.choices, kept=of_places)
        contents = self.open()
        rows = Rows(contents.assigned, contents.layout, contents.remarks).emptied()
        listings = read_listings(contents)
        listing = POIListing(rows, np.zeros(0, int), listings, contents)
        pois = listing.table()
        for column in contents.choices.kept:
            if column.role not in contents.poi_roles:
                raise UserError(f"--keep={column.column}: without check-ins, name a column of --pois.")
            header, values = column.typed(listing.commonest_listed(listings[0], column.role))
            pois[header] = values
        kept = listing.listed & (self.cut.box.holds(pois) if self.cut.box else True)
        pois, listed = (table[kept].reset_index(drop=True) for table in (pois, listing.listed_cells()))
        if has_pois and pois.empty:
            raise UserError(_no_usable_place(rows))
        check_swapped(pois, contents)
        contents.column_names = {}
        del contents.read_tables[0]
        nobody = pd.Categorical([], pd.Index([], TEXT))
        checkins = pd.DataFrame({"user": nobody, "poi": nobody, "timestamp": 0.0})
        friends = read_friends(contents, pd.Index(known_users, TEXT))
        return contents, CheckinData(checkins, pois, friends, listed), rows


def _no_usable_place(rows: Rows) -> str:
    causes = ", ".join(f"{count:,} {cause}" for cause, count in rows.rejected().items())
    advice = f" Rejected: {causes}. Coordinates are decimal degrees (WGS 84); choose them with --poi_columns."
    return f"The POI table has no place with an id and sound coordinates inside the cut, if any.{causes and advice}"


def _stop_if_too_many(rows: Rows, max_share: float, listing: Path) -> None:
    rejected = sum(rows.rejected_checkins().values())
    remaining = len(rows) - rejected - sum(rows.left_out.values())
    if remaining and rejected / len(rows) <= max_share:
        return
    try:
        list_rejected(rows.rejected_as_csv(), listing)
        where = f"They are listed in {listing}."
    except WriteError as error:
        where = f"They could not be listed. {error}"
    causes = ", ".join(f"{count:,} {cause}" for cause, count in rows.rejected_checkins().items())
    override = f" To convert the rest, raise --max_rejected (now {max_share:g})." if remaining else ""
    raise UserError(
        f"{rejected:,} of {len(rows):,} rows ({rejected / len(rows):.1%}) can't be used, so nothing was converted: "
        f"{causes}.\n{where}{override}\n{rows.explain()}"
    )
