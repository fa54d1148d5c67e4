"""Resets of EC2's network driver."""

from __future__ import annotations

import os
import re
import struct
from contextlib import suppress

from .. import kernel_log
from ..errors import Unreadable
from ..host import RECORDED_COMMANDS, Host
from ..survey import Survey
from ._ethtool import GSTRINGS, NAME_BYTES, ask, count_strings, text_at

GSTATS = 0x1D
STATISTICS = 1  # the number of that set of strings
# The kernel writes as many values as there are now, whatever room we give it, and queues can be added between calls.
SPARE_VALUES = 8192
REASONS = ("suspected_poll_starvation", "missing_tx_cmpl", "os_netdev_wd", "wd_expired", "missing_intr", "admin_to")


def resets(host: Host, survey: Survey) -> dict[str, int]:
    """Empty where there is no such interface or no telling: an unknown count is not 0."""
    drivers = {name: host.locate(f"/sys/class/net/{name}/device/driver") for name in host.listdir("/sys/class/net")}
    interfaces = [_statistics(host, name) for name, link in drivers.items() if os.path.realpath(link).endswith("/ena")]
    if not interfaces:
        return {}

    def total(name: str) -> int:
        return sum(statistics.get(name, 0) for statistics in interfaces)

    # One reset raises the total, its reason and perhaps tx_timeout, so they are never added up.
    if all("total_resets" in statistics for statistics in interfaces):
        reasons = {f"ena.reset_reason.{reason}": total(reason) for reason in REASONS if total(reason)}
        return {"ena.resets": total("total_resets"), **reasons}
    log = kernel_log.Log([], is_whole=False)
    try:
        log = kernel_log.lines_with(host, "Trigger reset is on")
    except Unreadable as error:
        survey.unread["counters.ena"] = f"this driver counts only some resets, and the log has the rest: {error}"
    at_least = max(total("tx_timeout") + total("wd_expired"), len(log.lines))
    return {"ena.resets": at_least} if at_least or log.is_whole else {}


def _statistics(host: Host, interface: str) -> dict[str, int]:
    if not host.live:
        output = host.value(f"{RECORDED_COMMANDS}/ethtool-{interface}")
        return {name: int(value) for name, value in re.findall(r"\b(\w+): (\d+)", output)}
    with suppress(OSError):
        return ethtool_statistics(interface)
    return {}


def ethtool_statistics(interface: str) -> dict[str, int]:
    """What `ethtool -S` prints, without that program."""
    count = count_strings(interface, STATISTICS)
    names = ask(interface, struct.pack("III", GSTRINGS, STATISTICS, count), (count + SPARE_VALUES) * NAME_BYTES)
    values = ask(interface, struct.pack("II", GSTATS, count), (count + SPARE_VALUES) * 8)
    if struct.unpack_from("I", names, 8) != (count,) or struct.unpack_from("I", values, 4) != (count,):
        return {}
    keys = (text_at(names, 12 + index * NAME_BYTES) for index in range(count))
    return dict(zip(keys, struct.unpack_from(f"{count}Q", values, 8)))
