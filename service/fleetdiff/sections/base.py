"""What a section can say of itself. Each default suits plain settings, so a section overrides only what is its own."""

import re
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from enum import IntEnum
from typing import Any, Literal, NamedTuple

import orjson

from fleetdiff.model.keys import Key
from fleetdiff.model.marks import Marker
from fleetdiff.model.node import Node, Template
from fleetdiff.sections.saying import Saying, Term

Entries = dict[str, Any]
Facts = Iterator[tuple[str, str]]
Measures = Iterator[tuple[str, Any]]  # what is no number is dropped
Lookup = Callable[[str], str | None]  # another fact's value, on the same nodes

SUMMARY = "⟦summary⟧"  # the entry of a template that holds its section's `summary`; no node can send this name


class Weight(IntEnum):
    REAL = 0
    MINOR = 1  # worth knowing, and no alarm
    WEAK = 2  # it may be chance, or do nothing: it is told with a difference that it follows from, or not at all


class Nearness(IntEnum):
    """To what keeps a node working. Of findings that are otherwise alike, the nearer comes first."""

    BOOT, KERNEL, RUNTIME, NETWORK, SYSTEM, ELSEWHERE = range(6)


class Contrast(NamedTuple):
    """One fact on the odd nodes and on their peers. None is absent."""

    key: Key
    odd: str | None
    usual: str | None
    templates: tuple[Template, Template]  # of each side

    @property
    def is_on_one_side(self) -> bool:
        return self.odd is None or self.usual is None


class Layout(NamedTuple):
    """How a difference lies over the groups. That many nodes have it must never make it lighter."""

    clean: bool  # it runs between them
    few: bool  # a few nodes have it, among many
    nodes: int  # on both sides
    rarer: int  # on the smaller side
    on_like_machines: bool  # some instance type is on both sides
    values: Callable[[str], set[str | None]]  # every value that another fact of the section has, on any node


class Section:
    name = ""
    nearness = Nearness.ELSEWHERE
    set_at: Literal["launch", "boot"] | None = None  # where nothing changes it later
    only_moves = False  # it has no facts, and each of its numbers is a measure
    is_live = False  # it is the state of the running machine, not what a person or an image declared
    has_separate_entries = False  # `facts` may be given them one at a time, so templates can share what each gives
    has_settings = True  # the details of one entry can change one by one
    lists_everything = True  # a node that leaves a detail out does not have it
    is_read_whole = False  # by every collector, old or new
    is_written = False  # by people, so a number in it is seldom a measure
    holds_versions = False  # its values may look opaque, but are nobody's own
    belongs_to_the_cluster = False  # so it follows neither a node's image nor its hardware
    settles = False  # its part of the residue is large, and seldom changes
    why_unsaid = "unknown"  # the reason code where some nodes leave a fact out, and the rest agree
    # How titles name its keys: a pattern for the key less its section, what that is, and what it stands in.
    terms: tuple[tuple[str, str] | tuple[str, str, str], ...] = ()

    @property
    def is_set(self) -> bool:
        """Its facts are settings, so it takes much more to believe that a number among them moves."""
        return self.is_written or self.set_at is not None

    # What moves

    def split(self, entries: Entries) -> tuple[Entries, Entries]:
        """What the template holds, and what the node's residue lays over it. Each entry must divide by itself."""
        return ({}, entries) if self.only_moves else (entries, {})

    def marked(self, shared: Any, own: Entries, marker: Marker) -> Any:
        """The template's part, with marks for the node's own names."""
        return marker.marked(shared)

    def summary(self, own: Entries, node: Node) -> Entries | None:
        """What holds still in the residue's measured entries, taken together. The template holds it as well."""
        return None

    def is_summary(self, entries: Entries) -> bool:
        """Whether `summary` could have given this. A snapshot from history brings its own."""
        return False

    def why_it_moves(self, key: Key) -> str | None:
        """The reason code for a value of the residue, where its look does not tell."""
        return None

    # Facts and measures

    def facts(self, entries: Entries) -> Facts:
        return nested(self.name, entries)

    def moving_facts(self, name: str, entry: Any) -> Facts:
        return nested(f"{self.name}.{name}", entry)

    def measures(self, own: Entries, collected_at: datetime) -> Measures:
        if not self.settles:
            yield from ((f"{self.name}.{name}", value) for name, value in own.items())

    def counts_faults(self, measure: str) -> bool:
        """Such a measure is kept only above 0, so that is what it is on a node that has none."""
        return False

    def is_measured(self, name: str, entry: Any) -> bool:
        """In a section that settles, true of every entry of the residue that gives a measure, a note or a summary."""
        return False

    def notes(self, own: Entries) -> dict[str, str]:
        """The few moving values that a hazard wants, and that are not numbers."""
        return {}

    def is_note(self, key: str, text: str) -> bool:
        """Whether `notes` could have given this. It matters where a note is more than text to its readers."""
        return True

    def key(self, text: str, rest: str) -> Key:
        """Takes apart a key that `facts` made. `rest` is what follows the section's name."""
        return Key(text, self.name, rest)

    # Expected or real

    def why_not_compared(self, key: Key, holders: Iterable[Template]) -> str | None:
        return None

    def says_absent(self, key: Key, template: Template, value_of: Lookup) -> bool:
        """Whether nodes without this fact really lack it, or only did not say."""
        return self.lists_everything or key.is_presence

    def collector_chooses(self, key: Key, value_of: Lookup) -> bool:
        """Whether an older collector might not report this fact at all."""
        return not self.is_read_whole

    def meaning(self, key: Key, value: str) -> str | None:
        """One spelling for all that mean the same, where the section has spellings of its own."""
        return None

    def likeness(self, key: Key) -> Callable[[str, str], bool] | None:
        """A test of whether two values mean the same, where no one spelling can stand for both."""
        return None

    def is_observed(self, key: Key) -> bool:
        return self.is_live or key.is_state

    def is_due(self, key: Key, share: float) -> bool:
        """Whether nodes that lack it are the odd ones, however many they are. `share` of the nodes have it."""
        return False

    def weight(self, contrast: Contrast, layout: Layout) -> Weight:
        return Weight.REAL

    def family(self, key: Key) -> str:
        """Equal for keys that differ only in the name of their entry."""
        return ".".join(key.text.split(".")[:2])

    # Causes

    def cause_name(self, key: Key) -> str:
        """What a finding's id is made from."""
        return key.text

    def brings(self, cause: Contrast, effect: Contrast) -> str | None:
        """By what means a difference in this section makes another on the same nodes, if it does."""
        return None

    def is_upgrade(self, contrast: Contrast) -> bool:
        """Whether it is another version of a program, which takes days to reach a fleet. A setting takes minutes."""
        return False

    def change_together(self, one: Key, other: Key) -> bool:
        """Of two facts of one entry. Two settings may be two changes, unless the whole entry came or went."""
        return one.is_presence or other.is_presence or not self.has_settings

    def is_a_setting(self, key: Key) -> bool:
        """Its name may stand elsewhere too, as a flag does in a file and on a command line."""
        return self.has_settings and not (key.is_presence or key.is_state)

    def program(self, key: Key) -> str | None:
        """The program or module whose presence, build or state this fact tells."""
        return None

    # Words

    def term(self, key: Key) -> Term:
        for pattern, *parts in self.terms:
            if match := re.fullmatch(pattern, key.text.partition(".")[2], re.DOTALL):
                return Term(*map(match.expand, parts))
        return Term(key.text)

    def say(self, contrast: Contrast, saying: Saying) -> str | None:
        """The predicate of a title, where `has NAME = this, not that` would read badly."""
        return None


class Custom(Section):
    """A section that no file describes: what a user's own probe found."""

    is_live = True

    def __init__(self, name: str) -> None:
        self.name = name


def text_of(value: Any) -> str:
    return value if isinstance(value, str) else orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()


def nested(key: str, value: Any) -> Facts:
    if isinstance(value, dict):
        for name, child in value.items():
            yield from nested(f"{key}.{name}", child)
    elif isinstance(value, list) and any(isinstance(child, dict | list) for child in value):
        names = [child.get("name") if isinstance(child, dict) else None for child in value]
        named = all(isinstance(name, str) for name in names) and len(set(names)) == len(names)
        for index, child in enumerate(value):
            yield from nested(f"{key}.{names[index] if named else index}", child)
    elif isinstance(value, list):
        yield key, ", ".join(map(text_of, value))
    elif value is not None:
        yield key, text_of(value)
