"""The user data, parsed, and cloud-init's verdict on it."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import orjson

from fleetdiff.model.keys import Key, unescaped
from fleetdiff.model.node import Template, content_of, kept_with_template
from fleetdiff.model.words import cut
from fleetdiff.parsers.lookalikes import facts_by_likeness
from fleetdiff.parsers.shell.recorder import UserData
from fleetdiff.parsers.userdata import PART_SYNTAX, user_data_facts
from fleetdiff.sections.base import Contrast, Entries, Facts, Layout, Lookup, Nearness, Section, Weight, nested, text_of
from fleetdiff.sections.saying import A_COMMAND, A_LINE, Saying

STATUS, FIRST_BOOT_STATUS, ERRORS = "bootstrap.status", "bootstrap.first_boot_status", "bootstrap.errors"
ORDER, MESSAGE, NO_USER_DATA = "bootstrap.order", "bootstrap.message", "bootstrap.user_data"
FLAWS = f"bootstrap.{PART_SYNTAX}"
_VERDICT = ("status", "first_boot_status", "errors", "unit")
_ONLY_LOGGED = (MESSAGE, "bootstrap.option.xtrace", "bootstrap.option.verbose")


class Bootstrap(Section):
    name = "bootstrap"
    has_separate_entries = True
    is_read_whole = True
    nearness = Nearness.BOOT
    set_at = "launch"
    is_written = True
    terms = (
        (r"url\.(.+)", r"a download of \1"),
        (r"flag\.(.+?(?:\.sh|\.py)?)\.(.+)", r"\1's --\2"),
        (r"var\.(.+)", r"\1", "user data"),
        (r"systemctl\.(.+)", r"user data's systemctl for \1"),
        (r"file\.(.+?):line\..*", A_LINE, r"user data's \1"),
        (r"file\.(.[^:]*):(?:.*\bflag\.)(.+)", r"--\2", r"user data's \1"),
        (r"file\.(.+?):(?:.{30,}\.(?=[^.]+\.))?(.+)", r"\2", r"user data's \1"),
        (r"(?:command|script\.line)\..*", A_COMMAND, "user data"),
        ("order", "another order of steps", "user data"),
        ("(.+)", r"user data's \1"),
    )

    def facts(self, entries: Entries) -> Facts:
        for name, value in entries.items():
            if name != "user_data":
                yield from nested(f"bootstrap.{name}", value)
        if (parts := entries.get("user_data")) is not None:
            yield from _facts_of_parts(_tidied(parts)).items()

    def key(self, text: str, rest: str) -> Key:
        entry, _, leaf = rest.partition(":")
        return Key(text, self.name, entry, leaf=leaf, role="setting" if entry in _VERDICT else "user_data")

    def why_not_compared(self, key: Key, holders: Iterable[Template]) -> str | None:
        return None if key.is_user_data else "unknown"  # the verdict is a symptom, and the hazards judge it

    def says_absent(self, key: Key, template: Template, value_of: Lookup) -> bool:
        return content_of(template).get("user_data") is not None

    def weight(self, contrast: Contrast, layout: Layout) -> Weight:
        return Weight.WEAK if self._does_nothing(contrast) else Weight.REAL

    def _does_nothing(self, contrast: Contrast) -> bool:
        """Log text; or a variable that was renamed or written out, whose uses are compared by themselves."""
        key = contrast.key
        if not (is_variable(key) and contrast.is_on_one_side):
            return key.text in _ONLY_LOGGED
        user_data = user_data_of(contrast.templates[1 if contrast.odd is None else 0])
        variable = ".".join(key.entry.split(".")[:2])
        if user_data is None or {variable, variable.removeprefix("var.")} & set(user_data.exported):
            return False
        return any(variable in used for used in user_data.uses.values())

    def brings(self, cause: Contrast, effect: Contrast) -> str | None:
        name, other = _step(cause.key), _step(effect.key)
        if other in ("order", "message") or (cause.key.text == NO_USER_DATA and effect.key.is_user_data):
            return "the user data changed"
        if other == name.replace("var.", "export.", 1):
            return "it is exported"
        for template in cause.templates:
            if (user_data := user_data_of(template)) is None:
                continue
            if effect.key.is_user_data:
                if {name, *user_data.uses.get(name, ())} & {other, *user_data.uses.get(other, ())}:
                    return "they use the same variable"
                source = user_data.sources.get(name)
                if source and source == user_data.sources.get(other) and cause.is_on_one_side:
                    return "they come from the same line"
            path = unescaped(effect.key.entry)
            for target in _targets(template).get(cause.key.entry, ()):
                writes_it = f"{path}/".startswith(f"{target.rstrip('/')}/")
                if writes_it and (not (cause.key.leaf and effect.key.leaf) or cause.key.leaf == effect.key.leaf):
                    return f"the user data writes {target}"
        return None

    def say(self, contrast: Contrast, saying: Saying) -> str | None:
        key, has = contrast.key, saying.verb("has")
        if key.is_broken_syntax and saying.odd:
            broken = unescaped(key.entry.removeprefix("file.")) if key.leaf else "user data"
            return f"{has} {broken} that is {saying.odd}"
        if key.text == FLAWS:
            return f"{has} user data that, unlike the others', is not {saying.usual}"
        if key.text == NO_USER_DATA:
            return f"{has} no user data" if saying.odd else f"{has} user data, which others lack"
        if key.text == ORDER:
            for one, other in zip((contrast.odd or "").splitlines(), (contrast.usual or "").splitlines(), strict=False):
                if one != other:
                    moved = f"`{cut(one, saying.room)}` where others have `{cut(other, saying.room)}`"
                    return f"{has} {saying.term} ({moved})"
            return f"{has} {saying.term}"
        if (download := downloaded(key)) is None:
            return None
        if saying.odd is None:
            return f"{saying.verb('does')} not download {download} (others do, from {saying.usual})"
        others = f", not {saying.usual}" if saying.usual else " (others do not)"
        return f"{saying.verb('downloads')} {download} from {saying.odd}{others}"


@lru_cache(maxsize=128)
def user_data_of(template: Template) -> UserData | None:
    """None where the section does not say what it was."""
    bootstrap = content_of(template)
    parts = bootstrap.get("user_data") if isinstance(bootstrap, dict) else None
    return None if parts is None else user_data_facts(_tidied(parts))


def downloaded(key: Key) -> str | None:
    """What this fact is the URL of, if it is one."""
    return key.text.removeprefix("bootstrap.url.") if key.text.startswith("bootstrap.url.") else None


def is_variable(key: Key) -> bool:
    return key.text.startswith("bootstrap.var.")


def lines_behind(key: Key, template: Template) -> list[str]:
    """The lines of user data that make a fact."""
    if (user_data := user_data_of(template)) is None:
        return []
    name = _step(key)
    variables = user_data.uses.get(name, ())
    # The step that fails is often another that uses the same variable.
    users = [step for step, used in user_data.uses.items() if step != "message" and set(used) & {name, *variables[-1:]}]
    steps = (*variables, name, *users[:6])
    return list(dict.fromkeys(user_data.sources[step] for step in steps if step in user_data.sources))


def _step(key: Key) -> str:
    return key.text.removeprefix("bootstrap.")


@kept_with_template
def _targets(template: Template) -> dict[str, list[str]]:
    """The paths that each step writes."""
    targets: dict[str, list[str]] = {}
    for target, writer in (user_data_of(template) or UserData()).writes.items():
        targets.setdefault(writer, []).append(target)
    return targets


def _tidied(parts: Any) -> list[dict[str, str]]:
    listed = parts if isinstance(parts, list) else [parts]
    fields = (part if isinstance(part, dict) and "text" in part else {"text": part} for part in listed)
    return [{name: text_of(value or "") for name, value in each.items()} for each in fields]


def _facts_of_parts(parts: list[dict[str, str]]) -> dict[str, str]:
    """Every node may have user data of its own, which differs from its neighbours' in a word or two."""

    def facts_of(texts: Iterable[str]) -> dict[str, str]:
        facts = user_data_facts([part | {"text": text} for part, text in zip(parts, texts, strict=False)]).facts
        return {f"bootstrap.{key}": value for key, value in (facts or {"user_data": "none"}).items()}

    texts = [part["text"] for part in parts]
    if any("\0" in text for text in texts):
        return facts_of(texts)
    headers = orjson.dumps([part | {"text": ""} for part in parts])
    return facts_by_likeness("\0".join(texts), lambda joined: facts_of(joined.split("\0")), headers)
