"""Which of several differing facts is the likelier cause, and how near each is to what keeps a node working."""

import re
from functools import lru_cache

from fleetdiff.config.model import Config
from fleetdiff.model.globs import matches
from fleetdiff.model.keys import Key
from fleetdiff.sections.base import Nearness
from fleetdiff.sections.knowledge import known, known_order
from fleetdiff.sections.registry import home

_LIKELIEST_CAUSE = known_order("likeliest_cause")
_NEAR = {near: known("near_to_harm", near.name.lower(), re.IGNORECASE) for near in (Nearness.RUNTIME, Nearness.NETWORK)}


def cause_rank(key: Key) -> int:
    return next((rank for rank, line in enumerate(_LIKELIEST_CAUSE) if line.fullmatch(key.text)), len(_LIKELIEST_CAUSE))


def nearness(key: Key, config: Config) -> Nearness:
    if matches(key.text, config.near_to_harm):
        return Nearness.BOOT
    return _known_nearness(key)


@lru_cache(maxsize=4096)
def _known_nearness(key: Key) -> Nearness:
    return min([home(key).nearness, *(near for near, pattern in _NEAR.items() if pattern.search(key.text))])
