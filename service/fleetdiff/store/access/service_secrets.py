"""The secrets that the service makes for itself."""

from datetime import datetime
from typing import Any

from sqlalchemy import select, update

from fleetdiff.store.access.audit import audit_within
from fleetdiff.store.access.tables import service_secrets
from fleetdiff.store.bulk import save_rows, upsert
from fleetdiff.store.database import Database


def read(db: Database, name: str) -> bytes | None:
    value: bytes | None = db.scalar(select(service_secrets.c.value).filter_by(name=name))
    return value


def read_or_add(db: Database, name: str, new: bytes) -> bytes:
    """Of replicas that add one at the same moment, all get the first one's."""
    while (value := read(db, name)) is None:
        with db.begin() as connection:
            connection.execute(
                upsert(connection, service_secrets).values(name=name, value=new).on_conflict_do_nothing()
            )
    return value


def swap(db: Database, name: str, old: bytes, new: bytes) -> bool:
    """False if it has changed since `old` was read."""
    return db.write(update(service_secrets).filter_by(name=name, value=old).values(value=new)) > 0


def rotate(db: Database, name: str, new: bytes, at: datetime, actor: str, detail: dict[str, Any]) -> None:
    with db.begin() as connection:
        save_rows(connection, service_secrets, [{"name": name, "value": new}])
        audit_within(connection, at, actor, "key.rotate", name, detail)
