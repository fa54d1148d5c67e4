"""The tables, a module for each area."""

import importlib
import pkgutil

from sqlalchemy import MetaData

from fleetdiff.store.base import metadata


def all_tables() -> MetaData:
    """The whole schema, with every area's module imported."""
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return metadata
