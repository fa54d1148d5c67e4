"""A module for each group of routes. Each has a `router` with full paths."""

import importlib
import pkgutil

from fastapi import APIRouter


def routers() -> list[APIRouter]:
    # Routes are tried in order, and nearly every request is a check-in.
    names = sorted((found.name for found in pkgutil.iter_modules(__path__)), key=lambda name: name != "snapshots")
    return [importlib.import_module(f"{__name__}.{name}").router for name in names]
