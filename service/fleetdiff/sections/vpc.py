"""What an instance can reach, and be reached by: its security groups' rules, and its subnet's routes and ACL."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from fleetdiff.model.keys import Key
from fleetdiff.model.node import Template, content_of
from fleetdiff.model.words import cut, listed
from fleetdiff.parsers.firewall import Rule, allowed_by, in_force, read_rules
from fleetdiff.sections.base import Contrast, Entries, Facts, Lookup, Nearness, Section, nested
from fleetdiff.sections.saying import Saying

# The section's parts. One that is left out could not be read. `names` says what a peer is to this instance.
GROUPS, ACL, ROUTES, NAMES = "security_groups", "acl", "routes", "names"
IDS = "ids"  # of what its routes and ACL come from; they place a plan's changes, and are not compared
ITS_VPC, BLACK_HOLE = "its VPC", "a black hole"

_OWN_GROUP = "its own group"
_MOST_RULES, _MOST_ENTRIES = 2000, 200  # of an instance's groups, and of an ACL; past what AWS allows
_RULE = re.compile(r"(allow|deny)_(in|out)\.(.+)")
_PEER = re.compile(r"(\S+) \((.+)\)")

Peer = tuple[str, str]  # what it is called, and what it is to the instance


class Vpc(Section):
    name = "vpc"
    nearness = Nearness.NETWORK
    is_written = True
    is_read_whole = True
    terms = (
        (r"routes\.(.+)", r"the route to \1"),
        (r"security_groups\.allow_(in|out)\.(.+)", r"the \1bound rule for \2"),
        (r"acl\.(allow|deny)_(in|out)\.(.+)", r"the ACL's \2bound \1 of \3"),
    )

    def facts(self, entries: Entries) -> Facts:
        groups = _table(entries, GROUPS)
        names = _table(entries, NAMES) | dict.fromkeys(groups, _OWN_GROUP)
        peers: dict[str, set[str]] = {}
        for key, peer in _rules(groups, read_rules(entries.get(ACL))):
            peers.setdefault(key, set()).add(f"{peer} ({names[peer]})" if peer in names else peer)
        yield from ((f"vpc.{key}", "\n".join(sorted(each))) for key, each in peers.items())
        yield from nested(f"vpc.{ROUTES}", _table(entries, ROUTES))

    def key(self, text: str, rest: str) -> Key:
        part, _, detail = rest.partition(".")
        return Key(text, self.name, part, detail)

    def says_absent(self, key: Key, template: Template, value_of: Lookup) -> bool:
        """Peered VPCs each have a route to the others, and need none to themselves."""
        entries = content_of(template)
        return key.entry in entries and not (key.entry == ROUTES and _table(entries, NAMES).get(key.detail) == ITS_VPC)

    def likeness(self, key: Key) -> Callable[[str, str], bool] | None:
        return None if key.entry == ROUTES else _same_peers

    def say(self, contrast: Contrast, saying: Saying) -> str | None:
        key, has = contrast.key, saying.verb("has")
        if key.entry == ROUTES:
            if saying.odd is None:
                return f"{has} no route to {key.detail} (others go through {saying.usual})"
            others = f"others go through {saying.usual}" if saying.usual else "others have no such route"
            if contrast.odd == BLACK_HOLE:
                return f"{has} a route to {key.detail} whose target is gone, a black hole ({others})"
            return f"{saying.verb('sends')} {key.detail} through {saying.odd} ({others})"
        if (found := _RULE.fullmatch(key.detail)) is None:
            return None
        action, direction, traffic = found.groups()

        def flow(peers: list[str]) -> str:
            named = cut(listed(peers), 2 * saying.room)
            return f"{direction}bound {traffic} {'from' if direction == 'in' else 'to'} {named}"

        odd, usual = _peers(contrast.odd), _peers(contrast.usual)
        extra, missing = _unmatched(odd, usual), _unmatched(usual, odd, "a group like")
        what = "security group rule" if key.entry == GROUPS else "network ACL entry"
        does = "allows" if action == "allow" else "denies"
        if extra and missing:
            return f"{has} a {what} that {does} {flow(extra)}, not {cut(listed(missing), 2 * saying.room)}"
        if extra:
            return f"{has} a {what} that {does} {flow(extra)} (others do not)"
        return f"{has} no {what} that {does} {flow(missing)} (others do)" if missing else None


def _table(entries: Entries, part: str) -> dict[str, Any]:
    found = entries.get(part)
    return found if isinstance(found, dict) else {}


def _rules(groups: dict[str, Any], acl: list[Rule]) -> Iterator[tuple[str, str]]:
    rules = [rule for lines in groups.values() for rule in read_rules(lines)]
    if len(rules) > _MOST_RULES or len(acl) > _MOST_ENTRIES:  # Each is weighed against all others, so these are not.
        for part, listed_rules in ((GROUPS, rules), (ACL, acl)):
            yield from ((f"{part}.{each.action}_{each.direction}.{each.traffic}", each.peer) for each in listed_rules)
        return
    for each in allowed_by(rules):
        yield f"{GROUPS}.allow_{each.direction}.{each.traffic}", each.peer
    entries = in_force(acl)
    for at, each in enumerate(entries):
        # Order counts only where an allowance makes a hole in a later denial.
        holes = {other.traffic for other in entries[:at] if other.action == "allow" and other.overlaps(each)}
        after = f", after allowing {', '.join(sorted(holes))}" if holes and each.action == "deny" else ""
        yield f"{ACL}.{each.action}_{each.direction}.{each.traffic}{after}", each.peer


def _peers(value: str | None) -> list[Peer]:
    lines = (value or "").splitlines()
    return [(found[1], found[2]) if (found := _PEER.fullmatch(line)) else (line, line) for line in lines]


def _unmatched(ours: list[Peer], theirs: list[Peer], group: str = "the group") -> list[str]:
    """Our peers that are neither theirs too, nor to us what one of theirs is to them."""
    shared = {name for name, _ in ours} & {name for name, _ in theirs}
    roles = Counter(role for name, role in theirs if name not in shared)
    left = []
    for name, role in ours:
        if name not in shared:
            roles[role] -= 1
            if roles[role] < 0:
                left.append(f"{group} {role}" if name.startswith("sg-") and role not in (name, _OWN_GROUP) else role)
    return left


def _same_peers(one: str, other: str) -> bool:
    ours, theirs = _peers(one), _peers(other)
    return not (_unmatched(ours, theirs) or _unmatched(theirs, ours))
