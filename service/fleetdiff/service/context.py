"""What every route, page and job is handed: the settings, the database, the clock and fleetdiff.toml."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING

from fleetdiff.budget.evaluating import Warden
from fleetdiff.budget.limits import Result
from fleetdiff.budget.screen import Screen
from fleetdiff.config.model import Config
from fleetdiff.config.reading import load_config
from fleetdiff.engine.evaluation import directly
from fleetdiff.service.fleet import HeldFleet
from fleetdiff.service.keyring import Keyring
from fleetdiff.service.settings import Settings
from fleetdiff.service.worker import Worker
from fleetdiff.store.database import Database
from fleetdiff.store.nodes.group_commit import GroupCommit

if TYPE_CHECKING:
    from fleetdiff.engine.evaluation import Evaluation
    from fleetdiff.engine.releases.launches import UserDataMarks
    from fleetdiff.model.baselines import Baseline
    from fleetdiff.model.node import Node
    from fleetdiff.service.evaluation import Question, Slot
    from fleetdiff.service.history.last_step import LastStep


class Context:
    def __init__(
        self, settings: Settings, db: Database | None = None, clock: Callable[[], datetime] | None = None
    ) -> None:
        self.settings = settings
        self.db = db or Database(settings.database_url, settings.database_limits)
        self.keyring = Keyring(settings.encryption_keys)
        self._clock = clock
        self.writer = GroupCommit(self.db)
        self.own_url: str | None = None  # where this process listens
        # `fleetdiff serve` has two workers, so that slow snapshots and evaluations do not wait for each other.
        self.worker: Worker | None = None
        self.intake_worker: Worker | None = None
        self.warden: Warden | None = None  # only a worker has one
        self.screen = Screen()
        # Each process has its own of these, so nothing goes here that cannot be rebuilt from the database.
        self.secrets: dict[str, bytes] = {}
        self.redaction_key_id: str | None = None
        self.redaction_key_read_at: datetime | None = None
        self.evaluations: dict[Question, Slot] = {}  # the most recently used is last
        self.past_evaluation: tuple[datetime, Question, Evaluation] | None = None
        self.pinned_nodes: dict[str, tuple[Baseline, list[Node]]] = {}  # by the baseline's name
        self.user_data_marks: dict[str, UserDataMarks] = {}  # by environment
        self._fleet: HeldFleet | None = None
        self.last_step: LastStep | None = None
        self.housekept_at: datetime | None = None
        self.has_revoked = False  # look for revocations before a remembered token is trusted again

    def now(self) -> datetime:
        return self._clock() if self._clock else datetime.now(UTC)

    def bounded(self, doing: str, nodes: int, work: Callable[[], Result]) -> Result:
        return self.warden.bounded(doing, nodes, work) if self.warden else work()

    @property
    def fleet(self) -> HeldFleet:
        if self._fleet is None or self._fleet.config is not self.config:
            self._fleet = HeldFleet(self.db, self.config, self.screen, self.warden.examine if self.warden else directly)
        return self._fleet

    @cached_property
    def config(self) -> Config:
        return load_config(self.settings.config)
