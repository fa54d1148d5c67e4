"""Notices a new image or new user data after each evaluation, and keeps its release notes."""

from collections.abc import Collection
from datetime import datetime
from functools import partial

from fleetdiff.engine.evaluation import Evaluation
from fleetdiff.engine.releases.launches import launches_of
from fleetdiff.engine.releases.memory import Memory
from fleetdiff.engine.releases.noticing import Look
from fleetdiff.model.node import Node
from fleetdiff.model.release_notes import ReleaseNotes
from fleetdiff.model.scope import Scope
from fleetdiff.service.context import Context
from fleetdiff.service.evaluation import require_scope
from fleetdiff.service.screening import nodes_at
from fleetdiff.store.nodes import reading as node_store
from fleetdiff.store.releases import notes as store


def notice(context: Context, evaluation: Evaluation, now: datetime) -> None:
    """The caller holds the evaluator's lock. While nothing is new, this reads one row for each environment."""
    db, config, as_of = context.db, context.config, evaluation.report.as_of
    memories = store.memories(db)
    for name, comparison in evaluation.comparisons.items():
        if not comparison.examined or comparison.examined.population.nodes[0].is_launch_template:
            continue
        launches = launches_of(comparison.examined.population, config, context.user_data_marks.setdefault(name, {}))
        recall, residues = partial(_as_they_were, context), partial(node_store.residues, db)
        look = Look(name, launches, comparison.stale, config, as_of, recall, residues)
        if name not in memories:
            store.save(db, name, look.first_memory().model_dump_json(), [], now)
        elif not (memory := Memory.model_validate_json(memories[name])).is_up_to_date(launches, as_of):
            noticed = look.notice(memory)
            for notes in noticed.first:
                notes.noticed_at = now  # Snapshots may be old when they arrive, and a schedule goes by this.
            kept = {notes.id: notes for notes in store.list_release_notes(db, ids=noticed.ids)} if noticed.ids else {}
            store.save(db, name, memory.model_dump_json(), noticed.merged_into(kept), now)


def list_notes(
    context: Context,
    environment: str | None = None,
    *,
    image: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
) -> list[ReleaseNotes]:
    """Newest first. Notes outlive their environment, so its name is only checked where there are none."""
    found = store.list_release_notes(context.db, environment=environment, since=since)
    if environment is not None and not found:
        require_scope(context, Scope.model_construct(environment=environment))
    found = [notes for notes in found if until is None or notes.noticed_at <= until]
    return [notes for notes in found if image is None or notes.is_about(image)]


def _as_they_were(context: Context, ids: Collection[str], at: datetime) -> list[Node]:
    nodes = nodes_at(context, at, node_ids=ids)
    return list({node.id: node for node in sorted(nodes, key=lambda node: node.is_collected)}.values())
