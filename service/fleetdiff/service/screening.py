"""Stored nodes that are safe to parse: a section that exceeds the budget is unread in them."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import datetime

from fleetdiff.budget.screen import Screen
from fleetdiff.model.node import Node, Template
from fleetdiff.service.apart import apart
from fleetdiff.service.context import Context
from fleetdiff.store.nodes import history, moves, reading
from fleetdiff.store.nodes.history import State
from fleetdiff.store.nodes.labels import LabelFilter


class AskingScreen(Screen):
    """The serving process's. It parses nothing that its worker has not."""

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context

    def knows(self, digest: str) -> bool:
        return digest not in self.reasons and super().knows(digest)  # The worker may have tried it again.

    def judge(self, templates: Collection[Template]) -> None:
        digests = [each.digest for each in templates]
        unknown, reasons = _verdicts(self._context, digests)
        if unknown:
            reasons = _tried(self._context, [each for each in templates if each.digest in unknown])
        self.reasons = reasons
        self.let_pass(digest for digest in digests if digest not in reasons)

    def can_read(self, residue: bytes) -> bool:
        return _can_read(self._context, residue)


@apart
def _verdicts(context: Context, digests: list[str]) -> tuple[set[str], dict[str, str]]:
    return {digest for digest in digests if not context.screen.knows(digest)}, context.screen.reasons


@apart
def _tried(context: Context, templates: list[Template]) -> dict[str, str]:
    context.screen.judge(templates)
    return context.screen.reasons


@apart
def _can_read(context: Context, residue: bytes) -> bool:
    return context.screen.can_read(residue)


def screened(context: Context, node: Node) -> Node:
    """Its residue is tried too."""
    [node] = context.screen.nodes([node])
    return node if node.residue is None or context.screen.can_read(node.residue) else replace(node, residue=None)


def get_node(context: Context, node_id: str) -> Node | None:
    node = reading.get_node(context.db, node_id)
    return node and screened(context, node)


def last_word(context: Context, node_id: str, time: datetime) -> Node | None:
    node = history.last_word(context.db, node_id, time)
    return node and screened(context, node)


def every_node(context: Context, node_ids: Iterable[str] | None = None) -> list[Node]:
    return context.screen.nodes(reading.every_node(context.db, node_ids))


def nodes_at(
    context: Context,
    time: datetime,
    *,
    seen_since: datetime | None = None,
    labels: LabelFilter | None = None,
    node_ids: Iterable[str] | None = None,
) -> list[Node]:
    found = reading.nodes_at(context.db, time, seen_since=seen_since, labels=labels, node_ids=node_ids)
    return context.screen.nodes(found)


def screened_states(context: Context, states: list[State]) -> list[State]:
    nodes = context.screen.nodes(state.node for state in states)
    return [
        state if node is state.node else replace(state, node=node) for state, node in zip(states, nodes, strict=True)
    ]


def trail(context: Context, node_id: str, start: datetime, end: datetime, margin: int) -> list[moves.Step]:
    steps = moves.trail(context.db, node_id, start, end, margin)
    nodes = context.screen.nodes(step.node for step in steps)
    return [replace(step, node=node) for step, node in zip(steps, nodes, strict=True)]
