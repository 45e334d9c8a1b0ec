"""Uvicorn waits for ever for a request that has begun. This drops a client that stalls."""

import asyncio
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

STALL_SECONDS = 10.0  # to send one request, or to take one answer
MAX_HEAD_BYTES = 2**16


class ImpatientProtocol(HttpToolsProtocol):
    _drop: asyncio.TimerHandle | None = None
    _head_bytes: int | None = 0  # None while a body is read

    def _wait_for_the_client(self, waiting: bool = True) -> None:
        if self._drop is not None:
            self._drop.cancel()
        self._drop = self.loop.call_later(STALL_SECONDS, self.transport.abort) if waiting else None

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._wait_for_the_client()

    def connection_lost(self, exc: Exception | None) -> None:
        self._wait_for_the_client(False)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        answered, in_head = self.cycle, self._head_bytes is not None
        super().data_received(data)
        if in_head and self._head_bytes is not None and self.cycle is answered and not self.transport.is_closing():
            self._head_bytes += len(data)
            if self._head_bytes > MAX_HEAD_BYTES:
                self.send_400_response(f"The URL and headers may take {MAX_HEAD_BYTES:,} bytes. Use POST.")

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        super().on_message_complete()
        self._head_bytes = 0
        self._wait_for_the_client(self.cycle.response_complete or self.flow.write_paused)

    def on_response_complete(self) -> None:
        self._wait_for_the_client()
        super().on_response_complete()

    def shutdown(self) -> None:
        """A request that hasn't all come isn't waited for."""
        self.transport.abort() if self._head_bytes is None else super().shutdown()
