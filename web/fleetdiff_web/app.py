"""Adds the pages to the service."""

from typing import Any

from fastapi import FastAPI
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.staticfiles import StaticFiles
from starlette.types import Receive, Scope, Send

from fleetdiff.model.discovery import modules_in
from fleetdiff.model.errors import NotFound
from fleetdiff_web.error_pages import wants_a_page
from fleetdiff_web.pages import answer
from fleetdiff_web.rendering import STATIC
from fleetdiff_web.visit import Visit


class VersionedFiles(StaticFiles):
    def file_response(self, *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(*args, **kwargs)
        response.headers["Cache-Control"] = "public, max-age=31536000, immutable"
        response.headers["X-Content-Type-Options"] = "nosniff"
        return response


def install(app: FastAPI) -> None:
    """Add every page and the static files. A browser that asks for an unknown address gets a page, too."""
    for module in modules_in("fleetdiff_web.routes"):
        for route in module.pages.routes:
            # Route by route, so that check-ins do not pay for it.
            route.app = GZipMiddleware(route.app, compresslevel=3) if "GET" in route.methods else route.app
            app.router.routes.append(route)
    app.mount("/static", VersionedFiles(directory=STATIC))
    not_found = app.router.default

    async def unknown_address(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["method"] == "GET" and wants_a_page(scope):
            await (await answer(Visit(Request(scope, receive), "/"), _no_such_page, "read"))(scope, receive, send)
        else:
            await not_found(scope, receive, send)

    app.router.default = unknown_address


def _no_such_page(visit: Visit) -> Response:
    raise NotFound("there is no page at this address")
