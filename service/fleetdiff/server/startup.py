"""What must hold before the service starts: a mistake in fleetdiff.toml stops it now, and not a job at night."""

from fleetdiff.context import Context


def check_config(context: Context) -> None:
    context.config  # noqa: B018 - reading it is what validates it
