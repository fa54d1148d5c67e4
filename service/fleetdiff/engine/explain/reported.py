"""What the report already says of the nodes that an explanation picks out."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property

from fleetdiff.engine.explain.bits import Bits, bits_of
from fleetdiff.engine.hazards import crash_loop
from fleetdiff.model.explanation import RelatedFinding
from fleetdiff.model.finding import DANGERS, Finding, own_facts, unfolded
from fleetdiff.model.node import Node
from fleetdiff.sections.units import loop_keys, state_keys, unit_key

# The report's findings. It is called only once there is an explanation, and then once.
Findings = Callable[[], Sequence[Finding]]

_MOST_MENTIONED = 5
_OF_THE_FINDING, _OF_THE_HOLDERS = 0.8, 0.5  # Not every node that has a cause shows its harm yet.


class Reported:
    def __init__(self, findings: Findings, nodes: Sequence[Node], environments: Mapping[str, Bits]) -> None:
        self._fetch, self._nodes, self._environments = findings, nodes, environments

    def causes(self, holders: Bits) -> set[str]:
        """The keys that are blamed for a hazard, or for masking one, on these very nodes."""
        keys: set[str] = set()
        for finding in self._findings:
            if any(each.kind in DANGERS and each.severity != "info" for each in self._on(finding, holders)):
                keys |= _blamed(finding)
                # What is held back on the other nodes is what does the harm on these.
                for masked in self._masked_with([finding]) if finding.kind == "hazard" else ():
                    if masked.unit and not self._members[masked.id] & holders:
                        keys |= state_keys(masked.unit)
        return keys

    def loops(self, key: str, holders: Bits) -> bool:
        """Whether it is the state of a unit that crash-loops on these nodes."""
        on_them = (each for finding in self._findings for each in self._on(finding, holders))
        return any(each.hazard == crash_loop.HAZARD.code and key in loop_keys(each.unit or "") for each in on_them)

    def mentions(self, holders: Bits, keys: Collection[str], equivalent: Collection[str]) -> list[RelatedFinding]:
        """The open findings on these nodes or these keys. A masked one comes first: it says what not to fix."""
        told = [
            finding
            for finding in self._findings
            if self._environments[finding.environment] & holders
            and (
                any(self._on(finding, holders))
                or any(fact.key in keys for fact in finding.facts)
                or any(fact.key in equivalent for fact in own_facts(finding))
            )
        ]
        by_id = {each.id: each for each in (*self._masked_with(told), *told) if each.waiver is None}
        masked_first = sorted(by_id.values(), key=lambda each: each.kind != "masked")
        return list(map(_mention, masked_first[:_MOST_MENTIONED]))

    def _on(self, finding: Finding, holders: Bits) -> Iterator[Finding]:
        """Those of a finding and its folded ones that are on about the same nodes."""
        there = holders & self._environments[finding.environment]
        for each in unfolded([finding]):
            both = (self._members[each.id] & there).bit_count()
            if both and both >= _OF_THE_FINDING * each.node_count and both >= _OF_THE_HOLDERS * there.bit_count():
                yield each

    def _masked_with(self, findings: Sequence[Finding]) -> list[Finding]:
        related = {name for finding in findings for name in finding.related}
        return [each for each in self._findings if each.kind == "masked" and each.id in related]

    @cached_property
    def _findings(self) -> list[Finding]:
        return [finding for finding in self._fetch() if finding.environment in self._environments]

    @cached_property
    def _members(self) -> dict[str, Bits]:
        places = {node.id: index for index, node in enumerate(self._nodes)}
        return {
            each.id: bits_of((places[name] for name in each.members or each.nodes if name in places), len(places))
            for each in unfolded(self._findings)
        }


def _blamed(finding: Finding) -> set[str]:
    """A unit that only fails is a symptom. One at the head of a chain is a cause."""
    heads = {link.source for link in finding.chain} - {link.to for link in finding.chain}
    if finding.unit and any(key.startswith(unit_key(finding.unit, "")) for key in heads):
        heads |= state_keys(finding.unit)
    return heads | {fact.key for fact in finding.facts if fact.role == "cause"}


def _mention(finding: Finding) -> RelatedFinding:
    warning = " ".join(finding.advice) if finding.kind == "masked" else ""
    return RelatedFinding(
        id=finding.id, kind=finding.kind, severity=finding.severity, title=finding.title, warning=warning
    )
