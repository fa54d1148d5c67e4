"""Whether user data keeps a unit from starting: on the first boot, and on every later one."""

from collections.abc import Mapping

_CONDITIONS = ("if", "case", "while", "until")
_OTHER_BLOCKS = ("for", "select", "(")
_STOPPING_VERBS = ("mask", "disable", "stop", "kill")
_WHEN_PARTS_RUN = ("boothook:", "bootcmd:", "runcmd:", "per-boot:", "per-instance:", "per-once:")


def key_of(unit: str) -> str:
    return f"bootstrap.systemctl.{unit}"


def only_stops(facts: Mapping[str, str], unit: str) -> bool:
    """The user data does something to the unit, and all of it is against it."""
    verbs = facts.get(key_of(unit), "").splitlines()
    return bool(verbs) and all(verb.partition(" ")[0] in _STOPPING_VERBS for verb in verbs)


def why_not_stopped(facts: Mapping[str, str], unit: str) -> str | None:
    """None if the unit is sure not to run. `facts` are those of the bootstrap section."""
    masked = disabled = stopped = False
    for line in facts.get(key_of(unit), "").splitlines():
        verb, *flags = line.split()
        lasting = "--runtime" not in flags
        if verb in ("mask", "unmask"):
            masked = verb == "mask" and lasting
        if verb in ("disable", "enable", "reenable"):
            disabled = verb == "disable" and lasting
        if verb in ("stop", "start", "restart") or "--now" in flags:
            stopped = verb in _STOPPING_VERBS
    if masked or (disabled and stopped):
        return _why_not_reached(facts.get("bootstrap.order", "").splitlines(), unit)
    if disabled:
        return f"The user data disables {unit}, but its start is already queued for that boot; `disable` leaves it so."
    if stopped:
        return f"The user data stops {unit}, but it starts again with the next boot."
    return f"Nothing in the user data keeps {unit} from starting."


def _why_not_reached(steps: list[str], unit: str) -> str | None:
    wanted = key_of(unit).removeprefix("bootstrap.")
    blocks: list[str] = []
    obstacle = ""
    reason = "in a way that cannot be followed"
    for previous, step in zip(["", *steps], steps, strict=False):
        conditional = any(block in _CONDITIONS for block in blocks) or previous == "||"
        if step in (*_CONDITIONS, *_OTHER_BLOCKS):
            blocks.append(step)
        elif step == "end":
            del blocks[-1:]
        elif step in _WHEN_PARTS_RUN:
            obstacle = ""
        elif step.endswith("()"):
            obstacle = "in a function that is never called"
        elif step.startswith("/") and step.endswith(":"):
            obstacle = f"in {step[:-1]}, which may not run during the bootstrap"
        elif step == "command.exit" and not conditional and previous != "&&":
            obstacle = "after the script has exited"
        elif step == wanted:
            if not obstacle and not conditional:
                return None
            reason = obstacle or "only under a condition"
    return f"The user data stops {unit}, but {reason}."
