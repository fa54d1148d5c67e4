"""One change as its readers see it: all its pools together, and its state in words."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import get_args

from fleetdiff.engine.changes.patience import Move
from fleetdiff.engine.changes.retelling import Blame
from fleetdiff.engine.difference import Difference
from fleetdiff.engine.expected.judge import like_with_like
from fleetdiff.engine.population import Nodes
from fleetdiff.engine.who import place_in_words
from fleetdiff.engine.wording import both_values, term_for
from fleetdiff.model.change import NEWS_STATES, ChangeInProgress, ChangeState, Progress
from fleetdiff.model.finding import short_hash
from fleetdiff.model.keys import PRESENT
from fleetdiff.model.times import duration, stamp
from fleetdiff.model.words import clip, counted, listed, verb

_ROOM = 56
_LONGEST_VALUE = 1000
_WORST_FIRST = get_args(ChangeState)


def change_of(
    environment: str, moves: Sequence[Move], sick: Nodes, findings: list[str], now: datetime
) -> ChangeInProgress:
    first = min(moves, key=lambda move: move.began_at)
    worst = min(moves, key=lambda move: _WORST_FIRST.index(move.state))
    new, old = Counter[str](), Counter[str]()
    for move in moves:
        new += move.new.by_group
        old += move.lineage.population.by_group(move.old_nodes)
    difference = _example(worst if worst.state in NEWS_STATES else first)
    before, after = (
        value and clip(value, _LONGEST_VALUE) for value in (difference.contrast.usual, difference.contrast.odd)
    )
    change = ChangeInProgress(
        id=short_hash(environment, first.new.trace.id),
        environment=environment,
        kind=first.kind,
        state=worst.state,
        title=_title(difference, first),
        note="",
        key=first.lineage.key.text,
        before=before,
        after=after,
        pools=sorted({move.lineage.lead.pool for move in moves} - {""}),
        began_at=first.began_at,
        began_in=first.new.trace.arrival.group,
        moved_at=max(first.began_at, *(move.moved_at for move in moves)),
        rollout=worst.rollout and worst.rollout.name,
        groups=[Progress(group=group, new=new[group], old=old[group]) for group in sorted(new | old)],
        new_sick=sum(len(move.new.nodes & sick) for move in moves),
        old_sick=sum(len(move.old_nodes & sick) for move in moves),
        symptoms=list(dict.fromkeys(each for move in moves for each in move.symptoms)),
        findings=findings,
    )
    if not change.is_news:
        change.news_at = min((move.news_at for move in moves if move.news_at and not move.is_even), default=None)
    change.note = _note(change, [move for move in moves if move.state == worst.state], now)
    return change


def _example(move: Move) -> Difference:
    """Architectures have their own names for one image, and only one of them may be sick."""
    difference = move.lineage.against_its_predecessor(move.new)
    if not move.hazards:
        return difference
    sick = Blame(move.lineage, move.new, move.hazards).cause().lead.odd_side
    old = [batch for batch in difference.column if batch.nodes[0] in difference.usual]
    return replace(difference, odd_side=sick, usual_side=like_with_like(sick, difference.usual_side, old))


def _title(difference: Difference, move: Move) -> str:
    term, (new, old) = term_for(difference.key), both_values(difference, move.lineage.population, _ROOM)
    if new is None:
        return f"{term} is removed" if old == PRESENT else f"{term} is removed (it was {old})"
    if old is None:
        return f"{term} is added" if new == PRESENT else f"{term} is added as {new}"
    return f"{term}{':' if move.kind in ('user_data', 'launch_template', 'setting') else ''} {old} → {new}"


def _note(change: ChangeInProgress, moves: Sequence[Move], now: datetime) -> str:
    """`moves` are those that give the change its state."""
    worst, population = moves[0], moves[0].lineage.population
    if change.state == "failing":
        return f"On the new nodes {listed(change.symptoms)}."
    if change.state == "backwards":
        where = place_in_words(
            sorted({group for move in moves for group in move.new.by_group}), population, whole=False
        )[0]
        return f"Nodes in {where} went back to something older, which no peer runs."
    if change.state == "stalled":
        left_behind = [old for move in moves for old in move.left_behind]
        behind = sum(len(old.nodes) for old in left_behind)
        groups = sorted({group for old in left_behind for group in old.by_group})
        where = place_in_words(groups, population, whole=False)[0]
        lack = f"{counted(behind, 'node')} in {where} still {verb('lacks', behind > 1)} it"
        if worst.rollout:
            return f"The rollout {worst.rollout.name} was due by {stamp(worst.rollout.deadline)}, and {lack}."
        if change.kind == "setting":
            ago = duration(now - change.began_at)
            if all(old.trace.is_readings for old in left_behind):
                return f"It has been out of line for {ago}, while the readings in {where} go on moving."
            if worst.new.trace.churned_at:
                return f"It was changed on running nodes {ago} ago, has changed again since, and {lack}."
            return f"It was changed on running nodes {ago} ago, with no package behind it, and {lack}."
        moved_at = min(old.trace.moved_at or now for old in left_behind)
        return f"It has not moved for {duration(now - moved_at)}, and {lack}."
    if change.state == "retreating":
        return "Its nodes are going back to what their peers run."
    if worst.is_even:
        return "It stands still, and every group has both kinds of node."
    if not (change.new_sick or change.old_sick):
        return "The new nodes are healthy."
    new, old = f"{change.new_sick:,} of {change.new_nodes:,}", f"{change.old_sick:,} of {change.old_nodes:,}"
    return f"No hazard keeps to the new nodes: {new} have one, and {old} old nodes."
