"""A finding: one cause, with all that follows from it."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from fleetdiff.model.fit import Fit

Kind = Literal["drift", "outlier", "rollout", "hazard", "masked", "coverage"]
Severity = Literal["critical", "warning", "info"]
Role = Literal["cause", "follows", "same_nodes", "symptom"]
SEVERITY_RANK: dict[Severity, int] = {"info": 0, "warning": 1, "critical": 2}
MOST_NODES_LISTED = 100


class ValueCount(BaseModel):
    """How many nodes have a value."""

    value: str | None = Field(description="Null where the fact is absent.")
    count: int


class _GroupsBeforeCount(BaseModel):
    """Fields are written in the order of the last base, and reports are kept and compared as text."""

    value: str | None
    groups: list[str]


class Value(ValueCount, _GroupsBeforeCount):
    """One value of a fact, and who has it."""

    by_group: dict[str, int] = Field(default={}, description="Nodes with this value in each group.")
    ranges: dict[str, str] = Field(default={}, description="Where the value is a measure's range, each group's own.")

    @classmethod
    def of(cls, value: str | None, by_group: Mapping[str, int]) -> "Value":
        in_order = dict(sorted(by_group.items()))
        return cls(value=value, groups=list(in_order), count=sum(in_order.values()), by_group=in_order)

    def count_in(self, groups: Collection[str]) -> int:
        if self.by_group:
            return sum(self.by_group.get(group, 0) for group in groups)
        return 0 if set(self.groups).isdisjoint(groups) else self.count


def commonest_first(counts: Mapping[str | None, int]) -> list[tuple[str | None, int]]:
    return sorted(counts.items(), key=lambda item: (-item[1], item[0] or ""))


class Fact(BaseModel):
    """A fact or measure behind a finding. The value of those who have the finding comes first."""

    key: str
    values: list[Value]
    role: Role = "cause"

    def values_in(self, groups: Collection[str]) -> list[Value]:
        return [value for value in self.values if not set(value.groups).isdisjoint(groups)]


class Link(BaseModel):
    """One step from cause to effect. Both ends are keys of the finding's facts."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    source: str = Field(alias="from")
    to: str
    because: str


class Evidence(BaseModel):
    """Text from a node that bears a finding out: lines of user data, or an error."""

    title: str
    group: str
    text: str


class Waived(BaseModel):
    """The waiver that covers a finding."""

    id: str
    reason: str
    author: str
    expires_at: datetime


class Finding(BaseModel):
    """One cause, with all that follows from it."""

    id: str = Field(description="From the environment and the cause; not from who has it, or the values.")
    environment: str
    kind: Kind
    severity: Severity
    title: str
    groups: list[str] = Field(description="Who has it, not who they were compared with.")
    nodes: list[str] = Field(description="Who has it; at most 100.")
    node_count: int
    chain: list[Link] = []
    facts: list[Fact] = Field(default=[], description="The likely cause first, then what follows from it.")
    summary: str = ""
    advice: list[str] = Field(default=[], description="What to do, in order.")
    evidence: list[Evidence] = []
    hazard: str | None = Field(default=None, description="Which hazard or gap in coverage, such as `cgroup_leak`.")
    unit: str | None = Field(default=None, description="The unit that loops, fails or is held back.")
    inferred: bool = Field(default=False, description="No dependency shows the mechanism; the pattern does.")
    fingerprint: str = Field(default="", description="Changes when the values that differ change.")
    folded: list["Finding"] = Field(default=[], description="Findings that follow from this one.")
    related: list[str] = Field(default=[], description="Ids of the other findings of the same story.")
    since: datetime | None = Field(default=None, description="When the service first saw it.")
    waiver: Waived | None = None
    leads: list[Fit] = Field(
        default=[],
        exclude_if=lambda leads: not leads,
        description="Of a hazard with no known cause: what sets its nodes apart, beyond chance.",
    )
    change: str | None = Field(default=None, description="The id of the change in progress that accounts for it.")
    members: frozenset[str] = Field(default=frozenset(), exclude=True, repr=False)  # `nodes`, uncut

    @property
    def has_all_members(self) -> bool:
        return len(self.members) == self.node_count

    def is_alarm(self, fail_on: Severity = "warning") -> bool:
        return self.waiver is None and SEVERITY_RANK[self.severity] >= SEVERITY_RANK[fail_on]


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


def finding_id(environment: str, cause: str) -> str:
    return short_hash(environment, cause)
