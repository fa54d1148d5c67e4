"""Marks stand for a node's own names and addresses, so that nodes can share a template."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import orjson

from fleetdiff.model.node import Node

OPEN = "⟦"
NODE_MARK = "⟦node."
_LITERAL_OPEN = "⟦⟧"  # how a template spells a bracket that the node really sent
_MARK = re.compile("⟦[a-z_.0-9]*⟧")
_MOST_ADDRESSES = 16
_DISTINCTIVE = re.compile(r"(?=.*[\d-])(?=.*[a-z.:-])[\w.:-]{4,}", re.ASCII | re.IGNORECASE)
_HEX_RUN = re.compile(r"(?<![A-Za-z0-9])[0-9a-f]{8,}(?![A-Za-z0-9])")
_ID_PART = re.compile(r"⟦node\.id_(start|end)\.([0-9]{1,3})⟧")
_SHORTEST_ID_PART, _LONGEST_ID_PART = 6, 64


def own_names(node: Node) -> dict[str, str]:
    """Each mark, with the text that it stands for on this node. Stored templates depend on these marks."""
    names = {"⟦node.id⟧": node.id, "⟦node.hostname⟧": node.hostname.partition(".")[0], "⟦node.boot_id⟧": node.boot_id}
    for index, address in enumerate(node.addresses[:_MOST_ADDRESSES]):
        host, suffix = address.partition("/")[0], f".{index}" if index else ""
        if not host.startswith("127.") and host != "::1":
            names[f"⟦node.address{suffix}⟧"] = host
            names[f"⟦node.dashed_address{suffix}⟧"] = host.replace(".", "-")
    return names


def _random_ends(node_id: str) -> tuple[str, str]:
    """An id's first and last random run. A short name is the start of the one, or the end of the other."""
    runs = [run for run in _HEX_RUN.findall(node_id) if len(set(run)) > 3] or [""]
    return runs[0][:_LONGEST_ID_PART], runs[-1][-_LONGEST_ID_PART:]


def replace_word(text: str, word: str, mark: str) -> str:
    """Replace `word` where it stands whole: 10.0.0.1 is not in 10.0.0.12, nor in 110.0.0.1."""
    pieces = text.split(word)
    result = [pieces[0]]
    for index in range(1, len(pieces)):
        before, after = pieces[index - 1][-1:], pieces[index][:1]
        whole = not (before.isalnum() or after.isalnum())
        result += (mark if whole else word, pieces[index])
    return "".join(result)


class Marker:
    """Puts one node's marks into JSON data."""

    def __init__(self, node: Node) -> None:
        # A name such as "worker" is too likely to mean something else.
        found = [(text, mark) for mark, text in own_names(node).items() if _DISTINCTIVE.fullmatch(text)]
        self._words: Sequence[tuple[str, str]] = sorted(found, key=lambda pair: -len(pair[0]))
        self._first, self._last = _random_ends(node.id)
        self._id_ends = [each for each in (self._first[:_SHORTEST_ID_PART], self._last[-_SHORTEST_ID_PART:]) if each]
        # A name that holds an end of the id is found with that.
        others = (text for text, _ in self._words if not any(each in text for each in self._id_ends))
        self._needles = [text.encode() for text in (OPEN, *self._id_ends, *others)]

    def occurs_in(self, encoded: bytes) -> bool:
        return any(map(encoded.__contains__, self._needles))

    def marked(self, data: Any) -> Any:
        return self._marked(data, self._needles)

    def _marked(self, data: Any, needles: list[bytes]) -> Any:
        """A part is searched only for the needles that were found in the whole."""
        if not (needles := [*filter(orjson.dumps(data).__contains__, needles)]):
            return data
        if isinstance(data, dict):
            return {self._marked(key, needles): self._marked(child, needles) for key, child in data.items()}
        if isinstance(data, list):
            return [self._marked(child, needles) for child in data]
        return self._marked_text(data) if isinstance(data, str) else data

    def _marked_text(self, text: str) -> str:
        text = text.replace(OPEN, _LITERAL_OPEN)
        for word, mark in self._words:
            if word in text:
                text = replace_word(text, word, mark)
        return self._with_id_parts(text) if any(each in text for each in self._id_ends) else text

    def _with_id_parts(self, text: str) -> str:
        for length in range(_SHORTEST_ID_PART, max(len(self._first), len(self._last)) + 1):
            for end, part in (("start", self._first[:length]), ("end", self._last[-length:])):
                if len(part) == length and part in text and len(set(part)) > 2:  # not zeros, which are anybody's
                    text = replace_word(text, part, f"⟦node.id_{end}.{length}⟧")
        return text


def expander(node: Node) -> Callable[[str], str]:
    names = {**own_names(node), _LITERAL_OPEN: OPEN}

    def real(mark: re.Match[str]) -> str:
        if part := _ID_PART.fullmatch(mark[0]):
            first, last = _random_ends(node.id)
            return first[: int(part[2])] if part[1] == "start" else last[-int(part[2]) :]
        return names.get(mark[0], mark[0])

    return lambda text: _MARK.sub(real, text) if OPEN in text else text


def expand(text: str, node: Node) -> str:
    """The real text behind a template's marks."""
    return expander(node)(text) if OPEN in text else text


def readable(text: str) -> str:
    """For a sentence about several nodes: `agent-<node id>.service`, `/etc/<zone>.conf`."""

    def in_words(mark: re.Match[str]) -> str:
        name = "node id" if _ID_PART.fullmatch(mark[0]) else " ".join(re.findall("[a-z]+", mark[0]))
        return f"<{name}>" if name else OPEN

    return _MARK.sub(in_words, text) if OPEN in text else text
