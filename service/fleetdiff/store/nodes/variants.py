"""Packs a template as its difference from a like one, its base. So a value of one node's own costs only its bytes.

Stored data: a zstd frame. A variant's has its base's body as the dictionary.
"""

from collections import deque
from functools import partial
from typing import NamedTuple

import zstandard

from fleetdiff.model.node import Recipe, Template

_SMALLEST_VARIANT = 512  # bytes; below that, naming the base costs what it saves
_LARGEST_BASE = 1024 * 1024
_BASES_KEPT, _BASES_TRIED = 64, 2
_TIMES_SMALLER = 3  # than its base, packed
_LEVEL = 3


class Packed(NamedTuple):
    template: Template
    frame: bytes
    base: "Packed | None" = None


class Packer:
    """Remembers the last bases that it packed. Which one it picks changes only the size, so replicas need not agree."""

    def __init__(self) -> None:
        self._bases: deque[tuple[Packed, zstandard.ZstdCompressionDict]] = deque(maxlen=_BASES_KEPT)

    def pack(self, template: Template) -> Packed:
        body = template.body
        if not _SMALLEST_VARIANT <= len(body) <= _LARGEST_BASE:
            return Packed(template, zstandard.compress(body, _LEVEL))
        alike = [each for each in list(self._bases) if each[0].template.section == template.section]
        alike.sort(key=lambda each: (each[0].template != template, abs(each[0].template.size - len(body))))
        for base, dictionary in alike[:_BASES_TRIED]:
            if base.template == template:
                return base
            frame = zstandard.ZstdCompressor(dict_data=dictionary).compress(body)
            if _TIMES_SMALLER * len(frame) <= len(base.frame):
                return Packed(template, frame, base)
        packed, dictionary = Packed(template, zstandard.compress(body, _LEVEL)), _dictionary(body)
        dictionary.precompute_compress(level=_LEVEL)
        self._bases.append((packed, dictionary))
        return packed


def unpacked(section: str, digest: str, frame: bytes, base: Template | None) -> Template:
    """A variant stays packed in memory too."""
    if base is None:
        return Template(section, digest, zstandard.decompress(frame))
    return Template(section, digest, Recipe(zstandard.frame_content_size(frame), partial(_body, frame, base)))


def _body(frame: bytes, base: Template) -> bytes:
    return zstandard.ZstdDecompressor(_dictionary(base.body)).decompress(frame)


def _dictionary(body: bytes) -> zstandard.ZstdCompressionDict:
    return zstandard.ZstdCompressionDict(body, zstandard.DICT_TYPE_RAWCONTENT)
