"""Schedules and destinations."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Update, delete, select, update

from fleetdiff.model.digests import Digest
from fleetdiff.store.bulk import save_rows, upsert
from fleetdiff.store.database import Database
from fleetdiff.store.history.records import Record
from fleetdiff.store.notify.outbox import keep
from fleetdiff.store.notify.tables import destinations, disabled_destinations, open_pages, reports, schedules


@dataclass(frozen=True)
class ScheduleRow:
    name: str
    spec: dict[str, Any] | None
    created_at: datetime
    handled_until: datetime
    last_run_at: datetime | None
    last_report_at: datetime | None
    evaluated_at: datetime | None
    told: dict[str, Any]
    version: int
    notes_until: datetime | None = None


def schedule_rows(db: Database) -> dict[str, ScheduleRow]:
    return {row.name: ScheduleRow(**row._asdict()) for row in db.rows(select(schedules))}


def save_schedule(db: Database, name: str, spec: Record | None, now: datetime, *, restart: bool = False) -> None:
    """Create it, or replace its spec and keep what it has told. With `restart`, no earlier run is owed."""
    new = {"name": name, "spec": spec, "created_at": now, "handled_until": now, "told": {}, "version": 0}
    with db.begin() as connection:
        write = upsert(connection, schedules).values(new)
        if spec is None:
            connection.execute(write.on_conflict_do_nothing())
            return
        changes = {"spec": write.excluded.spec, "version": schedules.c.version + 1, "evaluated_at": None}
        if restart:
            changes["handled_until"] = write.excluded.handled_until
        connection.execute(write.on_conflict_do_update(index_elements=["name"], set_=changes))


def rename_schedule(db: Database, name: str, new_name: str, spec: Record) -> None:
    """It keeps what it has told, its digests, and the alerts that it has yet to resolve."""
    renamed = update(schedules).filter_by(name=name).values(name=new_name, spec=spec, version=schedules.c.version + 1)
    db.write(
        renamed, *(update(each).filter_by(schedule=name).values(schedule=new_name) for each in (reports, open_pages))
    )


def delete_schedule(db: Database, name: str) -> None:
    db.write(delete(schedules).filter_by(name=name))


def advance_schedule(db: Database, row: ScheduleRow, changes: Record) -> bool:
    """False if the schedule has changed since `row` was read; then nothing is written."""
    return db.write(_advance(row, changes)) > 0


def advance_and_keep(
    db: Database, row: ScheduleRow, changes: Record, digest: Digest, due_at: datetime | None, outgoing: dict[str, str]
) -> bool:
    """Also keep its digest and queue the deliveries, as one step that only one replica can take."""
    with db.begin() as connection:
        if advanced := connection.execute(_advance(row, changes)).rowcount > 0:
            keep(connection, digest, due_at, outgoing)
    return advanced


def _advance(row: ScheduleRow, changes: Record) -> Update:
    return update(schedules).filter_by(name=row.name, version=row.version).values(**changes, version=row.version + 1)


def destination_specs(db: Database) -> dict[str, dict[str, Any]]:
    return {row.name: row.spec for row in db.rows(select(destinations))}


def save_destination(db: Database, name: str, spec: Record) -> None:
    with db.begin() as connection:
        save_rows(connection, destinations, [{"name": name, "spec": spec}])


def rewrite_destinations(db: Database, rewritten: Callable[[str, Record], Record | None]) -> int:
    """Those for which it gives a new spec. The rows are held meanwhile, so that no other change is undone."""
    with db.begin() as connection:
        rows = connection.execute(select(destinations).order_by(destinations.c.name).with_for_update()).all()
        specs = {row.name: spec for row in rows if (spec := rewritten(row.name, row.spec))}
        for name, spec in specs.items():
            connection.execute(update(destinations).filter_by(name=name).values(spec=spec))
    return len(specs)


def delete_destination(db: Database, name: str) -> None:
    named = (delete(table).filter_by(name=name) for table in (destinations, disabled_destinations))
    db.write(*named, delete(open_pages).filter_by(destination=name))


def disable_destination(db: Database, name: str, settings_hash: str, reason: str) -> None:
    with db.begin() as connection:
        save_rows(connection, disabled_destinations, [{"name": name, "settings_hash": settings_hash, "reason": reason}])


def enable_destination(db: Database, name: str) -> None:
    db.write(delete(disabled_destinations).filter_by(name=name))


def why_disabled(db: Database, name: str, settings_hash: str) -> str | None:
    return db.scalar(select(disabled_destinations.c.reason).filter_by(name=name, settings_hash=settings_hash))
