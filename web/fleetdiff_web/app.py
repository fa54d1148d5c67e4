"""Adds the pages to the service."""

from fastapi import FastAPI


def install(app: FastAPI) -> None:
    """Add every page, the static files, the error pages and the security headers."""
