"""What a schedule's readers have not been told yet. Tell them once, and never nag. Pure: the time is an argument.

A finding and those folded under it make one story. It opens once, and resolves when the last of them has.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from pydantic import BaseModel

from fleetdiff.compare.report import SEVERITY_RANK, Severity
from fleetdiff.history.models import FindingLife
from fleetdiff.reports.models import News, ScheduleSpec

# After the service itself was down, every node looks silent until it has checked in again.
COVERAGE_SETTLES = timedelta(minutes=30)
WAIVER_NOTICE = timedelta(days=7)


class Told(BaseModel):
    """What the readers know of one finding."""

    story: str  # The id of the finding under which they first heard of it.
    severity: Severity  # The worst that they have heard.
    groups: set[str]
    waived: bool = False


@dataclass
class Telling:
    """The lives in a schedule's scope, sorted by what there is to say of them."""

    new: list[tuple[FindingLife, News]] = field(default_factory=list)
    still_open: list[FindingLife] = field(default_factory=list)
    resolved: list[FindingLife] = field(default_factory=list)
    came_and_went: list[FindingLife] = field(default_factory=list)
    lapsed: list[FindingLife] = field(default_factory=list)
    expiring: list[FindingLife] = field(default_factory=list)
    gaps: list[FindingLife] = field(default_factory=list)
    told_if_quiet: dict[str, Told] = field(default_factory=dict)  # Folds and waivers are noted between reports too.
    told_if_sent: dict[str, Told] = field(default_factory=dict)

    @property
    def is_news(self) -> bool:
        return bool(self.new or self.resolved) or any(_is_critical(life) for life in self.came_and_went)

    def is_urgent(self, since: datetime | None) -> bool:
        """A critical finding is new. Those older than the schedule wait for its first run."""
        return any(_is_critical(life) and (since is None or life.changed_at >= since) for life, _ in self.new)


def sort_out(
    lives: Mapping[str, FindingLife],
    told: Mapping[str, Told],
    spec: ScheduleSpec,
    *,
    now: datetime,
    previous_at: datetime,
) -> Telling:
    """`lives` holds the open ones, the told ones and those closed since `previous_at`."""
    telling = Telling(told_if_quiet=dict(told), told_if_sent=dict(told))
    for head_id, family in _families(lives).items():
        head = lives[head_id]
        known = [told[life.id] for life in family if life.id in told]
        if not spec.covers(head.environment, head.finding.groups):
            continue
        waiver = head.finding.waiver
        if waiver and waiver.expires_at - now <= WAIVER_NOTICE and head.present:
            telling.expiring.append(head)
        if not known and (waiver or not (head.present or head.unverified)):
            continue
        if not known and not _matters(head, spec):
            if head.finding.kind == "coverage":
                telling.gaps.append(head)
            continue
        news = None if waiver else _news(head, known, told.get(head.id))
        heard = _heard(head, family, known, told)
        telling.told_if_sent.update(heard)
        if news:
            telling.new.append((head, news))
        else:
            telling.told_if_quiet.update(heard)
            if not waiver:
                telling.still_open.append(head)

    _close_stories(telling, lives, spec)
    telling.came_and_went = [
        life
        for life in lives.values()
        if life.state == "resolved" and life.closed_at and life.closed_at > previous_at and life.id not in told
        if life.folded_into is None and life.finding.kind != "coverage" and life.finding.is_alarm(spec.min_severity)
        if spec.covers(life.environment, life.finding.groups)
    ]
    return telling


def _families(lives: Mapping[str, FindingLife]) -> dict[str, list[FindingLife]]:
    """The open lives under each one that is shown on its own, that one first."""
    still_open = {id: life for id, life in lives.items() if not life.closed}
    families: dict[str, list[FindingLife]] = defaultdict(list)
    for life in still_open.values():
        head, passed = life, {life.id}
        while head.folded_into in still_open and head.folded_into not in passed:
            head = still_open[head.folded_into]
            passed.add(head.id)
        families[head.id].insert(0 if life is head else len(families[head.id]), life)
    return families


def _matters(life: FindingLife, spec: ScheduleSpec) -> bool:
    finding = life.finding
    if finding.kind == "coverage" and not (
        finding.is_alarm() and life.last_seen_at - life.opened_at >= COVERAGE_SETTLES
    ):
        return False  # Autoscaling and the spot market leave small gaps all day.
    return finding.is_alarm(spec.min_severity)


def _news(head: FindingLife, known: list[Told], own: Told | None) -> News | None:
    finding = head.finding
    if not known:
        return "reopened" if head.times_reopened else "new"
    if SEVERITY_RANK[finding.severity] > max(SEVERITY_RANK[told.severity] for told in known):
        return "worse"
    if all(told.waived for told in known):
        return "unwaived"
    if finding.kind == "hazard" and own and not own.groups.issuperset(finding.groups):
        return "spread"
    return None


def _heard(
    head: FindingLife, family: list[FindingLife], known: list[Told], told: Mapping[str, Told]
) -> dict[str, Told]:
    story = known[0].story if known else head.id
    worst = max([head.finding.severity, *(each.severity for each in known)], key=SEVERITY_RANK.__getitem__)
    heard = {}
    for life in family:
        before = told.get(life.id)
        heard[life.id] = Told(
            story=before.story if before else story,
            severity=worst,
            groups={*life.finding.groups, *(before.groups if before else ())},
            waived=head.finding.waiver is not None,
        )
    return heard


def _close_stories(telling: Telling, lives: Mapping[str, FindingLife], spec: ScheduleSpec) -> None:
    stories: dict[str, list[str]] = defaultdict(list)
    for id, told in telling.told_if_sent.items():
        stories[told.story].append(id)
    for story, ids in stories.items():
        parts = [lives[id] for id in ids if id in lives]
        if not all(life.closed for life in parts):
            continue
        for id in ids:
            del telling.told_if_sent[id]
        if not parts or not spec.covers(parts[0].environment, [g for life in parts for g in life.finding.groups]):
            continue
        head = lives.get(story, parts[0])
        ended = head.model_copy(update={"closed_at": max(life.closed_at or life.changed_at for life in parts)})
        (telling.lapsed if any(life.state == "lapsed" for life in parts) else telling.resolved).append(ended)


def _is_critical(life: FindingLife) -> bool:
    return life.finding.severity == "critical"
