"""Whether the clock is kept in sync. Every node boots without, so it is no fact."""

from datetime import datetime

from fleetdiff.sections.base import Entries, Measures, Section

UNSYNCED, LOST_SYNC = "clock.unsynced", "clock.lost_sync"


class Clock(Section):
    name = "clock"
    only_moves = True

    def measures(self, own: Entries, collected_at: datetime) -> Measures:
        yield from super().measures(own, collected_at)
        if own.get("synchronized") is False:
            yield UNSYNCED, 1
            if own.get("was_synchronized") is True:
                yield LOST_SYNC, 1

    def counts_faults(self, measure: str) -> bool:
        return measure in (UNSYNCED, LOST_SYNC)
