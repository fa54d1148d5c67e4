"""What every page goes through: sign-in, scope, CSRF, refusals, and the security headers."""

from collections.abc import Callable
from typing import Literal, TypeVar
from urllib.parse import quote

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from fleetdiff.api import sessions
from fleetdiff.api.auth import Principal
from fleetdiff.model.errors import Forbidden, RateLimited, ServiceError, Unauthorized
from fleetdiff_web import once
from fleetdiff_web.error_pages import HEADERS, PAGES_OF_FORMS, error_page, failure_page, wants_a_page
from fleetdiff_web.rendering import url
from fleetdiff_web.visit import Visit, Visitor, redirect

Handler = Callable[[Visit], Response]
Added = TypeVar("Added", bound=Handler)
Needs = Literal["read", "deploy", "admin"] | None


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
            if method == "POST":
                PAGES_OF_FORMS[endpoint] = self._paths.get(again, "/")
            self.routes.append(Route(path, endpoint, methods=[method], include_in_schema=False))
            return handler

        return add


async def answer(visit: Visit, handler: Handler, needs: Needs, again: Handler | None = None) -> Response:
    try:
        response = await _admit(visit, needs, again) or await run_in_threadpool(_handle, visit, handler, needs, again)
    except ServiceError as error:
        response = error_page(visit, error.status, str(error))
        if isinstance(error, RateLimited):
            response.headers["Retry-After"] = str(error.retry_after)
    except HTTPException as error:
        response = error_page(visit, error.status_code, error.detail)
    except Exception as error:
        response = failure_page(visit, error)
    if "location" in response.headers:
        response.headers["location"] = visit.view.carried_to(response.headers["location"])
    response.headers.update(HEADERS)
    return response


async def _admit(visit: Visit, needs: Needs, again: Handler | None) -> Response | None:
    """Fills in the visitor and their form, or sends them to sign in."""
    request = visit.request
    posted = request.method == "POST"
    principal = await sessions.identify(request) if needs else None
    if needs and principal is None:
        if "authorization" in request.headers and "text/html" not in request.headers.get("accept", ""):
            raise Unauthorized("the token is not valid; it may have expired or been revoked")
        if posted and again and wants_a_page(request.scope):
            # With 307 the browser sends the form along, and the sign-in page hands it back.
            return RedirectResponse(url("/sign-in", resume=url(quote(request.url.path), **visit.parameters()), ended=1))
        return redirect(url("/sign-in", next=None if posted or visit.here() == "/" else visit.here()))
    if principal and needs:
        principal.require("read")
        visit.visitor = Visitor.of(principal)
        principal.require(needs)
    if posted:
        await _read_form(visit)
        if principal and (refusal := _unproven(visit, principal)):
            if again is None:
                raise refusal
            visit.refuse(refusal)
    return None


def _unproven(visit: Visit, principal: Principal) -> Forbidden | None:
    """A form that came through the sign-in page may be another site's, so the visitor sees it before it is sent."""
    if visit.form.pop("token", None):
        return Forbidden("you had been signed out, so nothing was done yet; check the form, and send it again")
    try:
        sessions.check_csrf(principal, visit.form.get("csrf"))
    except Forbidden as error:
        return error
    return None


async def _read_form(visit: Visit) -> None:
    async with visit.request.form(max_files=2, max_fields=100) as form:
        for name, value in form.multi_items():
            if isinstance(value, str):
                if value.strip():
                    visit.form[name] = value.replace("\r\n", "\n").replace("\0", "\u2400")
            elif value.filename:
                visit.uploads[name] = (value.filename, await value.read())


def _handle(visit: Visit, handler: Handler, needs: Needs, again: Handler | None) -> Response:
    visit.read_view()
    if again is None:
        return handler(visit)
    if not visit.problem:
        try:
            if response := once.carried_out(visit, handler) if needs in ("admin", "deploy") else handler(visit):
                return response
            visit.form.clear()
            visit.warn("That form had been sent already. It was carried out once, and not again.")
        except ServiceError as error:
            visit.refuse(error)
    return again(visit)
