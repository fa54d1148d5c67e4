"""A module for each group of routes. Each has a `router` with full paths."""

import importlib
import logging
import pkgutil

from fastapi import APIRouter


def routers() -> list[APIRouter]:
    # Routes are tried in order, and nearly every request is a check-in.
    names = sorted((found.name for found in pkgutil.iter_modules(__path__)), key=lambda name: name != "snapshots")
    found = []
    for name in names:
        try:
            found.append(importlib.import_module(f"{__name__}.{name}").router)
        except ImportError as error:
            logging.info("no routes of %s: %s", name, error)
    return found
