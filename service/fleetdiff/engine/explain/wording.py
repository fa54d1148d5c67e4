"""A condition as a document, and in words."""

from collections.abc import Callable, Sequence

from fleetdiff.engine.explain.columns import AGE, COLLECTOR, LABELS, UNREAD, UPTIME, Value
from fleetdiff.engine.explain.conditions import Test, number_of
from fleetdiff.facts.matching import version_order
from fleetdiff.model.finding import Finding
from fleetdiff.model.fit import Bound, KeyCondition
from fleetdiff.model.keys import PRESENT, unescaped
from fleetdiff.model.words import number, one_line, shown_value
from fleetdiff.sections.containers import pod_owner
from fleetdiff.sections.registry import home, parse_key
from fleetdiff.sections.units import CRASH_LOOPING

_LONGEST_VALUE = 90
_OWN_TERMS = {UPTIME: "uptime", AGE: "age", COLLECTOR: "collector"}


def document(test: Test) -> KeyCondition:
    key = test.column.key
    bounds = [_bound(key, value) for value in test.values]
    match test.form:
        case "is":
            return KeyCondition(key=key, equals=str(test.values[0]))
        case "is_not":
            return KeyCondition(key=key, is_not=str(test.values[0]))
        case "absent" | "present":
            return KeyCondition(key=key, absent=test.form == "absent")
        case "at_least":
            return KeyCondition(key=key, at_least=bounds[0])
        case "at_most":
            return KeyCondition(key=key, at_most=bounds[0])
        case "between":
            return KeyCondition(key=key, at_least=bounds[0], at_most=bounds[1])


def _bound(key: str, value: Value) -> Bound:
    amount = number_of(value)
    if amount is None or (isinstance(value, str) and version_order(key, value) and "." in value):
        return str(value)
    return int(amount) if amount.is_integer() else amount


def title(
    tests: Sequence[Test], selected: tuple[int, int], others: tuple[int, int], loops: Callable[[str], bool]
) -> str:
    """Each count is of how many. `loops` knows the keys that hold the state of a crash-looping unit."""

    def said(test: Test) -> str:
        key = parse_key(test.column.key)
        is_loop = test.form == "is" and key.is_state and loops(key.text)
        return f"{unescaped(key.entry)} {CRASH_LOOPING}" if is_loop else _said(test)

    having = " and ".join(map(said, tests))
    does = "does" if others[0] == 1 else "do"
    return one_line(f"{selected[0]:,} of {selected[1]:,} have {having}; {others[0]:,} of {others[1]:,} others {does}")


def remark(tests: Sequence[Test], finding: Finding | None) -> str:
    """Where what leads may not be the cause itself. `finding` is one of a place, if these nodes have one."""
    natures = {test.column.nature for test in tests}
    if finding:
        return f"No one value sets these nodes apart, but the report has a finding on them: {finding.title}."
    if natures == {"place"}:
        places = " and the ".join(_term(test).removeprefix("label ").replace("_", " ") for test in tests)
        return (
            f"Only the {places} {'fit' if tests[1:] else 'fits'}: no setting sets these nodes apart, other than what is"
            " expected to differ there. Look at the network, the hardware, or the work that runs there."
        )
    if "setting" in natures:
        return ""
    if "measure" in natures:
        return "A measure may be a symptom. Leave its key out to look for what lies behind it."
    return "Look for something that builds up from boot, or that changed at that time."


def _term(test: Test) -> str:
    text = test.column.key
    if text in _OWN_TERMS:
        return _OWN_TERMS[text]
    if text.startswith(LABELS):
        return f"label {text.removeprefix(LABELS)}"
    if text.startswith(UNREAD):
        return f"unread section {text.removeprefix(UNREAD)}"
    key = parse_key(text)
    if test.column.nature == "measure":
        return unescaped(text).removeprefix("counters.")
    if owner := pod_owner(key):
        return f"pod {owner} with {key.detail}" if key.detail else f"pod {owner}"
    return str(home(key).term(key).readable()).removeprefix("image.")


def _said(test: Test) -> str:
    term, unit = _term(test).removeprefix("label "), " days" if test.column.nature == "age" else ""
    values = [number(each) if isinstance(each, float) else shown_value(each, _LONGEST_VALUE) for each in test.values]
    match test.form:
        case "absent":
            return f"no {term}"
        case "present":
            return term
        case "is" if values[0] in (PRESENT, "loaded"):
            return term
        case "is":
            is_version = version_order(test.column.key, str(test.values[0])) is not None
            return f"{term} {values[0]}" if is_version else f"{term} = {values[0]}"
        case "is_not":
            return f"{term} other than {values[0]}"
        case "between":
            return f"{term} from {values[0]} to {values[1]}{unit}"
        case _:
            return f"{term} {test.form.replace('_', ' ')} {values[0]}{unit}"
