"""The report and the comparison as of a past time."""

from dataclasses import replace
from datetime import datetime

from fleetdiff.engine.evaluation import Evaluation
from fleetdiff.gate.policy import apply_policy
from fleetdiff.model.errors import NotFound
from fleetdiff.model.history import SavedEvaluation
from fleetdiff.model.policy import Policy
from fleetdiff.model.report import Report, with_changes, with_verdicts
from fleetdiff.model.times import parse_time, stamp
from fleetdiff.service.apart import apart
from fleetdiff.service.context import Context
from fleetdiff.service.evaluation import policy_at
from fleetdiff.service.history import saved
from fleetdiff.service.history.past_members import with_members
from fleetdiff.service.scope import within
from fleetdiff.service.screening import nodes_at
from fleetdiff.store.gate import policy as gate_store
from fleetdiff.store.history import records as store


def report_at(context: Context, at: datetime, environment: str | None = None) -> Report:
    """The report that was in force then, as it was saved: today's rules and waivers have no say in it."""
    return _narrowed(_saved_at(context, at), environment)


def evaluation_at(
    context: Context, at: datetime, environment: str | None = None, by: str | None = None, pool: str | None = None
) -> Evaluation:
    """The comparison, rebuilt from the nodes as they were. Without `by` or `pool`, its report is the saved one."""
    then = _saved_at(context, at)
    report = _narrowed(then, environment)
    # The last unfiltered one is kept, since a reader pages through the rows of one comparison.
    question, last = (environment, by, pool), context.past_evaluation
    if last and last[:2] == (then.at, question):
        return last[2]
    evaluation = _rebuilt(context, report.as_of, *question)
    if by or pool:
        return replace(evaluation, report=apply_policy(evaluation, policy_then(context, then.at), now=then.at))
    evaluation = replace(evaluation, report=with_members(report, evaluation))
    context.past_evaluation = then.at, question, evaluation
    return evaluation


def policy_then(context: Context, at: datetime) -> Policy:
    """With the stored waivers that had been given by then, and not yet ended."""
    stored = (
        waiver.model_copy(update={"revoked_at": None})
        for waiver in gate_store.waivers(context.db)
        if (waiver.created_at or at) <= at < (waiver.revoked_at or waiver.expires_at)
    )
    waivers = (waiver for waiver in (*stored, *context.config.policy.waivers) if waiver.state(at) == "active")
    return replace(policy_at(context, at), waivers=tuple(waivers))


@apart
def _rebuilt(context: Context, at: datetime, environment: str | None, by: str | None, pool: str | None) -> Evaluation:
    oldest = at - context.config.thresholds.retire_after
    nodes = nodes_at(context, at, seen_since=oldest, labels=within(context, environment))
    if pool is not None:
        in_pool = within(context, environment, pool=pool)
        nodes = [node for node in nodes if in_pool(node.labels)]
    return context.fleet.evaluate(nodes, at, by, is_past=True)


def list_evaluations(
    context: Context, *, since: datetime | None = None, until: datetime | None = None, limit: int = 200
) -> list[SavedEvaluation]:
    """Newest first."""
    stamps = store.list_evaluations(context.db, since=since, until=until, limit=limit)
    return [SavedEvaluation.model_validate(stamp, from_attributes=True) for stamp in stamps]


def _saved_at(context: Context, at: datetime) -> saved.Saved:
    at = parse_time(at)
    found = saved.load(context, at)
    if found is None:
        raise NotFound(f"no report was saved by {stamp(at)}; history starts later")
    return found


def _narrowed(then: saved.Saved, name: str | None) -> Report:
    report = then.report
    if name is None:
        return report
    environments = [environment for environment in report.environments if environment.name == name]
    if not environments:
        raise NotFound(f"there was no environment {name!r} at {stamp(then.at)}")
    findings = [finding for finding in report.findings if finding.environment == name]
    part = {"environments": environments, "findings": findings, "set_aside": then.set_aside.get(name, {})}
    return with_verdicts(with_changes(report.model_copy(update=part), report.changes))
