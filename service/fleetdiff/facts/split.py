"""A snapshot as templates that nodes share and a residue of its own, and the way back."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from itertools import chain, islice
from typing import Any

import orjson

from fleetdiff.facts.familiar import template_of, template_unless_named
from fleetdiff.facts.past import restore_readings, summaries_in
from fleetdiff.facts.residue import Residue
from fleetdiff.model.marks import OPEN, Marker, expander, own_names
from fleetdiff.model.node import Node, Template
from fleetdiff.model.snapshot import (
    FROM_HISTORY,
    MAX_KEY_LENGTH,
    MAX_MEASURES,
    MAX_SNAPSHOT_BYTES,
    Snapshot,
    SnapshotTooLarge,
    validate,
)
from fleetdiff.model.times import parse_node_time
from fleetdiff.sections.base import SUMMARY, Entries
from fleetdiff.sections.numbers import as_number
from fleetdiff.sections.registry import section_named

# Raise it when `split` divides a section otherwise. `join` reads every version, so stored nodes need no migration.
TEMPLATE_VERSION = 3

_SMALL_CHANGE_BYTES = 16 * 1024


# By a node's own names, and then by section: the section as it last was, and its two parts.
Earlier = dict[tuple[str, ...], dict[str, tuple[Any, Template, Entries]]]


def split(snapshot: Snapshot, earlier: Earlier | None = None) -> Node:
    """The snapshot must have passed `validate`. It is left as it is. `earlier` spares work on a node's history."""
    node = _node_of(snapshot)
    marker = Marker(node)
    templates, moving = {}, {}
    last = {} if earlier is None else earlier.setdefault(tuple(own_names(node).values()), {})
    for section, raw in snapshot.get("sections", {}).items():
        if section not in last or last[section][0] != raw:
            last[section] = raw, *_split_section(section, raw, marker)
        _, templates[section], own = last[section]
        if own:
            moving[section] = own
    if FROM_HISTORY in snapshot:
        return _from_history(node, templates, snapshot, marker)
    return _completed(node, templates, Residue(_without_sections(snapshot), moving), marker)


def join(node: Node) -> Snapshot:
    """The snapshot that was split, but for the order of keys and of units' dependencies."""
    snapshot = unpack_residue(node.residue)
    moving = snapshot["sections"]
    snapshot["sections"] = {
        section: _joined(template, moving.get(section), node) for section, template in node.templates.items()
    }
    return snapshot


def patch(
    node: Node, envelope: Snapshot, changed: Mapping[str, Any], removed: Mapping[str, Sequence[str] | None]
) -> Node:
    """The node after a check-in that sent only the entries that changed. Equal to splitting the whole snapshot."""
    sections = dict(changed)
    envelope = validate({**envelope, "sections": sections})
    new = _node_of(envelope)
    if own_names(new) != own_names(node):
        return split(validate({**envelope, "sections": _patched(join(node)["sections"], sections, removed)}))
    marker = Marker(new)
    templates, residue = dict(node.templates), Residue.load(node.residue)
    residue.envelope = _without_sections(envelope)
    for section in sections.keys() | removed.keys():
        entries, gone, before = sections.get(section, {}), removed.get(section, ()), templates.get(section)
        if before is not None and gone is not None and isinstance(entries, dict) and before.body[:1] == b"{":
            templates[section], own = _patch_section(before, entries, gone, marker)
            residue.replace(section, (*gone, *entries), own)
        elif section in sections:
            templates[section], residue.whole()[section] = _split_section(section, entries, marker)
        elif gone is None:
            templates.pop(section, None)
            residue.whole().pop(section, None)
    if len(templates) > len(node.templates):
        validate({**envelope, "sections": {name: {} for name in templates}})  # the limit on sections
    return _completed(new, templates, residue, marker)


def rehearse(changed: Mapping[str, Any]) -> None:
    """Runs the sections' own code over a check-in's entries, as `patch` will, to learn what that costs."""
    for section, entries in changed.items():
        if isinstance(entries, dict):
            section_named(section).split(entries)


def unpack_residue(residue: bytes | None) -> Snapshot:
    """The snapshot's envelope, with only what moves under `sections`."""
    loaded = Residue.load(residue)
    return {**loaded.envelope, "sections": loaded.whole()}


def _without_sections(snapshot: Snapshot) -> Snapshot:
    return {name: value for name, value in snapshot.items() if name != "sections"}


def _node_of(snapshot: Snapshot) -> Node:
    about = snapshot["node"]
    redaction = snapshot.get("redaction")
    return Node(
        id=about["id"],
        collected_at=parse_node_time(snapshot["collected_at"]),
        labels=dict(snapshot.get("labels", {})),
        unread=dict(snapshot.get("unread", {})),
        hostname=about.get("hostname") or "",
        addresses=tuple(about.get("addresses") or ()),
        boot_id=about.get("boot_id") or "",
        booted_at=parse_node_time(about["booted_at"]) if about.get("booted_at") else None,
        launched_at=parse_node_time(about["launched_at"]) if about.get("launched_at") else None,
        source=snapshot.get("source") or "collector",
        subject=snapshot.get("subject") or "node",
        collector=snapshot.get("collector") or "",
        redaction=orjson.dumps(redaction, option=orjson.OPT_SORT_KEYS).decode() if redaction else "",
    )


def _completed(node: Node, templates: dict[str, Template], residue: Residue, marker: Marker) -> Node:
    owns = {name: residue.recent.get(name, {}) for name, each in templates.items() if each.body[:1] == b"{"}
    for name, own in owns.items():
        if (summary := section_named(name).summary(own, node)) is not None:
            templates[name] = _with_summary(templates[name], marker.marked(summary))
    _fill(node, templates, residue)
    node.measures = _measures(residue.recent, node.collected_at)
    node.notes = {key: note for name, own in owns.items() for key, note in section_named(name).notes(own).items()}
    return node


def _from_history(node: Node, templates: dict[str, Template], snapshot: Snapshot, marker: Marker) -> Node:
    """Where its sections seem to have moving values, they hold only templates' stand-ins. So none is kept."""
    for name, summary in summaries_in(snapshot).items():
        templates[name] = _with_summary(templates[name], marker.marked(summary))
    _fill(node, templates, Residue(_without_sections(snapshot), {}))
    restore_readings(node, snapshot)
    return node


def _fill(node: Node, templates: dict[str, Template], residue: Residue) -> None:
    # Check-ins could otherwise grow a node without end, a little at a time.
    node.residue = residue.pack(room=2 * MAX_SNAPSHOT_BYTES - sum(each.size for each in templates.values()))
    if node.residue is None:
        raise SnapshotTooLarge(f"larger than {MAX_SNAPSHOT_BYTES:,} bytes, the limit for one snapshot")
    node.templates = templates


def _with_summary(template: Template, summary: Entries) -> Template:
    if _entries_of(template).get(SUMMARY, {}) == summary:
        return template
    new = orjson.dumps({SUMMARY: summary} if summary else {}, option=orjson.OPT_SORT_KEYS)
    return (_changed_often if len(new) <= _SMALL_CHANGE_BYTES else _changed)(template, frozenset([SUMMARY]), new)


def _measures(moving: dict[str, Entries], collected_at: datetime) -> dict[str, float]:
    by_section = [
        [
            (key, number)
            for key, value in section_named(name).measures(own, collected_at)
            if len(key) <= MAX_KEY_LENGTH and (number := as_number(value)) is not None
        ]
        for name, own in sorted(moving.items())
    ]
    by_section.sort(key=len)  # so that a section with very many cannot crowd out the others
    return dict(islice(chain.from_iterable(by_section), MAX_MEASURES))


def _split_section(section: str, raw: Any, marker: Marker) -> tuple[Template, Entries]:
    shared, own = section_named(section).split(raw) if isinstance(raw, dict) else (raw, {})
    template = template_unless_named(section, shared, marker)
    return template or template_of(section, section_named(section).marked(shared, own, marker)), own


def _joined(template: Template, own: Entries | None, node: Node) -> Any:
    body = template.body
    if SUMMARY.encode() in body:
        body = _changed(template, frozenset([SUMMARY]), b"{}").body
    if OPEN.encode() in body:
        # Marks stand only for text that needs no escaping in JSON.
        body = expander(node)(body.decode()).encode()
    shared = orjson.loads(body)
    for name, value in (own or {}).items():
        under = shared.get(name)
        shared[name] = under | value if isinstance(under, dict) and isinstance(value, dict) else value
    return shared


@lru_cache(maxsize=512)
def _entries_of(template: Template) -> Entries:
    entries: Entries = template.load()
    return entries


def _patch_section(before: Template, entries: Entries, gone: Sequence[str], marker: Marker) -> tuple[Template, Entries]:
    """Also gives what the residue holds of `entries`. Most check-ins change only that, and keep the template."""
    shared, own = section_named(before.section).split(entries)
    own = dict(own)
    if shared:
        shared = section_named(before.section).marked(shared, own, marker)
    old = _entries_of(before)
    names = marker.marked([*gone, *entries]) if old else ()
    dropped = frozenset(name for name in names if name in old and name not in shared)
    # Compared by their JSON, since Python takes 1, 1.0 and true to be equal.
    new = orjson.dumps(shared, option=orjson.OPT_SORT_KEYS)
    if not dropped and new == orjson.dumps(
        {name: old[name] for name in shared if name in old}, option=orjson.OPT_SORT_KEYS
    ):
        return before, own
    return (_changed_often if len(new) <= _SMALL_CHANGE_BYTES else _changed)(before, dropped, new), own


def _changed(before: Template, dropped: frozenset[str], new: bytes) -> Template:
    kept = {name: entry for name, entry in _entries_of(before).items() if name not in dropped}
    return Template.of(before.section, kept | orjson.loads(new))


# A unit in a crash loop makes the same few changes on many nodes, again and again.
_changed_often = lru_cache(maxsize=64)(_changed)


def _patched(sections: Entries, changed: Entries, removed: Mapping[str, Sequence[str] | None]) -> Entries:
    for section, names in removed.items():
        if names is None:
            sections.pop(section, None)
        elif isinstance(sections.get(section), dict):
            for name in names:
                sections[section].pop(name, None)
    for section, entries in changed.items():
        both_objects = isinstance(entries, dict) and isinstance(sections.get(section), dict)
        sections[section] = sections[section] | entries if both_objects else entries
    return sections
