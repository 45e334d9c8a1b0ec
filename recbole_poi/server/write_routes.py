"""The routes that need a store: its writes, and /export."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from typing import Any

from fastapi import APIRouter
from fastapi.responses import JSONResponse, Response

from recbole_poi.core.errors import StoreUnavailable
from recbole_poi.server import schemas, write_schemas
from recbole_poi.server.batching import MOST_WAITING, Overloaded
from recbole_poi.server.guard import WRITES, refusal
from recbole_poi.serving.recommender import Recommender

_WRITE_SECONDS, _FORGET_SECONDS = 20, 600  # the second waits for a new index
_AT_ONCE = nullcontext()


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
    exporter = ThreadPoolExecutor(1, "exporter")
    # Nor must a job that loads a catalogue: of its writes only one at a time joins the writer's queue.
    places_turn = asyncio.Lock()
    waiting = 0

    async def write(
        pool: ThreadPoolExecutor, seconds: float, work: Callable[..., Any], *given: Any, turn: Any = _AT_ONCE
    ) -> Response:
        nonlocal waiting
        if trouble := live.trouble:
            raise StoreUnavailable(trouble)
        if waiting >= MOST_WAITING:
            raise Overloaded
        waiting += 1
        try:
            async with asyncio.timeout(seconds), turn:
                result = await asyncio.wrap_future(pool.submit(work, *given))
        except TimeoutError:
            raise StoreUnavailable("The store didn't answer in time. It is safe to send it again.") from None
        finally:
            waiting -= 1
        if pool is not exporter:
            written()
        return JSONResponse(result)

    unavailable: Any = {503: {"model": schemas.Refusal}}

    @router.post("/checkins", responses=unavailable)
    async def add_checkins(request: write_schemas.NewCheckins) -> Response:
        """Stored whole and durably before the answer, or not at all. One that is sent twice counts once."""
        return await write(writer, _WRITE_SECONDS, recommender.add_checkins, request.checkins)

    @router.post("/checkins/delete", responses=unavailable)
    async def delete_checkins(request: write_schemas.NewCheckins) -> Response:
        """Remove check-ins, given as they were sent. No import brings them back."""
        return await write(writer, _WRITE_SECONDS, recommender.delete_checkins, request.checkins)

    @router.post("/places", responses=unavailable)
    async def add_or_change_places(request: write_schemas.PlaceChanges) -> Response:
        """A field that is left out keeps its value. A new place needs its coordinates."""
        return await write(writer, _WRITE_SECONDS, recommender.add_places, request.places, turn=places_turn)

    @router.post("/feedback", responses=unavailable)
    async def add_feedback(request: write_schemas.FeedbackBatch) -> Response:
        """A user's latest `dislike`, `save` or `clear` of a place stands. `seen` says that they were shown it."""
        return await write(writer, _WRITE_SECONDS, recommender.add_feedback, request.feedback)

    @router.post("/friends", responses=unavailable)
    async def set_friends(request: write_schemas.Friends) -> Response:
        """Replace a user's friends."""
        return await write(writer, _WRITE_SECONDS, recommender.set_friends, request.user, request.friends)

    @router.post("/merge", responses=unavailable)
    async def merge(request: write_schemas.Merge) -> Response:
        """One user or place takes over another's rows, and whatever comes under the old id later. It lasts."""
        turn = _AT_ONCE if request.poi is None else places_turn
        return await write(writer, _WRITE_SECONDS, lambda: recommender.merge(**request.model_dump()), turn=turn)

    @router.post("/export", responses=unavailable)
    async def export(request: write_schemas.Person) -> Response:
        """All that the store holds of a person. `checkins`, `feedback` and `friends` can be sent back as they are."""
        return await write(exporter, _WRITE_SECONDS, recommender.export, request.user)

    @router.post("/forget", responses=unavailable)
    async def forget(request: write_schemas.Person) -> Response:
        """Erase a person. `needs_refit` says that the served model was trained on them."""
        return await write(eraser, _FORGET_SECONDS, recommender.forget, request.user)
