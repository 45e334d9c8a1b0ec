"""Adding places, and changing them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from sqlalchemy import select

from recbole_poi.core.errors import BadRequest
from recbole_poi.core.privacy import PRIVATE
from recbole_poi.core.zones import zones_at
from recbole_poi.store.adding_checkins import place_the_waiting
from recbole_poi.store.feedback import place_the_waiting_feedback
from recbole_poi.store.schema import BLANK_PLACE, places
from recbole_poi.store.writing import Place, Write

MOST_YOUNG = 250  # more new places than this, in one write, are a catalogue that is being loaded

Revise = Callable[[Place, Mapping[str, Any]], Place]
"""From a place as it is stored, which has no `write` if it is new, and as it was sent: the fields to set."""

_LAST_PLACE = select(places.c.number).order_by(places.c.number.desc()).limit(1)


def add_places(
    write: Write, sent: Sequence[Mapping[str, Any]], revise: Revise | None = None
) -> tuple[list[int], dict[str, Any]]:
    """Each has `poi`, and the fields to set. Gives their numbers, and the counts of added and changed ones.

    Without `revise` they are the app's own word, and a new place must speak of its coordinates, so that a mistyped
    id makes none. Only then are new places dated here.
    """
    stored = write.known_places((each["poi"] for each in sent), whole=True)
    known = {place["number"]: place for place in stored.values()}
    before = {number: place.copy() for number, place in known.items()}
    unknown = {each["poi"] for each in sent} - stored.keys()
    erased = write.erasures.reclaim_places(unknown)
    last = last_place(write)
    date = write.now if revise is None and are_young(len(unknown), last) else None
    added: dict[str, Place] = {}
    for position, given in enumerate(sent):
        if (poi := given["poi"]) not in stored:
            if revise is None and "latitude" not in given:
                problem = "this place is new, so give its latitude and longitude, or null for both."
                raise BadRequest(f"places.{position}.latitude", problem)
            stored[poi] = added[poi] = new_place(poi, last + len(added) + 1, poi in erased) | {"added": date}
        _set(write, stored[poi], revise(stored[poi], given) if revise else _as_sent(given))
    updated = [place for number, place in known.items() if place != before[number]]
    changed = sum(any(place[name] != before[place["number"]][name] for name in BLANK_PLACE) for place in updated)
    store_places(write, list(added.values()), updated)
    release_the_waiting(write, added)
    return [stored[each["poi"]]["number"] for each in sent], {"added": len(added), "changed": changed}


def last_place(write: Write) -> int:
    return write.connection.scalar(_LAST_PLACE) or 0


def are_young(new: int, earlier: int) -> bool:
    """Whether so many new places, after so many earlier ones, have just opened and aren't an old catalogue."""
    return new <= min(MOST_YOUNG, earlier / 2)


def new_place(poi: str, number: int, is_private: bool) -> Place:
    state = {"id": poi, "number": number, "listed": False, "rezoned": False, "merged_into": None}
    return BLANK_PLACE | state | {"visibility": PRIVATE if is_private else ""}


def store_places(write: Write, added: list[Place], updated: list[Place]) -> None:
    written = [*added, *updated]
    spots = np.array([(row["latitude"], row["longitude"]) for row in written], float).reshape(-1, 2)
    for row, zone in zip(written, zones_at(*spots.T), strict=True):
        row["rezoned"] |= "write" in row and row["zone"] != str(zone or "")
        row.update(zone=str(zone or ""), write=write.number)
        write.met_rezoned |= row["rezoned"]
    write.insert_new(places, {name: [row[name] for row in added] for name in places.c.keys()})  # noqa: SIM118
    write.update_places(updated)


def release_the_waiting(write: Write, now_known: Mapping[str, Place]) -> None:
    """The check-ins and the feedback that were sent for these ids before the store knew them."""
    place_the_waiting(write, now_known)
    place_the_waiting_feedback(write, now_known)


def _set(write: Write, place: Place, fields: Place) -> None:
    """`public` was said of what the place was then, and doesn't hold once it is a home."""
    category = (place | fields)["category"]
    is_news = category != place["category"] and "visibility" not in fields
    if is_news and place["visibility"] and write.privacy.is_private_category(category):
        place["visibility"] = PRIVATE
    place.update(fields)


def _as_sent(given: Mapping[str, Any]) -> Place:
    return {name: value for name, value in given.items() if name != "poi"} | {"listed": True}
