"""Memory cgroups, live and dying.

Never reads v1's memory.stat or memory.numa_stat: that walks every dying cgroup, the very stall that we look for.
"""

from __future__ import annotations

import os
import re
from contextlib import suppress
from typing import Any

from ..errors import Unreadable
from ..host import ABSENT, Host
from ..survey import Survey

MOUNT = "/sys/fs/cgroup"
_NOT_THE_ROOT = "so these are only a container's own cgroups; mount the host's"


def read(host: Host, survey: Survey) -> dict[str, Any]:
    # A hybrid layout has both, and counts as v1: its cgroup2 mount has no memory controller.
    if host.exists(f"{MOUNT}/cgroup.controllers") or host.exists(f"{MOUNT}/cgroup.stat"):
        return _v2(host)
    if host.exists(f"{MOUNT}/memory"):
        return _v1(host)
    raise Unreadable(f"no memory controller under {MOUNT}")


def _v1(host: Host) -> dict[str, Any]:
    if not host.exists(f"{MOUNT}/memory/release_agent"):  # Only the true root has it.
        raise Unreadable(f"{MOUNT}/memory has no release_agent, {_NOT_THE_ROOT}")
    row = re.search(r"(?m)^memory\s+\d+\s+(\d+)", host.read("/proc/cgroups"))
    if row is None:
        raise Unreadable("/proc/cgroups has no memory row")
    live = _count_directories(host, host.locate(f"{MOUNT}/memory"))
    # The two reads race, so the difference may be negative.
    return {"version": "v1", "memory_live": live, "memory_dying": max(int(row[1]) - live, 0)}


def _v2(host: Host) -> dict[str, Any]:
    for name in ("cgroup.type", "cgroup.events"):  # Only the true root lacks them.
        if host.exists(f"{MOUNT}/{name}"):
            raise Unreadable(f"{MOUNT} has {name}, {_NOT_THE_ROOT}")
    counts = {name: int(number) for name, number in re.findall(r"\b(\w+) (\d+)", host.read(f"{MOUNT}/cgroup.stat"))}
    if counts.keys() >= {"nr_subsys_memory", "nr_dying_subsys_memory"}:
        live, dying = counts["nr_subsys_memory"], counts["nr_dying_subsys_memory"]
    elif counts.keys() >= {"nr_descendants", "nr_dying_descendants"}:
        live, dying = counts["nr_descendants"] + 1, counts["nr_dying_descendants"]
    else:
        raise Unreadable(f"{MOUNT}/cgroup.stat does not count dying cgroups")
    return {"version": "v2", "memory_live": live, "memory_dying": dying}


def _count_directories(host: Host, top: str) -> int:
    count, pending = 0, [top]
    while pending:
        host.time_left()
        with suppress(*ABSENT), os.scandir(pending.pop()) as entries:
            pending += [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
            count += 1
    return count
