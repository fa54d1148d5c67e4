"""Every secret that the database holds for the user, and how each is protected."""

from fleetdiff.notify import stored_destinations
from fleetdiff.service import redaction_key
from fleetdiff.service.context import Context
from fleetdiff.service.keyring import VARIABLE, Protection
from fleetdiff.store.access.audit import audit

_MOST_NAMED = 5


def by_protection(context: Context) -> dict[Protection, list[str]]:
    """What each is called in a message."""
    found: dict[Protection, list[str]] = {}
    if protection := redaction_key.protection(context):
        found[protection] = [redaction_key.TITLE]
    for title, protection in stored_destinations.protections(context).items():
        found.setdefault(protection, []).append(title)
    return found


def encrypt(context: Context, *, actor: str) -> int:
    """With the first key, all that can be read and is not so yet. Gives how many that were."""
    if count := redaction_key.encrypt_again(context) + stored_destinations.encrypt_again(context):
        audit(context.db, context.now(), actor, "key.encrypt", "database", {"secrets": count})
    return count


def why_locked(context: Context) -> str | None:
    locked = by_protection(context).get("locked")
    if not locked:
        return None
    named = ", ".join(locked[:_MOST_NAMED])
    if len(locked) > _MOST_NAMED:
        named += f" and {len(locked) - _MOST_NAMED} more"
    remedies = ["run `fleetdiff key rotate-redaction`"] if redaction_key.TITLE in locked else []
    if locked != [redaction_key.TITLE]:
        remedies.append("save each destination again")
    cause = f"no key in {VARIABLE} decrypts" if context.keyring else f"{VARIABLE} is not set, so nothing decrypts"
    return f"{cause} {named}; restore the key, or if it is lost, {' and '.join(remedies)}"
