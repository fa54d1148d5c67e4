"""A finding: its story, its evidence and its life."""

from contextlib import suppress
from datetime import timedelta

from starlette.responses import Response

from fleetdiff.engine.evaluation import Evaluation
from fleetdiff.engine.explain.leads import has_no_known_cause
from fleetdiff.gate.waiving import effect_of
from fleetdiff.model.errors import Conflict, NotFound
from fleetdiff.model.explanation import Explained
from fleetdiff.model.finding import DANGERS, Finding, dangers_under, short_hash, unfolded
from fleetdiff.model.globs import matches
from fleetdiff.model.history import Appearance
from fleetdiff.model.rollouts import SET_AT_LAUNCH
from fleetdiff.model.waivers import Waiver, WaiverSpec
from fleetdiff.model.words import short_names
from fleetdiff.render.markdown import finding_markdown
from fleetdiff.sections.cgroups import DYING
from fleetdiff.service import waivers
from fleetdiff.service.evaluation import current
from fleetdiff.service.explaining import explain_finding
from fleetdiff.service.history import findings, origin, stalls
from fleetdiff.store.history import records
from fleetdiff_web.pages import Pages
from fleetdiff_web.rendering import finding_url, url
from fleetdiff_web.scene import changes_for, evaluation_for, filtered_evaluation, may_search_history
from fleetdiff_web.views import measures, story
from fleetdiff_web.views.memo import Memo
from fleetdiff_web.visit import Visit, redirect

pages = Pages()
_origins = Memo[Appearance | None]()
_explained = Memo[Explained | None]()

MOST_STALLS = 5
USUAL_WAIVER = timedelta(days=14)
BEFORE_ONSET, AFTER_ONSET = timedelta(days=1), timedelta(hours=1)


def _evaluation_with(visit: Visit, finding_id: str) -> Evaluation:
    """The filtered one if it has the finding. History also names findings that the filters hide."""
    filtered = filtered_evaluation(visit)
    if filtered and any(each.id == finding_id for each in unfolded(filtered.report.findings)):
        return filtered
    visit.view = visit.view.only_kept()
    return evaluation_for(visit)


def _outgrown_waivers(visit: Visit, finding: Finding) -> list[Waiver]:
    given = [] if finding.waiver else waivers.list_waivers(visit.context)
    alone = finding.model_copy(update={"folded": []})
    return [each for each in given if effect_of(each, [alone]) in ("changed", "spread")]


def _as_seen(finding: Finding) -> str:
    """Stands for all that a waiver of it would cover."""
    dangers = (*finding.groups, *(each.id for each in dangers_under(finding))) if finding.kind in DANGERS else ()
    return short_hash(finding.fingerprint, *dangers)


@pages.get("/findings/{id}")
def show(visit: Visit) -> Response:
    context, finding_id, at = visit.context, visit.request.path_params["id"], visit.at
    evaluation = _evaluation_with(visit, finding_id)
    if visit.view.sides:  # A finding between two sides is shown with its rows.
        return redirect(url("/environments/compare", environment=visit.view.environment, finding=finding_id))
    every = {each.id: each for each in unfolded(evaluation.report.findings)}
    life = None
    with suppress(NotFound):
        life = findings.get_life(context, finding_id)
    is_present = finding_id in every
    if not (finding := every.get(finding_id, life.finding if life else None)):
        if visit.view.filters:
            raise NotFound(f"there is no finding {finding_id!r} at this time, with these filters or without")
        raise NotFound(f"no finding has the id {finding_id!r}; old ones are forgotten when their retention ends")

    comparison = evaluation.comparisons.get(finding.environment) if is_present else None
    compared = {row.key for row in comparison.rows("differences")} if comparison else set()

    def link_to(key: str) -> str:
        return url("/environments/fact", environment=finding.environment, key=key) if key in compared else ""

    first, searches = None, may_search_history(visit, evaluation.comparisons.get(finding.environment))
    if life and searches:
        first = _origins.recall(evaluation, finding_id, lambda: origin.of_finding(context, finding_id))
    since = finding.since or (life.opened_at if life and not life.closed and not at else None)
    began = since or (life.opened_at if life and not at else None)
    explained = None
    if has_no_known_cause(finding) and any(each.id == finding_id for each in evaluation.report.findings):
        explained = _explained.recall(evaluation, finding_id, lambda: explain_finding(context, evaluation, finding, at))
    leaks = any(fact.key == DYING for each in unfolded([finding]) for fact in each.facts)
    over = story.ending(life, at) if life and not is_present else None
    permalink = visit.public_url + visit.view.carried_to(finding_url(finding.id))
    return visit.render(
        "finding.html",
        as_of=evaluation.report.as_of,
        finding=finding,
        is_present=is_present,
        life=life,
        since=since,
        onset=(began - BEFORE_ONSET, min(began + AFTER_ONSET, at or visit.now)) if began else (None, at),
        events=records.list_events(context.db, finding_id=finding_id, until=at, limit=12),
        origin=None if first and at and first.at > at else first,
        explained=explained,
        can_search=life and not searches,
        parent=next((each for each in every.values() if any(c.id == finding_id for c in each.folded)), None),
        related=[every[other] for other in finding.related if other in every],
        groups=list(short_names(finding.groups).values()),
        story=story.tell(finding, link_to, visit.whole_number("start"), is_over=bool(over)),
        over=over,
        outgrown=_outgrown_waivers(visit, finding) if is_present and not at else [],
        evidence=story.evidence(finding),
        stalls=stalls.behind(context, finding, evaluation.report.as_of, MOST_STALLS) if is_present else [],
        chart=measures.against_uptime(comparison, DYING) if comparison and leaks else None,
        changes=[each for each in changes_for(visit, finding.environment) if finding_id in each.findings]
        if is_present
        else [],
        progress=measures.progress(finding, comparison) if comparison and finding.kind == "rollout" else [],
        markdown=f"{finding_markdown(finding, over=over).rstrip()}\n\n<{permalink}>\n",
        # A waiver is for a finding of the whole environment.
        may_waive=is_present and not at and not visit.view.is_applied,
        may_preflight=bool(comparison and not at and finding.nodes)
        and any(matches(fact.key, SET_AT_LAUNCH) for fact in finding.facts),
        seen=_as_seen(finding),
        usual_expiry=(visit.now + USUAL_WAIVER).date().isoformat(),
    )


@pages.post("/findings/{id}/waive", again=show)
def waive(visit: Visit) -> Response:
    finding_id = visit.request.path_params["id"]
    spec = visit.spec(WaiverSpec, finding=finding_id, expires_at=visit.form_time("expires_at"))
    today = unfolded(current(visit.context, fresh=True).report.findings)
    if any(each.id == finding_id and visit.form.get("seen") not in (None, _as_seen(each)) for each in today):
        raise Conflict("the finding has changed since you opened it, so it was not waived; this is how it stands now")
    waivers.create_waiver(visit.context, spec, visit.actor)
    return redirect(finding_url(finding_id))


@pages.post("/findings/{id}/unwaive", again=show)
def unwaive(visit: Visit) -> Response:
    waivers.revoke_waiver(visit.context, visit.form.get("waiver", ""), visit.actor)
    return redirect(finding_url(visit.request.path_params["id"]))
