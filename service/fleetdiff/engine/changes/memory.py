"""What is remembered from one evaluation to the next. Nodes come and go, and take their history with them."""

from datetime import datetime, timedelta

from pydantic import BaseModel

# A canary's only node may be replaced. A value that stays away longer than this begins anew.
_KEPT_UNSEEN = timedelta(hours=6)
_SECRET_KEPT_UNSEEN = timedelta(days=14)  # It is out of sight while its peers have another redaction key.
_REPLACED_KEPT = timedelta(days=30)


class Arrival(BaseModel):
    """How the first node got a value."""

    began_at: datetime | None  # its launch, or the edit; None if nodes do not say when they were launched
    known_at: datetime  # its first snapshot with the value
    group: str
    replaces: str | None = None  # the mark of its earlier value, if it changed while running
    with_a_package: bool = False

    def is_an_edit_like(self, other: "Arrival") -> bool:
        return bool(self.replaces and other.replaces) and self.with_a_package == other.with_a_package


class Trace(BaseModel):
    """One value of one fact in one pool, however each zone and architecture spells it."""

    id: str
    marks: set[str]  # of its spellings
    arrival: Arrival
    seen_at: datetime
    holders: list[str] = []  # the ids of a few nodes that had it then
    has_secret: bool = False
    is_readings: bool = False  # it stands for numbers that move by themselves, whatever they are
    churned_at: datetime | None = None  # when its nodes last took yet another value, before the one before had settled
    is_a_step_back: bool | None = None  # None until it is first taken for a change
    is_odd: bool | None = None  # in drift that is no change: as the engine first had it, however the sides turn later
    effects: str = ""  # a hash of those that were last searched for edits
    edited: set[str] = set()  # keys among them that were changed by themselves
    # While it is the newer value: each group's most nodes, and its fewest since then.
    most: dict[str, int] = {}
    ebb: dict[str, int] = {}
    # While it is the older value: each group's fewest nodes, and when it last gave or regained ground.
    fewest: dict[str, int] = {}
    moved_at: datetime | None = None
    regained: bool = False

    def has_stood(self, time: timedelta) -> bool:
        """Whether its latest value was seen to last that long."""
        return self.seen_at - (self.churned_at or self.arrival.began_at or self.arrival.known_at) >= time

    @property
    def kept_unseen(self) -> timedelta:
        return _SECRET_KEPT_UNSEEN if self.has_secret else _KEPT_UNSEEN


class ChangeMemory(BaseModel):
    traces: dict[str, list[Trace]] = {}  # by a hash of the environment, the pool and the key
    replaced: dict[str, datetime] = {}  # images and user data that gave way to newer ones, and when
    hazards: dict[str, datetime] = {}  # when each was first seen, by its finding's id
    followed_at: dict[str, datetime] = {}  # each environment's last evaluation

    def forget(self, now: datetime) -> None:
        kept = {
            slot: [each for each in traces if now - each.seen_at <= each.kept_unseen]
            for slot, traces in self.traces.items()
        }
        self.traces = {slot: traces for slot, traces in kept.items() if traces}
        self.followed_at = {name: at for name, at in self.followed_at.items() if now - at <= _KEPT_UNSEEN}
        self.replaced = {mark: at for mark, at in self.replaced.items() if now - at <= _REPLACED_KEPT}
