"""Storing the places of files, with their kept columns as tags."""

from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from recbole_poi.core.progress import tracked
from recbole_poi.sources.atomic import CheckinData, further_columns
from recbole_poi.sources.contents import Contents
from recbole_poi.sources.tags import tags_in
from recbole_poi.store.adding_places import add_places, are_young, last_place
from recbole_poi.store.revising import FromFiles
from recbole_poi.store.writing import Write

_PLACES_AT_ONCE = 50_000


def store_pois(write: Write, data: CheckinData, contents: Contents, revise: FromFiles) -> tuple[np.ndarray, str]:
    """Gives their numbers, and the counts for the summary."""
    assert data.listed is not None
    pois = data.pois.drop(columns=further_columns(data.pois))
    listed = data.listed.assign(**{each.field: each.role in contents.poi_roles for each in contents.choices.kept})
    tags = {each.field: tags_in(each.field, data.pois[f"{each.field}:token"]) for each in contents.choices.kept}
    earlier = last_place(write)
    numbers: list[int] = []
    added = changed = 0
    for start in tracked(range(0, len(pois), _PLACES_AT_ONCE), "Storing places"):
        some = slice(start, start + _PLACES_AT_ONCE)
        places = _as_changes(pois[some], listed[some], {key: column[some] for key, column in tags.items()})
        their_numbers, counts = add_places(write, places, revise)
        numbers += their_numbers
        added, changed = added + counts["added"], changed + counts["changed"]
    if are_young(added, earlier):  # one that comes with its visits has been open for who knows how long
        visited = set(np.take(numbers, data.checkins["poi"].cat.codes.unique()).tolist())
        young = set(range(earlier + 1, earlier + added + 1)) - visited
        write.update_places([{"number": number, "added": write.now} for number in young])
    return np.array(numbers, np.int64), f"{added:,} new places, {changed:,} changed places"


def _as_changes(pois: pd.DataFrame, listed: pd.DataFrame, tags: dict[str, np.ndarray]) -> list[dict[str, Any]]:
    """An empty cell says nothing."""
    places = []
    names = list(pois)
    roles = list(listed)
    cells = zip(*(pois[name].to_numpy(object) for name in names), strict=True)
    for at, (row, in_table) in enumerate(zip(cells, listed.to_numpy(bool).tolist(), strict=True)):
        place = {name: value for name, value in zip(names, row, strict=True) if value == value and value != ""}
        if "closed" in place:
            place["closed"] = place["closed"] == "true"
        if tags:
            place["tags"] = {key: column[at] for key, column in tags.items() if column[at] is not None}
        places.append(place | {"listed": tuple(compress(roles, in_table))})
    return places
