"""The keys that encrypt what is secret in the database. The first encrypts, and each of them decrypts."""

from collections.abc import Sequence
from typing import Literal

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from pydantic import SecretStr

from fleetdiff.model.errors import Locked

VARIABLE = "FLEETDIFF_ENCRYPTION_KEYS"
HOW_TO_MAKE_ONE = "make one with `openssl rand -base64 32`"
_URL_SAFE = str.maketrans("+/", "-_")  # from openssl's alphabet to Fernet's
Protection = Literal["none", "first key", "other key", "locked"]


class Keyring:
    """It is false without a key, and then decrypts nothing."""

    def __init__(self, keys: Sequence[SecretStr]) -> None:
        self._keys = [_key(number, key) for number, key in enumerate(keys, 1)]

    def __bool__(self) -> bool:
        return bool(self._keys)

    def encrypt(self, clear: bytes) -> bytes:
        return self._keys[0].encrypt(clear)

    def decrypt(self, token: bytes, what: str, otherwise: str) -> bytes:
        """The error names `what` it is, and what to do `otherwise` than to find the key."""
        if (clear := _decrypted(token, self._keys)) is None:
            cause = f"no key in {VARIABLE} fits" if self else f"{VARIABLE} is not set"
            raise Locked(f"{what} is encrypted, and {cause}; restore the key, or if it is lost, {otherwise}")
        return clear

    def protection(self, token: bytes | None) -> Protection:
        """Without a token, the secret is stored in the clear."""
        if token is None:
            return "none"
        if _decrypted(token, self._keys[:1]) is not None:
            return "first key"
        return "locked" if _decrypted(token, self._keys) is None else "other key"

    def would_renew(self, token: bytes | None) -> bool:
        return bool(self) and self.protection(token) in ("none", "other key")


def _key(number: int, key: SecretStr) -> Fernet:
    try:
        return Fernet(key.get_secret_value().translate(_URL_SAFE))
    except ValueError:
        raise ValueError(f"key {number} is not 32 bytes in base64; {HOW_TO_MAKE_ONE}") from None


def _decrypted(token: bytes, keys: Sequence[Fernet]) -> bytes | None:
    try:
        return MultiFernet(keys).decrypt(token) if keys else None
    except InvalidToken:
        return None
