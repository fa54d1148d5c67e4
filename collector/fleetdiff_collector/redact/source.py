"""A text under redaction, and enough of the shell's grammar to put a mark in it without breaking it."""

from __future__ import annotations

import re
from bisect import bisect_right
from typing import NamedTuple

_SHEBANG = re.compile(r"\s*(?:#cloud-boothook|(?:## template: jinja\s+)?#![^\n]{0,80}?sh\b)")
_SHELL_TOKEN = re.compile(r"""\\.|\$\(|["'()\n]|(?<![^\s;])#|(?<!<)<<-?[ \t]*["'\\]?([A-Za-z_][\w.-]*)["']?""", re.S)

BARE, QUOTED, DATA = "bare", "quoted", "data"


class Span(NamedTuple):
    """A secret's place in the text."""

    start: int
    end: int
    needs_quotes: bool = False  # it was a whole unquoted value, of a format in which a mark is not one
    replacement: str | None = None  # instead of a mark


class Source:
    def __init__(self, text: str) -> None:
        self.text = text
        self.is_script = bool(_SHEBANG.match(text))
        self.read_under_names = 0  # characters, which `nested.py` limits
        self._starts: list[int] = []
        self._contexts: list[str] = []

    def context(self, position: int) -> str:
        """BARE where a shell reads `<` as a redirection, QUOTED inside its quotes, DATA anywhere else."""
        if not self.is_script:
            return DATA
        if not self._starts:
            self._scan()
        return self._contexts[bisect_right(self._starts, position) - 1]

    def line_end(self, position: int) -> int:
        end = self.text.find("\n", position)
        return len(self.text) if end < 0 else end

    def line_before(self, position: int) -> str:
        """What precedes the position on its line. Bounded, so that a very long line costs linear time."""
        return self.text[max(0, position - 200) : position].rpartition("\n")[2]

    def _enter(self, position: int, context: str) -> None:
        self._starts.append(position)
        self._contexts.append(context)

    def _scan(self) -> None:
        self._enter(0, BARE)
        opened = ["("]
        here_documents: list[str] = []
        position = 0
        while match := _SHELL_TOKEN.search(self.text, position):
            token, position = match.group(), match.end()
            if token == "$(":
                opened.append("(")
            elif opened[-1] == '"':
                if token == '"':
                    opened.pop()
                elif match.group(1):
                    position = match.start() + 2
            elif token in ('"', "("):
                opened.append(token)
            elif token == ")" and len(opened) > 1:
                opened.pop()
            elif token == "'":
                self._enter(position, QUOTED)
                position = self.text.find("'", position) + 1 or len(self.text)
            elif token == "#":
                self._enter(position, DATA)
                position = self.line_end(position)
                self._enter(position, BARE)
                continue
            elif match.group(1):
                here_documents.append(match.group(1))
            elif token == "\n" and here_documents:
                self._enter(position, DATA)
                for terminator in here_documents:
                    position = self._after_line(terminator, position)
                here_documents.clear()
            self._enter(position, QUOTED if opened[-1] == '"' else BARE)

    def _after_line(self, wanted: str, position: int) -> int:
        while position < len(self.text):
            start, position = position, self.line_end(position) + 1
            if self.text[start:position].strip() == wanted:
                break
        return position
