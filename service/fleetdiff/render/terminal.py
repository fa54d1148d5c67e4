"""The report for a terminal: the worst finding first, each from cause to symptom, and the verdict last."""

from collections.abc import Sequence

from fleetdiff.compare.report import Fact, Finding, Report, Value
from fleetdiff.render.highlight import Span, shortened
from fleetdiff.render.screen import Screen, length
from fleetdiff.render.sides import Table, changed_lines, short_names, spans_of, table_of
from fleetdiff.render.summary import SetAside, by_reason, conclusion, gaps, scope, waiver_note
from fleetdiff.render.text import counted, listed, one_line

_MOST_FACTS = 6
_MOST_VALUES = 3
_MOST_LINES = 6
_MOST_FINDINGS = 20
_LONG_VALUE = 240
_GUTTER = " │ "


def report_text(
    report: Report, screen: Screen, *, set_aside: list[SetAside] | None = None, full: bool = False, hints: bool = True
) -> str:
    """Without `full`, long lists are cut, and what an earlier finding's table showed is not shown again."""
    screen.paragraph(scope(report), "quiet")
    writer = _Findings(report, screen, full)
    for place, finding in enumerate(report.findings):
        screen.add()
        writer.add(finding, brief=not full and (place >= _MOST_FINDINGS or finding.waiver is not None))
    if set_aside is not None:
        _add_set_aside(report, set_aside, screen)
    screen.add()
    for gap in gaps(report):
        screen.paragraph(gap, "unknown", rest="  ")
    more = ["--full shows the rest"] if writer.left_out else []
    more += ["--show-set-aside lists what was expected"] if set_aside is None and report.set_aside else []
    if hints and more:
        screen.paragraph("; ".join(more) + ".", "quiet")
    screen.add(screen.styled(report.verdict.upper(), report.verdict), ": ", screen.styled(conclusion(report)))
    return screen.text()


def finding_text(finding: Finding, report: Report) -> str:
    """One finding in full, without colour."""
    screen = Screen()
    _Findings(report, screen, full=True).add(finding, brief=False)
    return screen.text()


class _Findings:
    def __init__(self, report: Report, screen: Screen, full: bool) -> None:
        self.left_out = False
        self._screen = screen
        self._full = full
        self._groups = {each.name: [group.name for group in each.groups] for each in report.environments}
        self._shown: dict[str, set[str]] = {}  # the keys in each finding's table

    def add(self, finding: Finding, *, brief: bool) -> None:
        screen = self._screen
        self._heading(finding)
        screen.paragraph(finding.title, "strong")
        screen.paragraph(waiver_note(finding), first="  ")
        if brief:
            self.left_out = True
            return
        told = {key for other in finding.related for key in self._shown.get(other, ())}
        facts = [fact for fact in finding.facts if fact.values and (self._full or fact.key not in told)]
        if self._full or not finding.facts:
            screen.paragraph(finding.summary, first="  ")
        most = len(facts) if self._full else _MOST_FACTS
        if facts:
            self._table(finding, table_of(finding, facts[:most], self._groups.get(finding.environment, ())))
        self._shown[finding.id] = told | {fact.key for fact in facts[:most]}
        if facts[most:]:
            screen.paragraph(f"and {counted(len(facts) - most, 'more fact')}", "quiet", first="  ")
        self.left_out |= bool(facts[most:] or finding.evidence or finding.chain) and not self._full
        if self._full:
            self._details(finding)
        for number, step in enumerate(finding.advice, 1):
            screen.paragraph(step, first=f"  {number}. " if finding.advice[1:] else "  Next: ")

    def _heading(self, finding: Finding) -> None:
        screen = self._screen
        severity = "WAIVED" if finding.waiver else finding.severity.upper()
        about = [finding.kind + (" (inferred)" if finding.inferred else "")]
        about += [finding.environment] if len(self._groups) > 1 else []
        about += [counted(finding.node_count, "node")] if finding.node_count else []
        about += [f"since {finding.since:%Y-%m-%d %H:%M}"] if finding.since else []
        middle = one_line(f" {' · '.join(about)} ")
        rule = "─" * max(2, screen.width - len(severity) - len(middle) - len(finding.id) - 1)
        screen.add(
            screen.styled(severity, "quiet" if finding.waiver else finding.severity),
            middle,
            screen.styled(f"{rule} {finding.id}", "quiet"),
        )

    def _table(self, finding: Finding, table: Table) -> None:
        """A row for each fact whose values fit side by side; a longer one has a line for each side."""
        screen = self._screen
        effects = {link.to for link in finding.chain}
        keys = [one_line(("└ " if fact.key in effects else "") + fact.key) for fact, _ in table.rows]
        cells = [[self._cell(values, fact) for values in sides] for fact, sides in table.rows]
        headings: list[list[Span]] = [[(side.heading, False)] for side in table.sides]
        fitting, widths = _layout(keys, cells, headings, screen.width)
        names: list[list[Span]] = [[(side.name, False)] for side in table.sides]
        if len((narrower := _layout(keys, cells, names, screen.width))[0]) > len(fitting):
            headings, (fitting, widths) = names, narrower
        for place, (fact, _) in enumerate(table.rows):
            if place not in fitting:
                screen.add("  ", screen.styled(keys[place]))
                self._stacked(finding, fact)
                continue
            if place == min(fitting):
                titles = [
                    screen.styled(one_line(heading[0][0]).ljust(width), "strong")
                    for heading, width in zip(headings, widths[1:], strict=True)
                ]
                screen.add("  ", screen.styled(_GUTTER, "quiet").join([" " * widths[0], *titles]))
            self._row(keys[place], [cell or [] for cell in cells[place]], widths)

    def _cell(self, values: list[Value], fact: Fact) -> list[Span] | None:
        """None where the values cannot share one line."""
        if len(values) > _MOST_VALUES or any("\n" in (value.value or "") for value in values):
            return None
        spans: list[Span] = []
        for value in values:
            spans += [(", ", False)] if spans else []
            spans += spans_of(value, fact.values)
        return spans or [("-", False)]

    def _row(self, key: str, cells: list[list[Span]], widths: list[int]) -> None:
        screen = self._screen
        gutter = screen.styled(_GUTTER, "quiet")
        sized = list(zip(cells, widths[1:], strict=True))
        marked = [screen.marked(cell) + " " * (width - length(cell)) for cell, width in sized]
        screen.add("  ", gutter.join([key.ljust(widths[0]), *marked]))
        carets = [(screen.carets(cell) if length(cell) > 16 else "").ljust(width) for cell, width in sized]
        if "".join(carets).strip() and any(not differs and len(text) > 7 for cell in cells for text, differs in cell):
            screen.add("  ", gutter.join([" " * widths[0], *carets]))

    def _stacked(self, finding: Finding, fact: Fact) -> None:
        names = short_names(self._groups.get(finding.environment, ()))
        most = len(fact.values) if self._full else _MOST_VALUES
        self.left_out |= add_values(fact.values, names, self._screen, most=most, whole=self._full)

    def _details(self, finding: Finding) -> None:
        screen = self._screen
        for link in finding.chain:
            screen.paragraph(f"{link.source} -> {link.to}: {link.because}", first="  Why: ")
        for evidence in finding.evidence:
            screen.paragraph(f"{evidence.title} ({evidence.group}):", "quiet", first="  ")
            for line in evidence.text.strip("\n").split("\n"):
                screen.add("    ", screen.styled(line.expandtabs(4)))
        for folded in finding.folded:
            screen.paragraph(f"{folded.title} ({folded.id})", first="  Includes: ")
        screen.paragraph(listed(finding.nodes, len(finding.nodes), finding.node_count), first="  Nodes: ")


def _layout(
    keys: list[str], cells: list[list[list[Span] | None]], headings: list[list[Span]], room: int
) -> tuple[set[int], list[int]]:
    """The rows that fit beside each other, narrowest first, and the widths of the columns."""
    room -= 2 + len(_GUTTER) * len(headings)
    widths = [0, *map(length, headings)]
    needs = {
        place: [len(key), *(length(cell or []) for cell in row)]
        for place, (key, row) in enumerate(zip(keys, cells, strict=True))
        if None not in row
    }
    fitting = set()
    for place, need in sorted(needs.items(), key=lambda item: sum(item[1])):
        wider = list(map(max, widths, need))
        if sum(wider) <= room:
            fitting.add(place)
            widths = wider
    return fitting, widths


def add_values(values: Sequence[Value], names: dict[str, str], screen: Screen, *, most: int, whole: bool) -> bool:
    """Each value after those who have it. Returns whether anything was left out."""
    labels = [_holders(value, values, names) for value in values[:most]]
    width = max(map(len, labels), default=0) + 2
    cut = len(values) > most
    for value, label in zip(values, labels, strict=False):
        lines = changed_lines(value, values)
        for line in lines if whole else lines[:_MOST_LINES]:
            short = line if whole or length(line) < _LONG_VALUE or "://" in (value.value or "") else shortened(line)
            screen.value(label.ljust(width), short, 4)
            cut |= short != line
            label = ""
        if not whole and lines[_MOST_LINES:]:
            screen.add("    ", screen.styled(f"and {counted(len(lines) - _MOST_LINES, 'more line')}", "quiet"))
            cut = True
    if values[most:]:
        screen.add("    ", screen.styled(f"and {counted(len(values) - most, 'more value')}", "quiet"))
    return cut


def _holders(value: Value, values: Sequence[Value], names: dict[str, str]) -> str:
    shared = any(other is not value and set(other.groups) & set(value.groups) for other in values)
    if shared:
        return counted(value.count, "node")
    if len(value.groups) > 1 and len(values) == 2 and value is values[1]:
        return "the others"
    return listed([names.get(group, group) for group in value.groups], 1)


def _add_set_aside(report: Report, set_aside: list[SetAside], screen: Screen) -> None:
    names = {each.name: short_names([group.name for group in each.groups]) for each in report.environments}
    for reason, rows in by_reason(set_aside):
        screen.add()
        screen.add(screen.styled("SET ASIDE", "strong"), screen.styled(f" {reason} · {counted(len(rows), 'fact')}"))
        explained = ""
        for row in sorted(rows, key=lambda row: (row.explanation, row.environment, row.key)):
            if row.explanation != explained:
                screen.paragraph(explained := row.explanation)
            screen.add("  ", screen.styled(row.key + (f" ({row.environment})" if len(names) > 1 else "")))
            add_values(row.values, names.get(row.environment, {}), screen, most=_MOST_VALUES, whole=False)
