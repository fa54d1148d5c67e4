"""The public Python interface: a typed client for the service's API, and all that it takes and returns."""

import gzip
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal

import orjson

from fleetdiff.client.base import BaseClient, ClientError, InOrder, segment
from fleetdiff.model.access import AuditEntry, Enrollment, KeyRotation, NewToken, RedactionKey, Token, TokenScope
from fleetdiff.model.baselines import Baseline, BaselineSpec
from fleetdiff.model.change import Bearing, ChangeInProgress, ChangeKind, ChangeState, Progress
from fleetdiff.model.checks import Change, CheckRequest, CheckResult, Mention, Preflight, UserDataPart
from fleetdiff.model.conditions import Condition, as_parameters
from fleetdiff.model.digests import (
    ChangeEntry,
    Delivery,
    DeliveryState,
    Digest,
    Entry,
    Expiring,
    Format,
    Gap,
    KeptReport,
    News,
    Page,
    ReleaseEntry,
    Trigger,
)
from fleetdiff.model.errors import InputError
from fleetdiff.model.explanation import Explained, ExplainRequest, Explanation, Having, RelatedFinding
from fleetdiff.model.fields import Line, Lines, Name, Prose, Request, Text, Time, TimeOrEpoch, Word, Words
from fleetdiff.model.finding import Evidence, Fact, Finding, Kind, Link, Role, Severity, Value, ValueCount, Waived
from fleetdiff.model.fit import Fit, KeyCondition
from fleetdiff.model.history import (
    Appearance,
    Changes,
    Deploy,
    EventKind,
    FactChange,
    FindingEvent,
    FindingLife,
    Moment,
    NewDeploy,
    NodeList,
    Series,
    State,
    Timeline,
)
from fleetdiff.model.launches import NetworkChange, ProposedLaunch
from fleetdiff.model.listings import CellValue, ComparedCell, ComparedFact, FactValues, NodeDetail, NodeSummary, Range
from fleetdiff.model.release_notes import BeforeAndAfter, ImageName, Note, ReleaseNotes
from fleetdiff.model.report import Environment, Group, Report, Verdict
from fleetdiff.model.rollouts import Rollout, RolloutSpec
from fleetdiff.model.schedules import Origin, Schedule, ScheduleSpec
from fleetdiff.model.scope import Narrowing, Scope
from fleetdiff.model.snapshot import Snapshot
from fleetdiff.model.stalls import SampledStall, Stack, Stall
from fleetdiff.model.sync import AwsSync, Sync
from fleetdiff.model.waivers import Waiver, WaiverSpec
from fleetdiff.notify.replies import Destination, Trial

if TYPE_CHECKING:
    from fleetdiff.gate.user_data import redacted_parts
    from fleetdiff.notify.destination_spec import DestinationSpec
    from fleetdiff.notify.transports.mail import Mailbox
else:
    # The redactor and the transports are slow to load, and few callers need them.
    _LATE = {
        "redacted_parts": "gate.user_data",
        "DestinationSpec": "notify.destination_spec",
        "Mailbox": "notify.transports.mail",
    }

    def __getattr__(name):
        if name not in _LATE:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"fleetdiff.{_LATE[name]}"), name)


__all__ = [
    "Appearance", "AuditEntry", "AwsSync", "Baseline", "BaselineSpec", "Bearing", "BeforeAndAfter", "CellValue",
    "Change", "ChangeEntry", "ChangeInProgress", "ChangeKind", "ChangeState", "Changes", "CheckRequest", "CheckResult",
    "Client", "ClientError", "ComparedCell", "ComparedFact", "Delivery", "DeliveryState", "Deploy", "Destination",
    "DestinationSpec", "Digest", "Enrollment", "Entry", "Environment", "EventKind", "Evidence", "Expiring",
    "ExplainRequest", "Explained", "Explanation", "Fact", "FactChange", "FactValues", "Finding", "FindingEvent",
    "FindingLife", "Fit", "Format", "Gap", "Group", "Having", "ImageName", "InputError", "KeptReport", "KeyCondition",
    "Kind", "Line", "Lines", "Link", "Mailbox", "Mention", "Moment", "Name", "Narrowing", "NetworkChange", "NewDeploy",
    "NewToken", "News", "NodeDetail", "NodeList", "NodeSummary", "Note", "Origin", "Page", "Preflight", "Progress",
    "ProposedLaunch", "Prose", "Range", "RedactionKey", "RelatedFinding", "ReleaseEntry", "ReleaseNotes", "Report",
    "Request", "Role", "Rollout", "RolloutSpec", "SampledStall", "Schedule", "ScheduleSpec", "Scope", "Series",
    "Severity", "Snapshot", "Stack", "Stall", "State", "Sync", "Text", "Time", "TimeOrEpoch", "Timeline", "Token",
    "TokenScope", "Trial", "Trigger", "UserDataPart", "Value", "ValueCount", "Verdict", "Waived", "Waiver",
    "WaiverSpec", "Word", "Words", "redacted_parts",
]  # fmt: skip

_GZIPPED_JSON = {"Content-Type": "application/json", "Content-Encoding": "gzip"}
_SYNC_SECONDS = 1800


def _several(given: object) -> list[Any]:
    if isinstance(given, Sequence) and not isinstance(given, str):
        return list(given)
    return [] if given is None else [given]


class Client(BaseClient):
    """`Client("https://fleetdiff.example.com")` reads its token from FLEETDIFF_TOKEN. Failures raise ClientError."""

    def send_snapshot(self, snapshot: Snapshot) -> dict[str, Any]:
        """Returns `status` ("stored", "duplicate" or "late") and `receipt`."""
        body = gzip.compress(orjson.dumps(snapshot), compresslevel=1)
        reply = self.request("POST", "/api/v1/snapshots", content=body, headers=_GZIPPED_JSON, retry=True)
        receipt: dict[str, Any] = reply.json()
        return receipt

    def export_snapshots(
        self, environment: str | None = None, *, within: timedelta | None = None, nodes: Sequence[str] = ()
    ) -> Iterator[bytes]:
        """Each node's newest snapshot as a line of JSON, with its line feed. `nodes` are their names."""
        seconds = None if within is None else min(int(within.total_seconds()), 10**10)
        query = {"environment": environment, "within_seconds": seconds, "node": list(nodes) or None}
        yield from self._lines("/api/v1/export", query)

    def export_history(
        self,
        since: datetime,
        until: datetime | None = None,
        *,
        every: timedelta | None = None,
        environment: str | None = None,
        nodes: Sequence[str] = (),
    ) -> Iterator[bytes]:
        """The same for the past, in time order: each node that reported, at each step of `every` (half an hour)."""
        seconds = None if every is None else int(every.total_seconds())
        query = {"since": since, "until": until, "every_seconds": seconds, "environment": environment}
        yield from self._lines("/api/v1/export/history", query | {"node": list(nodes) or None})

    def _lines(self, path: str, query: dict[str, Any]) -> Iterator[bytes]:
        with self.stream(path, query) as reply:
            rest = b""
            for chunk in reply.iter_bytes():  # iter_lines would also break at U+2028, which a value may hold
                *lines, rest = (rest + chunk).split(b"\n")
                yield from (line + b"\n" for line in lines)

    def report(
        self,
        environment: str | None = None,
        *,
        by: str | None = None,
        pool: str | None = None,
        now: datetime | None = None,
        at: datetime | None = None,
        fail_on: Severity = "warning",
        region: str | None = None,
        image: str | None = None,
        against: str | None = None,
    ) -> Report:
        """`now` judges the newest snapshots as of another time; `at` fetches the report that was saved then.

        `against` compares two sides: `report("staging", against="prod")`, `report("train", pool="gpu", against="web")`.
        """
        where = {"environment": environment, "pool": pool, "region": region, "image": image, "against": against}
        report = self._get(Report, "report", **where, by=by, now=now, at=at, fail_on=fail_on)
        # An older service ignores the parameter, and its pass would be about something else.
        if against is not None and not any(" against " in each.name for each in report.environments):
            raise InputError("the service is too old to compare two sides; upgrade it, or compare exported files")
        return report

    def compare(
        self,
        environment: str | None,
        *,
        show: Literal["differences", "set_aside", "all"] = "differences",
        key: str | None = None,
        by: str | None = None,
        pool: str | None = None,
        now: datetime | None = None,
        region: str | None = None,
        image: str | None = None,
        against: str | None = None,
    ) -> Iterator[ComparedFact]:
        where = {"environment": environment, "pool": pool, "region": region, "image": image, "against": against}
        return self._list(ComparedFact, "compare", **where, show=show, key=key, by=by, now=now)

    def check(self, request: CheckRequest) -> CheckResult:
        """Sends the request as it is: pass user data through `redacted_parts` first."""
        body = request.model_dump(mode="json", exclude_defaults=True)
        return self._call(CheckResult, "POST", "checks", json=body, retry=True)

    def explain(self, request: ExplainRequest) -> Explained:
        """What sets the selected nodes apart. `explanations` is empty when nothing does, beyond chance."""
        body = request.model_dump(mode="json", exclude_defaults=True)
        return self._call(Explained, "POST", "explain", json=body, retry=True)

    def waivers(self, *, ended: bool = False) -> Iterator[Waiver]:
        return self._list(Waiver, "waivers", ended=ended)

    def create_waiver(self, spec: WaiverSpec) -> Waiver:
        return self._call(Waiver, "POST", "waivers", json=spec.model_dump(mode="json"))

    def revoke_waiver(self, waiver_id: str) -> Waiver:
        return self._call(Waiver, "DELETE", f"waivers/{segment(waiver_id)}")

    def rollouts(self) -> Iterator[Rollout]:
        return self._list(Rollout, "rollouts")

    def declare_rollout(self, spec: RolloutSpec) -> Rollout:
        return self._call(Rollout, "POST", "rollouts", json=spec.model_dump(mode="json"), retry=True)

    def end_rollout(self, name: str) -> None:
        self.request("DELETE", f"/api/v1/rollouts/{segment(name)}")

    def baselines(self) -> Iterator[Baseline]:
        return self._list(Baseline, "baselines")

    def pin_baseline(self, spec: BaselineSpec) -> Baseline:
        return self._call(Baseline, "POST", "baselines", json=spec.model_dump(mode="json"), retry=True)

    def compare_baseline(self, name: str) -> Report:
        return self._get(Report, f"baselines/{segment(name)}/report")

    def delete_baseline(self, name: str) -> None:
        self.request("DELETE", f"/api/v1/baselines/{segment(name)}")

    def environments(self) -> Iterator[Environment]:
        return self._list(Environment, "environments")

    def nodes(
        self,
        environment: str | None = None,
        *,
        group: str | None = None,
        cluster: str | None = None,
        zone: str | None = None,
        pool: str | None = None,
        key: str | Sequence[str] | None = None,
        value: str | Sequence[str | Sequence[str] | None] | None = None,
        absent: bool = False,
        stale: bool = False,
        finding: str | Sequence[str] | None = None,
        node: str | Sequence[str] | None = None,
    ) -> Iterator[NodeSummary]:
        """`key` is a glob, and `value` a glob or a comparison such as ">=1.7.20".

        Lists pair in turn, and every pair must hold. A key's value may be None for any, or a list for a range.
        """
        keys, values = _several(key), _several(value)
        if len(keys) <= 1 or not values:
            keys = keys or [""]
            values = [values[0] if len(values) == 1 else values] * len(keys)
        if len(values) != len(keys):
            raise InputError(f"{len(keys)} keys need as many values, not {len(values)}; None stands for any value")
        conditions = [Condition(each, tuple(_several(own))) for each, own in zip(keys, values, strict=True)]
        ordered = as_parameters(each for each in conditions if each.key or each.values)
        where = {"environment": environment, "group": group, "cluster": cluster, "zone": zone, "pool": pool}
        which = {"finding": _several(finding), "node": _several(node), "absent": absent, "stale": stale}
        return self._list(NodeSummary, "nodes", **where, **which, pairs=InOrder(ordered))

    def node(self, node_id: str, *, key: str | Sequence[str] | None = None) -> NodeDetail:
        """By its id, host name, Kubernetes name or address."""
        return self._get(NodeDetail, "node", id=node_id, key=_several(key))

    def facts(
        self,
        key: str | Sequence[str],
        environment: str | None = None,
        *,
        by: str | None = None,
        value: str | Sequence[str] | None = None,
    ) -> Iterator[FactValues]:
        """The values, by group, of each fact or measure whose key matches a glob; only those that fit every `value`."""
        return self._list(FactValues, "facts", key=_several(key), environment=environment, by=by, value=_several(value))

    def finding_lives(self, environment: str | None = None, *, state: State | None = None) -> Iterator[FindingLife]:
        return self._list(FindingLife, "findings", environment=environment, state=state)

    def finding_life(self, finding_id: str) -> FindingLife:
        return self._get(FindingLife, f"findings/{segment(finding_id)}")

    def finding_events(
        self,
        environment: str | None = None,
        *,
        finding: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> Iterator[FindingEvent]:
        params = {"environment": environment, "finding": finding, "since": since, "until": until}
        return self._list(FindingEvent, "history/events", **params)

    def changes(
        self,
        since: datetime,
        until: datetime | None = None,
        *,
        environment: str | None = None,
        group: str | None = None,
        node: str | None = None,
        limit: int | None = None,
    ) -> Changes:
        where = {"environment": environment, "group": group, "node": node}
        return self._get(Changes, "history/changes", **where, since=since, until=until, limit=limit)

    def origin(
        self,
        finding: str | None = None,
        *,
        environment: str | None = None,
        key: str | None = None,
        value: str | None = None,
    ) -> Appearance:
        return self._get(Appearance, "history/origin", finding=finding, environment=environment, key=key, value=value)

    def timeline(
        self,
        *,
        node: str | None = None,
        environment: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> Timeline:
        return self._get(Timeline, "history/timeline", node=node, environment=environment, since=since, until=until)

    def changes_in_progress(self, environment: str | None = None) -> Iterator[ChangeInProgress]:
        """Those that are news come first."""
        return self._list(ChangeInProgress, "changes-in-progress", environment=environment)

    def release_notes(
        self, environment: str | None = None, *, image: str | None = None, since: datetime | None = None
    ) -> Iterator[ReleaseNotes]:
        """Newest first. `image` is a new image's name or id."""
        return self._list(ReleaseNotes, "release-notes", environment=environment, image=image, since=since)

    def stalls(self, node: str, *, since: datetime | None = None, until: datetime | None = None) -> Iterator[Stall]:
        """Newest first."""
        return self._list(Stall, "history/stalls", node=node, since=since, until=until)

    def stall(self, node: str, stall_id: str) -> SampledStall:
        """Its `folded()` gives folded stacks."""
        return self._get(SampledStall, f"history/stalls/{segment(stall_id)}", node=node)

    def record_deploy(self, deploy: NewDeploy) -> Deploy:
        return self._call(Deploy, "POST", "deploys", json=deploy.model_dump(mode="json"))

    def deploys(
        self, environment: str | None = None, *, since: datetime | None = None, until: datetime | None = None
    ) -> Iterator[Deploy]:
        return self._list(Deploy, "deploys", environment=environment, since=since, until=until)

    def schedules(self) -> Iterator[Schedule]:
        return self._list(Schedule, "schedules")

    def schedule(self, name: str) -> Schedule:
        return self._get(Schedule, f"schedules/{segment(name)}")

    def save_schedule(self, spec: ScheduleSpec) -> Schedule:
        fields = spec.model_dump(include=set(ScheduleSpec.model_fields))
        return self._call(Schedule, "POST", "schedules", json=fields, retry=True)

    def delete_schedule(self, name: str) -> None:
        self.request("DELETE", f"/api/v1/schedules/{segment(name)}")

    def preview_schedule(self, schedule: str | ScheduleSpec) -> Digest:
        if isinstance(schedule, str):
            return self._get(Digest, f"schedules/{segment(schedule)}/preview")
        fields = schedule.model_dump(include=set(ScheduleSpec.model_fields))
        return self._call(Digest, "POST", "schedule-previews", json=fields, retry=True)

    def send_now(self, schedule: str) -> KeptReport:
        return self._call(KeptReport, "POST", f"schedules/{segment(schedule)}/send")

    def destinations(self) -> Iterator[Destination]:
        return self._list(Destination, "destinations")

    def destination(self, name: str) -> Destination:
        return self._get(Destination, f"destinations/{segment(name)}")

    def save_destination(self, spec: "DestinationSpec") -> Destination:
        return self._call(Destination, "POST", "destinations", json=spec.revealed(), retry=True)

    def delete_destination(self, name: str) -> None:
        self.request("DELETE", f"/api/v1/destinations/{segment(name)}")

    def test_destination(self, name: str) -> Trial:
        return self._call(Trial, "POST", f"destinations/{segment(name)}/test")

    def kept_reports(self, schedule: str | None = None) -> Iterator[KeptReport]:
        return self._list(KeptReport, "reports", schedule=schedule)

    def download_report(self, report_id: str, format: Format = "json") -> str:
        return self.request("GET", f"/api/v1/reports/{segment(report_id)}/download", params={"format": format}).text

    def deliveries(self, state: DeliveryState | None = None) -> Iterator[Delivery]:
        return self._list(Delivery, "deliveries", state=state)

    def retry_delivery(self, delivery_id: str) -> Delivery:
        return self._call(Delivery, "POST", f"deliveries/{segment(delivery_id)}/retry")

    def create_token(self, scope: str, *, name: str | None = None, lifetime: timedelta | None = None) -> NewToken:
        seconds = None if lifetime is None else int(lifetime.total_seconds())
        body = {"scope": scope, "name": name, "expires_in_seconds": seconds}
        return self._call(NewToken, "POST", "tokens", json=body)

    def tokens(
        self, *, scope: str | None = None, node_id: str | None = None, include_ended: bool = False
    ) -> Iterator[Token]:
        return self._list(Token, "tokens", scope=scope, node_id=node_id, include_ended=include_ended)

    def token(self, token_id: str) -> Token:
        return self._get(Token, f"tokens/{segment(token_id)}")

    def revoke_token(self, token_id: str, *, with_nodes: bool = False) -> Token:
        return self._call(Token, "DELETE", f"tokens/{segment(token_id)}", params={"with_nodes": with_nodes})

    def enroll(self, node_id: str) -> Enrollment:
        return self._call(Enrollment, "POST", "enroll", json={"node_id": node_id})

    def rotate_redaction_key(self, *, force: bool = False, dry_run: bool = False) -> KeyRotation:
        return self._call(KeyRotation, "POST", "redaction-key/rotate", params={"force": force, "dry_run": dry_run})

    def redaction_key(self) -> RedactionKey | None:
        """The fleet's key, or None if this token may not have it."""
        try:
            return self._get(RedactionKey, "redaction-key")
        except ClientError as error:
            if error.status == 403:
                return None
            raise

    def audit_log(
        self, *, action: str | None = None, actor: str | None = None, subject: str | None = None
    ) -> Iterator[AuditEntry]:
        """Newest first."""
        return self._list(AuditEntry, "audit", action=action, actor=actor, subject=subject)

    def sync(self, source: str) -> Sync:
        """Has the service read the source now, and waits until it has."""
        return self._call(Sync, "POST", f"{source}/sync", timeout=_SYNC_SECONDS)

    def last_sync(self, source: str) -> Sync:
        return self._get(Sync, f"{source}/sync")

    def sync_aws(self) -> AwsSync:
        return AwsSync(**dict(self.sync("aws")))

    def last_aws_sync(self) -> AwsSync:
        return AwsSync(**dict(self.last_sync("aws")))
