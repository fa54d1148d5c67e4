"""Tokens and sessions. Only a digest of each secret is kept."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, Executable, delete, func, insert, select, update

from fleetdiff.model.access import TokenScope
from fleetdiff.store.access.audit import ROUTINE_ACTION, audit_within
from fleetdiff.store.access.tables import revocation_counter, sessions, tokens
from fleetdiff.store.conditions import among, equal
from fleetdiff.store.database import Database


@dataclass(slots=True)
class StoredToken:
    id: str
    digest: bytes
    name: str
    scope: TokenScope
    created_at: datetime
    created_by: str
    node_id: str | None = None
    enrolled_with: str | None = None
    expires_at: datetime | None = None
    last_used_at: datetime | None = None
    revoked_at: datetime | None = None
    revocation: int | None = None


def add(db: Database, token: StoredToken) -> None:
    detail = {"name": token.name, "scope": token.scope, "expires_at": token.expires_at}
    with db.begin() as connection:
        connection.execute(insert(tokens), asdict(token))
        audit_within(connection, token.created_at, token.created_by, "token.create", token.id, detail)


def enroll(db: Database, token: StoredToken, address: str | None, *, replace_used: bool) -> bool:
    """Makes this the node's only token. False, and a trace, if the node has one in use that may not be replaced."""
    at, actor, node_id = token.created_at, token.created_by, str(token.node_id)
    detail: dict[str, Any] = {"address": address, "enrolled_with": token.enrolled_with}
    of_node = tokens.c.node_id == node_id
    with db.begin() as connection:
        # Two enrolments of one node at once must see each other, or both would pass for the first: this locks.
        connection.execute(update(revocation_counter).values(value=revocation_counter.c.value))
        earlier = connection.execute(select(tokens).where(of_node, tokens.c.revoked_at.is_(None))).first()
        if earlier:
            detail |= {"earlier_token": earlier.id, "earlier_token_last_used_at": earlier.last_used_at}
            if earlier.last_used_at and not replace_used:
                audit_within(connection, at, actor, "node.reenroll_refused", node_id, detail)
                return False
            _revoke(connection, of_node, at)
        connection.execute(insert(tokens), asdict(token))
        action = "node.reenroll" if earlier else ROUTINE_ACTION
        audit_within(connection, at, actor, action, node_id, {**detail, "token": token.id})
    return True


def _read(db: Database, query: Executable) -> list[StoredToken]:
    return [StoredToken(**row._asdict()) for row in db.rows(query)]


def get(db: Database, token_id: str) -> StoredToken | None:
    return next(iter(_read(db, select(tokens).where(tokens.c.id == token_id))), None)


def get_many(db: Database, token_ids: Iterable[str]) -> list[StoredToken]:
    with db.connect() as connection:
        rows = connection.execute(select(tokens).where(among(connection, tokens.c.id, token_ids)))
        return [StoredToken(**row._asdict()) for row in rows]


def listing(
    db: Database, *, scope: str | None, node_id: str | None, active_at: datetime | None, after: str | None, limit: int
) -> list[StoredToken]:
    kind = equal(tokens, scope=scope or None, node_id=node_id or None) or [tokens.c.node_id.is_(None)]
    query = select(tokens).where(tokens.c.id > (after or ""), *kind).order_by(tokens.c.id).limit(limit)
    if active_at:
        unexpired = tokens.c.expires_at.is_(None) | (tokens.c.expires_at > active_at)
        query = query.where(tokens.c.revoked_at.is_(None), unexpired)
    return _read(db, query)


def mark_used(db: Database, token_id: str, at: datetime) -> bool:
    """False if the token has been revoked or removed meanwhile."""
    live = (tokens.c.id == token_id) & tokens.c.revoked_at.is_(None)
    return db.write(update(tokens).where(live).values(last_used_at=at)) == 1


def mark_free_ones_used(db: Database, token_ids: Iterable[str], at: datetime) -> set[str]:
    """Gives those that it marked. It passes over any that is revoked, or that another transaction holds."""
    with db.begin() as connection:
        live = select(tokens.c.id).where(among(connection, tokens.c.id, token_ids), tokens.c.revoked_at.is_(None))
        free = live.correlate(None).with_for_update(key_share=True, skip_locked=True)
        marking = update(tokens).where(tokens.c.id.in_(free)).values(last_used_at=at)
        return set(connection.scalars(marking.returning(tokens.c.id)))


def revoke(db: Database, token: StoredToken, at: datetime, actor: str, *, with_nodes: bool) -> None:
    which = tokens.c.id == token.id
    if with_nodes:
        which |= tokens.c.enrolled_with == token.id
    with db.begin() as connection:
        if count := _revoke(connection, which, at):
            detail = {"name": token.name, "scope": token.scope, "tokens": count}
            audit_within(connection, at, actor, "token.revoke", token.id, detail)


def _revoke(connection: Connection, which: ColumnElement[bool], at: datetime) -> int:
    counter = revocation_counter.c.value
    number = connection.execute(update(revocation_counter).values(value=counter + 1).returning(counter)).scalar_one()
    change = update(tokens).where(which, tokens.c.revoked_at.is_(None)).values(revoked_at=at, revocation=number)
    return connection.execute(change).rowcount


def revoked_since(db: Database, number: int | None) -> tuple[int, list[str]]:
    """The number of the latest revocation, and the ids of the tokens revoked after the given one."""
    with db.connect() as connection:
        latest: int = connection.execute(select(revocation_counter.c.value)).scalar_one()
        if number is None or latest == number:
            return latest, []
        return latest, list(connection.scalars(select(tokens.c.id).where(tokens.c.revocation > number)))


def add_session(db: Database, digest: bytes, token_id: str, actor: str, at: datetime, expires_at: datetime) -> None:
    with db.begin() as connection:
        connection.execute(insert(sessions).values(digest=digest, token_id=token_id, expires_at=expires_at))
        audit_within(connection, at, actor, "session.create", token_id)


def session_token(db: Database, digest: bytes, now: datetime) -> StoredToken | None:
    """The token that the session was opened with."""
    query = select(tokens).join(sessions).where(sessions.c.digest == digest, sessions.c.expires_at > now)
    return next(iter(_read(db, query)), None)


def end_session(db: Database, digest: bytes) -> None:
    db.write(delete(sessions).where(sessions.c.digest == digest))


def forget_unused(db: Database, now: datetime, node_tokens_before: datetime) -> None:
    last_sign = func.coalesce(tokens.c.last_used_at, tokens.c.created_at)
    unused = delete(tokens).where(tokens.c.node_id.is_not(None), last_sign < node_tokens_before)
    db.write(delete(sessions).where(sessions.c.expires_at <= now), unused)
