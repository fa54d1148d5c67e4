"""Managing destinations. Their secrets go in and never come out."""

from typing import Any

from fleetdiff.model.digests import Digest
from fleetdiff.model.errors import Conflict, NotFound
from fleetdiff.notify import outbox, phrases, stored_destinations
from fleetdiff.notify.configured import all_destinations, configured_destinations, refuse_if_configured
from fleetdiff.notify.destination_spec import SETTINGS, DestinationSpec
from fleetdiff.notify.digest import new_id, site_url
from fleetdiff.notify.replies import Destination, Trial
from fleetdiff.notify.scheduler import current_schedules
from fleetdiff.notify.stored_destinations import AnyDestination, LockedDestination
from fleetdiff.notify.transport import DeliveryError, Network
from fleetdiff.service.context import Context
from fleetdiff.store.access.audit import audit
from fleetdiff.store.notify import schedules as store


def list_destinations(context: Context) -> list[Destination]:
    return [_shown(context, spec) for _, spec in sorted(all_destinations(context).items())]


def get_destination(context: Context, name: str) -> Destination:
    return _shown(context, _find(context, name))


def settings_without_secrets(context: Context, name: str) -> dict[str, Any]:
    """For an admin who edits it."""
    spec, secrets = all_destinations(context).get(name), {each.name for each in SETTINGS.values() if each.secret}
    return spec.model_dump(exclude=secrets) if isinstance(spec, DestinationSpec) else {"name": name}


def save_destination(context: Context, spec: DestinationSpec, actor: str) -> Destination:
    """Create, or replace whole: a password that outlived a change of host could be sent anywhere."""
    refuse_if_configured("destination", spec.name, configured_destinations(context))
    action = "destination.update" if spec.name in store.destination_specs(context.db) else "destination.create"
    stored_destinations.save(context, spec)
    outbox.resume(context, spec.name)
    shown = _shown(context, spec)
    audit(context.db, context.now(), actor, action, spec.name, {"kind": shown.kind, "target": shown.target})
    return shown


def delete_destination(context: Context, name: str, actor: str) -> None:
    refuse_if_configured("destination", name, configured_destinations(context))
    if users := get_destination(context, name).schedules:
        raise Conflict(f"the schedule {users[0]!r} still sends to {name!r}")
    store.delete_destination(context.db, name)
    audit(context.db, context.now(), actor, "destination.delete", name)


def send_test(context: Context, name: str, actor: str) -> Trial:
    """Send a short message now, past the outbox."""
    spec, now = _find(context, name), context.now()
    if isinstance(spec, LockedDestination):
        return Trial(ok=False, detail=spec.why)
    digest = Digest(
        id=new_id("test", now),
        schedule=name,
        trigger="test",
        created_at=now,
        subject=phrases.TEST,
        verdict="unknown",
        url=f"{site_url(context)}/",
        note=f"If you can read this, the destination {name} works.",
    )
    audit(context.db, now, actor, "destination.test", name)
    try:
        spec.transport().send(digest, new_id("msg", now), Network())
    except DeliveryError as error:
        return Trial(ok=False, detail=str(error))
    outbox.resume(context, name)
    return Trial(ok=True, detail=f"a test message went to {spec.transport().target()}")


def _find(context: Context, name: str) -> AnyDestination:
    if spec := all_destinations(context).get(name):
        return spec
    raise NotFound(f"no destination is named {name!r}")


def _shown(context: Context, spec: AnyDestination) -> Destination:
    disabled: str | None
    if isinstance(spec, LockedDestination):
        target, disabled = spec.target, spec.why
    else:
        target, disabled = spec.transport().target(), outbox.why_disabled(context, spec)
    return Destination(
        name=spec.name,
        kind=spec.kind,
        source="config" if spec.name in configured_destinations(context) else "api",
        target=target,
        schedules=[schedule.name for schedule, _ in current_schedules(context) if spec.name in schedule.destinations],
        disabled=disabled,
    )
