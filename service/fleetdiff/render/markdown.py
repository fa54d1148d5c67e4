"""The report as Markdown, for a pull request or a ticket. Nothing that a node sent can become markup."""

import re
from collections.abc import Sequence

from fleetdiff.model.finding import Finding, Value
from fleetdiff.model.report import Report
from fleetdiff.model.words import counted, listed, one_line, printable
from fleetdiff.render.changes import timing
from fleetdiff.render.highlight import Span
from fleetdiff.render.sides import changed_lines, table_of
from fleetdiff.render.summary import SetAside, by_reason, conclusion, gaps, scope, waiver_note, who

_MOST_FACTS = 20
_MOST_VALUES = 5
_MOST_NODES = 10
_WORTH_POINTING_OUT = 12  # shared characters; with fewer, the difference is plain to see
_MARKUP = re.compile(r"[\\`*\[\]<>|&~#$]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=\d)[.)](?= )")
# Forges turn these into links and mentions whatever is escaped; only code is left alone.
_LINKED = re.compile(r"(?<!\S)(\S*?(?:://|www\.|@)\S*?)(?=[.,;:)]?(?:\s|$))")


def escaped(text: str) -> str:
    parts = _LINKED.split(one_line(text))
    return "".join(code(part) if place % 2 else _MARKUP.sub(r"\\\g<0>", part) for place, part in enumerate(parts))


def code(text: str, *, in_table: bool = False) -> str:
    text = one_line(text).replace("|", "\\|") if in_table else one_line(text)
    fence = _fence(text, 1)
    padded = text.startswith("`") or text.endswith("`") or (text.strip() and text[0] == text[-1] == " ")
    return f"{fence} {text} {fence}" if padded else f"{fence}{text or ' '}{fence}"


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def report_markdown(
    report: Report, *, set_aside: list[SetAside] | None = None, full: bool = False, lead: str = ""
) -> str:
    lead = escaped(lead) or f"{escaped(scope(report))}. Found: {conclusion(report)}"
    blocks = [f"## fleetdiff: {report.verdict.upper()}", lead]
    blocks += [f"**Too little data.** {escaped(gap)}" for gap in gaps(report)]
    blocks += [escaped(report.not_compared)] if report.not_compared else []
    blocks += [finding_markdown(finding, full=full).rstrip() for finding in report.findings]
    for change in report.changes:
        blocks.append(f"### Change in progress ({change.state}): {escaped(change.title)}")
        blocks.append(escaped(f"In {change.environment}, on {change.how_far()}. {change.note} {timing(change)}"))
        progress = [[_text_cell(each.group), f"{each.new:,}", f"{each.old:,}"] for each in change.groups]
        blocks.append(_table(["Group", "New", "Old"], progress))
    for reason, rows in by_reason(set_aside or []):
        blocks.append(f"### Set aside: {escaped(reason)} ({len(rows):,})")
        cells = [
            [
                code(row.environment, in_table=True),
                code(row.key, in_table=True),
                _cell(row.values, row.values),
                _text_cell(row.explanation),
            ]
            for row in rows
        ]
        blocks.append(_table(["Environment", "Fact", "Values", "Why"], cells))
    return "\n\n".join(blocks) + "\n"


def finding_markdown(finding: Finding, *, full: bool = False, over: tuple[str, str] | None = None) -> str:
    """`over` is for one that is not in the report: the word for its state, and a sentence on when it was."""
    kind = finding.kind + (" (inferred)" if finding.inferred else "")
    where = " in ".join(filter(None, [who(finding), listed(finding.groups)])) if finding.groups else ""
    about = [kind, escaped(finding.environment), escaped(where), code(finding.id)]
    state, note = over or (finding.severity.capitalize(), waiver_note(finding))
    blocks = [f"### {state}: {escaped(finding.title)}", " · ".join(filter(None, about))]
    blocks += [escaped(note), escaped(finding.summary)]
    facts = [fact for fact in finding.facts if fact.values]
    most = len(facts) if full else _MOST_FACTS
    if facts:
        table = table_of(finding, facts[:most])
        rows = [
            [code(fact.key, in_table=True), *(_cell(values, fact.values) for values in sides)]
            for fact, sides in table.rows
        ]
        blocks.append(_table(["Fact", *(_text_cell(heading.full) for heading in table.headings)], rows))
    if facts[most:]:
        blocks.append(f"And {counted(len(facts) - most, 'more fact')}; `fleetdiff diff --full` lists them.")
    if finding.chain:
        steps = [f"- {code(link.source)} → {code(link.to)}: {escaped(link.because)}" for link in finding.chain]
        blocks += ["**From cause to effect**", "\n".join(steps)]
    if finding.leads:
        blocks += ["**What sets these nodes apart**", "\n".join(f"- {escaped(lead.title)}" for lead in finding.leads)]
    if finding.advice:
        steps = [f"{number}. {escaped(step)}" for number, step in enumerate(finding.advice, 1)]
        blocks += ["**What was advised**" if over else "**What to do**", "\n".join(steps)]
    for evidence in finding.evidence:
        fence = _fence(evidence.text, 3)
        blocks += [
            escaped(f"{evidence.title} ({evidence.group}):"),
            f"{fence}\n{printable(evidence.text).rstrip()}\n{fence}",
        ]
    if finding.nodes:
        blocks.append("Nodes: " + escaped(listed(finding.nodes, _MOST_NODES, finding.node_count)))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _text_cell(text: str) -> str:
    return re.sub(r"(?<!\\)\|", r"\\|", escaped(text))


def _cell(values: Sequence[Value], among: Sequence[Value]) -> str:
    lines: list[str] = []
    for value in values[:_MOST_VALUES]:
        lines += map(_marked, changed_lines(value, among))
        if len(values) > 1:
            lines[-1] += f" ({value.count:,})"
    if values[_MOST_VALUES:]:
        lines.append(f"and {counted(len(values) - _MOST_VALUES, 'more value')}")
    return "<br>".join(lines)


def _marked(spans: list[Span]) -> str:
    """The value whole, so that it can be copied, and after it the part that differs."""
    whole = code("".join(text for text, _ in spans), in_table=True)
    parts = [code(text, in_table=True) for text, differs in spans if differs and text.strip()]
    if not parts:
        return whole
    mostly = sum(len(text) for text, differs in spans if not differs) < _WORTH_POINTING_OUT
    return f"**{whole}**" if mostly else f"{whole} (differs in **{' '.join(parts)}**)"


def _table(headings: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [headings, ["---"] * len(headings), *rows])
