"""What a request may ask for. Python, the shell and HTTP all check it here."""

from collections.abc import Container, Mapping
from typing import Annotated, Any

from pydantic import (
    BeforeValidator,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from recbole_poi.core.fields import Count, Id, Ids, Number, Strict, Time, one_or_more, time_by_either_name
from recbole_poi.core.tasks import TaskName

DEFAULT_KM = 2.0
MOST_INTERESTS = 30  # each takes a ranking of its own
LISTS = ("category", "exclude_category", "candidates", "exclude", "tags", "interests")


def _point(value: Any) -> Any:
    parts = one_or_more(value)
    if len(parts) == 1 and isinstance(parts[0], str):
        parts = parts[0].strip("[]() ").split(",")
    try:
        latitude, longitude = map(float, parts)
    except (TypeError, ValueError, OverflowError):
        raise ValueError("give a latitude and a longitude in degrees, such as 40.73,-73.99") from None
    if not (abs(latitude) <= 90 and abs(longitude) <= 180):
        raise ValueError("the latitude comes first and lies in -90..90, then the longitude in -180..180")
    return latitude, longitude


Point = Annotated[tuple[float, float], BeforeValidator(_point)]
Offset = Annotated[int, Field(ge=0), Number]


class CheckIn(Strict):
    """A visit. A POI's id alone stands for one without a time."""

    poi: Id
    time: Time | None = Field(None, description="ISO 8601 or Unix time. Without a zone it is local to the POI.")

    @model_validator(mode="before")
    @classmethod
    def _from_id(cls, value: Any) -> Any:
        return time_by_either_name(value) if isinstance(value, Mapping) else {"poi": value}


class SentRecord(CheckIn):
    user: Id | None = None


class SentRecords(Strict):
    history: list[SentRecord] = Field(fail_fast=True)


class Filters(Strict):
    k: Count = Field(10, description="The longest list wanted.")
    offset: Offset = Field(0, description="For a later page: how many entries to skip.")
    near: Point | None = Field(None, description="Latitude and longitude: only POIs around it, the nearer the better.")
    within_km: float | None = Field(None, gt=0, description=f"The radius around `near`; {DEFAULT_KM:g} by default.")
    category: Ids | None = Field(None, description="Only POIs of these categories.")
    exclude_category: Ids | None = Field(None, description="No POIs of these categories.")
    tags: Ids | None = Field(None, description="Only POIs with all of these, such as `vegan` or `price:2`.")
    candidates: Ids | None = Field(None, description="Only these POIs.")
    exclude: Ids | None = Field(None, description="Never these POIs.")
    open_at: Time | None = Field(None, description="A time, or `now`: no POIs that are shut then by their hours.")
    max_per_category: Count | None = Field(None, description="At most so many POIs of any one category.")
    max_per_name: Count | None = Field(None, description="At most so many of one name; 1 in a list of discoveries.")

    @field_validator("within_km")
    @classmethod
    def _radius_has_a_centre(cls, km: float | None, info: ValidationInfo) -> float | None:
        if km is not None and info.data.get("near") is None and info.data.get("scenario") is None:
            raise ValueError("a radius needs `near`, the point at its centre")
        return km


class _InAScenario(Strict):
    """A base of its own, so that its field is checked before those of `Filters`."""

    scenario: Id | None = Field(None, description="`discover`, `nearby`, `again`, or one of the operator's.")


class Options(Filters, _InAScenario):
    interests: Ids | None = Field(None, description="Categories, groups or words of them. Each gets a share.")
    task: TaskName | None = Field(None, description="By default the first task that the model was trained for.")
    new_only: bool = Field(False, description="Only POIs that aren't in the history. The task `new` implies it.")
    at: Time | None = Field(None, description="The time of the request: only earlier check-ins count.")


class Similar(Filters):
    poi: Id = Field(description="The place that the others should be like.")
    user: Id | None = Field(None, description="Who asks. The places that they dislike are left out.")


def split_at_commas(values: list[str] | None, known: Container[str]) -> list[str] | None:
    """A flag's or a URL's `a,b` is two ids, unless it is itself a known one."""
    if values is None:
        return None
    parts = (part for value in values for part in ([value] if value in known else map(str.strip, value.split(","))))
    return list(filter(None, parts))
