"""GPUs: how many, how they are set, and their faults. Plain files come first, and a sick GPU is asked nothing."""

from __future__ import annotations

import re
from typing import Any

from .. import identity, kernel_log
from ..errors import Unreadable
from ..host import Host
from ..survey import Survey
from ..times import timestamp
from . import _nvidia, _pci

NVIDIA, AMD = "10de", "1002"
CLASSES = ("0300", "0302", "0380", "1200")  # displays, 3D controllers and accelerators
NO_ANSWER = {"79", "119", "120"}  # Xids: it fell off the bus, or its own processor timed out or failed
_XID = re.compile(r"NVRM: Xid \((?:PCI:)?([\w:.]{1,40})[^)]{0,200}\): (\d+)")


def read(host: Host, survey: Survey) -> dict[str, Any] | None:
    gpus = [each for each in _pci.devices(host) if each.id[:4] in (NVIDIA, AMD) and each.kind in CLASSES]
    driver = host.value("/sys/module/nvidia/version")
    if not gpus and not driver:
        # A node that has lost its only GPU must still be compared with its peers.
        return {"count": 0} if host.exists(_pci.BUS) else None
    section: dict[str, Any] = {"count": len(gpus)}
    if fallen := [each.address for each in gpus if _pci.is_off_the_bus(host, each)]:
        section["off_the_bus"] = fallen
    if not driver:
        return section
    if xids := _xids(host, survey):
        section["xids"] = xids
    scope = f"{survey.boot_id} {driver} {len(gpus)}"
    answer = _nvidia.ask(host, survey, scope, is_sick=bool(fallen or xids.keys() & NO_ANSWER))
    if answer.get("problem") == _nvidia.HANGS:
        section["driver_hangs"] = True
    if answer.get("problem"):
        survey.unread["gpus.settings"] = answer["problem"]
    return {**section, "driver": driver, **answer["settings"]}


def _xids(host: Host, survey: Survey) -> dict[str, dict[str, Any]]:
    """The driver's error reports since boot, by their code. They are remembered, since the log is soon written over."""
    kept = survey.state.get("xids", survey.boot_id) or {"until": -1, "codes": {}}
    until, codes, booted = kept["until"], dict(kept["codes"]), identity.boot_time(host) or 0
    try:
        lines = kernel_log.lines_with(host, "NVRM: Xid").lines
    except Unreadable as error:
        survey.unread["gpus.xids"] = str(error)
        return codes
    for seconds, text in lines:
        if seconds > kept["until"] and (xid := _XID.search(text)):
            count, until = codes.get(xid[2], {}).get("count", 0) + 1, seconds
            codes[xid[2]] = {"count": count, "at": timestamp(booted + seconds), "gpu": xid[1]}
    survey.state.put("xids", survey.boot_id, {"until": until, "codes": codes})
    return codes
