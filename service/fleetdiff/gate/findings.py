"""Small questions about findings that every part of the gate asks."""

import hashlib
from collections.abc import Callable, Iterable, Iterator

from fleetdiff.compare.report import SEVERITY_RANK, Fact, Finding

DIFFERENCES = ("drift", "outlier", "rollout")
DANGERS = ("hazard", "masked")


def unfolded(findings: Iterable[Finding]) -> Iterator[Finding]:
    """Each finding, and then those folded under it."""
    for finding in findings:
        yield finding
        yield from unfolded(finding.folded)


def topmost(findings: Iterable[Finding], wanted: Callable[[Finding], bool]) -> Iterator[Finding]:
    """Those that are wanted, and of the others, the wanted ones that are folded under them."""
    for finding in findings:
        yield from [finding] if wanted(finding) else topmost(finding.folded, wanted)


def dangers_under(finding: Finding) -> list[Finding]:
    return [each for each in unfolded(finding.folded) if each.kind in DANGERS]


def own_facts(finding: Finding) -> list[Fact]:
    """The differences that stand by themselves: not those that follow from another, nor symptoms."""
    return [fact for fact in finding.facts if fact.role in ("cause", "same_nodes")]


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    """Waived findings last, and the worst first. Otherwise the order stays."""
    return sorted(findings, key=lambda finding: (finding.waiver is not None, -SEVERITY_RANK[finding.severity]))


def short_hash(*parts: object) -> str:
    return hashlib.sha256("\0".join(map(str, parts)).encode(errors="replace")).hexdigest()[:12]


def shown(value: str | None) -> str:
    if value is None:
        return "absent"
    return (value if len(value) <= 200 else f"{value[:130]}…{value[-60:]}") or "empty"
