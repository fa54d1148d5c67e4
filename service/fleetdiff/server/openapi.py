"""The OpenAPI document: FastAPI's own, plus what the guard does for every route."""

from typing import Any

from fastapi import FastAPI
from fastapi.routing import APIRoute, iter_route_contexts

from fleetdiff.api.deps import Needs
from fleetdiff.api.errors import MEANINGS, Error
from fleetdiff.model.access import ALLOWED_SCOPES
from fleetdiff.server.examples import complete_inherited, example_of

DESCRIPTION = """\
Finds the real differences between environments that are meant to be identical.

Send a token as `Authorization: Bearer TOKEN`. Any body may be gzipped. Every error is `{"detail": "one line"}`.
Every list has `items` and a `next_cursor`, which is sent back as `cursor` until it is null.
A `Fleetdiff-Warning` header names any parameter that was not used.
"""
OPEN_PATHS = ("/healthz", "/readyz", "/collector.pyz", "/collector.pyz.sha256")
_RETRY_AFTER = {"Retry-After": {"description": "Seconds to wait.", "schema": {"type": "integer"}}}


def document(app: FastAPI) -> dict[str, Any]:
    if app.openapi_schema:
        return app.openapi_schema
    schema = FastAPI.openapi(app)
    components = schema.setdefault("components", {})
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    models = components.setdefault("schemas", {})
    models["Error"] = Error.model_json_schema()
    complete_inherited(models)
    for path, operations in schema["paths"].items():
        for operation in operations.values():
            _add_examples(operation, models)
            _add_errors(path, operation)
    _add_scopes(app, schema["paths"])
    for replaced in ("HTTPValidationError", "ValidationError"):
        models.pop(replaced, None)
    return schema


def _add_scopes(app: FastAPI, paths: dict[str, Any]) -> None:
    for route in iter_route_contexts(app.routes):
        if isinstance(route.original_route, APIRoute) and route.include_in_schema:
            for needs in (each.call for each in route.dependant.dependencies if isinstance(each.call, Needs)):
                scopes = " or ".join(f"`{scope}`" for scope in ALLOWED_SCOPES[needs.permission])
                for method in route.methods or ():
                    paths[route.path_format or ""][method.lower()]["description"] += f"\n\nScope: {scopes}."


def _add_examples(operation: dict[str, Any], models: dict[str, Any]) -> None:
    for reply in operation["responses"].values():
        content = reply.get("content", {}).get("application/json", {})
        if content.get("schema") and not {"example", "examples"} & set(content):
            content["example"] = example_of(content["schema"], models)


def _add_errors(path: str, operation: dict[str, Any]) -> None:
    replies = operation["responses"]
    statuses = {int(status) for status in replies if status.isdecimal() and int(status) >= 400}
    if path not in OPEN_PATHS:
        operation["security"] = [{"token": []}]
        statuses |= {400, 401, 403, 414, 422, 429, 431, 503}
    if "requestBody" in operation:
        statuses |= {408, 413, 415}
    if "{" in path:
        statuses.add(404)
    for status in statuses:
        own = replies.get(str(status), {}).get("description") if status != 422 else None
        replies[str(status)] = {
            "description": own or MEANINGS[status],
            "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}},
            **({"headers": _RETRY_AFTER} if status in (429, 503) else {}),
        }
    operation["responses"] = dict(sorted(replies.items()))
