"""What `ethtool` says of an interface: by ioctl, none of which needs a privilege, or from its recorded output."""

from __future__ import annotations

import errno
import fcntl
import re
import socket
import struct
from array import array
from typing import Any

from ..host import RECORDED_COMMANDS, Host

SIOCETHTOOL = 0x8946
GDRVINFO, GRINGPARAM, GSTRINGS, GSSET_INFO, GFEATURES = 0x03, 0x10, 0x1B, 0x37, 0x3A
FEATURES = 4  # the number of that set of strings
NAME_BYTES = 32
# The kernel's names for the features that the program calls otherwise.
_AS_PRINTED = {
    "rx-checksum": "rx-checksumming",
    "rx-gro": "generic-receive-offload",
    "rx-hashing": "receive-hashing",
    "rx-lro": "large-receive-offload",
    "rx-ntuple-filter": "ntuple-filters",
    "rx-vlan-hw-parse": "rx-vlan-offload",
    "tx-generic-segmentation": "generic-segmentation-offload",
    "tx-vlan-hw-insert": "tx-vlan-offload",
}
_HEADINGS = ("tx-checksumming", "scatter-gather", "tcp-segmentation-offload")


def ask(interface: str, header: bytes, room: int) -> bytes:
    buffer = array("B", header + bytes(room))
    request = struct.pack("16sP", interface.encode(), buffer.buffer_info()[0]).ljust(40, b"\0")
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        fcntl.ioctl(handle, SIOCETHTOOL, request)
    return buffer.tobytes()


def count_strings(interface: str, string_set: int) -> int:
    return int(struct.unpack_from("I", ask(interface, struct.pack("IIQ", GSSET_INFO, 0, 1 << string_set), 4), 16)[0])


def text_at(data: bytes, offset: int) -> str:
    return data[offset : offset + NAME_BYTES].partition(b"\0")[0].decode(errors="replace")


def settings(host: Host, interface: str) -> dict[str, Any]:
    """Firmware, ring sizes, and the offloads that can be switched. What the driver does not tell is empty."""
    if not host.live:
        return _recorded(host, interface)
    found = {}
    for name, query in (("firmware", _firmware), ("rings", _rings), ("offloads", _offloads)):
        try:
            found[name] = query(interface)
        except OSError as error:
            if error.errno not in (errno.EOPNOTSUPP, errno.ENODEV):
                raise
    return found


def _firmware(interface: str) -> str:
    return text_at(ask(interface, struct.pack("I", GDRVINFO), 192), 4 + 2 * NAME_BYTES)


def _rings(interface: str) -> dict[str, int]:
    receive, _, _, transmit = struct.unpack_from("4I", ask(interface, struct.pack("I", GRINGPARAM), 32), 20)
    return {"rx": receive, "tx": transmit}


def _offloads(interface: str) -> dict[str, str]:
    count = count_strings(interface, FEATURES)
    names = ask(interface, struct.pack("III", GSTRINGS, FEATURES, count), count * NAME_BYTES)
    blocks = (count + 31) // 32
    states = ask(interface, struct.pack("II", GFEATURES, blocks), blocks * 16)
    found = {}
    for index in range(count):
        available, _, active, never_changed = struct.unpack_from("4I", states, 8 + index // 32 * 16)
        bit, name = 1 << index % 32, text_at(names, 12 + index * NAME_BYTES)
        if name and available & bit and not never_changed & bit:
            found[_AS_PRINTED.get(name, name)] = "on" if active & bit else "off"
    return dict(sorted(found.items()))


def _recorded(host: Host, interface: str) -> dict[str, Any]:
    about, rings, features = (host.value(f"{RECORDED_COMMANDS}/ethtool-{flag}-{interface}") for flag in "igk")
    switches = re.findall(r"(?m)^[ \t]*([\w-]+): (on|off)(?: \[requested \w+\])?[ \t\r]*$", features)
    return {
        "firmware": "".join(re.findall(r"(?m)^firmware-version: *(.*)", about)).strip(),
        # The limits are printed first, so the current sizes replace them.
        "rings": {way.lower(): int(size) for way, size in re.findall(r"(?m)^([RT]X):\s+(\d+)", rings)},
        "offloads": {name: state for name, state in sorted(switches) if name not in _HEADINGS},
    }
