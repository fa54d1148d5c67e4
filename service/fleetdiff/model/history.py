"""The documents of history, as the API, the command line and the pages show them."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from fleetdiff.model.change import Bearing
from fleetdiff.model.fields import PRINTABLE, WEB_ADDRESS, Request, TimeOrEpoch, examples
from fleetdiff.model.finding import SEVERITY_RANK, Finding, Severity, ValueCount
from fleetdiff.model.report import Verdict

State = Literal["open", "waived", "resolved", "lapsed"]
EventKind = Literal["opened", "changed", "waived", "unwaived", "resolved", "reopened", "lapsed"]


class FindingLife(BaseModel):
    """One finding over time."""

    id: str
    environment: str
    state: State = Field(description="`lapsed`: closed unfixed, because no node was left to check.")
    first_seen_at: datetime
    opened_at: datetime = Field(description="When it last opened or reopened.")
    last_seen_at: datetime
    changed_at: datetime = Field(description="The time of its latest event.")
    closed_at: datetime | None = None
    times_reopened: int = 0
    present: bool = Field(default=True, description="Whether the latest evaluation shows it.")
    unverified: str | None = Field(default=None, description="Why it stays open though no longer seen.")
    tentative: bool = Field(default=False, description="Only a node or two have it, and they were just launched.")
    folded_into: str | None = Field(default=None, description="The finding under which it was last shown.")
    finding: Finding = Field(description="As last seen.")
    bearing: Bearing = Bearing()
    first_news_at: datetime | None = Field(default=None, description="When it was first news, in any of its lives.")

    @property
    def closed(self) -> bool:
        return self.state in ("resolved", "lapsed")

    @property
    def is_news(self) -> bool:
        """Whether somebody should know of it now. Metrics and pages go by this alone."""
        return self.state == "open" and self.matters() and not self.tentative

    @property
    def severity(self) -> Severity:
        """As news. The engine takes a year-old image on new nodes for a harmless rollout."""
        is_raised = self.bearing.effect == "raised" and self.finding.severity == "info"
        return "warning" if is_raised else self.finding.severity

    def as_news(self) -> Finding:
        return self.finding.model_copy(update={"severity": self.severity})

    def matters(self, least: Severity = "warning") -> bool:
        is_excused = self.finding.waiver is not None or self.bearing.effect == "awaited"
        return not is_excused and SEVERITY_RANK[self.severity] >= SEVERITY_RANK[least]


class FindingEvent(BaseModel):
    """One step in the life of a finding."""

    id: int = Field(default=0, description="Grows with time.")
    finding_id: str
    environment: str
    at: datetime
    kind: EventKind
    severity: Severity
    title: str
    groups: list[str]
    detail: str = ""
    folded: bool = Field(default=False, description="It was shown under another finding at the time.")


class SavedEvaluation(BaseModel):
    """A time at which the report was saved."""

    at: datetime
    verdict: Verdict


class NewDeploy(Request):
    """What deploy tooling tells the service."""

    model_config = examples({"environment": "train", "title": "GPU image 2026.03", "version": "4f2a91c"})

    environment: str = Field(min_length=1, max_length=200, pattern=PRINTABLE)
    title: str = Field(min_length=1, max_length=300, pattern=PRINTABLE)
    zone: str | None = Field(default=None, max_length=200, pattern=PRINTABLE, description="A zone, cluster or group.")
    version: str | None = Field(default=None, max_length=200, pattern=PRINTABLE)
    url: str | None = Field(default=None, max_length=2000, pattern=WEB_ADDRESS)
    at: TimeOrEpoch | None = Field(default=None, description="Now, if left out.")


class Deploy(BaseModel):
    """A recorded deploy."""

    id: int
    at: datetime
    environment: str
    title: str
    zone: str | None = None
    version: str | None = None
    url: str | None = None
    author: str


class Appearance(BaseModel):
    """Where and when a fact first had a value."""

    key: str
    value: str | None
    at: datetime
    node_id: str
    group: str
    arrived_with_node: bool = Field(description="The node had it in its oldest snapshot, so it may be older still.")
    previous: str | None = Field(default=None, description="The node's value before, if it changed in place.")
    deploy: Deploy | None = Field(default=None, description="The last deploy there in the day before.")


class FactChange(BaseModel):
    """A fact whose values are not what they were."""

    key: str
    before: list[ValueCount]
    after: list[ValueCount]
    groups: list[str]
    changed_in_place: int = Field(description="Nodes on which it changed; 0 if it came or went with nodes.")
    reason: str | None = Field(default=None, description="Why it is set aside, as a reason code; null if it is not.")


class NodeList(BaseModel):
    """Some nodes."""

    count: int = 0
    nodes: list[str] = Field(default=[], description="At most 100.")


class Changes(BaseModel):
    """What changed between two times for a node, a group or an environment."""

    since: datetime
    until: datetime
    environment: str
    group: str | None = None
    node: str | None = None
    facts: list[FactChange] = Field(description="Labels too, as `labels.NAME`.")
    more_facts: int = Field(default=0, description="Changed facts beyond the limit.")
    set_aside: list[FactChange] = Field(default=[], description="Changes that any healthy fleet has.")
    joined: NodeList
    left: NodeList = Field(description="Shut down, terminated, replaced or retired. Silence alone is not leaving.")
    rebooted: NodeList
    came_and_went: NodeList = Field(default=NodeList(), description="Joined after `since`, and left before `until`.")
    silent: NodeList = Field(default=NodeList(), description="Stale at `until`, and compared as they last reported.")
    history_begins: datetime | None = Field(
        default=None,
        description="The environment's first snapshot, if it is after `since`. "
        "Nodes that were running by then are compared as they first reported.",
    )
    events: list[FindingEvent]
    deploys: list[Deploy]


class Series(BaseModel):
    """A number over time."""

    key: str
    title: str
    unit: str
    points: list[tuple[datetime, float]]


class Moment(BaseModel):
    """Something that happened at one time."""

    at: datetime
    kind: Literal["boot", "core_stall", "nic_reset", "change", "deploy", "finding"]
    text: str
    finding_id: str | None = None
    stall_id: str | None = Field(default=None, description="Set for a stall that `history/stalls` has.")
    url: str | None = None


class Timeline(BaseModel):
    """Numbers and moments on one axis of time."""

    since: datetime
    until: datetime
    environment: str
    node: str | None = None
    series: list[Series] = Field(description="For a node, one for each measure; for an environment, for each group.")
    moments: list[Moment] = Field(description="Oldest first.")
