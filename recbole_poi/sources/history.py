"""A table of check-ins that comes with a request for recommendations."""

import datetime as dt
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from recbole_poi.core.errors import BadRequest, UserError
from recbole_poi.sources.checkins import runs_newest_first
from recbole_poi.sources.clock import RowTimes
from recbole_poi.sources.contents import Choices, Contents
from recbole_poi.sources.inputs import Inputs, one_source
from recbole_poi.sources.missing import Missing
from recbole_poi.sources.roles import CHECKIN_NAMES, OF_THE_ROW, POI_NAMES, parse_columns
from recbole_poi.sources.rows import Rows
from recbole_poi.sources.tables import FileOptions
from recbole_poi.sources.time_columns import check_time_format
from recbole_poi.sources.zones import parse_zone


def read_history(
    table: Any,
    zones_of: Callable[[list[str]], list[dt.tzinfo]],
    columns: str | Mapping[str, str | int] | None = None,
    time_format: str | None = None,
    timezone: str | None = None,
    encoding: str | None = None,
) -> tuple[list[str] | None, list[str], np.ndarray, np.ndarray]:
    """Users if it has them, POIs, UTC seconds and offsets, oldest first, of a file, a DataFrame or a dict of columns.

    It is read by the converter's rules, but no row may be rejected: a history with a hole in it is another history.
    """
    if isinstance(table, Mapping):
        try:
            table = pd.DataFrame(table, dtype=object)
        except ValueError as error:
            raise BadRequest("history", "a dict must hold columns of one length. Put records in a list.") from error
    chosen = {**parse_columns(columns, CHECKIN_NAMES), **dict.fromkeys(set(POI_NAMES) - {"poi", *OF_THE_ROW}, "")}
    choices = Choices(FileOptions(encoding), None, chosen, check_time_format(time_format), parse_zone(timezone))
    choices = replace(choices, missing=Missing(exact_ids=True))  # they are looked up among the known ones
    contents = Contents(Inputs([one_source(table)]), choices, ["poi"], enough=1)
    rows = Rows(contents.assigned, contents.layout, contents.remarks)
    times = RowTimes(rows, contents) if "time" in rows.cells else None
    if rows.rejected():
        raise UserError(rows.explain())
    pois = rows.cells["poi"]
    users = rows.cells.get("user")
    order = np.flatnonzero(rows.usable)
    time, offset = np.full((2, len(rows)), np.nan)
    if times is not None:
        time[order], offset[order] = times.resolve(order, np.array(zones_of(pois.iloc[order].tolist()), dtype=object))
        if runs_newest_first(np.zeros_like(order) if users is None else pd.factorize(users)[0][order], time[order]):
            order = order[::-1]
        order = order[time[order].argsort(kind="stable")]
    return None if users is None else users.iloc[order].tolist(), pois.iloc[order].tolist(), time[order], offset[order]
