"""Evaluates each environment under a budget that grows with it, and sets aside the nodes that exceed that."""

from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from itertools import chain

from fleetdiff.budget.allowance import Allowance, times_for
from fleetdiff.budget.culprits import Culprit, find_culprit
from fleetdiff.budget.limits import OverBudget, Result
from fleetdiff.budget.screen import TryingScreen, templates_of, without_sections
from fleetdiff.config.tables import Budget
from fleetdiff.engine.evaluation import Examine, Part
from fleetdiff.engine.roster import Roster
from fleetdiff.model.errors import TookTooMuch
from fleetdiff.model.finding import short_hash
from fleetdiff.model.node import OVER_BUDGET, Node

_LEAST_TIMES, _NODES_FOR_ONE_MORE = 2, 1000
_IF_NOBODY_IS_TO_BLAME, _FOR_OTHER_WORK = 20, 5  # times as much
_MOST_CULPRITS = 5  # that are looked for at once
_GIVEN_UP_FOR = timedelta(minutes=15)

_Examine = Callable[[Roster], Part]


class Warden:
    def __init__(self, screen: TryingScreen) -> None:
        self.screen = screen
        self._slow_nodes: dict[str, tuple[object, str]] = {}  # by id: what it ran then, and the reason
        self._large: set[str] = set()  # environments that need more, through no node's fault
        self._given_up: dict[str, tuple[datetime, str]] = {}

    @classmethod
    def of(cls, budget: Budget) -> "Warden":
        return cls(TryingScreen(Allowance(budget)))

    def examine(self, examine: Examine, name: str, roster: Roster, now: datetime) -> Part:
        """Less what exceeds the budget. With nobody to blame, that is the whole environment for a while."""
        if name not in self._given_up or not timedelta(0) <= now - self._given_up[name][0] < _GIVEN_UP_FOR:
            try:
                return self._without_culprits(lambda roster: examine(name, roster, now), name, roster)
            except OverBudget as used:
                self._given_up[name] = now, f"{OVER_BUDGET}evaluating the environment took more than {used}"
        since, reason = self._given_up[name]
        part = examine(name, roster.with_each(lambda node: _without_any_section(node, reason)), now)
        part.present.is_past(since, by=_GIVEN_UP_FOR)
        return part

    def as_known(self, node: Node) -> Node:
        """Less what is set aside so far."""
        then, reason = self._slow_nodes.get(node.id, (None, ""))
        return _without_any_section(node, reason) if then == _what_it_runs(node) else self.screen.as_known(node)

    def bounded(self, doing: str, nodes: int, work: Callable[[], Result]) -> Result:
        """For other work on so many nodes. It is refused if it takes far more than evaluating them may."""
        try:
            return self.screen.allowance.attempt("", work, _FOR_OTHER_WORK * _times_for(nodes))
        except OverBudget as used:
            raise TookTooMuch(f"{doing} took more than {used}, and was stopped; [budget] sets that") from None

    def _without_culprits(self, examine: _Examine, name: str, roster: Roster) -> Part:
        for _ in range(_MOST_CULPRITS):
            roster = self._less_the_known(roster)
            try:
                return self._attempt(examine, name, roster, _IF_NOBODY_IS_TO_BLAME if name in self._large else 1)
            except OverBudget as error:
                used = str(error)  # Its traceback holds all that was worked out.
            compared = [*roster.ready, *roster.launch_templates]
            if culprit := find_culprit(compared, partial(self._overrun, examine, name)):
                self._blame(culprit)
            elif name in self._large:
                raise OverBudget(used)
            else:
                self._large.add(name)
        return self._attempt(examine, name, self._less_the_known(roster), _IF_NOBODY_IS_TO_BLAME)

    def _attempt(self, examine: _Examine, name: str, roster: Roster, more: float = 1) -> Part:
        nodes = list(chain.from_iterable(vars(roster).values()))
        times = more * _times_for(len(nodes))
        work = short_hash(name, str(times), str(len(nodes)), *sorted(templates_of(nodes)))
        return self.screen.allowance.attempt(work, partial(examine, roster), times)

    def _overrun(self, examine: _Examine, name: str, nodes: list[Node]) -> str | None:
        copies = sorted((node.placed(node.placement) for node in nodes), key=lambda node: node.id)
        roster = Roster()
        for node in copies:
            (roster.launch_templates if node.is_launch_template else roster.ready).append(node)
        try:
            self._attempt(examine, name, roster, times_for(max(map(_text_bytes, nodes))))
        except OverBudget as used:
            return str(used)
        return None

    def _blame(self, culprit: Culprit) -> None:
        node, why = culprit.node, f"comparing it took more than {culprit.used}"
        if culprit.section:
            self.screen.set_aside(node.templates[culprit.section], why)
        else:
            self._slow_nodes[node.id] = _what_it_runs(node), OVER_BUDGET + why

    def _less_the_known(self, roster: Roster) -> Roster:
        return roster.with_each(self.as_known) if self._slow_nodes or self.screen.reasons else roster


def _times_for(nodes: int) -> int:
    return _LEAST_TIMES + nodes // _NODES_FOR_ONE_MORE


def _what_it_runs(node: Node) -> object:
    return node.boot_id, node.templates


def _without_any_section(node: Node, reason: str) -> Node:
    return without_sections(node, dict.fromkeys(node.templates, reason))


def _text_bytes(node: Node) -> int:
    return sum(each.size for each in node.templates.values())
