"""The ASGI application: admit a request, decode it, call its route, and encode the reply.

It has no framework under it, since a framework's work on a request would exceed a query's.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from time import perf_counter
from typing import Any

import msgspec

from stormrec.errors import InputError
from stormrec.service.breaker import OUTAGES
from stormrec.service.decoding import from_json, from_query
from stormrec.service.guard import Guard
from stormrec.service.pages import JSON, load_pages
from stormrec.service.refusal import Headers, Refusal, unavailable
from stormrec.service.replies import Error, Page, Receipt
from stormrec.service.routes import ROUTES
from stormrec.service.routing import Route
from stormrec.service.state import Service
from stormrec.service.uploads import Receive, Uploads

Scope = dict[str, Any]
Send = Callable[[dict[str, Any]], Awaitable[None]]

_LONGEST_TURN = 1.0  # seconds that a read may wait behind others
_ALWAYS: Headers = ((b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff"))
_POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    b"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    b"require-trusted-types-for 'script'"
)

_encode = msgspec.json.Encoder().encode
_log = logging.getLogger(__name__)


class App:
    def __init__(self, service: Service, guard: Guard) -> None:
        self._service, self._guard = service, guard
        self._routes = {(route.method, route.path): route for route in ROUTES}
        self._pages, self._uploads = load_pages(), Uploads()
        self._turn_began: float | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start, path = perf_counter(), scope["path"]
        method = "GET" if scope["method"] == "HEAD" else scope["method"]
        route, headers = self._routes.get((method, path)), dict(scope["headers"])
        extra: Headers = ()
        try:
            self._guard.admit(headers, route.role if route else None)
            if route:
                reply = await self._answer(route, scope, headers, receive)
            else:
                reply, extra = self._page(method, path), ((b"content-security-policy", _POLICY),)
            status = 400 if type(reply) is Receipt and reply.error else 200
        except Exception as error:
            refusal = _as_refusal(error, path)
            status, extra, reply = refusal.status, refusal.headers, Error(_printable(refusal))
        media_type, body = reply if type(reply) is Page else (JSON, _encode(reply))
        about = (b"content-type", media_type), (b"content-length", b"%d" % len(body))
        self._service.tally.answered(path if route else "other", status, perf_counter() - start)
        await send(
            {"type": "http.response.start", "status": status, "headers": about + _ALWAYS + extra}
        )
        await send({"type": "http.response.body", "body": body})

    async def _answer(
        self, route: Route, scope: Scope, headers: Mapping[bytes, bytes], receive: Receive
    ) -> Any:
        given: tuple[Any, ...] = ()
        if route.method == "POST":
            body = await self._uploads.read(headers, receive)
            given = (body if route.gives is Receipt else from_json(body, route.takes),)
        elif route.takes:
            given = (from_query(scope["query_string"], route.takes),)
        if not route.reads:
            return await route.handler(self._service, *given)
        self._service.reads.check()
        self._shed_load()
        try:
            return route.handler(self._service, *given)
        except OUTAGES as error:
            raise self._service.reads.trip(error) from None

    def _shed_load(self) -> None:
        """Requests that came together run in one turn of the loop, whose age is their wait."""
        if self._turn_began is None:
            self._turn_began = perf_counter()
            asyncio.get_running_loop().call_soon(self._end_turn)
        elif perf_counter() > self._turn_began + _LONGEST_TURN:
            raise unavailable("The service is overloaded. Ask less, or give it more --workers.")

    def _end_turn(self) -> None:
        self._turn_began = None

    def _page(self, method: str, path: str) -> Page:
        if path in self._pages and method == "GET":
            return self._pages[path]
        methods = ["GET"] if path in self._pages else [m for m, p in self._routes if p == path]
        if allowed := ", ".join(methods):
            raise Refusal(405, f"{path} takes {allowed}.", ((b"allow", allowed.encode()),))
        raise Refusal(404, "There is no such route. /docs lists them.")


def _as_refusal(error: Exception, path: str) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, InputError):
        return Refusal(400, str(error))
    _log.error("A request for %s met a bug.", path, exc_info=error)
    return Refusal(500, "The service met a bug. Its log has the details.")


def _printable(refusal: Refusal) -> str:
    return str(refusal).encode(errors="replace").decode()
