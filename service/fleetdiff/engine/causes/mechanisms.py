"""Whether one difference follows from another on the same nodes, and by what means."""

import re
from functools import lru_cache

from fleetdiff.engine.shapes import words
from fleetdiff.model.keys import Key, unescaped
from fleetdiff.sections import image, launch
from fleetdiff.sections.base import Contrast
from fleetdiff.sections.registry import home

_TOKEN = re.compile(r"[A-Za-z0-9]+(?:\.\d+)*")
_PLAIN_WORDS = frozenset(
    "true false yes no on off none present loaded enabled disabled active inactive running dead exited static "
    "infinity default latest linux amd64 arm64 x86 etc usr bin lib local var opt conf config service flag line "
    "systemd system net ipv4 ipv6 all kernel com http https www".split()
)


def mechanism(cause: Contrast, effect: Contrast) -> str | None:
    one, other = cause.key, effect.key
    if home(other).belongs_to_the_cluster and home(one).set_at:
        return None  # Nothing that a node is launched or booted with changes its cluster.
    if one.text in image.IDENTIFYING:
        chosen_beside_it = other.is_user_data or other.section == launch.Launch.name
        return None if chosen_beside_it else "it comes with the image"
    if one.is_broken_syntax and (
        one.entry == other.entry or (one.is_user_data and other.is_user_data and not one.leaf)
    ):
        return "it cannot be parsed"
    if because := home(one).brings(cause, effect):
        return because
    if one.presence == other.presence and home(one).change_together(one, other):
        return f"both belong to {unescaped(one.entry)}"
    if _same_name(one, other) or _same_change(cause, effect):
        return "it sets this value" if one.section != other.section else "it is the same change"
    if (program := home(other).program(other)) and _mentions(cause, program):
        return f"it concerns {program}"
    return None


@lru_cache(maxsize=4096)
def _setting(key: Key) -> str:
    """The last words of a key, however they are joined: `max-pods` and `maxPods` are one setting."""
    if not home(key).is_a_setting(key):
        return ""
    name = key.leaf or key.detail or key.entry
    parts = name.split(".")
    last = "".join(words(parts[-1]))
    return last if len(last) > 6 or len(parts) == 1 else "".join(words(".".join(parts[-2:])))


def _same_name(one: Key, other: Key) -> bool:
    short, long = sorted((_setting(one), _setting(other)), key=len)
    return (len(short) > 6 and (long.startswith(short) or long.endswith(short))) or (len(short) > 2 and short == long)


@lru_cache(maxsize=4096)
def _changed_tokens(odd: str | None, usual: str | None) -> frozenset[str]:
    tokens = [
        {token.lower().removeprefix("v") for token in _TOKEN.findall((value or "")[:4000])} for value in (odd, usual)
    ]
    return frozenset(tokens[0] ^ tokens[1]) - _PLAIN_WORDS


def _same_change(cause: Contrast, effect: Contrast) -> bool:
    """The same text changed in both. A bare number is enough only if the keys share a word too."""
    shared = _changed_tokens(cause.odd, cause.usual) & _changed_tokens(effect.odd, effect.usual)
    if not shared or any(len(token) > 3 and not token.isdigit() for token in shared):
        return bool(shared)
    common = (
        set(words(cause.key.text.partition(".")[2])) & set(words(effect.key.text.partition(".")[2]))
    ) - _PLAIN_WORDS
    siblings = cause.key.text.rpartition(".")[0] == effect.key.text.rpartition(".")[0]
    return not siblings and (len(shared) > 1 or bool(common))


def _mentions(cause: Contrast, program: str) -> bool:
    """In its key, or in a value that only one side has."""
    value = (cause.odd or cause.usual or "") if cause.is_on_one_side else ""
    text = f"{cause.key.text.partition('.')[2]} {value[:1000]}".lower().replace("_", "-")
    word = re.escape(program.lower().replace("_", "-"))
    return len(program) > 2 and re.search(rf"(?<![a-z0-9]){word}(?![a-z0-9])", text) is not None
