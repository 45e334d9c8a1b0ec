"""What stands before the HTTP app: who may ask, how much they may send, and a log that names nobody."""

import hmac
import ipaddress
import logging
import re
import time
from collections.abc import Callable
from functools import lru_cache

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from recbole_poi.core.errors import where_it_failed

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 2 * 1024**2
OTHER_ACCOUNT = "other_account"  # in the state of a connection
_PUBLIC = ("/", "/health", "/docs", "/openapi.json")
# Those that need a store, and that no web page may send. /export only reads, but reads all of a person.
WRITES = ("/checkins", "/checkins/delete", "/places", "/feedback", "/friends", "/merge", "/export", "/forget")
_PRIVATE = ("/recommend", "/similar", "/model", "/history", "/metrics", *WRITES)
_ASSETS = "/static/"
_HOST = re.compile(r"\[(?P<v6>[^\]]+)\](?::\d+)?|(?P<name>[^:]+)(?::\d+)?")
_POLICY = "default-src 'self'; img-src 'self' data:{}; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
# Swagger UI starts from an inline script.
_DOCS_POLICY = f"{_POLICY}; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'"


Observe = Callable[[str, str, int, float], None]
"""Is told each request's method, path, status and seconds."""


def _safety_headers(policy: str, caching: str = "no-store") -> list[tuple[bytes, bytes]]:
    headers = {
        "content-security-policy": policy,
        "x-content-type-options": "nosniff",
        "referrer-policy": "no-referrer",
        "cache-control": caching,
    }
    return Headers(headers).raw


_USUAL_HEADERS = _safety_headers(_POLICY.format(""))
_ASSET_HEADERS = _safety_headers(_POLICY.format(""), "no-cache")


@lru_cache(2**6)
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def refusal(status: int, field: str, detail: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"field": field, "detail": detail}, status, headers)


class Guard:
    def __init__(self, app: ASGIApp, token: str | None, observe: Observe, images_from: str | None) -> None:
        self.app, self.token, self._observe = app, token, observe
        self._headers = {
            "/docs": _safety_headers(_DOCS_POLICY.format("")),
            "/": _safety_headers(_POLICY.format(f" {images_from}" if images_from else "")),
        }

    def _headers_for(self, path: str) -> list[tuple[bytes, bytes]]:
        return self._headers.get(path) or (_ASSET_HEADERS if path.startswith(_ASSETS) else _USUAL_HEADERS)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        started = time.perf_counter()
        status = 0
        path = scope["path"].removeprefix(scope.get("root_path", ""))

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *self._headers_for(path)]
            await send(message)

        try:
            await self._answer(scope, path, receive, send_with_headers)
        except Exception as error:
            log.error("%s", where_it_failed(error))
            if not status:
                await refusal(500, "", "The server failed; its log says where.")(scope, receive, send_with_headers)
        # Any other path, and any other method, is the client's own text.
        shown = path if path in _PUBLIC + _PRIVATE else "-"
        method = scope["method"] if scope["method"] in ("GET", "POST") else "-"
        self._observe(method, shown, status, seconds := time.perf_counter() - started)
        log.info("%s %s %d %.1f ms", method, shown, status, 1000 * seconds)

    async def _answer(self, scope: Scope, path: str, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        is_another_account = OTHER_ACCOUNT in scope.get("state", ())
        scope["authorized"] = not is_another_account if self.token is None else self._has_token(headers)
        if self.token is None and not _is_local(scope, headers):
            detail = "Without a token this server answers only to localhost. Start it with one to use another name."
            await refusal(403, "Host", detail)(scope, receive, send)
        elif is_another_account and path != "/health":
            detail = "Without a token this server answers only the account that runs it. Start it with one for others."
            await refusal(403, "Authorization", detail)(scope, receive, send)
        elif not (scope["authorized"] or path in _PUBLIC or path.startswith(_ASSETS)):
            detail = "Send the server's token in the header `Authorization: Bearer TOKEN`."
            await refusal(401, "Authorization", detail, {"www-authenticate": "Bearer"})(scope, receive, send)
        elif scope["method"] == "POST" and path.rstrip("/") in WRITES and (refused := _from_a_web_page(headers)):
            await refused(scope, receive, send)
        elif (body := await _read_body(headers, receive)) is None:
            await refusal(413, "body", f"body: at most {MAX_BODY_BYTES:,} bytes.")(scope, receive, send)
        else:
            unread = [{"type": "http.request", "body": body}]

            async def replay() -> Message:
                return unread.pop() if unread else await receive()

            await self.app(scope, replay, send)

    def _has_token(self, headers: Headers) -> bool:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode(), str(self.token).encode())


def _is_local(scope: Scope, headers: Headers) -> bool:
    """A web page can point its own name at 127.0.0.1 (DNS rebinding), but its requests still carry that name."""
    named = _HOST.fullmatch(headers.get("host", ""))
    address, port = scope.get("server") or ("", None)  # a Unix socket has no port
    return bool(named and is_loopback(named["v6"] or named["name"]) and (port is None or is_loopback(address)))


def _from_a_web_page(headers: Headers) -> JSONResponse | None:
    """Any page can make a browser post a form or plain text to loopback. For JSON the browser asks first, in vain."""
    # Behind a proxy, Host may not be the name that our own page was loaded by.
    own = headers.get("origin", "").partition("://")[2] == headers.get("host")
    if "origin" in headers and not (own or headers.get("sec-fetch-site") == "same-origin"):
        return refusal(403, "Origin", "A page from another origin may not write here.")
    if headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        return refusal(415, "Content-Type", "A write needs the header `Content-Type: application/json`.")
    return None


async def _read_body(headers: Headers, receive: Receive) -> bytes | None:
    """None as soon as it is known to be too long, which a chunked body doesn't announce."""
    if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
        return None
    body = bytearray()
    while len(body) <= MAX_BODY_BYTES:
        message = await receive()
        body += message.get("body", b"")
        if not message.get("more_body"):
            break
    return bytes(body) if len(body) <= MAX_BODY_BYTES else None
