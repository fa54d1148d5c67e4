"""Two nodes, or two texts, side by side."""

import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fleetdiff.engine.comparison import Comparison
from fleetdiff.facts.extract import node_facts, stable_facts
from fleetdiff.facts.lookup import has_read, section_facts
from fleetdiff.model.keys import section_of
from fleetdiff.model.listings import ComparedCell
from fleetdiff.model.marks import expand
from fleetdiff.model.node import Node, content_of
from fleetdiff.model.words import listed
from fleetdiff.render.highlight import hunks
from fleetdiff_web.views.grid import Column, Line, cells_of, uncounted
from fleetdiff_web.views.measures import reading_text
from fleetdiff_web.views.symptoms import Symptoms

USER_DATA = "user data"
TELLING_REASONS = ("pool", "hardware", "ignored")
CONTEXT_LINES = 3
_LINE_ENDS = {"\r\n": "CR LF (Windows)", "\n": "LF (Unix)", "\r": "CR"}
_LINE_END = re.compile("|".join(_LINE_ENDS))


@dataclass(frozen=True, slots=True)
class Pair:
    key: str
    left: str | None
    right: str | None
    heading: str = ""
    why: str = ""
    stands_out: bool = False
    is_section: bool = False  # None then means that it was not read

    def line(self, columns: Sequence[Column]) -> Line:
        cells = [
            ComparedCell.of(unknown=1) if self.is_section and value is None else uncounted(value)
            for value in (self.left, self.right)
        ]
        return Line(self.key, cells_of(columns, cells, [self.stands_out] * 2), why=self.why, heading=self.heading)


def differing(left: Mapping[str, str], right: Mapping[str, str]) -> list[Pair]:
    keys = sorted(key for key in {*left, *right} if left.get(key) != right.get(key))
    return [Pair(key, left.get(key), right.get(key)) for key in keys]


def node_pairs(left: Node, right: Node, set_aside: Mapping[str, str], symptoms: Symptoms) -> dict[str, list[Pair]]:
    """Their facts in three lists: `differences`, `expected` and `same`. `set_aside` gives reasons, by key."""
    nodes = (left, right)
    facts, stable = [node_facts(node) for node in nodes], [stable_facts(node) for node in nodes]
    marked = [{k: v for section in node.templates for k, v in section_facts(node, section).items()} for node in nodes]
    own_keys = {expand(key, node) for node in nodes for key in marked[0] if marked[0][key] == marked[1].get(key)}
    pairs: dict[str, list[Pair]] = {"differences": [], "expected": [], "same": []}
    for section in sorted({*left.templates, *right.templates, *left.unread, *right.unread}):
        one, other = ("read" if has_read(node, section) else None for node in nodes)
        if not (one and other):
            pairs["differences"].append(Pair(section, one, other, "Sections that cannot be compared", is_section=True))
    ill = set(symptoms.keys_on(left, right))
    measures = {*left.measures, *right.measures}
    for key in sorted({*facts[0], *facts[1], *measures}, key=lambda key: (key not in ill, key)):
        if not all(has_read(node, key) for node in nodes):
            continue
        if key in measures:
            one, other = (reading_text(node, key) for node in nodes)
        else:
            one, other = (symptoms.told(node, key, own.get(key)) for node, own in zip(nodes, facts, strict=True))
        if key in ill and one != other:
            pairs["differences"].append(Pair(key, one, other, "Symptoms", _whose(key, left, right, symptoms)))
            continue
        if one == other:
            kind, why = "same", ""
        elif key in set_aside:
            kind, why = "expected", set_aside[key]
        elif key in measures:
            kind, why = "expected", "a measure that shows no hazard on either node"
        elif key in own_keys and (one, other) == (stable[0].get(key), stable[1].get(key)):
            kind, why = "expected", "differs only by the node's own name or address"
        elif stable[0].get(key) == stable[1].get(key):
            kind, why = "expected", "moves, or comes and goes"
        else:
            kind, why = "differences", ""
        pairs[kind].append(Pair(key, one, other, section_of(key), why))
    return pairs


def _whose(key: str, left: Node, right: Node, symptoms: Symptoms) -> str:
    having = symptoms.measures.get(key) or symptoms.loops[key]
    return f"shows a hazard on {listed([node.id for node in (left, right) if node.id in having])}"


def expected_between(left: Node, right: Node, comparison: Comparison) -> dict[str, str]:
    """What their environment's comparison set aside, less what would explain why two nodes behave differently."""
    if not {left.id, right.id} <= {peer.id for peers in comparison.groups.values() for peer in peers}:
        return {}
    return {row.key: row.explanation for row in comparison.rows("set_aside") if row.reason not in TELLING_REASONS}


def texts_of(node: Node) -> dict[str, str]:
    """The node's user data, and each file whose text was collected."""
    sections = {name: content_of(node.templates[name]) for name in ("files", "bootstrap") if has_read(node, name)}
    texts = {}
    if isinstance(parts := sections.get("bootstrap", {}).get("user_data"), list):
        texts[USER_DATA] = "\n".join(str(part.get("text", "")) for part in parts if isinstance(part, dict))
    for path, file in sections.get("files", {}).items():
        if isinstance(file, dict) and isinstance(file.get("text"), str):
            texts[expand(path, node)] = file["text"]
    return {name: expand(text, node) for name, text in texts.items()}


def line_pairs(left: str, right: str) -> list[Pair]:
    """The lines that differ, with a few around them."""
    one, other = _lines(left), _lines(right)
    pairs = []
    for places in hunks(one, other, CONTEXT_LINES):
        heading = f"From line {next(place for pair in places for place in pair if place is not None) + 1}"
        for a, b in places:
            numbers = " / ".join(dict.fromkeys("-" if place is None else str(place + 1) for place in (a, b)))
            lines = None if a is None else one[a], None if b is None else other[b]
            first, second = (line and (line.removesuffix("\n") or " ") for line in lines)
            why = "only one has a line break at its end" if first == second and lines[0] != lines[1] else ""
            pairs.append(Pair(numbers, first, second, heading, why, stands_out=lines[0] != lines[1]))
    return pairs


def line_ends_apart(left: str, right: str) -> str:
    """A sentence, if two texts differ in nothing but that. Else empty."""
    if left == right or left.splitlines() != right.splitlines():
        return ""
    ends = [listed(sorted({_LINE_ENDS[end] for end in _LINE_END.findall(text)})) or "none" for text in (left, right)]
    if ends[0] == ends[1]:
        return "The texts differ only in the ends of some lines."
    return f"The texts differ only in their line ends: {ends[0]} in the first, and {ends[1]} in the second."


def _lines(text: str) -> list[str]:
    """Each with its end. To Linux, a carriage return is a part of the line."""
    return io.StringIO(text, newline="\n").readlines()
