"""The HTTP requests with their limits, and the answers as the OpenAPI docs show them."""

from typing import Annotated

from pydantic import BaseModel, Field

from recbole_poi.serving.request import CheckIn, Count, Id, Ids, Options, Strict
from recbole_poi.settings.schema import TaskName

MAX_K = 1000
MAX_LIST = 10_000  # check-ins of a history, or ids of a filter
MAX_PLACES = 6000

Limited = Annotated[Ids, Field(max_length=MAX_LIST)]


class Asking(Options):
    user: Id | None = Field(None, description="Leave it out for somebody without an id.")
    k: Count = Field(10, le=MAX_K, description="The longest list wanted.")
    candidates: Limited | None = Field(None, description="Only these POIs.")
    exclude: Limited | None = Field(None, description="Never these POIs.")


class ForUser(Asking):
    user: Id = Field(min_length=1, description="An unknown user gets popular POIs.")


class ForHistory(Asking):
    history: list[CheckIn] = Field([], max_length=MAX_LIST, description="Oldest first, if it has no times.")


class Box(Strict):
    south: float = -90
    west: float = -180
    north: float = 90
    east: float = 180
    limit: int = Field(MAX_PLACES, ge=1, le=MAX_PLACES)


class Recommendation(BaseModel):
    user: str
    rank: int
    poi: str
    score: float | None
    name: str
    category: str
    latitude: float | None
    longitude: float | None
    distance_km: float | None = Field(description="From `near`, or else from the last check-in.")
    visited: bool
    answered_by: str = Field(description="The model, or OwnVisits or Visitors where it can't serve this user.")
    reason: str


class Recommendations(BaseModel):
    recommendations: list[Recommendation]
    model: str
    task: TaskName
    simulated: bool
    unknown_users: list[str]
    unknown_pois: list[str]
    notes: list[str]


class Refusal(BaseModel):
    field: str
    detail: str
