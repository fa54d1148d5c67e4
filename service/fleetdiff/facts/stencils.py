"""A stencil is a template with holes where its moving values stand. Filled with them, it is that very template again.

Only the store holds stencils. Whoever reads a node gets whole templates, so no report depends on what was learnt.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, Literal

import orjson

from fleetdiff.model.node import LARGE_BODY_BYTES, Recipe, Template
from fleetdiff.sections.numbers import as_number

Value = str | int | float
Values = Mapping[str, Sequence[Value]]  # by section, in the order of the holes' numbers
Path = tuple[str | int, ...]  # keys and indexes; inside a text, the index of a line and then of a word
Kind = Literal["number", "with digits", "words"]
Spot = tuple[Path, Kind]

_LONGEST_VALUE = 1000
_WORD = re.compile(r"([\w.:+-]+)")
# Stored stencils depend on this mark. No node can send it: a template spells a node's own bracket otherwise.
_MARK = "⟦moving.{}⟧"
_HOLE = re.compile(r"⟦moving\.([0-9]+)⟧".encode())


def kind_of(value: Any) -> Kind | None:
    """None for what cannot fill a hole. A hole takes one kind, so an error in place of a number is a change."""
    if type(value) not in (str, int, float) or (type(value) is str and not 0 < len(value) <= _LONGEST_VALUE):
        return None
    if as_number(value) is not None:
        return "number"
    return "with digits" if any(map(str.isdigit, value)) else "words"


def text_parts(text: str) -> tuple[list[str], str]:
    """Its lines; or of one line its words, each between two separators. Also what joins them again."""
    if "\n" in text:
        return text.split("\n"), "\n"
    return ([] if _WORD.fullmatch(text) else _WORD.split(text)), ""


def cut(template: Template, spots: Iterable[Spot]) -> tuple[Template, list[Value]]:
    """The stencil, and the values for its holes. A spot that is missing, or holds another kind, gets no hole."""
    values: list[Value] = []

    def with_holes(data: Any, inside: list[Spot]) -> Any:
        if ((), kind_of(data)) in inside:
            values.append(data)
            return _MARK.format(len(values) - 1)
        below: dict[Any, list[Spot]] = {}
        for path, kind in inside:
            if path:
                below.setdefault(path[0], []).append((path[1:], kind))
        if not below or not isinstance(data, str | list | dict):
            return data
        parts: Any
        parts, joint = text_parts(data) if isinstance(data, str) else (data, None)
        for step in sorted(filter((parts if isinstance(parts, dict) else range(len(parts))).__contains__, below)):
            parts[step] = with_holes(parts[step], below[step])
        return data if joint is None or not parts else joint.join(parts)

    data = with_holes(template.load(), list(spots))
    return (Template.of(template.section, data) if values else template), values


def with_values(templates: Mapping[str, Template], moving: Values) -> Mapping[str, Template]:
    """A node's templates, from those that are stored for it."""
    whole = dict(templates)
    for section, values in moving.items():
        whole[section] = _filled_often(templates[section], orjson.dumps(values))
    return whole


# Many nodes have the same temperature. By the values' JSON, since Python takes 1 and 1.0 to be equal.
@lru_cache(maxsize=2048)
def _filled_often(stencil: Template, values: bytes) -> Template:
    return filled(stencil, orjson.loads(values))


def filled(stencil: Template, values: Sequence[Value]) -> Template:
    template = Template.of_body(stencil.section, _filled_body(stencil, values))
    if template.size <= LARGE_BODY_BYTES:
        return template
    return replace(template, held=Recipe(template.size, partial(_filled_body, stencil, values)))


def _filled_body(stencil: Template, values: Sequence[Value]) -> bytes:
    pieces = _HOLE.split(stencil.body)
    for index in range(1, len(pieces), 2):
        value = values[int(pieces[index])]
        if isinstance(value, str):
            pieces[index] = orjson.dumps(value)[1:-1]
        else:  # The mark is a string, whose quotes go with it.
            pieces[index - 1 : index + 2] = pieces[index - 1][:-1], orjson.dumps(value), pieces[index + 1][1:]
    return b"".join(pieces)


def fit_alike(one: Values, other: Values) -> bool:
    """Whether both have a value for each of the same number of holes."""
    return one.keys() == other.keys() and all(len(one[section]) == len(other[section]) for section in one)
