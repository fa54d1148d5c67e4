"""The application: the API, the pages and the background jobs, behind the guard."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

import fleetdiff_web.app
from fleetdiff import __version__
from fleetdiff.api.auth import Authenticator
from fleetdiff.api.errors import reply_to
from fleetdiff.api.routes import routers
from fleetdiff.server import direct, jobs, openapi
from fleetdiff.server.guard import Guard
from fleetdiff.service.context import Context
from fleetdiff_web.error_pages import for_a_browser


class _Application(FastAPI):
    direct_way: Guard

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if direct.takes(scope):
            scope["app"] = self
            await self.direct_way(scope, receive, send)
        else:
            await super().__call__(scope, receive, send)

    def openapi(self) -> dict[str, Any]:
        return openapi.document(self)


def create_app(context: Context) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with jobs.running(context) if context.settings.jobs else nullcontext():
            yield
        for worker in filter(None, (context.worker, context.intake_worker)):
            worker.close()

    app = _Application(
        title="fleetdiff",
        version=__version__,
        description=openapi.DESCRIPTION,
        lifespan=lifespan,
        docs_url=None,  # FastAPI's own viewers load scripts from other hosts.
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.context = context
    app.state.auth = Authenticator(context)
    app.add_exception_handler(RequestValidationError, _one_line)
    app.add_exception_handler(HTTPException, _one_line)
    for router in routers():
        app.include_router(router)
    fleetdiff_web.app.install(app)
    app.add_middleware(Guard, settings=context.settings, auth=app.state.auth)
    app.direct_way = Guard(direct.answer, context.settings, app.state.auth)
    return app


async def _one_line(request: Request, error: Exception) -> Response:
    response = reply_to(error)
    if response is None:
        raise error
    return for_a_browser(request.scope, response)
