"""Narrowing loaded nodes to what was asked for. A name that matches nothing is an error, never an empty pass."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path

from fleetdiff.budget.evaluating import Warden
from fleetdiff.cli.sources import loaded_nodes
from fleetdiff.config.model import Config
from fleetdiff.engine.changes.replay import as_of, changes_in
from fleetdiff.engine.evaluation import Evaluation, evaluate
from fleetdiff.engine.grouping import place
from fleetdiff.engine.roster import IMAGE_LABELS, latest_time
from fleetdiff.engine.sides.report import evaluate_sides
from fleetdiff.model.errors import InputError
from fleetdiff.model.node import Node
from fleetdiff.model.report import with_changes
from fleetdiff.model.rollouts import Rollout
from fleetdiff.model.two_sides import TwoSides
from fleetdiff.model.words import listed

_MOST_NAMED = 12


def evaluate_files(
    paths: list[Path],
    config: Config,
    environment: str | None = None,
    by: str | None = None,
    now: datetime | None = None,
    rollouts: Sequence[Rollout] = (),
) -> Evaluation:
    with loaded_nodes(paths, warden := Warden.of(config.budget)) as nodes:
        nodes = as_of(nodes, now) if now else nodes
        now, nodes = now or latest_time(nodes), selected(nodes, config, environment, by)
        evaluation = evaluate(nodes, now=now, config=config, by=by, around=warden.examine)
        nodes = list(map(warden.as_known, nodes))
        evaluation.report = with_changes(evaluation.report, changes_in(nodes, now, config, rollouts))
        return evaluation


def in_environment(nodes: Iterable[Node], config: Config, environment: str | None) -> Iterator[Node]:
    """Each snapshot by its own labels, as they come."""
    known = set()
    for node in nodes:
        known.add(name := None if environment is None else place(node.labels, config).environment)
        if name == environment:
            yield node
    if known and environment not in known:
        raise _no_such_environment(environment, filter(None, known))


def _no_such_environment(environment: str | None, known: Iterable[str]) -> InputError:
    names = listed(sorted(set(known)), _MOST_NAMED)
    return InputError(f"no environment {environment!r} in these snapshots; they have {names}")


def evaluate_sides_in_files(paths: list[Path], config: Config, sides: TwoSides, now: datetime | None) -> Evaluation:
    with loaded_nodes(paths, warden := Warden.of(config.budget)) as nodes:
        compare = partial(evaluate_sides, nodes, sides, now=now or latest_time(nodes), config=config)
        return warden.bounded("comparing the sides", len(nodes), compare)


def selected(nodes: list[Node], config: Config, environment: str | None, by: str | None) -> list[Node]:
    label_sets = {id(node.labels): node.labels for node in nodes}  # Nodes share them.
    labels = {name for each in label_sets.values() for name in each}
    if by is not None and by not in labels and by not in IMAGE_LABELS:
        known = listed(sorted(labels), _MOST_NAMED) or "none"
        raise InputError(f"--by: no node has the label {by!r}; they have {known}")
    if environment is None:
        return nodes
    environments = {key: place(each, config).environment for key, each in label_sets.items()}
    if environment not in environments.values():
        raise _no_such_environment(environment, environments.values())
    # All of a node's snapshots stay together: an older one, or AWS's, may be labelled otherwise.
    newest = {(node.source, node.subject, node.id): node for node in sorted(nodes, key=lambda node: node.seen_at)}
    reporting = {node.id for node in newest.values() if node.source == "collector"}
    wanted = {
        node.id
        for node in newest.values()
        if environments[id(node.labels)] == environment and (node.source == "collector" or node.id not in reporting)
    }
    return [node for node in nodes if node.id in wanted]
