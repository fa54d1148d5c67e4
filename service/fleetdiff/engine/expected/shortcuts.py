"""Most facts that differ have one value in each zone, whatever else sets its nodes and pools apart."""

from collections.abc import Callable, Hashable
from functools import cached_property

from fleetdiff.engine.expected.case import Classes, Ruling, distinct
from fleetdiff.engine.population import Batch, Cohort
from fleetdiff.engine.table import Column

_BY_PLACE = ("zone_name", "cluster_name", "subnet", "own_value")  # reasons in which a pool has no part
Excuses = dict[Hashable, str]  # for one fact, by where a pool lies and its value in each place


class Pool:
    """One section's batches in one pool."""

    def __init__(self, batches: list[Batch], excused: dict[str, str]) -> None:
        self.batches = batches
        self.excused = excused  # the reasons found so far, by key
        self._cohort_of = [batch.cohort for batch in batches]

    def excuse(self, column: Column, rule: Callable[[Column], Ruling], of_other_pools: Excuses) -> str | None:
        """A reason to set the fact aside, found without judging each batch. None says nothing."""
        values = dict(zip(self._cohort_of, column.values(), strict=True))
        if None in values.values() or list(map(values.__getitem__, self._cohort_of)) != list(column.values()):
            return None
        classes: Classes = {batch: values[batch.cohort] for batch in self._cohorts}
        if (case := (self._places, *classes.values())) in of_other_pools:
            return of_other_pools[case]
        reason, classes = rule(classes)
        if distinct(classes) > 1:
            return None
        if reason in _BY_PLACE:
            of_other_pools[case] = reason
        return reason

    @cached_property
    def _cohorts(self) -> list[Batch]:
        """Each as one batch, with any of its templates."""
        merged: dict[Cohort, Batch] = {}
        for batch in self.batches:
            if batch.cohort not in merged:
                merged[batch.cohort] = Batch(batch.template, batch.cohort, [])
            merged[batch.cohort].nodes += batch.nodes
        return sorted(merged.values(), key=lambda batch: (batch.cohort.group, min(batch.nodes)))

    @cached_property
    def _places(self) -> Hashable:
        """Equal for pools that lie alike over the groups. One whose cohorts differ in name or hardware is like none."""
        cohorts = [batch.cohort for batch in self._cohorts]
        if len({(each.names.pool, each.hardware) for each in cohorts}) > 1:
            return self
        names = (each.names._replace(pool="", instance_type="", architecture="") for each in cohorts)
        about = ((each.cohort.group, each.cohort.redaction, len(each.nodes) == 1) for each in self._cohorts)
        return tuple(zip(names, about, strict=True))
