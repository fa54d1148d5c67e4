"""A node's residue, packed in two layers so that a check-in rewrites only the small one.

Most of a residue, such as units' start times, is the node's own but seldom changes. That is the settled layer.
The recent layer holds the envelope, whatever measures are read from, and the entries that check-ins have changed.

Stored data: the recent layer's length in four bytes, then each layer as JSON in a zstd frame.
"""

import threading
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

import orjson
import zstandard

from fleetdiff.model.snapshot import Snapshot
from fleetdiff.sections.base import Entries
from fleetdiff.sections.registry import SECTIONS

_LENGTH_BYTES = 4
_SETTLING_SECTIONS = tuple(name for name, section in SECTIONS.items() if section.settles)
_MOST_IDLE_ENTRIES = 100  # in the recent layer, that the last check-in left alone


class _Codec(threading.local):
    """Setting these up takes longer than using them on a small layer, and threads cannot share them."""

    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=1).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


_codec = _Codec()


@dataclass(slots=True)
class Residue:
    envelope: Snapshot
    recent: dict[str, Entries]  # by section; everything, while there is no settled layer
    settled: bytes | None = None  # still packed
    dropped: dict[str, list[str]] = field(default_factory=dict)  # entries that count no more, if they are settled
    replaced: int = 0  # entries, since it was loaded

    @classmethod
    def load(cls, packed: bytes | None) -> "Residue":
        recent, settled = layers_of(packed)
        envelope, sections, dropped = orjson.loads(_codec.decompress(recent[_LENGTH_BYTES:]))
        return cls(envelope, sections, settled, dropped)

    def replace(self, section: str, names: Iterable[str], own: Entries) -> None:
        """Forgets the entries `names`, and takes `own` in their place."""
        names = set(names)
        kept = {name: entry for name, entry in self.recent.get(section, {}).items() if name not in names}
        self.recent[section] = kept | own
        if section in _SETTLING_SECTIONS:
            self.replaced += len(own)
            if dropped := names.union(self.dropped.pop(section, ())).difference(own):
                self.dropped[section] = sorted(dropped)

    def whole(self) -> dict[str, Entries]:
        """Every entry by section, to read or to change. This costs the whole residue's size."""
        if self.settled is not None:
            sections: dict[str, Entries] = orjson.loads(_codec.decompress(self.settled))
            for section, names in self.dropped.items():
                for name in sections.get(section, {}).keys() & names:
                    del sections[section][name]
            for section, entries in self.recent.items():
                sections.setdefault(section, {}).update(entries)
            self.recent = {section: entries for section, entries in sections.items() if entries}
            self.settled, self.dropped = None, {}
        return self.recent

    def pack(self, room: int) -> bytes | None:
        """None if its JSON is longer than `room`."""
        held = sum(len(self.recent.get(name, ())) + len(self.dropped.get(name, ())) for name in _SETTLING_SECTIONS)
        if self.settled is not None and held - self.replaced <= _MOST_IDLE_ENTRIES:
            recent = orjson.dumps([self.envelope, self.recent, self.dropped])
            if len(recent) + zstandard.frame_content_size(self.settled) <= room:
                return _framed(recent) + self.settled
        measured, others = _divided(self.whole())
        recent, settled = orjson.dumps([self.envelope, measured, {}]), orjson.dumps(others)
        return _framed(recent) + _codec.compress(settled) if len(recent) + len(settled) <= room else None


def layers_of(packed: bytes | None) -> tuple[bytes, bytes]:
    """The recent layer and the settled one. End to end they are the packed residue."""
    if packed is None:
        raise ValueError("this node's residue was not loaded")
    end = _LENGTH_BYTES + int.from_bytes(packed[:_LENGTH_BYTES])
    return packed[:end], packed[end:]


def mentions(packed: bytes, words: Collection[bytes]) -> bool:
    """False only if no entry holds any of them. Several times quicker than parsing."""
    recent, settled = layers_of(packed)
    layers = (_codec.decompress(frame) for frame in (recent[_LENGTH_BYTES:], settled))
    return any(word in layer for layer in layers for word in words)


def _framed(recent: bytes) -> bytes:
    frame = _codec.compress(recent)
    return len(frame).to_bytes(_LENGTH_BYTES) + frame


def _divided(sections: dict[str, Entries]) -> tuple[dict[str, Entries], dict[str, Entries]]:
    measured, others = dict(sections), {}
    for section in _SETTLING_SECTIONS:
        if entries := sections.get(section):
            is_measured = SECTIONS[section].is_measured
            measured[section] = {name: entry for name, entry in entries.items() if is_measured(name, entry)}
            others[section] = rest = entries.copy()
            for name in measured[section]:
                del rest[name]
    return measured, others
