"""When the certificates that a node depends on begin and end. Nothing else of them is sent."""

from __future__ import annotations

import binascii
import re
from collections.abc import Iterator
from contextlib import suppress

from ..errors import noting, raise_if_any
from ..host import ABSENT, Host
from ..survey import Survey

MAX_BYTES = 64 << 10  # A larger file is a store of public authorities, of which some have always ended.
WATCHED = (
    *("/var/lib/kubelet/pki/*-current.pem", "/var/lib/kubelet/pki/kubelet.crt", "/etc/kubernetes/pki/**/*.crt"),
    *("/etc/containerd/certs.d/*/*.c*rt", "/etc/docker/certs.d/*/*.c*rt", "/var/lib/rancher/*/agent/*.crt"),
)
_NAMED_SO = re.compile(r"\.(crt|ce?rt?|pem)$")
_OF_AUTHORITIES = re.compile(r"(?i)[/._-](ca|bundle|roots?)[._-][^/]{0,255}$")
_PEM = re.compile(rb"-----BEGIN CERTIFICATE-----([^-]+)-----END")
# In DER, the first sequence of two times is the validity.
_VALIDITY = re.compile(rb"\x30[\x1e\x20\x22](?:\x17\x0d|\x18\x0f)(\d{12,14})Z(?:\x17\x0d|\x18\x0f)(\d{12,14})Z")


def read(host: Host, survey: Survey) -> dict[str, dict[str, str]] | None:
    found = {}
    problems: list[str] = []
    for pattern in (*WATCHED, *survey.settings.files):
        with noting(problems):
            for path in filter(_NAMED_SO.search, host.glob(pattern)):
                with noting(problems), suppress(*ABSENT):
                    if host.stat(path).st_size <= MAX_BYTES and (terms := list(_terms(host.read_bytes(path)))):
                        # A file of authorities holds while any does. Of a chain, the first is the node's own.
                        end, start = max(terms) if _OF_AUTHORITIES.search(path) else terms[0]
                        found[path] = {"not_before": start, "not_after": end}
    raise_if_any(problems, found)
    return dict(sorted(found.items())) or None


def _terms(data: bytes) -> Iterator[tuple[str, str]]:
    for block in _PEM.findall(data) or [None]:
        with suppress(binascii.Error):
            if validity := _VALIDITY.search(binascii.a2b_base64(block) if block else data):
                yield _time(validity[2].decode()), _time(validity[1].decode())


def _time(digits: str) -> str:
    if len(digits) == 12:
        digits = ("19" if digits >= "50" else "20") + digits
    return f"{digits[:4]}-{digits[4:6]}-{digits[6:8]}T{digits[8:10]}:{digits[10:12]}:{digits[12:]}Z"
