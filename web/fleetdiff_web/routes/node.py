"""One node: its findings, where it departs from its peers, its timeline and its facts."""

from datetime import timedelta

from starlette.responses import Response

from fleetdiff.engine.grouping import place
from fleetdiff.facts.extract import moving_facts, node_facts
from fleetdiff.model.keys import section_of
from fleetdiff.model.node import Node
from fleetdiff.sections.stalls import NOT_SAMPLED
from fleetdiff.service.history import timeline
from fleetdiff.service.queries import state_after
from fleetdiff.store.nodes import reading as store
from fleetdiff_web.pages import Pages
from fleetdiff_web.rendering import url
from fleetdiff_web.scene import evaluation_for, node_at
from fleetdiff_web.views import compare, measures, nodes
from fleetdiff_web.views.grid import Column, Line, cells_of, uncounted, weight
from fleetdiff_web.views.paging import page_within
from fleetdiff_web.views.symptoms import symptoms_on
from fleetdiff_web.visit import Visit

pages = Pages()

MOST_GROUPS = 6
MOST_MOMENTS = 30
MOST_STALLS = 8  # among the moments, so that they do not crowd out the rest
STATES = {"reporting": "Reporting", "stale": "Silent", "retired": "Retired"}


def _heading(visit: Visit, node: Node) -> dict[str, object]:
    """What `node_frame.html` needs."""
    at, config, db = visit.at, visit.context.config, visit.context.db
    silence = evaluation_for(visit).report.as_of - node.seen_at
    if at:
        has_left = all(each.source != node.source for each in store.nodes_at(db, at, node_ids=[node.id]))
    else:
        has_left = store.has_left(db, node.id)
    state = "Shut down" if has_left else STATES[state_after(silence, config)]
    return {"node": node, "placement": place(node.labels, config), "state": state}


@pages.get("/node")
def show(visit: Visit) -> Response:
    node, at = node_at(visit, visit.required("id")), visit.at
    placement, evaluation = place(node.labels, visit.context.config), evaluation_for(visit)
    comparison = evaluation.comparisons.get(placement.environment)
    groups = [
        group
        for environment in evaluation.report.environments
        for group in environment.groups
        if environment.name == placement.environment and group.nodes
    ]
    groups = sorted(groups, key=lambda group: group.name != placement.group)[:MOST_GROUPS]
    columns = [Column("This node"), *compare.columns_of(groups)]

    symptoms = symptoms_on([node], visit.context.config, [comparison] if comparison else [])
    findings = [each for each in evaluation.report.findings if node.id in (each.members or each.nodes)]

    def draw(placed: compare.Placed) -> Line:
        assert comparison
        row = placed.row
        sides = [
            uncounted(nodes.value_on(comparison, symptoms, node, row.key)),
            *compare.cells_by_group(row, groups, comparison),
        ]
        href = url("/environments/fact", environment=placement.environment, key=row.key)
        return Line(row.key, cells_of(columns, sides, [True] + [False] * len(groups)), href, heading=placed.heading)

    until = at or evaluation.report.as_of
    days = int(visit.choice("days", "30", "1", "7", "90"))
    history = timeline.of_node(visit.context, node.id, until - timedelta(days=days), max(until, node.seen_at))
    stalls = [moment for moment in history.moments[::-1] if moment.stall_id]
    moments = [each for each in history.moments[::-1] if not each.stall_id or each in stalls[:MOST_STALLS]][
        :MOST_MOMENTS
    ]
    departures = nodes.departures(node, comparison, symptoms, {each.id for each in findings}) if comparison else []
    return visit.render(
        "node.html",
        **_heading(visit, node),
        as_of=evaluation.report.as_of,
        findings=findings,
        symptoms=[key for key, ids in symptoms.measures.items() if node.id in ids],
        columns=columns,
        page=page_within(departures, visit.whole_number("start"), draw, weight, 40_000),
        peers=sum(group.nodes for group in groups) > 1,
        peer=nodes.peer_of(node.placed(placement), comparison) if comparison else None,
        days=str(days),
        panels=measures.panels(history),
        moments=moments,
        earlier_stalls=[stall for stall in stalls if stall not in moments],
        not_sampled=moving_facts(node.residue).get(NOT_SAMPLED) if node.residue else None,
    )


@pages.get("/node/facts")
def show_facts(visit: Visit) -> Response:
    node = node_at(visit, visit.required("id"))
    facts, words, section = node_facts(node), visit.query("q").casefold().split(), visit.query("section")
    keys = [
        key
        for key in sorted(facts)
        if section in ("", section_of(key)) and all(word in f"{key}\n{facts[key]}".casefold() for word in words)
    ]
    columns = [Column("Value")]

    def draw(key: str) -> Line:
        return Line(key, cells_of(columns, [uncounted(facts[key])]), heading=section_of(key))

    return visit.render(
        "node_facts.html",
        **_heading(visit, node),
        columns=columns,
        sections=sorted(node.templates),
        page=page_within(keys, visit.whole_number("start"), draw, weight),
    )
