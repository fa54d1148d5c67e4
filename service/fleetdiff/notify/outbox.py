"""Delivers what schedules have queued: in order for each destination, and again until it arrives."""

import logging
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from fleetdiff.model.digests import Delivery, DeliveryState
from fleetdiff.model.errors import Conflict, NotFound
from fleetdiff.notify import paging
from fleetdiff.notify.archive import get_digest
from fleetdiff.notify.configured import all_destinations
from fleetdiff.notify.destination_spec import DestinationSpec
from fleetdiff.notify.stored_destinations import LockedDestination
from fleetdiff.notify.transport import DeliveryError, Network, PagingTransport
from fleetdiff.service.context import Context
from fleetdiff.store.access.audit import audit
from fleetdiff.store.history.records import Record
from fleetdiff.store.notify import outbox as store
from fleetdiff.store.notify import schedules as destination_store

log = logging.getLogger(__name__)

LEASE = timedelta(minutes=1)
FIRST_WAIT = timedelta(seconds=5)
LONGEST_WAIT = timedelta(minutes=30)
LONGEST_ASKED_WAIT = timedelta(hours=6)
GIVE_UP_AFTER = timedelta(days=7)
_AT_ONCE = 8


class _TakenOver(Exception):
    """This process stood still for longer than its claim on a delivery, and another has made the next attempt."""


def run(context: Context, network: Network | None = None) -> None:
    with context.db.lock("reports.outbox") as held:
        if held and (waiting := store.waiting_destinations(context.db)):
            # A slow receiver holds up only its own line.
            with ThreadPoolExecutor(_AT_ONCE) as pool:
                list(pool.map(lambda name: _drain(context, name, network or Network()), waiting))


def why_disabled(context: Context, destination: DestinationSpec) -> str | None:
    return destination_store.why_disabled(context.db, destination.name, destination.settings_hash())


def resume(context: Context, destination: str) -> None:
    """Enable it, and end the back-off of what waits for it."""
    destination_store.enable_destination(context.db, destination)
    store.hurry(context.db, destination, context.now())


def list_deliveries(
    context: Context, *, state: DeliveryState | None = None, before_id: str | None = None, limit: int = 100
) -> list[Delivery]:
    """Newest first."""
    return store.list_deliveries(context.db, state=state, before_id=before_id, limit=limit)


def backlog(context: Context) -> dict[str, int]:
    """By state. Nothing can reach a destination that was deleted, and nobody waits for it."""
    return store.backlog(context.db, list(all_destinations(context)))


def troubled(context: Context) -> int:
    """Deliveries that are being retried, or have failed with nothing reaching their destination since."""
    counts = backlog(context)
    return counts["retrying"] + counts["failed"]


def retry(context: Context, delivery_id: str, actor: str) -> Delivery:
    delivery, now = _get(context, delivery_id), context.now()
    if delivery.state == "delivered":
        raise Conflict(f"{delivery_id} was delivered already")
    resume(context, delivery.destination)
    store.note(context.db, delivery_id, state="pending", next_attempt_at=now, failing_since=None)
    audit(context.db, now, actor, "delivery.retry", delivery_id, {"destination": delivery.destination})
    return _get(context, delivery_id)


def _get(context: Context, delivery_id: str) -> Delivery:
    if found := store.list_deliveries(context.db, id=delivery_id):
        return found[0]
    raise NotFound(f"there is no delivery {delivery_id!r}")


def _drain(context: Context, destination: str, network: Network) -> None:
    while row := store.first_in_line(context.db, destination):
        if row["next_attempt_at"] > context.now() or not _attempt(context, row, network):
            return


def _attempt(context: Context, row: Record, network: Network) -> bool:
    """Whether the delivery has left its line."""
    if not store.claim(context.db, row, context.now() + LEASE):
        return False
    try:
        _send(context, row, network)
    except _TakenOver:
        return False
    except DeliveryError as error:
        return _note_failure(context, row, error)
    except Exception as error:
        log.exception("the delivery %s broke", row["id"])
        return _note_failure(context, row, DeliveryError(f"internal error ({type(error).__name__})", retry=True))
    store.note(context.db, row["id"], state="delivered", delivered_at=context.now(), next_attempt_at=None, error=None)
    return True


def _send(context: Context, row: Record, network: Network) -> None:
    destination = all_destinations(context).get(row["destination"])
    if destination is None:
        # In a rolling restart, another replica's config file may already have it.
        just_queued = context.now() - row["created_at"] < LONGEST_WAIT
        raise DeliveryError(f"no destination is named {row['destination']!r}", retry=just_queued)
    if isinstance(destination, LockedDestination):
        raise DeliveryError(destination.why, retry=True)
    if reason := why_disabled(context, destination):
        raise DeliveryError(f"the destination is disabled: {reason}", retry=False)
    transport, digest = destination.transport(), get_digest(context, row["report_id"])

    def renew_claim() -> None:
        if not store.note_attempt(context.db, row, next_attempt_at=context.now() + LEASE):
            raise _TakenOver

    try:
        if isinstance(transport, PagingTransport):
            paging.deliver(context, destination, transport, digest, network, renew_claim)
        else:
            renew_claim()
            transport.send(digest, row["id"], network)
    except DeliveryError as error:
        if error.gone:
            destination_store.disable_destination(context.db, destination.name, destination.settings_hash(), str(error))
        raise


def _note_failure(context: Context, row: Record, error: DeliveryError) -> bool:
    now = context.now()
    log.warning("the delivery %s to %s failed: %s", row["id"], row["destination"], error)
    failing_since = row["failing_since"] or now
    if not error.retry or now - failing_since >= GIVE_UP_AFTER:
        return store.note_attempt(context.db, row, state="failed", next_attempt_at=None, error=str(error))
    backoff = min(FIRST_WAIT * 2 ** min(row["attempts"], 16), LONGEST_WAIT)
    asked = timedelta(seconds=min(error.wait_seconds, LONGEST_ASKED_WAIT.total_seconds()))
    again_at = now + max(backoff, asked)
    store.note_attempt(context.db, row, next_attempt_at=again_at, failing_since=failing_since, error=str(error))
    return False
