"""A module for each group of routes. Each has a `router` with full paths."""

import importlib
import pkgutil

from fastapi import APIRouter


def routers() -> list[APIRouter]:
    modules = (importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__))
    return [module.router for module in modules if hasattr(module, "router")]
