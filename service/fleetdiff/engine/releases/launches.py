"""What a node was launched from, as marks that are cheap to remember and to look up."""

import re
from collections.abc import Container
from typing import NamedTuple

from fleetdiff.config.model import Config
from fleetdiff.engine.expected.ownership import is_chosen_by_the_platform
from fleetdiff.engine.expected.placeholders import with_placeholders
from fleetdiff.engine.expected.secrets import SECRET
from fleetdiff.engine.pools import pool_stem
from fleetdiff.engine.population import Cohort, Names, Population
from fleetdiff.engine.shapes import ID, names_an_id, without_ids, without_times
from fleetdiff.facts.extract import template_facts
from fleetdiff.facts.lookup import section_facts
from fleetdiff.model.finding import short_hash
from fleetdiff.model.node import Node, Template
from fleetdiff.model.release_notes import Released
from fleetdiff.sections import bootstrap, image
from fleetdiff.sections.registry import parse_key

_AWS_RESOURCE = re.compile(r"\barn:aws|\b[a-z]{2,8}-[0-9a-f]{8}(?:[0-9a-f]{9})?\b(?!-)")

UserDataMarks = dict[tuple[str, Names], str]  # by the template's digest, and the names that it may mention


class Launch(NamedTuple):
    """All that nodes share which were launched alike, in one place. A part that they do not tell is empty."""

    pool: str
    cohort: Cohort
    image_id: str
    image_name: str
    user_data: str  # a mark

    @property
    def image(self) -> str:
        return self.image_id or self.image_name

    @property
    def image_marks(self) -> list[str]:
        return [mark for mark in (self.image_id, self.image_name, self._local_name) if mark]

    def mark(self, kind: Released) -> str:
        return self.image if kind == "image" else self.user_data

    def has_image_among(self, marks: Container[str]) -> bool:
        """Across regions and accounts, an image is known by its name. Within one, by its id as well."""
        return self.image_id in marks or (self.image_name in marks and self._local_name not in marks)

    @property
    def _local_name(self) -> str:
        names = self.cohort.names
        return f"{self.image_name} in {names.region} {names.account}" if self.image_id and self.image_name else ""


Launches = dict[Launch, list[Node]]


def launches_of(population: Population, config: Config, marks: UserDataMarks) -> Launches:
    """`marks` spares parsing the same user data on every call. It is left with those that are in use."""
    launches: Launches = {}
    in_use: UserDataMarks = {}
    for cohort in population.cohorts:
        alike: dict[tuple[int, int], list[Node]] = {}
        for index in cohort.nodes:
            node = population.nodes[index]
            alike.setdefault((id(node.templates.get("image")), id(node.templates.get("bootstrap"))), []).append(node)
        for nodes in alike.values():
            facts, user_data = section_facts(nodes[0], "image"), ""
            if nodes[0].has_read("bootstrap"):
                template = nodes[0].templates["bootstrap"]
                key = template.digest, cohort.names
                if key not in marks:
                    marks[key] = _user_data_mark(template, cohort.names, config)
                user_data = in_use[key] = marks[key]
            launch = Launch(
                pool_stem(cohort.pool), cohort, facts.get(image.ID, ""), facts.get(image.NAME, ""), user_data
            )
            launches.setdefault(launch, []).extend(nodes)
    marks.clear()
    marks.update(in_use)
    return launches


def _user_data_mark(template: Template, names: Names, config: Config) -> str:
    """Equal marks are the same user data. Unequal ones may be too, which only a comparison can tell."""
    parts = []
    for text, value in template_facts(template).items():
        key = parse_key(text)
        is_excused = text == bootstrap.MESSAGE or config.ignores(text) or is_chosen_by_the_platform(key)
        if key.is_user_data and not is_excused:
            is_a_token = names_an_id(key) and not _is_a_resource(value)
            lasting = without_times(key, without_ids(value) if is_a_token else value)
            parts.append(with_placeholders(SECRET.sub(ID, f"{text}\0{lasting}"), names))
    return short_hash(*sorted(parts)) if parts else ""


def _is_a_resource(value: str) -> bool:
    """The id of a file system or a security group is chosen by someone, unlike a token."""
    return _AWS_RESOURCE.search(value) is not None
