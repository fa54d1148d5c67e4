"""What a process holds of the fleet between evaluations, so that one node's change costs one environment's work."""

import threading
from collections.abc import Iterable
from datetime import datetime
from functools import partial

from fleetdiff.budget.screen import Screen
from fleetdiff.config.model import Config
from fleetdiff.engine.evaluation import Around, Evaluation, evaluate
from fleetdiff.engine.expected.precedents import Precedents
from fleetdiff.engine.keeping import KeptParts
from fleetdiff.model.node import Node
from fleetdiff.store.database import Database
from fleetdiff.store.nodes import reading as store
from fleetdiff.store.nodes.labels import LabelFilter


class HeldFleet:
    def __init__(self, db: Database, config: Config, screen: Screen, around: Around) -> None:
        self.config = config
        self._db, self._screen, self._around = db, screen, around
        self._held: store.Held = {}
        self._screened: dict[int, Node] = {}  # by identity: those that were asked for last
        self._parts = KeptParts(around)
        self._precedents = Precedents()  # One value that moves changes every environment, but few of their sections.
        self._lock = threading.Lock()

    def nodes(self, now: datetime, labels: LabelFilter | None = None) -> list[Node]:
        """Those that are not retired, as the database has them at this moment."""
        seen_since = now - self.config.thresholds.retire_after
        with self._lock:
            found = store.held_nodes(self._db, self._held, seen_since=seen_since, labels=labels)
            self._screen.nodes(node for node in found if id(node) not in self._screened)
            self._screened = {id(node): node for node in found}
        return list(map(self._screen.as_known, found))

    def evaluation(self, now: datetime, labels: LabelFilter | None = None, *, anew: bool = False) -> Evaluation:
        """Environments that are as they were last time are not examined again, unless that is asked for."""
        nodes, residues = self.nodes(now, labels), partial(store.residues, self._db)
        around = partial(self._parts.examine, anew=anew)
        with self._lock:
            if anew:
                self._precedents.keep_only(())
            known = None if anew else self._precedents
            evaluation = evaluate(
                nodes, now=now, config=self.config, residues=residues, precedents=known, around=around
            )
            if labels is None:
                self._parts.keep_only(evaluation.comparisons)
                self._precedents.keep_only(evaluation.comparisons)
        return evaluation

    def evaluate(
        self, nodes: Iterable[Node], now: datetime, by: str | None = None, *, is_past: bool = False
    ) -> Evaluation:
        """Nothing of it is kept. The past has no residues."""
        residues = None if is_past else partial(store.residues, self._db)
        return evaluate(nodes, now=now, config=self.config, by=by, residues=residues, around=self._around)
