"""Who is calling.

A node checks in every few minutes, so a short-lived cache of tokens would never be hit. Each process remembers
tokens for good instead, and asks the database every second which ones were revoked.
"""

import hmac
import time
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from starlette.concurrency import run_in_threadpool
from starlette.types import Scope

from fleetdiff.api.gathering import Gathering
from fleetdiff.api.rate import RateLimit
from fleetdiff.model.access import ALLOWED_SCOPES, Permission, TokenScope
from fleetdiff.model.errors import Forbidden, Unauthorized
from fleetdiff.model.times import stamp
from fleetdiff.service import tokens
from fleetdiff.service.context import Context
from fleetdiff.store.access import tokens as store

REVOCATION_POLL_SECONDS = 1.0
MAX_REMEMBERED = 200_000
FAILURES_PER_SECOND = 10


@dataclass(frozen=True, slots=True)
class Principal:
    name: str
    scope: TokenScope
    node_id: str | None = None
    token_id: str | None = None
    via: Literal["bearer", "session", "proxy", "demo"] = "bearer"
    csrf_token: str = ""

    def allows(self, permission: Permission) -> bool:
        return self.scope in ALLOWED_SCOPES[permission]

    def require(self, permission: Permission) -> None:
        if not self.allows(permission):
            raise Forbidden(f"this needs the scope {' or '.join(ALLOWED_SCOPES[permission])}, not {self.scope}")

    def may_write(self, node_id: str) -> None:
        self.require("ingest")
        if self.scope == "node" and node_id != self.node_id:
            raise Forbidden(f"this token belongs to {self.node_id!r} and cannot report for {node_id[:200]!r}")


@dataclass(slots=True)
class _Remembered:
    digest: bytes
    principal: Principal
    good_until: datetime  # Its expiry, or when its use is next to be recorded.


class Authenticator:
    """Used from the event loop alone, so it needs no lock."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._remembered: dict[str, _Remembered] = {}
        self._good_tokens = Gathering(self._look_up_many)
        self._revocation: int | None = None
        self._polled_at = -float("inf")
        self._requests = RateLimit(context.settings.requests_per_second, "requests")
        self._node_requests = RateLimit(context.settings.node_requests_per_second, "requests")
        self._failures = RateLimit(FAILURES_PER_SECOND, "requests without a valid token")

    async def bearer(self, scope: Scope) -> Principal:
        try:
            principal = await self._principal(bearer_token(scope))
        except Unauthorized:
            self._failures.count(client_address(scope) or "")
            raise
        self.admit(scope, principal)
        return principal

    def admit(self, scope: Scope, principal: Principal) -> None:
        scope["principal"] = principal
        (self._node_requests if principal.node_id else self._requests).count(principal.token_id or principal.name)

    async def _principal(self, secret: str | None) -> Principal:
        if not secret:
            raise Unauthorized("no token: send `Authorization: Bearer TOKEN`; the command line reads FLEETDIFF_TOKEN")
        token_id = id_of(secret)
        await self._forget_revoked()
        known = self._remembered.get(token_id)
        if (
            known
            and self._context.now() < known.good_until
            and hmac.compare_digest(known.digest, tokens.digest(secret))
        ):
            return known.principal
        revocation = self._revocation
        known = await self._good_tokens.ask(secret) or await run_in_threadpool(self._look_up, secret)
        if revocation == self._revocation:  # Otherwise its revocation may have passed us by during the look-up.
            if len(self._remembered) >= MAX_REMEMBERED:
                self._remembered.clear()
            self._remembered[token_id] = known
        return known.principal

    async def _forget_revoked(self) -> None:
        started = time.monotonic()
        revoked_here, self._context.has_revoked = self._context.has_revoked, False
        if not revoked_here and started - self._polled_at < REVOCATION_POLL_SECONDS:
            return
        self._polled_at = started
        try:
            latest, revoked = await run_in_threadpool(store.revoked_since, self._context.db, self._revocation)
        except BaseException:
            self._polled_at = -float("inf")
            raise
        if self._revocation is None:
            self._remembered.clear()
        self._revocation = latest
        for token_id in revoked:
            self._remembered.pop(token_id, None)

    def _look_up(self, secret: str) -> _Remembered:
        token = verify(self._context, secret)
        now = self._context.now()
        if _use_is_due(token, now) and not store.mark_used(self._context.db, token.id, now):
            raise Unauthorized("this token was revoked")
        return _remembered(token, now)

    def _look_up_many(self, secrets: Collection[str]) -> dict[str, _Remembered]:
        """After a restart every node's token is new. One that is refused, or would have to wait, is left out."""
        db, now = self._context.db, self._context.now()
        found = {token.id: token for token in store.get_many(db, map(id_of, secrets))}
        good = {
            secret: token
            for secret in secrets
            if (token := found.get(id_of(secret))) and _is_of(token, secret) and tokens.state(token, now) == "active"
        }
        due = {token.id for token in good.values() if _use_is_due(token, now)}
        unmarked = due and due - store.mark_free_ones_used(db, due, now)
        return {secret: _remembered(token, now) for secret, token in good.items() if token.id not in unmarked}


def _precision(token: store.StoredToken) -> timedelta:
    """Of the time of its last use."""
    return timedelta(days=1) if token.node_id else timedelta(hours=1)


def _use_is_due(token: store.StoredToken, now: datetime) -> bool:
    return token.last_used_at is None or now - token.last_used_at >= _precision(token)


def _remembered(token: store.StoredToken, now: datetime) -> _Remembered:
    """Once its use is recorded."""
    next_due = (now if _use_is_due(token, now) else token.last_used_at or now) + _precision(token)
    good_until = min(next_due, token.expires_at or next_due)
    return _Remembered(token.digest, Principal(token.name, token.scope, token.node_id, token.id), good_until)


def _is_of(token: store.StoredToken, secret: str) -> bool:
    return hmac.compare_digest(token.digest, tokens.digest(secret))


def id_of(secret: str) -> str:
    shape = tokens.TOKEN_SHAPE.fullmatch(secret)
    if shape is None:
        raise Unauthorized("this is not a fleetdiff token; `fleetdiff token create` makes one")
    return shape[1]


def verify(context: Context, secret: str) -> store.StoredToken:
    token = store.get(context.db, id_of(secret))
    if token is None or not _is_of(token, secret):
        raise Unauthorized("this service does not know the token")
    match tokens.state(token, context.now()):
        case "revoked":
            raise Unauthorized("this token was revoked")
        case "expired" if token.expires_at:
            raise Unauthorized(f"this token expired at {stamp(token.expires_at)}")
    return token


def header(scope: Scope, name: bytes) -> str | None:
    for key, value in scope["headers"]:
        if key == name:
            return str(value.decode("latin-1"))
    return None


def bearer_token(scope: Scope) -> str | None:
    scheme, _, secret = (header(scope, b"authorization") or "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else None


def client_address(scope: Scope) -> str | None:
    client = scope.get("client")
    return str(client[0]) if client else None
