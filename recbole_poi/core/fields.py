"""The kinds of field that requests and writes have, and how a mistake in one is told."""

import datetime as dt
from collections.abc import Iterable, Mapping
from itertools import islice
from numbers import Integral, Real
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from recbole_poi.core.errors import BadRequest

MAX_LIST = 10_000  # check-ins, places, or values of a filter
_EXACT_FLOATS = 2**53
_MOST_FIELDS = 32  # more than any request has, so that those which are left still hold an unknown one


def bad_request(error: Mapping[str, Any]) -> BadRequest:
    """From one of pydantic's errors."""
    problem = "there is no such field" if error["type"] == "extra_forbidden" else error["msg"]
    field = ".".join(str(part)[:80] for part in error["loc"])
    return BadRequest(field, problem.removeprefix("Value error, ").rstrip(".") + ".")


def as_id(value: Any) -> str:
    if isinstance(value, str):
        # A file's cells are trimmed too. Encoding refuses half a character, as JSON can carry one.
        return value.strip().encode().decode()
    # A larger float has lost digits, and may now be somebody else's id.
    exact_float = isinstance(value, float) and value.is_integer() and abs(value) < _EXACT_FLOATS
    if exact_float or (isinstance(value, Integral) and not isinstance(value, bool)):
        return str(int(value))
    raise ValueError("an id is text or an integer")


def one_or_more(value: Any) -> Any:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping) else [value]


def _no_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("give a number")
    return value


def _time_text(value: Any) -> str:
    if isinstance(value, dt.date):
        return value.isoformat()
    if isinstance(value, str | Real) or getattr(value, "dtype", None) is not None:
        return str(value)
    raise ValueError("give a time such as 2012-04-03T18:00, or Unix seconds")


def time_by_either_name(record: Any) -> Any:
    """`timestamp` is the atomic files' name for it."""
    if isinstance(record, Mapping) and "timestamp" in record and "time" not in record:
        return {"time" if key == "timestamp" else key: cell for key, cell in record.items()}
    return record


Id = Annotated[str, BeforeValidator(as_id)]
Ids = Annotated[list[Id], Field(fail_fast=True), BeforeValidator(one_or_more)]
Number = BeforeValidator(_no_boolean)
Count = Annotated[int, Field(ge=1), Number]
Time = Annotated[str, Field(max_length=64), BeforeValidator(_time_text)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _few_fields(cls, value: Any) -> Any:
        """Pydantic would describe every unknown one, of which a body can hold 200,000."""
        if isinstance(value, dict) and len(value) > _MOST_FIELDS:
            return dict(islice(value.items(), _MOST_FIELDS))
        return value


class Limited(Strict):
    """For what comes over HTTP."""

    @field_validator("*", mode="before")
    @classmethod
    def _is_short_enough(cls, value: Any) -> Any:
        """Before any element is looked at."""
        if isinstance(value, list) and len(value) > MAX_LIST:
            raise ValueError(f"at most {MAX_LIST:,} entries in one request")
        return value


Model = TypeVar("Model", bound=BaseModel)


def checked(model: type[Model], /, **values: Any) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise bad_request(error.errors()[0]) from None
