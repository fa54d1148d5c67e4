"""The fleet's redaction key: made on first use, encrypted if there is a key for that, and replaced on request."""

import secrets
from datetime import timedelta

from fleetdiff.model.access import RedactionKey
from fleetdiff.model.errors import Locked
from fleetdiff.service.context import Context
from fleetdiff.service.keyring import Protection
from fleetdiff.store.access import service_secrets as store
from fleetdiff_collector.redact import key_id

TITLE = "the redaction key"
_NAME = "redaction"
_BYTES = 32  # An encrypted key is longer, which tells the two apart.
_ID_TRUSTED_FOR = timedelta(seconds=10)


def current(context: Context) -> bytes:
    """From the database each time, since any replica may have rotated it."""
    new = _as_stored(context, secrets.token_bytes(_BYTES))
    return _opened(context, store.read_or_add(context.db, _NAME, new))


def described(context: Context) -> RedactionKey:
    key = current(context)
    return RedactionKey(redaction_key=key.hex(), key_id=key_id(key))


def current_id(context: Context) -> str | None:
    """None while there is no key, or it cannot be decrypted."""
    stored = store.read(context.db, _NAME)
    try:
        return key_id(_opened(context, stored)) if stored else None
    except Locked:
        return None


def id_is_outdated(context: Context) -> bool:
    """Every receipt names the key, so a process remembers its id for a moment."""
    read_at = context.redaction_key_read_at
    return read_at is None or not timedelta(0) <= context.now() - read_at < _ID_TRUSTED_FOR


def remember_id(context: Context) -> None:
    context.redaction_key_read_at = context.now()  # First, or each request that arrives meanwhile would ask too.
    context.redaction_key_id = current_id(context)


def replace(context: Context, *, actor: str) -> str:
    """Gives the new key's id. The old key is not kept: hashes are only ever compared, which needs no key."""
    key = secrets.token_bytes(_BYTES)
    detail = {"key_id": key_id(key), "previous_key_id": current_id(context)}
    store.rotate(context.db, _NAME, _as_stored(context, key), context.now(), actor, detail)
    context.redaction_key_read_at = None
    return key_id(key)


def protection(context: Context) -> Protection | None:
    stored = store.read(context.db, _NAME)
    return None if stored is None else context.keyring.protection(_token(stored))


def encrypt_again(context: Context) -> bool:
    """With the first key. False if there was nothing to do."""
    stored = store.read(context.db, _NAME)
    if stored is None or not context.keyring.would_renew(_token(stored)):
        return False
    return store.swap(context.db, _NAME, stored, _as_stored(context, _opened(context, stored)))


def _token(stored: bytes) -> bytes | None:
    return None if len(stored) == _BYTES else stored


def _as_stored(context: Context, key: bytes) -> bytes:
    return context.keyring.encrypt(key) if context.keyring else key


def _opened(context: Context, stored: bytes) -> bytes:
    token = _token(stored)
    return context.keyring.decrypt(token, TITLE, "run `fleetdiff key rotate-redaction`") if token else stored
