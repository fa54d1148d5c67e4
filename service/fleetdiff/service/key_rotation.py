"""Rotating the redaction key, unless that would bring back findings that were waived."""

from fleetdiff.engine.expected.secrets import has_secret
from fleetdiff.model.access import KeyRotation
from fleetdiff.model.errors import Conflict
from fleetdiff.model.waivers import Waiver
from fleetdiff.service import redaction_key
from fleetdiff.service.context import Context
from fleetdiff.service.waivers import list_waivers
from fleetdiff.store.history import records


def rotate(context: Context, *, actor: str, force: bool = False, dry_run: bool = False) -> KeyRotation:
    if not force and (pinned := _pinned_to_hashes(context)):
        raise Conflict(
            f"a new key changes the hashes that these waivers name: {', '.join(waiver.id for waiver in pinned)}; "
            "replace them with waivers for any value, or force the rotation and their findings come back"
        )
    previous = redaction_key.current_id(context)
    return KeyRotation(
        key_id=None if dry_run else redaction_key.replace(context, actor=actor), previous_key_id=previous
    )


def _pinned_to_hashes(context: Context) -> list[Waiver]:
    lives = records.open_lives(context.db)

    def values(waiver: Waiver) -> list[str | None]:
        if waiver.fingerprint and (life := lives.get(waiver.finding or "")):
            return [each.value for fact in life.finding.facts if fact.role == "cause" for each in fact.values]
        return [value for listed in waiver.values.values() for value in listed]

    return [waiver for waiver in list_waivers(context) if any(map(has_secret, values(waiver)))]
