"""Most sections are, but for their residue, just as another node sent them. Those are not sorted and hashed again."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import orjson

from fleetdiff.model.marks import Marker
from fleetdiff.model.node import Template

_SMALLEST, _LARGEST = 4 * 1024, 512 * 1024
_MOST_KEPT = 64


@dataclass
class _Familiar:
    template: Template

    @cached_property
    def strings(self) -> bytes:
        """Each once. That is several times less to search for a node's names, and none of those holds a quote."""
        return b'"'.join(set(self.template.body.split(b'"')))


_kept: dict[tuple[str, bytes], _Familiar] = {}  # by the section and its JSON, in the order in which it came


def template_of(section: str, data: Any) -> Template:
    return _template(section, data, orjson.dumps(data))


def template_unless_named(section: str, data: Any, marker: Marker) -> Template | None:
    """None if the data may hold one of the node's names."""
    encoded = orjson.dumps(data)
    if familiar := _kept.get((section, encoded)):
        return None if marker.occurs_in(familiar.strings) else familiar.template
    return None if marker.occurs_in(encoded) else _template(section, data, encoded)


def _template(section: str, data: Any, encoded: bytes) -> Template:
    if not _SMALLEST <= len(encoded) <= _LARGEST:
        return Template.of(section, data)
    if (familiar := _kept.get((section, encoded))) is None:
        if len(_kept) >= _MOST_KEPT:
            _kept.clear()
        familiar = _kept[section, encoded] = _Familiar(Template.of(section, data))
    return familiar.template
