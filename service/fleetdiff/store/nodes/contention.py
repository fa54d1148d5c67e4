"""Which nodes' rows another transaction holds, so that their check-ins do not fail those that share a batch."""

from collections.abc import Collection

from psycopg.errors import LockNotAvailable
from sqlalchemy import select

from fleetdiff.store.conditions import among
from fleetdiff.store.database import Database
from fleetdiff.store.errors import DatabaseUnavailable
from fleetdiff.store.nodes.tables import nodes


def to_blame(db: Database, error: Exception, node_ids: Collection[str]) -> set[str]:
    """Empty unless the error is a wait for a lock that ran out, and some of these nodes are still held."""
    if not isinstance(getattr(error.__cause__, "orig", None), LockNotAvailable):
        return set()
    try:
        with db.begin() as connection:
            query = select(nodes.c.id, nodes.c.key).where(among(connection, nodes.c.id, node_ids))
            free = set(connection.execute(query.with_for_update(key_share=True, skip_locked=True)))
            return {row.id for row in connection.execute(query) if row not in free}
    except DatabaseUnavailable:
        return set()
