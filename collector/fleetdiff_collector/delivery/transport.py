"""One request to the service: gzip, TLS, proxies and a time limit on the whole exchange."""

from __future__ import annotations

import http.client
import json
import re
import ssl
import threading
import time
import urllib.error
import urllib.request
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from typing import Any
from urllib.parse import urlsplit

from fleetdiff_collector import __version__
from fleetdiff_collector.delivery import disk
from fleetdiff_collector.errors import DeliveryError, Undelivered
from fleetdiff_collector.times import timestamp

TIMEOUT_SECONDS = 30.0
MAX_REPLY_BYTES = 64 * 1024
MAX_RETRY_AFTER_SECONDS = 3600.0


class Transport:
    def __init__(self, server: str, ca_file: str | None = None, proxy: str | None = None) -> None:
        self.server = _checked_url(server, "--server").rstrip("/")
        if "@" in self.server or "?" in self.server:
            raise DeliveryError("--server takes no credentials and no query; put the token in FLEETDIFF_TOKEN")
        proxies = dict.fromkeys(("http", "https"), _checked_url(proxy, "--proxy")) if proxy else None
        # Built by hand, so that it follows no redirect: one would carry the token to another host.
        self._opener = urllib.request.OpenerDirector()
        self._opener.add_handler(urllib.request.ProxyHandler(proxies))
        self._opener.add_handler(urllib.request.HTTPHandler())
        self._opener.add_handler(urllib.request.UnknownHandler())
        if ca_file or self.server.startswith("https:"):
            self._opener.add_handler(urllib.request.HTTPSHandler(context=_tls_context(ca_file)))

    def post(self, path: str, token: str, document: Any, timeout: float = TIMEOUT_SECONDS) -> dict[str, Any]:
        packed = {"Content-Type": "application/json", "Content-Encoding": "gzip"}
        return self._request(path, token, disk.pack(document), packed, timeout)

    def get(self, path: str, token: str) -> dict[str, Any]:
        return self._request(path, token, None, {}, TIMEOUT_SECONDS)

    def _request(
        self, path: str, token: str, body: bytes | None, about_the_body: dict[str, str], timeout: float
    ) -> dict[str, Any]:
        headers = {
            "Authorization": f"Bearer {token}",
            **about_the_body,
            "Fleetdiff-Sent-At": timestamp(time.time()),  # lets the service correct a wrong clock
            "User-Agent": f"fleetdiff-collector/{__version__}",
        }
        request = urllib.request.Request(self.server + path, body, headers)
        outcomes: list[dict[str, Any] | Undelivered] = []
        # A socket's timeout bounds neither name resolution nor a reply that drips.
        worker = threading.Thread(target=lambda: outcomes.append(self._exchange(request, timeout)), daemon=True)
        worker.start()
        worker.join(timeout)
        if not outcomes:
            raise Undelivered(f"{self.server} did not answer within {timeout:g} s")
        if isinstance(outcomes[0], Undelivered):
            raise outcomes[0]
        return outcomes[0]

    def _exchange(self, request: urllib.request.Request, timeout: float) -> dict[str, Any] | Undelivered:
        try:
            with self._opener.open(request, timeout=timeout) as reply:
                status, headers, body = reply.status, reply.headers, reply.read(MAX_REPLY_BYTES)
        except (OSError, http.client.HTTPException, ValueError) as error:
            return Undelivered(f"cannot reach {self.server}: {_cause(error)}")
        try:
            document = json.loads(body)
        except (ValueError, RecursionError):
            document = None
        if 200 <= status < 300:
            if isinstance(document, dict):
                return document
            return Undelivered(f"{self.server} answered {status}, but not as fleetdiff does; check --server")
        detail = document.get("detail") if isinstance(document, dict) else None
        if 300 <= status < 400:
            detail = f"redirects are not followed; set --server for {headers.get('Location', 'the new address')}"
        message = f"{self.server} answered {status}" + (f": {str(detail)[:300]}" if detail else "")
        return Undelivered(message, status, _retry_after(headers.get("Retry-After", ""), headers.get("Date", "")))


def _checked_url(url: str, flag: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not re.search(r"\s", url):
            return url
    raise DeliveryError(f"{flag} must be a URL such as https://host.example.com:8443")


def _tls_context(ca_file: str | None) -> ssl.SSLContext:
    if not ca_file:
        return ssl.create_default_context()
    certificates = disk.read_setting(ca_file, "CA certificate")
    if isinstance(certificates, str):  # Bundles name their issuers in comments, in any script.
        certificates = certificates.encode("ascii", "ignore").decode()
    try:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(cadata=certificates)
    except (ssl.SSLError, ValueError):
        raise DeliveryError(f"{ca_file}: holds no certificate in PEM or DER form") from None
    return context


def _cause(error: Exception) -> str:
    reason = error.reason if isinstance(error, urllib.error.URLError) else error
    if isinstance(reason, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({reason.verify_message}); give your CA with --ca-file"
    return str(getattr(reason, "strerror", None) or reason) or type(reason).__name__


def _retry_after(header: str, date: str) -> float:
    """Seconds, or a date, which is read against the service's clock where the reply gives it."""
    if re.fullmatch(r"[0-9]{1,12}(?:\.[0-9]+)?", header.strip()):
        return min(float(header), MAX_RETRY_AFTER_SECONDS)
    try:
        then, now = parsedate_tz(header), parsedate_tz(date)
        if then is None:
            return 0
        seconds = mktime_tz(then) - (mktime_tz(now) if now else time.time())
    except (ValueError, OverflowError, IndexError):
        return 0
    return min(max(seconds, 0), MAX_RETRY_AFTER_SECONDS)
