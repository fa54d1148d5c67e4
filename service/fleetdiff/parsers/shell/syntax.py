"""Shell text as tokens, and tokens as a tree. Words keep their quotes; nothing is expanded or run."""

import re
from contextlib import suppress
from dataclasses import dataclass, field

from fleetdiff.parsers.leaves import MAX_NESTING, Budget
from fleetdiff.parsers.words import REDACTED, split_words

_BLANK = re.compile(r"(?:[ \t\r\f\v]|\\\n)*+(?:#[^\n]*+)?")
_OPERATOR = re.compile(
    rf"(?!{REDACTED}|[<>]\()(?:&&|\|\||;;&?|;&|\|&|&>>?|\d?(?:<<<|<<-?|>>|[<>]&|>\||<>|[<>])|[\n;&|()])"
)
_ORDINARY = re.compile(rf"(?:{REDACTED}|\{{\{{[^{{}}\n]*+\}}\}}|[^ \t\r\f\v\n;&|()<>'\"\\$`])++")
_SPECIAL = re.compile(r"""[\\'"`$(){}]|(?<=\s)#|(?<!<)<<-?[ \t]*['"]?(\w+)['"]?""")
_ARRAY_START = re.compile(r"[A-Za-z_]\w*\+?=")
_MOST_PARAGRAPHS_DROPPED = 20
_CLOSERS = {"(": ")", "{": "}", '"': '"', "`": "`"}
_BLOCKS = {"if": "fi", "while": "done", "until": "done", "for": "done", "select": "done", "{": "}", "(": ")"}
_JOINTS = frozenset({"then", "elif", "else", "do"})
_ENDS = frozenset({"fi", "done", "esac", "}", ")", ";;", ";&", ";;&"})


class ShellError(ValueError):
    """The text is not shell that can be read."""


@dataclass(slots=True)
class Token:
    text: str
    start: int
    end: int
    is_operator: bool = False
    body: str | None = None  # of the here-document that this word delimits


Redirect = tuple[str, Token]  # the operator and its target


@dataclass(slots=True)
class Command:
    words: list[str]
    redirects: list[Redirect]
    source: str


@dataclass(slots=True)
class Block:
    """`kind` is the keyword that opens it, or "function". `head` is a loop's or a case's words, or the name."""

    kind: str
    head: list[str]
    body: list["Item"]
    source: str
    redirects: list[Redirect] = field(default_factory=list)


Pipeline = list[Command | Block]
Item = Pipeline | str  # A string joins pipelines: `&&`, `then`, a case's pattern.


def skip_nested(text: str, position: int, depth: int = 0) -> int:
    """The place after the quote or bracket that closes the one at `position`."""
    opener = text[position]
    if opener == "'":
        if (end := text.find("'", position + 1)) < 0:
            raise ShellError("a quote is not closed")
        return end + 1
    if depth > MAX_NESTING:
        raise ShellError("nested too deeply")
    position, has_line_end = position + 1, True
    while found := _SPECIAL.search(text, position):
        character, position = found[0], found.end()
        if character == _CLOSERS[opener]:
            return position
        if character == "\\":
            position += 1
        elif character == "$" and text.startswith(("(", "{"), position):
            position = skip_nested(text, position, depth + 1)
        elif found[1] and opener == "(" and not found[1].isdigit():
            position = _here_document(text, text.find("\n", position) + 1 or position, found[1], "\t")[1]
        elif found[1]:
            position = found.start() + 2
        elif character == "#" and opener == "(":
            has_line_end = has_line_end and (end := text.find("\n", position)) >= 0
            position = end if has_line_end else position
        elif opener in "({" and character in ("'", '"', "`", opener):
            position = skip_nested(text, position - 1, depth + 1)
    raise ShellError(f"{opener} is not closed")


def _here_document(text: str, start: int, delimiter: str, indent: str) -> tuple[str, int]:
    lines = []
    while start < len(text):
        end = text.find("\n", start) + 1 or len(text)
        line, start = text[start:end].lstrip(indent), end
        if line.rstrip() == delimiter:
            break
        lines.append(line)
    return "".join(lines), start


def _word_end(text: str, start: int) -> int:
    position = start
    while position < len(text):
        character = text[position]
        if found := _ORDINARY.match(text, position):
            position = found.end()
        elif character == "\\":
            position += 2
        elif character in "'\"`":
            position = skip_nested(text, position)
        elif text.startswith(("$(", "${", "<(", ">("), position):
            position = skip_nested(text, position + 1)
        elif character == "$":
            position += 1
        elif character == "(" and (position == start or _ARRAY_START.fullmatch(text, start, position)):
            position = skip_nested(text, position)
        else:
            break
    return min(position, len(text))


def tokenize(text: str, budget: Budget) -> list[Token]:
    budget.spend(len(text))
    tokens: list[Token] = []
    awaiting_body: list[tuple[Token, str]] = []
    position = 0
    while (blank := _BLANK.match(text, position)) and (start := blank.end()) < len(text):
        budget.spend(0)
        operator = None if text.startswith("((", start) else _OPERATOR.match(text, start)
        position = operator.end() if operator else _word_end(text, start)
        token = Token(text[start:position], start, position, is_operator=bool(operator))
        if not operator and tokens and tokens[-1].is_operator and tokens[-1].text in ("<<", "<<-"):
            awaiting_body.append((token, "\t" if tokens[-1].text == "<<-" else ""))
        tokens.append(token)
        if token.text == "\n":
            for word, indent in awaiting_body:
                word.body, position = _here_document(text, position, "".join(split_words(word.text)), indent)
            awaiting_body.clear()
    return tokens


def parse_script(text: str, budget: Budget) -> list[Item]:
    reader = _Reader(text, tokenize(text, budget))
    items = reader.items(0)
    if reader.peek():
        raise ShellError(f"unexpected {reader.peek()}")
    return items


def readable_start(text: str, budget: Budget) -> tuple[list[Item], str]:
    """A shell runs what comes before a syntax error. Returns those paragraphs, and the text that is left."""
    end = len(text)
    for _ in range(_MOST_PARAGRAPHS_DROPPED):
        if (end := text.rfind("\n\n", 0, end)) < 0:
            break
        with suppress(ShellError):
            return parse_script(text[:end], budget), text[end:]
    return [], text


class _Reader:
    def __init__(self, text: str, tokens: list[Token]) -> None:
        self._text = text
        self._rest = tokens[::-1]
        self._end = 0

    def peek(self, ahead: int = 0) -> str:
        return self._rest[-1 - ahead].text if len(self._rest) > ahead else ""

    def _take(self, expected: str | None = None) -> Token:
        if not self._rest or expected not in (None, self.peek()):
            raise ShellError(f"{expected or 'a word'} is missing")
        self._end = self._rest[-1].end
        return self._rest.pop()

    def _skip_newlines(self) -> None:
        while self.peek() == "\n":
            self._take()

    def _at_word(self) -> bool:
        return bool(self._rest) and not self._rest[-1].is_operator

    def items(self, depth: int) -> list[Item]:
        if depth > MAX_NESTING:
            raise ShellError("nested too deeply")
        items: list[Item] = []
        while (following := self.peek()) and following not in _ENDS:
            if following in ("\n", ";"):
                self._take()
            elif following in _JOINTS or following in ("&&", "||", "&", "!"):
                items.append(self._take().text)
            else:
                pipeline = [self._command(depth)]
                while self.peek() in ("|", "|&"):
                    self._take()
                    self._skip_newlines()
                    pipeline.append(self._command(depth))
                items.append(pipeline)
        return items

    def _command(self, depth: int) -> Command | Block:
        if not self._rest or depth > MAX_NESTING:
            raise ShellError("a command is missing")
        start, first = self._rest[-1].start, self.peek()
        if first == "function" or (self._at_word() and (self.peek(1), self.peek(2)) == ("(", ")")):
            return self._function(depth)
        if first in _BLOCKS or first == "case":
            return self._block(depth)
        words: list[str] = []
        redirects: list[Redirect] = []
        while first == "[[" and words[-1:] != ["]]"]:  # Within it `&&` and `<` are not the shell's.
            words.append(self._take().text)
        while (found := self._redirects()) or self._at_word():
            redirects += found
            if self._at_word():
                words.append(self._take().text)
        if not words and not redirects:
            raise ShellError(f"unexpected {first}")
        return Command(words, redirects, self._text[start : self._end])

    def _redirects(self) -> list[Redirect]:
        redirects = []
        while self._rest and self._rest[-1].is_operator and ("<" in self.peek() or ">" in self.peek()):
            redirects.append((self._take().text, self._take()))
        return redirects

    def _function(self, depth: int) -> Block:
        name = self._take().text
        name = self._take().text if name == "function" else name
        if self.peek() == "(":
            self._take()
            self._take(")")
        self._skip_newlines()
        return Block("function", [name], [[self._command(depth + 1)]], name)

    def _block(self, depth: int) -> Block:
        opener = self._take()
        head = []
        if opener.text == "case":
            head.append(self._take().text)
        while opener.text in ("for", "select") and self._at_word() and self.peek() != "do":
            head.append(self._take().text)
        source = self._text[opener.start : self._end]
        body = self._branches(depth) if opener.text == "case" else self.items(depth + 1)
        self._take(_BLOCKS.get(opener.text, "esac"))
        return Block(opener.text, head, body, source, self._redirects())

    def _branches(self, depth: int) -> list[Item]:
        self._skip_newlines()
        self._take("in")
        self._skip_newlines()
        body: list[Item] = []
        while self.peek() != "esac":
            pattern = []
            while (word := self._take().text) != ")":
                pattern += split_words(word) if word != "(" else []
            body += ["".join(pattern) + ")", *self.items(depth + 1)]
            if self.peek() != "esac" and (end := self._take().text) != ";;":
                body.append(end)
            self._skip_newlines()
        return body
