"""systemd's units, the enabled ones that never started included."""

from __future__ import annotations

import re

from ..errors import Unreadable
from ..host import Host
from ..survey import Survey

DEPENDENCIES = ("Requires", "Requisite", "BindsTo", "PartOf", "Wants", "After", "Triggers", "TriggeredBy")
PROPERTIES = (
    *("Id", "LoadState", "ActiveState", "SubState", "UnitFileState", "Result", "Job", "NRestarts", "ConditionResult"),
    *("ConditionTimestamp", "InactiveExitTimestamp", "ActiveEnterTimestamp"),
    *DEPENDENCIES,
    *("FragmentPath", "DropInPaths", "Transient", "Type", "Restart", "User", "Environment", "EnvironmentFiles"),
    *("ExecStartPre", "ExecStart", "ExecStartPost"),
    *("LimitNOFILE", "LimitNOFILESoft", "LimitMEMLOCK", "MemoryMax", "CPUQuotaPerSecUSec", "CPUAffinity"),
)
_KINDS = (".service", ".socket", ".timer", ".path", ".target", ".mount", ".automount", ".swap")
# A busy node has thousands of these, and each costs PID 1 a D-Bus reply.
_COMES_AND_GOES = re.compile(
    r"(?:run-(?:containerd|docker|netns|user|credentials)|.*kubelet-(?:pods|plugins)|var-lib-(?:docker|containerd))"
    r"-.*\.mount$|user(?:-runtime-dir)?@\d+\.service$|.*\.scope$"
)
_LAST_RUN = re.compile(r" ; start_time=\[.*")


def read(host: Host, survey: Survey) -> dict[str, dict[str, str]]:
    if host.live and not host.exists("/run/systemd/system"):
        raise Unreadable("systemd is not running")
    # A unit that nothing refers to is not in memory, so only the list of files knows it.
    listing = host.run("systemctl", "list-units", "--all", "--plain", "--no-legend", "--full", recorded_as="list-units")
    listing += host.run("systemctl", "list-unit-files", "--no-legend", "--full", recorded_as="list-unit-files")
    names = {line.lstrip("*● ").partition(" ")[0] for line in listing.splitlines()}
    # Asking for a template (getty@.service) ends the command, and the units after it are lost.
    wanted = sorted(name for name in names if name.endswith(_KINDS) and "@." not in name and _lasts(name))
    if not wanted:
        raise Unreadable("systemctl listed no units")
    return parse(host.run("systemctl", "show", "-p", ",".join(PROPERTIES), "--", *wanted, recorded_as="show"))


def parse(output: str) -> dict[str, dict[str, str]]:
    units = {}
    for block in output.split("\n\n"):
        unit: dict[str, str] = {}
        for line in block.split("\n"):
            key, _, value = line.partition("=")
            value = _steady(key, value)
            if value:
                unit[key] = f"{unit[key]}\n{value}" if key in unit else value
        name = unit.pop("Id", None)  # An alias answers under its real name.
        if name and unit.pop("Transient", "no") == "no" and unit.get("LoadState") != "not-found":
            units[name] = unit
    return dict(sorted(units.items()))


def _steady(key: str, value: str) -> str:
    """The value without what differs between equal nodes."""
    if key in DEPENDENCIES:
        return " ".join(sorted(filter(_lasts, value.split())))
    if key.startswith("Exec"):
        return _LAST_RUN.sub(" }", value)
    if key == "Job":
        return "" if value in ("", "0") else "pending"
    return "" if value == "n/a" else value


def _lasts(name: str) -> bool:
    return not _COMES_AND_GOES.match(name)
