"""A core that stays in the kernel for seconds."""

import re
from collections.abc import Iterator
from datetime import timedelta

from fleetdiff.engine.draft import Draft
from fleetdiff.engine.hazards.declaration import Harm, Hazard, Mechanism
from fleetdiff.engine.hazards.survey import Survey, measure_fact
from fleetdiff.model.finding import Evidence
from fleetdiff.model.node import Node
from fleetdiff.model.stalls import held_text
from fleetdiff.model.words import counted, cut, cut_line, number
from fleetdiff.sections.stalls import NOT_SAMPLED, PROCESS, Sampled, sampled_in

HAZARD = Hazard(
    "core_stall",
    phrase="a core stalls in the kernel",
    summary="Nothing else runs on a stalled core, and after 5 seconds the network driver gives up on it.",
    advice="Profile the kernel on one of these nodes with `perf record -a -g` until it stalls again.",
    follows=(Mechanism("cgroup_leak", "reading memory statistics walks every dying cgroup in the kernel"),),
    builds_up=timedelta(hours=6),
    harm=Harm("stalled cores", "stalls a core", "stall a core"),
    is_only_a_sign=True,
)
_STALL = re.compile(r"^stalls\.longest_seconds|^counters\.(?>.*?(longest|max))(?>.*?stall).*seconds")
_MOST_HOLDERS = 5


def detect(survey: Survey) -> Iterator[Draft]:
    key, stalls = survey.measure(_STALL)
    limit = survey.config.thresholds.stall.total_seconds()
    if not (nodes := frozenset(index for index, seconds in stalls.items() if seconds >= limit)):
        return
    worst_first = [survey.population.nodes[index] for index in sorted(nodes, key=lambda each: (-stalls[each], each))]
    worst, longest = worst_first[0], max(stalls.values())
    sampled = [(node, each) for node in worst_first if (each := sampled_in(node.notes)) and each.seconds >= limit]
    facts = [measure_fact(key, stalls, nodes, frozenset(stalls), survey.population)]
    if holders := _by_holder(sampled):
        node, stall = holders[0][0]  # One node's freak stall must not speak for a fleet's.
        held = held_text(stall.process, stall.core, stall.seconds, stall.function)
        figures = held if stall.seconds >= longest else f"for up to {number(longest)} s; {held}"
        draft = survey.draft(HAZARD, nodes, facts, frozenset(stalls), figures=figures)
        draft.phrase = held
        draft.advice = [
            f"Read its stacks with `fleetdiff stalls --node {node.id} PATH`, where PATH holds the snapshots. "
            "For a service, give `--server URL` instead of PATH, or open the node's timeline."
        ]
        draft.evidence = [Evidence(title="Who held the core", group=node.placement.group, text=_holders(holders))]
    else:
        busiest = f", with {cut(process, 40)} busiest" if (process := worst.notes.get(PROCESS)) else ""
        draft = survey.draft(HAZARD, nodes, facts, frozenset(stalls), figures=f"for up to {number(longest)} s{busiest}")
        draft.evidence = list(_the_longest(worst))
        if why := worst.notes.get(NOT_SAMPLED):
            draft.summary += f" The kernel function is not known: {why}."
    yield draft


def _holder(stall: Sampled) -> str:
    """`kworker/3:1` and `kworker/17:0` are one."""
    process = re.sub(r"/u?\d.*", "", stall.process)
    return cut_line(f"{process} in {stall.function}" if stall.function else process, 150)


def _by_holder(sampled: list[tuple[Node, Sampled]]) -> list[list[tuple[Node, Sampled]]]:
    """The holder on most nodes first, and each one's longest stall first."""
    groups: dict[str, list[tuple[Node, Sampled]]] = {}
    for node, stall in sorted(sampled, key=lambda each: -each[1].seconds):
        groups.setdefault(_holder(stall), []).append((node, stall))
    return sorted(groups.values(), key=len, reverse=True)


def _holders(groups: list[list[tuple[Node, Sampled]]]) -> str:
    lines = []
    for group in groups[:_MOST_HOLDERS]:
        node, stall = group[0]
        longest = f"up to {number(stall.seconds)} s ({node.id}, stall {stall.id})"
        lines.append(f"{_holder(stall)}: {counted(len(group), 'node')}, {longest}")
    if rest := sum(map(len, groups[_MOST_HOLDERS:])):
        lines.append(f"others: {counted(rest, 'node')}")
    return "\n".join(lines)


def _the_longest(node: Node) -> Iterator[Evidence]:
    details = [f"{name} {note}" for name in ("at", "core", "process") if (note := node.notes.get(f"stalls.{name}"))]
    if details:
        why = f"\nnot sampled: {node.notes[NOT_SAMPLED]}" if NOT_SAMPLED in node.notes else ""
        text = f"{node.id}: {', '.join(details)}{why}"
        yield Evidence(title="The longest stall", group=node.placement.group, text=text)
