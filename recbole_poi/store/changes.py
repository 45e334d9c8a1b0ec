"""What a write may hold. Python and HTTP both check it here."""

import math
import time
from collections.abc import Iterable, Mapping
from itertools import permutations
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from recbole_poi.core.errors import BadRequest
from recbole_poi.core.fields import Id, Number, Strict, Time, as_id, one_or_more, time_by_either_name
from recbole_poi.core.opening_hours import EXAMPLE, is_opening_hours
from recbole_poi.core.places import as_tag, joined_tags
from recbole_poi.core.times import parse_time
from recbole_poi.store.schema import LONGEST_ID, LONGEST_TAG, LONGEST_TEXT, MOST_TAGS
from recbole_poi.store.writing import MOST_AHEAD, read_instant


def _storable(text: str) -> str:
    if "\0" in text:
        raise ValueError("it holds a NUL character")
    return text


def _not_empty(text: str) -> str:
    if not text:
        raise ValueError("it is empty")
    return text


def _readable(moment: str) -> str:
    if math.isnan(parse_time(moment)[0]):
        raise ValueError("write a time as 2012-04-03T18:00, with or without a zone, or as Unix time")
    return moment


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


def _tags(value: Any) -> list[str]:
    """A list, in which any entry may hold several with commas between them."""
    tags = [] if value is None else one_or_more(value)[: MOST_TAGS + 1]
    if not all(isinstance(each, str) for each in tags):
        raise ValueError('give a list of texts, such as ["vegan", "price:2"]')
    tags = ",".join(tags).split(",", MOST_TAGS)
    if len(tags) > MOST_TAGS or any(len(tag) > LONGEST_TAG for tag in tags):
        raise ValueError(f"a place has at most {MOST_TAGS} tags, each of at most {LONGEST_TAG} characters")
    return [as_tag(_storable(as_id(tag))) for tag in tags]


StoredId = Annotated[Id, Field(max_length=LONGEST_ID), AfterValidator(_storable), AfterValidator(_not_empty)]
Text = Annotated[str, Field(max_length=LONGEST_TEXT), BeforeValidator(_text), AfterValidator(_storable)]
Moment = Annotated[Time, AfterValidator(_readable)]
Visibility = Annotated[Literal["public", "private", ""], BeforeValidator(lambda value: _text(value).lower())]


class NewCheckin(Strict):
    user: StoredId
    poi: StoredId = Field(description="A check-in at an unknown place is kept, and counts once the place is added.")
    time: Moment = Field(description="ISO 8601 or Unix time. Without a zone it is local to the place.")
    rating: Annotated[float, Number] | None = Field(
        None, description="The user's own, on the server's `--rating_scale`. Send the check-in again to correct it."
    )

    _renamed = model_validator(mode="before")(time_by_either_name)

    @property
    def unrated(self) -> bool:
        """Its rating is null, and not just left out."""
        return self.rating is None and "rating" in self.model_fields_set


class NewFeedback(Strict):
    user: StoredId
    poi: StoredId
    kind: Literal["dislike", "save", "seen", "clear"]
    time: Moment | None = Field(None, description="As for a check-in. By default it is now.")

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
    tags: Annotated[list[str], BeforeValidator(_tags)] = Field([], description="All of them, such as `price:2`.")
    added: Moment | None = Field(None, description="When it was new. By default now, unless it comes in bulk.")

    def fields(self, position: int) -> dict[str, Any]:
        """Those that were given."""
        given = self.model_dump(exclude_unset=True)
        for axis, other in permutations(["latitude", "longitude"]):
            if other in given and (axis not in given or (given[axis] is None and given[other] is not None)):
                raise BadRequest(f"places.{position}.{axis}", "give latitude and longitude together.")
        if self.latitude == self.longitude == 0:
            raise BadRequest(f"places.{position}.latitude", "0,0 stands for an unknown spot. Give null for both.")
        if "tags" in given:
            given["tags"] = joined_tags(self.tags)
        if self.added is not None:
            given["added"] = read_instant(self.added, "")[0]
            if given["added"] > 1000 * (time.time() + MOST_AHEAD):
                raise BadRequest(f"places.{position}.added", "it lies over a day in the future.")
        return given


class NewCheckins(Strict):
    checkins: list[NewCheckin] = Field(fail_fast=True)


class PlaceChanges(Strict):
    places: list[PlaceChange] = Field(fail_fast=True)


class FeedbackBatch(Strict):
    feedback: list[NewFeedback] = Field(fail_fast=True)


class Person(Strict):
    user: StoredId


class Friends(Person):
    friends: list[StoredId] = Field(fail_fast=True, description="All of them. A friendship is mutual.")


class Merge(Strict):
    """Give `user` or `poi`."""

    user: StoredId | None = None
    poi: StoredId | None = None
    into: StoredId = Field(description="The id that stays.")

    def check(self) -> None:
        if (self.user is None) == (self.poi is None):
            raise BadRequest("user", "give either a user or a poi, to merge `into` another.")
        if self.into in (self.user, self.poi):
            raise BadRequest("into", "it is the same id.")


def as_records(given: Any, field: str) -> list[Any]:
    """From a DataFrame, whose empty cells count as left out, from a list of dicts, or from one dict."""
    if hasattr(given, "columns"):
        from pandas import notna  # which the caller has imported already

        rows = given.to_dict("records")
        # Of a cell that holds a list or an array, `notna` gives an array.
        return [{name: cell for name, cell in row.items() if notna(cell) is not False} for row in rows]
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise BadRequest(field, "give a list of dicts, or a DataFrame. `recbole_poi.import_checkins` reads files.")
    return [given] if isinstance(given, Mapping) else list(given)
