"""One environment after it has been examined: its nodes, and a table of every fact by group."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Literal, get_args

from fleetdiff.config.model import Config
from fleetdiff.engine.causes.stories import Story
from fleetdiff.engine.draft import Draft
from fleetdiff.engine.hazards import crash_loop
from fleetdiff.engine.nearness import nearness
from fleetdiff.engine.population import Nodes, Population
from fleetdiff.engine.sample import Sample
from fleetdiff.engine.table import SectionTable
from fleetdiff.facts.lookup import has_read, marked_value
from fleetdiff.facts.measures import reading
from fleetdiff.model.finding import commonest_first
from fleetdiff.model.keys import section_of
from fleetdiff.model.listings import ComparedCell, ComparedFact, Status
from fleetdiff.model.node import Node
from fleetdiff.model.report import EXPLANATIONS
from fleetdiff.sections.registry import parse_key
from fleetdiff.sections.units import CRASH_LOOPING, loop_keys

Show = Literal["differences", "set_aside", "all"]
_STATUSES: dict[Show, list[Status]] = {
    "differences": ["differs"],
    "set_aside": ["set_aside"],
    "all": list(get_args(Status)),
}


@dataclass
class Examined:
    """A population's facts, and what was made of each."""

    population: Population
    tables: dict[str, SectionTable]
    sample: Sample
    config: Config
    set_aside: dict[str, str]
    stories: list[Story]
    hazards: list[Draft]  # the alarming ones
    finding_of: dict[str, str] = field(default_factory=dict)  # by key, the most important finding's first

    def rows(self, status: Status) -> list[ComparedFact]:
        if status == "differs":
            return [row for key in self.finding_of if (row := self._row(key, status))]
        if status == "set_aside":
            keys = sorted(
                self.set_aside,
                key=lambda key: (self._table_of(key) is None, nearness(parse_key(key), self.config), key),
            )
        else:
            sampled = {key for facts in self.sample.facts.values() for key in facts}
            listed = sampled.union(self.population.measures, *(table.equal_keys() for table in self.tables.values()))
            keys = sorted(listed - self.set_aside.keys() - self.finding_of.keys())
        return [row for key in keys if (row := self._row(key, status))]

    def varies(self, key: str) -> bool:
        in_templates = any(key in table.changes or key in table.spellings for table in self.tables.values())
        return in_templates or key in self.population.measures or key in self.set_aside or key in self.loops

    @cached_property
    def loops(self) -> dict[str, Nodes]:
        return loops_in(self.hazards)

    def _table_of(self, key: str) -> SectionTable | None:
        for table in self.tables.values():
            if key in table.changes or key in table.spellings or key in table.base:
                return table
        return None

    def _row(self, key: str, status: Status) -> ComparedFact | None:
        population, table = self.population, self._table_of(key)
        counts: dict[str, dict[str | None, int]] = {group: defaultdict(int) for group in population.group_sizes}
        # A template may hold a resting value where residues hold the real ones.
        sampled = (table is None or (key in table.base and key not in table.changes)) and any(
            key in facts for facts in self.sample.facts.values()
        )
        if key in population.measures:
            sampled = False
            for group, node in zip(population.group_of, population.nodes, strict=True):
                if (number := reading(node, key)) is not None or has_read(node, key):
                    counts[group][None if number is None else f"{number:.10g}"] += 1
        elif key in self.loops and table is not None:
            sampled = False
            for index in population.readers(section_of(key)):
                value = CRASH_LOOPING if index in self.loops[key] else marked_value(population.nodes[index], key)
                counts[population.group_of[index]][value] += 1
        elif sampled:
            for index, facts in self.sample.facts.items():
                counts[population.group_of[index]][facts.get(key, table.base[key] if table else None)] += 1
        elif table is not None and key not in table.changes and key not in table.spellings:
            for group, readers in table.readers.items():
                counts[group][table.base[key]] = readers
        elif table is not None:
            for batch, value in table.column(key).items():
                counts[batch.cohort.group][value] += len(batch.nodes)
        else:
            return None
        cells = {
            group: _cell(tuple(each.items()), 0 if sampled else population.group_sizes[group] - sum(each.values()))
            for group, each in counts.items()
        }
        reason = self.set_aside.get(key) if status == "set_aside" else None
        return ComparedFact(
            key=key,
            section=section_of(key),
            status=status,
            reason=reason,
            explanation=EXPLANATIONS.get(reason or "", ""),
            finding_id=self.finding_of.get(key),
            cells=cells,
            sampled=sampled,
        )


@dataclass
class Comparison:
    groups: dict[str, list[Node]]  # the nodes that report, those still booting too
    stale: list[Node]
    launch_templates: list[Node]
    set_aside: Counter[str]  # keys, by reason code
    examined: Examined | None  # the nodes; or the launch templates, where no node reports
    all_examined: list[Examined] = field(default_factory=list)
    _rows: dict[Status, list[ComparedFact]] = field(default_factory=dict, repr=False)

    def rows(self, show: Show = "differences") -> list[ComparedFact]:
        """Real differences first, in the order of their findings."""
        for status in _STATUSES[show]:
            if status not in self._rows:
                self._rows[status] = self.examined.rows(status) if self.examined else []
        return [row for status in _STATUSES[show] for row in self._rows[status]]


def loops_in(hazards: Iterable[Draft]) -> dict[str, Nodes]:
    """The keys of each crash-looping unit's state, with the nodes on which it loops."""
    drafts = (each for hazard in hazards for each in hazard.with_folded() if each.hazard is crash_loop.HAZARD)
    return {key: draft.nodes for draft in drafts if draft.unit for key in loop_keys(draft.unit)}


@lru_cache(maxsize=1024)
def _cell(counts: tuple[tuple[str | None, int], ...], unknown: int) -> ComparedCell:
    """Most cells of a large table are equal, so they are made once and shared."""
    return ComparedCell.of(*commonest_first(dict(counts)), unknown=unknown)
