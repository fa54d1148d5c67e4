"""What must hold before the service can start."""

from fleetdiff.context import Context


def check_config(context: Context) -> None:
    """Reads every part of fleetdiff.toml now, so that a mistake stops the start and not a job at night."""
    if context.settings.config:
        context.config  # noqa: B018
