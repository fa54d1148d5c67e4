"""Values that differ as text only: other spellings of one setting, times, and regional image ids."""

import re

from fleetdiff.compare.expected.case import OWN, Case, Classes, Ruling, commonest, mapped, sizes_within
from fleetdiff.compare.shapes import names_a_version, without_times
from fleetdiff.facts.extract import template_facts

_SYNONYMS = {"yes": "true", "on": "true", "no": "false", "off": "false", str(2**64 - 1): "infinity"}
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600}
_DURATION = re.compile(r"(?:\d{1,12}(?:ms|s|min|m|h) ?){1,4}")
_DURATION_PART = re.compile(r"(\d+)(ms|s|min|m|h)")
_BINARY_SIZE = re.compile(r"(\d{1,18})([KMGT])iB?")
_CHOSEN = re.compile(r"[\w +-]*\[([\w+-]+)\][\w +-]*")


def same_meaning(case: Case, classes: Classes) -> Ruling | None:
    if case.key.detail == "mode":
        return Ruling("same_meaning", mapped(classes, lambda mode: mode.lstrip("0o")))
    if case.key.text.startswith("kernel.settings."):
        return Ruling("same_meaning", mapped(classes, lambda value: _CHOSEN.sub(r"\1", value[:200])))
    return Ruling("same_meaning", mapped(classes, _canonical))


def times(case: Case, classes: Classes) -> Ruling | None:
    if any(value and names_a_version(case.key, value) for value in set(classes.values())):
        return None
    return Ruling("time", mapped(classes, lambda value: without_times(case.key, value)))


def regional_images(case: Case, classes: Classes) -> Ruling | None:
    """Across regions and accounts, an image is known by its name. Within one, by its id as well."""
    if case.key.text not in ("image.ami_id", "image.ami_created_at", "image.ami_deprecated_at"):
        return None
    if len({(batch.cohort.names.region, batch.cohort.names.account) for batch in classes}) == 1:
        return None
    names = {batch: template_facts(batch.template).get("image.ami_name") for batch in classes}
    # Accounts often share an image, so without a name only another region excuses another id.
    homes = {
        batch: (batch.cohort.names.region, name and batch.cohort.names.account, name) for batch, name in names.items()
    }
    usual = {home: commonest(counts) for home, counts in sizes_within(classes, homes.__getitem__).items()}
    return Ruling(
        "regional_image", {batch: OWN if value == usual[homes[batch]] else value for batch, value in classes.items()}
    )


def _canonical(value: str) -> str:
    lowered = value.lower()
    if lowered in ("true", "false", *_SYNONYMS):
        return _SYNONYMS.get(lowered, lowered)
    if _DURATION.fullmatch(value):
        return f"{sum(int(count) * _SECONDS[unit] for count, unit in _DURATION_PART.findall(value)):.3f}s"
    if match := _BINARY_SIZE.fullmatch(value):
        return str(int(match[1]) * 1024 ** ("KMGT".index(match[2]) + 1))
    return value
