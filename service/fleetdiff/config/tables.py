"""The tables of fleetdiff.toml that no other document shares."""

import re
from datetime import timedelta
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from fleetdiff.model.fields import Duration, Names, Table, Text
from fleetdiff.model.finding import Severity

Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Thresholds(Table):
    stale_after: Duration = timedelta(hours=1)
    retire_after: Duration = timedelta(days=1)
    hung_after: Duration = timedelta(minutes=30)
    rollout_stalls_after: Duration = timedelta(days=7)
    memory_tolerance: Amount = 0.01
    dying_cgroups: Amount = 1000
    dying_cgroups_per_day: Amount = 100
    dying_cgroups_limit: Amount = 10_000
    restarts: Amount = 20
    restarts_per_day: Amount = 24
    young_container: Duration = timedelta(seconds=60)
    nic_resets: Amount = 3
    stall: Duration = timedelta(seconds=3)

    @model_validator(mode="after")
    def _stale_comes_first(self) -> Self:
        if self.retire_after < self.stale_after:
            raise ValueError("retire_after must not be shorter than stale_after")
        return self


class Budget(Table):
    """What one section of one node may cost to parse, or to compare."""

    cpu_seconds: float = Field(default=5, ge=0.1, le=3600)
    memory_mb: int = Field(default=512, ge=32, le=1_000_000)


class Grouping(Table):
    environment_label: str = "environment"
    group_by: Names = Field(default=("cluster", "zone"), min_length=1)
    pool_label: str = "pool"


class EnvironmentRule(Table):
    """Nodes whose labels match these globs belong to the named environment."""

    name: str = Field(min_length=1)
    match: dict[str, Text] = Field(min_length=1)


class HazardRule(Table):
    """A user's own hazard: a fact or measure, conditions that must all hold, and a message."""

    name: str = Field(min_length=1)
    key: str = Field(min_length=1)
    message: str = Field(min_length=1)
    above: float | None = None
    below: float | None = None
    per_day: bool = False
    equals: Text | None = None
    not_equals: Text | None = None
    matches: str | None = None
    absent: bool | None = None
    severity: Severity = "warning"
    advice: str | None = None
    where: dict[str, Text] = Field(default_factory=dict)
    follows: Names = ()  # hazards' codes, or other rules' names
    leads_to: Names = ()
    because: str = Field(default="the config says that one leads to the other", min_length=1)
    builds_up: Duration | None = None

    @field_validator("matches")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"not a regular expression: {error}") from None
        return pattern

    @model_validator(mode="after")
    def _has_a_condition(self) -> Self:
        on_value = (self.above, self.below, self.equals, self.not_equals, self.matches)
        if all(condition is None for condition in (*on_value, self.absent)):
            raise ValueError("needs a condition: above, below, equals, not_equals, matches or absent")
        if self.absent and any(condition is not None for condition in on_value):
            raise ValueError("absent = true leaves no value for another condition to test")
        if self.per_day and self.above is None and self.below is None:
            raise ValueError("per_day needs above or below")
        return self


class HistorySettings(Table):
    resolve_after: Duration = timedelta(minutes=30)
    lapse_after: Duration = timedelta(days=14)
    patience: Duration = timedelta(days=3)
    setting_patience: Duration = timedelta(hours=1)


class Retention(Table):
    history: Duration = timedelta(days=180)
    measures: Duration = timedelta(days=180)
    reports: Duration = timedelta(days=365)
    full_detail: Duration = timedelta(days=2)
    hourly_detail: Duration = timedelta(days=30)

    @model_validator(mode="after")
    def _thins_with_age(self) -> Self:
        if self.hourly_detail < self.full_detail:
            raise ValueError("hourly_detail must not be shorter than full_detail")
        return self
