"""Texts that differ only in a few words, such as each node's own serial number, are parsed once for all of them.

The first text is parsed. When another differs from it in some words, it is parsed with stand-ins in their places. If
the stand-ins do nothing but turn up in the values, each further text's facts are those values with its own words.
No such word holds a quote, a space or a new line: any of those makes another text altogether.
"""

import hashlib
import re
import sys
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from fleetdiff.parsers.leaves import MAX_TEXT
from fleetdiff.parsers.words import is_plain

Facts = dict[str, str]
Parse = Callable[[str], Facts]

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_LONG_VALUE = r"""(?:(?<==)|(?<=="))[A-Za-z]{8,}+(?![0-9])"""
# Base64, a UUID, a word with a digit, or a long one after `=`. None is a part of a variable's name or of an escape.
_WORD = re.compile(rf"(?<![\w${{\\%])([A-Za-z0-9+/]{{64,}}+|{_UUID}|[A-Za-z]*+[0-9][A-Za-z0-9]*+|{_LONG_VALUE})(?!\w)")
_MEANS_SOMETHING = re.compile(r"[0-9]|[0-9]{1,5}[smh]|0[xob][0-9a-fA-F]{1,4}")  # a descriptor, a time-out, a mask
_EDIT = re.compile(r"\$\{[\w@*\[\]]{1,200}+[#%/]([^}]{0,200})")  # as in `${VERSION#v}`
_OPERAND = re.compile(r"[A-Za-z0-9]+|\$")
_MOST_WORDS = 32
_MOST_TRIED = 300_000  # characters, to find out which of several words is the one with a meaning
_MOST_FAMILIES = 512
# Two stand-ins for each kind of word, which sort before and after the real ones. `{}` tells places apart.
_FOR_WORDS, _FOR_NUMBERS = ("0Aa{}a0f1e2d3c4b", "zZ9{}z8y7x6w5v4u"), ("1000{}0472913", "9998{}8613754")
# Parsers may treat one kind otherwise than the next, so each is tried by itself, on a real word too.
_STAND_INS = {
    "[0-7]{3}": _FOR_NUMBERS,  # a file's mode
    "0[0-9]+": ("0000{}0472513", "0777{}7613754"),
    "[0-9]+": _FOR_NUMBERS,
    "[0-9]+[eE][0-9]+|0x[0-9a-fA-F]+": _FOR_WORDS,
    "[A-Za-z]+": _FOR_WORDS,
    ".+": _FOR_WORDS,
}
_KINDS = {kind: re.compile(kind) for kind in _STAND_INS}


@dataclass(frozen=True, slots=True)
class _Model:
    """A parsed text, and how the facts of one with other words in the `open` places follow from it."""

    words: Sequence[str]
    facts: Facts
    open: frozenset[int] = frozenset()
    formats: tuple[tuple[str, str], ...] = ()  # for each key whose value holds such a word
    lists: tuple[tuple[str, int], ...] = ()  # those of the keys that have several lines or items, with their `_repeats`

    def closed_to(self, words: Sequence[str]) -> list[int]:
        """The places, not open yet, where these words are not its own."""
        return [place for place, word in enumerate(words) if word != self.words[place] and place not in self.open]

    def facts_with(self, words: Sequence[str]) -> Facts:
        return self.facts | {key: sys.intern(value.format(*words)) for key, value in self.formats}


@dataclass(slots=True)
class _Family:
    """Texts that are equal but for their words. Threads share it, so what it knows is only ever replaced whole."""

    known: _Model | tuple[int, ...] | None = None  # or the places of words that decide what the text means


def facts_by_likeness(text: str, parse: Parse, context: Hashable) -> Facts:
    """The same as `parse(text)`. `context` stands for all else that decides how `parse` reads it."""
    if len(text) > MAX_TEXT:
        return parse(text)
    pieces = _WORD.split(text)
    words = pieces[1::2]
    kinds = _kinds(words, text)
    name: Hashable = context, hashlib.sha256("\0\1".join([*pieces[::2], *kinds]).encode()).digest()
    while True:
        family = _family(name)
        if (model := family.known) is None:
            family.known = model = _Model(words, parse(text))
            return model.facts
        if isinstance(model, tuple):
            name = name, *(words[place] for place in model)
        elif new := model.closed_to(words):
            family.known = _widened(model, new, pieces, kinds, parse)
        else:
            facts = model.facts_with(words)
            return facts if all(_repeats(facts[key]) == count for key, count in model.lists) else parse(text)


@lru_cache(maxsize=_MOST_FAMILIES)
def _family(name: Hashable) -> _Family:
    return _Family()


def _kinds(words: Sequence[str], text: str) -> list[str]:
    """A word that the script edits, or that a parser knows by its spelling, is a kind of its own."""
    edited = {each for operand in _EDIT.findall(text) for each in _OPERAND.findall(operand)} if "${" in text else ()
    if not edited:
        return list(map(_kind, words))
    is_any = "$" in edited or len(edited) > _MOST_WORDS
    return [word if is_any or any(each in word for each in edited) else _kind(word) for word in words]


@lru_cache(maxsize=1024)
def _kind(word: str) -> str:
    if _MEANS_SOMETHING.fullmatch(word) or (len(word) < 64 and not word.isalpha() and is_plain(word)):
        return word
    return next(kind for kind, pattern in _KINDS.items() if pattern.fullmatch(word))


def _widened(
    model: _Model, new: list[int], pieces: list[str], kinds: list[str], parse: Parse
) -> _Model | tuple[int, ...]:
    """The model with the new places open too, or else those of them that cannot be."""
    if len(new) + len(model.open) > _MOST_WORDS:
        return tuple(new)

    def opened(places: frozenset[int]) -> _Model | None:
        return _opened(model, places, pieces, kinds, parse)

    if wider := opened(model.open.union(new)):
        return wider
    tries_each = 1 < len(new) <= _MOST_TRIED / sum(map(len, pieces), 1)
    return tuple([place for place in new if tries_each and not opened(frozenset([place]))] or new)


def _opened(model: _Model, places: frozenset[int], pieces: list[str], kinds: list[str], parse: Parse) -> _Model | None:
    """None if a word there ends up in a key, or is sorted, decoded, hashed or otherwise more than copied."""
    low, high = list(model.words), list(model.words)
    for rank, place in enumerate(sorted(places)):
        first, last = _STAND_INS[kinds[place]]
        low[place], high[place] = first.format(f"{rank:02o}"), last.format(f"{_MOST_WORDS - rank:02o}")

    def parsed(words: list[str]) -> Facts:
        filled = list(pieces)
        filled[1::2] = words
        return parse("".join(filled))

    formats, facts = [], parsed(low)
    for key, value in facts.items():
        pattern = plain = value.replace("{", "{{").replace("}", "}}")
        for place in places:
            pattern = pattern.replace(low[place], f"{{{place}}}")
        if pattern != plain:
            formats.append((key, pattern))
    trial = _Model(model.words, facts, places, tuple(formats))
    holds = trial.facts_with(model.words) == model.facts and trial.facts_with(high) == parsed(high)
    lists = tuple((key, _repeats(value)) for key, value in formats if "\n" in value or "," in value)
    return _Model(model.words, model.facts, places, trial.formats, lists) if holds else None


def _repeats(value: str) -> int:
    """Parsers drop a line or an item that is said twice, which two words that happen to be equal may bring about."""
    items = value.replace(",", "\n").split("\n")
    return len(items) - len(set(items))
