"""The report: the one document that the command line, the API, the pages and the messages all show."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Kind = Literal["drift", "outlier", "rollout", "hazard", "masked", "coverage"]
Severity = Literal["critical", "warning", "info"]
Verdict = Literal["pass", "fail", "unknown"]
Role = Literal["cause", "follows", "same_nodes", "symptom"]

SEVERITY_RANK: dict[Severity, int] = {"info": 0, "warning": 1, "critical": 2}
MOST_NODES_LISTED = 100


class Value(BaseModel):
    """One value of a fact, and who has it."""

    value: str | None = Field(description="Null where the fact is absent.")
    groups: list[str]
    count: int
    by_group: dict[str, int] = Field(default={}, description="Nodes with this value in each group.")
    ranges: dict[str, str] = Field(default={}, description="Where the value is a measure's range, each group's own.")


class Fact(BaseModel):
    """A fact or measure behind a finding. The value of those who have the finding comes first."""

    key: str
    values: list[Value]
    role: Role = "cause"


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
    members: frozenset[str] = Field(default=frozenset(), exclude=True, repr=False)  # `nodes`, uncut

    def is_alarm(self, fail_on: Severity = "warning") -> bool:
        return self.waiver is None and SEVERITY_RANK[self.severity] >= SEVERITY_RANK[fail_on]


class Group(BaseModel):
    """One cluster in one zone, unless the user groups otherwise."""

    name: str
    labels: dict[str, str] = Field(description="The labels on which all its nodes agree.")
    nodes: int = Field(description="Nodes that report.")
    stale: int = Field(default=0, description="Nodes that have fallen silent and are not yet retired.")
    templates: int = Field(default=0, description="Launch templates.")


class Environment(BaseModel):
    """Nodes that are meant to be alike."""

    name: str
    groups: list[Group]
    verdict: Verdict = "unknown"
    too_little_data: str | None = Field(default=None, description="Why this environment cannot pass.")
    facts_compared: int = 0
    newest_at: datetime | None = None


class Report(BaseModel):
    """Report, format 1."""

    format: Literal[1] = 1
    as_of: datetime
    verdict: Verdict
    environments: list[Environment]
    findings: list[Finding] = Field(description="Most important first.")
    set_aside: dict[str, int] = Field(description="Differences judged expected, by reason code.")


def verdict_of(findings: Iterable[Finding], environments: Iterable[Environment], fail_on: Severity) -> Verdict:
    """Findings outrank missing data, and missing data never passes."""
    if any(finding.is_alarm(fail_on) for finding in findings):
        return "fail"
    environments = list(environments)
    gaps = [each for each in environments if each.too_little_data]
    # An environment of one node, such as a bastion, does not keep the others from passing. A silent one does.
    silent = any(
        group.stale and not any(other.nodes for other in each.groups) for each in gaps for group in each.groups
    )
    return "unknown" if silent or len(gaps) == len(environments) else "pass"


def judged(report: Report, fail_on: Severity = "warning") -> Report:
    """The report with its verdicts worked out from its findings, as after a waiver or a filter."""
    environments = []
    for environment in report.environments:
        own = [finding for finding in report.findings if finding.environment == environment.name]
        environments.append(environment.model_copy(update={"verdict": verdict_of(own, [environment], fail_on)}))
    verdict = verdict_of(report.findings, environments, fail_on)
    return report.model_copy(update={"environments": environments, "verdict": verdict})
