"""What a run of evaluations with one config may share. From one half hour to the next, most nodes do not change."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace

from fleetdiff.engine.difference import Difference
from fleetdiff.engine.population import Batch, Population


@dataclass
class Judged:
    """What came of one section."""

    batches: Sequence[Batch]
    differences: list[Difference]
    set_aside: dict[str, str]

    def differences_on(self, batches: Sequence[Batch]) -> list[Difference]:
        """`batches` are a later evaluation's, and equal to these one by one."""
        later = dict(zip(self.batches, batches, strict=True))
        return [
            replace(
                each,
                column={later[batch]: value for batch, value in each.column.items()},
                odd_side=each.odd_side._replace(example=later[each.odd_side.example]),
                usual_side=each.usual_side._replace(example=later[each.usual_side.example]),
            )
            for each in self.differences
        ]


@dataclass
class Precedents:
    _excuses: dict[tuple[str, ...], tuple[object, dict[str, str]]] = field(default_factory=dict)
    _judged: dict[tuple[str, ...], tuple[object, list[Judged]]] = field(default_factory=dict)

    def excuses(self, pool: str, batches: Sequence[Batch], population: Population) -> dict[str, str]:
        """The reasons that were found for these very nodes and templates last time. The caller adds to them."""
        where, now = (*_place(batches, population), pool), _content(batches, population)
        if where not in self._excuses or self._excuses[where][0] != now:
            self._excuses[where] = now, {}
        return self._excuses[where][1]

    def judged(self, batches: Sequence[Batch], population: Population, *more: object) -> list[Judged]:
        """What came of a whole section, if nothing that decided it has changed. Else empty, for the caller to fill."""
        where = _place(batches, population)
        now = _content(batches, population), [batch.nodes for batch in batches], more
        if where not in self._judged or self._judged[where][0] != now:
            self._judged[where] = now, []
        return self._judged[where][1]

    def keep_only(self, environments: Container[str]) -> None:
        self._excuses = {where: kept for where, kept in self._excuses.items() if where[0] in environments}
        self._judged = {where: kept for where, kept in self._judged.items() if where[0] in environments}


def _place(batches: Sequence[Batch], population: Population) -> tuple[str, ...]:
    first = population.nodes[batches[0].nodes[0]]
    return first.placement.environment, first.subject, batches[0].template.section


def _content(batches: Sequence[Batch], population: Population) -> object:
    """In a few flat lists, since every node may be a batch."""
    named = population.own_names.__getitem__
    return (
        [each.template.digest for each in batches],
        [each.cohort.traits for each in batches],
        [len(each.nodes) for each in batches],
        [named(index) for each in batches for index in each.nodes],
    )
