"""cloud-init's `#cloud-config`."""

import posixpath
import re
from collections import defaultdict
from typing import Any

from fleetdiff.parsers.documents import facts_of
from fleetdiff.parsers.encodings import from_base64, from_gzip
from fleetdiff.parsers.flaws import Flaw
from fleetdiff.parsers.loaders import load_yaml, scalar_text
from fleetdiff.parsers.parts import Part
from fleetdiff.parsers.shell import walk as shell
from fleetdiff.parsers.shell.recorder import Recorder

_DEFAULTS = {"permissions": "0644", "owner": "root:root", "append": "false", "defer": "false"}
_LISTS = ("bootcmd", "write_files", "runcmd")
_APPEND = "Give the later part `merge_how: list(append)+dict(no_replace,recurse_list)`, or make one part of the two."


def lost_in_merging(parts: dict[int, Part], record: Recorder) -> dict[int, set[str]]:
    """For each part's place, its lists that cloud-init drops as it merges the parts. The later part says how."""
    lost: dict[int, set[str]] = defaultdict(set)
    held: dict[str, dict[int, list[Any]]] = defaultdict(dict)
    for place, part in parts.items() if len(parts) > 1 else ():
        config = next(iter(load_yaml(part.text, record.budget) or []), None)
        if not isinstance(config, dict):
            continue
        mergers = _mergers(config.get("merge_how") or config.get("merge_type"), part.merge_type)
        dicts, lists = mergers.get("dict", set()), mergers.get("list", set())
        recurses = bool(dicts & {"recurse_list", "recurse_array"})
        for name in filter(config.__contains__, _LISTS):
            own = {place: config[name] if isinstance(config[name], list) else []}
            if not held[name] or ("replace" not in dicts and recurses and lists & {"append", "prepend"}):
                held[name] |= own
                continue
            replaces = "replace" in dicts or (recurses and "list" in mergers and "no_replace" not in lists)
            held[name], dropped = (own, held[name]) if replaces else (held[name], own)
            kept = [entry for entries in held[name].values() for entry in entries]
            for each, entries in dropped.items():
                record.budget.spend(len(entries) * len(kept))
                if any(entry not in kept for entry in entries):
                    lost[each].add(name)
                    why = f"Of several parts with a {name}, cloud-init keeps only one."
                    record.flaws.append(Flaw(f"cloud-config whose {name} another part replaces", why, _APPEND, False))
    return lost


def _mergers(own: Any, header: str) -> dict[str, set[str]]:
    """The options for each type of value, from `list(append)+dict()` or from its longer form."""
    if isinstance(own, list):
        own = "+".join(f"{each.get('name')}({each.get('settings')})" for each in own if isinstance(each, dict))
    text = f"{own if isinstance(own, str) else ''}+{header}"[:1000].lower().replace("-", "_")
    found = re.findall(r"(dict|list|str)\s*\(([^)]{0,1000})\)", text) or [("dict", "replace")]
    return {name: set(re.findall(r"\w+", options)) for name, options in reversed(found)}


def read_cloud_config(config: dict[str, Any], text: str, lost: set[str], record: Recorder) -> None:
    """In the order that cloud-init works in, whatever the order of the keys."""
    rest = dict(config)
    _commands("bootcmd", rest, lost, record)
    entries = rest.get("write_files")
    if isinstance(entries, list) and all(isinstance(entry, dict) and _is_file(entry) for entry in entries):
        for entry in sorted(rest.pop("write_files"), key=lambda entry: entry["path"]):
            _write_file(entry, record)
    _commands("runcmd", rest, lost, record)
    record.add_all("cloud.", facts_of(rest, record.leaves()), text)


def _is_file(entry: dict[str, Any]) -> bool:
    return isinstance(entry.get("path"), str) and isinstance(entry.get("content") or "", str | bytes)


def _commands(name: str, config: dict[str, Any], lost: set[str], record: Recorder) -> None:
    """The entries become one script. An entry that cloud-init would refuse leaves the list to be compared as data."""
    entries = config.get(name)
    if not isinstance(entries, list):
        return
    lines = []
    for entry in entries:
        if isinstance(entry, list) and not any(isinstance(word, dict | list) for word in entry):
            record.budget.spend(sum(len(scalar_text(word)) + 8 for word in entry))
            lines.append(" ".join(map(_literal, entry)))
        elif isinstance(entry, str | bool):
            lines.append(scalar_text(entry))
            record.budget.spend(len(lines[-1]))
        elif entry is not None:
            return
    del config[name]
    if lines:
        record.step(f"{name}:")
        if name in lost:
            record.note("dropped", f"in a {name} that another part's replaces")
        shell.read_script("\n".join(lines) + "\n", record)


def _literal(word: Any) -> str:
    text = scalar_text(word)
    if text.replace("/", "").replace("-", "").replace(".", "").isalnum():
        return text
    return "'" + text.replace("'", "'\\''") + "'"


def _write_file(entry: dict[str, Any], record: Recorder) -> None:
    settings = dict(entry)
    path = posixpath.normpath(settings.pop("path"))
    content = settings.pop("content", None) or ""
    record.budget.spend(len(content))
    encoding = settings.get("encoding")
    decoded = _decoded(content, encoding.lower().strip()) if isinstance(encoding, str) else None
    if decoded is not None:
        del settings["encoding"]
    append = settings.pop("append") if settings.get("append") is True else False
    source = f"write_files: {path}"
    record.write(path, content if decoded is None else decoded, source, append=append)
    if isinstance(mode := settings.get("permissions"), str):
        settings["permissions"] = mode.removeprefix("0o").zfill(4)
    for name, value in facts_of(settings, record.leaves()).items():
        if _DEFAULTS.get(name) != value:
            record.add(f"file.{path}:@{'mode' if name == 'permissions' else name}", value, source)


def _decoded(content: str | bytes, encoding: str) -> str | bytes | None:
    """None if the content is not what its encoding says."""
    layers = encoding.split("+")
    if encoding == "text/plain":
        return content
    if not set(layers) <= {"gz", "gzip", "b64", "base64"}:
        return None
    data = from_base64(content) if layers[-1] in ("b64", "base64") else content
    if layers[0] in ("gz", "gzip"):
        return from_gzip(data) if isinstance(data, bytes) else None
    return data
