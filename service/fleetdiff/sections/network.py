"""The node's own interfaces, routes and routing rules, and its iptables back end."""

import re

from fleetdiff.model.keys import Key
from fleetdiff.model.node import Template, content_of
from fleetdiff.sections.base import Contrast, Layout, Lookup, Nearness, Section, Weight
from fleetdiff.sections.saying import Saying, Term

_INTERFACE = re.compile(
    r"interfaces\.(.+?)\.(driver|state|mtu|speed_mbps|tx_queue_length|bond_mode|firmware|(?:queues|rings|offloads)\..+)",
    re.DOTALL,
)
_ROUTE, _RULE = (re.compile(rf"{part}\.ipv([46])\.(.+)") for part in ("routes", "rules"))
_BACKEND, _LEGACY_NAT = "network.iptables.backend", "iptables.legacy_nat"
_DETAILS = (
    ("mtu", "MTU"),
    ("speed_mbps", "speed in Mb/s"),
    ("tx_queue_length", "txqueuelen"),
    ("bond_mode", "bonding mode"),
    (r"queues\.(.+)", r"\1 queues"),
    (r"rings\.(.+)", r"\1 ring size"),
    (r"offloads\.(.+-offload)", r"\1"),
    (r"offloads\.(.+)", r"offload \1"),
    ("(.+)", r"\1"),
)


class Network(Section):
    name = "network"
    nearness = Nearness.NETWORK
    is_live = True
    terms = (
        (r"routes\.ipv4\.default", "the default route"),
        (r"routes\.ipv6\.default", "the default IPv6 route"),
        (r"routes\.ipv[46]\.(.+)", r"the route to \1"),
        (r"rules\.ipv4\.(.+)", r"the routing rule `\1`"),
        (r"rules\.ipv6\.(.+)", r"the IPv6 routing rule `\1`"),
        (r"iptables\.backend", "the iptables back end"),
        (r"iptables\.legacy_nat", "the nat table of legacy iptables"),
    )

    def says_absent(self, key: Key, template: Template, value_of: Lookup) -> bool:
        """A driver tells only what it can change, and further cards come and go with pods."""
        is_ours = isinstance(content_of(template).get("iptables"), dict)  # not a user's own probe of this name
        return not (is_ours and key.entry.startswith(("interfaces.", "iptables.")))

    def weight(self, contrast: Contrast, layout: Layout) -> Weight:
        # Merely listing the legacy tables creates them.
        looked_at = contrast.key.entry == _LEGACY_NAT and contrast.odd == "used" and len(layout.values(_BACKEND)) == 1
        return Weight.MINOR if looked_at and not layout.clean else Weight.REAL

    def brings(self, cause: Contrast, effect: Contrast) -> str | None:
        one, other = (_INTERFACE.fullmatch(each.key.entry) for each in (cause, effect))
        if effect.key.section != self.name:
            return None
        if one and other and one[2] == "driver" and one[1] == other[1]:
            return "it comes with the driver"
        if one and other and one[2].partition(".")[0] == other[2].partition(".")[0]:
            return "they were changed together"
        if cause.key.text == _BACKEND and effect.key.entry == _LEGACY_NAT:
            return "rules are written through that back end"
        if _RULE.fullmatch(cause.key.entry) and _ROUTE.fullmatch(effect.key.entry):
            table = (cause.odd or cause.usual or "").replace("lookup", " table")
            return "the rule leads to this table" if table and effect.key.entry.endswith(table) else None
        return None

    def term(self, key: Key) -> Term:
        if not (found := _INTERFACE.fullmatch(key.entry)):
            return super().term(key)
        return Term(" on ".join(_in_words(found)))

    def say(self, contrast: Contrast, saying: Saying) -> str | None:
        entry, has, lacks = contrast.key.entry, saying.verb("has"), saying.verb("lacks")
        if contrast.key.text == _BACKEND and saying.odd and saying.usual:
            return f"{saying.verb('runs')} iptables with the {saying.odd} back end, not {saying.usual}"
        if (found := _INTERFACE.fullmatch(entry)) and saying.odd and saying.usual:
            what, interface = Term(*_in_words(found)).readable()
            return f"{has} {what} = {saying.odd} on {interface}, not {saying.usual}"
        if not contrast.is_on_one_side or not (_RULE.fullmatch(entry) or _ROUTE.fullmatch(entry)):
            return None
        what = f"{saying.term} ({saying.odd or saying.usual})"
        return f"{lacks} {what}" if contrast.odd is None else f"{has} {what}, which others lack"


def _in_words(key: re.Match[str]) -> tuple[str, str]:
    """The setting, and its interface."""
    what = next(match.expand(words) for pattern, words in _DETAILS if (match := re.fullmatch(pattern, key[2])))
    return what, "the primary interface" if key[1] == "primary" else key[1]
