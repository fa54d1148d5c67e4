"""What collectors send: whole snapshots, check-ins and shutdown notices."""

import asyncio
from datetime import datetime
from typing import Literal

import orjson
from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, ConfigDict, Field
from starlette.concurrency import run_in_threadpool

from fleetdiff.api.auth import Principal, header
from fleetdiff.api.body import receive_body
from fleetdiff.api.deps import Ctx, Ingester
from fleetdiff.api.errors import errors
from fleetdiff.api.snapshot_schema import CHECKIN_BODY, SENT_AT, SNAPSHOT_BODY
from fleetdiff.model.errors import Forbidden, about
from fleetdiff.model.snapshot import MAX_NAME_LENGTH, load_json
from fleetdiff.model.source import COLLECTOR
from fleetdiff.model.times import parse_node_time
from fleetdiff.service import ingest, intake, redaction_key
from fleetdiff.service.context import Context

router = APIRouter(tags=["Snapshots"])
_QUICK_BYTES = 32 * 1024  # Reading this little takes less than handing it to a thread.


class SnapshotReceipt(BaseModel):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"receipt": "5f1c0b7e9a3d4c2b8e6f7a10", "status": "stored", "key_id": "5571fa9ed46b0aaa"}]
        }
    )

    receipt: str | None = Field(description="The `base` of the next check-in. Null unless this is the node's newest.")
    status: Literal["stored", "duplicate", "late"] = Field(
        description="`duplicate` changed nothing. `late` is older than the node's newest, and went into history only."
    )
    key_id: str | None = Field(None, description="Of the fleet's redaction key. A collector with another fetches it.")


class ShutdownNotice(BaseModel):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"node_id": "i-0a1b2c3d4e5f60718", "at": "2026-03-02T09:17:40Z"}]}
    )

    node_id: str = Field(min_length=1, max_length=MAX_NAME_LENGTH, description="As in the node's snapshots.")
    at: str = Field(description="By the node's own clock.", json_schema_extra={"format": "date-time"})


class ShutdownReceipt(BaseModel):
    model_config = ConfigDict(json_schema_extra={"examples": [{"status": "stored"}]})

    status: Literal["stored", "ignored"] = Field(description="`ignored` if the node is unknown or has reported since.")


@router.post(
    "/api/v1/snapshots",
    summary="Send a whole snapshot",
    response_model=SnapshotReceipt,
    openapi_extra=SNAPSHOT_BODY | SENT_AT,
)
async def send_snapshot(request: Request) -> Response:
    """The reply comes after the commit. Sending one twice, late or out of order is safe.

    Scope: `node` or `ingest` or `admin`.
    """
    return await _take(ingest.of_snapshot, request)


@router.post(
    "/api/v1/checkins",
    summary="Send what changed",
    response_model=SnapshotReceipt,
    responses=errors(409),
    openapi_extra=CHECKIN_BODY | SENT_AT,
)
async def check_in(request: Request) -> Response:
    """The same as sending the whole snapshot, at a fraction of the cost. After a 409, send the whole.

    Scope: `node` or `ingest` or `admin`.
    """
    return await _take(ingest.of_checkin, request)


@router.post("/api/v1/shutdowns", summary="Announce a shutdown", openapi_extra=SENT_AT)
def announce_shutdown(context: Ctx, caller: Ingester, notice: ShutdownNotice, request: Request) -> ShutdownReceipt:
    """The node is leaving on purpose. It is left out of reports, and never called stale, until it reports again."""
    caller.may_write(notice.node_id)
    left = ingest.shut_down(context, notice.node_id, _time(notice.at, "at"), _sender_clock(request))
    return ShutdownReceipt(status="stored" if left else "ignored")


async def _take(read: intake.Read, request: Request) -> Response:
    # The guard has checked the token. server.direct calls these routes, so they can have no dependencies.
    context: Context = request.app.state.context
    caller: Principal = request.scope["principal"]
    caller.require("ingest")
    times = context.now(), _sender_clock(request)  # before the body, so that a slow upload is not a slow clock
    body = await receive_body(request.scope, request.receive)
    if worker := context.intake_worker:
        quick = intake.quickly(read, body, times)
        submission = quick or await asyncio.wrap_future(intake.patiently(worker, read, body, times))
    elif len(body) <= _QUICK_BYTES:
        submission = read(load_json(body), *times)
    else:
        submission = await run_in_threadpool(lambda: read(load_json(body), *times))
    caller.may_write(submission.node_id)
    if caller.scope == "node" and (submission.source, submission.subject) != (COLLECTOR, "node"):
        raise Forbidden("a node's own token cannot send snapshots of launch templates or from another source")
    if caller.scope == "node" and submission.is_from_history:
        raise Forbidden("a node's own token cannot send snapshots from history; push them with an ingest token")
    if redaction_key.id_is_outdated(context):
        await run_in_threadpool(redaction_key.remember_id, context)
    receipt = await asyncio.wrap_future(context.writer.submit(submission))
    reply = {"receipt": receipt.receipt, "status": receipt.status}
    if context.redaction_key_id:
        reply["key_id"] = context.redaction_key_id
    return Response(orjson.dumps(reply), media_type="application/json")


def _sender_clock(request: Request) -> datetime | None:
    sent_at = header(request.scope, b"fleetdiff-sent-at")
    return _time(sent_at, "Fleetdiff-Sent-At") if sent_at else None


def _time(text: str, name: str) -> datetime:
    with about(name):
        return parse_node_time(text)
