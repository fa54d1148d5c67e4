"""The node's own mounts, the disks under them, fstab and swap. Each goes by its mount point: devices' names vary."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from .. import identity
from ..host import ABSENT, Host
from ..survey import Survey
from .kernel import chosen

# Process 1's, since the collector's own unit or pod sees everything read-only.
MOUNTS = "/proc/1/mountinfo"
FORCED = "forced read-only"
_NOT_THE_NODES = re.compile(
    # Pods' and containers' volumes and roots, wherever their daemon keeps them.
    r".*/(pods/[0-9a-f-]{32,36}/|plugins/kubernetes\.io|io\.containerd\.|tmpmounts/|csi/|[0-9a-f]{64}(/|$))"
    r"|.*/(kubelet/(pods|plugins)|docker/(overlay2?|containers|plugins|volumes)|containers/storage|lib/(ecs|snapd))\b"
    # Images' layers, as SOCI, stargz, Nydus and OverlayBD mount them while some container needs them.
    r"|.*/(snapshots/\d+/(fs|mnt|block/mountpoint)|[^/]{0,255}nydus[^/]{0,255}/mnt)(/|$)"
    # Sessions, snaps, and what the kernel's own trees mount when first asked.
    r"|/(run|var/run|tmp|var/tmp|snap|proc|sys(?!/fs/bpf$)|dev(?!/shm$|/hugepages))/"
)
_COME_AND_GO = re.compile(r"nsfs|rpc_pipefs|nfsd|squashfs|fuse\.(gvfs|portal|lxcfs|snap).*")
# Said elsewhere, chosen for each connection or disk, or derived from the size of memory.
_NO_SETTING = re.compile(
    r"r[ow]$|emergency_ro$|(size|nr_inodes|(client|mount)?addr|(mount)?port|fd|pgrp|pipe_ino|sunit|swidth|stripe"
    r"|(lower|upper|work)dir|subvolid|[rw]fd)="
)
_UNITS_IN_MB = {"k": 1 / 1024, "m": 1, "g": 1024}


def read(host: Host, survey: Survey) -> dict[str, Any] | None:
    if not (host.live or host.exists(MOUNTS)):
        return None
    mounts, devices = {}, {}
    automatic: tuple[str, ...] = ()
    for line in host.read(MOUNTS).splitlines():
        head, _, tail = line.partition(" - ")
        _, _, device, _, point, own, *_ = head.split(" ")
        kind, source, shared = tail.split(" ")[:3]
        point = _unescaped(point)
        # What an automount holds is there only while somebody uses it.
        if _NOT_THE_NODES.match(point) or _COME_AND_GO.fullmatch(kind) or f"{point}/".startswith(automatic):
            continue
        if kind == "autofs":
            automatic += (f"{point}/",)
        mounts[point] = _mount(kind, _unescaped(source), own.split(","), shared.split(","))
        if kind == "ext4" and "rw" in own.split(",") and _stopped_by_an_error(host, device):
            mounts[point]["access"] = FORCED
        devices[point] = device
    first = {devices[point]: point for point in sorted(devices, key=lambda point: (len(point), point), reverse=True)}
    disks = {point: disk for device, point in first.items() if (disk := _disk(host, device))}
    section = {"mounts": mounts, "disks": disks, "fstab": dict(_fstab(host)), "swap": dict(_swap(host))}
    return {name: dict(sorted(part.items())) for name, part in section.items()}


def _mount(kind: str, source: str, own: list[str], shared: list[str]) -> dict[str, Any]:
    # The kernel answers an error by making the file system read-only, and leaves its mounts as they were.
    forced = "emergency_ro" in shared or ("ro" in shared and "rw" in own)
    mount: dict[str, Any] = {
        "type": kind,
        "access": FORCED if forced else "read-only" if "ro" in own else "read-write",
        "options": ",".join(sorted({option for option in own + shared if not _NO_SETTING.match(option)})),
    }
    if ":/" in source or source.startswith("//"):
        mount["source"] = source
    if size := re.search(r"(?:^|,)size=(\d+)([kmg])", ",".join(shared)):
        mount["size_mb"] = _about(int(size[1]) * _UNITS_IN_MB[size[2]])
    return mount


def _stopped_by_an_error(host: Host, device: str) -> bool:
    """Some kernels, such as Debian 12's, refuse writes after an error and go on listing the file system as `rw`."""
    name = host.value(f"/sys/dev/block/{device}/uevent").partition("DEVNAME=")[2].partition("\n")[0]
    failed_at = host.value(f"/sys/fs/ext4/{name}/last_error_time")
    if not failed_at.isdigit() or int(failed_at) <= (identity.boot_time(host) or 0):
        return False
    return "errors=remount-ro" in host.value(f"/proc/fs/ext4/{name}/options").split()


def _disk(host: Host, device: str) -> dict[str, Any]:
    if device.startswith("0:"):
        return {}
    base = f"/sys/dev/block/{device}"
    sectors = host.value(f"{base}/size")
    base += "/.." if host.exists(f"{base}/partition") else ""
    found = {
        "size_gb": _about(int(sectors) / (1 << 21)) if sectors.isdigit() else None,
        "model": host.value(f"{base}/device/model"),
        "raid": host.value(f"{base}/md/level"),
        "scheduler": chosen(host.value(f"{base}/queue/scheduler")),
        "read_ahead_kb": host.value(f"{base}/queue/read_ahead_kb"),
        "write_cache": host.value(f"{base}/queue/write_cache"),
    }
    return {name: value for name, value in found.items() if value}


def _fstab(host: Host) -> Iterator[tuple[str, dict[str, str]]]:
    with suppress(*ABSENT):
        for line in host.read("/etc/fstab").lstrip("\ufeff").splitlines():
            if len(fields := line.split()) > 2 and not fields[0].startswith("#"):
                source, point, kind, options = map(_unescaped, [*fields, "defaults"][:4])
                # A disk that is formatted at launch has its own id, and NVMe numbers disks as they answer.
                source = re.sub(r"^((?:PART)?UUID|/dev/disk/by-(?:\w*uu)?id|/dev/nvme|/dev/md).*", r"\1", source)
                point = f"swap:{source}" if kind == "swap" else point.rstrip("/") or "/"
                yield point, {"source": source, "type": kind, "options": ",".join(sorted(options.split(",")))}


def _swap(host: Host) -> Iterator[tuple[str, dict[str, int]]]:
    sizes: dict[str, int] = {}
    with suppress(*ABSENT):  # A kernel may be built without swap.
        for line in host.read("/proc/swaps").splitlines()[1:]:
            path, *_, kind, size, _, _ = line.split()
            name = "zram" if "/zram" in path else _unescaped(path) if kind == "file" else kind
            sizes[name] = sizes.get(name, 0) + int(size)
    return ((name, {"size_mb": _about(size / 1024)}) for name, size in sizes.items())


def _about(number: float) -> int:
    """Three digits, so that machines whose memory differs a little mostly say the same."""
    return round(float(f"{number:.3g}"))


def _unescaped(text: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), text)
