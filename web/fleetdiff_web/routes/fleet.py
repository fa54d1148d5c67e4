"""The first page: the worst finding, then each environment."""

from starlette.responses import Response

from fleetdiff.model.finding import Finding, dangers_under
from fleetdiff.model.words import short_names
from fleetdiff.notify import outbox
from fleetdiff.service.evaluation import current
from fleetdiff.service.history import findings, past
from fleetdiff.store.history import records
from fleetdiff_web.pages import Pages
from fleetdiff_web.views.paging import page_of
from fleetdiff_web.views.story import trail
from fleetdiff_web.visit import Visit

pages = Pages()

ENVIRONMENTS_ON_A_PAGE = 20
WORST_FIRST = ("fail", "unknown", "pass")


@pages.get("/")
def show(visit: Visit) -> Response:
    context, at = visit.context, visit.at
    report = past.report_at(context, at) if at else findings.with_since(context, current(context).report)
    # What is only being waited for must not hide what is news.
    awaited = {change.id: change for change in report.changes if not change.is_news}
    alarms = sorted(
        filter(Finding.is_alarm, report.findings), key=lambda each: each.change in awaited and not dangers_under(each)
    )
    rank = {finding.environment: -place for place, finding in enumerate(reversed(alarms))}
    environments = sorted(
        report.environments, key=lambda each: (WORST_FIRST.index(each.verdict), rank.get(each.name, 0), each.name)
    )
    lives = [] if at else records.list_lives(context.db, state="open")
    return visit.render(
        "fleet.html",
        report=report,
        alarms=alarms,
        awaited=awaited,
        trail=trail(alarms[0]) if alarms else [],
        page=page_of(environments, visit.whole_number("start"), ENVIRONMENTS_ON_A_PAGE),
        short_names=short_names,
        unverified=[life for life in lives if not life.present and life.unverified],
        troubled=0 if at else outbox.troubled(context),
        server=visit.public_url,
    )
