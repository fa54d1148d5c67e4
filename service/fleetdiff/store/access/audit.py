"""The audit log."""

from datetime import datetime
from typing import Any

from sqlalchemy import Connection, delete, insert, select

from fleetdiff.model.access import AuditEntry
from fleetdiff.store.access.tables import audit_log
from fleetdiff.store.conditions import equal
from fleetdiff.store.database import Database

# A large fleet enrols thousands of nodes a day, which would bury what people did.
ROUTINE_ACTION = "node.enroll"


def audit(
    db: Database, at: datetime, actor: str, action: str, subject: str, detail: dict[str, Any] | None = None
) -> None:
    with db.begin() as connection:
        audit_within(connection, at, actor, action, subject, detail)


def audit_within(
    connection: Connection, at: datetime, actor: str, action: str, subject: str, detail: dict[str, Any] | None = None
) -> None:
    """Writes the entry in the transaction of the change itself: both are kept, or neither."""
    entry = AuditEntry(id=0, at=at, actor=actor, action=action, subject=subject, detail=detail or {})
    connection.execute(insert(audit_log), {**entry.model_dump(mode="json", exclude={"id"}), "at": at})


def audit_entries(
    db: Database,
    *,
    limit: int,
    before: int | None = None,
    action: str | None = None,
    actor: str | None = None,
    subject: str | None = None,
) -> list[AuditEntry]:
    """Newest first. `action` is a whole action, or its first word. First enrolments are listed only on request."""
    log = audit_log.c
    query = select(audit_log).where(*equal(audit_log, actor=actor or None, subject=subject or None))
    if before is not None:
        query = query.where(log.id < before)
    if action:
        query = query.where((log.action == action) | log.action.startswith(f"{action}.", autoescape=True))
    if not (action or subject):
        query = query.where(log.action != ROUTINE_ACTION)
    return [AuditEntry(**row._asdict()) for row in db.rows(query.order_by(log.id.desc()).limit(limit))]


def forget_routine_entries(db: Database, before: datetime) -> None:
    db.write(delete(audit_log).where(audit_log.c.action == ROUTINE_ACTION, audit_log.c.at < before))
