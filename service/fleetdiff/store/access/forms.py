"""The forms that were sent. They are kept here because the second click may reach another replica."""

from datetime import datetime, timedelta

from sqlalchemy import delete, select, update

from fleetdiff.store.access.tables import sent_forms
from fleetdiff.store.bulk import upsert
from fleetdiff.store.database import Database

KEPT_FOR = timedelta(days=30)


def claim(db: Database, digest: bytes, now: datetime) -> bool:
    """Whether this is the first time that it is sent."""
    with db.begin() as connection:
        connection.execute(delete(sent_forms).where(sent_forms.c.sent_at < now - KEPT_FOR))
        first = upsert(connection, sent_forms).values(digest=digest, sent_at=now, is_done=False)
        return connection.execute(first.on_conflict_do_nothing().returning(sent_forms.c.digest)).first() is not None


def finish(db: Database, digest: bytes) -> None:
    db.write(update(sent_forms).filter_by(digest=digest).values(is_done=True))


def release(db: Database, digest: bytes) -> None:
    db.write(delete(sent_forms).filter_by(digest=digest))


def is_done(db: Database, digest: bytes) -> bool:
    return bool(db.scalar(select(sent_forms.c.is_done).filter_by(digest=digest)))
