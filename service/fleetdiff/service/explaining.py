"""What sets some of the stored nodes apart, now or at a past time."""

import logging
from contextlib import suppress
from datetime import datetime
from functools import cache, partial

from fleetdiff.engine.evaluation import Evaluation
from fleetdiff.engine.explain.answer import explain
from fleetdiff.engine.explain.leads import explain_hazard, with_leads
from fleetdiff.engine.explain.selection import finding_in, select
from fleetdiff.gate.policy import apply_policy
from fleetdiff.model.errors import InputError, NotFound, TookTooMuch
from fleetdiff.model.explanation import Explained, ExplainRequest
from fleetdiff.model.finding import Finding
from fleetdiff.model.report import Report
from fleetdiff.model.times import stamp
from fleetdiff.service.apart import apart
from fleetdiff.service.context import Context
from fleetdiff.service.evaluation import current
from fleetdiff.service.history.origin import of_values
from fleetdiff.service.history.past import policy_then, report_at
from fleetdiff.service.scope import within
from fleetdiff.service.screening import every_node, nodes_at
from fleetdiff.store.nodes import reading as node_store

log = logging.getLogger("fleetdiff.budget")


@apart
def explain_stored(context: Context, request: ExplainRequest) -> Explained:
    return _now(context, request) if request.at is None else _then(context, request, request.at)


@apart
def report_with_leads(
    context: Context, environment: str | None, by: str | None, pool: str | None, now: datetime | None
) -> Report:
    """It has every snapshot stored before the call."""
    evaluation = current(context, environment, by, pool, fresh=True, now=now)
    search = partial(
        with_leads, evaluation.report, evaluation, context.config, partial(node_store.residues, context.db)
    )
    try:
        return context.bounded("searching for leads", evaluation.size, search)
    except TookTooMuch as error:
        log.warning("the report has no leads: %s", error)
        return evaluation.report


def explain_finding(
    context: Context, evaluation: Evaluation, finding: Finding, at: datetime | None
) -> Explained | None:
    """For its page, from the evaluation that the page shows."""
    if at:  # History may not give back all of a finding's nodes, and part of a list would mislead.
        return explain_hazard(finding, evaluation, context.config) if finding.has_all_members else None
    residues = partial(node_store.residues, context.db)
    return explain_hazard(finding, evaluation, context.config, residues, partial(of_values, context))


def _now(context: Context, request: ExplainRequest) -> Explained:
    db, config = context.db, context.config
    findings = cache(lambda: current(context).report.findings)
    finding = finding_in(findings(), request.finding) if request.finding else None
    chosen = within(context, request.environment) if request.environment else None
    now = node_store.report_time(db, context.now(), config.thresholds.stale_after, labels=chosen)
    nodes = context.fleet.nodes(now)
    gone = every_node(context, node_store.all_ids(db) - {node.id for node in nodes}) if not finding else ()
    selection = select(request, nodes, now=now, config=config, finding=finding, gone=gone)
    residues = partial(node_store.residues, db)
    search = partial(explain, selection, config, findings, residues=residues, origins=partial(of_values, context))
    return context.bounded("the search", len(nodes), search)


def _then(context: Context, request: ExplainRequest, at: datetime) -> Explained:
    config = context.config
    if at > context.now():
        raise InputError(f"at: {stamp(at)} is in the future")
    if request.finding:
        with suppress(NotFound):  # The finding is that of the report in force then, if one was saved.
            at = report_at(context, at).as_of
    nodes = nodes_at(context, at, seen_since=at - config.thresholds.retire_after)
    if not nodes:
        raise NotFound(f"no node was reporting at {stamp(at)}")
    # A saved report names at most a hundred nodes of a finding, so it is made again.
    findings = cache(
        lambda: apply_policy(context.fleet.evaluate(nodes, at, is_past=True), policy_then(context, at), now=at).findings
    )
    finding = finding_in(findings(), request.finding) if request.finding else None
    selection = select(request, nodes, now=at, config=config, finding=finding)
    search = partial(explain, selection, config, findings, origins=partial(of_values, context))
    return context.bounded("the search", len(nodes), search)
