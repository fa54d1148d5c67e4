"""What new nodes have that those before them had not: a note for each change, and routine updates in one line."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from fleetdiff.config.model import Config
from fleetdiff.engine.causes.mechanisms import mechanism
from fleetdiff.engine.difference import Difference
from fleetdiff.engine.evaluation import survey_of
from fleetdiff.engine.moving import Residues
from fleetdiff.engine.population import Nodes, Population
from fleetdiff.engine.present import Present
from fleetdiff.engine.sides.between import Between, on_side
from fleetdiff.engine.sides.harm import harm_of, harm_order, move_of, only_names_the_image, routine_among
from fleetdiff.engine.wording import both_values, term_for
from fleetdiff.model.keys import PRESENT, Key, unescaped
from fleetdiff.model.marks import expand
from fleetdiff.model.node import Node
from fleetdiff.model.release_notes import BeforeAndAfter, Note
from fleetdiff.model.words import clip, counted, cut, listed
from fleetdiff.sections import bootstrap, image
from fleetdiff.sections.base import Nearness
from fleetdiff.sections.containers import pod_owner
from fleetdiff.sections.kernel import RELEASE, is_module
from fleetdiff.sections.knowledge import known
from fleetdiff.sections.packages import is_package
from fleetdiff.sections.saying import A_COMMAND, A_LINE

_MOST_NOTES, _MOST_WITH_A_NOTE, _MOST_UPDATES = 50, 40, 400
_LONGEST_VALUE, _ROOM = 1000, 70
_UPDATES_NAMED = 3
_RUNS_WORKLOADS = known("units", "run_workloads")
_WORD = re.compile(r"[\w.]+")


@dataclass
class Sample:
    """The nodes that are compared. Witnesses are other nodes of the pool."""

    new: list[Node]
    old: list[Node]
    witnesses: list[Node]

    def with_only(self, *sections: str) -> "Sample":
        def reduced(node: Node) -> Node:
            kept = {name: each for name, each in node.templates.items() if name in sections}
            return replace(node, templates=kept, measures={}, residue=None)

        return Sample(*([*map(reduced, nodes)] for nodes in (self.new, self.old, self.witnesses)))


class Changed:
    """What most of the new nodes have, and the old ones had not."""

    def __init__(self, sample: Sample, config: Config, now: datetime, residues: Residues | None = None) -> None:
        nodes = [*on_side(sample.new, "⟦new⟧"), *on_side(sample.old, "⟦old⟧"), *on_side(sample.witnesses, "")]
        hardware = [{each.hardware for each in Population(side).cohorts} for side in (sample.new, sample.old)]
        self._has_other_hardware = hardware[0].isdisjoint(hardware[1])
        for index, node in enumerate(nodes):
            # In one group, all that differs between two kinds of machine would seem to follow the kind.
            apart = " new" if self._has_other_hardware and index < len(sample.new) else ""
            node.placement = replace(node.placement, group=node.placement.group + apart, pool="")
        survey, _ = survey_of(nodes, config, Present(now), residues)
        new = frozenset(range(len(sample.new)))
        between = Between(survey, new, frozenset(range(len(new), len(new) + len(sample.old))), residues)
        self._population, self._sample, self._unprecedented = survey.population, sample, between.unprecedented
        usual = (each for each in between.differences if 2 * len(each.odd & new) > len(each.compared & new))
        # Pods come from the cluster, not from the launch.
        found = sorted((each for each in usual if not pod_owner(each.key)), key=harm_order)
        self._differences = list({each.key.text: each for each in reversed(found)}.values())[::-1]

    @property
    def has_other_user_data(self) -> bool:
        return any(each.key.is_user_data and not each.weak for each in self._differences)

    def unseen_user_data(self) -> list[tuple[str, list[str], list[str]]]:
        """The steps and settings that no other node has, each with the words that came and went."""
        unseen = []
        for each in self._differences:
            if each.key.is_user_data and not each.weak and each.key.text in self._unprecedented:
                new, old = (set(_WORD.findall(side.alike or "")) for side in (each.odd_side, each.usual_side))
                unseen.append((each.key.text, sorted(new - old), sorted(old - new)))
        return sorted(unseen)

    def written(self, *, of_user_data: bool, of_the_rest: bool) -> dict[str, Any]:
        """The fields of `ReleaseNotes` that say what changes."""
        told = [each for each in self._differences if (of_user_data if each.key.is_user_data else of_the_rest)]
        told = [each for each in told if not only_names_the_image(each.key)]
        routine = routine_among(told)
        families, left_out = _families([each for each in told if each not in routine])
        return {
            "notes": [self._note(*family) for family in families],
            "more_notes": left_out,
            "routine": self._one_line(list(routine)),
            "routine_updates": [self._fact(each) for each in list(routine)[:_MOST_UPDATES]],
            "new_nodes": len(self._sample.new),
            "old_nodes": len(self._sample.old),
            "caveats": self._gaps() if of_the_rest else [],
        }

    def _note(self, lead: Difference, *others: Difference) -> Note:
        text = _in_words(lead, self._population)
        if more := sum(_are_lesser_packages(lead, each) for each in others):
            text += f", and so {'are' if more > 1 else 'is'} {counted(more, 'more package')}"
        return Note(
            **dict(self._fact(lead)),
            text=text,
            harm=harm_of(lead),
            move=move_of(lead),
            also=[self._fact(each) for each in others[:_MOST_WITH_A_NOTE]],
            also_count=len(others),
        )

    def _fact(self, difference: Difference) -> BeforeAndAfter:
        def real(value: str | None, nodes: Nodes) -> str | None:
            return value and clip(expand(value, self._population.nodes[min(nodes)]), _LONGEST_VALUE)

        before, after = real(difference.contrast.usual, difference.usual), real(difference.contrast.odd, difference.odd)
        return BeforeAndAfter(key=difference.key.text, before=before, after=after)

    def _one_line(self, updates: list[Difference]) -> str:
        """`kernel 6.1.119 → 6.1.128, containerd 1.7.11 → 1.7.20 and 41 more packages`."""
        versioned = [each for each in updates if _is_a_version(each.key) and not each.contrast.is_on_one_side]
        versioned.sort(key=lambda each: not _runs_workloads(each.key))
        named = versioned[:_UPDATES_NAMED]
        parts = ["{0} {2} → {1}".format(_name(each.key), *both_values(each, self._population, 30)) for each in named]
        # A package with a version in its name is one update, and none beside the kernel that it holds.
        has_kernel = any(each.key.text == RELEASE for each in versioned)
        unnamed = (each.contrast for each in updates if each not in named)
        rest = [each.key for each in unnamed if not each.is_on_one_side or (each.odd and not has_kernel)]
        nouns = Counter(_noun(key) for key in {key.presence: key for key in rest}.values())
        more = {_noun(each.key) for each in named}
        parts += [counted(count, f"more {noun}" if noun in more else noun) for noun, count in nouns.most_common()]
        return listed(parts, len(parts))

    def _gaps(self) -> list[str]:
        read = [
            {name for node in nodes for name in node.templates if node.has_read(name)}
            for nodes in (self._sample.new, self._sample.old)
        ]
        gaps = [
            f"Not read on the {age} nodes, so not compared: {listed([cut(name, 40) for name in sorted(unread)], 8)}."
            for age, unread in (("new", read[1] - read[0]), ("old", read[0] - read[1]))
            if unread
        ]
        if self._has_other_hardware:
            gaps.append("No old node has the new nodes' instance type, so what follows the type was not compared.")
        return gaps


def _families(differences: list[Difference]) -> tuple[list[list[Difference]], int]:
    """Each lead with what changes with it, and how many leads found no room."""
    families: list[list[Difference]] = []
    left_out = set()
    for each in differences:
        if family := next((family for family in families if _goes_with(family[0], each)), None):
            family.append(each)
        elif each.weak:
            continue
        elif len(families) < _MOST_NOTES:
            families.append([each])
        else:
            left_out.add(each.key.presence if each.contrast.is_on_one_side else each.key.text)
    return families, len(left_out)


def _goes_with(lead: Difference, other: Difference) -> bool:
    """Two things to fear stay two notes, unless they are one value in two places."""
    one, two = lead.contrast, other.contrast
    if _are_lesser_packages(lead, other):
        return True
    if _is_a_version(one.key) and _is_a_version(two.key):
        # One driver is several packages and a module, all with one version.
        versions = [[(value or "").partition("-")[0] for value in (each.odd, each.usual)] for each in (one, two)]
        return versions[0] == versions[1] and (not one.is_on_one_side or one.key.entry in two.key.entry)
    if harm_of(other) == "high" and (one.odd, one.usual) != (two.odd, two.usual):
        return False
    if one.key.text in image.IDENTIFYING or two.key.text in image.IDENTIFYING or one.key.text == RELEASE:
        return False  # by the engine's mechanisms, everything comes with these
    return bool(mechanism(one, two) or mechanism(two, one))


def _are_lesser_packages(one: Difference, other: Difference) -> bool:
    """Dozens may be added, removed or downgraded at once. They must not crowd out a setting."""
    are_lesser = all(is_package(each.key) and each.nearness > Nearness.NETWORK for each in (one, other))
    return are_lesser and move_of(one) == move_of(other)


def _in_words(difference: Difference, population: Population) -> str:
    key, move, term = difference.key, move_of(difference), term_for(difference.key)
    new, old = both_values(difference, population, _ROOM)
    name = _name(key)
    if move in ("enabled", "disabled"):
        was = f" (was {old})" if old else ""
        return f"{name} is newly enabled{was}" if move == "enabled" else f"{name} is {new or 'removed'}{was}"
    if move == "fails":
        return f"{unescaped(key.entry)} fails"
    if move == "broken":
        return f"{unescaped(key.entry) if key.leaf else 'user data'} is {new}"
    if move in ("added", "removed"):
        value = new or old
        if term.what in (A_LINE, A_COMMAND):
            return f"{term.placed(f'`{value}`')} is {move}"
        shown = "" if value in (PRESENT, "loaded") else f" ({value})" if new else f" (was {value})"
        return f"{term} is {move}{shown}"
    if key.text == bootstrap.ORDER:
        return "user data runs its steps in another order"
    how = {"lowered": "is lowered", "downgraded": "is downgraded", "new_series": "moves to a new series"}
    return f"{name} {how.get(move, 'changes')}: {old} → {new}"


def _name(key: Key) -> str:
    if download := bootstrap.downloaded(key):
        return f"the URL of {cut(download, _ROOM)}"
    return cut(unescaped(key.entry), _ROOM) if is_package(key) or key.detail == "UnitFileState" else str(term_for(key))


def _is_a_version(key: Key) -> bool:
    return is_package(key) or is_module(key) or key.text == RELEASE


def _runs_workloads(key: Key) -> bool:
    return key.text == RELEASE or _RUNS_WORKLOADS.fullmatch(f"{key.entry}.service") is not None


def _noun(key: Key) -> str:
    if is_module(key):
        return "kernel module"
    return {"packages": "package", "binaries": "program", "files": "file"}.get(key.section, "other update")
