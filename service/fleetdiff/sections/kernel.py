"""The running kernel: its release, command line, modules with their parameters, and settings."""

import re
from functools import lru_cache

from fleetdiff.model.keys import Key
from fleetdiff.model.node import Template, content_of
from fleetdiff.parsers.cmdline import kernel_arguments
from fleetdiff.sections.base import Contrast, Entries, Facts, Layout, Lookup, Nearness, Section, Weight, nested, text_of
from fleetdiff.sections.knowledge import known
from fleetdiff.sections.saying import Saying

RELEASE = "kernel.release"
_ON_DEMAND, _NEEDED = known("modules", "on_demand"), known("modules", "needed")
_COMES_WITH_A_KERNEL = re.compile(r"kernel\.|sysctl\.|cgroups\.|packages\.(linux|kernel|kmod)|files\./boot/")
_CHOSEN = re.compile(r"[\w +-]{0,200}\[([\w+-]+)\][\w +-]*")  # always [madvise] never
_LISTED_WHOLE = ("cmdline", "modules")
_NODES_TO_RULE_OUT_CHANCE = 10
_arguments = lru_cache(maxsize=64)(kernel_arguments)


class Kernel(Section):
    name = "kernel"
    nearness = Nearness.KERNEL
    set_at = "boot"
    terms = (
        ("release", "kernel"),
        (r"cmdline\.(.+)", r"kernel argument \1"),
        (r"modules\.(.+)", r"kernel module \1"),
        (r"parameters\.([^.]+)\.(.+)", r"\1's parameter \2"),
        (r"settings\.(.+)", r"\1"),
    )

    def facts(self, entries: Entries) -> Facts:
        for name, value in entries.items():
            if name == "cmdline" and isinstance(value, str):
                yield from ((f"kernel.cmdline.{argument}", each) for argument, each in _arguments(value).items())
            elif name == "modules" and isinstance(value, dict | list):
                versions = value if isinstance(value, dict) else dict.fromkeys(map(text_of, value))
                yield from ((f"kernel.modules.{each}", text_of(versions[each] or "loaded")) for each in versions)
            else:
                yield from nested(f"kernel.{name}", value)

    def says_absent(self, key: Key, template: Template, value_of: Lookup) -> bool:
        part = key.entry.partition(".")[0]
        return part in _LISTED_WHOLE and content_of(template).get(part) is not None

    def collector_chooses(self, key: Key, value_of: Lookup) -> bool:
        return key.entry.partition(".")[0] not in _LISTED_WHOLE

    def meaning(self, key: Key, value: str) -> str | None:
        return _CHOSEN.sub(r"\1", value[:200]) if key.entry.startswith("settings.") else None

    def is_observed(self, key: Key) -> bool:
        return is_module(key) or key.entry.startswith("parameters.")

    def weight(self, contrast: Contrast, layout: Layout) -> Weight:
        module = contrast.key.entry.removeprefix("modules.")
        if not (is_module(contrast.key) and contrast.is_on_one_side) or _NEEDED.fullmatch(module):
            return Weight.REAL
        if _ON_DEMAND.fullmatch(module):
            return Weight.WEAK
        # A module that we do not know may be one that somebody's tool asked for.
        may_be_a_tools = contrast.odd is not None if layout.few else layout.nodes < _NODES_TO_RULE_OUT_CHANCE
        return Weight.MINOR if may_be_a_tools else Weight.REAL

    def brings(self, cause: Contrast, effect: Contrast) -> str | None:
        if is_module(cause.key) and effect.key.text.startswith(
            cause.key.text.replace("modules", "parameters", 1) + "."
        ):
            return "it comes with the module"
        comes_with_it = cause.key.text == RELEASE and _COMES_WITH_A_KERNEL.match(effect.key.text)
        return "it comes with the kernel" if comes_with_it else None

    def is_upgrade(self, contrast: Contrast) -> bool:
        return contrast.key.text == RELEASE or (is_module(contrast.key) and not contrast.is_on_one_side)

    def program(self, key: Key) -> str | None:
        part, _, name = key.entry.partition(".")
        return name if part in ("modules", "settings") else None

    def say(self, contrast: Contrast, saying: Saying) -> str | None:
        return saying.runs() if contrast.key.text == RELEASE else None


def is_module(key: Key) -> bool:
    return key.text.startswith("kernel.modules.")
