"""One stall of a node, as a flame graph and as folded stacks."""

from collections import Counter
from datetime import timedelta

from starlette.responses import PlainTextResponse, Response

from fleetdiff.model.errors import NotFound
from fleetdiff.model.stalls import SampledStall
from fleetdiff.model.times import stamp
from fleetdiff.render.stalls import merged
from fleetdiff.service.history import stalls
from fleetdiff.service.naming import node_id_of
from fleetdiff_web.charts.flames import flame_graph
from fleetdiff_web.pages import Pages
from fleetdiff_web.visit import Visit

pages = Pages()

MOST_FUNCTIONS = MOST_OTHERS = 12
NEARBY = timedelta(days=1)


def _asked_for(visit: Visit) -> tuple[str, SampledStall]:
    node_id = node_id_of(visit.context, visit.required("id"), visit.warn, visit.at)
    return node_id, stalls.get(visit.context, node_id, visit.required("stall"))


def _hottest(stall: SampledStall) -> list[tuple[str, int, int]]:
    """Each function with its own samples, and with those of what it calls."""
    own: Counter[str] = Counter()
    through: Counter[str] = Counter()
    for stack in stall.stacks:
        own.update(dict.fromkeys(stack.frames[1:][-1:], stack.samples))
        through.update(dict.fromkeys(stack.frames[1:], stack.samples))
    return [(name, samples, through[name]) for name, samples in own.most_common(MOST_FUNCTIONS)]


@pages.get("/node/stall")
def show(visit: Visit) -> Response:
    node_id, stall = _asked_for(visit)
    zoom, word = visit.whole_number("zoom"), visit.query("q").strip().casefold()
    if visit.at and stall.at > visit.at:
        raise NotFound(f"this stall had not happened yet: it began at {stamp(stall.at)}")
    until = min(stall.at + NEARBY, visit.at or stall.at + NEARBY)
    nearby = stalls.of_node(visit.context, node_id, stall.at - NEARBY, until)
    nearest = sorted(nearby, key=lambda each: abs(each.at - stall.at))[:MOST_OTHERS]
    matching = [stack for stack in stall.stacks if word and any(word in frame.casefold() for frame in stack.frames)]
    return visit.render(
        "stall.html",
        node_id=node_id,
        stall=stall,
        boxes=flame_graph(merged(stall.stacks), zoom) if stall.stacks else [],
        zoom=zoom,
        word=word,
        matching=sum(stack.samples for stack in matching),
        hottest=_hottest(stall),
        nearby=[each for each in nearby if each in nearest],
    )


@pages.get("/node/stall/folded")
def download(visit: Visit) -> Response:
    _, stall = _asked_for(visit)
    return PlainTextResponse(
        stall.folded(), headers={"Content-Disposition": f'attachment; filename="{stall.id}.folded"'}
    )
