"""Changes that happen on any healthy fleet. They are set aside under the engine's reason codes."""

from collections import Counter
from collections.abc import Mapping, Set

from fleetdiff.config.model import Config
from fleetdiff.engine.expected.secrets import around_secrets, has_secret
from fleetdiff.model.globs import matches
from fleetdiff.parsers.meaning import meaning
from fleetdiff.sections.containers import pod_owner
from fleetdiff.sections.files import HASH, is_file
from fleetdiff.sections.kernel import is_module
from fleetdiff.sections.numbers import FROM_MEMORY, measure_in, numbers_in
from fleetdiff.sections.registry import parse_key

Values = Counter[str | None]
_ENOUGH_FOR_A_PATTERN = 3


def why_routine(key: str, old: Values, new: Values, in_place: int, config: Config) -> str | None:
    if config.watches(key):
        return None
    if config.ignores(key):
        return "ignored"
    values = old.keys() | new.keys()
    present = [value for value in values if value is not None]
    if None not in values and matches(key, config.measures) and None not in map(measure_in, present):
        return "measure"
    if None not in values and matches(key, config.moves):
        return "moves"
    if pod_owner(parsed := parse_key(key)) and (len(present) == 1 or not (parsed.leaf and any(old) and any(new))):
        return "comes_and_goes"  # It may be a Job's. Only a new version is a change.
    if None in values and len(present) == 1 and is_module(parsed):
        everywhere = not old.keys() & new.keys() and min(old.total(), new.total()) >= _ENOUGH_FOR_A_PATTERN
        return None if everywhere else "comes_and_goes"
    if None not in values and FROM_MEMORY.fullmatch(key) and _are_near(present, config.thresholds.memory_tolerance):
        return "memory_size"
    if None not in values and len({meaning(key, value) for value in present}) == 1 < len(present):
        return "same_meaning"
    unshared = all(count == 1 for side in (old, new) for count in side.values())
    if unshared and not in_place and len(values) >= _ENOUGH_FOR_A_PATTERN:
        return "own_value"  # A new node brings its own certificate or token.
    return None


def only_rehashed(changes: Mapping[str, tuple[Values, Values]], under_one_key: Set[str]) -> set[str]:
    """The facts that changed only as another redaction key changes them: in secrets' hashes, and their files'."""
    readings: dict[str | None, tuple[set[str | None], set[str | None]]] = {}
    candidates = [
        key
        for key, (old, _) in changes.items()
        if key not in under_one_key and (has_secret(key) or any(map(has_secret, old)))
    ]
    for key in candidates:
        for reading, values in zip(readings.setdefault(around_secrets(key), (set(), set())), changes[key], strict=True):
            # A line with a secret in it is its own key, so one leaves and another comes.
            reading.update(around_secrets(value) for value in values if value is not None or not has_secret(key))
    alike = {outline for outline, (old, new) in readings.items() if old == new}
    rehashed = {key for key in candidates if around_secrets(key) in alike}
    if not rehashed:
        return rehashed
    of_files = [key for key in map(parse_key, changes) if is_file(key)]
    explained = {key.entry for key in of_files if key.text in rehashed}
    explained -= {key.entry for key in of_files if key.leaf and key.text not in rehashed}
    return rehashed | {key.text for key in of_files if key.detail == HASH and key.entry in explained} - under_one_key


def _are_near(values: list[str], tolerance: float) -> bool:
    numbers = [numbers_in(value) or () for value in values]
    if not all(numbers) or len(set(map(len, numbers))) > 1:
        return False
    return all(max(each) - min(each) <= tolerance * abs(max(each)) for each in zip(*numbers, strict=True))
