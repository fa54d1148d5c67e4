"""Managing schedules: list, save, delete, preview, send now."""

from fleetdiff.model import cron
from fleetdiff.model.digests import Digest, KeptReport
from fleetdiff.model.errors import Conflict, InputError, NotFound
from fleetdiff.model.schedules import Schedule, ScheduleSpec
from fleetdiff.notify import archive, scheduler
from fleetdiff.notify.configured import all_destinations, configured_schedules, refuse_if_configured
from fleetdiff.notify.digest import make_digest
from fleetdiff.service.context import Context
from fleetdiff.service.history import evaluator
from fleetdiff.store.access.audit import audit
from fleetdiff.store.notify import schedules as store
from fleetdiff.store.notify.schedules import ScheduleRow

_TRIES = 5


def list_schedules(context: Context) -> list[Schedule]:
    return [_shown(context, spec, row) for spec, row in scheduler.current_schedules(context)]


def get_schedule(context: Context, name: str) -> Schedule:
    return _shown(context, *_find(context, name))


def save_schedule(context: Context, spec: ScheduleSpec, actor: str) -> Schedule:
    """Create or replace. What its readers were told stays told."""
    refuse_if_configured("schedule", spec.name, configured_schedules(context))
    _require_destinations(context, spec)
    fields = spec.model_dump(include=set(ScheduleSpec.model_fields))
    row = store.schedule_rows(context.db).get(spec.name)
    old = row.spec if row and row.spec else {}
    retimed = any(old.get(name) != fields[name] for name in ("cron", "timezone", "paused"))
    store.save_schedule(context.db, spec.name, fields, context.now(), restart=retimed)
    audit(context.db, context.now(), actor, "schedule.update" if old else "schedule.create", spec.name, fields)
    return get_schedule(context, spec.name)


def rename_schedule(context: Context, name: str, spec: ScheduleSpec, actor: str) -> Schedule:
    """Saves it under the spec's name, which no other schedule has."""
    for each in (name, spec.name):
        refuse_if_configured("schedule", each, configured_schedules(context))
    _require_destinations(context, spec)
    old, _ = _find(context, name)
    store.delete_schedule(context.db, spec.name)  # What is left of one that the config file once had.
    store.rename_schedule(context.db, name, spec.name, old.model_dump() | {"name": spec.name})
    audit(context.db, context.now(), actor, "schedule.rename", name, {"name": spec.name})
    return save_schedule(context, spec, actor)


def _require_destinations(context: Context, spec: ScheduleSpec) -> None:
    known = all_destinations(context)
    if unknown := [name for name in spec.destinations if name not in known]:
        raise InputError(f"destinations: none is named {unknown[0]!r}; create it first")


def delete_schedule(context: Context, name: str, actor: str) -> None:
    """Its digests are kept."""
    refuse_if_configured("schedule", name, configured_schedules(context))
    _find(context, name)
    store.delete_schedule(context.db, name)
    audit(context.db, context.now(), actor, "schedule.delete", name)


def preview(context: Context, schedule: str | ScheduleSpec) -> Digest:
    """What it would send now. Nothing is kept, sent or marked as told."""
    if isinstance(schedule, ScheduleSpec):
        spec, row = schedule, store.schedule_rows(context.db).get(schedule.name)
    else:
        spec, row = _find(context, schedule)
    evaluator.catch_up(context)
    digest, _ = make_digest(context, spec, row, "preview", context.now())
    return digest


def send_now(context: Context, name: str, actor: str) -> KeptReport:
    """Make a digest and queue it, news or not. The next run is not moved, and does not repeat it."""
    _find(context, name)
    evaluator.catch_up(context)
    for _ in range(_TRIES):
        spec, row = _find(context, name)
        digest, telling = make_digest(context, spec, row, "manual", context.now())
        if scheduler.publish(context, spec, row, digest, telling, due_at=None):
            audit(context.db, context.now(), actor, "schedule.send", name, {"report": digest.id})
            return archive.get_kept(context, digest.id)
    raise Conflict(f"the schedule {name!r} is busy; try again")


def _find(context: Context, name: str) -> tuple[ScheduleSpec, ScheduleRow]:
    for spec, row in scheduler.current_schedules(context):
        if spec.name == name:
            return spec, row
    raise NotFound(f"no schedule is named {name!r}")


def _shown(context: Context, spec: ScheduleSpec, row: ScheduleRow) -> Schedule:
    return Schedule(
        **spec.model_dump(),
        source="config" if spec.name in configured_schedules(context) else "api",
        description=cron.describe(spec.cron, spec.timezone),
        last_run_at=row.last_run_at,
        next_run_at=None if spec.paused else scheduler.next_run(spec, row),
    )
