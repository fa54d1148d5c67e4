"""What a database error means for the caller, for the layers that may not import the drivers."""

import sqlite3

import psycopg
from sqlalchemy import exc

from fleetdiff.store.errors import DatabaseUnavailable

# A primary that has become a standby refuses writes until its name points at the new one.
_OUTAGES = (DatabaseUnavailable, psycopg.OperationalError, psycopg.errors.ReadOnlySqlTransaction)
_BAD_VALUES = (psycopg.DataError, psycopg.errors.ProgramLimitExceeded, sqlite3.DataError, OverflowError)


def _driver_error(error: BaseException) -> BaseException:
    if isinstance(error, DatabaseUnavailable) and isinstance(error.__cause__, exc.StatementError):
        error = error.__cause__
    return error.orig if isinstance(error, exc.StatementError) and error.orig else error


def is_outage(error: BaseException) -> bool:
    """The database is down, busy or full: the same request may work later."""
    return not is_bad_value(error) and (isinstance(error, _OUTAGES) or isinstance(_driver_error(error), _OUTAGES))


def is_bad_value(error: BaseException) -> bool:
    """A number, a time or a text is beyond what can be stored or computed with."""
    return isinstance(_driver_error(error), _BAD_VALUES)


def summary(error: BaseException) -> str:
    """The first line, which is the cause without the statement."""
    return str(error).strip().partition("\n")[0] or type(error).__name__
