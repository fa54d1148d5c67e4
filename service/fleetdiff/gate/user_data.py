"""Proposed user data: unwrapped and redacted as a collector would, and compared where secrets are hidden."""

import re
from typing import Any

from fleetdiff.model.checks import MAX_USER_DATA_CHARACTERS, CheckRequest, UserDataPart
from fleetdiff.model.errors import InputError
from fleetdiff_collector.redact import Redactor
from fleetdiff_collector.userdata import UserDataError, unwrap

UNKNOWN_SECRET = "<redacted>"
_SECRET = re.compile(r"<redacted(?::[0-9a-f]+)?>")
_SECRET_OR_NAME = re.compile(rf"{_SECRET.pattern}|⟦node\.[a-z_.0-9]+⟧")


def redacted_parts(raw: bytes, key: bytes | None = None) -> list[UserDataPart]:
    """What may leave the caller's machine. With the fleet's key, a changed secret is seen as a change."""
    try:
        parts = unwrap(raw)
    except UserDataError as error:
        raise InputError(str(error)) from None
    if sum(len(part["text"]) for part in parts) > MAX_USER_DATA_CHARACTERS or len(parts) > 100:
        raise InputError(f"the user data has more than {MAX_USER_DATA_CHARACTERS:,} characters or 100 parts")
    _require_text([part["text"] for part in parts])
    redactor = Redactor(key)
    return [
        UserDataPart(**part | {"content_type": part["content_type"][:200], "text": redactor.text(part["text"])})
        for part in parts
    ]


def proposed_parts(request: CheckRequest) -> list[UserDataPart] | None:
    """Redacted again, since a caller other than the command line may not have done it."""
    if request.user_data is not None:
        return redacted_parts(request.user_data.encode(errors="replace"))
    if request.user_data_parts is None:
        return None
    _require_text([part.text for part in request.user_data_parts])
    return redacted_again(request.user_data_parts)


def redacted_again(parts: list[UserDataPart]) -> list[UserDataPart]:
    redactor = Redactor(None)
    return [part.model_copy(update={"text": redactor.text(part.text)}) for part in parts]


def shows_secrets(parts: list[Any]) -> bool:
    """Whether a collector with older rules left in a node's user data what a proposal's marks stand for."""
    texts = (part.get("text") for part in parts if isinstance(part, dict))
    return any(isinstance(text, str) and Redactor(None).text(text) != text for text in texts)


def _require_text(texts: list[str]) -> None:
    if not any(text.strip() for text in texts):
        raise InputError("the proposed user data is empty")


def without_hashes(text: str) -> str:
    return _SECRET.sub(UNKNOWN_SECRET, text)


def may_equal(proposed: str | None, present: str | None) -> bool:
    """Equal, or apart only where one side hides a secret that cannot be compared."""
    if proposed is None or present is None or proposed == present:
        return proposed == present
    if UNKNOWN_SECRET in proposed and _fits(proposed.split(UNKNOWN_SECRET), present):
        return True
    if _SECRET.search(proposed):
        return UNKNOWN_SECRET in present and without_hashes(proposed) == without_hashes(present)
    pieces = _SECRET_OR_NAME.split(present)
    return len(pieces) > 1 and _fits(pieces, proposed)


def _fits(pieces: list[str], text: str) -> bool:
    """The text is these pieces in order, with anything between them."""
    if not text.startswith(pieces[0]):
        return False
    position = len(pieces[0])
    for piece in pieces[1:-1]:
        if (position := text.find(piece, position)) < 0:
            return False
        position += len(piece)
    return text[position:].endswith(pieces[-1])
