"""Why no explanation could have been found, whatever the nodes hold; and what to try instead."""

import shlex
from typing import NamedTuple

from fleetdiff.engine.explain.bits import indexes_of
from fleetdiff.engine.explain.conditions import FEWEST_HOLDERS
from fleetdiff.engine.explain.lots import Ground
from fleetdiff.engine.explain.selection import Selection
from fleetdiff.model.words import counted

_TOO_LIKELY = -10.0  # the logarithm of a probability that no correction leaves standing
_SMALL_FLEET = 20  # nodes
_SOURCE = " On the command line, add the snapshots' path or `--server URL`."


class Untested(NamedTuple):
    why: str = ""
    next_step: str = ""


def untested(selection: Selection, ground: Ground) -> Untested:
    """For a search that found nothing. Empty where that is an answer."""
    count, size = ground.listed.bit_count(), ground.nodes.bit_count()
    if not count:
        environment = shlex.quote(selection.nodes[0].placement.environment)
        return Untested(
            "Nothing could be tested: every node is selected, which leaves no others",
            f"Compare them with another environment: `fleetdiff diff --environment {environment} --against OTHER`."
            + _SOURCE,
        )
    is_too_few = count < FEWEST_HOLDERS or ground.tail(ground.listed) > _TOO_LIKELY
    lost, matched = len(selection.unknown) + len(selection.ambiguous), len(selection.sick)
    if lost > matched:
        what = "unknown or ambiguous" if selection.ambiguous else "unknown"
        return Untested(
            f"{'Nothing' if is_too_few else 'Most of the list'} could {'' if is_too_few else 'not '}be tested:"
            f" {lost:,} names are {what}, which leaves {counted(matched, 'node')}",
            "Check that the list is of this fleet. For nodes that are gone, ask as of a time when they reported.",
        )
    if not is_too_few:
        return Untested()
    sick, well = (selection.nodes[indexes_of(side)[0]].id for side in (ground.listed, ground.nodes & ~ground.listed))
    compare = f"`fleetdiff nodes {shlex.quote(sick)} {shlex.quote(well)}` compares a sick node with a well one in full."
    if count < FEWEST_HOLDERS:
        return Untested("Nothing could be tested: anything may be said of one node", compare + _SOURCE)
    if size <= _SMALL_FLEET:
        why = "The fleet is too small"
    else:
        why = "The list is too short" if count == ground.shorter_side else "Too few nodes are left off the list"
    return Untested(
        f"{why} to rule out chance, with {count:,} of {size:,} nodes selected",
        f"`fleetdiff diff` shows what differs without that test, and {compare}{_SOURCE}",
    )
