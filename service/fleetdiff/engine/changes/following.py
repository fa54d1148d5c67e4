"""Follows the changes from one evaluation to the next, and says what they make of each finding."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import get_args

from fleetdiff.config.model import Config
from fleetdiff.engine.changes.arrivals import Arrivals, History
from fleetdiff.engine.changes.lineage import AT_LAUNCH, Holding, Lineage, lineages_of
from fleetdiff.engine.changes.memory import ChangeMemory
from fleetdiff.engine.changes.movement import note_movement
from fleetdiff.engine.changes.patience import Move, Patience, what_stopped
from fleetdiff.engine.changes.retelling import Blame, retold
from fleetdiff.engine.changes.telling import change_of
from fleetdiff.engine.comparison import Examined
from fleetdiff.engine.evaluation import Evaluation
from fleetdiff.engine.population import NOBODY
from fleetdiff.model.change import NEWS_STATES, Bearing, ChangeInProgress, ChangeState
from fleetdiff.model.finding import Finding, finding_id
from fleetdiff.model.rollouts import Rollout

_ASTRAY = 0.1
_ONE_LAUNCH = timedelta(minutes=15)


@dataclass
class Followed:
    changes: list[ChangeInProgress] = field(default_factory=list)  # the most pressing first
    bearings: dict[str, Bearing] = field(default_factory=dict)  # by the finding's id
    symptom_of: dict[str, str] = field(default_factory=dict)  # for a hazard's id, that of the change's finding
    # Findings that name other nodes than those that make them news, and edits that the report has only as effects.
    retold: dict[str, Finding] = field(default_factory=dict)


def follow(
    evaluation: Evaluation, memory: ChangeMemory, history: History, config: Config, rollouts: Sequence[Rollout]
) -> Followed:
    """Brings `memory` up to date. `rollouts` holds those past their deadline too."""
    now, followed = evaluation.report.as_of, Followed()
    arrivals = Arrivals(history, config.thresholds.hung_after)
    known_hazards, memory.hazards = memory.hazards, {}
    for name, comparison in evaluation.comparisons.items():
        for examined in comparison.all_examined:
            folded = {each: finding_id(name, story.cause.name) for story in examined.stories for each in story.hazards}
            hazards = {}
            for each in [*examined.hazards, *folded]:
                id = finding_id(name, each.cause)
                hazards[each] = memory.hazards[id] = known_hazards.get(id, now)
            declared = [each for each in rollouts if each.environment == name]
            patience = Patience(config.history, declared, hazards, folded, memory, now)
            lineages = lineages_of(name, examined, memory, arrivals, now, config.history.setting_patience)
            _follow(name, examined, lineages, patience, followed)
        memory.followed_at[name] = now
    memory.forget(now)
    followed.changes = _without_twins(followed.changes)
    return followed


def _follow(name: str, examined: Examined, lineages: list[Lineage], patience: Patience, followed: Followed) -> None:
    moves: dict[Lineage, list[Move]] = {}
    for lineage in lineages:
        note_movement(lineage, patience.now)
        moves[lineage] = [patience.move(lineage, new, kind) for new, kind in lineage.changes.items()]
    launches = [move for each in moves.values() for move in each if move.kind in AT_LAUNCH]
    came_with = {each: why for each in lineages if not moves[each] and (why := _launch_behind(each, launches))}
    sick = NOBODY.union(*(hazard.nodes for hazard in patience.hazards))
    changes: dict[Move, ChangeInProgress] = {}
    for together in _across_pools(move for each in moves.values() for move in each):
        for move in together:
            patience.judge(move, max(each.moved_at for each in together))
            followed.symptom_of |= {finding_id(name, hazard.cause): move.lineage.finding for hazard in move.hazards}
        followers = [lineage for lineage, move in came_with.items() if move in together]
        findings = list(dict.fromkeys(each.finding for each in [*(move.lineage for move in together), *followers]))
        followed.changes.append(change := change_of(name, together, sick, findings, patience.now))
        changes |= dict.fromkeys(together, change)
    blames: dict[str, list[Blame]] = {}
    for lineage in lineages:
        bearing, blamed = _bearing(lineage, moves[lineage], came_with.get(lineage), changes)
        if earlier := followed.bearings.get(lineage.finding):
            bearing = _together(earlier, bearing)
        followed.bearings[lineage.finding] = bearing
        if not (blamed or lineage.story):
            blamed = [Blame(lineage, lineage.holdings[-1])]
        blames.setdefault(lineage.finding, []).extend(blamed)
    stories = {lineage.finding: lineage.story for lineage in lineages if lineage.story}
    for id, blamed in blames.items():
        latest = max(blamed, key=lambda each: each.holding.trace.arrival.known_at, default=None)
        # Of several values, it is the latest that is news.
        alike = [
            each for each in blamed if latest and not each.holding.trace.marks.isdisjoint(latest.holding.trace.marks)
        ]
        if alike and (finding := retold(alike, stories.get(id))):
            followed.retold[id] = finding


def _across_pools(moves: Iterable[Move]) -> list[list[Move]]:
    """Those to the same value. A pool of two architectures spells it in more ways than a pool of one."""
    together: list[list[Move]] = []
    by_spelling: dict[tuple[str, str | None], list[Move]] = {}
    for move in sorted(moves, key=lambda each: -len(each.new.trace.marks)):
        spellings = [(move.lineage.key.text, each) for each in (move.new.side.alike, *sorted(move.new.trace.marks))]
        if (same := next(filter(None, map(by_spelling.get, spellings)), None)) is None:
            together.append(same := [])
        same.append(move)
        by_spelling |= dict.fromkeys(spellings, same)
    return together


def _bearing(
    lineage: Lineage, moves: list[Move], came_with: Move | None, changes: dict[Move, ChangeInProgress]
) -> tuple[Bearing, list[Blame]]:
    bearing = Bearing(values={each.trace.id: sorted(each.by_group) for each in lineage.holdings})
    if loud := [move for move in moves if move.state in NEWS_STATES]:
        blamed = [Blame(lineage, each, move.hazards) for move in loud for each in _to_blame(move)]
        bearing.effect, bearing.why = "raised", changes[loud[-1]].note
    elif came_with or (len(moves) == len(lineage.holdings) - 1 and not any(move.is_even for move in moves)):
        change, blamed = changes[came_with or moves[0]], []
        bearing.effect, bearing.why = "awaited", f"A change is in progress: {change.title}, on {change.how_far()}."
    else:
        patient = {move.new for move in moves if not move.is_even}
        blamed = [
            Blame(lineage, each) for each in _odd_ones([each for each in lineage.holdings if each not in patient])
        ]
    bearing.odd = [each.holding.trace.id for each in blamed]
    return bearing, blamed


def _to_blame(move: Move) -> list[Holding]:
    # Where a value moves on and on in most groups, it is those that stand still who are at fault.
    is_the_norm = move.new.trace.churned_at and not move.new.is_odd
    return move.left_behind if move.left_behind and (move.kind != "setting" or is_the_norm) else [move.new]


def _odd_ones(holdings: list[Holding]) -> list[Holding]:
    """A value that spreads stays the odd one, though it becomes the commoner."""
    if not (warned_of := [each for each in holdings if each.is_odd]):
        return []
    for each in holdings:
        if each.trace.is_odd is None:
            each.trace.is_odd = each.is_odd
    return [each for each in holdings if each.trace.is_odd] or warned_of


def _together(one: Bearing, other: Bearing) -> Bearing:
    """Of two pools, or two causes, of one finding. What the engine does not warn of has no say."""

    def weight(bearing: Bearing) -> int:
        return 3 if bearing.effect == "raised" else 2 if bearing.odd else 1 if bearing.effect else 0

    values = {id: sorted({*one.values.get(id, ()), *other.values.get(id, ())}) for id in one.values | other.values}
    return max(one, other, key=weight).model_copy(update={"values": values, "odd": sorted({*one.odd, *other.odd})})


def _launch_behind(lineage: Lineage, launches: list[Move]) -> Move | None:
    """The new image or user data that these nodes differ by, where the engine knows no mechanism."""
    newest = lineage.holdings[-1]
    arrival = newest.trace.arrival
    if arrival.replaces or arrival.began_at is None or what_stopped(lineage.against_its_predecessor(newest)):
        return None
    others = NOBODY.union(*(each.nodes for each in lineage.before(newest)))
    for move in launches:
        if move.lineage.lead.pool == lineage.lead.pool and arrival.began_at >= move.began_at - _ONE_LAUNCH:
            sides = [each.nodes for each in move.lineage.holdings]
            astray = sum(min(len(side & newest.nodes), len(side & others)) for side in sides)
            if astray <= _ASTRAY * min(len(newest.nodes), len(others)) and not newest.nodes.isdisjoint(move.new.nodes):
                return move
    return None


def _without_twins(changes: list[ChangeInProgress]) -> list[ChangeInProgress]:
    """One upgrade moves several facts, and one release of user data several settings."""
    kept: dict[tuple[object, ...], ChangeInProgress] = {}
    for change in changes:
        alike = change.environment, change.kind, change.state, change.began_at, repr(change.groups)
        if (first := kept.setdefault(alike if change.kind != "setting" else (change.id,), change)) is not change:
            first.findings = list(dict.fromkeys([*first.findings, *change.findings]))
    return most_pressing_first(kept.values())


def most_pressing_first(changes: Iterable[ChangeInProgress]) -> list[ChangeInProgress]:
    states = get_args(ChangeState)
    return sorted(changes, key=lambda each: (states.index(each.state), each.environment, each.began_at, each.id))
