"""/recommend and /similar."""

from asyncio import wrap_future
from typing import Annotated, Any

from fastapi import APIRouter, Query
from fastapi.responses import JSONResponse, Response

from recbole_poi.serving.answers import ANONYMOUS, Answer, similar_places
from recbole_poi.serving.formats import records
from recbole_poi.serving.http import schemas
from recbole_poi.serving.http.scoring import Scorer
from recbole_poi.serving.index import Index
from recbole_poi.serving.sent import from_records


def add_list_routes(router: APIRouter, scorer: Scorer) -> None:
    @router.get("/recommend", response_model=schemas.Recommendations)
    async def recommend_for_a_user(request: Annotated[schemas.ForUser, Query()]) -> Response:
        """By their stored history. For a list, repeat its parameter or put commas between the values."""

        def job(index: Index) -> Answer:
            return Answer(index, [request.user or ANONYMOUS], None, _with_split_lists(request, index))

        return JSONResponse(await wrap_future(scorer.submit(job)))

    @router.post("/recommend", response_model=schemas.Recommendations)
    async def recommend_for_a_history(request: schemas.ForHistory) -> Response:
        """The history extends a known user's stored one, for this request only."""

        def job(index: Index) -> Answer:
            sent = from_records(request.history, index.catalogue, index.clock) if request.history else None
            return Answer(index, [request.user or ANONYMOUS], sent, request)

        return JSONResponse(await wrap_future(scorer.submit(job)))

    @router.get("/similar", response_model=schemas.SimilarPlaces)
    async def similar(request: Annotated[schemas.Like, Query()]) -> Response:
        """Places like one, by their visitors, category and distance. It may be one that has closed."""

        def job(index: Index) -> dict[str, Any]:
            columns, about = similar_places(index, _with_split_lists(request, index))
            return {"recommendations": records(columns)} | about

        return JSONResponse(await wrap_future(scorer.submit(job)))


def _with_split_lists(request: Any, index: Index) -> Any:
    lists = index.catalogue.split_lists(vars(request))
    return request.model_copy(update=lists) if lists else request
