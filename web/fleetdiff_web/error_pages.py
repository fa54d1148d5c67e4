"""Errors as pages, so that a browser never shows the API's JSON."""

import json
import logging
from http import HTTPStatus

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Scope

from fleetdiff.store.errors import DatabaseUnavailable
from fleetdiff.store.failures import is_bad_value, is_outage
from fleetdiff_web.formatting import sentence
from fleetdiff_web.visit import Visit, redirect

log = logging.getLogger(__name__)

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_ERROR_TITLES = {403: "Not allowed", 404: "Not found", 413: "Too large", 422: "That cannot be shown"}
PAGES_OF_FORMS: dict[object, str] = {}  # by the endpoint that takes the form


def failure_page(visit: Visit, error: Exception) -> Response:
    if isinstance(error, DatabaseUnavailable) or is_outage(error):
        response = error_page(visit, 503, "the service cannot reach its database, so nothing is known about the fleet")
        response.headers["Retry-After"] = "5"
        return response
    if is_bad_value(error):
        return error_page(visit, 422, "a number or a time in this request is out of range")
    log.error("page failed: %s", visit.request.url.path, exc_info=error)
    return error_page(visit, 500, "this page failed; the service's log has the details")


def wants_a_page(scope: Scope) -> bool:
    return not scope["path"].startswith("/api/") and "text/html" in Headers(scope=scope).get("accept", "")


def for_a_browser(scope: Scope, refusal: Response) -> Response:
    """What was refused before it reached a page, as a page. Any other caller gets the API's one line."""
    if not wants_a_page(scope):
        return refusal
    if refusal.status_code == 405 and (page := PAGES_OF_FORMS.get(scope.get("endpoint"))):
        # A refused form leaves its own address in the bar, from where it is reloaded or bookmarked.
        return redirect(Visit(Request(scope), page).here())
    why = json.loads(bytes(refusal.body))["detail"]
    if refusal.status_code == 405:
        why = "this address does not take that kind of request"
    elif refusal.status_code == 413:
        why = f"nothing was done, since {why.replace('the body', 'what you sent')}"
    response = error_page(Visit(Request({**scope, "query_string": b""}), "/"), refusal.status_code, why)
    response.headers.update(
        HEADERS | {name: refusal.headers[name] for name in ("Allow", "Retry-After") if name in refusal.headers}
    )
    return response


def error_page(visit: Visit, status: int, message: str) -> Response:
    response = visit.render(
        "error.html", title=_ERROR_TITLES.get(status, HTTPStatus(status).phrase), why=sentence(message)
    )
    response.status_code = status
    return response
