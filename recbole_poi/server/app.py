"""The HTTP interface of one recommender."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, Response
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST
from xstatic.pkg import leaflet

from recbole_poi.core.errors import BadRequest, StoreUnavailable
from recbole_poi.core.fields import bad_request
from recbole_poi.core.version import __version__
from recbole_poi.server import schemas
from recbole_poi.server.batching import MOST_WAITING, Batcher, Overloaded, Workers
from recbole_poi.server.guard import Guard, refusal
from recbole_poi.server.list_routes import add_list_routes
from recbole_poi.server.metrics import Metrics
from recbole_poi.server.page_routes import add_page_routes, facts
from recbole_poi.server.shared import Shared
from recbole_poi.server.swapping import ModelWatch
from recbole_poi.server.tiles import Tiles
from recbole_poi.server.write_routes import add_write_routes
from recbole_poi.serving.answer import warm_up
from recbole_poi.serving.recommender import Recommender

_STATIC = Path(__file__).parent / "static"
_RETRY = {"retry-after": "1"}


def create_app(
    recommender: Recommender,
    token: str | None = None,
    tiles: Tiles | None = None,
    watch: ModelWatch | None = None,
    shared: Shared | None = None,
    stopped: Callable[[], Any] | None = None,
) -> FastAPI:
    """Without a token it answers only on loopback; with one, only to those who send it."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        yield
        if stopped:
            stopped()

    app = FastAPIOffline(
        title="recbole-poi",
        version=__version__,
        redoc_url=None,
        static_url="/static/docs",
        swagger_ui_parameters={"validatorUrl": None},
        lifespan=lifespan,
    )
    warm_up(recommender.index)
    workers = Workers(recommender, shared)
    metrics = Metrics(recommender)
    if recommender.live:
        recommender.live.probe()
    if watch:
        watch.start(recommender, lambda result: metrics.swaps.labels(result).inc())
    # The guard checks the token; this gives the docs a field for it.
    secured = [Depends(HTTPBearer(auto_error=False))] if token else []
    private = APIRouter(dependencies=secured, responses={422: {"model": schemas.Refusal}})
    add_list_routes(app, private, Batcher(workers, metrics.count_list))
    add_write_routes(private, recommender, workers.written)
    add_page_routes(private, recommender, workers.current_index, tiles)

    @private.get("/metrics")
    def prometheus() -> Response:
        return Response(metrics.text(), media_type=CONTENT_TYPE_LATEST)

    app.include_router(private)

    @app.get("/health")
    async def health(request: Request) -> dict[str, Any]:
        """`degraded` while the store is away or refuses writes. Open to all, but tells more to those with access."""
        status = {"status": "ok"}
        trouble = None
        if live := recommender.live:
            away, unwritable = live.trouble, live.write_trouble
            trouble = away or unwritable
            store = "unavailable" if away else "unwritable" if unwritable else "ok"
            status = {"status": "degraded" if trouble else "ok", "store": store}
        more = {"store_error": trouble, "refused_model": watch and watch.refusal}
        more = {"version": __version__} | facts(recommender) | {name: words for name, words in more.items() if words}
        return status | (more if request.scope["authorized"] else {})

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(_STATIC / "index.html")

    _add_refusals(app)
    app.mount("/static/leaflet", StaticFiles(directory=leaflet.BASE_DIR))
    app.mount("/static", StaticFiles(directory=_STATIC))
    app.add_middleware(Guard, token=token or None, observe=metrics.observe, images_from=tiles and tiles.origin)
    return app


def _add_refusals(app: FastAPI) -> None:
    @app.exception_handler(BadRequest)
    async def mistaken(request: Request, error: BadRequest) -> Response:
        return refusal(422, error.field, str(error))

    @app.exception_handler(400)  # FastAPI's own verdict on a body that it can't decode
    async def unreadable(request: Request, error: Exception) -> Response:
        return await mistaken(request, BadRequest("body", "send a JSON object, as application/json in UTF-8."))

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        if first["type"] == "json_invalid" or tuple(first["loc"]) == ("body",):
            return await unreadable(request, error)
        return await mistaken(request, bad_request({**first, "loc": first["loc"][1:]}))

    @app.exception_handler(StoreUnavailable)
    async def unavailable(request: Request, error: StoreUnavailable) -> Response:
        return refusal(503, "", str(error), _RETRY)

    @app.exception_handler(Overloaded)
    async def overloaded(request: Request, error: Overloaded) -> Response:
        return refusal(503, "", f"{MOST_WAITING:,} requests are waiting already. Try again, or add --workers.", _RETRY)
