"""Running the HTTP app: where it listens, and on what terms."""

import logging
import os
import re
import secrets
import socket
from importlib.util import find_spec
from tempfile import TemporaryDirectory
from typing import Any

from recbole_poi.core.errors import UserError
from recbole_poi.server.accounts import can_tell_accounts
from recbole_poi.server.shared import Shared
from recbole_poi.server.tiles import read_tiles
from recbole_poi.server.worker import Worker

log = logging.getLogger(__name__)

TOKEN_VARIABLE = "RECBOLE_POI_TOKEN"
_NEEDED = ("fastapi", "fastapi_offline", "uvicorn", "httptools", "prometheus_client", "xstatic")
_MOST_WORKERS = 256
_SHORT_TOKEN = 16
_MAKE_A_TOKEN = "python -c 'import secrets; print(secrets.token_urlsafe())'"
_MADE_A_TOKEN = (
    "This system doesn't tell which account a connection comes from, so clients need a token. "
    "Until the server stops, it is %s (send `Authorization: Bearer TOKEN`). To choose your own, set %s."
)


def serve(
    folder: str | None,
    host: str,
    port: int,
    token: str | None = None,
    create: bool = False,
    workers: int = 1,
    tiles: str | None = None,
    tiles_credit: str | None = None,
    **loading: Any,
) -> None:
    """Until interrupted. Whatever can be refused is refused before the model is loaded with `loading`."""
    if missing := [name for name in _NEEDED if find_spec(name) is None]:
        raise UserError(f"Serving needs {', '.join(missing)}. In the project's folder, run: pip install '.[serve]'")
    if not 1 <= workers <= _MOST_WORKERS:
        raise UserError(f"--workers={workers} is outside 1..{_MOST_WORKERS}.")
    if create and loading.get("store") is None:
        raise UserError("--create makes a store, so it needs --store.")
    street_map = read_tiles(tiles, tiles_credit)
    token = token or os.environ.get(TOKEN_VARIABLE) or None
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # before numpy or torch loads: one query is too little to share out
    shared = Shared() if workers > 1 else None
    with _bound(host, port, token) as listener:
        import uvicorn

        from recbole_poi.server.connections import AccountProtocol, TimeoutProtocol
        from recbole_poi.store.database import Database

        if loading.get("store") is not None:
            Database(loading["store"], create).close()  # made or migrated once, and not by every worker at once
        if token is None and not can_tell_accounts(listener):
            token = secrets.token_urlsafe()
            log.warning(_MADE_A_TOKEN, token, TOKEN_VARIABLE)
        config = uvicorn.Config(
            Worker(folder, token, street_map, loading, shared),
            factory=True,
            workers=workers,
            http=TimeoutProtocol if token else AccountProtocol,
            ws="none",
            access_log=False,  # it would hold the query string, and with it ids and coordinates
            log_config=None,  # its lines go to our log
            log_level="warning",
            server_header=False,
            timeout_graceful_shutdown=2,
            timeout_worker_healthcheck=10,
        )
        if shared:
            _run_several(config, listener, shared)
        else:
            _run_one(config, listener)


def _run_one(config: Any, listener: socket.socket) -> None:
    from uvicorn import Server

    class Announced(Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            _announce(listener)

    Announced(config).run([listener])


def _run_several(config: Any, listener: socket.socket, shared: Shared) -> None:
    from uvicorn.config import STARTUP_FAILURE
    from uvicorn.supervisors import Multiprocess

    class Announced(Multiprocess):
        def keep_subprocess_alive(self) -> None:
            super().keep_subprocess_alive()
            is_starting = not (shared.has_started.value or self.should_exit.is_set())
            if is_starting and all(each.is_ready() for each in self.processes):
                shared.has_started.value = True
                _announce(listener)

    with TemporaryDirectory(prefix="recbole-poi-metrics-") as counts:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = counts
        (supervisor := Announced(config, [listener])).run()
    if any(each.exitcode == STARTUP_FAILURE for each in supervisor.processes):
        raise UserError("A worker could not start, for the reason above.")


def _announce(listener: socket.socket) -> None:
    address, port = listener.getsockname()[:2]
    log.info("Serving on http://%s:%d/ (API docs at /docs)", f"[{address}]" if ":" in address else address, port)


def _bound(host: str, port: int, token: str | None) -> socket.socket:
    from recbole_poi.server.guard import is_loopback

    if token is None and not is_loopback(host):
        raise UserError(
            f"--host={host} is open to other machines, and recommendations reveal where a person goes. "
            f"Set {TOKEN_VARIABLE}, or --token, to a secret such as the output of: {_MAKE_A_TOKEN}"
        )
    if token is not None and not re.fullmatch(r"[!-~]+", token):
        raise UserError("The token goes into an HTTP header, so it must be ASCII, without spaces.")
    if token is not None and len(token) < _SHORT_TOKEN:
        log.warning("The token is short enough to guess. Make a better one with: %s", _MAKE_A_TOKEN)
    if not 0 <= port < 2**16:
        raise UserError(f"--port={port} is outside 0..65535.")
    # Naming the protocol lets asyncio switch off Nagle's algorithm, which would hold each answer for 40 ms.
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        if os.name == "posix":
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise UserError(f"Can't listen on {host}:{port}: {error.strerror}. Choose another --host or --port.") from error
    return listener
