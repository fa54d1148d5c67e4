"""One section's facts over a population: the commonest template in full, and the others as changes from it."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from fleetdiff.engine.expected.placeholders import may_hold_names, with_placeholders
from fleetdiff.engine.population import Batch
from fleetdiff.engine.shapes import outlines
from fleetdiff.facts.extract import changed_facts, keys_with_node_marks, template_facts

Column = dict[Batch, str | None]  # one fact's value in each batch; None where it is absent


class SectionTable:
    def __init__(self, batches: list[Batch]) -> None:
        self.batches = batches
        self._by_digest: dict[str, list[Batch]] = {}
        self.readers: Counter[str] = Counter()  # nodes, by group
        sizes: Counter[str] = Counter()
        for batch in batches:
            self.readers[batch.cohort.group] += len(batch.nodes)
            self._by_digest.setdefault(batch.template.digest, []).append(batch)
            sizes[batch.template.digest] += len(batch.nodes)
        commonest = self._by_digest[max(sizes, key=sizes.__getitem__)][0].template
        self.base: Mapping[str, str] = template_facts(commonest)
        self.changes: dict[str, dict[str, str | None]] = {}  # by key, then by digest
        for digest, (batch, *_) in self._by_digest.items():
            for key, value in changed_facts(commonest, batch.template).items() if digest != commonest.digest else ():
                (self.changes.get(key) or self.changes.setdefault(key, {}))[digest] = value
        self._commonest = commonest
        self.pools: dict[str, list[Batch]] = {}
        for batch in batches:
            self.pools.setdefault(batch.cohort.pool, []).append(batch)
        self.spellings = self._keys_that_name_their_holder()
        self._respelled = {key for keys in self.spellings.values() for key in keys}

    def differing_keys(self) -> list[str]:
        return sorted((self.changes.keys() - self._respelled) | self.spellings.keys())

    def equal_keys(self) -> list[str]:
        return [key for key in self.base if key not in self.changes]

    def equal_keys_that_name_the_node(self) -> list[str]:
        return [key for key in keys_with_node_marks(self._commonest) if key not in self.changes]

    @property
    def size(self) -> int:
        """How many keys are equal or differ."""
        return len(self.base) - sum(key in self.base for key in self.changes) + len(self.differing_keys())

    def pools_with_changes(self, key: str) -> Collection[str]:
        """In the others, every node has the commonest template's value."""
        digests = [self.changes[each] for each in self.spellings.get(key, (key,))]
        if sum(map(len, digests)) >= len(self.pools):
            return self.pools.keys()
        return {batch.cohort.pool for each in digests for digest in each for batch in self._by_digest[digest]}

    def value(self, batch: Batch, key: str) -> str | None:
        if key in self.spellings:
            values = {self._own_value(batch, each) for each in self.spellings[key]}
            return "\n".join(sorted(value for value in values if value is not None)) if values != {None} else None
        return self._own_value(batch, key)

    def column(self, key: str, batches: Iterable[Batch] | None = None) -> Column:
        batches = self.batches if batches is None else batches
        if key not in self.spellings:
            changes, base = self.changes.get(key, {}), self.base.get(key)
            return {batch: changes.get(batch.template.digest, base) for batch in batches}
        held: dict[Batch, set[str]] = {}
        for each in self.spellings[key]:
            for batch, value in self._held(each):
                held.setdefault(batch, set()).add(value)
        return {batch: "\n".join(sorted(held[batch])) if batch in held else None for batch in batches}

    def holders(self, key: str) -> list[Batch]:
        return [batch for each in self.spellings.get(key, (key,)) for batch, _ in self._held(each)]

    def _own_value(self, batch: Batch, key: str) -> str | None:
        return self.changes.get(key, {}).get(batch.template.digest, self.base.get(key))

    def _held(self, key: str) -> list[tuple[Batch, str]]:
        changes, base = self.changes.get(key, {}), self.base.get(key)
        digests = self._by_digest if base is not None else changes
        values = ((digest, changes.get(digest, base)) for digest in digests)
        return [(batch, value) for digest, value in values if value is not None for batch in self._by_digest[digest]]

    def _keys_that_name_their_holder(self) -> dict[str, list[str]]:
        """`/etc/use1a.conf` here and `/etc/use1b.conf` there are one file: `/etc/⟦zone⟧.conf`."""
        placed: dict[str, str] = {}
        for key, changes in sorted(self.changes.items()):
            if key not in self.base or None in changes.values():
                placed[key] = self._with_its_holders_names(key)
        forms = outlines(placed.values())
        general: dict[str, list[str]] = {}
        for key, form in placed.items():
            general.setdefault(forms[form], []).append(key)
        return {form: keys for form, keys in general.items() if len(keys) > 1}

    def _with_its_holders_names(self, key: str) -> str:
        changes, base = self.changes[key], self.base.get(key)
        digests = changes if base is None else self._by_digest
        holder = next(each for each in digests if changes.get(each, base) is not None)
        if not may_hold_names(key, self._by_digest[holder][0].cohort.names):
            return key
        names = {batch.cohort.names for batch, _ in self._held(key)}
        readings = ({with_placeholders(key, each, hints=hints) for each in names} for hints in (False, True))
        return next((min(forms) for forms in readings if len(forms) == 1 and key not in forms), key)
