"""A node's own names, and its zone's, cluster's and subnet's, are no difference."""

import re
import sys
from collections.abc import Iterator
from functools import lru_cache
from ipaddress import AddressValueError, IPv4Address, IPv4Network
from string import ascii_lowercase, ascii_uppercase, digits

from fleetdiff.engine.expected.case import Case, Classes, Ruling, distinct, sizes
from fleetdiff.engine.population import Batch, Names
from fleetdiff.engine.shapes import IPV4
from fleetdiff.engine.spellings import architecture_spellings, place_spellings, separated, side_spellings, zone_hints
from fleetdiff.model.marks import NODE_MARK, expand, own_names, replace_word
from fleetdiff.model.node import Node
from fleetdiff.sections.units import UNIT_TYPES

# The marks that a spelling may stand for, the likeliest first; each with whether it only hints at that.
Meanings = tuple[tuple[str, bool], ...]

ACCOUNT = "⟦account⟧"
SUBNET = "⟦subnet⟧"

_NODE = "⟦node⟧"
_NODE_MARKS = re.compile(r"(?:ip-)?⟦node\.[a-z_.0-9]*⟧")
_REASONS = {
    "⟦side⟧": "side_name",
    "⟦cluster⟧": "cluster_name",
    "⟦pool⟧": "cluster_name",
    "⟦zone⟧": "zone_name",
    "⟦region⟧": "zone_name",
    ACCOUNT: "zone_name",
    SUBNET: "subnet",
    "⟦hardware⟧": "hardware",
}
_NAMED_BY_USERS = frozenset(("⟦cluster⟧", "⟦pool⟧", "⟦side⟧"))
_FEW_NODES = 3
_WORD = re.compile(r"[a-z0-9]+")
_JOINS_ON_THE_LEFT, _JOINS_ON_THE_RIGHT = (frozenset(ascii_lowercase + digits + bracket) for bracket in "⟦⟧")
_ASCII_LOWER = str.maketrans(ascii_uppercase, ascii_lowercase)


def placeholders(case: Case, classes: Classes) -> Ruling | None:
    """A name may also be fixed text that only happens to be someone's, so the reading with fewest classes wins."""
    classes = _without_chance_marks_in_lines(case, _without_chance_marks(case, classes))
    best = classes
    for reading in _readings(case, classes):
        count, least = distinct(reading), distinct(best)
        all_in_own_subnet = all(value is None or SUBNET in value for value in reading.values())
        if count < least or (count == least and (best is classes or all_in_own_subnet)):
            best = reading
        if count == 1:
            break
    text = " ".join({value for value in best.values() if value})
    return Ruling(next((reason for mark, reason in _REASONS.items() if mark in text), "node_identity"), best)


def with_placeholders(text: str, names: Names, *, hints: bool = False, spared: frozenset[str] = frozenset()) -> str:
    """`spared` holds the marks not to use, and the spellings to leave."""
    pieces: list[str] = []
    done = 0
    for start, spelling, meanings in _mentions(text, names):
        if start >= done and spelling not in spared:
            for mark, is_a_hint in meanings:
                if mark not in spared and (hints or not is_a_hint):
                    pieces += text[done:start], mark
                    done = start + len(spelling)
                    break
    return "".join(pieces) + text[done:] if pieces else text


def may_hold_names(text: str, names: Names) -> bool:
    return bool(_mentions(text, names))


@lru_cache(maxsize=4096)
def _mentions(text: str, names: Names) -> list[tuple[int, str, Meanings]]:
    """Where each spelling stands whole: from the left, and the longest first."""
    lower = text.lower() if text.isascii() else text.translate(_ASCII_LOWER)  # as long as the text
    spellings = _spellings(names)
    found = []
    for word in spellings.keys() & {"", *_WORD.findall(lower)}:
        for spelling, meanings in spellings[word]:
            start = -1
            while (start := lower.find(spelling, start + 1)) >= 0:
                end = start + len(spelling)
                before, after = lower[start - 1 : start], lower[end : end + 1]
                is_a_units_type = before == "." and spelling in UNIT_TYPES  # though a cluster be called "service"
                if not (before in _JOINS_ON_THE_LEFT or after in _JOINS_ON_THE_RIGHT or is_a_units_type):
                    found.append((start, spelling, meanings))
    return sorted(found, key=lambda each: (each[0], -len(each[1])))


def _readings(case: Case, classes: Classes) -> Iterator[Classes]:
    counts = sizes(classes)
    own = {batch: value and _with_own_marks(case, batch, value, counts[value]) for batch, value in classes.items()}

    def read(start: Classes, *, hints: bool = False, spared: frozenset[str] = frozenset()) -> Classes:
        return {
            batch: value and with_placeholders(value, batch.cohort.names, hints=hints, spared=spared)
            for batch, value in start.items()
        }

    mentioned = {each for batch, value in own.items() if value for _, each, _ in _mentions(value, batch.cohort.names)}
    common = _in_every_value(mentioned, own)
    if not mentioned:
        yield own
    else:
        yield read(own, spared=common)
        if common:
            yield read(own)
        yield read(own, spared=_NAMED_BY_USERS)
        yield read(own, spared=common, hints=True)
    if any(value and IPV4.search(value) for value in set(own.values())):
        relative = {
            batch: value and _relative_to_subnet(value, tuple(case.population.subnets(batch.cohort.group)))
            for batch, value in own.items()
        }
        yield read(relative, spared=common)


def _without_chance_marks(case: Case, classes: Classes) -> Classes:
    """Everyone may name one server, which is itself a node: on that node alone, the name became a mark."""
    if not any(value and NODE_MARK in value for value in classes.values()):
        return classes
    counts = sizes(classes)
    mended = dict(classes)
    for batch, value in classes.items():
        if value and NODE_MARK in value and len(batch.nodes) == 1 and counts[value] <= _FEW_NODES:
            real = expand(value, case.population.nodes[batch.nodes[0]])
            if counts[real] >= counts[value]:
                mended[batch] = real
    return mended


def _without_chance_marks_in_lines(case: Case, classes: Classes) -> Classes:
    """One hosts file may name every node, so that each has its mark in another line."""
    values = {value for value in classes.values() if value and "\n" in value}
    if sum(NODE_MARK in value for value in values) < 2:
        return classes
    plain = {line for value in values for line in value.split("\n") if NODE_MARK not in line}

    def mended(value: str, node: Node) -> str:
        lines = value.split("\n")
        real = [each if (each := expand(line, node)) in plain else line for line in lines]
        return value if real == lines else "\n".join(sorted(real))

    nodes = case.population.nodes
    return {
        batch: mended(value, nodes[batch.nodes[0]]) if value in values and len(batch.nodes) == 1 else value
        for batch, value in classes.items()
    }


def _with_own_marks(case: Case, batch: Batch, value: str, holders: int) -> str:
    if holders == 1 and not value.replace(".", "", 1).isdigit():
        # Names that were encoded, or too plain to mark, when the template was made.
        bare = _bare(value)
        own = own_names(case.population.nodes[batch.nodes[0]]).values()
        if names := [name for name in own if len(name) > 2 and _bare(name) in bare]:
            spellings = {
                each for name in names for each in (name, name.upper(), name.replace("-", "_"), name.replace("-", ""))
            }
            for spelling in sorted(spellings - {"localhost"}, key=lambda each: (-len(each), each)):
                value = replace_word(value, spelling, _NODE)
    return _NODE_MARKS.sub(_NODE, value) if NODE_MARK in value else value


def _bare(text: str) -> str:
    return text.upper().replace("-", "").replace("_", "")


def _in_every_value(spellings: set[str], classes: Classes) -> frozenset[str]:
    values = {value.lower() for value in classes.values() if value} if spellings else ()
    return frozenset(
        spelling
        for spelling in spellings
        if all(spelling in value and replace_word(value, spelling, "") != value for value in values)
    )


@lru_cache(maxsize=8192)
def _spellings(names: Names) -> dict[str, tuple[tuple[str, Meanings], ...]]:
    """By their first words, so that a text's words tell which few to look for."""
    by_mark = [
        ("⟦side⟧", side_spellings(names.side)),
        ("⟦pool⟧", separated(names.pool)),
        ("⟦cluster⟧", separated(names.cluster)),
        (ACCOUNT, separated(names.account)),
        ("⟦region⟧", place_spellings(names.region)),
        ("⟦zone⟧", place_spellings(names.zone) | separated(names.zone_id)),
    ]
    if names.region == "us-east-1":
        by_mark.append(("⟦region⟧.compute.internal", {"ec2.internal"}))  # AWS's oldest region has its own domain
    hints = [
        ("⟦cluster⟧", set(re.split(r"[-_.]", names.cluster.lower()))),
        ("⟦hardware⟧", {*architecture_spellings(names.architecture), *separated(names.instance_type)}),
        ("⟦zone⟧", zone_hints(names.zone, names.zone_id)),
    ]
    found: dict[str, dict[str, Meanings]] = {}
    for is_a_hint, listed in ((False, by_mark), (True, hints)):
        for mark, spellings in reversed(listed):
            for spelling in spellings:
                # A zone called "1" must not explain a setting that is 1.
                if spelling and not (spelling.isdigit() and len(spelling) < 6):
                    own = found.setdefault(first[0] if (first := _WORD.search(spelling)) else "", {})
                    own[spelling] = *own.get(spelling, ()), (mark, is_a_hint)
    return {sys.intern(word): _shared(tuple(sorted(own.items()))) for word, own in found.items()}


@lru_cache(maxsize=1024)
def _shared(spellings: tuple[tuple[str, Meanings], ...]) -> tuple[tuple[str, Meanings], ...]:
    """One copy for the hundreds of pools in a zone."""
    return spellings


@lru_cache(maxsize=4096)
def _relative_to_subnet(value: str, subnets: tuple[IPv4Network, ...]) -> str:
    def relative(match: re.Match[str]) -> str:
        try:
            address = IPv4Address(match[0])
        except AddressValueError:
            return match[0]
        subnet = next((each for each in subnets if address in each), None)
        return f"{SUBNET}+{int(address) - int(subnet.network_address)}" if subnet else match[0]

    return IPV4.sub(relative, value)
