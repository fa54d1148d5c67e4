"""Kernel parameters, without those that move, those that are secret, and those of single interfaces."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterator

from ..errors import Unreadable, raise_if_any
from ..host import Host
from ..survey import Survey

_LEFT_OUT = re.compile(
    # Secrets.
    r".*\.(tcp_fastopen_key|stable_secret|netdev_rss_key)$"
    # Reading the first flushes every CPU's statistics; entering the second triggers an automount.
    r"|(vm\.stat_refresh|fs\.binfmt_misc)$"
    # Counters, identity, and values that the kernel changes by itself.
    r"|fs\.(file-nr|inode-nr|inode-state|dentry-state|aio-nr|quota|nfs\.nsm_local_state)$"
    r"|kernel\.(random|ns_last_pid|pty\.nr|perf_event_max_sample_rate|hostname|sched_domain|hung_task_detect_count)$"
    r"|(net\.netfilter\.nf_conntrack_count|dev\.cdrom\.info|sunrpc\.transports)$"
    # Reading needs CAP_SYS_ADMIN, so they would be absent under the hardened unit and present under sudo.
    r"|(net\.core\.bpf_jit_(harden|kallsyms|limit)|kernel\.\w{0,64}apparmor\w*)$"
    # Interfaces come and go with pods.
    r"|net\.\w+\.(conf|neigh)\.(?!(all|default)(\.|$))"
)


def read(host: Host, survey: Survey) -> dict[str, str]:
    values, denied = {}, []
    for name, path in sorted(_entries(host, host.locate("/proc/sys"), "")):
        try:
            descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
            try:
                values[name] = " ".join(os.read(descriptor, 8192).decode(errors="replace").split())
            finally:
                os.close(descriptor)
        except PermissionError:
            # Root is refused only where an entry is a trigger to write to, or has no value to show.
            if os.geteuid() and os.stat(path).st_mode & stat.S_IRUSR:
                denied.append(f"{name}: permission denied")
        except OSError:
            continue  # Some entries fail until they are set.
    if not values:
        raise Unreadable("/proc/sys is empty")
    raise_if_any(denied, values)
    return values


def _entries(host: Host, directory: str, prefix: str) -> Iterator[tuple[str, str]]:
    host.time_left()
    for entry in list(os.scandir(directory)):
        name = prefix + entry.name.replace(".", "/")
        if _LEFT_OUT.match(name):
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from _entries(host, entry.path, f"{name}.")
        elif entry.is_file(follow_symlinks=False):
            yield name, entry.path
