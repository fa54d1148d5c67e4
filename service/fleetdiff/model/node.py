"""A node as the engine and the store hold it: shared templates, and what is the node's own."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime, timedelta
from functools import lru_cache, wraps
from operator import attrgetter
from typing import Any, TypeVar

import orjson

from fleetdiff.model.source import COLLECTOR

T = TypeVar("T")
OVER_BUDGET = "over budget: "  # starts the reason in `unread` of a section that fleetdiff itself has set aside
LARGE_BODY_BYTES = 8 * 1024  # Thousands of templates may differ in one entry, so larger ones are not held spelled out.


@dataclass(frozen=True, slots=True)
class Recipe:
    """Makes a template's body, from parts that it shares with others."""

    size: int
    make: Callable[[], bytes]


@dataclass(frozen=True, slots=True)
class Template:
    """One section without what is particular to one node. Equal content has an equal digest."""

    section: str
    digest: str
    held: bytes | Recipe = field(compare=False, repr=False)
    # What was worked out from it, by the function that did so. See `kept_with_template`.
    derived: dict[object, Any] = field(default_factory=dict, init=False, compare=False, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process works out for itself what it needs."""
        return Template, tuple(getattr(self, each.name) for each in fields(self) if each.init)

    @classmethod
    def of(cls, section: str, data: Any) -> "Template":
        return cls.of_body(section, orjson.dumps(data, option=orjson.OPT_SORT_KEYS))

    @classmethod
    def of_body(cls, section: str, body: bytes) -> "Template":
        return cls(section, hashlib.sha256(section.encode() + b"\0" + body).hexdigest()[:32], body)

    @property
    def body(self) -> bytes:
        """Canonical JSON."""
        return self.held if isinstance(self.held, bytes) else self.held.make()

    @property
    def size(self) -> int:
        """Of the body, without making it."""
        return len(self.held) if isinstance(self.held, bytes) else self.held.size

    def load(self) -> Any:
        return orjson.loads(self.body)


@dataclass(frozen=True, slots=True)
class Placement:
    """Where a node stands among the others."""

    environment: str
    group: str
    why: str
    pool: str = ""  # less its zone, so that `gpu-1a` is compared with `gpu-1b`


@dataclass(slots=True)
class Node:
    """The newest snapshot of one node from one source. Nodes may share their mappings: never change one."""

    id: str
    collected_at: datetime
    labels: Mapping[str, str] = field(default_factory=dict)
    templates: Mapping[str, Template] = field(default_factory=dict)  # by section
    measures: Mapping[str, float] = field(default_factory=dict)
    notes: Mapping[str, str] = field(default_factory=dict)  # the few moving values that are not numbers
    unread: Mapping[str, str] = field(default_factory=dict)
    hostname: str = ""
    addresses: tuple[str, ...] = ()
    boot_id: str = ""
    booted_at: datetime | None = None
    launched_at: datetime | None = None
    source: str = COLLECTOR
    subject: str = "node"  # or "template", for a launch template
    collector: str = ""
    redaction: str = ""  # secrets' hashes compare only between nodes where this is equal
    received_at: datetime | None = None  # set by the service; freshness then goes by it, not by the node's clock
    residue: bytes | None = None  # packed; None where it was not loaded
    measures_age: timedelta = timedelta(0)  # at `collected_at`; only history's thinned samples have one
    has_left: bool = False  # this snapshot is history's record of the node's shutdown notice
    # The listing behind each section that only a source has. The engine sets it, and that has the section's history.
    listed_by: Mapping[str, "Node"] = field(default_factory=dict, compare=False, repr=False)
    placement: Placement = Placement("", "", "not placed yet")  # every node that the engine hands out has one

    def placed(self, placement: Placement) -> "Node":
        """A copy, since one node may be in several evaluations that group it differently."""
        return Node(*_all_but_the_placement(self), placement=placement)  # type: ignore[misc]

    def has_read(self, section: str) -> bool:
        return section in self.templates and section not in self.unread

    @property
    def is_collected(self) -> bool:
        """The node said this of itself. Otherwise a source listed it."""
        return self.source == COLLECTOR

    @property
    def is_launch_template(self) -> bool:
        return self.subject == "template"

    @property
    def seen_at(self) -> datetime:
        return self.received_at or self.collected_at

    @property
    def born_at(self) -> datetime | None:
        """Its launch; or its boot, where no cloud says when that was."""
        return self.launched_at or self.booted_at

    @property
    def measured_at(self) -> datetime:
        return self.collected_at - self.measures_age

    @property
    def uptime_seconds(self) -> float | None:
        """When the measures were taken, since they are judged against it."""
        if self.booted_at is None or (seconds := (self.measured_at - self.booted_at).total_seconds()) < 0:
            return None
        return seconds


Groups = Mapping[str, Sequence[Node]]  # nodes by their group's name


def launched(node: Node) -> datetime:
    return node.born_at or node.collected_at


def by_group(nodes: Iterable[Node]) -> dict[str, list[Node]]:
    groups: dict[str, list[Node]] = {}
    for node in nodes:
        groups.setdefault(node.placement.group, []).append(node)
    return dict(sorted(groups.items()))


# Several times quicker than `dataclasses.replace`, which counts on 100,000 nodes.
_all_but_the_placement = attrgetter(*(each.name for each in fields(Node) if each.name != "placement"))


def kept_with_template(work_out: Callable[[Template], T]) -> Callable[[Template], T]:
    """Once for each template, for as long as anything holds that. No fleet is too large for it, as for a cache."""

    @wraps(work_out)
    def kept(template: Template) -> T:
        try:
            result: T = template.derived[work_out]
        except KeyError:
            result = template.derived[work_out] = work_out(template)
        return result

    return kept


@lru_cache(maxsize=64)
def content_of(template: Template) -> Any:
    """The template's data, shared between callers: never change it."""
    return template.load()
