"""What every page goes through: sign-in, scope, CSRF, errors as HTML, and the security headers."""

import logging
from collections.abc import Callable
from http import HTTPStatus
from typing import Literal, TypeVar

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from fleetdiff.api import sessions
from fleetdiff.model.errors import RateLimited, ServiceError, Unauthorized
from fleetdiff.store.errors import DatabaseUnavailable
from fleetdiff.store.failures import is_bad_value, is_outage
from fleetdiff_web.formatting import sentence
from fleetdiff_web.rendering import url
from fleetdiff_web.visit import Visit, Visitor, redirect

log = logging.getLogger(__name__)

Handler = Callable[[Visit], Response]
Added = TypeVar("Added", bound=Handler)
Needs = Literal["read", "deploy", "admin"] | None

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Pages:
    """The routes of one file."""

    def __init__(self) -> None:
        self.routes: list[Route] = []
        self._paths: dict[Handler | None, str] = {}

    def get(self, path: str, needs: Needs = "read") -> Callable[[Added], Added]:
        return self._adder("GET", path, needs, None)

    def post(self, path: str, needs: Needs = "admin", *, again: Handler | None = None) -> Callable[[Added], Added]:
        """`again` draws the form's page once more, with what was typed and why it was refused."""
        return self._adder("POST", path, needs, again)

    def _adder(self, method: str, path: str, needs: Needs, again: Handler | None) -> Callable[[Added], Added]:
        def add(handler: Added) -> Added:
            async def endpoint(request: Request) -> Response:
                return await answer(Visit(request, self._paths.get(again, path)), handler, needs, again)

            self._paths[handler] = path
            self.routes.append(Route(path, endpoint, methods=[method], include_in_schema=False))
            return handler

        return add


async def answer(visit: Visit, handler: Handler, needs: Needs, again: Handler | None = None) -> Response:
    try:
        response = await _admit(visit, needs) or await run_in_threadpool(_handle, visit, handler, again)
    except ServiceError as error:
        response = error_page(visit, error.status, str(error))
        if isinstance(error, RateLimited):
            response.headers["Retry-After"] = str(error.retry_after)
    except HTTPException as error:
        response = error_page(visit, error.status_code, error.detail)
    except Exception as error:
        response = _failure_page(visit, error)
    if "location" in response.headers:
        response.headers["location"] = visit.view.carried_to(response.headers["location"])
    response.headers.update(HEADERS)
    return response


def _failure_page(visit: Visit, error: Exception) -> Response:
    if isinstance(error, DatabaseUnavailable) or is_outage(error):
        response = error_page(visit, 503, "the service cannot reach its database, so nothing is known about the fleet")
        response.headers["Retry-After"] = "5"
        return response
    if is_bad_value(error):
        return error_page(visit, 422, "a number or a time in this request is out of range")
    log.error("page failed: %s", visit.request.url.path, exc_info=error)
    return error_page(visit, 500, "this page failed; the service's log has the details")


async def _admit(visit: Visit, needs: Needs) -> Response | None:
    """Fills in the visitor and their form, or sends them to sign in."""
    request = visit.request
    posted = request.method == "POST"
    principal = await sessions.identify(request) if needs else None
    if needs and principal is None:
        if "authorization" in request.headers and "text/html" not in request.headers.get("accept", ""):
            raise Unauthorized("the token is not valid; it may have expired or been revoked")
        return redirect(url("/sign-in", next=None if posted or visit.here() == "/" else visit.here()))
    if principal and needs:
        principal.require("read")
        visit.visitor = Visitor.of(principal)
        principal.require(needs)
    if posted:
        await _read_form(visit)
        if principal:
            sessions.check_csrf(principal, visit.form.get("csrf"))
    return None


async def _read_form(visit: Visit) -> None:
    async with visit.request.form(max_files=2, max_fields=100) as form:
        for name, value in form.multi_items():
            if isinstance(value, str):
                if value.strip():
                    visit.form[name] = value.replace("\r\n", "\n").replace("\0", "\u2400")
            elif value.filename:
                visit.uploads[name] = (value.filename, await value.read())


def _handle(visit: Visit, handler: Handler, again: Handler | None) -> Response:
    visit.read_view()
    try:
        return handler(visit)
    except ServiceError as error:
        if again is None:
            raise
        visit.refuse(error)
        return again(visit)


def error_page(visit: Visit, status: int, message: str) -> Response:
    titles = {403: "Not allowed", 404: "Not found", 422: "That cannot be shown"}
    response = visit.render("error.html", title=titles.get(status, HTTPStatus(status).phrase), why=sentence(message))
    response.status_code = status
    return response
