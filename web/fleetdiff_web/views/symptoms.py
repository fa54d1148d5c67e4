"""What templates do not tell of a node: which of its measures are symptoms, and which of its units loop."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from fleetdiff.config.model import Config
from fleetdiff.engine.causes.folding import find_hazards
from fleetdiff.engine.comparison import Comparison, loops_in
from fleetdiff.engine.draft import Draft
from fleetdiff.engine.evaluation import survey_of
from fleetdiff.engine.grouping import place
from fleetdiff.engine.population import Population
from fleetdiff.engine.present import Present
from fleetdiff.facts.measures import with_declared_measures
from fleetdiff.model.node import Node
from fleetdiff.sections.units import CRASH_LOOPING
from fleetdiff_web.views.memo import remembered

Ids = frozenset[str]


@dataclass(frozen=True)
class Symptoms:
    """By key, the ids of the nodes that have the hazard."""

    measures: Mapping[str, Ids] = field(default_factory=dict)
    loops: Mapping[str, Ids] = field(default_factory=dict)

    @classmethod
    def of(cls, hazards: Sequence[Draft], population: Population) -> "Symptoms":
        # A hazard repeats the facts of those folded under it, which come later and know their own nodes.
        measures = {
            fact.key: frozenset(population.ids(draft.nodes))
            for hazard in hazards
            for draft in hazard.with_folded()
            for fact in draft.facts
            if fact.key in population.measures
        }
        return cls(measures, {key: frozenset(population.ids(nodes)) for key, nodes in loops_in(hazards).items()})

    def __or__(self, other: "Symptoms") -> "Symptoms":
        return Symptoms(_united(self.measures, other.measures), _united(self.loops, other.loops))

    def keys_on(self, *nodes: Node) -> list[str]:
        """Those that show a hazard on any of the nodes, loops first."""
        ids = {node.id for node in nodes}
        return [key for key, having in (*self.loops.items(), *self.measures.items()) if ids & having]

    def told(self, node: Node, key: str, value: str | None) -> str | None:
        return CRASH_LOOPING if value and node.id in self.loops.get(key, ()) else value


def _united(one: Mapping[str, Ids], other: Mapping[str, Ids]) -> dict[str, Ids]:
    return {key: one.get(key, frozenset()) | other.get(key, frozenset()) for key in {*one, *other}}


@remembered
def symptoms_in(comparison: Comparison) -> Symptoms:
    examined = comparison.examined
    return Symptoms.of(examined.hazards, examined.population) if examined else Symptoms()


def symptoms_on(nodes: Iterable[Node], config: Config, comparisons: Iterable[Comparison] = ()) -> Symptoms:
    """They are also judged by themselves, since a node that is silent or came as a file is in no comparison."""
    placed = [node.placed(place(node.labels, config)) for node in with_declared_measures(nodes, config.measures)]
    survey, _ = survey_of(placed, config, Present(max(node.seen_at for node in placed)), None)
    found = Symptoms.of([each for each in find_hazards(survey) if each.severity != "info"], survey.population)
    for comparison in comparisons:
        found |= symptoms_in(comparison)
    return found
