"""An environment's charts: a measure against uptime, the leak over time, and each rollout's progress."""

from datetime import datetime, timedelta

from starlette.responses import Response

from fleetdiff.model.history import Timeline
from fleetdiff.sections.cgroups import DYING
from fleetdiff.service.history import timeline
from fleetdiff.store.history import records
from fleetdiff_web.pages import Pages
from fleetdiff_web.rendering import url
from fleetdiff_web.scene import Scene
from fleetdiff_web.views import measures
from fleetdiff_web.views.memo import Memo
from fleetdiff_web.visit import Visit

pages = Pages()
_timelines = Memo[Timeline]()

MOST_MOMENTS = 30
MOST_ROLLOUTS = 6


@pages.get("/environments/charts")
def show(visit: Visit) -> Response:
    scene, measure = Scene.of(visit), visit.query("measure") or DYING
    days = int(visit.choice("days", "30", "1", "7", "90"))
    name, since = scene.environment.name, scene.as_of - timedelta(days=days)
    history = _timelines.recall(
        scene.comparison, days, lambda: timeline.of_environment(visit.context, name, since, scene.as_of)
    )
    rollouts = [finding for finding in scene.findings if finding.kind == "rollout"][:MOST_ROLLOUTS]
    first_report = records.first_saved_at(visit.context.db)

    def worst_first(group: str, at: datetime) -> str:
        """Samples may be older than any report. The chart is of the whole environment, so its lists are too."""
        time = first_report and max(at, first_report)
        return url("/nodes", environment=name, group=group, at=time, kept=visit.view.kept)

    return visit.render(
        "charts.html",
        **scene.values(),
        measure=measure,
        measures=measures.measure_names(scene.comparison),
        days=str(days),
        scatter=measures.against_uptime(scene.comparison, measure),
        over_time=measures.by_group_over_time(history, worst_first),
        moments=history.moments[::-1][:MOST_MOMENTS],
        rollouts=[(finding, measures.progress(finding, scene.comparison)) for finding in rollouts],
    )
