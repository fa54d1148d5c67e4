"""How each section divides into what nodes share and what moves. Every entry is divided by itself."""

import re
from collections.abc import Callable
from typing import Any

from fleetdiff.facts.sized import SIZED_SYSCTL, rounded
from fleetdiff.facts.units import split_units

Entries = dict[str, Any]

_MOVING_SYSCTL = re.compile(
    r"fs\.(file-nr|inode-nr|inode-state|dentry-state|aio-nr|quota\..*)"
    r"|kernel\.(random\.(boot_id|uuid|entropy_avail)|ns_last_pid|pty\.nr|perf_event_max_sample_rate|hostname)"
    r"|kernel\.(sched_domain\..*|hung_task_(detect_count|warnings)|spl\.(hostid|kmem\.slab_.*))"
    r"|net\.netfilter\.nf_conntrack_count|net\.ipv4\.(tcp_fastopen_key|netfilter\.ip_conntrack_count)"
    r"|net\.core\.netdev_rss_key|.*\.stable_secret"
    # Pods' interfaces, tunnels and bridges: all but the defaults and the machine's own ports.
    r"|net\.(ipv[46]|mpls)\.(conf|neigh)\.(?!(all|default|lo|eth\d+|en[sopX]\d\w*|bond\d+)\.).*"
)
_POD_OR_JOB = re.compile(r"/?k8s_.*|.*[-_](?=[a-f]*\d)[0-9a-f]{6,}([-_].*)?")
_MOVING_FILE_DETAILS = ("mtime", "ctime", "atime", "inode", "modified_at")
_LASTING_CONTAINER_DETAILS = ("image", "image_id", "digest")
_MOST_REMEMBERED_SYSCTLS = 20_000
_lasting_sysctls: set[str] = set()


def split_entries(section: str, entries: Entries) -> tuple[Entries, Entries]:
    """What the template holds, and what the residue lays over it."""
    splitter = _SPLITTERS.get(section)
    return splitter(entries) if splitter else (entries, {})


def overlaid(shared: Entries, own: Entries) -> Entries:
    """The reverse of `split_entries`."""
    entries = dict(shared)
    for name, value in own.items():
        under = shared.get(name)
        entries[name] = under | value if isinstance(under, dict) and isinstance(value, dict) else value
    return entries


def _split_sysctl(sysctl: Entries) -> tuple[Entries, Entries]:
    shared, own = sysctl.copy(), {}
    for name in sorted(sysctl.keys() - _lasting_sysctls):
        if _MOVING_SYSCTL.fullmatch(name):
            own[name] = shared.pop(name)
        elif SIZED_SYSCTL.fullmatch(name):
            if isinstance(value := sysctl[name], str) and rounded(value) != value:
                own[name], shared[name] = value, rounded(value)
        elif len(_lasting_sysctls) < _MOST_REMEMBERED_SYSCTLS and len(name) < 100:
            _lasting_sysctls.add(name)
    return shared, own


def _split_files(files: Entries) -> tuple[Entries, Entries]:
    shared, own = files.copy(), {}
    for path, file in files.items():
        if isinstance(file, dict) and (moving := {key: file[key] for key in _MOVING_FILE_DETAILS if key in file}):
            shared[path], own[path] = {key: value for key, value in file.items() if key not in moving}, moving
    return shared, own


def _split_containers(containers: Entries) -> tuple[Entries, Entries]:
    shared, own = {}, {}
    for name, container in containers.items():
        if not isinstance(container, dict):
            shared[name] = container
        elif is_workload(name, container):
            own[name] = container
        else:
            shared[name] = {key: value for key, value in container.items() if key in _LASTING_CONTAINER_DETAILS}
            own[name] = {key: value for key, value in container.items() if key not in _LASTING_CONTAINER_DETAILS}
    return shared, own


def is_workload(name: str, container: Entries) -> bool:
    """A pod or a job that a scheduler placed here, as against a part of the node."""
    return bool(container.get("pod")) or _POD_OR_JOB.fullmatch(name) is not None


def _split_cgroups(cgroups: Entries) -> tuple[Entries, Entries]:
    own = {key: value for key, value in cgroups.items() if key.startswith("memory_") or isinstance(value, int | float)}
    own.pop("version", None)
    return {key: value for key, value in cgroups.items() if key not in own}, own


def _all_moving(entries: Entries) -> tuple[Entries, Entries]:
    return {}, entries


_SPLITTERS: dict[str, Callable[[Entries], tuple[Entries, Entries]]] = {
    "units": split_units,
    "sysctl": _split_sysctl,
    "files": _split_files,
    "binaries": _split_files,
    "containers": _split_containers,
    "cgroups": _split_cgroups,
    "counters": _all_moving,
    "stalls": _all_moving,
}
