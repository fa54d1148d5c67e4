"""What must hold before the service, or a command that works on its database, can start."""

from fleetdiff.context import Context
from fleetdiff.files import InputError
from fleetdiff.settings import Settings
from fleetdiff.store import failures


def open_context(settings: Settings) -> Context:
    context = Context(settings)
    try:
        context.db.migrate()
    except Exception as error:
        if not failures.is_outage(error):
            raise
        raise InputError(f"FLEETDIFF_DATABASE_URL: cannot use the database: {failures.summary(error)}") from None
    return context


def check_config(context: Context) -> None:
    """Reads every part of fleetdiff.toml now, so that a mistake stops the start and not a job at night."""
    if context.settings.config:
        context.config  # noqa: B018
