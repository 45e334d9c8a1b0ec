"""What a write may hold. Python and HTTP both check it here."""

import math
from collections.abc import Iterable, Mapping
from itertools import permutations
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from recbole_poi.core.errors import BadRequest
from recbole_poi.core.fields import Id, Number, Strict, Time, as_id, time_by_either_name
from recbole_poi.core.opening_hours import EXAMPLE, is_opening_hours
from recbole_poi.core.times import parse_time
from recbole_poi.store.schema import LONGEST_ID, LONGEST_TEXT


def _storable(text: str) -> str:
    if "\0" in text:
        raise ValueError("it holds a NUL character")
    return text


def _not_empty(text: str) -> str:
    if not text:
        raise ValueError("it is empty")
    return text


def _readable(time: str) -> str:
    if math.isnan(parse_time(time)[0]):
        raise ValueError("write a time as 2012-04-03T18:00, with or without a zone, or as Unix time")
    return time


def _text(value: Any) -> str:
    if isinstance(value, list) and len(value) <= LONGEST_TEXT and all(isinstance(each, str) for each in value):
        value = ", ".join(value)
    try:
        return "" if value is None else as_id(value)
    except ValueError:
        raise ValueError("give text") from None


def _hours(text: str) -> str:
    if text and not is_opening_hours(text):
        raise ValueError(f"write them in OpenStreetMap's syntax, such as `{EXAMPLE}`")
    return text


StoredId = Annotated[Id, Field(max_length=LONGEST_ID), AfterValidator(_storable), AfterValidator(_not_empty)]
Text = Annotated[str, Field(max_length=LONGEST_TEXT), BeforeValidator(_text), AfterValidator(_storable)]
Visibility = Annotated[Literal["public", "private", ""], BeforeValidator(lambda value: _text(value).lower())]


class NewCheckin(Strict):
    user: StoredId
    poi: StoredId = Field(description="A check-in at an unknown place is kept, and counts once the place is added.")
    time: Annotated[Time, AfterValidator(_readable)] = Field(
        description="ISO 8601 or Unix time. Without a zone it is local to the place."
    )
    rating: Annotated[float, Field(gt=-1e30, lt=1e30), Number] | None = None

    _renamed = model_validator(mode="before")(time_by_either_name)


class PlaceChange(Strict):
    """A field that is left out keeps its value, and null empties it."""

    poi: StoredId
    latitude: Annotated[float, Field(ge=-90, le=90), Number] | None = None
    longitude: Annotated[float, Field(ge=-180, le=180), Number] | None = None
    name: Text = ""
    category: Text = ""
    visibility: Visibility = Field("", description="`public` shows it to strangers however few have been there.")
    closed: Annotated[bool, BeforeValidator(lambda value: value if value is not None else False)] = False
    opening_hours: Annotated[Text, AfterValidator(_hours)] = Field("", description="In OpenStreetMap's syntax.")

    def fields(self, position: int) -> dict[str, Any]:
        """Those that were given."""
        given = self.model_dump(exclude_unset=True)
        for axis, other in permutations(["latitude", "longitude"]):
            if other in given and (axis not in given or (given[axis] is None and given[other] is not None)):
                raise BadRequest(f"places.{position}.{axis}", "give latitude and longitude together.")
        if self.latitude == self.longitude == 0:
            raise BadRequest(f"places.{position}.latitude", "0,0 stands for an unknown spot. Give null for both.")
        return given


class NewCheckins(Strict):
    checkins: list[NewCheckin] = Field(fail_fast=True)


class PlaceChanges(Strict):
    places: list[PlaceChange] = Field(fail_fast=True)


class Person(Strict):
    user: StoredId


def as_records(given: Any, field: str) -> list[Any]:
    """From a DataFrame, whose empty cells count as left out, from a list of dicts, or from one dict."""
    if hasattr(given, "columns"):
        from pandas import notna  # which the caller has imported already

        rows = given.to_dict("records")
        return [{name: cell for name, cell in row.items() if isinstance(cell, list) or notna(cell)} for row in rows]
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise BadRequest(field, "give a list of dicts, or a DataFrame. `recbole_poi.import_checkins` reads files.")
    return [given] if isinstance(given, Mapping) else list(given)
