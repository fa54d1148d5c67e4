"""The report: the one document that the command line, the API, the pages and the messages all show."""

import shlex
from collections.abc import Iterable
from datetime import datetime
from typing import Literal, TypeVar

from pydantic import BaseModel, Field, computed_field

from fleetdiff.model.change import ChangeInProgress
from fleetdiff.model.finding import Finding, Severity
from fleetdiff.model.words import listed

Verdict = Literal["pass", "fail", "unknown"]


class Group(BaseModel):
    """One cluster in one zone, unless the user groups otherwise."""

    name: str
    labels: dict[str, str] = Field(description="The labels on which all its nodes agree.")
    nodes: int = Field(description="Nodes that report.")
    stale: int = Field(default=0, description="Nodes that have fallen silent and are not yet retired.")
    templates: int = Field(default=0, description="Launch templates.")
    has_peers: bool = Field(
        default=True,
        description="False if it has no other group's nodes to be compared with, or reports too little for that.",
    )


class Environment(BaseModel):
    """Nodes that are meant to be alike."""

    name: str
    groups: list[Group]
    verdict: Verdict = "unknown"
    too_little_data: str | None = Field(default=None, description="Why this environment cannot pass.")
    unread_sources: list[str] = Field(
        default=[], exclude_if=lambda names: not names, description="Those that failed to list some of its nodes."
    )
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
    changes: list[ChangeInProgress] = Field(default=[], description="Those in progress, where history shows them.")

    @computed_field(exclude_if=lambda note: note is None)  # type: ignore[prop-decorator]
    @property
    def not_compared(self) -> str | None:
        """Only in a report on several environments: that they were not compared with each other."""
        if len(self.environments) < 2:
            return None
        names = listed([each.name for each in self.environments], 5)
        one, other = (shlex.quote(each.name) for each in self.environments[:2])
        return (
            f"The environments {names} were not compared with each other, only each within itself. "
            f"To compare two: fleetdiff diff --environment {one} --against {other}"
        )


AnyReport = TypeVar("AnyReport", bound=Report)


def with_changes(report: AnyReport, changes: Iterable[ChangeInProgress]) -> AnyReport:
    """With those of its environments that had begun by its time. The most pressing must come first."""
    names = {environment.name for environment in report.environments}
    own = [change for change in changes if change.environment in names and change.began_at <= report.as_of]
    by_finding = {id: change.id for change in reversed(own) for id in change.findings}

    def marked(finding: Finding) -> Finding:
        return finding.model_copy(
            update={"change": by_finding.get(finding.id), "folded": list(map(marked, finding.folded))}
        )

    return report.model_copy(
        update={"changes": own, "findings": list(map(marked, report.findings)) if own else report.findings}
    )


def verdict_of(findings: Iterable[Finding], environments: Iterable[Environment], fail_on: Severity) -> Verdict:
    """Findings outrank missing data, and missing data never passes."""
    if any(finding.is_alarm(fail_on) for finding in findings):
        return "fail"
    environments = list(environments)
    gaps = [each for each in environments if each.too_little_data]
    # An environment of one node, such as a bastion, does not keep the others from passing. A silent one does,
    # and so does one whose groups could not be compared, or not all be read.
    silent = any(
        group.stale and not any(other.nodes for other in each.groups) for each in gaps for group in each.groups
    )
    apart = any(not group.has_peers for each in gaps for group in each.groups)
    unread = any(each.unread_sources for each in gaps)
    return "unknown" if silent or apart or unread or len(gaps) == len(environments) else "pass"


def with_verdicts(report: Report, fail_on: Severity = "warning") -> Report:
    """The report with its verdicts worked out from its findings, as after a waiver or a filter."""
    by_environment: dict[str, list[Finding]] = {}
    for finding in report.findings:
        by_environment.setdefault(finding.environment, []).append(finding)
    environments = []
    for environment in report.environments:
        own = by_environment.get(environment.name, [])
        environments.append(environment.model_copy(update={"verdict": verdict_of(own, [environment], fail_on)}))
    verdict = verdict_of(report.findings, environments, fail_on)
    return report.model_copy(update={"environments": environments, "verdict": verdict})


# Why a difference is set aside. The codes are part of the report's contract.
EXPLANATIONS = {
    "node_identity": "each node has its own id, host name or address here",
    "subnet": "each group has its own subnet here",
    "zone_name": "each group has its own zone, region or account here",
    "cluster_name": "each group has its own cluster's or pool's name here",
    "side_name": "each side has its own name here",
    "side_address": "each side has its own network, and a private address in it here",
    "both_sides": "it differs within the sides, but not between them",
    "own_value": "every node, or every group, has an opaque value of its own",
    "time": "only a time differs",
    "same_meaning": "the values are spelled differently, and mean the same",
    "no_effect": "only log text or the name of a variable differs; what the user data does is compared by itself",
    "formatting": "the file is compared by its content, not by its hash",
    "memory_size": "the kernel derives this limit from the size of memory, and the values are within the tolerance",
    "measure": "a number that moves, or that scatters within every group",
    "comes_and_goes": "it comes and goes with timers, sessions, pods or what a workload asks for",
    "pool": "it follows the pool; pools are not compared with each other",
    "hardware": "it follows the instance type or the architecture",
    "regional_image": "an image has another id in each region and account",
    "unknown": "the nodes that seem to differ do not say what they have",
    "older_collector": "some nodes' collector does not report it",
    "redaction_key": "secrets that were redacted with different keys cannot be compared",
    "platform": "the platform chooses it at each launch, or counts it for each cluster",
    "moves": "the config says that it moves by itself",
    "ignored": "an ignore rule in the config matches it",
}
