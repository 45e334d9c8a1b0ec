"""POST /checkins, /places and /forget."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from fastapi import APIRouter
from fastapi.responses import JSONResponse, Response

from recbole_poi.core.errors import StoreUnavailable
from recbole_poi.server import schemas, write_schemas
from recbole_poi.server.batching import MOST_WAITING, Overloaded
from recbole_poi.server.guard import WRITES, refusal
from recbole_poi.serving.recommender import Recommender

_WRITE_SECONDS, _FORGET_SECONDS = 20, 600  # the second waits for a new index


def add_write_routes(router: APIRouter, recommender: Recommender, written: Callable[[], None]) -> None:
    """`written` is called after each write, and before its answer."""
    if (live := recommender.live) is None:

        async def read_only() -> Response:
            return refusal(405, "", "This server is read-only. Start it with --store to write.", {"allow": ""})

        for path in WRITES:
            router.add_api_route(path, read_only, methods=["POST"], include_in_schema=False)
        return

    # Writers take turns in the store anyway. Forgetting is slow, and mustn't hold up check-ins.
    writer = ThreadPoolExecutor(1, "writer")
    eraser = ThreadPoolExecutor(4, "eraser")
    waiting = 0

    async def write(pool: ThreadPoolExecutor, seconds: float, work: Callable[[Any], Any], given: Any) -> Response:
        nonlocal waiting
        if trouble := live.trouble:
            raise StoreUnavailable(trouble)
        if waiting >= MOST_WAITING:
            raise Overloaded
        waiting += 1
        try:
            async with asyncio.timeout(seconds):
                result = await asyncio.wrap_future(pool.submit(work, given))
        except TimeoutError:
            raise StoreUnavailable("The store didn't confirm the write in time. It is safe to send it again.") from None
        finally:
            waiting -= 1
        written()
        return JSONResponse(result)

    unavailable: Any = {503: {"model": schemas.Refusal}}

    @router.post("/checkins", responses=unavailable)
    async def add_checkins(request: write_schemas.NewCheckins) -> Response:
        """Stored whole and durably before the answer, or not at all. One that is sent twice counts once."""
        return await write(writer, _WRITE_SECONDS, recommender.add_checkins, request.checkins)

    @router.post("/places", responses=unavailable)
    async def add_or_change_places(request: write_schemas.PlaceChanges) -> Response:
        """A field that is left out keeps its value. A new place needs its coordinates."""
        return await write(writer, _WRITE_SECONDS, recommender.add_places, request.places)

    @router.post("/forget", responses=unavailable)
    async def forget(request: write_schemas.Person) -> Response:
        """Erase a person. `needs_refit` says that the served model was trained on them."""
        return await write(eraser, _FORGET_SECONDS, recommender.forget, request.user)
