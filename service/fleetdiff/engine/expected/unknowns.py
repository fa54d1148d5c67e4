"""Unknown is not different: leave out the batches that cannot speak for a fact."""

from functools import partial

from fleetdiff.engine.expected.case import Classes, Ruling
from fleetdiff.engine.population import Batch
from fleetdiff.engine.table import SectionTable
from fleetdiff.model.keys import Key
from fleetdiff.sections.registry import home


def those_who_say(key: Key, column: Classes, table: SectionTable) -> Ruling:
    """The batches that do say what they have, and the reason to give if those all agree."""
    section = home(key)
    if reason := section.why_not_compared(key, (batch.template for batch, value in column.items() if value)):
        return Ruling(reason, {})

    def says_absent(batch: Batch) -> bool:
        return not could_not_read(key, batch) and section.says_absent(key, batch.template, partial(table.value, batch))

    reason = section.why_unsaid
    if None in column.values():
        column = {batch: value for batch, value in column.items() if value is not None or says_absent(batch)}
    if None in column.values() and len({batch.cohort.collector for batch in column}) > 1:
        reporting = {batch.cohort.collector for batch in table.holders(key.text)}
        reason = "older_collector"
        column = {
            batch: value
            for batch, value in column.items()
            if batch.cohort.collector in reporting or not section.collector_chooses(key, partial(table.value, batch))
        }
    return Ruling(reason, column)


def could_not_read(key: Key, batch: Batch) -> bool:
    """`unread` may name one entry, as `files:/etc/x`."""
    unread = (name.replace(":", ".", 1) for name in batch.cohort.unread if name.startswith(key.section))
    return key.text.startswith(tuple(unread))
