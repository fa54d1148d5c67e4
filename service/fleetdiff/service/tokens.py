"""Making, listing and revoking tokens, and enrolling nodes."""

import hashlib
import re
import secrets
from dataclasses import asdict
from datetime import datetime, timedelta
from typing import Literal

from fleetdiff.facts.names import the_only
from fleetdiff.model.access import SCOPES, Enrollment, NewToken, Token, TokenScope
from fleetdiff.model.errors import Conflict, InputError, NotFound
from fleetdiff.service import redaction_key
from fleetdiff.service.context import Context
from fleetdiff.service.naming import nodes_named
from fleetdiff.store.access import audit as access
from fleetdiff.store.access import service_secrets
from fleetdiff.store.access import tokens as store
from fleetdiff.store.access.tokens import StoredToken

TOKEN_SHAPE = re.compile(r"fd_([0-9a-f]{16})_[0-9a-f]{48}")
MAX_NAME = 100
MAX_LIFETIME = timedelta(days=36500)
NODE_TOKENS_KEPT = timedelta(days=90)


def digest(secret: str) -> bytes:
    # Our secrets are 192 random bits, so a slow password hash would add cost and no safety.
    return hashlib.sha256(secret.encode(errors="replace")).digest()


def state(token: StoredToken, now: datetime) -> Literal["active", "expired", "revoked"]:
    if token.revoked_at:
        return "revoked"
    return "expired" if token.expires_at and token.expires_at <= now else "active"


def _described(token: StoredToken, now: datetime) -> Token:
    return Token.model_validate({**asdict(token), "state": state(token, now)})


def _mint(scope: TokenScope, name: str | None, now: datetime, actor: str) -> tuple[str, StoredToken]:
    token_id = secrets.token_hex(8)
    secret = f"fd_{token_id}_{secrets.token_hex(24)}"
    return secret, StoredToken(token_id, digest(secret), name or f"{scope}-{token_id[:6]}", scope, now, actor)


def create(
    context: Context, scope: str, *, name: str | None = None, lifetime: timedelta | None = None, actor: str
) -> NewToken:
    name = (name or "").strip()
    if scope not in SCOPES:
        raise InputError(f"no such scope: {scope!r}; choose one of {', '.join(SCOPES)}")
    if len(name) > MAX_NAME or not name.isprintable():
        raise InputError(f"a token's name is at most {MAX_NAME} printable characters")
    if lifetime is not None and not timedelta(0) < lifetime <= MAX_LIFETIME:
        raise InputError("a token's lifetime is more than nothing and at most 100 years")
    now = context.now()
    secret, token = _mint(scope, name, now, actor)
    token.expires_at = now + lifetime if lifetime else None
    store.add(context.db, token)
    return NewToken(**_described(token, now).model_dump(), token=secret)


def listing(
    context: Context,
    *,
    limit: int,
    after: str | None = None,
    scope: str | None = None,
    node_id: str | None = None,
    include_ended: bool = False,
) -> list[Token]:
    """In the order of their ids. Node tokens are as many as the nodes, so they are listed only on request."""
    now = context.now()
    active_at = None if include_ended else now
    # A node may be enrolled before it reports, so its id is looked for among the tokens first.
    if node_id and not store.listing(context.db, scope=None, node_id=node_id, active_at=None, after=None, limit=1):
        named = nodes_named(context, [node_id])[node_id]
        node_id = the_only(named, node_id).id if named else node_id
    found = store.listing(context.db, scope=scope, node_id=node_id, active_at=active_at, after=after, limit=limit)
    return [_described(token, now) for token in found]


def _stored(context: Context, token_id: str) -> StoredToken:
    if TOKEN_SHAPE.fullmatch(token_id):
        raise InputError("give the token's id, not the token: it is the part between the two underscores")
    token = store.get(context.db, token_id)
    if token is None:
        raise NotFound(f"no token has the id {token_id!r}; `fleetdiff token list` shows the ids")
    return token


def get(context: Context, token_id: str) -> Token:
    return _described(_stored(context, token_id), context.now())


def revoke(context: Context, token_id: str, *, actor: str, with_nodes: bool = False) -> Token:
    """`with_nodes` also revokes the token of each node that was enrolled with this one."""
    token = _stored(context, token_id)
    now = context.now()
    store.revoke(context.db, token, now, actor, with_nodes=with_nodes)
    context.has_revoked = True
    token.revoked_at = token.revoked_at or now
    return _described(token, now)


def enroll(
    context: Context, node_id: str, *, actor: str, enrolled_with: str | None = None, address: str | None = None
) -> Enrollment:
    key = redaction_key.described(context)
    secret, token = _mint("node", node_id, context.now(), actor)
    token.node_id, token.enrolled_with = node_id, enrolled_with
    if not store.enroll(context.db, token, address, replace_used=context.settings.reenroll == "replace"):
        raise Conflict(f"{node_id!r} is enrolled already; to enrol it again, an admin must first revoke its token")
    context.has_revoked = True
    return Enrollment(**key.model_dump(), token=secret)


def service_secret(context: Context, name: str) -> bytes:
    if name not in context.secrets:
        context.secrets[name] = service_secrets.read_or_add(context.db, name, secrets.token_bytes(32))
    return context.secrets[name]


def housekeep(context: Context) -> None:
    """Forgets ended sessions, and the tokens and first enrolments of nodes that are long gone."""
    with context.db.lock("tokens.housekeep") as held, context.db.unhurried():
        if held:
            now = context.now()
            store.forget_unused(context.db, now, now - NODE_TOKENS_KEPT)
            access.forget_routine_entries(context.db, now - NODE_TOKENS_KEPT)
