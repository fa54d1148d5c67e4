"""Writes many rows in one statement.

Postgres is sent an array for each column: the statement is planned once, and the driver's work for each row is small.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Table, bindparam, update
from sqlalchemy.dialects.postgresql import dialect

from fleetdiff.store.base import upsert

Rows = Sequence[Mapping[str, Any]]
_POSTGRES = dialect()  # type: ignore[no-untyped-call]


def _unnest(table: Table, rows: Rows) -> tuple[str, str, tuple[list[Any], ...]]:
    names = list(rows[0])
    arrays = ", ".join(f"%b::{table.c[name].type.compile(_POSTGRES)}[]" for name in names)
    columns = ", ".join(f'"{name}"' for name in names)
    return columns, f"unnest({arrays}) AS given ({columns})", tuple([row[name] for row in rows] for name in names)


def update_rows(connection: Connection, table: Table, rows: Rows) -> None:
    """Each row holds the table's primary key, and the same columns to set."""
    if not rows:
        return
    (key,) = table.primary_key.columns
    if connection.dialect.name != "postgresql":
        renamed = [{"row_key" if name == key.name else name: value for name, value in row.items()} for row in rows]
        connection.execute(update(table).where(key == bindparam("row_key")), renamed)
        return
    _, given, arrays = _unnest(table, rows)
    changes = ", ".join(f'"{name}" = given."{name}"' for name in rows[0] if name != key.name)
    match = f'{table.name}."{key.name}" = given."{key.name}"'
    connection.exec_driver_sql(f"UPDATE {table.name} SET {changes} FROM {given} WHERE {match}", arrays)


def replace_rows(connection: Connection, table: Table, rows: Rows, replaced: str) -> None:
    """Inserts the rows. Where one is there already, only the column `replaced` is written."""
    if not rows:
        return
    keys = [column.name for column in table.primary_key.columns]
    if connection.dialect.name != "postgresql":
        insert = upsert(connection, table)
        newer = {replaced: insert.excluded[replaced]}
        connection.execute(insert.on_conflict_do_update(index_elements=keys, set_=newer), rows)
        return
    columns, given, arrays = _unnest(table, rows)
    conflict = f"ON CONFLICT ({', '.join(keys)}) DO UPDATE SET {replaced} = excluded.{replaced}"
    connection.exec_driver_sql(f"INSERT INTO {table.name} ({columns}) SELECT * FROM {given} {conflict}", arrays)
