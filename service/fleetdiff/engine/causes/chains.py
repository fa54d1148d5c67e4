"""One cause, with the differences that follow from it on the same nodes."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from fleetdiff.engine.causes.mechanisms import mechanism
from fleetdiff.engine.difference import Difference
from fleetdiff.engine.nearness import cause_rank
from fleetdiff.engine.population import NOBODY, Nodes
from fleetdiff.sections import image
from fleetdiff.sections.packages import is_package
from fleetdiff.sections.registry import home

_MOST_COMPARED = 25  # causes on one set of nodes, and effects of one cause, that a further difference is tried against
_MOST_TRACED = 100  # further differences beside so many causes; the rest are only counted with them


@dataclass(eq=False)
class Effect:
    difference: Difference
    source: Difference | None  # None where it is only on the same nodes
    because: str = ""


@dataclass(eq=False)
class Cause:
    lead: Difference
    effects: list[Effect] = field(default_factory=list)

    @property
    def name(self) -> str:
        return home(self.lead.key).cause_name(self.lead.key)

    def differences(self) -> list[Difference]:
        return [self.lead, *(effect.difference for effect in self.effects)]

    def reversed(self) -> "Cause":
        effects = [Effect(each.difference.reversed(), each.source, each.because) for each in self.effects]
        return Cause(self.lead.reversed(), effects)

    def only_on(self, nodes: Nodes) -> "Cause":
        return Cause(self.lead.only_on(nodes), self.effects)


def causes_of(differences: Iterable[Difference]) -> list[Cause]:
    """Weak differences that no cause takes up are left out."""
    pools: dict[str, list[Difference]] = {}
    for difference in sorted(differences, key=_order):
        pools.setdefault(difference.pool, []).append(difference)
    return [cause for pool in sorted(pools) for cause in _Pool().causes(pools[pool])]


def _order(difference: Difference) -> tuple[int, int, int, bool, str, int]:
    key = difference.key
    is_library = is_package(key) and key.entry.startswith("lib")
    return difference.weight, cause_rank(key), difference.nearness, is_library, key.text, min(difference.odd)


def _whole(difference: Difference) -> Difference:
    """Between two sides, some who have a value are not told of. They still show what does not follow from it."""
    odd, usual = difference.odd_side, difference.usual_side
    if odd.left_out or usual.left_out:
        return replace(difference, odd_side=odd.whole(), usual_side=usual.whole())
    return difference


def _as_effect(difference: Difference, cause: Cause) -> Effect | None:
    for source in (cause.lead, *(effect.difference for effect in cause.effects[:_MOST_COMPARED])):
        if not source.weak and (because := mechanism(source.contrast, difference.contrast)):
            return Effect(difference, source, because)
    return None


class _Pool:
    def __init__(self) -> None:
        self._causes: list[Cause] = []
        self._by_node: dict[int, list[Cause]] = {}
        self._images: list[Cause] = []

    def causes(self, differences: list[Difference]) -> list[Cause]:
        for difference in differences:
            neighbours = self._on_the_same_nodes(difference)
            if len(neighbours) >= _MOST_COMPARED and len(neighbours[0].effects) >= _MOST_TRACED:
                neighbours[0].effects += [] if difference.weak else [Effect(difference, None)]
                continue
            if self._adopted(difference, neighbours) or self._comes_with_an_image(difference) or difference.weak:
                continue
            # On one kind of hardware, the nodes that are few in the whole pool may be the many.
            if self._adopted(opposite := difference.reversed(), self._on_the_same_nodes(opposite)):
                continue
            if len(neighbours) >= _MOST_COMPARED:
                neighbours[0].effects.append(Effect(difference, None))
                continue
            cause = Cause(difference)
            self._causes.append(cause)
            for index in difference.odd:
                self._by_node.setdefault(index, []).append(cause)
            if difference.key.text in image.IDENTIFYING:
                self._images.append(cause)
        return self._causes

    def _on_the_same_nodes(self, difference: Difference) -> list[Cause]:
        some = sorted(difference.odd)[:: max(1, len(difference.odd) // 16)]
        candidates = dict.fromkeys(cause for index in some for cause in self._by_node.get(index, ()))
        return [
            cause for cause in candidates if _whole(cause.lead).is_where(_whole(difference).odd, difference.compared)
        ]

    def _adopted(self, difference: Difference, neighbours: list[Cause]) -> bool:
        links = ((cause, effect) for cause in neighbours if (effect := _as_effect(difference, cause)))
        if (link := next(links, None)) is None:
            return False
        first, effect = link
        first.effects.append(effect)
        # A new file seems a cause of its own, until what it says turns out to follow from an earlier one.
        for cause in neighbours[neighbours.index(first) + 1 :]:
            is_its_entry = cause.lead.key.text == difference.key.presence
            if is_its_entry and not difference.weak and _as_effect(difference, cause):
                first.effects += [Effect(cause.lead, effect.source, effect.because), *cause.effects]
                self._causes.remove(cause)
                for index in cause.lead.odd:
                    self._by_node[index].remove(cause)
        return True

    def _comes_with_an_image(self, difference: Difference) -> bool:
        """With three images, two may share a package: the odd nodes are then those of one or more whole images."""
        if not self._images or not (because := mechanism(self._images[0].lead.contrast, difference.contrast)):
            return False
        leads, holders = {cause: _whole(cause.lead) for cause in self._images}, _whole(difference)
        images = dict.fromkeys(side for lead in leads.values() for side in (lead.odd, lead.usual))
        whole = [side for side in images if 2 * len(side & holders.odd) > len(side & difference.compared)]
        compared = NOBODY.union(*(cause.lead.compared for cause in self._images))  # on each architecture
        if not holders.is_where(NOBODY.union(*whole), compared):
            return False
        for cause, lead in leads.items():
            if lead.odd in whole and lead.usual not in whole:
                cause.effects.append(Effect(difference, cause.lead, because))
            elif lead.usual in whole and not lead.odd.isdisjoint(difference.usual):
                cause.effects.append(Effect(difference.reversed(), cause.lead, because))
        return True
