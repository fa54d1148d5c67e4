"""For load balancers and orchestrators. These need no token, and tell nothing about the fleet."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel

from fleetdiff import __version__
from fleetdiff.api.deps import Ctx
from fleetdiff.api.errors import errors

router = APIRouter(tags=["Service"])


class Health(BaseModel):
    status: Literal["ok"]
    version: str


@router.get("/healthz", summary="Is the process alive?")
async def healthz() -> Health:
    """Does not touch the database, so that an outage there restarts no replica."""
    return Health(status="ok", version=__version__)


@router.get("/readyz", summary="Can it answer requests?", responses=errors(503))
def readyz(context: Ctx) -> Health:
    """Yes if the database answers and takes writes, and no check-in is stuck on it."""
    context.writer.require_ready()
    return Health(status="ok", version=__version__)
