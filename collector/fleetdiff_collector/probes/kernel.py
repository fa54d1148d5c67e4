"""The kernel: its release, command line, modules with their parameters, and the switches that live under /sys."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any

from ..errors import noting, raise_if_any
from ..host import ABSENT, Host
from ..survey import Survey
from ._parameters import parameters

SETTINGS = {
    "clocksource": "/sys/devices/system/clocksource/clocksource0/current_clocksource",
    "transparent_hugepage": "/sys/kernel/mm/transparent_hugepage/enabled",
    "transparent_hugepage_defrag": "/sys/kernel/mm/transparent_hugepage/defrag",
    "cpu_governor": "/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor",
    "smt": "/sys/devices/system/cpu/smt/control",
    "selinux_enforce": "/sys/fs/selinux/enforce",
    "lockdown": "/sys/kernel/security/lockdown",
}


def read(host: Host, survey: Survey) -> dict[str, Any]:
    names = []
    with suppress(*ABSENT):  # A kernel may be built without modules.
        names = sorted(line.partition(" ")[0] for line in host.read("/proc/modules").splitlines())
    settings = {name: host.value(path) for name, path in SETTINGS.items()}
    section: dict[str, Any] = {}
    problems: list[str] = []
    for name, path in (("release", "/proc/sys/kernel/osrelease"), ("cmdline", "/proc/cmdline")):
        with noting(problems):
            section[name] = host.read(path).strip()
    if not section:
        raise_if_any(problems, None)
    section["modules"] = {name: host.value(f"/sys/module/{name}/version") for name in names}
    section["settings"] = {name: chosen(text) for name, text in settings.items() if text}
    section["parameters"] = parameters(host, names)
    raise_if_any(problems, section)
    return section


def chosen(text: str) -> str:
    """`always [madvise] never` gives `madvise`."""
    match = re.search(r"\[([^\[\]\n]*)\]", text)
    return match[1] if match else text
