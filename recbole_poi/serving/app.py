"""The HTTP interface of one recommender."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Depends, FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, Response
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline

from recbole_poi.data.tasks import TASKS
from recbole_poi.serving import schemas
from recbole_poi.serving.formats import records
from recbole_poi.serving.guard import Guard, refusal
from recbole_poi.serving.recommender import ANONYMOUS, Recommender
from recbole_poi.serving.request import BadRequest, checked
from recbole_poi.serving.sent import from_records

_STATIC = Path(__file__).parent / "static"
_SAMPLE_USERS = 200


def create_app(recommender: Recommender, token: str | None = None) -> FastAPI:
    """Without a token it answers only on loopback; with one, only to those who send it."""
    app = FastAPIOffline(
        title="recbole-poi",
        version=version("recbole-poi"),
        redoc_url=None,
        static_url="/static/docs",
        swagger_ui_parameters={"validatorUrl": None},
    )
    # The guard checks the token; this gives the docs a field for it.
    secured = [Depends(HTTPBearer(auto_error=False))] if token else []
    private = APIRouter(dependencies=secured, responses={422: {"model": schemas.Refusal}})
    _add_recommend(private, recommender)
    _add_exploring(private, recommender)
    app.include_router(private)

    @app.get("/health")
    async def health(request: Request) -> dict[str, Any]:
        """Needs no token, but says which model this is only to a caller who may use it."""
        return {"status": "ok"} | (_facts(recommender) if request.scope["authorized"] else {})

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(_STATIC / "index.html")

    @app.exception_handler(BadRequest)
    async def bad_request(request: Request, error: BadRequest) -> Response:
        return refusal(422, error.field, str(error))

    @app.exception_handler(400)  # FastAPI's own verdict on a body that it can't decode
    async def unreadable(request: Request, error: Exception) -> Response:
        return await bad_request(request, BadRequest("body", "send a JSON object, as application/json in UTF-8."))

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        if first["type"] == "json_invalid" or tuple(first["loc"]) == ("body",):
            return await unreadable(request, error)
        return await bad_request(request, BadRequest.of({**first, "loc": first["loc"][1:]}))

    app.mount("/static", StaticFiles(directory=_STATIC))
    app.add_middleware(Guard, token=token or None)
    return app


def _add_recommend(router: APIRouter, recommender: Recommender) -> None:
    catalogue = recommender.catalogue
    # One thread scores, in order of arrival, which leaves the event loop free for /health.
    scorer = ThreadPoolExecutor(1, "scorer")

    def answer(request: schemas.Asking, history: list[Any]) -> Response:
        sent = from_records(history, catalogue, recommender.clock) if history else None
        result = recommender.answer([request.user or ANONYMOUS], sent, request)
        (batch,) = result.batches
        return JSONResponse({"recommendations": records(batch)} | recommender.about(result))

    @router.get("/recommend", response_model=schemas.Recommendations)
    async def recommend_for_a_user(request: Annotated[schemas.ForUser, Query()]) -> Response:
        """By their stored history. For a list, repeat its parameter or put commas between the values."""
        request = request.model_copy(update=catalogue.split_lists(vars(request)))
        return await asyncio.wrap_future(scorer.submit(answer, request, []))

    @router.post("/recommend", response_model=schemas.Recommendations)
    async def recommend_for_a_history(request: schemas.ForHistory) -> Response:
        """The history extends a known user's stored one, for this request only."""
        return await asyncio.wrap_future(scorer.submit(answer, request, request.history))

    # So that no client waits for weights, compiled code or time zones to load.
    rehearsals: list[dict[str, Any]] = [*({"task": task} for task in TASKS), {"at": "2100-01-01"}]
    for options in rehearsals:
        scorer.submit(answer, checked(schemas.Asking, user=recommender.users[0], **options), []).result()


def _add_exploring(router: APIRouter, recommender: Recommender) -> None:
    catalogue = recommender.catalogue
    busiest = np.argsort(-recommender.checkins_by_poi[1:], kind="stable") + 1
    busiest = busiest[recommender.visibility.shown.numpy()[busiest]]
    latitude, longitude = catalogue.coordinates.numpy()[busiest].T

    @router.get("/model")
    def model() -> dict[str, Any]:
        """What the model was trained on, its categories, and some of its users."""
        return _facts(recommender) | {
            "default_task": recommender.default_task,
            "located": catalogue.located,
            "categories": list(catalogue.categories),
            "some_users": recommender.users[:_SAMPLE_USERS],
        }

    @router.get("/places")
    def places(box: Annotated[schemas.Box, Query()]) -> Response:
        """The POIs with the most check-ins in a box, of those that anybody may be shown."""
        outside = (latitude < box.south) | (latitude > box.north) | (longitude < box.west) | (longitude > box.east)
        pois = busiest[~outside][: box.limit]
        return JSONResponse({"places": records({"poi": catalogue.ids[pois]} | catalogue.columns(pois))})


def _facts(recommender: Recommender) -> dict[str, Any]:
    return {
        "model": recommender.name,
        "dataset": recommender.dataset,
        "summary": str(recommender),
        "simulated": recommender.simulated,
        "fit_on": recommender.fit_on,
        "trained_until": recommender.trained_until,
        "history_until": recommender.history_until,
        "users": len(recommender.users),
        "pois": len(recommender.catalogue) - 1,
    }
