"""The schedules and destinations of fleetdiff.toml."""

from collections.abc import Container

from fleetdiff.model.errors import Conflict, about
from fleetdiff.model.schedules import ScheduleSpec
from fleetdiff.notify import stored_destinations
from fleetdiff.notify.destination_spec import DestinationSpec, with_secrets
from fleetdiff.notify.stored_destinations import AnyDestination
from fleetdiff.service.context import Context


def configured_schedules(context: Context) -> dict[str, ScheduleSpec]:
    return {spec.name: spec for spec in context.config.schedule}


def configured_destinations(context: Context) -> dict[str, DestinationSpec]:
    specs = []
    for number, table in enumerate(context.config.destination, 1):
        with about(f"{context.settings.config}: destination #{number}"):
            specs.append(with_secrets(table))
    return {spec.name: spec for spec in specs}


def all_destinations(context: Context) -> dict[str, AnyDestination]:
    """With those that were set through the API."""
    return stored_destinations.load(context) | configured_destinations(context)


def refuse_if_configured(what: str, name: str, configured: Container[str]) -> None:
    if name in configured:
        raise Conflict(f"the {what} {name!r} comes from the config file; change it there")
