"""The collector that matches this service, for nodes that have no token yet."""

import hashlib
from functools import cache

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse

from fleetdiff_collector import archive

router = APIRouter(tags=["Service"])


class _ZipResponse(Response):
    media_type = "application/zip"


@cache
def _archive() -> bytes:
    return archive.build()


@router.get("/collector.pyz", summary="Download the collector", response_class=_ZipResponse)
def download_collector() -> Response:
    """One file that runs on Python 3.8 or later, with nothing else installed."""
    return _ZipResponse(_archive(), headers={"Content-Disposition": 'attachment; filename="collector.pyz"'})


@router.get("/collector.pyz.sha256", summary="The collector's checksum", response_class=PlainTextResponse)
def collector_checksum() -> str:
    """In the form that `sha256sum --check` reads. It is the same on every replica of a release."""
    return f"{hashlib.sha256(_archive()).hexdigest()}  collector.pyz\n"
