"""A schedule: when to send a digest, on what, and to whom."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, ConfigDict, Field

from fleetdiff.model import cron
from fleetdiff.model.fields import Lines, Name, Request, examples
from fleetdiff.model.finding import Severity
from fleetdiff.model.globs import matches

Origin = Literal["config", "api"]
_EXAMPLE: dict[str, Any] = {"name": "mornings", "cron": "0 9 * * mon-fri", "timezone": "America/New_York"}


def names_group(globs: list[str], group: str) -> bool:
    """The pages call `cluster/zone` by its zone or by its cluster, so a schedule may too."""
    parts = group.split("/")
    return matches(group, globs) or matches(parts[-1], globs) or not set(parts).isdisjoint(globs)


class ScheduleSpec(Request):
    """When to report, on what, and to whom."""

    model_config = examples(_EXAMPLE)

    name: Annotated[Name, Field(max_length=64)]
    cron: Annotated[str, Field(max_length=200), AfterValidator(cron.checked_expression)]
    timezone: Annotated[str, Field(max_length=64), AfterValidator(cron.checked_zone)] = "UTC"
    environments: Lines = Field(default=[], description="Names or globs; all, if empty.")
    groups: Lines = Field(default=[], description="Groups, zones or clusters, or globs; all, if empty.")
    min_severity: Severity = "warning"
    send: Literal["always", "on_change"] = "on_change"
    critical_at_once: bool = Field(default=True, description="A new critical finding does not wait for the next run.")
    destinations: Lines = Field(default=[], description="With none, reports are only kept.")
    paused: bool = False

    def covers(self, environment: str, groups: list[str]) -> bool:
        if self.environments and not matches(environment, self.environments):
            return False
        return not self.groups or not groups or any(names_group(self.groups, group) for group in groups)


class Schedule(ScheduleSpec):
    """A schedule, and where it stands."""

    model_config = ConfigDict(extra="ignore", json_schema_extra=None)

    source: Origin = Field(description="One from the config file is changed there.")
    description: str = Field(description="The cron expression in words.")
    last_run_at: datetime | None = None
    next_run_at: datetime | None = None
