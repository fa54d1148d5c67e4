"""The evaluation that a page looks at: today's or a past one, whole or through the view's filters."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from fleetdiff.engine.comparison import Comparison
from fleetdiff.engine.evaluation import Evaluation
from fleetdiff.model.change import ChangeInProgress
from fleetdiff.model.errors import NotFound
from fleetdiff.model.finding import Finding, unfolded
from fleetdiff.model.node import Node
from fleetdiff.model.report import Environment, Group
from fleetdiff.service.evaluation import current
from fleetdiff.service.history import past
from fleetdiff.service.naming import node_id_of
from fleetdiff.service.screening import get_node, last_word, nodes_at
from fleetdiff.service.two_sides import compare_sides
from fleetdiff.store.history.changes import in_progress
from fleetdiff_web.views.memo import Memo
from fleetdiff_web.visit import Visit

SMALL_ENVIRONMENT = 300  # nodes

_filtered = Memo[Evaluation](most=4)


def evaluation_for(visit: Visit) -> Evaluation:
    """Of the whole fleet, which all pages share."""
    return past.evaluation_at(visit.context, visit.at) if visit.at else current(visit.context)


def filtered_evaluation(visit: Visit) -> Evaluation | None:
    """Of the one environment, or the two sides, that the view's filters leave. None if the page applies none."""
    view, at = visit.view, visit.at
    if not view.is_applied:
        return None
    context, sides, scope = visit.context, view.sides, (view.environment, view.applied("by"), view.applied("pool"))
    if at is None:
        return compare_sides(context, sides) if sides else current(context, *scope)
    whole = evaluation_for(visit)
    if sides:  # As of the saved report, like every other page of that time.
        return _filtered.recall(whole, sides, lambda: compare_sides(context, sides, at=whole.report.as_of))
    return _filtered.recall(whole, scope, lambda: past.evaluation_at(context, at, *scope))


def changes_for(visit: Visit, environment: str) -> list[ChangeInProgress]:
    at = visit.at
    changes = past.report_at(visit.context, at).changes if at else in_progress(visit.context.db)
    return [change for change in changes if change.environment == environment]


def is_small(comparison: Comparison) -> bool:
    return sum(map(len, comparison.groups.values())) <= SMALL_ENVIRONMENT


def may_search_history(visit: Visit, comparison: Comparison | None) -> bool:
    """Finding where a value first appeared reads the whole history, so in a large fleet it waits to be asked for."""
    return bool(visit.query("origin") or (comparison and is_small(comparison)))


def node_at(visit: Visit, name: str) -> Node:
    context, at = visit.context, visit.at
    node_id = node_id_of(context, name, visit.warn, at)
    # One that had shut down by then is shown as it last reported.
    found = (
        [*nodes_at(context, at, node_ids=[node_id]), last_word(context, node_id, at)]
        if at
        else [get_node(context, node_id)]
    )
    node = min(filter(None, found), key=lambda each: each.source != "collector", default=None)
    if node is None:
        raise NotFound(f"no node {node_id!r} {'had reported by that time' if at else 'has reported'}")
    return node


@dataclass(frozen=True)
class Scene:
    """One environment in one evaluation, through the view's filters."""

    environment: Environment  # all of it, whatever the filters
    compared: Environment  # what the filters leave; with two sides, it has a group for each
    comparison: Comparison
    findings: list[Finding]
    as_of: datetime
    at: datetime | None

    @classmethod
    def of(cls, visit: Visit) -> "Scene":
        whole, evaluation = cls.unfiltered(visit), filtered_evaluation(visit)
        if evaluation is None:
            return whole
        report = evaluation.report
        if not report.environments:
            raise NotFound(f"no node of {whole.environment.name} fits these filters at this time")
        [compared] = report.environments
        comparison = evaluation.comparisons[compared.name]
        return cls(whole.environment, compared, comparison, report.findings, report.as_of, visit.at)

    @classmethod
    def unfiltered(cls, visit: Visit) -> "Scene":
        name, evaluation = visit.required("environment"), evaluation_for(visit)
        report = evaluation.report
        environment = next((each for each in report.environments if each.name == name), None)
        if environment is None or name not in evaluation.comparisons:
            known = ", ".join(each.name for each in report.environments[:20]) or "none yet"
            raise NotFound(f"no environment is called {name!r}; the environments are: {known}")
        findings = [finding for finding in report.findings if finding.environment == name]
        return cls(environment, environment, evaluation.comparisons[name], findings, report.as_of, visit.at)

    @property
    def reporting(self) -> list[Group]:
        return [group for group in self.compared.groups if group.nodes or group.templates]

    def finding(self, finding_id: str | None) -> Finding | None:
        return next((each for each in unfolded(self.findings) if each.id == finding_id), None)

    def values(self) -> dict[str, Any]:
        """What `environment.html` needs."""
        return {
            "environment": self.environment,
            "compared": self.compared,
            "findings": self.findings,
            "as_of": self.as_of,
        }
