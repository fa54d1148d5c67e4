"""Which facts differ between two sets of nodes. Pure; it costs what the distinct templates cost."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from fleetdiff.config.model import Config
from fleetdiff.engine.expected import secrets
from fleetdiff.engine.grouping import place
from fleetdiff.facts.extract import template_facts
from fleetdiff.model.finding import ValueCount, commonest_first
from fleetdiff.model.history import FactChange
from fleetdiff.model.marks import expand
from fleetdiff.model.node import Node, Template
from fleetdiff.service.history.routine import Values, only_rehashed, why_routine

MOST_VALUES = 5

Excuse = Callable[[str, Sequence[str]], str | None]  # A reason code, for a key and the groups in which it changed.


@dataclass
class _Tally:
    before: Values = field(default_factory=Counter)
    after: Values = field(default_factory=Counter)
    groups: list[str] = field(default_factory=list)
    in_place: int = 0


def changed_facts(
    groups: Mapping[str, tuple[list[Node], list[Node]]], config: Config, excuse: Excuse | None = None
) -> list[FactChange]:
    """`groups` holds each group's nodes before and after. Changes in place come first."""
    tallies: dict[str, _Tally] = defaultdict(_Tally)
    under_one_key: set[str] = set()
    for group, (before, after) in sorted(groups.items()):
        for section in {section for node in (*before, *after) for section in node.templates} | {"labels"}:
            found = list(_section_changes(_read(before, section), _read(after, section)))
            if found and len({node.redaction for node in (*before, *after)}) > 1:
                under_one_key.update(_changed_under_one_key(before, after, section))
            else:
                under_one_key.update(key for key, *_ in found)
            for key, old, new, in_place in found:
                tally = tallies[key]
                tally.before += old
                tally.after += new
                tally.groups.append(group)
                tally.in_place += in_place
    rehashed = only_rehashed({key: (each.before, each.after) for key, each in tallies.items()}, under_one_key)
    changes = [
        FactChange(
            key=key,
            before=_listed(tally.before),
            after=_listed(tally.after),
            groups=tally.groups,
            changed_in_place=tally.in_place,
            reason=secrets.REASON
            if key in rehashed
            else why_routine(key, tally.before, tally.after, tally.in_place, config),
        )
        for key, tally in tallies.items()
    ]
    for change in changes:
        if excuse and not change.reason and not config.watches(change.key):
            change.reason = excuse(change.key, change.groups)
    return sorted(changes, key=lambda each: (not each.changed_in_place, each.key.startswith("packages."), each.key))


def on_one_node(before: Node, after: Node, config: Config, excuse: Excuse | None = None) -> list[FactChange]:
    """With the node's own names in place of their marks."""
    changes = changed_facts({place(after.labels, config).group: ([before], [after])}, config, excuse)
    for change in changes:
        change.key = expand(change.key, after)
        for node, values in ((before, change.before), (after, change.after)):
            for value in values:
                value.value = value.value and expand(value.value, node)
    return changes


def _changed_under_one_key(before: list[Node], after: list[Node], section: str) -> Iterable[str]:
    for redaction in {node.redaction for node in before}:
        old, new = (_read((n for n in nodes if n.redaction == redaction), section) for nodes in (before, after))
        for key, were, are, in_place in _section_changes(old, new):
            if in_place or are.keys() - were.keys():  # A value may leave a key only because its nodes did.
                yield key


def _read(nodes: Iterable[Node], section: str) -> dict[str, Template]:
    """By node. One that did not read the section says nothing about it."""
    if section != "labels":
        return {n.id: n.templates[section] for n in nodes if n.has_read(section)}
    nodes = list(nodes)
    shared = {id(node.labels): node.labels for node in nodes}
    templates = {key: Template.of(section, dict(labels)) for key, labels in shared.items()}
    return {node.id: templates[id(node.labels)] for node in nodes}


def _facts(template: Template) -> Mapping[str, str | None]:
    if template.section == "labels":
        return {f"labels.{name}": value for name, value in template.load().items()}
    return template_facts(template)


def _section_changes(
    before: dict[str, Template], after: dict[str, Template]
) -> Iterable[tuple[str, Values, Values, int]]:
    moves = Counter((before[id], after[id]) for id in before.keys() & after.keys() if before[id] != after[id])
    old_templates, new_templates = Counter(before.values()), Counter(after.values())
    if not before or not after or (not moves and old_templates.keys() == new_templates.keys()):
        return
    # Each template is reduced to where it departs from a common one: few keys, even if every node has its own.
    common = _facts(old_templates.most_common(1)[0][0])
    departures = {template: _departures(_facts(template), common) for template in {*old_templates, *new_templates}}
    in_place: Counter[str] = Counter()
    for (was, became), count in moves.items():
        for key in departures[was].keys() | departures[became].keys():
            usual = common.get(key)
            if departures[was].get(key, usual) != departures[became].get(key, usual):
                in_place[key] += count
    old_values, new_values = _departing(old_templates, departures), _departing(new_templates, departures)
    for key in old_values.keys() | new_values.keys():
        old = old_values[key] + Counter({common.get(key): len(before) - old_values[key].total()})
        new = new_values[key] + Counter({common.get(key): len(after) - new_values[key].total()})
        if in_place[key] or old.keys() != new.keys():
            yield key, old, new, in_place[key]


def _departures(facts: Mapping[str, str | None], common: Mapping[str, str | None]) -> dict[str, str | None]:
    return {key: facts.get(key) for key, _ in facts.items() ^ common.items()}


def _departing(templates: Counter[Template], departures: Mapping[Template, dict[str, str | None]]) -> dict[str, Values]:
    values: dict[str, Values] = defaultdict(Counter)
    for template, count in templates.items():
        for key, value in departures[template].items():
            values[key][value] += count
    return values


def _listed(values: Values) -> list[ValueCount]:
    ranked = commonest_first(values)
    return [ValueCount(value=value, count=count) for value, count in ranked[:MOST_VALUES]]
