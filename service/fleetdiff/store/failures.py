"""What a database error means for the caller, for the layers that may not import the drivers."""

import sqlite3

import psycopg
from sqlalchemy import exc

_OUTAGES = (exc.TimeoutError, psycopg.OperationalError, psycopg.InterfaceError, sqlite3.OperationalError)
# A primary that has become a standby refuses writes until the name points at the new one.
_FAILOVERS = (psycopg.errors.ReadOnlySqlTransaction,)
_BAD_VALUES = (psycopg.DataError, psycopg.errors.ProgramLimitExceeded, sqlite3.DataError, OverflowError)
_SQLITE_BUG = "SQLITE_ERROR"  # SQLite's driver also calls a mistake in the SQL "operational".


def _cause(error: BaseException) -> BaseException:
    return error.orig if isinstance(error, exc.StatementError) and error.orig else error


def is_outage(error: BaseException) -> bool:
    """The database is down, busy or full: the same request may work later."""
    cause = _cause(error)
    if isinstance(cause, _BAD_VALUES) or getattr(cause, "sqlite_errorname", None) == _SQLITE_BUG:
        return False
    return isinstance(cause, _OUTAGES + _FAILOVERS)


def is_bad_value(error: BaseException) -> bool:
    """A number, a time or a text is beyond what can be stored or computed with."""
    return isinstance(_cause(error), _BAD_VALUES)


def summary(error: BaseException) -> str:
    """The driver's own first line, without the statement and its parameters."""
    cause = _cause(error)
    return str(cause).strip().partition("\n")[0] or type(cause).__name__
