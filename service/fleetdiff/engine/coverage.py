"""Nodes and sections that could not be compared, and why."""

from collections.abc import Iterator
from datetime import timedelta

from fleetdiff.engine.draft import Draft, fact_from_sides
from fleetdiff.engine.pools import groups_apart
from fleetdiff.engine.population import Cohort, Nodes, Population
from fleetdiff.engine.present import Present
from fleetdiff.engine.roster import Roster
from fleetdiff.engine.thin import thin_groups, thin_nodes
from fleetdiff.engine.who import who
from fleetdiff.facts.matching import is_earlier_version
from fleetdiff.model.finding import Severity
from fleetdiff.model.node import OVER_BUDGET, Node
from fleetdiff.model.source import source_named, sources
from fleetdiff.model.words import counted, cut, listed

_MOST_REASONS = 5
_MOST_SECTIONS = 20


def roster_gaps(roster: Roster, present: Present) -> Iterator[tuple[Draft, Population]]:
    """Each with the nodes that it is about, which are not among those compared."""
    reporting = {node.placement.group for node in (*roster.ready, *roster.booting)}
    if roster.stale:
        silent = sorted({node.placement.group for node in roster.stale} - reporting)
        half_hours = present.steps_since(max(node.seen_at for node in roster.stale), timedelta(minutes=30))
        what = f"not reported for {counted((half_hours + 1) // 2, 'hour') if half_hours >= 2 else 'a while'}"
        what += f"; nothing is heard from {listed(silent)}" if silent else ""
        yield _about(roster.stale, "stale", "info", what, "Check the collector on those that still run.")
    # Where no node has a collector, none is missing.
    if roster.never_reported and (reporting or roster.stale):
        advice = "Read the console output of one: its bootstrap may have died before the collector started."
        titles = sorted({source_named(node.source).title for node in roster.never_reported})
        lists, them = "lists" if len(titles) == 1 else "list", "it" if len(roster.never_reported) == 1 else "them"
        what = f"never reported, though {listed(titles)} {lists} {them} as running"
        yield _about(roster.never_reported, "never_reported", "warning", what, advice)
    for source in sorted({node.source for node in roster.source_problems}):
        population = Population([node for node in roster.source_problems if node.source == source])
        reasons = sorted({why for node in population.nodes for why in node.unread.values()})
        title = f"{source_named(source).title} could not be read in full: {cut(listed(reasons, 2), 200)}"
        yield _gap(source, population.everyone, title, summary="\n".join(reasons[:20])), population


def population_gaps(population: Population) -> Iterator[Draft]:
    noun = "launch templates" if population.nodes[0].is_launch_template else "nodes"
    yield from _over_budget(population)
    yield from _unread_sections(population)
    yield from _missing_sections(population)
    yield from _older_collectors(population)
    yield from _without_a_collector(population)
    groups_of_pool: dict[str, set[str]] = {}
    groups_of_type: dict[tuple[str, str], set[str]] = {}
    for cohort in population.cohorts:
        groups_of_pool.setdefault(cohort.pool, set()).add(cohort.group)
        groups_of_type.setdefault((cohort.pool, cohort.names.instance_type), set()).add(cohort.group)
    if len(population.group_sizes) == 1:
        title = f"all {noun} are in {cut(min(population.group_sizes), 100)}; there is no other group to compare with"
        yield _gap("one_group", population.everyone, title, summary="`fleetdiff groups` shows how they were grouped.")
        return
    lone = {pool for pool, groups in groups_of_pool.items() if len(groups) == 1}
    if nodes := frozenset(index for cohort in population.cohorts if cohort.pool in lone for index in cohort.nodes):
        names = listed([cut(pool, 40) or "(unnamed)" for pool in sorted(lone)])
        pools = f"pools {names} are each" if len(lone) > 1 else f"pool {names} is"
        title = f"{pools} in only one group, so {counted(len(nodes), 'node')} cannot be compared with another group"
        yield _gap("lone_pool", nodes, title)
    rare = {key for key, groups in groups_of_type.items() if len(groups) == 1 and key[0] not in lone and key[1]}
    cohorts = (cohort for cohort in population.cohorts if (cohort.pool, cohort.names.instance_type) in rare)
    if nodes := frozenset(index for cohort in cohorts for index in cohort.nodes):
        names = listed(sorted({cut(name, 40) for _, name in rare}))
        where = who(nodes, population).where
        title = f"only one group has instance type {names}, so what follows the type is not compared {where}"
        yield _gap("lone_type", nodes, title)


def groups_not_compared(roster: Roster) -> tuple[set[str], str | None]:
    """And why."""
    thin = thin_groups(roster.ready)
    apart = groups_apart(roster, thin)
    why = None
    if thin:
        sections = listed(sorted({name for names in thin.values() for name in names}), 5)
        names = listed([cut(group, 60) for group in thin])
        why = f"most nodes in {names} do not report {sections}, so they were hardly compared"
    elif apart:
        names = listed([cut(group, 60) for group in apart])
        why = f"no other group has a pool like those in {names}, so there is nothing to compare them with"
    return {*thin, *apart}, why


def unread_sources(roster: Roster) -> list[str]:
    """Of those whose nodes are compared as they are listed. What they failed to list may be what differs."""
    return sorted({node.source for node in roster.source_problems if source_named(node.source).stands_alone})


def too_little_data(roster: Roster) -> str | None:
    if unread := unread_sources(roster):
        return f"{listed([source_named(name).title for name in unread])} could not be read in full"
    readable = sum(any(map(node.has_read, node.templates)) for node in roster.ready)
    if readable > 1 or len(roster.launch_templates) > 1:
        return None
    if len(roster.ready) > 1:
        return "no two nodes report any section to compare"
    if roster.ready or roster.launch_templates:
        return f"only one {'node' if roster.ready else 'launch template'} can be compared"
    return "every node is still booting" if roster.booting else "no node has reported recently"


def _gap(name: str, nodes: Nodes, title: str, *, summary: str = "", detail: str = "") -> Draft:
    return Draft(f"coverage {name} {detail}".strip(), "coverage", "info", nodes, title, summary=summary, gap=name)


def _about(placed: list[Node], name: str, severity: Severity, what: str, advice: str) -> tuple[Draft, Population]:
    population = Population(placed)
    subject = f"{counted(len(placed), 'node')} in {listed([cut(group, 60) for group in population.group_sizes])}"
    draft = _gap(name, population.everyone, f"{subject} {'have' if len(placed) > 1 else 'has'} {what}")
    draft.severity, draft.advice = severity, [advice]
    return draft, population


def _missing_sections(population: Population) -> Iterator[Draft]:
    """Those that thin nodes left out without a word."""
    thin = thin_nodes(population.nodes)
    unsaid = {index: set(sections) - population.nodes[index].unread.keys() for index, sections in thin.items()}
    if nodes := frozenset(index for index, sections in unsaid.items() if sections):
        names = listed(sorted(set().union(*unsaid.values())), 5)
        title = f"the snapshots taken {who(nodes, population).where} leave out {names}"
        yield _gap("missing_sections", nodes, title, summary="Little is left to compare, and they give no reason.")


def _older_collectors(population: Population) -> Iterator[Draft]:
    """Sections that no node of a pool sends in one group, and that newer collectors send elsewhere."""
    if len({cohort.collector for cohort in population.cohorts}) < 2:
        return
    from_sources = {section for source in sources().values() for section in source.adds_to}
    places: dict[tuple[str, str], list[Cohort]] = {}
    for cohort in population.cohorts:
        places.setdefault((cohort.pool, cohort.group), []).append(cohort)
    lacking: dict[Cohort, list[str]] = {}
    for section in population.batches.keys() - from_sources:
        senders = {batch.cohort for batch in population.batches[section]}
        senders.update(cohort for cohort in population.cohorts if section in cohort.unread)
        versions, pools = {each.collector for each in senders}, {each.pool for each in senders}
        for (pool, _), cohorts in places.items():
            if pool in pools and senders.isdisjoint(cohorts):
                for cohort in cohorts:
                    if all(is_earlier_version("version", cohort.collector, other) for other in versions):
                        lacking.setdefault(cohort, []).append(section)
    old = (index for cohort in lacking for index in cohort.nodes if population.nodes[index].is_collected)
    if nodes := frozenset(old):
        sections = {cut(section, 40) for index in nodes for section in lacking[population.cohort_of[index]]}
        names, where = listed(sorted(sections), 8), who(nodes, population).where
        title = f"the collectors {where} are too old to send {names}, so that is not compared there"
        draft = _gap("older_collector", nodes, title)
        draft.advice = ["Upgrade the collector on these nodes."]
        yield draft


def _without_a_collector(population: Population) -> Iterator[Draft]:
    nodes = frozenset(index for index, node in enumerate(population.nodes) if not node.is_collected)
    if nodes and nodes != population.everyone:
        titles = listed(sorted({source_named(population.nodes[index].source).title for index in nodes}))
        title = f"no collector reports {who(nodes, population).where}, so only what {titles} lists is compared there"
        yield _gap("only_listed", nodes, title)


def _unread_by_nodes(population: Population, *, over_budget: bool) -> dict[Nodes, list[str]]:
    by_section: dict[str, list[int]] = {}
    for index in (index for cohort in population.cohorts if cohort.unread for index in cohort.nodes):
        for section, reason in population.nodes[index].unread.items():
            if reason.startswith(OVER_BUDGET) == over_budget:
                by_section.setdefault(section, []).append(index)
    by_nodes: dict[Nodes, list[str]] = {}
    for section in sorted(by_section)[:_MOST_SECTIONS]:
        by_nodes.setdefault(frozenset(by_section[section]), []).append(section)
    return by_nodes


def _over_budget(population: Population) -> Iterator[Draft]:
    """A warning: the node sent this, and whatever made it slow may be the very difference."""
    for nodes, sections in _unread_by_nodes(population, over_budget=True).items():
        ids, names = [cut(each, 60) for each in population.ids(nodes)], [cut(each, 40) for each in sections]
        why = cut(population.nodes[min(nodes)].unread[sections[0]].removeprefix(OVER_BUDGET), 120)
        title = f"{listed(names)} on {listed(ids)} {'are' if names[1:] else 'is'} set aside and not compared: {why}"
        draft = _gap("over_budget", nodes, title, detail=sections[0])
        draft.severity, draft.facts = "warning", [_unread([each], nodes, population).facts[0] for each in sections]
        draft.advice = [
            "Look for unusual text in that section: it is compared again once it changes. "
            "If it is only large, raise [budget] in fleetdiff.toml."
        ]
        yield draft


def _unread_sections(population: Population) -> Iterator[Draft]:
    """One finding for each set of nodes."""
    for nodes, names in _unread_by_nodes(population, over_budget=False).items():
        draft = _unread(names, nodes, population)
        draft.folded = [_unread([name], nodes, population) for name in names[1:]]
        draft.add_facts((each.facts[0] for each in draft.folded), "same_nodes")
        yield draft


def _unread(sections: list[str], nodes: Nodes, population: Population) -> Draft:
    """Sections that the same nodes could not read. The first gives the id and the reason."""
    section = sections[0]
    by_reason: dict[str, list[int]] = {}
    for index in sorted(nodes):
        by_reason.setdefault(cut(population.nodes[index].unread[section], 200), []).append(index)
    reasons = sorted(by_reason, key=lambda reason: (-len(by_reason[reason]), reason))[:_MOST_REASONS]
    where = "on any node" if nodes == population.everyone else who(nodes, population).where
    title = f"{listed([cut(name, 40) for name in sections])} could not be read {where}: {cut(reasons[0], 80)}"
    draft = _gap("unread", nodes, title, detail=section)
    sides = [(reason, frozenset(by_reason[reason])) for reason in reasons]
    draft.facts = [fact_from_sides(f"unread.{section}", sides, population, "cause")]
    return draft
