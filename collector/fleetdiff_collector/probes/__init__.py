"""A file per section. A probe returns its section, or None to leave it out, or raises to have it listed in `unread`."""

from __future__ import annotations

from typing import Any, Protocol

from ..host import Host
from ..survey import Survey
from . import binaries, bootstrap, cgroups, containers, counters, files, image, kernel, packages, sysctl, units


class Probe(Protocol):
    def __call__(self, host: Host, survey: Survey) -> Any: ...


# In the order in which they run: bootstrap and files use what units found.
PROBES: dict[str, Probe] = {
    "image": image.read,
    "units": units.read,
    "bootstrap": bootstrap.read,
    "files": files.read,
    "binaries": binaries.read,
    "packages": packages.read,
    "kernel": kernel.read,
    "sysctl": sysctl.read,
    "cgroups": cgroups.read,
    "containers": containers.read,
    "counters": counters.read,
}
