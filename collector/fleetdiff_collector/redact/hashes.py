"""A redacted text as it would be with no key, so that texts which were redacted with different keys compare."""

from __future__ import annotations

import hashlib
import re
from functools import lru_cache

from fleetdiff_collector.redact import encoded
from fleetdiff_collector.redact.source import Source

_HASHED = re.compile(r"<redacted:\w{1,128}>")


@lru_cache(maxsize=256)
def without_hashes(text: str) -> str:
    """Inside base64 too, where the redactor also leaves marks."""
    return _stripped(text, encoded.Decoder(_stripped, lambda raw: hashlib.sha256(raw).hexdigest()))


def _stripped(text: str, decoder: encoded.Decoder) -> str:
    text = _HASHED.sub("<redacted>", text)
    pieces, position = [], 0
    for span in decoder.spans(Source(text)) if encoded.HINT.search(text) else ():
        if span.replacement:
            pieces += [text[position : span.start], span.replacement]
            position = span.end
    return "".join(pieces) + text[position:]
