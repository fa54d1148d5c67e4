"""The live values under /proc/sys."""

import re

from fleetdiff.model.keys import Key
from fleetdiff.sections.base import Contrast, Entries, Facts, Layout, Nearness, Section, Weight, text_of
from fleetdiff.sections.knowledge import known
from fleetdiff.sections.numbers import SIZED_SYSCTL, rounded

_MOVING = known("moves", "sysctls")
_LISTS_WHAT_IS_LOADED = known("modules", "listed_by_sysctls")
_SET_WITH_FORWARDING = re.compile(r"sysctl\.net\.ipv4\.conf\..+\.(forwarding|accept_redirects)")
_MOST_REMEMBERED = 20_000
_lasting: set[str] = set()  # names that need no second look
_moving: set[str] = set()


class Sysctl(Section):
    name = "sysctl"
    has_separate_entries = True
    lists_everything = False
    is_live = True
    nearness = Nearness.NETWORK
    settles = True
    why_unsaid = "comes_and_goes"  # with its module or its interface
    is_set = True  # those that are known to move stay out of templates
    terms = (("(.+)", r"sysctl \1"),)

    def split(self, entries: Entries) -> tuple[Entries, Entries]:
        shared, own = entries.copy(), {}
        for name in sorted(entries.keys() - _lasting):
            if name in _moving:
                own[name] = shared.pop(name)
            elif _MOVING.fullmatch(name):
                own[name] = shared.pop(name)
                _remember(name, _moving)
            elif SIZED_SYSCTL.fullmatch(name):
                if isinstance(value := entries[name], str) and rounded(value) != value:
                    own[name], shared[name] = value, rounded(value)
            else:
                _remember(name, _lasting)
        return shared, own

    def why_it_moves(self, key: Key) -> str | None:
        if key.entry in ("kernel.hostname", "kernel.random.boot_id"):
            return "node_identity"
        of_an_interface = key.entry.startswith(("net.ipv4.conf.", "net.ipv6.conf.")) or ".neigh." in key.entry
        return "comes_and_goes" if of_an_interface else None

    def facts(self, entries: Entries) -> Facts:
        for name, value in entries.items():
            if type(value) is str and value.isalnum():
                yield "sysctl." + name, value
            elif value is not None:
                yield "sysctl." + name, " ".join(text_of(value).split())

    def weight(self, contrast: Contrast, layout: Layout) -> Weight:
        return Weight.WEAK if _LISTS_WHAT_IS_LOADED.fullmatch(contrast.key.entry) else Weight.REAL

    def brings(self, cause: Contrast, effect: Contrast) -> str | None:
        with_forwarding = cause.key.entry == "net.ipv4.ip_forward" and _SET_WITH_FORWARDING.fullmatch(effect.key.text)
        return "the kernel changes it with ip_forward" if with_forwarding else None


def _remember(name: str, among: set[str]) -> None:
    if len(among) < _MOST_REMEMBERED and len(name) < 100:
        among.add(name)
