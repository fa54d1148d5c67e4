"""Finds the facts and measures of a node that fit a query: by glob, or by comparing numbers and versions."""

import math
import operator
import re
from collections.abc import Callable, Container, Iterable, Iterator
from functools import cache, lru_cache
from typing import Any

from fleetdiff.facts.extract import template_facts
from fleetdiff.facts.lookup import real_value
from fleetdiff.model.conditions import Condition
from fleetdiff.model.globs import matches
from fleetdiff.model.keys import section_of
from fleetdiff.model.marks import OPEN, expand
from fleetdiff.model.node import Node, Template
from fleetdiff.sections.numbers import measure_in
from fleetdiff.sections.registry import section_named

_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
}
_COMPARISON = re.compile(r"\s*([<>]=?)\s*([-+v]?\.?\d[\w.,:+~%-]*)\s*", re.ASCII)
_QUANTITY = re.compile(
    r"~?([-+]?(?:\d{1,3}(?:,\d{3}){1,9}|\d{0,30}\.?\d{1,30})(?:[eE][-+]?\d{1,3})?) ?([^\d.\s]{0,12})"
)
_VERSION = re.compile(r"(?<![\w.])v?(?:(\d{1,9}):)?(\d{1,30}(?:\.\d{1,30})*)(?!\d)(?=([^\s/@]{0,200}))", re.ASCII)
_NAMES_A_VERSION = re.compile(r"(?i)(version|release)(_id)?$|^kernel\.modules\.[^.:]+$")
_BEFORE_THE_RELEASE = re.compile(r"(?i)[-~._]?(alpha|beta|pre|rc|dev)(?![a-z])")
_PLAINLY_A_VERSION = re.compile(r"v?\d+\.\d+\.\d+([-+~][\w.+~-]*)?|v\d+\.\d+", re.ASCII)
_DATE = re.compile(r"(?<![0-9a-f])20\d{6}(?![0-9a-f])")  # as in an image's name
_LONGEST_VERSION = 200
_NO_LIMIT = ("infinity", "unlimited")


class Matcher:
    """One condition, for many nodes: each template is searched once."""

    def __init__(self, condition: Condition) -> None:
        self.key, self._values = condition
        self._wants = cache(lambda key: matches(key, [condition.key]))
        self._candidates = cache(self._search)

    def found(self, node: Node) -> Iterator[tuple[str, str]]:
        """Keys with their real values."""
        for section, template in node.templates.items():
            if section not in node.unread:
                yield from self._facts(node, self._candidates(template))
        yield from self._measures(node)

    def keys_on(self, nodes: Iterable[Node]) -> set[str]:
        """Those that `found` gives for any of the nodes. A fact that was found is not looked for again."""
        keys: set[str] = set()
        left: dict[Template, list[tuple[str, str]]] = {}
        for node in nodes:
            for section, template in node.templates.items():
                if section not in node.unread and (facts := left.get(template, self._candidates(template))):
                    keys.update(key for key, _ in self._facts(node, facts))
                    left[template] = [fact for fact in facts if fact[0] not in keys]
            keys.update(key for key, _ in self._measures(node, keys))
        return keys

    def fits(self, key: str, text: str, *, is_measure: bool = False) -> bool:
        # The glob is tried first, so a value that is itself written `>=1.2` is still found.
        return all(matches(text, [each]) or _compares(key, text, each, is_measure) for each in self._values)

    def _facts(self, node: Node, candidates: list[tuple[str, str]]) -> Iterator[tuple[str, str]]:
        for key, marked in candidates:
            # Where a template holds only a resting value, the measure is the true one.
            if key not in node.measures and (OPEN not in marked or self.fits(key, expand(marked, node))):
                yield key, expand(marked, node)

    def _measures(self, node: Node, skipped: Container[str] = ()) -> Iterator[tuple[str, str]]:
        for key in filter(self._wants, node.measures):
            if key not in skipped and (text := value_of(node, key)) and self.fits(key, text, is_measure=True):
                yield key, text

    def _search(self, template: Template) -> list[tuple[str, str]]:
        """A value with a mark can only be judged on a node."""
        facts = template_facts(template).items()
        return [(key, value) for key, value in facts if self._wants(key) and (OPEN in value or self.fits(key, value))]


def value_of(node: Node, key: str) -> str | None:
    """Of a fact or a measure. A fact that the config declares a measure keeps its spelling, with its unit."""
    text, number = real_value(node, key), node.measures.get(key)
    if number is None or section_of(key) in node.unread or (text and measure_in(text) == number):
        return text
    return f"{number:.15g}"


def is_less(key: str, value: str, other: str) -> bool:
    """As a number or as a version, whichever the key holds."""
    return _compares(key, value, f"<{other}", False)


@lru_cache(maxsize=4096)
def _compares(key: str, text: str, wanted: str, is_measure: bool) -> bool:
    """False where either side is neither a number nor a version."""
    if not (comparison := _COMPARISON.fullmatch(wanted)):
        return False
    holds, bound = _OPERATORS[comparison[1]], comparison[2]
    own, limit = _QUANTITY.fullmatch(text), _QUANTITY.fullmatch(bound)
    if limit and text in _NO_LIMIT:
        return holds(math.inf, 0)
    # 1.10 is less than 1.7 as a number and more as a version. Only the key can say which it is.
    is_version = not is_measure and _holds_a_version(key)
    if own and limit and (text.isdecimal() or not is_version):
        return limit[2] in ("", own[2]) and holds(float(own[1].replace(",", "")), float(limit[1].replace(",", "")))
    if is_measure or not (other := _VERSION.match(bound)):
        return False
    may_be_bare = is_version and "/" not in text  # An image's name may start with an account's number.
    version = next(
        (each for each in _VERSION.finditer(text) if "." in each[2] or (may_be_bare and not each.start())), None
    )
    return bool(version and (is_version or "." in other[2]) and holds(_order(version, other), _order(other, other)))


def is_earlier_version(key: str, text: str, other: str) -> bool:
    """False unless both are versions of one thing, as `gpu-2025.11` and `gpu-2026.02` are."""
    one, two = _VERSION.search(text), _VERSION.search(other)
    if not (one and two and _holds_a_version(key)) or text[: one.start()] != other[: two.start()]:
        return False
    return _order(one, one) < _order(two, two)


def version_order(key: str, text: str) -> tuple[object, ...] | None:
    """What sorts the versions of one key. None where the value is no version."""
    if not (_holds_a_version(key) or _PLAINLY_A_VERSION.fullmatch(text)) or len(text) > _LONGEST_VERSION:
        return None
    if version := next((each for each in _VERSION.finditer(text) if "." in each[2]), None):
        return *_order(version, version), _runs(text[version.end() :])
    date = _DATE.search(text)
    return (0, [int(date[0])], True, [], _runs(text[date.end() :])) if date else None


def _holds_a_version(key: str) -> bool:
    return bool(_NAMES_A_VERSION.search(key)) or section_named(section_of(key)).holds_versions


def _order(version: re.Match[str], bound: re.Match[str]) -> tuple[object, ...]:
    """An epoch, and what a packager adds, count only as far as the bound has them: 1.7.20-1.amzn2 is 1.7.20."""
    numbers = [int(part) for part in version[2].split(".")]
    while numbers and not numbers[-1]:
        numbers.pop()
    epoch = int(version[1] or 0) if bound[1] else 0
    rest = _runs(version[3])[: len(_runs(bound[3]))]
    return epoch, numbers, not _BEFORE_THE_RELEASE.match(version[3]), rest


def _runs(text: str) -> list[tuple[int, str]]:
    return [(int(digits or -1), letters) for digits, letters in re.findall(r"(\d{1,30})|([a-z]+)", text.lower())]
