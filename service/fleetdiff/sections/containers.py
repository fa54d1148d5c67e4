"""Running containers. The node's own and DaemonSets' are compared; other pods and jobs come and go."""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from fleetdiff.model.keys import PRESENT, Key
from fleetdiff.model.node import Node, Template, content_of
from fleetdiff.model.times import age_of
from fleetdiff.model.words import cut
from fleetdiff.sections import pods
from fleetdiff.sections.base import SUMMARY, Contrast, Entries, Facts, Layout, Lookup, Measures, Section, Weight, nested
from fleetdiff.sections.knowledge import known
from fleetdiff.sections.numbers import as_number
from fleetdiff.sections.saying import Saying

PODS_TOLD = "containers.pods"  # a note, without which a pod that the template lacks may be there all the same
PODS_REPLACED = "containers.pods.most_replaced"  # a measure: the worst of the workloads' containers, in the last hour
ABSENT: Entries = {}  # what the engine puts in a summary for a DaemonSet that the node really lacks

_POD_OR_JOB = known("moves", "containers")
_LASTING_DETAILS = ("image", "image_id", "digest")
_KEY = re.compile(r"(.+?)(?:\.(image|image_id|digest|id|created_at|state|replaced))?", re.DOTALL)
_POD_KEY = re.compile(r"(pods/[^/]+/[^/]+?)(?:\.(state)|/([^/.]+)\.(image|image_id|digest))?")
_MEASURE = re.compile(r"containers\.(.+)\.(?:age_seconds|replaced)")
_YOUNG_SECONDS = 3600  # an older one's age says nothing, and is not kept
_YOUNG_POD_SECONDS = 86400
_A_SELECTED_FEW = 0.1


class Containers(Section):
    name = "containers"
    lists_everything = False
    has_settings = False
    is_live = True
    holds_versions = True
    settles = True
    terms = (
        (r"pods/([^/]+/[^/]+?)(\.state|/.+)?", r"DaemonSet \1"),
        (r"(.+)\.(image\w*)", r"container \1's \2"),
        ("(.+)", r"container \1"),
    )

    def split(self, entries: Entries) -> tuple[Entries, Entries]:
        shared, own = {}, {}
        for name, container in entries.items():
            if not isinstance(container, dict):
                shared[name] = container
            elif _is_workload(name, container):
                own[name] = container
            else:
                shared[name] = {key: value for key, value in container.items() if key in _LASTING_DETAILS}
                own[name] = {key: value for key, value in container.items() if key not in _LASTING_DETAILS}
        return shared, own

    def summary(self, own: Entries, node: Node) -> Entries:
        return pods.summary(own, node)

    def is_summary(self, entries: Entries) -> bool:
        return pods.is_summary(entries)

    def why_it_moves(self, key: Key) -> str | None:
        return "time" if key.detail == "created_at" else None

    def facts(self, entries: Entries) -> Facts:
        for name, container in entries.items():
            if name == SUMMARY:
                yield from _pod_facts(container)
            else:
                yield container_key(name), PRESENT
                yield from nested(container_key(name), container)

    def measures(self, own: Entries, collected_at: datetime) -> Measures:
        for name, container in own.items():
            if not _is_workload(name, container):
                age = age_of(container.get("created_at"), collected_at)
                if age is not None and age < _YOUNG_SECONDS:
                    yield container_key(name, "age_seconds"), age
                yield container_key(name, "replaced"), container.get("replaced") or None
        replaced = (as_number(each.get("replaced")) or 0 for name, each in own.items() if _is_workload(name, each))
        yield PODS_REPLACED, max(replaced, default=0) or None
        yield from (
            (pod_age_key(owner), age) for owner, age in pods.ages(own, collected_at) if age < _YOUNG_POD_SECONDS
        )

    def counts_faults(self, measure: str) -> bool:
        return measure == PODS_REPLACED or measure.endswith(".replaced")

    def is_measured(self, name: str, entry: Any) -> bool:
        return not _is_workload(name, entry) or pods.is_telling(name, entry) or bool(entry.get("replaced"))

    def notes(self, own: Entries) -> dict[str, str]:
        return {PODS_TOLD: told} if (told := pods.how_much_is_told(own)) else {}

    def key(self, text: str, rest: str) -> Key:
        if pod := _POD_KEY.fullmatch(rest):
            entry, state, container, detail = pod.groups("")
            return Key(text, self.name, entry, state or detail, container, "setting" if state or detail else "presence")
        entry, detail = match.groups("") if (match := _KEY.fullmatch(rest)) else (rest, "")
        return Key(text, self.name, entry, detail, role="setting" if detail else "presence")

    def is_due(self, key: Key, share: float) -> bool:
        """A team's own DaemonSet on a few nodes is likelier to select them than to have lost all others."""
        owner = pod_owner(key)
        return bool(owner) and key.is_presence and (share > _A_SELECTED_FEW or pods.is_in_a_system_namespace(owner))

    def weight(self, contrast: Contrast, layout: Layout) -> Weight:
        started_by_hand = contrast.key.is_presence and contrast.odd is not None and (layout.few or layout.nodes <= 3)
        return Weight.MINOR if started_by_hand else Weight.REAL

    def says_absent(self, key: Key, template: Template, value_of: Lookup) -> bool:
        if owner := pod_owner(key):
            return key.is_presence and pods_in(template).get(owner) == ABSENT
        return key.is_presence

    def collector_chooses(self, key: Key, value_of: Lookup) -> bool:
        return not pod_owner(key)

    def cause_name(self, key: Key) -> str:
        """A DaemonSet's containers change together, and collectors spell their images in several ways."""
        return f"{key.presence}.image" if pod_owner(key) and key.leaf else key.text

    def family(self, key: Key) -> str:
        return self.name

    def is_upgrade(self, contrast: Contrast) -> bool:
        return contrast.key.detail in _LASTING_DETAILS and not contrast.is_on_one_side

    def program(self, key: Key) -> str | None:
        return pod_owner(key).partition("/")[2] or key.entry

    def say(self, contrast: Contrast, saying: Saying) -> str | None:
        key, odd, usual = contrast.key, contrast.odd or "", contrast.usual or ""
        if not pod_owner(key) or key.is_presence:
            return None
        if key.detail == "state":
            return f"{saying.verb('has')} {saying.term} {odd}, not {usual}"
        return runs_another_image(contrast, saying, is_tagged=key.detail == "image")


def runs_another_image(contrast: Contrast, saying: Saying, *, is_tagged: bool) -> str:
    """Of a DaemonSet. Where only the tag differs, the image's name is said once, or not at all."""
    odd, usual = contrast.odd or "", contrast.usual or ""
    name = odd.partition(":")[0]
    if is_tagged and name != "sha256" and usual.startswith(f"{name}:"):
        odd, usual = (cut(each.partition(":")[2], saying.room) for each in (odd, usual))
        what = "at" if contrast.key.entry.endswith(f"/{name}") else f"with {cut(name, saying.room)}"
        return f"{saying.verb('runs')} {saying.term} {what} {odd}, not {usual}"
    return f"{saying.verb('runs')} {saying.term} with image {saying.odd}, not {saying.usual}"


def container_key(name: str, detail: str = "") -> str:
    return f"containers.{name}.{detail}" if detail else f"containers.{name}"


def pod_key(owner: str) -> str:
    return container_key(f"pods/{owner}")


def pod_age_key(owner: str) -> str:
    return f"{pod_key(owner)}.pod_age_seconds"


def pod_owner(key: Key) -> str:
    """NAMESPACE/NAME, if the key is a DaemonSet's."""
    return key.entry.removeprefix("pods/") if key.section == Containers.name and _POD_KEY.fullmatch(key.entry) else ""


def pods_in(template: Template) -> Entries:
    """By owner, as `pods.summary` made them."""
    content = content_of(template)
    return content.get(SUMMARY, {}) if isinstance(content, dict) else {}


def measured_containers(measures: Iterable[str]) -> list[str]:
    return sorted({match[1] for key in measures if (match := _MEASURE.fullmatch(key))})


def _pod_facts(summary: Entries) -> Facts:
    for owner, pod in summary.items():
        if pod != ABSENT:
            yield pod_key(owner), PRESENT
            yield from nested(f"{pod_key(owner)}.state", pod.get("state"))
            for container, versions in pod["images"].items():
                yield from nested(f"{pod_key(owner)}/{container}", versions)


def _is_workload(name: str, container: Entries) -> bool:
    """A pod or a job that a scheduler placed here, as against a part of the node."""
    return bool(container.get("pod")) or _POD_OR_JOB.fullmatch(name) is not None
