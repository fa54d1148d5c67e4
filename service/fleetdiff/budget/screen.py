"""Tries each new template under the budget, and hides those that exceed it from all that would parse them."""

import logging
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial

from fleetdiff.budget.allowance import Allowance, times_for
from fleetdiff.budget.limits import OverBudget
from fleetdiff.facts.extract import moving_facts, parse_all
from fleetdiff.model.finding import short_hash
from fleetdiff.model.node import OVER_BUDGET, Node, Template

# A whole pool may have one slow text, each node in a template of its own. After a few, the rest get a short try.
_FULL_TRIES, _HASTE = 3, 20
_MOST_REMEMBERED = 500_000

log = logging.getLogger("fleetdiff.budget")


class Screen:
    """This one knows only what it is told, and lets the rest pass."""

    def __init__(self) -> None:
        self.reasons: dict[str, str] = {}  # by digest: why it is set aside
        self._passed: set[str] = set()

    def nodes(self, nodes: Iterable[Node]) -> list[Node]:
        """In each, a section that is set aside is unread."""
        nodes = list(nodes)
        if new := {digest: each for digest, each in templates_of(nodes).items() if not self.knows(digest)}:
            self.judge(new.values())
        return [self.as_known(node) for node in nodes]

    def judge(self, templates: Collection[Template]) -> None:
        """Those that are not known."""

    def can_read(self, residue: bytes) -> bool:
        return True

    def knows(self, digest: str) -> bool:
        return digest in self._passed or digest in self.reasons

    def let_pass(self, digests: Iterable[str]) -> None:
        if len(self._passed) > _MOST_REMEMBERED:
            self._passed.clear()
        self._passed.update(digests)

    def as_known(self, node: Node) -> Node:
        if not self.reasons:
            return node
        found = ((section, self.reasons.get(each.digest)) for section, each in node.templates.items())
        return without_sections(node, {section: reason for section, reason in found if reason})


class TryingScreen(Screen):
    """It tries them itself, so it belongs to a main thread."""

    def __init__(self, allowance: Allowance) -> None:
        super().__init__()
        self.allowance = allowance
        self._cut_short: dict[str, Template] = {}

    def judge(self, templates: Collection[Template]) -> None:
        overruns: Counter[str] = Counter()
        for template in templates:
            overruns[template.section] += not self._passes(template, in_haste=overruns[template.section] >= _FULL_TRIES)

    def can_read(self, residue: bytes) -> bool:
        try:
            name = short_hash(residue.hex())
            self.allowance.attempt(name, partial(moving_facts, residue), times_for(len(residue)))
        except OverBudget:
            return False
        return True

    def set_aside(self, template: Template, why: str) -> None:
        log.warning("a node's %s section is set aside: %s", template.section, why)
        self.reasons[template.digest] = OVER_BUDGET + why

    def try_one_again(self) -> None:
        """Gives the whole budget to one that had a short try."""
        if self._cut_short:
            digest, template = self._cut_short.popitem()
            del self.reasons[digest]
            self._passes(template, in_haste=False)

    def _passes(self, template: Template, *, in_haste: bool) -> bool:
        parse, times = partial(parse_all, template), times_for(template.size)
        try:
            self.allowance.attempt(template.digest, parse, times, haste=_HASTE if in_haste else 1)
        except OverBudget as used:
            others = ", after other nodes' had used up the whole budget" if in_haste else ""
            self.set_aside(template, f"parsing it took more than {used}{others}")
            if in_haste:
                self._cut_short[template.digest] = template
            return False
        self.let_pass([template.digest])
        return True


def templates_of(nodes: Iterable[Node]) -> dict[str, Template]:
    """By digest."""
    shared = {id(node.templates): node.templates for node in nodes}
    return {each.digest: each for templates in shared.values() for each in templates.values()}


def without_sections(node: Node, reasons: Mapping[str, str]) -> Node:
    if not reasons:
        return node
    templates = {section: each for section, each in node.templates.items() if section not in reasons}
    return replace(node, templates=templates, unread={**node.unread, **reasons})
