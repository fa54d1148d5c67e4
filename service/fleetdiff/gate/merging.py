"""Karpenter and EKS add their own part to the user's. A proposal gets the part that each node has now."""

import json
import re
from typing import Any

from fleetdiff.model.launches import Merger
from fleetdiff.parsers.leaves import Budget, TooComplex
from fleetdiff.parsers.loaders import load_toml
from fleetdiff.parsers.parts import BOTTLEROCKET

Part = dict[str, str]

_THEIR_PART = {
    "karpenter": re.compile(
        r"\A# Karpenter Generated NodeConfig|^/etc/eks/bootstrap\.sh '[^'\n]+' --apiserver-e", re.M
    ),
    "eks": re.compile(r"^/etc/eks/bootstrap\.sh |^[ \t]*apiServerEndpoint:", re.M),
}
# What they write into Bottlerocket's settings: over the user's, and where the user's have nothing.
_OVERWRITTEN = re.compile(r"kubernetes\.(?:cluster-name|api-server|cluster-certificate|node-taints)")
_FILLED_IN = re.compile(
    r"kubernetes\.(?:node-labels|max-pods|cluster-dns-ip|(?:system|kube)-reserved|eviction-.*|image-gc-.*|cpu-cfs-.*)"
    r"|bootstrap-commands\.000-mount-instance-storage"
)


def merged(users: list[Part], present: list[Part], merger: Merger) -> list[Part] | None:
    """None where the present user data shows no part of Karpenter's."""
    if len(present) == 1 and BOTTLEROCKET.search(present[0]["text"]) and (settings := _toml(present[0]["text"])):
        return _with_their_settings(users, settings)
    is_theirs = _THEIR_PART[merger].search
    theirs = [at for at, part in enumerate(present) if is_theirs(part["text"])]
    if merger == "eks" and (not theirs or any(is_theirs(part["text"]) for part in users)):
        return users
    if not theirs:
        return None
    # Their part comes last, but for a NodeConfig from EKS or from an older Karpenter.
    their_part = present[theirs[-1]]
    return [their_part, *users] if theirs == [0] and len(present) > 1 else [*users, their_part]


def _with_their_settings(users: list[Part], present: dict[str, Any]) -> list[Part]:
    document = _toml("\n".join(part["text"] for part in users))
    if document is None:
        return users  # It is judged as the broken TOML that it is.
    try:
        for table, entries in present["settings"].items():
            for name, value in entries.items() if isinstance(entries, dict) else ():
                if _OVERWRITTEN.fullmatch(f"{table}.{name}"):
                    document.setdefault("settings", {}).setdefault(table, {})[name] = value
                elif _FILLED_IN.fullmatch(f"{table}.{name}"):
                    own = document.setdefault("settings", {}).setdefault(table, {})
                    own[name] = value | own.get(name, {}) if isinstance(value, dict) else own.get(name, value)
        lines = ["[settings]", *map(_assignment, document.get("settings", {}).items())]
    except (AttributeError, KeyError, TypeError):
        return users  # A value stands where Bottlerocket has a table.
    return [{"content_type": "application/toml", "text": "\n".join(lines) + "\n"}]


def _toml(text: str) -> dict[str, Any] | None:
    try:
        documents = load_toml(text, Budget())
    except TooComplex:
        return None
    return documents[0] if documents else None


def _assignment(item: tuple[str, Any]) -> str:
    return f"{_inline(item[0])} = {_inline(item[1])}"


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(map(_assignment, value.items()))}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    return json.dumps(value, ensure_ascii=False, default=str)
