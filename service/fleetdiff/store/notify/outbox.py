"""The digests that were made, and the outbox: a row for each digest and destination."""

from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any

import zstandard
from sqlalchemy import Connection, Select, Table, delete, exists, func, insert, select, update

from fleetdiff.model.digests import Delivery, Digest, KeptReport
from fleetdiff.store.conditions import equal
from fleetdiff.store.database import Database
from fleetdiff.store.history.records import Record, pack
from fleetdiff.store.notify.tables import deliveries, reports


def keep(connection: Connection, digest: Digest, due_at: datetime | None, outgoing: Mapping[str, str]) -> None:
    """`outgoing` has the delivery's id for each destination."""
    listed = digest.model_dump(include={"id", "schedule", "trigger", "created_at", "subject", "verdict"})
    connection.execute(insert(reports).values(**listed, due_at=due_at, digest=pack(digest.model_dump_json())))
    now = digest.created_at
    queued = {"report_id": digest.id, "state": "pending", "attempts": 0, "created_at": now, "next_attempt_at": now}
    for destination, id in outgoing.items():
        connection.execute(insert(deliveries).values(**queued, id=id, destination=destination))


def waiting_destinations(db: Database) -> list[str]:
    return [name for (name,) in db.rows(select(deliveries.c.destination).filter_by(state="pending").distinct())]


def first_in_line(db: Database, destination: str) -> Record | None:
    query = select(deliveries).filter_by(destination=destination, state="pending").order_by(deliveries.c.number)
    return next((row._asdict() for row in db.rows(query.limit(1))), None)


def claim(db: Database, delivery: Record, until: datetime) -> bool:
    """Take the next attempt. If this process dies, another takes over at `until`."""
    unclaimed = update(deliveries).filter_by(id=delivery["id"], state="pending", attempts=delivery["attempts"])
    return db.write(unclaimed.values(attempts=deliveries.c.attempts + 1, next_attempt_at=until)) > 0


def note_attempt(db: Database, delivery: Record, **changes: Any) -> bool:
    """For the attempt claimed on `delivery`. False, and nothing written, if another process has taken over since."""
    ours = update(deliveries).filter_by(id=delivery["id"], state="pending", attempts=delivery["attempts"] + 1)
    return db.write(ours.values(changes)) > 0


def was_overtaken(db: Database, destination: str, digest: Digest) -> bool:
    """Whether a later digest of its schedule has been tried there, as when a failed delivery is queued again."""
    own = select(deliveries.c.number).filter_by(destination=destination, report_id=digest.id)
    later = select(deliveries.c.id).filter_by(destination=destination).join(reports)
    later = later.where(reports.c.schedule == digest.schedule, deliveries.c.attempts > 0)
    return bool(db.scalar(later.where(deliveries.c.number > own.correlate(None).scalar_subquery()).limit(1)))


def note(db: Database, id: str, **changes: Any) -> None:
    db.write(update(deliveries).filter_by(id=id).where(deliveries.c.state != "delivered").values(changes))


def hurry(db: Database, destination: str, now: datetime) -> None:
    """End the back-off of what waits for this destination."""
    waiting = update(deliveries).filter_by(destination=destination, state="pending")
    db.write(waiting.where(deliveries.c.error.is_not(None)).values(next_attempt_at=now))


def list_deliveries(
    db: Database, *, before_id: str | None = None, limit: int | None = None, **wanted: str | None
) -> list[Delivery]:
    return [Delivery(**row._asdict()) for row in db.rows(_newest_first(deliveries, before_id, wanted).limit(limit))]


def list_kept(
    db: Database, *, before_id: str | None = None, limit: int | None = None, **wanted: str | None
) -> list[KeptReport]:
    with db.connect() as connection:
        rows = connection.execute(_newest_first(reports, before_id, wanted).limit(limit))
        kept = {row["id"]: KeptReport(**row) for row in rows.mappings()}
        theirs = select(deliveries).where(deliveries.c.report_id.in_(list(kept))).order_by(deliveries.c.id.desc())
        for row in connection.execute(theirs).mappings():
            kept[row["report_id"]].deliveries.append(Delivery(**row))
    return list(kept.values())


def _newest_first(table: Table, before_id: str | None, wanted: Mapping[str, str | None]) -> Select[Any]:
    """Ids sort by time. The digest itself is too large to list."""
    query = select(*(column for column in table.c if column.name != "digest")).order_by(table.c.id.desc())
    query = query.where(*equal(table, **wanted))
    return query if before_id is None else query.where(table.c.id < before_id)


def get_digest(db: Database, id: str) -> Digest | None:
    packed = db.scalar(select(reports.c.digest).where(reports.c.id == id))
    return None if packed is None else Digest.model_validate_json(zstandard.decompress(packed))


def prune_digests(db: Database, before: datetime) -> None:
    waiting = exists().where(deliveries.c.report_id == reports.c.id, deliveries.c.state == "pending")
    db.write(delete(reports).where(reports.c.created_at < before, ~waiting))


def backlog(db: Database, destinations: Collection[str]) -> dict[str, int]:
    """How many are `waiting` for a first attempt, `retrying`, and `failed` with nothing delivered there since."""
    later = deliveries.alias()
    recovered = exists().where(
        later.c.destination == deliveries.c.destination,
        later.c.state == "delivered",
        later.c.number > deliveries.c.number,
    )
    count = select(func.count()).select_from(deliveries).where(deliveries.c.destination.in_(destinations))
    queries = {
        "waiting": count.filter_by(state="pending", error=None),
        "retrying": count.filter_by(state="pending").where(deliveries.c.error.is_not(None)),
        "failed": count.filter_by(state="failed").where(~recovered),
    }
    with db.connect() as connection:
        return {name: connection.execute(query).scalar_one() for name, query in queries.items()}
