"""A hazard that some nodes escape only by accident, and what would release it."""

from collections import Counter
from dataclasses import dataclass

from fleetdiff.engine.causes.blocked import Block, blocked_units
from fleetdiff.engine.draft import Draft, fact_from_sides
from fleetdiff.engine.hazards import (
    bootstrap_failed,
    bootstrap_hung,
    cgroup_leak,
    crash_loop,
    foreign_unit,
    unit_failed,
)
from fleetdiff.engine.hazards.survey import stable_fact, unit_batches
from fleetdiff.engine.population import NOBODY, Nodes, Population
from fleetdiff.engine.who import who
from fleetdiff.engine.wording import term_for
from fleetdiff.model.finding import Fact
from fleetdiff.model.node import kept_with_template
from fleetdiff.sections import image
from fleetdiff.sections.bootstrap import downloaded
from fleetdiff.sections.knowledge import known
from fleetdiff.sections.registry import parse_key
from fleetdiff.sections.units import CRASH_LOOPING, state_keys, unit_key, units_of

_MOST = 0.9
_ORDINARY_UNIT = known("units", "ordinary")
_BLOCKED = {  # by whether the bootstrap is broken
    True: kept_with_template(lambda template: blocked_units(units_of(template), bootstrap_broken=True)),
    False: kept_with_template(lambda template: blocked_units(units_of(template), bootstrap_broken=False)),
}


@dataclass
class Held:
    """One unit, and the nodes on which it is held back."""

    unit: str
    nodes: Nodes
    block: Block
    elsewhere: Draft  # what the unit does where it runs

    @property
    def worst(self) -> Draft:
        """The leak that it makes there, if it makes one."""
        return next(
            (each for each in self.elsewhere.with_folded() if each.hazard is cgroup_leak.HAZARD), self.elsewhere
        )


def held_hazards(population: Population, hazards: list[Draft]) -> list[Held]:
    drafts = [draft for hazard in hazards for draft in hazard.with_folded()]
    broken = bootstrap_failed.broken(population)
    blocked: dict[str, dict[int, Block]] = {}
    for template, batches in unit_batches(population):
        nodes = population.union(batches)
        for is_broken, side in ((True, nodes & broken), (False, nodes - broken)):
            for name, block in _BLOCKED[is_broken](template).items() if side else ():
                blocked.setdefault(name, {}).update(dict.fromkeys(side, block))
    held = []
    for name, blocks in sorted(blocked.items()):
        block = Counter(blocks[index] for index in sorted(blocks)).most_common(1)[0][0]
        nodes = frozenset(blocks)
        if block.inferred and not _idle_only_where_broken(name, nodes, broken, population):
            continue
        found = _hazard_of(name, nodes, drafts, population)
        if found and (spared := nodes if found.hazard.is_latent else nodes - found.nodes):
            held.append(Held(name, spared, block, found))
    return _one_for_each_hazard(held)


def masked_draft(held: Held, findings: list[Draft], population: Population) -> Draft:
    """`findings` are the others of the environment, already folded."""
    unit, subject, harm = held.unit, who(held.nodes, population), held.worst.hazard.harm
    gate = _gate(held, findings)
    cause = next((draft for draft in findings if gate in draft.folded and draft.kind != "hazard"), None)
    by_bootstrap = gate is None or gate.hazard.breaks_bootstrap
    culprit = f"{subject.its} bootstrap" if by_bootstrap else held.block.path[-1]
    verb = "hangs" if held.block.hangs or (gate and gate.hazard is bootstrap_hung.HAZARD) else "fails"
    holds = "seems to hold" if held.block.inferred else "holds"
    fix = _what_to_fix(cause, by_bootstrap, held)
    draft = Draft(
        cause=f"masked {unit}",
        kind="masked",
        severity=held.elsewhere.severity,
        nodes=held.nodes,
        title=f"{subject.does('escapes')} {harm.noun if harm else 'a foreign agent'} only because {culprit} {verb}, "
        f"which {holds} back {unit}; fixing {fix} will release it",
        summary=_summary(held, population),
        advice=[
            f"First stop {unit} everywhere: mask it in the image, "
            f"or put `systemctl mask --now {unit}` at the top of the user data.",
            f"Only then fix {fix}.",
        ],
        hazard=held.worst.hazard,
        unit=unit,
        inferred=held.block.inferred,
        keys=state_keys(unit),
        related=[each for each in findings if {gate, held.elsewhere} & set(each.with_folded())],
    )
    if by_bootstrap:
        draft.summary += " A plain reboot can release it too."
        draft.advice.append(
            "Until then, do not reboot these nodes: the user data runs only on the first boot, "
            f"so a reboot starts {unit} too."
        )
    for each in draft.related:
        each.related.append(draft)
    if cause:
        draft.add_facts(cause.facts[:1])
        draft.chain += cause.chain[:1]
        draft.evidence = cause.evidence
        cause.advice.insert(0, f"Do not fix this yet: it holds back {unit}. Disable that unit first.")
    _tell_the_chain(draft, held, gate, population)
    return draft


def _running(unit: str, population: Population) -> Nodes:
    return population.having(unit_key(unit, "ActiveState"), "active", "activating", "failed")


def _idle_only_where_broken(unit: str, nodes: Nodes, broken: Nodes, population: Population) -> bool:
    """With no dependency to show it, the unit must run wherever the bootstrap succeeds."""
    healthy = population.having(unit_key(unit, "UnitFileState"), "enabled") - broken
    return len(healthy & _running(unit, population)) >= _MOST * len(healthy) and (bool(healthy) or len(nodes) > 1)


def _hazard_of(unit: str, nodes: Nodes, drafts: list[Draft], population: Population) -> Draft | None:
    own = {draft.hazard: draft for draft in drafts if draft.unit == unit}
    if crash_loop.HAZARD in own:
        return own[crash_loop.HAZARD]
    # No restart is counted, or the container's name says nothing: but the trouble is exactly where the unit runs.
    running = _running(unit, population)
    claimed = {each for draft in drafts if draft.unit for each in draft.with_folded()}
    for draft in drafts:
        unexplained = draft.hazard in (crash_loop.HAZARD, cgroup_leak.HAZARD) and draft not in claimed
        where_it_runs = len(draft.nodes & running) >= _MOST * len(draft.nodes) and 2 * len(draft.nodes) >= len(running)
        if unexplained and where_it_runs and draft.nodes.isdisjoint(nodes):
            return draft
    return own.get(foreign_unit.HAZARD)


def _one_for_each_hazard(held: list[Held]) -> list[Held]:
    """A broken bootstrap holds back many units. Where no name ties one to the hazard, the likeliest is taken."""

    def likelihood(each: Held) -> tuple[bool, bool, bool, int]:
        ordinary = _ORDINARY_UNIT.fullmatch(each.unit)
        return each.elsewhere.unit == each.unit, not ordinary, not each.block.inferred, len(each.block.path)

    best: dict[Draft, Held] = {}
    for each in sorted(held, key=likelihood, reverse=True):
        best.setdefault(each.elsewhere, each)
    return list(best.values())


def _gate(held: Held, findings: list[Draft]) -> Draft | None:
    """The hazard that holds the unit back."""
    drafts = [each for draft in findings for each in draft.with_folded()]
    failed = {each for each in drafts if each.hazard is unit_failed.HAZARD and each.unit == held.block.path[-1]}
    gates = (each for each in drafts if each.hazard.breaks_bootstrap or each in failed)
    return max(gates, key=lambda each: (len(each.nodes & held.nodes), each.hazard.breaks_bootstrap), default=None)


def _what_to_fix(cause: Draft | None, by_bootstrap: bool, held: Held) -> str:
    if cause is None:
        return "the bootstrap" if by_bootstrap else held.block.path[-1]
    key = parse_key(cause.facts[0].key)
    if download := downloaded(key):
        return f"the {download} URL"
    return "the image" if key.text in image.IDENTIFYING else str(term_for(key))


def _summary(held: Held, population: Population) -> str:
    text = f"{held.unit} is enabled here but has never started."
    if held.elsewhere.hazard.is_latent:
        text += f" {held.elsewhere.summary}"
    else:
        harms = dict.fromkeys(each.hazard.harm.does for each in (held.elsewhere, held.worst) if each.hazard.harm)
        text += f" It runs {who(held.elsewhere.nodes, population).where}, where it {' and '.join(harms)}."
    if held.block.inferred:
        text += " This is inferred: no dependency shows it, but the unit is idle exactly where the bootstrap is broken."
    return text


def _tell_the_chain(draft: Draft, held: Held, gate: Draft | None, population: Population) -> None:
    state = _state_fact(held, population)
    draft.add_facts([*(gate.facts[:1] if gate else ()), state])
    if gate:
        draft.link(gate.facts[0].key, state.key, _dependency(held, gate))
    if harm := held.worst.hazard.harm:
        fact = held.worst.facts[0]
        draft.add_facts([fact.model_copy(update={"values": fact.values[::-1]})])
        draft.link(state.key, fact.key, f"where {held.unit} runs it {harm.does}; here it never started")
    else:
        draft.add_facts([stable_fact(unit_key(held.unit, "UnitFileState"), held.nodes, population, "same_nodes")])


def _state_fact(held: Held, population: Population) -> Fact:
    running = _running(held.unit, population) - held.nodes
    looping = running & held.elsewhere.nodes if held.elsewhere.hazard is crash_loop.HAZARD else NOBODY
    rest = population.readers("units") - held.nodes - running
    sides = [
        ("inactive (never started)", held.nodes),
        (CRASH_LOOPING, looping),
        ("active", running - looping),
        ("not running", rest),
    ]
    return fact_from_sides(unit_key(held.unit, "ActiveState"), sides, population, "follows")


def _dependency(held: Held, gate: Draft) -> str:
    unit, *through = held.block.path
    if not through:
        return f"inferred: {unit} is enabled, yet never started exactly where the bootstrap is broken"
    relation = "is ordered after" if held.block.hangs else "requires"
    steps = f", which {relation} ".join(through)
    return f"{unit} {relation} {steps}, which {'runs the bootstrap' if gate.hazard.breaks_bootstrap else 'has failed'}"
