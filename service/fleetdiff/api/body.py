"""Reading a request's body, plain or gzipped, in bounded memory."""

import asyncio
from contextlib import suppress

from starlette.concurrency import run_in_threadpool
from starlette.types import Receive, Scope

from fleetdiff.api.auth import header
from fleetdiff.model.errors import ServiceError, TooLarge
from fleetdiff.model.snapshot import MAX_SNAPSHOT_BYTES, SnapshotTooLarge, gunzip

BODY_SECONDS = 60
_GZIP_MAGIC = b"\x1f\x8b"
# Packed and unpacked. This little takes less time than handing it to a thread.
_SMALL_GZIP_BYTES, _SMALL_BODY_BYTES = 32 * 1024, 512 * 1024


class BodyTimeout(ServiceError):
    status = 408


class UnknownEncoding(ServiceError):
    status = 415


async def receive_body(scope: Scope, receive: Receive, limit: int = MAX_SNAPSHOT_BYTES) -> bytes:
    """The limit holds for the body as it is sent, and again once it is unpacked."""
    encoding = (header(scope, b"content-encoding") or "identity").strip().lower()
    if encoding not in ("identity", "gzip", "x-gzip"):
        raise UnknownEncoding(f"cannot read Content-Encoding {encoding[:40]!r}; send the body plain or as gzip")
    declared = header(scope, b"content-length") or ""
    if declared.isdecimal() and (len(declared) > 18 or int(declared) > limit):
        raise _too_large(limit)
    try:
        async with asyncio.timeout(BODY_SECONDS):
            body = await _receive(receive, limit)
    except TimeoutError:
        raise BodyTimeout(f"the body did not arrive within {BODY_SECONDS} s") from None
    if not body.startswith(_GZIP_MAGIC):
        return body
    if len(body) <= _SMALL_GZIP_BYTES:
        with suppress(SnapshotTooLarge):
            return gunzip(body, min(limit, _SMALL_BODY_BYTES))
    return await run_in_threadpool(gunzip, body, limit)


async def _receive(receive: Receive, limit: int) -> bytes:
    body = bytearray()
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ServiceError("the connection closed before the body was complete")
        body += message.get("body", b"")
        if len(body) > limit:
            raise _too_large(limit)
        if not message.get("more_body"):
            return bytes(body)


def _too_large(limit: int) -> TooLarge:
    return TooLarge(f"the body is larger than the limit of {limit:,} bytes")
