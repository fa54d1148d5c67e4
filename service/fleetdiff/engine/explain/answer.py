"""A selection in, its explanations out."""

from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from itertools import chain
from typing import Any

from fleetdiff.config.model import Config
from fleetdiff.engine.explain.bits import Bits, bits_of, indexes_of
from fleetdiff.engine.explain.columns import Columns
from fleetdiff.engine.explain.conditions import Conditions, Test
from fleetdiff.engine.explain.fleeting import fleeting_of
from fleetdiff.engine.explain.leading import Leading
from fleetdiff.engine.explain.lots import Ground
from fleetdiff.engine.explain.reported import Findings, Reported
from fleetdiff.engine.explain.search import Found, Search
from fleetdiff.engine.explain.selection import Selection
from fleetdiff.engine.explain.untested import Untested, untested
from fleetdiff.engine.explain.wording import document, remark, title
from fleetdiff.engine.moving import Residues
from fleetdiff.engine.population import Population
from fleetdiff.facts.extract import template_facts
from fleetdiff.model.explanation import Explained, Explanation, Nature
from fleetdiff.model.fit import Fit
from fleetdiff.model.history import Appearance
from fleetdiff.model.keys import section_of
from fleetdiff.model.words import listed

# When an environment first had a key with one of these values. None is absent.
Origins = Callable[[str, str, Collection[str | None]], Appearance | None]

_NATURES: tuple[Nature, ...] = ("setting", "measure", "age", "place")
_MOST_EQUIVALENT, _MOST_ALSO = 100, 2
_LEAST_CHANCE = 1e-300
_MOST_OF_THEM = 0.8
_NEARLY_AS_WELL = 3.0  # in surprise


def explain(
    selection: Selection,
    config: Config,
    findings: Findings,
    *,
    residues: Residues | None = None,
    origins: Origins | None = None,
) -> Explained:
    """`residues` fetches those that were not loaded."""
    return _Inquiry(selection, config, findings, residues, origins).answer()


class _Inquiry:
    def __init__(
        self,
        selection: Selection,
        config: Config,
        findings: Findings,
        residues: Residues | None,
        origins: Origins | None,
    ) -> None:
        self._selection, self._nodes, self._origins = selection, selection.nodes, origins
        self._notes = list(selection.notes)
        population = Population(self._nodes)
        self._columns = Columns(population)
        members: dict[str, list[int]] = {}
        for index, node in enumerate(self._nodes):
            members.setdefault(node.placement.environment, []).append(index)
        self._environments = {name: self._bits(indexes) for name, indexes in sorted(members.items())}
        self._sick = self._bits([index for index, node in enumerate(self._nodes) if node.id in selection.sick])
        self._ground = Ground(self._sick, self._environments.values())
        fleeting = fleeting_of(self._nodes, self._ground, residues, lambda key: not selection.leaves_out(key))
        self._columns.add_fleeting(fleeting.values, fleeting.read_on)
        if self._ground.nodes and not fleeting.read_on:
            self._notes.append("Pods other than DaemonSets', and gauges such as open files, were not searched.")
        self._searched = [column for column in self._columns if not selection.leaves_out(column.key)]
        self._conditions = Conditions(self._searched, len(self._nodes), fleeting.passed_over)
        self._search = Search(self._conditions)
        self._reported = Reported(findings, self._nodes, self._environments)
        self._leading = Leading(population, self._conditions, config, self._reported)

    def answer(self) -> Explained:
        explanations, left = [], self._sick
        for found in self._search.explain(self._ground):
            explanations.append(self._explanation(found, left))
            left &= ~found.holders
        limit = Untested() if explanations else untested(self._selection, self._ground)
        return Explained(
            as_of=self._selection.now,
            environments=list(self._environments),
            selected=self._sick.bit_count(),
            others=len(self._nodes) - self._sick.bit_count(),
            unknown_nodes=self._selection.unknown,
            ambiguous_nodes=self._selection.ambiguous,
            explanations=explanations,
            unexplained=self._ids(left),
            keys_searched=len(self._searched) + self._columns.keys_alike,
            conditions_tried=self._conditions.count,
            notes=[*self._notes, *self._limits()],
            untested=limit.why,
            next_step=limit.next_step,
        )

    def _bits(self, indexes: Sequence[int]) -> Bits:
        return bits_of(indexes, len(self._nodes))

    def _ids(self, nodes: Bits) -> list[str]:
        return [self._nodes[index].id for index in indexes_of(nodes)]

    def _alike(self, found: Found) -> list[list[Test]]:
        """For each part, the conditions that could stand in its place."""
        if len(found.parts) == 1:
            return [self._leading.alike(found.parts[0], found.known)]
        one, other = found.parts
        if one.scale and other.scale and one.scale.column is other.scale.column:
            low, high = sorted((one.tests[0], other.tests[0]), key=lambda test: test.form)
            return [[Test(low.column, "between", (*low.values, *high.values))]]
        both = [self._leading.alike(part, found.known) for part in found.parts]
        for tests, part, beside in zip(both, (one, other), (other, one), strict=True):
            tests += self._leading.alike(part, beside.holders & found.known)
        return sorted(both, key=lambda tests: (_NATURES.index(tests[0].column.nature), tests[0].column.key))

    def _fit(self, found: Found, tests: Sequence[Test]) -> dict[str, Any]:
        selected, others = (
            ((found.holders & side).bit_count(), (found.known & side).bit_count()) for side in (self._sick, ~self._sick)
        )
        return {
            "title": title(tests, selected, others, lambda key: self._reported.loops(key, found.holders)),
            "conditions": list(map(document, tests)),
            "selected": selected[0],
            "others": others[0],
            "selected_of": selected[1],
            "others_of": others[1],
            "chance": float(f"{max(self._search.chance(found), _LEAST_CHANCE):.2g}"),
        }

    def _explanation(self, found: Found, unexplained: Bits) -> Explanation:
        alike = self._alike(found)
        tests = [each[0] for each in alike]
        keys = list(dict.fromkeys(test.column.key for test in chain(tests, *alike)))
        equivalent = keys[len({test.column.key for test in tests}) :]
        launches = (self._nodes[index].launched_at for index in indexes_of(found.holders))
        nature = min((test.column.nature for test in tests), key=_NATURES.index)
        return Explanation(
            **self._fit(found, tests),
            nature=nature,
            remark=remark(tests, self._leading.finding_on(found.holders) if nature == "place" else None),
            equivalent=equivalent[:_MOST_EQUIVALENT],
            equivalent_count=len(equivalent),
            also=self._also(found, tests, set(keys)),
            newly_explained=(found.holders & unexplained).bit_count(),
            not_yet_sick=self._ids(found.holders & ~self._sick),
            first_seen=list(filter(None, (self._first_seen(test, found.holders) for test in tests))),
            oldest_launched_at=min(filter(None, launches), default=None),
            findings=self._reported.mentions(found.holders, {test.column.key for test in tests}, set(equivalent)),
        )

    def _also(self, found: Found, tests: Sequence[Test], told: set[str]) -> list[Fit]:
        """What fits about as well; and behind a measure, an age or a place, the best setting."""
        explained, fits = found.holders & found.ground.listed, list[Fit]()
        wants_a_cause = all(test.column.nature != "setting" for test in tests)
        pairs = self._search.pairs(found.ground) if wants_a_cause else []
        for other in sorted([*self._search.singles(found.ground), *pairs], key=lambda each: -each.merit):
            covers = (other.holders & explained).bit_count() >= _MOST_OF_THEM * explained.bit_count()
            is_a_part = any(one.holders == part.holders for one in other.parts for part in found.parts)
            is_close = other.surprise >= found.surprise - _NEARLY_AS_WELL
            if covers and not is_a_part and (is_close or wants_a_cause) and self._search.holds(other):
                leads = [alike[0] for alike in self._alike(other)]
                keys = {lead.column.key for lead in leads}
                if told.isdisjoint(keys) and (is_close or any(lead.column.nature == "setting" for lead in leads)):
                    told |= keys
                    fits.append(Fit(**self._fit(other, leads)))
            if len(fits) == _MOST_ALSO:
                break
        return fits

    def _first_seen(self, test: Test, holders: Bits) -> Appearance | None:
        key = test.column.key
        if self._origins is None or test.column.nature != "setting" or test.column.is_fleeting:
            return None
        templates = {self._nodes[index].templates[section_of(key)] for index in indexes_of(holders)}
        values = {template_facts(template).get(key) for template in templates}
        values -= set() if test.form == "absent" else {None}
        found = (self._origins(name, key, values) for name, nodes in self._environments.items() if nodes & holders)
        return min(filter(None, found), key=_time_of, default=None)

    def _limits(self) -> list[str]:
        notes = []
        if whole := [name for name, nodes in self._environments.items() if not nodes & ~self._sick]:
            notes.append(f"Every node of {listed(whole)} is selected, which leaves none there to compare them with.")
        unread = {section for node in self._nodes if node.id in self._selection.sick for section in node.unread}
        if unread:
            notes.append(f"Not read on some of the selected nodes: {listed(sorted(unread), 6)}.")
        return notes


def _time_of(appearance: Appearance) -> datetime:
    return appearance.at
