"""The destinations that were saved through the API, as the database holds them.

With a key, the whole of one is encrypted, so that a changed row cannot lead its password to another host. Its kind and
target stand beside that in the clear, to list it by when the key is missing.
"""

from dataclasses import dataclass

import orjson

from fleetdiff.model.errors import Locked
from fleetdiff.model.fields import validated
from fleetdiff.notify.destination_spec import DestinationSpec
from fleetdiff.service.context import Context
from fleetdiff.service.keyring import Protection
from fleetdiff.store.history.records import Record
from fleetdiff.store.notify import schedules as store


@dataclass(frozen=True)
class LockedDestination:
    """One that none of the keys decrypts. Its deliveries wait."""

    name: str
    kind: str
    target: str
    why: str


AnyDestination = DestinationSpec | LockedDestination


def load(context: Context) -> dict[str, AnyDestination]:
    return {name: _opened(context, name, row) for name, row in store.destination_specs(context.db).items()}


def save(context: Context, spec: DestinationSpec) -> None:
    store.save_destination(context.db, spec.name, _as_stored(context, spec))


def protections(context: Context) -> dict[str, Protection]:
    rows = store.destination_specs(context.db)
    return {_title(name): context.keyring.protection(_token(rows[name])) for name in sorted(rows)}


def encrypt_again(context: Context) -> int:
    """With the first key. Gives how many it wrote."""

    def renewed(name: str, row: Record) -> Record | None:
        spec = _opened(context, name, row) if context.keyring.would_renew(_token(row)) else None
        return _as_stored(context, spec) if isinstance(spec, DestinationSpec) else None

    return store.rewrite_destinations(context.db, renewed)


def _title(name: str) -> str:
    return f"the destination {name!r}"


def _token(row: Record) -> bytes | None:
    return str(row["encrypted"]).encode() if "encrypted" in row else None


def _as_stored(context: Context, spec: DestinationSpec) -> Record:
    if not context.keyring:
        return spec.revealed()
    token = context.keyring.encrypt(orjson.dumps(spec.revealed()))
    return {"kind": spec.kind, "target": spec.transport().target(), "encrypted": token.decode()}


def _opened(context: Context, name: str, row: Record) -> AnyDestination:
    if (token := _token(row)) is None:
        return validated(DestinationSpec, row)
    try:
        clear = context.keyring.decrypt(token, _title(name), "save the destination again")
    except Locked as error:
        return LockedDestination(name, row["kind"], row["target"], str(error))
    return validated(DestinationSpec, orjson.loads(clear))
