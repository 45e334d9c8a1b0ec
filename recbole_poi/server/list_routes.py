"""/recommend and /similar."""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, Query, Request
from fastapi.responses import Response
from pydantic_core import to_json

from recbole_poi.core.fields import checked
from recbole_poi.server import schemas
from recbole_poi.server.batching import Batcher
from recbole_poi.serving.answer import ANONYMOUS, Answer, records, split_lists
from recbole_poi.serving.history import from_records
from recbole_poi.serving.index import Index
from recbole_poi.serving.request import LISTS
from recbole_poi.serving.similar import SimilarPlaces

_LISTS = ("near", *LISTS)
_QUICK_FIELDS = {"user", "k", "offset", "task", "new_only", "at", "near"}
_QUICK_ENTRIES = 100
_QUICK_HISTORY_BYTES = 100_000  # some thousands of check-ins


def add_list_routes(app: FastAPI, router: APIRouter, batcher: Batcher) -> None:
    @router.get("/recommend", response_model=schemas.Recommendations)
    async def recommend_for_a_user(request: Annotated[schemas.ForUser, Query()]) -> Response:
        """By their stored history. For a list, repeat its parameter or put commas between the values."""

        def job(index: Index) -> Answer:
            return Answer(index, [request.user or ANONYMOUS], None, _with_split_lists(request, index))

        return _as_json(await batcher.answer(job, partial(_is_quick, request)))

    async def without_fastapi(request: Request) -> Response:
        """Its reading of parameters would take a fifth of the whole answer. The route above stays for the docs."""
        given = request.query_params
        values = {name: given.getlist(name) if name in _LISTS else given[name] for name in given}
        return await recommend_for_a_user(checked(schemas.ForUser, **values))

    app.add_route("/recommend", without_fastapi, ["GET"], include_in_schema=False)

    @router.post("/recommend", response_model=schemas.Recommendations)
    async def recommend_for_a_history(request: schemas.ForHistory) -> Response:
        """The history extends a known user's stored one, for this request only."""

        def job(index: Index) -> Answer:
            sent = from_records(request.history, index.places, index.clock) if request.history else None
            return Answer(index, [request.user or ANONYMOUS], sent, request)

        return _as_json(await batcher.answer(job))

    @router.get("/similar", response_model=schemas.SimilarPlaces)
    async def similar(request: Annotated[schemas.Like, Query()]) -> Response:
        """Places like one, by their group, category, visitors and distance. It may be one that has closed."""

        def job(index: Index) -> dict[str, Any]:
            similar = SimilarPlaces(index, _with_split_lists(request, index))
            return {"recommendations": records(similar.columns)} | similar.about()

        return _as_json(await batcher.answer(job))


def _as_json(body: dict[str, Any]) -> Response:
    return Response(to_json(body), media_type="application/json")


def _is_quick(request: schemas.ForUser, index: Index) -> bool:
    """Whether it takes a millisecond or so, however large the data."""
    history = index.mirror.histories.get(index.mirror.current_id(request.user or ANONYMOUS), b"")
    return (
        index.model.is_quick
        and request.model_fields_set <= _QUICK_FIELDS
        and request.offset + request.k <= _QUICK_ENTRIES
        and 0 < len(history) <= _QUICK_HISTORY_BYTES
    )


def _with_split_lists(request: Any, index: Index) -> Any:
    lists = split_lists(index, vars(request), [request.user or ANONYMOUS])
    return request.model_copy(update=lists) if lists else request
