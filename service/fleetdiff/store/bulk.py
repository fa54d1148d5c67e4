"""Writes many rows in one statement.

Postgres is sent an array for each column: the statement is planned once, and the driver's work for each row is small.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from sqlalchemy import Connection, Table, bindparam, text, update
from sqlalchemy.dialects import postgresql, sqlite

Rows = Sequence[Mapping[str, Any]]


def upsert(connection: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that has `on_conflict_do_nothing` and `on_conflict_do_update` on either database."""
    return postgresql.insert(table) if connection.dialect.name == "postgresql" else sqlite.insert(table)


@cache
def _unnest(table: Table, names: tuple[str, ...]) -> str:
    postgres = postgresql.dialect()  # type: ignore[no-untyped-call]
    arrays = ", ".join(f"%b::{table.c[name].type.compile(postgres)}[]" for name in names)
    return f"unnest({arrays}) AS given ({', '.join(names)})"


def _arrays(rows: Rows) -> tuple[list[Any], ...]:
    return tuple([row[name] for row in rows] for name in rows[0])


def _insert(table: Table, rows: Rows) -> str:
    return f"INSERT INTO {table.name} ({', '.join(rows[0])}) SELECT * FROM {_unnest(table, tuple(rows[0]))}"


def insert_rows(connection: Connection, table: Table, rows: Rows, returning: Sequence[str]) -> Sequence[Sequence[Any]]:
    """Gives those columns of each row, in any order. For tables without a JSON column."""
    if connection.dialect.name == "postgresql":
        return connection.exec_driver_sql(
            f"{_insert(table, rows)} RETURNING {', '.join(returning)}", _arrays(rows)
        ).all()
    return connection.execute(table.insert().returning(*table.c[tuple(returning)]), rows).all()


def update_rows(connection: Connection, table: Table, rows: Rows, by: str, only: str = "true") -> None:
    """Sets each row's other columns where the column `by` matches, and the SQL condition `only` holds."""
    if not rows:
        return
    if connection.dialect.name == "postgresql":
        changes = ", ".join(f"{name} = given.{name}" for name in rows[0] if name != by)
        given, match = _unnest(table, tuple(rows[0])), f"{table.name}.{by} = given.{by} AND {only}"
        connection.exec_driver_sql(f"UPDATE {table.name} SET {changes} FROM {given} WHERE {match}", _arrays(rows))
    else:
        renamed = [{"wanted" if name == by else name: value for name, value in row.items()} for row in rows]
        connection.execute(update(table).where(table.c[by] == bindparam("wanted"), text(only)), renamed)


def insert_new(connection: Connection, table: Table, rows: Rows) -> None:
    """A row that is there already stays as it is. For tables without a JSON column."""
    if rows and connection.dialect.name == "postgresql":
        connection.exec_driver_sql(f"{_insert(table, rows)} ON CONFLICT DO NOTHING", _arrays(rows))
    elif rows:
        connection.execute(upsert(connection, table).on_conflict_do_nothing(), rows)


def save_rows(connection: Connection, table: Table, rows: Rows, kept: Sequence[str] = ()) -> None:
    """Inserts the rows. One that is there already is overwritten, but for the columns `kept`."""
    if rows:
        insert, keys = upsert(connection, table), table.primary_key.columns.keys()
        newer = {name: insert.excluded[name] for name in rows[0] if name not in (*keys, *kept)}
        connection.execute(insert.on_conflict_do_update(index_elements=keys, set_=newer), rows)


def replace_rows(connection: Connection, table: Table, rows: Rows, kept: Sequence[str] = ()) -> None:
    """As `save_rows`, and quicker on Postgres, for tables without a JSON column."""
    if not rows or connection.dialect.name != "postgresql":
        save_rows(connection, table, rows, kept)
        return
    keys = table.primary_key.columns.keys()
    changes = ", ".join(f"{name} = excluded.{name}" for name in rows[0] if name not in (*keys, *kept))
    connection.exec_driver_sql(
        f"{_insert(table, rows)} ON CONFLICT ({', '.join(keys)}) DO UPDATE SET {changes}",
        _arrays(rows),
    )
