"""systemd's units. `units.NAME` says that one is there, `.Property` is a detail of it, and `:leaf` is in a command."""

import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from functools import lru_cache
from typing import Any

import orjson

from fleetdiff.model.keys import PRESENT, Key, KeyRole, escaped, unescaped
from fleetdiff.model.node import Template, content_of
from fleetdiff.model.times import age_of
from fleetdiff.parsers.files import command_facts, file_facts
from fleetdiff.sections.base import (
    Contrast,
    Entries,
    Facts,
    Layout,
    Lookup,
    Measures,
    Nearness,
    Section,
    Weight,
    nested,
    text_of,
)
from fleetdiff.sections.knowledge import known
from fleetdiff.sections.numbers import SIZED_PROPERTY, as_number, rounded
from fleetdiff.sections.saying import Saying, Term

Unit = Mapping[str, Any]
Rewrite = Callable[[str], str]

SET = "(set)"  # in a template: the node has a value here, and its residue holds it
CRASH_LOOPING = "crash-looping"  # said for its state, since a loop is caught running as often as not
STATE = ("ActiveState", "SubState", "Result", "ConditionResult")
WAITING_TO_RESTART = ("auto-restart", "auto-restart-queued")
# Their values move, but whether they have one tells a unit that never started from one that has finished.
START_TIMES = ("ActiveEnterTimestamp", "InactiveExitTimestamp", "ExecMainStartTimestamp")
_WITNESSES = frozenset((*START_TIMES, "ConditionTimestamp", "Job"))
_REVERSE_DEPENDENCIES = ("RequiredBy", "RequisiteOf", "WantedBy", "BoundBy", "ConsistsOf", "ConflictedBy", "Before")
DEPENDENCIES = frozenset(_REVERSE_DEPENDENCIES).union(
    "Requires Requisite Wants BindsTo PartOf Upholds Conflicts After OnFailure OnSuccess Triggers TriggeredBy "
    "UpheldBy RequiresMountsFor Names PropagatesReloadTo ReloadPropagatedFrom DropInPaths".split()
)
_TELLS_IF_ABSENT = ("", "ActiveState", "UnitFileState")
_RUNNING = {"ActiveState": "active", "SubState": "running", "Result": "success"}
_AT_REST = {"timer": ("running", "waiting"), "socket": ("running", "listening"), "path": ("running", "waiting")}
_PASSING = re.compile(r"activating|deactivating|(start|stop|reload|final|auto-restart|condition|cleaning).*")
_NO_VALUE = ("", "0", "n/a", None)
_MOVING_PROPERTY, _TRANSIENT = known("moves", "unit_properties"), known("moves", "units")
_RUN_DETAILS = re.compile(r" ; (?:start_time=\[|next_elapse=)[^}]{0,500}+\}")
# Where a command has no end, none after it on its line has one: `|.*` passes them all by.
_COMMAND = re.compile(r"\{ path=(?:(?>.*? ; argv\[\]=)(.*?) ; (?:ignore_errors|flags)=(\S*)|.*)")
UNIT_TYPES = "service socket target timer path mount automount swap slice scope device".split()
_KEY = re.compile(rf"(.+\.(?:{'|'.join(UNIT_TYPES)})|[^.]+)(?:\.([A-Z]\w*))?")
_RESTARTS = re.compile(r"units\.(.+)\.NRestarts")
_RESTARTS_WORTH_TIMING = 5
_TOO_MANY_AT_ONCE = 3
_ON_DEMAND = known("units", "on_demand")
_ESSENTIAL = known("units", "make_a_kubernetes_node"), known("units", "run_workloads")


class Units(Section):
    name = "units"
    has_separate_entries = True
    nearness = Nearness.SYSTEM
    is_written = True
    settles = True

    def split(self, entries: Entries) -> tuple[Entries, Entries]:
        shared, residue = {}, {}
        for name, unit in entries.items():
            if type(unit) is not dict:
                shared[name] = unit
            elif unit.get("UnitFileState") == "transient" or is_transient(name):
                residue[name] = unit
            else:
                shared[name], own = _split_unit(name, unit)
                if own:
                    residue[name] = own
        return shared, residue

    def why_it_moves(self, key: Key) -> str | None:
        if is_transient(key.entry):
            return "comes_and_goes"
        return "time" if "Timestamp" in key.detail or key.detail.startswith("Exec") else None

    def facts(self, entries: Entries) -> Facts:
        for name, unit in entries.items():
            yield from _unit_facts(name, orjson.dumps(unit))

    def moving_facts(self, name: str, entry: Any) -> Facts:
        lists = {key: " ".join(sorted(text_of(entry[key]).split())) for key in entry.keys() & DEPENDENCIES}
        return super().moving_facts(name, entry | lists)

    def measures(self, own: Entries, collected_at: datetime) -> Measures:
        for name, unit in own.items():
            if "NRestarts" in unit and (restarts := as_number(unit["NRestarts"])):
                yield measure_key(name, "NRestarts"), restarts
                if restarts >= _RESTARTS_WORTH_TIMING:
                    yield measure_key(name, "active_seconds"), _active_seconds(unit, collected_at)

    def is_measured(self, name: str, entry: Any) -> bool:
        return bool(entry.get("NRestarts", "0") != "0")

    def key(self, text: str, rest: str) -> Key:
        unit, _, leaf = rest.partition(":")
        name, detail = match.groups("") if (match := _KEY.fullmatch(unit)) else (unit, "")
        role: KeyRole = "setting" if detail or leaf else "presence"
        return Key(text, self.name, name, detail, leaf, "state" if detail in STATE else role)

    def says_absent(self, key: Key, template: Template, value_of: Lookup) -> bool:
        if value_of(f"{key.presence}.LoadState") == "masked":
            return key.detail in _TELLS_IF_ABSENT
        if value_of(key.presence) is None:
            return key.detail in _TELLS_IF_ABSENT and not key.leaf
        return not key.is_state

    def weight(self, contrast: Contrast, layout: Layout) -> Weight:
        return Weight.WEAK if _may_be_chance(contrast, layout) else Weight.REAL

    def family(self, key: Key) -> str:
        return key.entry.partition("@")[0] if "@" in key.entry else key.entry[:4] + key.entry.rpartition(".")[2]

    def change_together(self, one: Key, other: Key) -> bool:
        switched = one.detail in ("UnitFileState", "LoadState") or other.detail in ("DropInPaths", "FragmentPath")
        return switched or other.is_state or super().change_together(one, other)

    def program(self, key: Key) -> str | None:
        return unescaped(key.entry).rpartition(".")[0].partition("@")[0]

    def term(self, key: Key) -> Term:
        detail = f"{key.detail} {key.leaf.replace('flag.', '--')}".strip()
        return Term(f"{key.entry}'s {detail}" if detail else key.entry)

    def say(self, contrast: Contrast, saying: Saying) -> str | None:
        if contrast.key.detail in ("ActiveState", "UnitFileState") and not contrast.is_on_one_side:
            return f"{saying.verb('has')} {unescaped(contrast.key.entry)} {saying.odd}, not {saying.usual}"
        return None


def unit_key(name: str, detail: str) -> str:
    return f"units.{escaped(name)}.{detail}"


def state_keys(name: str) -> set[str]:
    return {unit_key(name, detail) for detail in STATE}


def loop_keys(name: str) -> list[str]:
    """Those of its state that a loop runs through."""
    return [unit_key(name, detail) for detail in _RUNNING]


def measure_key(name: str, measure: str) -> str:
    return f"units.{name}.{measure}"


def restarted_units(measures: Iterable[str]) -> list[str]:
    return sorted(match[1] for key in measures if (match := _RESTARTS.fullmatch(key)))


def units_of(template: Template | None) -> dict[str, Unit]:
    return {name: unit for name, unit in content_of(template).items() if isinstance(unit, dict)} if template else {}


def names_in(unit: Unit, *properties: str) -> list[str]:
    values = (unit.get(name) or "" for name in properties)
    names = (text_of(name) for each in values for name in (each if isinstance(each, list) else text_of(each).split()))
    # `systemctl show` quotes a name that holds a backslash, and doubles the backslash.
    return [name[1:-1].replace("\\\\", "\\") if name.startswith('"') else name for name in names]


def counts_restarts(unit: Unit) -> bool:
    """systemd before 235 does not. There the collector counts those that it sees, which may be far fewer."""
    return "NRestarts" in unit and "RestartsWatched" not in unit


def is_enabled(unit: Unit) -> bool:
    return text_of(unit.get("UnitFileState")).startswith("enabled")


@lru_cache(maxsize=8192)
def is_transient(name: str) -> bool:
    return _TRANSIENT.fullmatch(name) is not None


def _split_unit(name: str, unit: Entries) -> tuple[Entries, Entries]:
    lists, witnesses, moving, rewritten = _property_roles(tuple(unit))
    stable, own = unit.copy(), {}
    for key in lists:
        value = unit[key]
        if type(value) is str and " " in value:
            stable[key], whole = _sorted_names(value)
            if not whole:
                own[key] = value
    for key in witnesses:
        if unit[key] not in _NO_VALUE:
            own[key], stable[key] = unit[key], SET
    for key in moving:
        own[key] = stable.pop(key)
    for key, rewrite in rewritten:
        value = unit[key]
        if type(value) is str and (lasting := rewrite(value)) != value:
            own[key], stable[key] = value, lasting
    if unit.get("NRestarts", "0") != "0":
        own["NRestarts"], stable["NRestarts"] = unit["NRestarts"], "0"
        _hold_between_restarts(stable, own)
    if "TriggeredBy" in unit or not name.endswith(".service"):
        _put_to_rest(name, stable, own)
    return stable, own


@lru_cache(maxsize=1024)
def _property_roles(keys: tuple[str, ...]) -> tuple[list[str], list[str], list[str], list[tuple[str, Rewrite]]]:
    moving = [key for key in keys if key not in _WITNESSES and _MOVING_PROPERTY.fullmatch(key)]
    commands = [key for key in keys if key.startswith(("Exec", "Timers")) and key not in (*moving, *_WITNESSES)]
    rewritten: list[tuple[str, Rewrite]] = [(key, _without_run_details) for key in commands]
    rewritten += [(key, rounded) for key in keys if SIZED_PROPERTY.fullmatch(key) and key not in moving]
    return [key for key in keys if key in DEPENDENCIES], [key for key in keys if key in _WITNESSES], moving, rewritten


def _without_run_details(command: str) -> str:
    return _RUN_DETAILS.sub(" }", command)


@lru_cache(maxsize=8192)
def _sorted_names(names: str) -> tuple[str, bool]:
    """systemd lists dependencies in hash order. Also says whether none of them was transient."""
    return _lasting_names(" ".join(sorted(names.split())))


@lru_cache(maxsize=4096)
def _lasting_names(names: str) -> tuple[str, bool]:
    lasting = " ".join(name for name in names.split() if not is_transient(name))
    return lasting, lasting == names


def _hold_between_restarts(stable: Entries, own: Entries) -> None:
    """A loop is caught now running and now waiting. Its count tells of it, and it must not fill the history."""
    if stable.get("SubState") in WAITING_TO_RESTART and len(str(own["NRestarts"])) > 1 and counts_restarts(stable):
        for key in _RUNNING.keys() & stable.keys():
            own[key], stable[key] = stable[key], _RUNNING[key]


def _put_to_rest(name: str, stable: Entries, own: Entries) -> None:
    """A timer whose job happens to be running is the same as one that waits."""
    state, trigger = stable.get("SubState"), stable.get("TriggeredBy")
    if state == "running" and (rest := _AT_REST.get(name.rpartition(".")[2])):
        own["SubState"], stable["SubState"] = rest
    elif state == "start" and type(trigger) is str and ".timer" in trigger and "ActiveState" in stable:
        own.update(ActiveState=stable["ActiveState"], SubState=state)
        stable.update(ActiveState="inactive", SubState="dead")


@lru_cache(maxsize=8192)
def _unit_facts(name: str, encoded: bytes) -> list[tuple[str, str]]:
    unit, key = orjson.loads(encoded), f"units.{escaped(name)}"
    if not isinstance(unit, dict):
        return list(nested(key, unit))
    if unit.get("LoadState") == "not-found" and unit.get("ActiveState") in (None, "inactive"):
        return []
    facts = [(key, PRESENT)]
    for detail, value in unit.items():
        text = " ".join(map(text_of, value)) if isinstance(value, list) else text_of(value)
        # systemd prints an unset property as empty, and some collectors leave it out.
        if value is None or text in ("", SET) or detail.endswith("Timestamp"):
            continue
        if detail in DEPENDENCIES:
            # The template has lost the other transient names already; the quoted ones have a backslash.
            if names := sorted(name for name in names_in(unit, detail) if not ("\\" in name and is_transient(name))):
                facts.append((f"{key}.{detail}", " ".join(names)))
        elif detail.startswith("Exec") or detail == "Environment":
            leaves = _environment(text) if detail == "Environment" else _commands(text)
            facts += ((f"{key}.{detail}:{leaf}", each) for leaf, each in leaves)
        else:
            facts.append((f"{key}.{detail}", text))
    return facts


def _commands(text: str) -> Facts:
    commands = [found.groups() for found in _COMMAND.finditer(text) if found.lastindex]
    for index, (command, lenient) in enumerate(commands or [(text, "")]):
        prefix = f"{index + 1}." if index else ""
        yield from ((prefix + leaf, value) for leaf, value in command_facts(command).items())
        if lenient not in ("", "no"):
            yield f"{prefix}ignore_errors", lenient


def _environment(text: str) -> Facts:
    try:
        assignments = shlex.split(text)
    except ValueError:
        assignments = text.split()
    lines = [f"{name}={shlex.quote(value)}" for name, _, value in (each.partition("=") for each in assignments)]
    return iter(file_facts("/etc/environment", "\n".join(lines)).items())


def _active_seconds(unit: Unit, now: datetime) -> float | None:
    """systemd writes `Mon 2026-02-23 20:40:46 UTC`; other zones' abbreviations are ambiguous."""
    if unit.get("SubState") in WAITING_TO_RESTART:
        return 0
    since = unit.get("ActiveEnterTimestamp")
    return age_of(since[4:-4], now) if isinstance(since, str) and since.endswith(" UTC") else None


def _may_be_chance(contrast: Contrast, layout: Layout) -> bool:
    key, clean = contrast.key, layout.clean

    def values(detail: str) -> set[str]:
        return {value for value in layout.values(f"{key.presence}.{detail}") if value}

    def has_sibling(kind: str) -> bool:
        return layout.values(f"{key.presence.rpartition('.')[0]}.{kind}") != {None}

    of_a_target = key.entry.endswith(".target") and key.detail not in ("", "UnitFileState")
    if of_a_target or key.detail in (*_REVERSE_DEPENDENCIES, "ConditionResult"):
        return True
    enabled = any(state.startswith("enabled") for state in values("UnitFileState"))
    is_service = key.entry.endswith(".service")
    by_timer = is_service and (has_sibling("timer") or any(".timer" in each for each in values("TriggeredBy")))
    is_triggered = (
        values("TriggeredBy") or "dbus" in values("Type") or has_sibling("socket") or has_sibling("automount")
    )
    # A generator enables a console's getty for one boot, if the console is there in time.
    on_demand = (not enabled and is_triggered) or (
        "enabled" not in values("UnitFileState") and _ON_DEMAND.fullmatch(key.entry)
    )
    stays_up = not values("SubState").isdisjoint(("running", "mounted", "active")) or not values("SubState")
    if contrast.is_on_one_side and None in layout.values(key.presence) and key.detail in _TELLS_IF_ABSENT:
        # systemd forgets an idle unit that nothing refers to.
        runs = "active" in values("ActiveState") and stays_up and not (by_timer or on_demand or "@" in key.entry)
        return not (enabled or clean or runs or "masked" in values("LoadState"))
    if not key.is_state:
        return False
    # A condition may rightly skip a job of the first boot, or a service for other hardware.
    is_a_daemon = enabled and is_service and "running" in values("SubState") and layout.on_like_machines
    must_run = is_a_daemon or any(pattern.fullmatch(key.entry) for pattern in _ESSENTIAL)
    skipped = not must_run and any(_was_skipped(template, unescaped(key.entry)) for template in contrast.templates)
    if by_timer or on_demand or (not clean and (skipped or key.detail != "ActiveState")):
        return True
    sides = (contrast.odd, contrast.usual)
    if any(value and _PASSING.fullmatch(value) for value in sides):
        # Any node may be caught in the middle of a restart, but not many at once.
        return not (enabled and "activating" in sides and (clean or layout.rarer >= _TOO_MANY_AT_ONCE))
    return not enabled and "exited" in values("SubState")


def _was_skipped(template: Template, name: str) -> bool:
    """A unit that never started reads `ConditionResult=no` too, but has no time for it."""
    units = units_of(template)
    unit, has_times = units.get(name, {}), any("ConditionTimestamp" in each for each in units.values())
    return unit.get("ConditionResult") == "no" and (unit.get("ConditionTimestamp") == SET or not has_times)
