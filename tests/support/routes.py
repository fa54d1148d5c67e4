"""Every route of an application, pages included."""

import re

from fastapi.routing import iter_route_contexts
from starlette.routing import Mount


def all_routes(app):
    """(method, path) pairs. A mount counts as a GET of its prefix."""
    found = set()
    for route in iter_route_contexts(app.routes):
        methods = {"GET"} if isinstance(route.original_route, Mount) else route.methods - {"HEAD"}
        found |= {(method, re.sub(r":\w+\}", "}", route.path)) for method in methods}
    return sorted(found, key=lambda pair: pair[::-1])


def filled(path, value="x"):
    return re.sub(r"\{\w+\}", lambda _: value, path)
