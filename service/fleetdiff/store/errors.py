"""The store's errors. This module imports nothing, so the command line can catch them cheaply."""


class DatabaseError(RuntimeError):
    """The database cannot be used as it is set up. The message is one line and holds no password."""


class DatabaseUnavailable(DatabaseError):
    """The database is down, restarting or busy: the same request may work later."""
