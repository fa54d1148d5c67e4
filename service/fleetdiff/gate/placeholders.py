"""What a template left where a node needs a value: in a URL, or in what joins it to its cluster."""

import re
from collections.abc import Iterator
from dataclasses import replace

from fleetdiff.model.words import cut
from fleetdiff.parsers.flaws import Flaw
from fleetdiff.parsers.shell.faults import RENDER, UNRENDERED
from fleetdiff.parsers.shell.recorder import UserData
from fleetdiff.parsers.words import without_substitutions
from fleetdiff.sections.knowledge import known

_NEEDS_A_VALUE = known("bootstrap", "needs_a_value")
_JOINS = known("bootstrap", "joins")
_NOT_SHELL = ("nodeconfig.", "settings.", "url.include")
_JINJA = re.compile(r"\{\{[^{}\n]*+\}\}")
_OTHER_TEMPLATES = re.compile(r"<%=[^%\n]*+%>|\$\{\$\}\{\w+\}|\$\{[A-Za-z_]\w*+\.[^{}\n]*+\}")
_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*+)(?:::\w+)?\}")
_OPTIONAL_ARGUMENTS = re.compile(r"(?<=\S)(?: \$\{\w+\}){1,50}+$")
_EMPTY = Flaw(
    "missing a value in a URL or in what joins the cluster",
    "Nothing in the user data sets the variable, so it is empty, or stays as it is written.",
    RENDER,
    is_fatal=False,
)


def placeholders_in(user_data: UserData) -> Iterator[Flaw]:
    for key, value in _needed(user_data):
        left = _OTHER_TEMPLATES.findall(value) + ([] if "template" in user_data.facts else _JINJA.findall(value))
        for found in _VARIABLE.finditer(value):
            if key.startswith(_NOT_SHELL):
                left.append(found[0])
            elif not user_data.names.is_set(found[1]) and found[1] not in user_data.names.open:
                yield replace(_EMPTY, subject=f"${{{found[1]}}}")
        for each in left:
            yield replace(UNRENDERED, subject=cut(each.replace("${$}", "$$"), 60))


def open_variables(user_data: UserData) -> set[str]:
    """Those in such places that only a file on the node, or a script's caller, could set."""
    read = {name for _, value in _needed(user_data) for name in _VARIABLE.findall(value)}
    return {name for name in read & user_data.names.open if not user_data.names.is_set(name)}


def _needed(user_data: UserData) -> Iterator[tuple[str, str]]:
    for key, value in user_data.facts.items():
        if _NEEDS_A_VALUE.fullmatch(key) or _JOINS.fullmatch(key):
            for line in without_substitutions(value).splitlines():
                if key.startswith("command."):  # After its first argument, a word that is empty does no harm.
                    line = _OPTIONAL_ARGUMENTS.sub("", line.partition(" ")[2])
                yield key, line
