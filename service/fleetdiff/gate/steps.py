"""User data's steps in their order, each with what may keep it from being run."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

_BRANCHING = ("case", "while", "until")
_BLOCKS = ("if", "for", "select", "(", *_BRANCHING)
_JOINTS = ("&&", "||", "|", "!")
_WHEN_PARTS_RUN = ("boothook:", "bootcmd:", "runcmd:", "per-boot:", "per-instance:", "per-once:")
_QUESTION = re.compile(r"(?:\[\[?|test|[ep]?grep|which|command|type|systemctl (?:-\S+ )*(?:is-\S+|cat|status))(?!\S)")
_LONGEST_CONDITION = 20


@dataclass(frozen=True)
class Step:
    """A command, or a word of the shell's grammar, which has no value."""

    key: str  # without `bootstrap.`
    value: str = ""
    obstacle: str = ""  # empty if the step is sure to be run


def steps_of(facts: Mapping[str, str], holds: Callable[[Sequence[Step]], bool]) -> Iterator[Step]:
    """The commands and writes. `holds` says whether a condition, given as its steps, is known to be true."""
    entered: list[bool] = []  # for each open block, whether it is sure to be
    condition: list[Step] = []  # since the last `if`
    chain: list[Step] = []  # what `&&`, `||` and `|` join this step to
    unreached = ""
    for step in _in_order(facts):
        name = step.key
        if chain and name not in _JOINTS and chain[-1].key not in _JOINTS:
            chain = []
        is_sure = _follows(chain, holds)
        if name in _BLOCKS:
            entered.append(is_sure and name not in _BRANCHING)
        elif name in ("then", "else", "elif") and entered:
            entered[-1] = entered[-1] and name == "then" and holds(condition)
        elif name == "end":
            del entered[-1:]
        elif name in _WHEN_PARTS_RUN:
            unreached = ""
        elif name.endswith("()"):
            unreached = "in a function that is never called"
        elif name.startswith("/") and name.endswith(":"):
            unreached = f"in {name[:-1]}, which may not run during the bootstrap"
        elif step.value or name.startswith("file."):
            obstacle = unreached or ("" if is_sure and all(entered) else "only under a condition")
            yield Step(name, step.value, obstacle)
            # Any other exit fails the bootstrap, and most often ends a `|| { ...; }`, whose braces leave no step.
            if step.value in ("exit", "exit 0") and not obstacle:
                unreached = "after the script has exited"
        chain = [*chain[-_LONGEST_CONDITION:], step]
        condition = [] if name == "if" else [*condition[-_LONGEST_CONDITION:], step]


def _follows(chain: Sequence[Step], holds: Callable[[Sequence[Step]], bool]) -> bool:
    """Before `&&`, a command that does something is expected to succeed. One that asks something is a condition."""
    names = {step.key for step in chain}
    if "||" in names:
        return False
    asks = any(_QUESTION.match(step.value) for step in chain)
    return "&&" not in names or not asks or holds(chain)


def _in_order(facts: Mapping[str, str]) -> Iterator[Step]:
    """A fact has a line for each time that its step is taken, but only one for the same thing twice running."""
    names = [name for name in facts.get("bootstrap.order", "").splitlines() if not name.startswith("(with ")]
    lines = {}
    for name, times in Counter(names).items():
        own = facts.get(f"bootstrap.{name}", "").splitlines()
        lines[name] = iter(own[:1] * (times - len(own)) + own)
    return (Step(name, next(lines[name], "")) for name in names)
