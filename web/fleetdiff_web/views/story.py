"""A finding as a story: its steps from cause to effect, with each group's state at each."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from fleetdiff.model.finding import Evidence, Fact, Finding
from fleetdiff.model.history import FindingLife
from fleetdiff.model.listings import ComparedCell
from fleetdiff.model.sides import fold_into_sides, groups_in
from fleetdiff.model.times import stamp
from fleetdiff.model.words import clip, counted, short_names
from fleetdiff_web.views.grid import Column, Line, cells_of, weight
from fleetdiff_web.views.paging import Page, page_within
from fleetdiff_web.views.values import Shown, show

GROUPS_KEPT_APART = 4
MOST_SIDES = 12
MOST_STEPS = 12
LONGEST_EVIDENCE = 4000
ROLES = {
    "cause": "The likely cause",
    "follows": "Follows from it",
    "symptom": "Symptoms",
    "same_nodes": "On the same nodes",
}


@dataclass(frozen=True, slots=True)
class Step:
    line: Line
    because: str = ""  # empty where a new thread begins
    after: int = 0  # the step that it follows from, if not the one just before


@dataclass(frozen=True, slots=True)
class Story:
    columns: list[Column]
    steps: list[Step]
    facts: Page[Line]  # those that are not steps


def trail(finding: Finding) -> list[tuple[str, Shown | None]]:
    """The keys along the chain, as far as each follows from the one before, with the finding's value of each."""
    keys = [link.source for link in finding.chain[:1]]
    for link in finding.chain:
        if link.source == keys[-1] and link.to not in keys:
            keys.append(link.to)
    values = {fact.key: [each.value and clip(each.value, 120) for each in fact.values] for fact in finding.facts}
    return [(key, show(values[key][0], values[key]).calmed() if values.get(key) else None) for key in keys[:MOST_STEPS]]


def ending(life: FindingLife, at: datetime | None) -> tuple[str, str] | None:
    """Of a finding that the report lacks: a word for its state, and a sentence. None if it still holds."""
    seen = f"All that follows is as it was last seen, {stamp(life.last_seen_at)}."
    if at:
        return "Not at that time", f"The report of {stamp(at)} did not have this finding. {seen}"
    if life.closed_at:
        how = "It was resolved" if life.state == "resolved" else "It was never seen fixed, and was closed"
        return life.state.capitalize(), f"{how} at {stamp(life.closed_at)}. {seen}"
    return None if life.present else ("Not seen now", f"It is still open, but the report does not have it. {seen}")


def evidence(finding: Finding) -> list[tuple[Evidence, Shown]]:
    """Texts of the same title are marked where they differ."""
    listed = finding.evidence[:MOST_STEPS]
    texts = [clip(each.text, LONGEST_EVIDENCE) for each in listed]
    shown = []
    for each, text in zip(listed, texts, strict=True):
        rivals = [other for rival, other in zip(listed, texts, strict=True) if rival.title == each.title]
        shown.append((each, show(text, rivals, fold=False)))
    return shown


def tell(
    finding: Finding, link_to: Callable[[str], str] = lambda key: "", start: int = 0, *, is_over: bool = False
) -> Story:
    sides = _sides(finding)
    names = short_names(group for side in sides for group in side)
    columns = [_column(side, names, finding, is_over) for side in sides]
    has_it = [side[0] in finding.groups for side in sides]
    odd = [False] * len(sides) if all(has_it) else has_it
    facts = {fact.key: fact for fact in finding.facts}

    def line(key: str, heading: str = "") -> Line:
        cells = [_cell(facts[key], side) if key in facts else ComparedCell.of() for side in sides]
        return Line(key, cells_of(columns, cells, odd), link_to(key), heading=heading)

    steps: dict[str, Step] = {}
    for link in finding.chain[:MOST_STEPS]:
        if link.source not in steps:
            steps[link.source] = Step(line(link.source))
        if link.to not in steps:
            source = list(steps).index(link.source) + 1
            steps[link.to] = Step(line(link.to), link.because, 0 if source == len(steps) else source)
    others = [fact for fact in finding.facts if fact.key not in steps]
    others.sort(key=lambda fact: list(ROLES).index(fact.role))
    headed = len({fact.role for fact in others}) > 1 or bool(steps)
    page = page_within(others, start, lambda fact: line(fact.key, ROLES[fact.role] if headed else ""), weight, 70_000)
    return Story(columns, list(steps.values()), page)


def _sides(finding: Finding) -> list[list[str]]:
    """A column for each group; where there are many, groups that read the same share one."""
    groups = groups_in(finding.facts)
    if len(groups) <= GROUPS_KEPT_APART:
        return [[group] for group in groups]
    sides = fold_into_sides(groups, finding, agreeing_on=finding.facts)
    # The last side stays, so that there is something to compare with.
    return sides if len(sides) <= MOST_SIDES else [*sides[: MOST_SIDES - 1], sides[-1]]


def _column(side: Sequence[str], names: dict[str, str], finding: Finding, is_over: bool) -> Column:
    note = f"{'had' if is_over else 'has'} this finding" if side[0] in finding.groups else "for comparison"
    if len(side) == 1:
        return Column(names[side[0]], note)
    return Column(counted(len(side), "group"), f"{note}: {', '.join(names[group] for group in side)}")


def _cell(fact: Fact, side: Sequence[str]) -> ComparedCell:
    counts: Counter[str | None] = Counter()
    for value in fact.values_in(side):
        own_range = value.ranges.get(side[0]) if len(side) == 1 else None
        counts[own_range or value.value] += value.count_in(side)
    return ComparedCell.of(*counts.items())
