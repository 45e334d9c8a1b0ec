"""A user's own history, or a single time, read by the converter's rules for a model that is already trained."""

import datetime as dt
from collections.abc import Mapping

import numpy as np
import pandas as pd

from recbole_poi.errors import UserError
from recbole_poi.sources import rejects as causes
from recbole_poi.sources.cells import cell_as_text
from recbole_poi.sources.checkins import read_checkins
from recbole_poi.sources.cleaning import Clock, read_times, runs_newest_first
from recbole_poi.sources.columns import CHECKIN_NAMES, POI_NAMES, assign_roles, header_score, parse_columns
from recbole_poi.sources.inputs import Given, one_source
from recbole_poi.sources.layouts import HEADER_NAMES, choose_layout
from recbole_poi.sources.rejects import Rejects
from recbole_poi.sources.tables import Reading, open_table
from recbole_poi.sources.times import parse_one_time
from recbole_poi.sources.zones import Zones, parse_zone, resolve, zones_at


def read_history(
    history: Given,
    pois: pd.DataFrame,
    *,
    columns: str | Mapping[str, str | int] | None = None,
    time_format: str | None = None,
    timezone: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read a path or a DataFrame into `poi`; `user` if it has one; and `timestamp` and `utc_offset` if it has times.

    `pois` has the columns poi, latitude and longitude, with the data's own ids; it gives the time zones. POIs that it
    lacks are returned too, for the caller to judge. Rows come oldest first; without times, in the order given.
    A row that can't be read is an error, because a history with a hole in it is another history.
    """
    chosen = parse_columns(columns, CHECKIN_NAMES)
    clock = Clock.parse(time_format, timezone)
    score = header_score(HEADER_NAMES, chosen)
    # One known name makes a header here, since `poi` may be the only column.
    table = open_table(one_source(history), Reading(encoding), lambda row: 2 * score(row))
    layout = choose_layout(table, None, chosen)
    ignored = dict.fromkeys(set(POI_NAMES) - {"poi"}, "")
    lone_column = {"poi": "1"} if table.header is None and table.width == 1 else {}
    roles = assign_roles(table, CHECKIN_NAMES, {**lone_column, **layout.columns(table), **chosen, **ignored}, ["poi"])
    rows = read_checkins([table], [roles], layout)
    cells, rejects = rows.cells, Rejects(rows)
    rejects.add(causes.RAGGED, cells["ragged"])
    rejects.add(causes.NO_POI, cells["poi"] == "")
    if "user" in cells:
        rejects.add(causes.NO_USER, cells["user"] == "")
    read = read_times(rows, layout, clock, rejects) if "time" in cells else None
    if rejects.counts():
        raise UserError(rejects.explain())
    result = cells[[role for role in ("user", "poi") if role in cells]]
    if read is None:
        return result

    times, stated = read
    local = _zones_of(cells["poi"], pois) if layout.calendar else Zones.everywhere(dt.UTC, len(cells))
    utc, offset = resolve(times, local, stated, clock.zone_for(rows))
    result = result.assign(timestamp=utc, utc_offset=offset)
    user = pd.factorize(cells["user"])[0] if "user" in cells else np.zeros(len(cells), int)
    result = result[::-1] if runs_newest_first(user, utc) else result
    return result.sort_values("timestamp", kind="stable", ignore_index=True)


def parse_time(
    time: str | float | dt.date,
    latitude: float | None = None,
    longitude: float | None = None,
    *,
    timezone: str | None = None,
    flag: str = "--at",
) -> tuple[float, float]:
    """UTC seconds, and the local offset in minutes. A time without a zone is local to the place, or else UTC."""
    text = cell_as_text(time).strip()
    times = parse_one_time(text, flag, "write a time as 2012-04-03T18:00, with or without a zone, or as Unix time")
    zone = None if timezone is None else parse_zone(timezone)
    local = zones_at(np.array([latitude], float), np.array([longitude], float))
    utc, offset = resolve(times, local.otherwise(Zones.everywhere(zone or dt.UTC, 1)), Zones.everywhere(None, 1), zone)
    return float(utc[0]), float(offset[0])


def _zones_of(visited: pd.Series, pois: pd.DataFrame) -> Zones:
    """Each POI's zone; for an unknown POI, the history's commonest zone."""
    known = pois[pois["poi"].isin(visited)].drop_duplicates("poi")
    places = known.reindex(columns=["latitude", "longitude"]).to_numpy(float)
    zones = zones_at(places[:, 0], places[:, 1]).take(pd.Index(known["poi"]).get_indexer(visited))
    found = zones.codes[zones.codes >= 0]
    usual = zones.zones[int(np.bincount(found).argmax())] if len(found) else dt.UTC
    return zones.otherwise(Zones.everywhere(usual, len(visited)))
