"""Questions for tooling: which nodes have a fact, what values it has, and all about one node."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import timedelta
from itertools import chain, islice
from statistics import median

from fleetdiff.config.model import Config
from fleetdiff.engine.evaluation import Evaluation
from fleetdiff.engine.grouping import place
from fleetdiff.facts.extract import node_facts
from fleetdiff.facts.lookup import has_read, real_value
from fleetdiff.facts.matching import Matcher, value_of
from fleetdiff.facts.measures import reading, with_declared_measures
from fleetdiff.gate.scope import in_scope
from fleetdiff.model.checks import Mention
from fleetdiff.model.errors import NotFound, Warn
from fleetdiff.model.finding import Value, commonest_first, topmost, unfolded
from fleetdiff.model.globs import matches
from fleetdiff.model.listings import FactValues, NodeDetail, NodeState, NodeSummary, Range
from fleetdiff.model.node import Groups, Node, by_group
from fleetdiff.model.scope import Narrowing
from fleetdiff.model.words import some
from fleetdiff.service.context import Context
from fleetdiff.service.evaluation import current
from fleetdiff.service.naming import nodes_named
from fleetdiff.service.scope import known_node
from fleetdiff.service.screening import every_node
from fleetdiff.store.nodes.reading import label_sets

_MOST_VALUES = 100


def find_nodes(
    context: Context,
    environment: str | None,
    scope: Narrowing,
    warn: Warn,
    *,
    group: str | None = None,
    matchers: Sequence[Matcher] = (),
    absent: bool = False,
    stale: bool = False,
    findings: Sequence[str] = (),
    names: Sequence[str] = (),
) -> Iterator[Node]:
    """Those that every matcher finds something on, or with `absent`, none. They have every finding, and any name."""
    _require_places(context, scope)
    evaluation = current(context, environment)
    groups = {each.name for own in evaluation.report.environments for each in own.groups}
    if group is not None and group not in groups:
        warn(f"no group {group[:100]!r}; the known ones are: {some(groups)}")
    chosen = [_members(evaluation, finding_id) for finding_id in findings]
    chosen += [_ids_named(context, names, warn)] if names else []
    nodes: Iterable[Node]
    if stale:
        nodes = chain.from_iterable(each.stale for each in evaluation.comparisons.values())
    elif chosen:
        nodes = _whatever_their_state(context, evaluation, chosen[0])
    else:
        nodes = chain.from_iterable(own for each in evaluation.comparisons.values() for own in each.groups.values())

    def holds(matcher: Matcher, node: Node) -> bool:
        has = any(matcher.found(node))
        return not has and has_read(node, matcher.key) if absent else has

    return (
        node
        for node in nodes
        if all(node.id in ids for ids in chosen)
        and environment in (None, node.placement.environment)
        and group in (None, node.placement.group)
        and in_scope(scope, node.labels, node.placement, context.config)
        and all(holds(matcher, node) for matcher in matchers)
    )


def _members(evaluation: Evaluation, finding_id: str) -> frozenset[str]:
    for finding in unfolded(evaluation.report.findings):
        if finding.id == finding_id:
            return finding.members or frozenset(finding.nodes)
    raise NotFound(f"the report has no finding {finding_id[:100]!r} now; `fleetdiff history findings` lists past ones")


def _ids_named(context: Context, names: Sequence[str], warn: Warn) -> frozenset[str]:
    found = nodes_named(context, names)
    if unknown := [repr(name[:100]) for name, nodes in found.items() if not nodes]:
        warn(f"no node answers to {some(unknown)}")
    if shared := [repr(name[:100]) for name, nodes in found.items() if nodes[1:]]:
        warn(f"several nodes answer to {some(shared)}")
    return frozenset(node.id for nodes in found.values() for node in nodes)


def _whatever_their_state(context: Context, evaluation: Evaluation, ids: frozenset[str]) -> Collection[Node]:
    """A finding may be about silent nodes, launch templates, or instances that never reported."""
    lists = (
        own
        for each in evaluation.comparisons.values()
        for own in (*each.groups.values(), each.stale, each.launch_templates)
    )
    found = {node.id: node for node in chain.from_iterable(lists) if node.id in ids}
    rest = sorted(every_node(context, ids - found.keys()), key=lambda node: not node.is_collected)
    for node in with_declared_measures(rest, context.config.measures):
        found.setdefault(node.id, node.placed(place(node.labels, context.config)))
    return found.values()


def _require_places(context: Context, scope: Narrowing) -> None:
    """To a script, a mistyped zone must not read as "no node has it"."""
    for field, name in scope.model_dump(exclude_none=True).items():
        sets = label_sets(context.db)
        only = Narrowing.model_construct(**{field: name})
        if not any(in_scope(only, labels, place(labels, context.config), context.config) for labels in sets):
            label = context.config.grouping.pool_label if field == "pool" else field
            known = some((labels[label] for labels in sets if label in labels), 50)
            raise NotFound(f"no {field} {name[:100]!r}; the known ones are: {known}")


def state_after(silence: timedelta, config: Config) -> NodeState:
    if silence > config.thresholds.retire_after:
        return "retired"
    return "stale" if silence > config.thresholds.stale_after else "reporting"


def summary(context: Context, node: Node, matchers: Sequence[Matcher] = ()) -> NodeSummary:
    """With the facts and measures that the matchers find."""
    placement = place(node.labels, context.config)
    return NodeSummary(
        id=node.id,
        hostname=node.hostname,
        environment=placement.environment,
        group=placement.group,
        labels=dict(node.labels),
        seen_at=node.seen_at,
        state=state_after(context.now() - node.seen_at, context.config),
        facts=dict(sorted(pair for matcher in matchers for pair in matcher.found(node))),
    )


def describe_node(context: Context, node_id: str, keys: Sequence[str] = ()) -> NodeDetail:
    node = known_node(context, node_id)
    facts = {name: value for name, value in node_facts(node).items() if not keys or matches(name, keys)}
    findings = topmost(current(context).report.findings, lambda finding: node.id in finding.members)
    return NodeDetail(
        **dict(summary(context, node)) | {"facts": dict(sorted(facts.items()))},
        addresses=list(node.addresses),
        booted_at=node.booted_at,
        launched_at=node.launched_at,
        collector=node.collector,
        measures=dict(next(with_declared_measures([node], context.config.measures)).measures),
        unread=dict(node.unread),
        findings=[Mention.of(finding) for finding in findings],
    )


def matching_keys(evaluation: Evaluation, matchers: Sequence[Matcher]) -> Iterator[tuple[str, str]]:
    """Each environment with each of its keys that a matcher finds."""
    for environment, comparison in evaluation.comparisons.items():
        nodes = list(chain.from_iterable(comparison.groups.values()))
        for key in set().union(*(matcher.keys_on(nodes) for matcher in matchers)):
            yield environment, key


def holders(
    groups: Groups, key: str, read: Callable[[Node, str], str | None] = real_value
) -> dict[str | None, list[Node]]:
    """The nodes that have each value, the commonest first. One that did not read the fact has none."""
    found: dict[str | None, list[Node]] = defaultdict(list)
    for _, nodes in sorted(groups.items()):
        for node in nodes:
            if (value := read(node, key)) is not None or has_read(node, key):
                found[value].append(node)
    return {value: found[value] for value, _ in commonest_first({value: len(own) for value, own in found.items()})}


def fact_values(evaluation: Evaluation, environment: str, key: str, only: Matcher | None = None) -> FactValues:
    groups = evaluation.comparisons[environment].groups
    is_measure = any(key in node.measures for nodes in groups.values() for node in nodes)
    found = holders(groups, key, _measured if is_measure else value_of)
    unknown = sum(map(len, groups.values())) - sum(map(len, found.values()))
    if only:
        found = {
            value: nodes
            for value, nodes in found.items()
            if value is not None and only.fits(key, value, is_measure=is_measure)
        }
    values = [
        Value.of(value, Counter(node.placement.group for node in nodes))
        for value, nodes in islice(found.items(), _MOST_VALUES)
    ]
    readings = {
        group: [number for node in nodes if (number := reading(node, key)) is not None]
        for group, nodes in by_group(chain(*found.values()) if is_measure else ()).items()
    }
    return FactValues(
        environment=environment,
        key=key,
        values=values,
        more=len(found) - len(values),
        unknown=unknown,
        ranges={group: _range(numbers) for group, numbers in readings.items() if numbers},
    )


def _measured(node: Node, key: str) -> str | None:
    return value_of(node, key) or ("0" if reading(node, key) == 0 else None)


def _range(numbers: list[float]) -> Range:
    return Range(nodes=len(numbers), lowest=min(numbers), median=median(numbers), highest=max(numbers))
