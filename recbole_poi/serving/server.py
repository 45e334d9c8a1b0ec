"""Running the HTTP app: where it listens, and on what terms."""

import gc
import logging
import os
import re
import socket
from importlib.util import find_spec
from typing import Any

from recbole_poi.errors import UserError

log = logging.getLogger(__name__)

TOKEN_VARIABLE = "RECBOLE_POI_TOKEN"
_SHORT_TOKEN = 16
_MAKE_A_TOKEN = "python -c 'import secrets; print(secrets.token_urlsafe())'"


def serve(folder: str, host: str, port: int, token: str | None = None, **loading: Any) -> None:
    """Until interrupted. Whatever can be refused is refused before the model is loaded with `loading`."""
    if missing := [name for name in ("fastapi", "fastapi_offline", "uvicorn") if find_spec(name) is None]:
        raise UserError(f"Serving needs {', '.join(missing)}. In the project's folder, run: pip install '.[serve]'")
    token = token or os.environ.get(TOKEN_VARIABLE) or None
    with _bound(host, port, token) as listener:
        import torch
        import uvicorn

        from recbole_poi.serving.app import create_app
        from recbole_poi.serving.recommender import load

        if "OMP_NUM_THREADS" not in os.environ:
            torch.set_num_threads(1)  # one query is too little work to share out
        app = create_app(load(folder, **loading), token)
        gc.freeze()  # or a request now and then would wait for a sweep through all of torch's objects
        # Uvicorn's access log would hold the query string, and with it ids and coordinates.
        config = uvicorn.Config(app, access_log=False, log_level="warning", server_header=False, ws="none")
        listener.listen(config.backlog)
        address, port = listener.getsockname()[:2]
        log.info("Serving on http://%s:%d/ (API docs at /docs)", f"[{address}]" if ":" in address else address, port)
        uvicorn.Server(config).run([listener])


def _bound(host: str, port: int, token: str | None) -> socket.socket:
    from recbole_poi.serving.guard import is_loopback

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
