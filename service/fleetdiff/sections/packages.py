"""Installed packages, each with its versions."""

import re

from fleetdiff.model.keys import Key
from fleetdiff.sections.base import Contrast, Entries, Facts, Section, text_of

_VERSION_IN_NAME = re.compile(r"-\d+\.\d+\.\d")


class Packages(Section):
    name = "packages"
    has_separate_entries = True
    is_read_whole = True
    holds_versions = True
    terms = (("(.+)", r"package \1"),)

    def facts(self, entries: Entries) -> Facts:
        for name, versions in entries.items():
            if versions not in (None, []):
                listed = versions if isinstance(versions, list) else [versions]
                yield f"packages.{name}", ", ".join(sorted(set(map(text_of, listed))))

    def brings(self, cause: Contrast, effect: Contrast) -> str | None:
        return "they were changed together" if is_package(effect.key) else None

    def is_upgrade(self, contrast: Contrast) -> bool:
        return is_upgrade(contrast.key.text, contrast.odd, contrast.usual)

    def program(self, key: Key) -> str | None:
        return key.entry


def is_upgrade(key: str, one: str | None, other: str | None) -> bool:
    """Each kernel is a package of its own, so for those an upgrade is one that comes or goes."""
    return None not in (one, other) or _VERSION_IN_NAME.search(key) is not None


def is_package(key: Key) -> bool:
    return key.section == Packages.name
