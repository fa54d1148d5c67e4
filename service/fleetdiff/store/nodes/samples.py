"""One snapshot's measures as a small row, marked with how long thinning spares it."""

import zlib
from datetime import datetime
from enum import IntEnum

_FORMAT = b"\x01"
# Most of a sample is its measures' names, so the usual ones are given to the compressor beforehand.
# Stored rows need these exact bytes: to change them, add a format.
_USUAL_TEXT = (
    b'"units..service.NRestarts":"containers..replaced":"containers.ecs-agent.age_seconds":'
    b'"containers.ecs-agent.replaced":"counters.process.dockerd.cpu_seconds":'
    b'[{"cgroups.memory_dying":.0,"cgroups.memory_live":.0,"counters.ena.resets":0.0,"counters.oom_kills":0.0,'
    b'"counters.process.containerd.cpu_seconds":,"counters.process.kubelet.cpu_seconds":,"stalls.longest_seconds":'
    b'},{"stalls.at":"2026-01-01T00:00:00Z","stalls.core":"","stalls.process":"kubelet"}]},{}]'
)
_WINDOW_BITS = -11  # Raw deflate with a small window, which is quicker to set up.


class Tier(IntEnum):
    ORDINARY = 0
    HOURLY = 1  # the first of its hour
    DAILY = 2  # the first of its day or its boot


def tier_of(at: datetime, previous: datetime | None) -> Tier:
    if previous is None or at.date() != previous.date():
        return Tier.DAILY
    return Tier.HOURLY if at.hour != previous.hour else Tier.ORDINARY


def pack(readings: str | bytes) -> bytes:
    packer = zlib.compressobj(wbits=_WINDOW_BITS, memLevel=4, zdict=_USUAL_TEXT)
    return _FORMAT + packer.compress(readings.encode() if isinstance(readings, str) else readings) + packer.flush()


def unpack(packed: bytes) -> bytes:
    return zlib.decompressobj(wbits=_WINDOW_BITS, zdict=_USUAL_TEXT).decompress(packed[len(_FORMAT) :])
