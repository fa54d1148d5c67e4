"""Installed packages, from dpkg or rpm. The list is kept until the database changes."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..errors import Unreadable
from ..host import Host
from ..survey import Survey
from .image import operating_system

DPKG_STATUS = "/var/lib/dpkg/status"
# Not the lock and shared-memory files beside them, which every query touches.
RPM_DATABASES = tuple(
    f"{directory}/{name}"
    for directory in ("/var/lib/rpm", "/usr/lib/sysimage/rpm")
    for name in ("rpmdb.sqlite", "Packages", "Packages.db")
)
_DPKG_FIELD = re.compile(r"(?m)^(Package|Status|Version): *(.*?)\s*$")
_INSTALLED = ("installed", "triggers-awaited", "triggers-pending")


def read(host: Host, survey: Survey) -> dict[str, list[str]] | None:
    dpkg = [DPKG_STATUS] if host.exists(DPKG_STATUS) and host.stat(DPKG_STATUS).st_size else []
    databases = dpkg or list(filter(host.exists, RPM_DATABASES))
    if not databases:
        if operating_system(host).startswith("Bottlerocket"):
            return None
        raise Unreadable("no dpkg or rpm database")
    changes = [(status.st_ino, status.st_size, status.st_mtime_ns) for status in map(host.stat, databases)]
    scope = f"{survey.boot_id} {changes}"
    packages: dict[str, list[str]] | None = survey.state.get("packages", scope)
    if packages is None:
        packages = {}
        for name, version in sorted(set(_dpkg(host) if dpkg else _rpm(host))):
            packages.setdefault(name, []).append(version)
        if not packages:
            # Otherwise every package would be compared as removed.
            raise Unreadable(f"{databases[0]} lists no installed package; it may be damaged")
        survey.state.put("packages", scope, packages)
    return packages


def _dpkg(host: Host) -> Iterator[tuple[str, str]]:
    for stanza in host.read(DPKG_STATUS).replace("\r\n", "\n").split("\n\n"):
        fields = dict(_DPKG_FIELD.findall(stanza))
        # The third word is the state: "hold ok installed" is installed, "deinstall ok config-files" is not.
        if fields.get("Status", "").rpartition(" ")[2] in _INSTALLED and "Package" in fields:
            yield fields["Package"], fields.get("Version", "")


def _rpm(host: Host) -> Iterator[tuple[str, str]]:
    output = host.run("rpm", "-qa", "--qf", r"%{NAME} %{EPOCH}:%{VERSION}-%{RELEASE}\n", recorded_as="qa")
    for line in output.strip().splitlines():
        name, _, version = line.partition(" ")
        yield name, version.replace("(none):", "", 1)
