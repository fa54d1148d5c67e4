"""Who this node is: its id, its addresses, and when it was launched and booted."""

from __future__ import annotations

import hashlib
import re
import socket
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from .host import Host
from .times import timestamp

MAX_ADDRESSES = 64
# Bridges and tunnels of container runtimes: their addresses are shared by every node, or come and go with pods.
_NOT_THE_NODES = re.compile(r"lo$|docker|br-|veth|cni|cali|flannel|kube-|lxc|cilium|virbr|eni|nodelocal|pod-id|tunl")


def node_id(host: Host, instance: Mapping[str, Any]) -> str:
    """Never read from the disk alone, which clones of an image share."""
    asset_tag = host.value("/sys/class/dmi/id/board_asset_tag")
    if re.fullmatch(r"i-[0-9a-f]+", asset_tag):
        return asset_tag
    # Hand-made cloud-init seeds give every guest an id like "iid-local01" or "nocloud".
    if re.search(r"[0-9a-fA-F]{8}", instance.get("id", "")):
        return str(instance["id"])
    uuid = host.value("/sys/class/dmi/id/product_uuid").lower()
    marks = (host.value("/etc/machine-id"), uuid, _hardware_address(host) or hostname(host))
    # Recorded trees that say nothing of who they are would otherwise all be one node.
    seed = " ".join(marks) if any(marks) else host.root
    return "node-" + hashlib.sha256(seed.encode(errors="replace")).hexdigest()[:20]


def hostname(host: Host) -> str:
    return host.value("/proc/sys/kernel/hostname") or host.value("/etc/hostname")


def boot_id(host: Host) -> str:
    return host.value("/proc/sys/kernel/random/boot_id")


def boot_time(host: Host) -> int | None:
    match = re.search(r"^btime (\d+)", host.value("/proc/stat"), re.MULTILINE)
    return int(match[1]) if match else None


def first_boot_time(host: Host) -> float | None:
    """When cloud-init first did its once-per-instance work."""
    with suppress(OSError):
        return min((host.stat(path).st_mtime for path in host.glob("/var/lib/cloud/instance/sem/*")), default=None)
    return None


def describe(host: Host, instance: Mapping[str, Any]) -> dict[str, Any]:
    booted, first_booted = boot_time(host), first_boot_time(host)
    launched = first_booted and min(first_booted, booted or first_booted)
    addresses = [*_ipv4_addresses(host), *_ipv6_addresses(host)][:MAX_ADDRESSES]
    if not addresses and "address" in instance:
        addresses = [instance["address"]]
    node = {
        "hostname": hostname(host),
        "addresses": addresses,
        "boot_id": boot_id(host),
        "booted_at": booted and timestamp(booted),
        "launched_at": instance.get("launched_at") or (launched and timestamp(launched)),
    }
    return {key: value for key, value in node.items() if value}


def _hardware_address(host: Host) -> str:
    with suppress(OSError):
        for name in host.listdir("/sys/class/net"):
            if host.exists(f"/sys/class/net/{name}/device"):
                return host.value(f"/sys/class/net/{name}/address")
    return ""


def _ipv4_addresses(host: Host) -> Iterator[str]:
    subnets = []
    for line in host.value("/proc/net/route").splitlines()[1:]:
        name, destination, gateway, *_, mask, _, _, _ = line.split()
        if not int(gateway, 16) and int(mask, 16) and not _NOT_THE_NODES.match(name):
            subnets.append((bin(int(mask, 16)).count("1"), int(destination, 16), int(mask, 16)))
    for address in sorted(set(re.findall(r"([\d.]{7,15})\n\s+/32 host LOCAL", host.value("/proc/net/fib_trie")))):
        number = int.from_bytes(socket.inet_aton(address), sys.byteorder)
        if lengths := [length for length, network, mask in subnets if number & mask == network]:
            yield f"{address}/{max(lengths)}"


def _ipv6_addresses(host: Host) -> Iterator[str]:
    for line in sorted(host.value("/proc/net/if_inet6").splitlines()):
        address, _, length, scope, _, name = line.split()
        if scope == "00" and not _NOT_THE_NODES.match(name):
            yield f"{socket.inet_ntop(socket.AF_INET6, bytes.fromhex(address))}/{int(length, 16)}"
