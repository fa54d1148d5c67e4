"""What user data does, gathered from all its parts: facts, where each came from, and the files that it writes."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby

from fleetdiff.parsers.encodings import as_text
from fleetdiff.parsers.flaws import Flaw
from fleetdiff.parsers.leaves import Budget, FileParser, Leaves, numbered
from fleetdiff.parsers.shell.expansion import Variable
from fleetdiff.parsers.shell.faults import Names
from fleetdiff.parsers.words import in_steady_order

_SOURCE_LENGTH = 2000
_SOURCE_SEARCHED = 100_000
_SOURCES_KEPT = 5
_INDEPENDENT_STEPS = ("file.", "sysctl.", "var.", "export.", "option.")


@dataclass(frozen=True, slots=True)
class UserData:
    """All keys are relative to `bootstrap.`."""

    facts: dict[str, str] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)  # the lines that gave each fact
    writes: dict[str, str] = field(default_factory=dict)  # a path -> the key, or the `file.PATH`, that writes it
    uses: dict[str, tuple[str, ...]] = field(default_factory=dict)  # the `var.` keys that each was built from
    exported: frozenset[str] = frozenset()  # `var.` keys that other programs see; the rest act only through `uses`
    # Every step with its value, and what `order` leaves out as mere spelling: braces, calls, the start of a part.
    trace: tuple[tuple[str, str], ...] = ()
    flaws: tuple[Flaw, ...] = ()
    names: Names = field(default_factory=Names)
    bash_only: frozenset[str] = frozenset()  # what only bash knows, in scripts that /bin/sh runs


@dataclass(slots=True)
class Written:
    """A file whose content is known. It is parsed once nothing more can be appended."""

    pieces: list[str | bytes]
    source: str
    used: set[str]
    embedding: int
    replaced_as: str = ""  # the name that it goes by, if the path is written again


class Recorder:
    def __init__(self, budget: Budget, parse_file: FileParser) -> None:
        self.budget = budget
        self._parse_file = parse_file
        self.steps: list[str] = []
        self.trace: list[tuple[str, str]] = []
        self.flaws: list[Flaw] = []
        self.runs_as_written = True  # the present part: it is no template, and has no flaw that keeps it from running
        self.names = Names()
        self.bash_only: set[str] = set()
        self.options: dict[str, bool] = {}  # the shell's, at this point of the present script
        self.semaphores: set[tuple[str, str]] = set()  # the frequencies and names that `cloud-init-per` has used
        self.last_action: tuple[str, set[str]] = "", set()  # and the variables that it used
        self.writes: dict[str, str] = {}
        self.environment: dict[str, Variable] = {}  # what scripts exported
        self.unparsed: list[tuple[str, Written]] = []
        self.files: dict[str, Written] = {}
        self.programs: Counter[str] = Counter()  # how often each was given flags
        self._values: dict[str, list[str]] = {}
        self._sources: dict[str, list[str]] = {}
        self._used: dict[str, set[str]] = {}
        self._variable_keys: dict[str, set[str]] = {}
        self._rewrites: dict[str, Counter[str]] = defaultdict(Counter)

    def leaves(self) -> Leaves:
        return Leaves(self.budget, self._parse_file)

    def add(self, key: str, value: str, source: str, used: Iterable[str] = ()) -> None:
        """Doing the same again, as in a loop of retries, adds nothing; `order` shows that it is done twice."""
        self._used.setdefault(key, set()).update(used)
        self.budget.spend(len(key) + len(value) + 8 * len(self._used[key]))
        values = self._values.setdefault(key, [])
        if values[-1:] != [value]:
            values.append(value)
        sources = self._sources.setdefault(key, [])
        if len(sources) < _SOURCES_KEPT and (source := source[:_SOURCE_LENGTH]) not in sources:
            sources.append(source)

    def add_all(self, prefix: str, facts: dict[str, str], source: str, used: Iterable[str] = ()) -> None:
        """Each fact's source is the line of `source` that holds it, where one does."""
        lines = source[:_SOURCE_SEARCHED].split("\n", 500)
        for leaf, value in facts.items():
            self.add(prefix + leaf, value, _line_of(leaf, value, lines, self.budget), used)

    def add_variable(self, name: str, facts: dict[str, str], source: str, used: set[str], *, extends: bool) -> None:
        """A value that was built from the variable's earlier one stands in its place."""
        keys = self._variable_keys.setdefault(name, set())
        self.budget.spend(8 * len(keys))
        if extends:
            for key in keys:
                del self._values.get(key, [])[-1:]
        self.add_all("var.", facts, source, used - {name})
        keys.update(f"var.{leaf}" for leaf in facts)

    def step(self, step: str, value: str = "") -> None:
        self.budget.spend(len(step))
        self.steps.append(step)
        self.note(step, value)

    def note(self, step: str, value: str = "") -> None:
        """For the trace alone: it is no fact."""
        self.trace.append((step, value))

    def write(self, path: str, content: str | bytes, source: str, used: Iterable[str] = (), *, append: bool) -> None:
        self.budget.spend(len(content) + len(path))
        self.writes[path] = f"file.{path}"
        self.names.note_file(as_text(content) or "")
        if append and path in self.files:
            self.files[path].pieces.append(content)
            self.files[path].used.update(used)
            return
        if append:
            self.add(f"file.{path}:@append", "true", source)
        if path in self.files:
            self.files[path].replaced_as = numbered("@before", self._rewrites[path])
        self.files[path] = Written([content], source, set(used), self.budget.embedding)
        self.unparsed.append((path, self.files[path]))

    def finish(self) -> UserData:
        facts = {key: "\n".join(values) for key, values in self._values.items() if values}
        sources = {key: "\n".join(self._sources[key]) for key in facts}
        if order := _in_order(self.steps):
            facts["order"] = sources["order"] = "\n".join(order)
        uses = {key: found for key in facts if (found := self._uses(key, facts))}
        exported = frozenset(key for name in self.environment for key in self._variable_keys.get(name, ()))
        return UserData(
            facts,
            sources,
            self.writes,
            uses,
            exported.intersection(facts),
            tuple(self.trace),
            tuple(self.flaws),
            self.names,
            frozenset(self.bash_only),
        )

    def _uses(self, key: str, facts: dict[str, str]) -> tuple[str, ...]:
        """A command's variables are shared among its facts by whose value holds whose."""
        candidates = [other for name in self._used.get(key, ()) for other in self._variable_keys.get(name, ())]
        value = facts[key]
        self.budget.spend(len(candidates) * (8 + len(value) // 8))
        whole = not key.startswith(("flag.", "file.", "command."))
        others = [other for other in candidates if other != key and other in facts]
        return tuple(sorted(other for other in others if whole or _holds(key, value, other, facts[other])))


def _holds(key: str, value: str, variable_key: str, variable: str) -> bool:
    if (flag := variable_key.partition(".flag.")[2]) and not key.startswith("command."):
        return key.endswith(f".{flag}")
    return bool(variable) and (variable in value or variable in key or (len(value) > 1 and value in variable))


def _line_of(leaf: str, value: str, lines: list[str], budget: Budget) -> str:
    if len(lines) == 1:
        return lines[0]
    budget.spend(2 * len(lines) + len(lines[-1]) // 200)
    name, start = leaf.rpartition(".")[2], value.partition("\n")[0]
    named = [line for line in lines if name in line]
    holding = [line for line in named or lines if start in line]
    return (holding or named or lines)[0].strip().removesuffix("\\").rstrip()


def _in_order(steps: list[str]) -> list[str]:
    """Neighbouring writes and kernel settings do not depend on each other, so their order is dropped."""
    order: list[str] = []
    for independent, run in groupby(steps, lambda step: step.startswith(_INDEPENDENT_STEPS)):
        neighbours = list(run)
        order += in_steady_order(neighbours) if independent else neighbours
    return order
