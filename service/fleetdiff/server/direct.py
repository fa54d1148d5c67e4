"""Calls the routes for snapshots and check-ins without FastAPI's layers, which cost more than storing a check-in."""

from fastapi.routing import APIRoute
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from fleetdiff.api.routes.snapshots import router
from fleetdiff.server.guard import SNAPSHOT_PATHS

_ROUTES = {route.path: route for route in router.routes if isinstance(route, APIRoute) and route.path in SNAPSHOT_PATHS}


def takes(scope: Scope) -> bool:
    return scope["type"] == "http" and scope["method"] == "POST" and scope["path"] in _ROUTES


async def answer(scope: Scope, receive: Receive, send: Send) -> None:
    """Belongs behind the guard, as every route does."""
    route = scope["route"] = _ROUTES[scope["path"]]
    response = await route.endpoint(Request(scope, receive))
    await response(scope, receive, send)
