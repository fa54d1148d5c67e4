"""fleetdiff.toml as one model."""

from typing import Annotated, Any, Self, TypeVar

from pydantic import BeforeValidator, Field, PrivateAttr, model_validator

from fleetdiff.config.tables import (
    Budget,
    EnvironmentRule,
    Grouping,
    HazardRule,
    HistorySettings,
    Retention,
    Thresholds,
)
from fleetdiff.model.fields import Names, Table
from fleetdiff.model.globs import matches
from fleetdiff.model.policy import Policy
from fleetdiff.model.rollouts import Rollout, written_rollout
from fleetdiff.model.schedules import ScheduleSpec
from fleetdiff.model.waivers import Waiver, written_waiver

SourceSettings = TypeVar("SourceSettings", bound=Table)


class Config(Table):
    ignore: Names = ()
    watch: Names = ()
    # These add to sections/knowledge.toml.
    moves: Names = ()
    measures: Names = ()
    follows_hardware: Names = ()
    near_to_harm: Names = ()
    foreign_units: Names = ()
    grouping: Grouping = Grouping()
    thresholds: Thresholds = Thresholds()
    environments: tuple[EnvironmentRule, ...] = Field(default=(), alias="environment")
    hazards: tuple[HazardRule, ...] = Field(default=(), alias="hazard")
    waiver: tuple[Annotated[Waiver, BeforeValidator(written_waiver)], ...] = ()
    rollout: tuple[Annotated[Rollout, BeforeValidator(written_rollout)], ...] = ()
    schedule: tuple[ScheduleSpec, ...] = ()
    # Each is its transport's to read, and only in the service: its secrets are in the service's environment.
    destination: tuple[dict[str, Any], ...] = Field(default=(), repr=False)
    history: HistorySettings = HistorySettings()
    retention: Retention = Retention()
    budget: Budget = Budget()
    _sources: tuple[Table, ...] = PrivateAttr(default=())

    @model_validator(mode="after")
    def _names_fit(self) -> Self:
        destinations = [table.get("name") for table in self.destination]
        hazards, schedules = [each.name for each in self.hazards], [each.name for each in self.schedule]
        for kind, names in (("hazards", hazards), ("schedules", schedules), ("destinations", destinations)):
            if repeated := [name for name in names if name and names.count(name) > 1]:
                raise ValueError(f"two {kind} are named {repeated[0]!r}")
        for schedule in self.schedule:
            if unknown := [name for name in schedule.destinations if name not in destinations]:
                raise ValueError(f"schedule {schedule.name}: no [[destination]] is named {unknown[0]!r}")
        return self

    @property
    def policy(self) -> Policy:
        return Policy(self.waiver, self.rollout)

    def source(self, model: type[SourceSettings]) -> SourceSettings | None:
        """A source's own table, if the file has it."""
        return next((table for table in self._sources if isinstance(table, model)), None)

    def watches(self, key: str) -> bool:
        return matches(key, self.watch)

    def ignores(self, key: str) -> bool:
        return matches(key, self.ignore) and not self.watches(key)


DEFAULT_CONFIG = Config()
