"""Each fact that is not the same everywhere is either set aside, with a reason, or becomes differences."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache, partial

from fleetdiff.engine.difference import Difference, Side
from fleetdiff.engine.expected import secrets
from fleetdiff.engine.expected.addresses import has_only_private_addresses
from fleetdiff.engine.expected.all_pools import AllPools
from fleetdiff.engine.expected.case import (
    OWN,
    Case,
    Classes,
    Ruling,
    commonest,
    distinct,
    group_of,
    sizes,
    sizes_within,
)
from fleetdiff.engine.expected.hardware import strata
from fleetdiff.engine.expected.likeness import alike_in_pairs
from fleetdiff.engine.expected.meaning import regional_images, same_meaning, times
from fleetdiff.engine.expected.numbers import declared, memory_sized, scatter
from fleetdiff.engine.expected.own_entries import OwnEntries, own_entries
from fleetdiff.engine.expected.ownership import chosen_by_the_platform, each_groups_own, each_nodes_own
from fleetdiff.engine.expected.placeholders import placeholders
from fleetdiff.engine.expected.precedents import Judged, Precedents
from fleetdiff.engine.expected.shortcuts import Excuses, Pool
from fleetdiff.engine.expected.unknowns import could_not_read, those_who_say
from fleetdiff.engine.hazards.survey import Survey
from fleetdiff.engine.nearness import nearness
from fleetdiff.engine.population import NOBODY, Batch, Nodes
from fleetdiff.engine.table import Column, SectionTable
from fleetdiff.facts.extract import WATCHED
from fleetdiff.model.keys import PRESENT
from fleetdiff.model.marks import OPEN
from fleetdiff.sections import image
from fleetdiff.sections.base import Layout, Weight
from fleetdiff.sections.registry import home, parse_key

Values = Callable[[str], set[str | None]]

_BY_THE_KEY_ALONE = (declared, chosen_by_the_platform)
_THERE_OR_NOT = frozenset((None, PRESENT, "loaded"))  # values of which no other rule makes anything
_RULES = (
    *_BY_THE_KEY_ALONE,
    alike_in_pairs,
    placeholders,
    same_meaning,
    times,
    memory_sized,
    regional_images,
    each_nodes_own,
    each_groups_own,
)
_HARDWARE = (image.INSTANCE_TYPE, image.ARCHITECTURE)
_NODES_TO_SHOW_CHURN = 8
_NEARLY_ALL = 0.9
_SOME = 0.25


class Judge:
    """`failing` and `sick` say which side is the odd one where the numbers do not."""

    def __init__(self, survey: Survey, failing: Nodes, sick: Nodes, precedents: Precedents | None = None) -> None:
        self._precedents = precedents
        self._population, self._tables, self._config = survey.population, survey.tables, survey.config
        self._failing, self._sick = failing, sick
        self.differences: list[Difference] = []
        self.set_aside: dict[str, str] = {}  # a reason code for each key
        for table in self._tables.values():
            known = precedents.judged(table.batches, self._population, failing, sick) if precedents else []
            if known:
                self.differences += known[0].differences_on(table.batches)
            else:
                before = len(self.differences)
                set_aside = self._section(table)
                known.append(Judged(table.batches, self.differences[before:], set_aside))
            self.set_aside |= known[0].set_aside

    def _section(self, table: SectionTable) -> dict[str, str]:
        """Records its differences, and gives what it sets aside."""
        set_aside: dict[str, str] = {}
        if table.readers.total() > 1:
            set_aside = dict.fromkeys(table.equal_keys_that_name_the_node(), "node_identity")
        if not table.changes:
            return set_aside
        churn = _churn(table)
        pools = {name: self._pool(name, batches) for name, batches in table.pools.items()}
        own = own_entries(table)
        values = cache(lambda key: set(table.column(key).values()))
        for text in table.differing_keys():
            spellings = table.spellings.get(text, [text])
            if watched := list(filter(self._config.watches, spellings)):
                if table is self._tables.get(WATCHED, table):
                    self.differences += (each for key in watched for each in self._as_it_is(key, table))
            elif self._config.ignores(text):
                set_aside[text] = "ignored"
            elif text in churn:
                set_aside[text] = "comes_and_goes"
            elif not (reasons := self._in_each_pool(text, table, pools, own, values)):
                set_aside[text] = _reason_for_spelling(text) if text in table.spellings else "pool"
            elif None not in reasons:
                set_aside[text] = next(filter(None, reasons))
        return set_aside

    def _pool(self, name: str, batches: list[Batch]) -> Pool:
        return Pool(batches, self._precedents.excuses(name, batches, self._population) if self._precedents else {})

    def _in_each_pool(
        self, text: str, table: SectionTable, pools: dict[str, Pool], own: OwnEntries, values: Values
    ) -> list[str | None]:
        """Records one fact's differences. For each pool in which it differs, gives the reason to set it aside."""
        case, first = Case(parse_key(text), self._population, self._config), len(self.differences)
        holders, rule = own.scattered.get(case.key.presence, {}), partial(_ruling, case, table=table)
        reasons: list[str | None] = []
        excuses: Excuses = {}
        all_pools = AllPools(case, table)
        for name in sorted(table.pools_with_changes(text)):
            pool, found = pools[name], list[Difference]()
            batches = holders.get(name, pool.batches)
            if name in holders:
                agree = distinct(column := table.column(text, batches)) == 1
                reason, found = ("node_identity", []) if agree else self._in_one_pool(case, name, column, table)
            elif text in pool.excused:
                reason = pool.excused[text]
            elif distinct(column := table.column(text, batches)) > 1:
                excuse = None if text in _HARDWARE else pool.excuse(column, rule, excuses)
                reason, found = (excuse, []) if excuse else self._in_one_pool(case, name, column, table)
                if not found:
                    pool.excused[text] = reason
            else:
                continue
            # What the other pools say is not kept with this one's excuses: they may change while it does not.
            if found and all_pools.goes_by_node:
                reason, found = self._in_one_pool(case, name, column, table, all_pools)
            elif not found and reason == "measure" and (stuck := all_pools.stuck(batches)):
                column = table.column(text, batches)
                found = [each for part in strata(case, stuck) for each in self._differences(case, name, column, part)]
            reasons.append(self._record(case, found, values) if found else reason)
        for difference in self.differences[first:] if case.key.presence in own.lone else ():
            difference.weight = max(difference.weight, Weight.MINOR)
        return reasons

    def across_pools(self, text: str, batches: Iterable[Batch], usual: Nodes = NOBODY) -> list[Difference]:
        """With no excuse by pool or hardware. The side that has most of `usual`, if it is given, is the usual one."""
        case = Case(parse_key(text), self._population, self._config)
        table = self._tables[case.key.section]
        column = table.column(text, batches)
        return self._differences(case, "", column, _ruling(case, column, table).classes, usual)

    def _as_it_is(self, text: str, table: SectionTable) -> list[Difference]:
        """A watched fact: only a node that could not read it is excused."""
        case, nodes = Case(parse_key(text), self._population, self._config), self._population.nodes
        readers = (batch for batch in table.batches if nodes[batch.nodes[0]].has_read(case.key.section))
        column = table.column(text, (batch for batch in readers if not could_not_read(case.key, batch)))
        return self._differences(case, "", column, column)

    def _in_one_pool(
        self, case: Case, pool: str, column: Column, table: SectionTable, all_pools: AllPools | None = None
    ) -> tuple[str, list[Difference]]:
        """The reason to set the fact aside if there are no differences, and those that there are."""
        if case.key.text in _HARDWARE:
            return "hardware", []
        reason, classes = _ruling(case, column, table)
        if distinct(classes) <= 1:
            return reason, []
        reason, found = "hardware", []
        for part in strata(case, classes):
            if distinct(part) > 1 and (ruling := scatter(case, part)):
                reason, part = ruling
            if all_pools and (ruling := all_pools.excuse(part)):
                reason, part = ruling
            found += self._differences(case, pool, column, part)
        return reason, found

    def _record(self, case: Case, found: list[Difference], values: Values) -> str | None:
        """Gives the reason to set the fact aside, unless one of the differences is real."""
        for each in found:
            each.weight = home(case.key).weight(each.contrast, self._layout(each, values))
        self.differences += found
        if all(difference.weak for difference in found):
            return "no_effect" if case.key.is_user_data else "comes_and_goes"
        return None

    def _differences(
        self, case: Case, pool: str, column: Column, classes: Classes, favoured: Nodes = NOBODY
    ) -> list[Difference]:
        if distinct(classes) <= 1:
            return []
        members: dict[str | None, list[Batch]] = {}
        for batch, value in classes.items():
            members.setdefault(value, []).append(batch)
        sides = {
            value: Side(self._population.union(batches), value, min(batches, key=lambda batch: batch.nodes[0]))
            for value, batches in members.items()
        }
        if favoured:
            usual = sides.pop(max(sides, key=lambda value: len(sides[value].nodes & favoured)))
        else:
            candidates = {value: side.nodes for value, side in sides.items()}
            if None in sides and home(case.key).is_due(case.key, 1 - len(sides[None].nodes) / sizes(classes).total()):
                del candidates[None]
            usual = sides.pop(self._usual(classes, candidates))
        compared, values = self._population.union(classes), {batch: column[batch] for batch in classes}
        near = nearness(case.key, self._config)
        return [
            Difference(case.key, pool, values, odd, like_with_like(odd, usual, members[usual.alike]), compared, near)
            for odd in sorted(sides.values(), key=lambda side: side.example.nodes[0])
        ]

    def _layout(self, difference: Difference, values: Values) -> Layout:
        odd, usual = len(difference.odd), len(difference.usual)
        odds, usuals = map(self._population.by_group, (difference.odd, difference.usual))
        shares = [odds[group] / (odds[group] + usuals[group]) for group in odds | usuals]
        one_sided = all(share >= _NEARLY_ALL or share <= 1 - _NEARLY_ALL for share in shares)
        odd_kinds, usual_kinds = map(self._population.hardware_of, (difference.odd, difference.usual))
        return Layout(
            clean=odd > 1 and one_sided and max(shares) >= _NEARLY_ALL,
            few=odd <= max(1, usual / 10) and usual > 2,
            nodes=odd + usual,
            rarer=min(odd, usual),
            on_like_machines=not odd_kinds.isdisjoint(usual_kinds),
            values=values,
        )

    def _usual(self, classes: Classes, sides: dict[str | None, Nodes]) -> str | None:
        """The side to compare with. Nothing here may depend on what a zone is called."""
        groups_led = Counter(
            commonest(counts) for counts in sizes_within(classes, group_of).values() if not _tied(counts)
        )
        counts = sizes(classes)

        def standing(value: str | None) -> tuple[int, ...]:
            nodes, leads = sides[value], groups_led[value]
            failing = len(nodes & self._failing) / len(nodes) if leads else 1.0
            healthy = leads > 0 and 2 * len(nodes & self._sick) < len(nodes)
            own = leads > 0 and (value or "").startswith(OWN)
            rightly_named = leads > 0 and OPEN in (value or "")
            boots = failing < _NEARLY_ALL
            private = has_only_private_addresses(value or "")
            return own, boots, leads, rightly_named, failing < _SOME, healthy, counts[value], private, -min(nodes)

        return max(sides, key=standing)


def _ruling(case: Case, column: Column, table: SectionTable) -> Ruling:
    """The batches in classes by all that may rightly differ, and the last reason that united some."""
    ruling = those_who_say(case.key, column, table)
    if distinct(ruling.classes) <= 1 or not secrets.are_mixed(ruling.classes):
        return _excused(case, ruling)
    # The few nodes of one key could not show this, and it looks the same under any keys.
    if (own := each_nodes_own(case, ruling.classes)) and distinct(own.classes) == 1:
        return own
    return secrets.key_by_key(ruling.classes, partial(_excused, case))


def _excused(case: Case, ruling: Ruling) -> Ruling:
    if distinct(ruling.classes) > 1:
        for rule in _BY_THE_KEY_ALONE if _THERE_OR_NOT.issuperset(ruling.classes.values()) else _RULES:
            if (later := rule(case, ruling.classes)) and distinct((ruling := later).classes) <= 1:
                break
    return ruling


def like_with_like(odd: Side, usual: Side, batches: list[Batch]) -> Side:
    """Titles quote the examples, and a value may name its architecture."""
    architecture = odd.example.cohort.names.architecture
    if usual.example.cohort.names.architecture == architecture:
        return usual
    alike = (batch for batch in batches if batch.cohort.names.architecture == architecture)
    return usual._replace(example=min(alike, key=lambda batch: batch.nodes[0], default=usual.example))


def _tied(counts: Counter[str | None]) -> bool:
    top = counts.most_common(2)
    return len(top) == 2 and top[0][1] == top[1][1]


def _reason_for_spelling(key: str) -> str:
    if "⟦zone⟧" in key or "⟦region⟧" in key or "⟦account⟧" in key:
        return "zone_name"
    return "cluster_name" if "⟦cluster⟧" in key or "⟦pool⟧" in key else "own_value"


def _churn(table: SectionTable) -> set[str]:
    """Where most nodes have entries that no other node has, such entries are the section's habit."""
    by_family: dict[str, set[Batch]] = {}
    for key, changes in table.changes.items():
        holders = table.holders(key) if len(changes) == 1 and key not in table.base else []
        if len(holders) == 1 == len(holders[0].nodes):
            by_family.setdefault(_family(key), set()).add(holders[0])
    nodes = table.readers.total()
    enough = max(nodes / 4, min(nodes - 1, _NODES_TO_SHOW_CHURN), 3)
    habits = {family for family, batches in by_family.items() if len(batches) >= enough}
    rare = (key for key in table.changes if _family(key) in habits) if habits else ()
    return {key for key in rare if sum(len(batch.nodes) for batch in table.holders(key)) <= max(1, nodes / 10)}


def _family(text: str) -> str:
    key = parse_key(text)
    return home(key).family(key)
