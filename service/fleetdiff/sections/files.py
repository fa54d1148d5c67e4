"""Configuration files. `files.PATH` says that one is there, `#mode` is a detail of it, and `:leaf` is in its text."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from fleetdiff.model.keys import PRESENT, Key, escaped, unescaped
from fleetdiff.model.marks import Marker
from fleetdiff.model.node import Template, content_of
from fleetdiff.parsers.files import file_facts
from fleetdiff.sections.base import Contrast, Entries, Facts, Lookup, Nearness, Section, text_of
from fleetdiff.sections.saying import A_LINE, Saying

HASH = "sha256"
_TIMES = ("mtime", "ctime", "atime", "inode", "modified_at")
_HOW_IT_WAS_READ = ("text", "size", "error", "unread", "truncated", "omitted")
_LARGEST_CACHED = 128 * 1024


class Files(Section):
    name = "files"
    has_separate_entries = True
    nearness = Nearness.SYSTEM
    is_written = True
    settles = True
    terms = (
        (r"/proc/(.+)/cmdline:flag\.(.+)", r"\1's --\2"),
        (r"(.+/hosts):hosts", A_LINE, r"\1"),
        (r"(.+/hosts):host\.(.+)", r"the address of \2", r"\1"),
        (r"(.+?):line\..*", A_LINE, r"\1"),
        (r"(.[^:]*):.*\bflag\.(.+)", r"--\2", r"\1"),
        (r"(.+?):(?:.{30,}\.(?=[^.]+\.))?(.+)", r"\2", r"\1"),
        ("(.+)#(.+)", r"\1's \2"),
        ("(.+)", r"the file \1"),
    )

    def split(self, entries: Entries) -> tuple[Entries, Entries]:
        return without_times(entries)

    def marked(self, shared: Any, own: Entries, marker: Marker) -> Any:
        """Also moves into `own` the hash and size of each file whose text names the node."""
        files = {}
        for path, file in shared.items():
            marked = marker.marked(file)
            if isinstance(file, dict) and marked.get("text") != file.get("text"):
                own[path] = own.get(path, {}) | {key: file[key] for key in (HASH, "size") if key in file}
                marked = {key: value for key, value in marked.items() if key not in (HASH, "size")}
            files[marker.marked(path)] = marked
        return files

    def why_it_moves(self, key: Key) -> str | None:
        return "node_identity"

    def facts(self, entries: Entries) -> Facts:
        for path, file in entries.items():
            if file is None:
                continue
            details = file if isinstance(file, dict) else {"text": text_of(file)}
            key = f"files.{escaped(path)}"
            yield key, PRESENT
            for name, value in details.items():
                if name not in _HOW_IT_WAS_READ and value is not None:
                    yield f"{key}#{name}", text_of(value)
            if isinstance(text := details.get("text"), str):
                yield from (_leaves if len(text) <= _LARGEST_CACHED else _leaves.__wrapped__)(path, text)

    def moving_facts(self, name: str, entry: Any) -> Facts:
        return ((f"files.{escaped(name)}#{detail}", text_of(value)) for detail, value in entry.items())

    def key(self, text: str, rest: str) -> Key:
        file, _, leaf = rest.partition(":")
        path, _, detail = file.partition("#")
        return Key(text, self.name, path, detail, leaf, "setting" if detail or leaf else "presence")

    def why_not_compared(self, key: Key, holders: Iterable[Template]) -> str | None:
        return "formatting" if key.detail == HASH and all(_has_text(each, key) for each in holders) else None

    def says_absent(self, key: Key, template: Template, value_of: Lookup) -> bool:
        if key.leaf:
            return value_of(key.presence) is None or _has_text(template, key)
        return key.is_presence

    def collector_chooses(self, key: Key, value_of: Lookup) -> bool:
        """It chooses which files to read, but not what is in them."""
        return value_of(key.presence) is None

    def meaning(self, key: Key, value: str) -> str | None:
        return value.lstrip("0o") if key.detail == "mode" else None

    def family(self, key: Key) -> str:
        return key.entry if key.leaf.startswith("line.") else key.entry.rpartition("/")[0]

    def change_together(self, one: Key, other: Key) -> bool:
        return super().change_together(one, other) or HASH in (one.detail, other.detail)

    def is_a_setting(self, key: Key) -> bool:
        return not key.is_presence and key.detail not in (HASH, "mode")

    def program(self, key: Key) -> str | None:
        return unescaped(key.entry).rpartition("/")[2] if key.is_presence else None

    def say(self, contrast: Contrast, saying: Saying) -> str | None:
        if contrast.key.is_broken_syntax and saying.odd:
            return f"{saying.verb('has')} {unescaped(contrast.key.entry)} that is {saying.odd}"
        if contrast.key.leaf and contrast.odd is None and is_empty(contrast.templates[0], contrast.key):
            return f"{saying.verb('has')} an empty {unescaped(contrast.key.entry)}"
        return None


def is_file(key: Key) -> bool:
    return key.section == Files.name


def is_empty(template: Template, key: Key) -> bool:
    file = content_of(template).get(unescaped(key.entry))
    return isinstance(file, dict) and isinstance(file.get("text"), str) and not file["text"].strip()


def without_times(files: Entries) -> tuple[Entries, Entries]:
    shared, own = files.copy(), {}
    for path, file in files.items():
        if isinstance(file, dict) and (moving := {key: file[key] for key in _TIMES if key in file}):
            shared[path], own[path] = {key: value for key, value in file.items() if key not in moving}, moving
    return shared, own


@lru_cache(maxsize=2048)
def _leaves(path: str, text: str) -> list[tuple[str, str]]:
    return [(f"files.{escaped(path)}:{leaf or 'value'}", value) for leaf, value in file_facts(path, text).items()]


def _has_text(template: Template, key: Key) -> bool:
    file = content_of(template).get(unescaped(key.entry), "")
    return not isinstance(file, dict) or isinstance(file.get("text"), str)
