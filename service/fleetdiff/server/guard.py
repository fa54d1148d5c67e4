"""The one middleware: every request is authenticated, bounded, answered without a traceback, logged and counted.

It is plain ASGI because it stands in the way of every check-in.
"""

import logging
import secrets
import time
from functools import cache
from urllib.parse import urlsplit

from prometheus_client import Counter
from starlette.concurrency import run_in_threadpool
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fleetdiff import __version__
from fleetdiff.api.auth import Authenticator, client_address, header
from fleetdiff.api.body import receive_body
from fleetdiff.api.errors import error_reply, reply_to
from fleetdiff.api.network import is_loopback, see_through_proxies
from fleetdiff.api.warnings import warning_headers
from fleetdiff.model.errors import Forbidden
from fleetdiff.server import screening
from fleetdiff.service.settings import Settings
from fleetdiff.store import failures
from fleetdiff_web.error_pages import for_a_browser

# These read their own bodies, under the snapshot's limits, and repair strange text rather than refuse a node.
SNAPSHOT_PATHS = ("/api/v1/snapshots", "/api/v1/checkins")
_ROUTINE_PATHS = (*SNAPSHOT_PATHS, "/healthz", "/readyz", "/metrics")
_REPLY_HEADERS = [(b"fleetdiff-version", __version__.encode()), (b"x-content-type-options", b"nosniff")]
_SMALL_BODY_BYTES = 8192

log = logging.getLogger("fleetdiff.request")
REQUESTS = Counter("fleetdiff_http_requests", "Requests that this process answered.", ["route", "status"])
SECONDS = Counter("fleetdiff_http_request_seconds", "Time that this process spent answering.", ["route"])


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings, auth: Authenticator) -> None:
        self._app = app
        self._settings = settings
        self._auth = auth

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started = time.perf_counter()
        status = 0

        async def reply(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                own = message.get("headers", [])
                names = {name for name, _ in own}
                message["headers"] = [*own, *(pair for pair in _REPLY_HEADERS if pair[0] not in names)]
                if scope["query_string"] or "warnings" in scope:
                    message["headers"] += warning_headers(scope)
            await send(message)

        try:
            await self._app(scope, await self._admit(scope, receive), reply)
        except Exception as error:
            if status:  # Too late for an error reply: breaking the connection is what tells the caller.
                raise
            if failures.is_outage(error):
                log.warning("the database cannot be reached: %s", failures.summary(error))
            response = reply_to(error)
            if response is None:
                error_id = secrets.token_hex(6)
                log.exception("%s %s failed", scope["method"], scope["path"], extra={"error_id": error_id})
                response = error_reply(500, f"an internal error; the service's log has it under {error_id}")
            await for_a_browser(scope, response)(scope, receive, reply)
        finally:
            _record(scope, status, time.perf_counter() - started)

    async def _admit(self, scope: Scope, receive: Receive) -> Receive:
        if self._settings.trusted_proxies:
            see_through_proxies(scope, self._settings.trusted_proxies)
        if self._settings.demo:
            _refuse_foreign_host(scope)
        screening.screen_address(scope)
        is_api = scope["path"].startswith("/api/")
        if is_api:
            await self._auth.bearer(scope)
        if scope["method"] in ("GET", "HEAD") or scope["path"] in SNAPSHOT_PATHS:
            return receive
        return await _screened_body(scope, receive, is_api)


async def _screened_body(scope: Scope, receive: Receive, is_api: bool) -> Receive:
    body = await receive_body(scope, receive, screening.MAX_BODY_BYTES)
    content_type = header(scope, b"content-type") or ""
    if len(body) > _SMALL_BODY_BYTES:
        await run_in_threadpool(screening.screen_body, body, content_type, is_api=is_api)
    elif body:
        screening.screen_body(body, content_type, is_api=is_api)
    replaced = {b"content-length": b"%d" % len(body), b"content-encoding": b"identity"}
    if is_api:  # The API takes nothing but JSON, and `curl --data` calls everything a form.
        replaced[b"content-type"] = b"application/json"
    scope["headers"] = [*(pair for pair in scope["headers"] if pair[0] not in replaced), *replaced.items()]
    unread: list[Message] = [{"type": "http.request", "body": body, "more_body": False}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


def _refuse_foreign_host(scope: Scope) -> None:
    """A site can point its own name at 127.0.0.1, and would then be let into pages that need no sign-in."""
    try:
        host = urlsplit(f"//{header(scope, b'host') or ''}").hostname or ""
    except ValueError:
        host = ""
    if not is_loopback(host):
        raise Forbidden("the demo answers only at localhost, 127.0.0.1 or [::1]")


@cache
def _counters(route: str, status: int) -> tuple[Counter, Counter]:
    return REQUESTS.labels(route, status), SECONDS.labels(route)


def _record(scope: Scope, status: int, seconds: float) -> None:
    requests, spent = _counters(getattr(scope.get("route"), "path", None) or "other", status)
    requests.inc()
    spent.inc(seconds)
    routine = status < 400 and (scope["path"] in _ROUTINE_PATHS or scope["path"].startswith("/static/"))
    level = logging.DEBUG if routine else logging.INFO
    if log.isEnabledFor(level):
        principal = scope.get("principal")
        fields = {
            "method": scope["method"],
            "path": scope["path"][:500],
            "status": status,
            "milliseconds": round(seconds * 1000, 1),
            "client": client_address(scope),
            "actor": principal.name if principal else None,
        }
        log.log(level, "%s %s %d", fields["method"], fields["path"], status, extra=fields)
