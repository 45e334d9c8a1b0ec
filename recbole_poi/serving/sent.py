"""The check-ins that come with a request."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from recbole_poi.errors import UserError
from recbole_poi.serving.catalogue import Catalogue
from recbole_poi.serving.clock import Clock
from recbole_poi.serving.request import BadRequest, CheckIn, Id, Strict, checked
from recbole_poi.sources.history import read_history
from recbole_poi.sources.zones import Zones


@dataclass(frozen=True)
class Sent:
    users: list[str] | None  # of each check-in; None if the history doesn't say whose it is
    poi: np.ndarray  # 0 for an unknown POI
    time: np.ndarray  # NaN throughout for a history without times
    utc_offset: np.ndarray
    unknown_pois: list[str]


class _Record(CheckIn):
    user: Id | None = None


class _Records(Strict):
    history: list[_Record]


def read_sent(history: Any, catalogue: Catalogue, clock: Clock, **reading: Any) -> Sent:
    """From a path, a DataFrame, a dict of columns, or a list of POI ids or records. `reading` is for the tables."""
    if isinstance(history, Mapping):
        try:
            history = pd.DataFrame(history, dtype=object)
        except ValueError as error:
            raise BadRequest("history", "a dict must hold columns of one length. Put records in a list.") from error
    if isinstance(history, str | os.PathLike | pd.DataFrame):
        return _from_table(history, catalogue, clock, reading)
    if not isinstance(history, Iterable):
        raise BadRequest("history", "give a DataFrame, a file, or a list of POI ids or of check-ins.")
    if reading:
        raise BadRequest(next(iter(reading)), "it applies to a history in a file or a DataFrame, not in a list.")
    records = checked(_Records, history=list(history)).history
    return from_records(records, catalogue, clock, _all_or_none([record.user for record in records], "user"))


def from_records(records: list[Any], catalogue: Catalogue, clock: Clock, users: list[str] | None = None) -> Sent:
    ids = [record.poi for record in records]
    pois = catalogue.numbers(ids)
    moments = np.full((len(ids), 2), np.nan)
    if times := _all_or_none([record.time for record in records], "time"):
        for row, (time, zone) in enumerate(zip(times, clock.zones_of(pois), strict=True)):
            moments[row] = clock.read(time, zone, f"history.{row}.time")
    return Sent(users, pois, moments[:, 0], moments[:, 1], _unknown(ids, pois))


def _from_table(history: Any, catalogue: Catalogue, clock: Clock, reading: dict[str, Any]) -> Sent:
    read = partial(read_history, history, lambda ids: Zones.of(clock.zones_of(catalogue.numbers(ids))), **reading)
    try:
        table = read()
    except UserError:
        if clock.unix or "time_format" in reading:
            raise
        table = read(time_format="seconds")
    ids = table["poi"].tolist()
    pois = catalogue.numbers(ids)
    time, offset = table.reindex(columns=["timestamp", "utc_offset"]).to_numpy(float).T
    users = table["user"].tolist() if "user" in table else None
    return Sent(users, pois, time, offset * clock.keeps_offsets, _unknown(ids, pois))


def _all_or_none(values: list[Any], field: str) -> list[Any] | None:
    if all(value is None for value in values):
        return None
    if None in values:
        raise BadRequest(f"history.{values.index(None)}.{field}", f"give every check-in a {field}, or none.")
    return values


def _unknown(ids: list[str], pois: np.ndarray) -> list[str]:
    return list(dict.fromkeys(ids[row] for row in np.flatnonzero(pois == 0)))
