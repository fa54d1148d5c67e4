"""A node's side of the conversation with the service, and the state that it keeps between runs."""

from __future__ import annotations

import json
import os
import sys
import time
from contextlib import suppress
from typing import Any, Callable

from fleetdiff_collector.delivery import delta, disk
from fleetdiff_collector.delivery.keys import ENROLMENT_FILE, parse_hex
from fleetdiff_collector.delivery.options import TOKEN
from fleetdiff_collector.delivery.spool import Spool
from fleetdiff_collector.delivery.transport import Transport
from fleetdiff_collector.errors import DeliveryError, Undelivered
from fleetdiff_collector.redact import Redactor, key_id
from fleetdiff_collector.times import timestamp

BASE_FILE = "acknowledged.json.gz"
REFUSED_FILE = "refused.json.gz"
SHUTDOWN_SECONDS = 5.0
# The service will never take this snapshot, however often it is sent.
_REFUSALS = (413, 422)


def log(message: str) -> None:
    """A reply may quote what it was sent, so even our own messages are redacted."""
    line = "".join(character if character.isprintable() else " " for character in Redactor(None).text(message))
    with suppress(OSError):  # The journal may be what is broken.
        print(f"fleetdiff-collector: {line}", file=sys.stderr, flush=True)


class Courier:
    def __init__(
        self, node_id: str, transport: Transport, read_token: Callable[[], str | None], state_dir: str, spool_bytes: int
    ) -> None:
        self.node_id = node_id
        self.refused = 0
        self._transport = transport
        self._read_token = read_token
        self._state_dir = state_dir
        self._spool = Spool(os.path.join(state_dir, "spool"), spool_bytes)
        self._unspooled: dict[str, Any] | None = None
        self._fleets_key_id: object = None  # as the last receipt named it
        self._owner = {"node_id": node_id, "server": transport.server}
        self._enrolment = self._load(ENROLMENT_FILE)
        self._base = self._load(BASE_FILE)

    @property
    def is_enrolled(self) -> bool:
        return isinstance(self._enrolment.get("token"), str)

    @property
    def key(self) -> bytes | None:
        return parse_hex(self._enrolment.get("redaction_key"))

    @property
    def waiting(self) -> int:
        return len(self._spool.names()) + (self._unspooled is not None)

    def enrolment_token(self) -> str:
        token = self._read_token()
        if token is None:
            raise DeliveryError("this node must enrol: set FLEETDIFF_TOKEN or --token-file to an enroll token")
        return token

    def enrol(self) -> None:
        """Trades the operator's token for one that writes this node's snapshots only, and for the fleet's key."""
        reply = self._transport.post("/api/v1/enroll", self.enrolment_token(), {"node_id": self.node_id})
        if not TOKEN.fullmatch(str(reply.get("token") or "")) or not parse_hex(reply.get("redaction_key")):
            raise Undelivered(f"{self._transport.server} did not enrol this node as fleetdiff does; check --server")
        self._enrolment = {**self._owner, "token": reply["token"], "redaction_key": reply["redaction_key"]}
        self._save(ENROLMENT_FILE, self._enrolment)
        log(f"enrolled {self.node_id} with {self._transport.server}")

    def accept(self, snapshot: dict[str, Any]) -> None:
        """Spools a redacted snapshot before any attempt to send it, so that no crash can lose it."""
        self._unspooled = None
        try:
            if dropped := self._spool.add(snapshot):
                log(f"the spool is full: dropped the oldest {dropped}")
        except OSError as error:  # A node with a full disk is one that we most want to hear from.
            self._unspooled = snapshot
            log(f"cannot write to {self._spool.folder} ({error.strerror}): keeping the newest snapshot in memory")

    def deliver(self) -> None:
        """Sends all that waits, oldest first. Raises at the first failure that a later attempt may not meet."""
        for name in self._spool.names():
            snapshot = self._spool.read(name)
            if snapshot.get("node", {}).get("id") == self.node_id:
                self._send(snapshot)
            else:
                log(f"dropped {name} from the spool: it is damaged, or came with the image from another node")
            self._spool.remove(name)
        if self._unspooled is not None:
            self._send(self._unspooled)
            self._unspooled = None
        self._follow_the_key()

    def announce_shutdown(self) -> None:
        if self.is_enrolled:
            notice = {"node_id": self.node_id, "at": timestamp(time.time())}
            self._transport.post("/api/v1/shutdowns", self._enrolment["token"], notice, SHUTDOWN_SECONDS)

    def _send(self, snapshot: dict[str, Any]) -> None:
        try:
            reply = self._send_changes(snapshot) or self._post("/api/v1/snapshots", snapshot)
        except Undelivered as error:
            if error.status not in _REFUSALS:
                raise
            self.refused += 1
            self._save(REFUSED_FILE, snapshot)
            log(f"{error}; the snapshot is kept as {os.path.join(self._state_dir, REFUSED_FILE)}")
            return
        if "receipt" not in reply:
            raise Undelivered(f"{self._transport.server} gave no receipt for the snapshot; check --server")
        self._base = {**self._owner, "receipt": reply["receipt"], "snapshot": snapshot}
        self._save(BASE_FILE, self._base)
        self._fleets_key_id = reply.get("key_id")

    def _follow_the_key(self) -> None:
        """After a rotation. The old key still serves, so a failure only waits for the next receipt."""
        named, self._fleets_key_id = self._fleets_key_id, None
        if not named or (self.key and key_id(self.key) == named):
            return
        try:
            key = parse_hex(self._transport.get("/api/v1/redaction-key", self._enrolment["token"]).get("redaction_key"))
        except Undelivered as error:
            log(f"cannot fetch the fleet's new redaction key: {error}")
            return
        if key and key != self.key:
            self._enrolment["redaction_key"] = key.hex()
            self._save(ENROLMENT_FILE, self._enrolment)
            log("took up the fleet's new redaction key")

    def _send_changes(self, snapshot: dict[str, Any]) -> dict[str, Any] | None:
        receipt = self._base.get("receipt")
        changes = delta.check_in(receipt, self._base["snapshot"], snapshot) if receipt else None
        if changes is None:
            return None
        try:
            return self._post("/api/v1/checkins", changes)
        except Undelivered as error:
            if error.status in (400, 404, 409, *_REFUSALS):
                return None
            raise

    def _post(self, path: str, document: dict[str, Any]) -> dict[str, Any]:
        try:
            return self._transport.post(path, self._enrolment["token"], document)
        except Undelivered as error:
            if error.status != 401:
                raise
        try:
            self.enrol()  # The node's token was revoked, or the service has a new database.
        except DeliveryError as error:  # Without a status: it is not the snapshot that was refused.
            raise Undelivered(f"the node's token is no longer valid, and {error}", None, error.retry_after) from None
        return self._transport.post(path, self._enrolment["token"], document)

    def _load(self, name: str) -> dict[str, Any]:
        """State that was baked into an image, or that another service issued, is not ours."""
        state = disk.read_document(os.path.join(self._state_dir, name))
        return state if all(state.get(field) == value for field, value in self._owner.items()) else {}

    def _save(self, name: str, document: dict[str, Any]) -> None:
        path = os.path.join(self._state_dir, name)
        try:
            disk.write(path, disk.pack(document) if name.endswith(".gz") else json.dumps(document).encode())
        except OSError as error:
            log(f"cannot write {path}: {error.strerror}")
