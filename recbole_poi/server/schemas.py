"""The HTTP requests with their limits, and the answers as the OpenAPI docs show them."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from recbole_poi.core.fields import Count, Id, Limited, Strict
from recbole_poi.core.tasks import TaskName
from recbole_poi.serving.request import CheckIn, Offset, Options, Similar

MAX_K = 1000
MAX_OFFSET = 2000
MAX_PLACES = 6000


def example(**body: Any) -> ConfigDict:
    """Made up, since the docs need no token."""
    return ConfigDict(json_schema_extra={"examples": [body]})


class ForUser(Options, Limited):
    user: Id | None = Field(None, min_length=1, description="Without one, or for an unknown one: popular POIs.")
    k: Count = Field(10, le=MAX_K, description="The longest list wanted.")
    offset: Offset = Field(0, le=MAX_OFFSET, description="For a later page: how many entries to skip.")


class ForHistory(ForUser):
    model_config = example(user="example-user", history=[{"poi": "example-place", "time": "2024-05-01T18:30"}], k=5)
    user: Id | None = Field(None, description="Leave it out for somebody without an id.")
    history: list[CheckIn] = Field([], fail_fast=True, description="Oldest first, if it has no times.")


class Like(Similar, Limited):
    poi: Id = Field(description="The place that the others should be like.", json_schema_extra={"example": "17"})
    k: Count = Field(10, le=MAX_K, description="The longest list wanted.")
    offset: Offset = Field(0, le=MAX_OFFSET, description="For a later page: how many entries to skip.")


class Whose(Strict):
    model_config = example(user="example-user")
    user: Id


class Box(Strict):
    south: float = -90
    west: float = -180
    north: float = 90
    east: float = 180
    q: str = Field("", max_length=200, description="Only places whose name or category has these words, or this id.")
    closed: bool = Field(False, description="Also those that have closed.")
    limit: int = Field(MAX_PLACES, ge=1, le=MAX_PLACES)


class Reason(BaseModel):
    """Something true of the place. Its further fields depend on the code."""

    model_config = ConfigDict(extra="allow", json_schema_extra={"examples": [{"code": "visited", "times": 12}]})
    code: str


class Listed(BaseModel):
    rank: int
    poi: str
    score: float | None
    name: str
    category: str
    latitude: float | None
    longitude: float | None
    distance_km: float | None = Field(description="From `near`, or else from the last check-in or the given place.")
    reason: str = Field(description="The first two `reasons`, in English.")
    reasons: list[Reason]
    tags: list[str]


class Recommendation(Listed):
    user: str
    visited: bool
    answered_by: str = Field(
        description="The model, or OwnVisits, Popularity or Visitors where it can't serve this user, or Favourites."
    )


class SimilarPlaces(BaseModel):
    recommendations: list[Listed]
    simulated: bool
    unknown_pois: list[str]
    notes: list[str]


class Recommendations(BaseModel):
    recommendations: list[Recommendation]
    model: str
    task: TaskName
    scenario: str | None
    simulated: bool
    unknown_users: list[str]
    unknown_pois: list[str]
    notes: list[str]


class Refusal(BaseModel):
    field: str
    detail: str
