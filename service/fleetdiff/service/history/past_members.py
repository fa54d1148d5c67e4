"""A saved report names at most a hundred nodes of a finding. The others are found among the nodes as they were."""

from collections.abc import Iterator

from fleetdiff.engine.comparison import Comparison
from fleetdiff.engine.evaluation import Evaluation
from fleetdiff.facts.lookup import has_read, marked_value, real_value
from fleetdiff.model.finding import Finding, unfolded
from fleetdiff.model.report import Report


def with_members(saved: Report, rebuilt: Evaluation) -> Report:
    again = {finding.id: finding.members for finding in unfolded(rebuilt.report.findings)}

    def members_of(finding: Finding) -> frozenset[str]:
        named = frozenset(finding.nodes)
        if len(named) == finding.node_count:
            return named
        found_again = named.union(again.get(finding.id, ()))
        if len(found_again) != finding.node_count and (comparison := rebuilt.comparisons.get(finding.environment)):
            # Today's settings may not make this finding, and no evaluation makes a baseline's.
            holders = named.union(_holders(finding, comparison))
            return holders if len(holders) == finding.node_count else found_again
        return found_again

    def whole(finding: Finding) -> Finding:
        return finding.model_copy(update={"members": members_of(finding), "folded": list(map(whole, finding.folded))})

    return saved.model_copy(update={"findings": list(map(whole, saved.findings))})


def _holders(finding: Finding, comparison: Comparison) -> Iterator[str]:
    """The nodes of its groups that have the value of its likely cause."""
    if not finding.facts or not finding.facts[0].values:
        return
    key, value = finding.facts[0].key, finding.facts[0].values[0].value
    for group in finding.groups:
        for node in comparison.groups.get(group, ()):
            if has_read(node, key) and value in (marked_value(node, key), real_value(node, key)):
                yield node.id
