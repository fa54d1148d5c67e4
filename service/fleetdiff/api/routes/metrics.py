"""`/metrics`, for Prometheus."""

from collections.abc import Iterator

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import REGISTRY, generate_latest
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.metrics_core import Metric
from prometheus_client.registry import Collector

from fleetdiff import __version__
from fleetdiff.api.deps import Ctx, Reader
from fleetdiff.notify.metrics import news_metrics
from fleetdiff.notify.outbox import backlog
from fleetdiff.notify.scheduler import current_schedules, next_run
from fleetdiff.service.context import Context
from fleetdiff.service.history.metrics import fleet_metrics

router = APIRouter(tags=["Service"])


class _Scrape(Collector):
    def __init__(self, context: Context) -> None:
        self._context = context

    def collect(self) -> Iterator[Metric]:
        yield from fleet_metrics(self._context)
        yield from news_metrics(self._context)
        yield from _digest_metrics(self._context)
        build = Gauge("fleetdiff_build_info", "The version that answers.", labels=["version"])
        build.add_metric([__version__], 1)
        yield build
        yield from REGISTRY.collect()


def _digest_metrics(context: Context) -> Iterator[Gauge]:
    deliveries = Gauge("fleetdiff_deliveries", "Messages that have not arrived.", labels=["state"])
    for state, count in backlog(context).items():
        deliveries.add_metric([state], count)
    due = Gauge("fleetdiff_schedule_next_run_timestamp_seconds", "In the past if it is overdue.", labels=["schedule"])
    for spec, row in current_schedules(context):
        if not spec.paused and (at := next_run(spec, row)):
            due.add_metric([spec.name], at.timestamp())
    yield from (deliveries, due)


@router.get("/metrics", summary="Metrics for Prometheus", response_class=PlainTextResponse)
def metrics(context: Ctx, _: Reader) -> Response:
    """Each finding that is news, open findings, fresh and stale nodes, dying cgroups, and the service's health."""
    return Response(generate_latest(_Scrape(context)), media_type="text/plain; version=0.0.4; charset=utf-8")
