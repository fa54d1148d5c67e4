"""What every route, page and job is handed: the settings, the database, the clock and fleetdiff.toml."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING

from fleetdiff.config.model import Config
from fleetdiff.config.reading import load_config
from fleetdiff.service.keyring import Keyring
from fleetdiff.service.settings import Settings
from fleetdiff.store.database import Database
from fleetdiff.store.nodes.group_commit import GroupCommit

if TYPE_CHECKING:
    from fleetdiff.engine.evaluation import Evaluation
    from fleetdiff.engine.releases.launches import UserDataMarks
    from fleetdiff.model.baselines import Baseline
    from fleetdiff.model.node import Node
    from fleetdiff.service.evaluation import Question, Slot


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
        # Each process has its own of these, so nothing goes here that cannot be rebuilt from the database.
        self.secrets: dict[str, bytes] = {}
        self.redaction_key_id: str | None = None
        self.redaction_key_read_at: datetime | None = None
        self.evaluations: dict[Question, Slot] = {}  # the most recently used is last
        self.past_evaluation: tuple[datetime, Question, Evaluation] | None = None
        self.pinned_nodes: dict[str, tuple[Baseline, list[Node]]] = {}  # by the baseline's name
        self.user_data_marks: dict[str, UserDataMarks] = {}  # by environment
        self.housekept_at: datetime | None = None
        self.has_revoked = False  # look for revocations before a remembered token is trusted again

    def now(self) -> datetime:
        return self._clock() if self._clock else datetime.now(UTC)

    @cached_property
    def config(self) -> Config:
        return load_config(self.settings.config)
