"""How much harm a difference may do, read as a move from the usual value to the odd one."""

import re

from fleetdiff.engine.causes.fear import SAYS_LITTLE, fear_order, is_another_series
from fleetdiff.engine.changes.direction import direction_of
from fleetdiff.engine.difference import Difference
from fleetdiff.engine.limits import is_lowered
from fleetdiff.facts.matching import is_less
from fleetdiff.model.keys import Key
from fleetdiff.model.release_notes import HARMS, Harm, Move
from fleetdiff.sections import image
from fleetdiff.sections.base import Nearness, Weight
from fleetdiff.sections.kernel import RELEASE, is_module
from fleetdiff.sections.packages import is_package

_RUNS = ("enabled", "enabled-runtime")
_FEARED: tuple[Move, ...] = ("broken", "fails", "enabled", "lowered", "disabled")
_NUMBERED = re.compile(r"(?<!\d)\d+(?:[.-]\d+)+")
_YEAR = re.compile(r"20\d\d")


def move_of(difference: Difference) -> Move:
    contrast = difference.contrast
    key, new, old = contrast.key, contrast.odd, contrast.usual
    if key.is_broken_syntax and new:
        return "broken"
    if key.detail == "UnitFileState" and (new in _RUNS) != (old in _RUNS):
        return "enabled" if new in _RUNS else "disabled"
    if key.detail == "ActiveState" and new == "failed":
        return "fails"
    if new is None or old is None:
        return "removed" if new is None else "added"
    if is_package(key) or is_module(key) or key.text == RELEASE:
        if is_less(key.text, new, old):
            return "downgraded"
        # Data such as time zones is numbered by the year.
        return "new_series" if is_another_series(difference) and not _YEAR.match(new) else "updated"
    if key.is_user_data and direction_of(difference) < 0:
        return "downgraded"
    if is_lowered(contrast):
        return "lowered"
    says_little = any(pattern.fullmatch(key.text) for pattern in SAYS_LITTLE)
    return "updated" if says_little and key.detail != "DropInPaths" else "changed"


def harm_of(difference: Difference) -> Harm:
    move, is_near = move_of(difference), difference.nearness <= Nearness.NETWORK
    if difference.weight is not Weight.REAL:
        return "low"
    if move in _FEARED or (is_near and move in ("new_series", "downgraded")):
        return "high"
    if move == "updated" or (is_package(difference.key) and not is_near and move != "downgraded"):
        return "low"
    return "medium"


def harm_order(difference: Difference) -> tuple[object, ...]:
    """The most harmful sorts first."""
    return difference.weak, HARMS.index(harm_of(difference)), fear_order(difference, [])


def only_names_the_image(key: Key) -> bool:
    return key.text != image.OS and SAYS_LITTLE[-1].fullmatch(key.text) is not None


def routine_among(differences: list[Difference]) -> dict[Difference, None]:
    """The updates that nobody fears, in order.

    A kernel's packages have its version in their names, so an update removes some and adds others.
    """
    names: dict[str, set[bool]] = {}
    for each in differences:
        if is_package(each.key) and each.contrast.is_on_one_side:
            names.setdefault(_NUMBERED.sub("#", each.key.entry), set()).add(each.contrast.odd is None)

    def is_routine(each: Difference) -> bool:
        renamed = is_package(each.key) and len(names.get(_NUMBERED.sub("#", each.key.entry), ())) == 2
        if each.contrast.is_on_one_side:
            return renamed
        return move_of(each) == "updated" or (move_of(each) == "new_series" and harm_of(each) == "low")

    return dict.fromkeys(each for each in differences if not each.weak and is_routine(each))
