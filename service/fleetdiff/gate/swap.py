"""The scope's nodes as they would be if they were launched from the proposal, and the facts that would change."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import orjson

from fleetdiff.facts.extract import template_facts
from fleetdiff.gate.merging import merged
from fleetdiff.gate.soundness import unseen_changes
from fleetdiff.gate.user_data import may_equal, shows_secrets, without_hashes
from fleetdiff.model.checks import Change
from fleetdiff.model.keys import PRESENT
from fleetdiff.model.launches import Merger, UserDataPart
from fleetdiff.model.node import Node, Template
from fleetdiff.sections.bootstrap import NO_USER_DATA

NewTemplates = Callable[[Node], Mapping[str, Template]]


@dataclass
class KeyChange:
    after: str | None
    before: set[str | None] = field(default_factory=set)
    groups: set[str] = field(default_factory=set)
    node_ids: set[str] = field(default_factory=set)


@dataclass
class Swap:
    nodes: dict[tuple[str, str], Node] = field(default_factory=dict)  # by subject and id; only those that change
    changes: dict[str, KeyChange] = field(default_factory=dict)

    def applied(self, node: Node) -> Node:
        return self.nodes.get((node.subject, node.id), node)

    def agrees_with(self, other: "Swap") -> bool:
        """Both change the same facts to the same values."""
        ours, theirs = ({key: change.after for key, change in each.changes.items()} for each in (self, other))
        return ours == theirs

    def take_in(self, other: "Swap") -> None:
        self.nodes |= other.nodes
        for key, change in other.changes.items():
            self.changes[key].before |= change.before
            self.changes[key].groups |= change.groups
            self.changes[key].node_ids |= change.node_ids

    def listed(self) -> list[Change]:
        return [
            Change(
                key=key,
                before=sorted((_shown(key, value) for value in change.before), key=lambda value: value or ""),
                after=_shown(key, change.after),
                groups=sorted(change.groups),
            )
            for key, change in sorted(self.changes.items())
        ]


def _shown(key: str, value: str | None) -> str | None:
    """Only a node without user data has the fact that says so."""
    return PRESENT if key == NO_USER_DATA and value is None else value


def swap(nodes: Iterable[Node], proposals: Sequence[NewTemplates]) -> Swap:
    result, differences = Swap(), cache(changed_facts)
    for node in nodes:
        new = {section: each for proposal in proposals for section, each in proposal(node).items()}
        new = {section: each for section, each in new.items() if differences(node.templates[section], each)}
        for section, template in new.items():
            for key, (before, after) in differences(node.templates[section], template).items():
                change = result.changes.setdefault(key, KeyChange(after))
                change.before.add(before)
                change.groups.add(node.placement.group)
                change.node_ids.add(node.id)
        if new:
            result.nodes[node.subject, node.id] = replace(node, templates={**node.templates, **new})
    return result


def changed_facts(old: Template, new: Template) -> dict[str, tuple[str | None, str | None]]:
    before, after = template_facts(old), template_facts(new)
    keys = before.keys() | after.keys()
    found = {key: (before.get(key), after.get(key)) for key in keys if not may_equal(after.get(key), before.get(key))}
    return found | unseen_changes(old, new, has_others=bool(found)) if new.section == "bootstrap" else found


def has_user_data(node: Node) -> bool:
    return node.has_read("bootstrap") and b'"user_data":[' in node.templates["bootstrap"].body


def with_user_data(parts: Sequence[UserDataPart], key_id: str | None, merger: Merger | None = None) -> NewTemplates:
    """With a `merger` the parts are only the user's, and a node that shows nothing of the merger's gets none."""

    @cache
    def bootstrap(present: Template, redaction: str) -> Mapping[str, Template]:
        same_key = bool(key_id and redaction) and orjson.loads(redaction).get("key_id") == key_id
        entries = present.load()
        same_key = same_key and not shows_secrets(entries["user_data"])
        texts = [part.text if same_key else without_hashes(part.text) for part in parts]
        user_data = [
            part.model_dump(exclude_defaults=True) | {"text": text} for part, text in zip(parts, texts, strict=True)
        ]
        whole = merged(user_data, entries["user_data"], merger) if merger else user_data
        return {} if whole is None else {"bootstrap": Template.of("bootstrap", entries | {"user_data": whole})}

    def templates(node: Node) -> Mapping[str, Template]:
        return bootstrap(node.templates["bootstrap"], node.redaction) if has_user_data(node) else {}

    return templates
