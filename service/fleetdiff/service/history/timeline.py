"""Measures, boots, changes, deploys and findings on one axis of time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import pairwise

from fleetdiff.engine.grouping import place
from fleetdiff.model.errors import InputError, NotFound
from fleetdiff.model.history import Deploy, FindingEvent, Moment, Series, Timeline
from fleetdiff.model.marks import expand
from fleetdiff.model.stalls import Stall, stall_id, unsampled_text
from fleetdiff.model.times import parse_node_time
from fleetdiff.sections.cgroups import DYING
from fleetdiff.sections.counters import NIC_RESETS
from fleetdiff.sections.stalls import LONGEST_STALL
from fleetdiff.service.context import Context
from fleetdiff.service.history import deploys, readings
from fleetdiff.service.history.fact_changes import on_one_node
from fleetdiff.service.scope import is_collected, known_node, span, within
from fleetdiff.service.screening import trail
from fleetdiff.store.history import records
from fleetdiff.store.nodes.history import boot_times, first_states
from fleetdiff.store.nodes.measures import Sample, highest_series, measure_series
from fleetdiff.store.nodes.reading import nodes_at
from fleetdiff.store.nodes.stalls import list_stalls

KUBELET_CPU = "counters.process.kubelet.cpu_seconds"
_MOST_POINTS = 1000
_GROUP_POINTS = 120
_READ_PER_GROUP = 50

Points = list[tuple[datetime, float]]


def of_node(context: Context, node_id: str, since: datetime | None = None, until: datetime | None = None) -> Timeline:
    node = known_node(context, node_id)
    placement = place(node.labels, context.config)
    since, until = span(context, since, until or min(node.seen_at + timedelta(hours=1), context.now()))
    samples = measure_series(context.db, node_id, start=since, end=until)
    boots = boot_times(context.db, node_id)
    resets = list(_increases(_points(samples, NIC_RESETS), boots))
    cpu = [(at, round(used / seconds, 3)) for at, used, seconds in _increases(_points(samples, KUBELET_CPU), boots)]
    series = [
        Series(key=DYING, title="Dying memory cgroups", unit="cgroups", points=_points(samples, DYING)),
        Series(key=KUBELET_CPU, title="kubelet's CPU", unit="cores", points=cpu),
        Series(key=LONGEST_STALL, title="Longest core stall", unit="seconds", points=_points(samples, LONGEST_STALL)),
        Series(key=NIC_RESETS, title="NIC resets since boot", unit="resets", points=_points(samples, NIC_RESETS)),
    ]
    events = records.list_events(context.db, environment=placement.environment, since=since, until=until)
    moments = [
        *(Moment(at=at, kind="boot", text="Rebooted" if index else "Booted") for index, at in enumerate(boots)),
        *(Moment(at=at, kind="nic_reset", text=_resets(count)) for at, count, _ in resets if count),
        *_stalls(samples, list_stalls(context.db, node_id, since, until)),
        *_changes(context, node_id, since, until),
        *map(_deploy, deploys.reaching(context, node.labels, since, until)),
        *(_event(event) for event in reversed(events) if placement.group in event.groups),
    ]
    return Timeline(
        since=since,
        until=until,
        environment=placement.environment,
        node=node_id,
        series=[each.model_copy(update={"points": _peaks(each.points)}) for each in series if each.points],
        moments=sorted((moment for moment in moments if since <= moment.at <= until), key=lambda moment: moment.at),
    )


def of_environment(
    context: Context, environment: str, since: datetime | None = None, until: datetime | None = None
) -> Timeline:
    """A series for each group: the dying cgroups of its worst node, or in a large group of a sample's."""
    since, until = span(context, since, until)
    in_scope = within(context, environment)
    groups = defaultdict(list)
    for node in filter(is_collected, nodes_at(context.db, until, seen_since=since, labels=in_scope)):
        groups[place(node.labels, context.config).group].append(node.id)
    if not groups and not first_states(context.db, labels=in_scope):
        raise NotFound(f"no node has reported from {environment!r}")
    step = max((until - since) / _GROUP_POINTS, timedelta(minutes=5))
    series = []
    for group, ids in sorted(groups.items()):
        found = highest_series(context.db, ids, DYING, start=since, end=until, step=step, max_nodes=_READ_PER_GROUP)
        if points := [(min(at + step, until), highest) for at, highest in found]:  # each as its step ends
            series.append(Series(key=DYING, title=group, unit="cgroups", points=points))
    moments = [
        *map(_deploy, records.list_deploys(context.db, environment=environment, since=since, until=until)),
        *map(_event, reversed(records.list_events(context.db, environment=environment, since=since, until=until))),
    ]
    moments.sort(key=lambda moment: moment.at)
    return Timeline(since=since, until=until, environment=environment, series=series, moments=moments)


def _points(samples: Iterable[Sample], name: str) -> Points:
    return [(sample.at, sample.measures[name]) for sample in samples if name in sample.measures]


def _increases(counter: Points, boots: Sequence[datetime]) -> Iterator[tuple[datetime, float, float]]:
    """When, by how much, and over how many seconds. A counter starts again at a boot, and whenever it falls."""
    for (start, old), (end, new) in pairwise(counter):
        booted = max((at for at in boots if start < at <= end), default=None)
        if seconds := (end - (booted or start)).total_seconds():
            yield end, new if booted or new < old else new - old, seconds


def _peaks(points: Points) -> Points:
    """Fewer points, keeping each stretch's highest: a spike is what the reader looks for."""
    stride = -(-len(points) // _MOST_POINTS)
    return [max(points[start : start + stride], key=lambda point: point[1]) for start in range(0, len(points), stride)]


def _resets(count: float) -> str:
    return "The NIC reset" if count == 1 else f"The NIC reset {count:,.0f} times"


def _stalls(samples: Iterable[Sample], kept: Iterable[Stall]) -> Iterable[Moment]:
    """Those that are kept, and each other one that was its day's longest, which every snapshot of that day repeats."""
    stalls: dict[object, Moment] = {
        stall.id: Moment(at=stall.at, kind="core_stall", text=stall.text, stall_id=stall.id) for stall in kept
    }
    for sample in samples:
        if seconds := sample.measures.get(LONGEST_STALL):
            when, core, process = (sample.notes.get(f"stalls.{name}") for name in ("at", "core", "process"))
            try:
                began = parse_node_time(when or "")
                name, at = stall_id(began, core or ""), min(began, sample.at)
            except InputError:
                name, at = when or str(seconds), sample.at
            stalls.setdefault(name, Moment(at=at, kind="core_stall", text=unsampled_text(core, seconds, process)))
    return stalls.values()


def _changes(context: Context, node_id: str, since: datetime, until: datetime) -> Iterator[Moment]:
    steps = trail(context, node_id, since, until, readings.MARGIN)
    routine = readings.routine_moves(steps)
    for index, (old, new) in enumerate(pairwise(steps), 1):
        before, after = old.node, new.node
        is_alike = before.templates == after.templates and before.labels == after.labels
        if since < new.at <= until and is_collected(after) and not is_alike:
            moved = {expand(key, after) for key in routine.get(index, ())}
            facts = on_one_node(before, after, context.config)
            keys = [fact.key for fact in facts if not fact.reason and fact.key not in moved]
            more = f" and {len(keys) - 3} more" if len(keys) > 3 else ""
            if keys:
                yield Moment(at=new.at, kind="change", text=f"Changed: {', '.join(keys[:3])}{more}")


def _deploy(deploy: Deploy) -> Moment:
    version, where = f" ({deploy.version})" if deploy.version else "", f" to {deploy.zone}" if deploy.zone else ""
    return Moment(at=deploy.at, kind="deploy", text=f"Deployed{where}: {deploy.title}{version}", url=deploy.url)


def _event(event: FindingEvent) -> Moment:
    text = f"{event.kind.capitalize()}: {event.title}" + (f" ({event.detail})" if event.detail else "")
    return Moment(at=event.at, kind="finding", text=text, finding_id=event.finding_id)
