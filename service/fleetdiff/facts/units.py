"""Which of systemd's units and properties hold still, and which belong to the moment."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from fleetdiff.facts.sized import SIZED_PROPERTY, rounded

Rewrite = Callable[[str], str]

SET = "(set)"  # in a template: the node has a value here, and its residue holds it

DEPENDENCIES = frozenset(
    "Requires Requisite Wants BindsTo PartOf Upholds Conflicts After Before OnFailure OnSuccess Triggers TriggeredBy "
    "RequiredBy RequisiteOf WantedBy BoundBy UpheldBy ConsistsOf ConflictedBy RequiresMountsFor Names "
    "PropagatesReloadTo ReloadPropagatedFrom DropInPaths".split()
)
# Their values move, but whether they have one tells a unit that never started from one that has finished.
START_TIMES = ("ActiveEnterTimestamp", "InactiveExitTimestamp", "ExecMainStartTimestamp")
WITNESSES = frozenset((*START_TIMES, "ConditionTimestamp", "Job"))

WAITING_TO_RESTART = ("auto-restart", "auto-restart-queued")

_RUNNING = {"ActiveState": "active", "SubState": "running", "Result": "success"}
_NO_VALUE = ("", "0", "n/a", None)
_MOVING_PROPERTY = re.compile(
    r".*(Timestamp(Monotonic)?|PID|Current|Peak|UsageNSec)|InvocationID|ControlGroupId|MemoryAvailable|Status(Text|Errno)"
    r"|I[OP](Read|Write|Ingress|Egress)(Bytes|Packets|Operations)|NextElapse.*|LastTrigger.*|ExecMain(Code|Status)"
    r"|N(Accepted|Connections|Refused|FileDescriptorStore)|Job"
)
_TRANSIENT_UNIT = re.compile(
    r".*\.(scope|device)|(session|user)-c?\d+\.slice|user(-runtime-dir)?@\d+\.service|(kubepods|ecstasks).*\.slice"
    r"|run-(r[0-9a-f]{8,}|u\d+|p\d+-i\d+)\.\w+|run-(netns|containerd|docker|user|credentials|crio|k3s|snapd-ns)-.*\.mount"
    r"|.*-(kubelet-(pods|plugins)|docker-(overlay2?|containers)|containerd-(io\.|tmpmounts)|containers-storage).*\.mount"
    r"|.*@\d+-.*\.service|.*@(veth|cali|eni|lxc|tap)\w+\.service|(blockdev|systemd-fsck)@.*"
)
_RUN_DETAILS = re.compile(r" ; start_time=\[[^}]*\}| ; next_elapse=[^}]*\}")
_AT_REST = {"timer": ("running", "waiting"), "socket": ("running", "listening"), "path": ("running", "waiting")}


@lru_cache(maxsize=8192)
def is_transient(name: str) -> bool:
    """Sessions, pods' scopes and mounts, devices, and one-off jobs."""
    return _TRANSIENT_UNIT.fullmatch(name) is not None


def split_units(units: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The units as a template holds them, and the properties that this node's residue lays over those."""
    shared: dict[str, Any] = {}
    residue: dict[str, Any] = {}
    for name, unit in units.items():
        if type(unit) is not dict:
            shared[name] = unit
            continue
        if unit.get("UnitFileState") == "transient" or is_transient(name):
            residue[name] = unit
            continue
        lists, witnesses, moving, rewritten = _property_roles(tuple(unit))
        shared[name] = stable = unit.copy()
        own = {}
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
        if own:
            residue[name] = own
    return shared, residue


@lru_cache(maxsize=1024)
def _property_roles(keys: tuple[str, ...]) -> tuple[list[str], list[str], list[str], list[tuple[str, Rewrite]]]:
    moving = [key for key in keys if key not in WITNESSES and _MOVING_PROPERTY.fullmatch(key)]
    commands = [key for key in keys if key.startswith(("Exec", "Timers")) and key not in (*moving, *WITNESSES)]
    rewritten: list[tuple[str, Rewrite]] = [(key, _without_run_details) for key in commands]
    rewritten += [(key, rounded) for key in keys if SIZED_PROPERTY.fullmatch(key) and key not in moving]
    return [key for key in keys if key in DEPENDENCIES], [key for key in keys if key in WITNESSES], moving, rewritten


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


def _hold_between_restarts(stable: dict[str, Any], own: dict[str, Any]) -> None:
    """A loop is caught now running and now waiting. Its count tells of it, and it must not fill the history."""
    if stable.get("SubState") in WAITING_TO_RESTART and len(str(own["NRestarts"])) > 1:
        for key in _RUNNING.keys() & stable.keys():
            own[key], stable[key] = stable[key], _RUNNING[key]


def _put_to_rest(name: str, stable: dict[str, Any], own: dict[str, Any]) -> None:
    """A timer whose job happens to be running is the same as one that waits."""
    state, trigger = stable.get("SubState"), stable.get("TriggeredBy")
    if state == "running" and (rest := _AT_REST.get(name.rpartition(".")[2])):
        own["SubState"], stable["SubState"] = rest
    elif state == "start" and type(trigger) is str and ".timer" in trigger and "ActiveState" in stable:
        own.update(ActiveState=stable["ActiveState"], SubState=state)
        stable.update(ActiveState="inactive", SubState="dead")
