"""The process table, as far as probes need it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import NamedTuple

from .host import Host

TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")


class Process(NamedTuple):
    pid: int
    name: str
    parent: int
    user_ticks: int
    kernel_ticks: int


def scan(host: Host) -> Iterator[Process]:
    directory = host.locate("/proc")
    for pid in filter(str.isdigit, host.listdir("/proc")):
        try:
            with open(f"{directory}/{pid}/stat", "rb", buffering=0) as file:
                line = file.read(1024)
        except OSError:
            continue  # It has exited since the listing.
        # The name is the process's own choice, and may hold spaces and brackets.
        head, _, tail = line.rpartition(b")")
        fields = tail.split(None, 13)
        if len(fields) > 12 and fields[0] != b"Z":
            name = head.partition(b"(")[2].decode(errors="replace")
            yield Process(int(pid), name, int(fields[1]), int(fields[11]), int(fields[12]))


def daemons(host: Host) -> dict[str, Process]:
    """The node's own daemons, by name. A pod's dockerd or kubelet is not the node's."""
    table = sorted(scan(host), key=lambda process: process.parent <= 1)
    return {process.name: process for process in table if process.parent <= 1 or _started_by_wrapper(host, process)}


def _started_by_wrapper(host: Host, process: Process) -> bool:
    if process.name == "dockerd":
        return host.value("/run/docker.pid") == str(process.pid)
    return process.name == "kubelet" and "kubepods" not in host.value(f"/proc/{process.pid}/cgroup")
