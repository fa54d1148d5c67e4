"""The rows of a comparison: filtered, put in the order of their findings, and laid out in a grid."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from fleetdiff.engine.comparison import Comparison
from fleetdiff.engine.sides.choosing import names_of
from fleetdiff.facts.lookup import has_read
from fleetdiff.facts.measures import reading
from fleetdiff.model.finding import Finding, unfolded
from fleetdiff.model.listings import ComparedCell, ComparedFact
from fleetdiff.model.report import EXPLANATIONS, Group
from fleetdiff.model.two_sides import SideKind
from fleetdiff.model.words import counted, number_range, short_names
from fleetdiff_web.views.grid import Column
from fleetdiff_web.views.measures import NO_READING, measured, readings
from fleetdiff_web.views.memo import remembered
from fleetdiff_web.views.symptoms import symptoms_in

COLUMNS_THAT_FIT = 4
MOST_COLUMNS = 24
MOST_SIDES = 100
ROWS_FOR_EACH_FINDING = 10
_A_HEALTHY_MEASURE = {
    "status": "set_aside",
    "finding_id": None,
    "reason": "measure",
    "explanation": EXPLANATIONS["measure"],
}
STATUS = {"differences": "differs", "set_aside": "set_aside"}


@dataclass(frozen=True, slots=True)
class Placed:
    row: ComparedFact
    heading: Finding | str
    hidden_after: int = 0


@remembered
def rows_of(comparison: Comparison, with_equal: bool) -> list[ComparedFact]:
    """The equal rows are most of the work, so a large fleet builds them only for a page that shows them."""
    rows = comparison.rows("all") if with_equal else comparison.rows("differences") + comparison.rows("set_aside")
    return [
        row.model_copy(update={"status": "same", "finding_id": None}) if _sample_agrees(row) else row for row in rows
    ]


def _sample_agrees(row: ComparedFact) -> bool:
    """A value that comes and goes may be the same on all of the sample, and then there is no difference to show."""
    return row.status == "differs" and row.sampled and len(row.counts()) == 1


def row_for(comparison: Comparison, key: str) -> ComparedFact | None:
    return next(
        (row for with_equal in (False, True) for row in rows_of(comparison, with_equal) if row.key == key), None
    )


@remembered
def sections(comparison: Comparison) -> list[str]:
    nodes = chain(comparison.launch_templates, *comparison.groups.values())
    return sorted({section for node in nodes for section in node.templates})


@remembered
def labels(comparison: Comparison) -> dict[str, list[str]]:
    """The values of each label."""
    distinct = {id(node.labels): node.labels for nodes in comparison.groups.values() for node in nodes}
    values: dict[str, set[str]] = {}
    for own in distinct.values():
        for name, value in own.items():
            values.setdefault(name, set()).add(value)
    return {name: sorted(values[name]) for name in sorted(values)}


@remembered
def side_names(comparison: Comparison) -> dict[SideKind, list[str]]:
    """The pools, regions and images, where there are two to compare. The commonest comes first."""
    kinds: tuple[SideKind, ...] = ("pool", "region", "image")
    nodes = list(chain(*comparison.groups.values())) or comparison.launch_templates
    counts = {kind: Counter(name for node in nodes for name in names_of(node, kind)[:1]) for kind in kinds}
    return {kind: [name for name, _ in each.most_common(MOST_SIDES)] for kind, each in counts.items() if len(each) > 1}


@remembered
def _searchable(comparison: Comparison, with_equal: bool) -> list[str]:
    return [
        "\n".join({row.key, *(each.value or "" for cell in row.cells.values() for each in cell.values)}).casefold()
        for row in rows_of(comparison, with_equal)
    ]


def matching(comparison: Comparison, search: str, section: str, with_equal: bool) -> list[ComparedFact]:
    """The rows that hold every word of the search, in their key or in a value."""
    rows = rows_of(comparison, with_equal)
    if words := search.casefold().split():
        texts = _searchable(comparison, with_equal)
        rows = [row for row, text in zip(rows, texts, strict=True) if all(w in text for w in words)]
    return [row for row in rows if row.section == section] if section else rows


def among(rows: Sequence[ComparedFact], groups: Sequence[Group], comparison: Comparison) -> list[ComparedFact]:
    """The rows as they are between these groups alone."""
    symptoms = symptoms_in(comparison).measures
    ids = {node.id for group in groups for node in comparison.groups.get(group.name, ())}

    def seen_here(row: ComparedFact) -> ComparedFact:
        if agree(row, groups):
            return row.model_copy(update={"status": "same", "finding_id": None, "reason": None})
        is_healthy = row.key in symptoms and ids.isdisjoint(symptoms[row.key])
        return row.model_copy(update=_A_HEALTHY_MEASURE) if is_healthy else row

    return list(map(seen_here, rows))


def agree(row: ComparedFact, groups: Sequence[Group]) -> bool:
    return len({each.value for group in groups if (cell := row.cells.get(group.name)) for each in cell.values}) < 2


def tally(rows: Sequence[ComparedFact], with_equal: bool) -> dict[str, int | None]:
    statuses = Counter(row.status for row in rows)
    return {
        "differences": statuses["differs"],
        "set_aside": statuses["set_aside"],
        "all": len(rows) if with_equal else None,
    }


def arranged(
    rows: Sequence[ComparedFact], show: str, findings: Sequence[Finding], whole: bool, where: str = "everywhere"
) -> list[Placed]:
    """Differences under their findings, worst first. Unless `whole`, no finding's rows crowd out the next's."""
    by_id = {finding.id: finding for finding in unfolded(findings)}
    owned: dict[str, list[ComparedFact]] = {finding_id: [] for finding_id in by_id}
    loose: list[ComparedFact] = []
    by_status: dict[str, list[ComparedFact]] = {"differs": [], "set_aside": [], "same": []}
    for row in rows:
        if show == "all" or row.status == STATUS[show]:
            by_status[row.status].append(row)
    for row in by_status["differs"]:
        owned.get(row.finding_id or "", loose).append(row)
    placed = []
    for finding_id, own in owned.items():
        finding = by_id[finding_id]
        told = {fact.key: place for place, fact in enumerate(finding.facts)}
        own.sort(key=lambda row: told.get(row.key, len(told)))
        kept = own if whole or len(own) <= ROWS_FOR_EACH_FINDING + 2 else own[:ROWS_FOR_EACH_FINDING]
        placed += [Placed(row, finding, len(own) - len(kept) if row is kept[-1] else 0) for row in kept]
    placed += [Placed(row, "Other differences") for row in loose]
    aside = sorted(by_status["set_aside"], key=lambda row: row.reason or "")
    placed += [Placed(row, f"Set aside: {row.explanation or row.reason}") for row in aside]
    same = sorted(by_status["same"], key=lambda row: row.section)
    return placed + [Placed(row, f"The same {where}: {row.section}") for row in same]


def in_view(groups: Sequence[Group], findings: Sequence[Finding]) -> list[Group]:
    """Where the columns do not all fit, the few groups that a finding singles out come first."""
    if len(groups) <= COLUMNS_THAT_FIT:
        return list(groups)
    named = [name for finding in findings if 2 * len(finding.groups) <= len(groups) for name in finding.groups]
    rank = {name: place for place, name in enumerate(dict.fromkeys(named))}
    return sorted(groups, key=lambda group: rank.get(group.name, len(rank)))[:MOST_COLUMNS]


def columns_of(groups: Sequence[Group]) -> list[Column]:
    names = short_names(group.name for group in groups)
    columns = []
    for group in groups:
        cluster = group.name.removesuffix(names[group.name]).removesuffix("/")
        columns.append(Column(names[group.name], " · ".join(filter(None, (cluster, counted(group.nodes, "node"))))))
    return columns


@remembered
def ranges(comparison: Comparison, measure: str) -> dict[str, ComparedCell]:
    """Each group's lowest and highest value of a measure: where it is a symptom, and on the other nodes."""
    having, cells = symptoms_in(comparison).measures.get(measure, ()), {}
    for group, own in readings(comparison, measure).items():
        sides = ([value for node, value in own if (node.id in having) == has] for has in (True, False))
        spans = [(number_range(values), len(values)) for values in sides if values]
        rest = [node for node in comparison.groups[group] if reading(node, measure) is None]
        unknown = sum(not has_read(node, measure) for node in rest)
        spans += [(NO_READING, len(rest) - unknown)] if len(rest) > unknown else []
        cells[group] = ComparedCell.of(*spans, unknown=unknown)
    return cells


def cells_by_group(row: ComparedFact, groups: Sequence[Group], comparison: Comparison) -> list[ComparedCell]:
    if row.key in measured(comparison):
        return [ranges(comparison, row.key).get(group.name) or ComparedCell.of() for group in groups]
    cells = []
    for group in groups:
        cell = row.cells.get(group.name) or ComparedCell.of()
        cells.append(cell.model_copy(update={"nodes": group.nodes}) if cell.more else cell)
    return cells
