"""A check's result: the report, with what a proposal would change and what was left out of the verdict."""

from collections.abc import Iterator

from fleetdiff.compare.report import Value
from fleetdiff.gate.documents import Change, CheckResult
from fleetdiff.gate.fields import spoken
from fleetdiff.render.formats import Format, print_report
from fleetdiff.render.markdown import code, escaped, report_markdown
from fleetdiff.render.screen import Screen, write
from fleetdiff.render.summary import tally
from fleetdiff.render.terminal import add_values, report_text
from fleetdiff.render.text import counted, shown_value

_MOST_CHANGES = 8
_MOST_CHANGES_IN_MARKDOWN = 50


def print_check(result: CheckResult, output_format: Format, *, full: bool = False) -> None:
    if output_format == "text":
        write(_text(result, full))
    elif output_format == "markdown":
        write(_markdown(result, full))
    else:
        print_report(result, output_format, fail_on=result.fail_on, full=full)


def _sections(result: CheckResult) -> Iterator[tuple[str, list[str]]]:
    preflight = result.preflight
    if preflight:
        yield "It would close", [each.title for each in preflight.closes]
        yield "It would cure, on new nodes", [each.title for each in preflight.cures]
        yield "Notes", preflight.notes
    yield "Under way", [] if "not converged" in (result.too_little_data or "") else result.waiting_for
    yield "Open already, and not counted", [f"{each.title} ({each.id})" for each in result.existing]


def _conclusion(result: CheckResult) -> str:
    subject = f"the proposal for {result.scope}" if result.preflight else str(result.scope)
    subject += f" since {spoken(result.since)}" if result.since else ""
    if result.verdict == "unknown":
        return (
            f"{subject}: {'not converged' if 'not converged' in (result.too_little_data or '') else 'too little data'}."
        )
    changes = f"{counted(len(result.preflight.changes), 'fact')} would change; " if result.preflight else ""
    return f"{subject}: {changes}{tally(result) or 'no findings'}."


def _changes(result: CheckResult) -> list[Change]:
    """What was proposed comes before what comes with it."""
    changes = result.preflight.changes if result.preflight else []
    shown = [change for change in changes if change.key != "bootstrap.order"] or changes
    return sorted(shown, key=lambda change: not change.key.startswith(("image.", "bootstrap.")))


def _text(result: CheckResult, full: bool) -> str:
    findings, _, _ = report_text(result, Screen.of_stdout(), full=full, hints=False).rstrip("\n").rpartition("\n")
    screen = Screen.of_stdout()
    if result.too_little_data:
        screen.add()
    if changes := _changes(result):
        screen.paragraph("It would change", "strong")
        most = len(changes) if full else _MOST_CHANGES
        for change in changes[:most]:
            screen.add("  ", screen.styled(change.key))
            values = [Value(value=value, groups=[f"now {place}"], count=1) for place, value in enumerate(change.before)]
            values = [*values[:2], Value(value=change.after, groups=["proposed"], count=1)]
            _add_change(values, screen, full)
        if changes[most:]:
            screen.paragraph(f"and {counted(len(changes) - most, 'more fact')}; --full shows all", "quiet", first="  ")
        screen.add()
    for heading, lines in _sections(result):
        if lines:
            screen.paragraph(heading, "strong")
            for line in lines:
                screen.paragraph(line, first="  - ")
            screen.add()
    screen.add(screen.styled(result.verdict.upper(), result.verdict), ": ", screen.styled(_conclusion(result)))
    return f"{findings}\n{screen.text()}"


def _add_change(values: list[Value], screen: Screen, full: bool) -> None:
    names = {"now 0": "now", "now 1": "or"}
    add_values(values, names, screen, most=len(values), whole=full)


def _markdown(result: CheckResult, full: bool) -> str:
    heading, _, *findings = report_markdown(result, full=full).rstrip("\n").split("\n\n")
    conclusion = _conclusion(result)
    blocks = [heading, escaped(conclusion[0].upper() + conclusion[1:] if result.preflight else conclusion), *findings]
    if changes := _changes(result):
        most = len(changes) if full else _MOST_CHANGES_IN_MARKDOWN
        rows = ["| Fact | Now | Proposed |", "|---|---|---|"]
        for change in changes[:most]:
            before = ", ".join(_cell(shown_value(value)) for value in change.before)
            rows.append(f"| {_cell(change.key)} | {before} | {_cell(shown_value(change.after))} |")
        blocks += ["### It would change", "\n".join(rows)]
        blocks += [f"And {counted(len(changes) - most, 'more fact')}."] if changes[most:] else []
    for title, lines in _sections(result):
        blocks += [f"### {title}", "\n".join(f"- {escaped(line)}" for line in lines)] if lines else []
    return "\n\n".join(blocks) + "\n"


def _cell(text: str) -> str:
    return code(text, in_table=True)
