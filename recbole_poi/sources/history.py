"""Tables that come with a request to a trained model, read by the converter's rules."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from recbole_poi.errors import UserError
from recbole_poi.sources.checkins import runs_newest_first
from recbole_poi.sources.clock import RowTimes
from recbole_poi.sources.contents import Choices, Contents
from recbole_poi.sources.inputs import Given, Inputs, one_source
from recbole_poi.sources.roles import CHECKIN_NAMES, POI_NAMES, header_score, named_like, parse_columns
from recbole_poi.sources.rows import Rows
from recbole_poi.sources.tables import Reading, open_table
from recbole_poi.sources.zones import Zones, parse_zone
from recbole_poi.times import check_time_format


def read_history(
    history: Given,
    zones_of: Callable[[list[str]], Zones],
    *,
    columns: str | Mapping[str, str | int] | None = None,
    time_format: str | None = None,
    timezone: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read a path or a DataFrame into `poi`; `user` if it has one; and `timestamp` and `utc_offset` if it has times.

    `zones_of` gives the time zones of POIs by their ids. Rows come oldest first; without times, in the order given.
    A row that can't be read is an error, because a history with a hole in it is another history.
    """
    chosen = {**parse_columns(columns, CHECKIN_NAMES), **dict.fromkeys(set(POI_NAMES) - {"poi"}, "")}
    choices = Choices(Reading(encoding), None, chosen, check_time_format(time_format), parse_zone(timezone))
    contents = Contents(Inputs([one_source(history)]), choices, ["poi"], header_names=1)
    rows = Rows(contents.tables, contents.roles, contents.layout)
    times = RowTimes(rows, contents) if "time" in rows.cells else None
    if rows.rejected():
        raise UserError(rows.explain())
    result = rows.cells[[role for role in ("user", "poi") if role in rows.cells]]
    if times is None:
        return result
    user = pd.factorize(result["user"])[0] if "user" in result else np.zeros(len(rows), int)
    utc, offset = times.resolve(np.arange(len(rows)), zones_of(result["poi"].tolist()))
    result = result.assign(timestamp=utc, utc_offset=offset)
    result = result[::-1] if runs_newest_first(user, utc) else result
    return result.sort_values("timestamp", kind="stable", ignore_index=True)


def read_ids(path: str, role: str) -> list[str]:
    """The ids in a file that has one on each line, or a column named for the `role`."""
    names = {role: (*CHECKIN_NAMES[role], "id")}
    score = header_score(names)
    table = open_table(one_source(path), Reading(), lambda row: 2 * score(row))
    if table.width > 1 and len(named_like(table.header or [], names[role])) != 1:
        raise UserError(f"{path} must hold one id on each line, or have one column called {role}.")
    ids = table.read({role: named_like(table.header, names[role])[0] if table.header else 0})
    if ids["ragged"].any():
        raise UserError(f"{path}, line {ids['line'][ids['ragged']].iloc[0]}: the row doesn't have {table.width} cells.")
    return ids[role].tolist()
