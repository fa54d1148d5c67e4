"""Whether a pattern's work outgrows its text, by counting the steps of a matcher that backtracks as `re` does.

The texts come from the pattern itself: the way to each of its loops, a stretch of that way repeated, and an ending
that fails. That is a search and no proof. A counted repeat such as `{1,200}` is taken for a constant.
"""

import re
import sys
from functools import cache, partial
from itertools import groupby
from re import _compiler, _parser
from re import _constants as op
from typing import NamedTuple

_ALPHABET = "a0A" + "".join(map(chr, range(32, 127))) + "\n\r\t\0é⟦⟧"
_CHARACTERS = (op.LITERAL, op.NOT_LITERAL, op.ANY, op.IN)
_REPEATS = (op.MAX_REPEAT, op.MIN_REPEAT, op.POSSESSIVE_REPEAT)
_SHORT = 3  # counted repeats shrink to this, so that a short text is past them
_TIMES = 8
_MOST_STEPS = 100_000


class Growth(NamedTuple):
    """`start + repeated * n + end` takes more than n steps times a constant."""

    start: str
    repeated: str
    end: str


def growth(pattern, method):
    """A text that is too much work for `method` (match, fullmatch or search), or None."""
    tree = _simplified(_parser.parse(pattern.pattern, pattern.flags), pattern.flags)
    matcher = _Matcher(tree, method)
    depth = sys.getrecursionlimit()
    sys.setrecursionlimit(_MOST_STEPS)  # each round of a loop is a call
    try:
        return next(filter(matcher.outgrows, dict.fromkeys(_Texts(tree).suspects())), None)
    finally:
        sys.setrecursionlimit(depth)


@cache
def _accepted(source, flags):
    kind, argument = source
    one = _parser.SubPattern(_parser.State(), [(kind, list(argument) if kind is op.IN else argument)])
    named = (
        [argument]
        if kind is op.LITERAL
        else [code for what, code in argument if what is op.LITERAL]
        if kind is op.IN
        else []
    )
    named += [ends[0] for what, ends in argument if what is op.RANGE] if kind is op.IN else []
    match = _compiler.compile(one, flags & (re.I | re.S | re.A)).match
    return "".join(dict.fromkeys(filter(match, _ALPHABET + "".join(map(chr, named)))))


def _simplified(items, flags):
    """Python's tree as plain tuples, with the flags applied and each class as the characters that it accepts."""
    nodes = []
    for kind, argument in items:
        if kind in _CHARACTERS:
            nodes.append(("one", _accepted((kind, tuple(argument) if kind is op.IN else argument), flags)))
        elif kind in _REPEATS:
            least, most, body = argument
            spare = None if most is op.MAXREPEAT else min(most - least, _SHORT)
            loop = ("loop", _simplified(body, flags), min(least, _SHORT), spare, kind is op.MIN_REPEAT)
            nodes.append(("atomic", [loop]) if kind is op.POSSESSIVE_REPEAT else loop)
        elif kind is op.SUBPATTERN:
            number, on, off, body = argument
            nodes.append(("group", _simplified(body, (flags | on) & ~off), number))
        elif kind is op.BRANCH:
            nodes.append(("either", [_simplified(branch, flags) for branch in argument[1]]))
        elif kind is op.GROUPREF_EXISTS:
            nodes.append(("either", [_simplified(branch or [], flags) for branch in argument[1:]]))
        elif kind is op.ATOMIC_GROUP:
            nodes.append(("atomic", _simplified(argument, flags)))
        elif kind in (op.ASSERT, op.ASSERT_NOT):
            back = argument[1].getwidth()[0] if argument[0] < 0 else 0
            nodes.append(("look", _simplified(argument[1], flags), kind is op.ASSERT, back))
        elif kind is op.AT:
            anchor = _parser.SubPattern(_parser.State(), [(kind, argument)])
            nodes.append(("anchor", _compiler.compile(anchor, flags & (re.M | re.A)).match))
        elif kind is op.GROUPREF:
            nodes.append(("again", argument))
        else:
            raise NotImplementedError(kind)
    return nodes


def _as_class(accepted):
    return f"[{re.escape(accepted)}]"


class _TooManySteps(Exception):
    pass


class _Matcher:
    """Each node becomes a function from a position to the end of the whole match, or to None."""

    def __init__(self, tree, method):
        self._text, self._steps, self._groups, self._scans = "", 0, {}, method == "search"
        self._run = self._sequence(tree, lambda at: at if method != "fullmatch" or at == len(self._text) else None)

    def outgrows(self, text):
        def steps(times):
            return self.steps(text.start + text.repeated * times + text.end)

        try:
            few, more = steps(_TIMES), steps(2 * _TIMES)
            if more <= 2 * few:
                return False
            # Linear work adds twice as much for twice the repeats, and quadratic work four times.
            most = steps(4 * _TIMES)
            return most - more > 2.3 * (more - few) and steps(8 * _TIMES) - most > 2.3 * (most - more)
        except _TooManySteps:
            return True

    def steps(self, text):
        self._text, self._steps, at = text, 0, 0
        while at <= (len(text) if self._scans else 0):
            at = max(self._run(at) or 0, at + 1)
        return self._steps

    def _sequence(self, nodes, then):
        for are_characters, run in groupby(reversed(nodes), lambda node: node[0] == "one"):
            if are_characters:
                then = self._characters(then, [accepted for _, accepted in run][::-1])
                continue
            for kind, *arguments in run:
                then = getattr(self, f"_{kind}")(then, *arguments)
        return then

    def _characters(self, then, classes):
        match = re.compile("".join(map(_as_class, classes))).match
        return lambda at: then(at + len(classes)) if match(self._text, at) else None

    def _count(self, steps):
        self._steps += steps
        if self._steps > _MOST_STEPS:
            raise _TooManySteps

    def _anchor(self, then, holds):
        return lambda at: then(at) if holds(self._text, at) else None

    def _either(self, then, branches):
        runs = [self._sequence(branch, then) for branch in branches]

        def either(at):
            for run in runs:
                if (end := run(at)) is not None:
                    return end
            return None

        return either

    def _atomic(self, then, body):
        run = self._sequence(body, int)
        return lambda at: None if (end := run(at)) is None else then(end)

    def _look(self, then, body, wanted, back):
        run = self._sequence(body, int)
        return lambda at: then(at) if (at >= back and run(at - back) is not None) == wanted else None

    def _group(self, then, body, number):
        def close(at):
            self._groups[number] = self._groups[number][0], at
            return then(at)

        def group(at):
            self._groups[number] = at, at
            return run(at)

        run = self._sequence(body, close)
        return group

    def _again(self, then, number):
        def again(at):
            earlier = self._text[slice(*self._groups.get(number, (0, 0)))]
            return then(at + len(earlier)) if self._text.startswith(earlier, at) else None

        return again

    def _run_of(self, then, accepted, least, spare, is_lazy):
        """A loop over one class, which most are. It needs no recursion."""
        match = re.compile(f"{_as_class(accepted)}{{0,{'' if spare is None else least + spare}}}").match

        def run_of(at):
            last = match(self._text, at).end()
            self._count(1 if is_lazy else 1 + last - at)
            for place in range(at + least, last + 1) if is_lazy else range(last, at + least - 1, -1):
                self._steps += is_lazy
                if (end := then(place)) is not None:
                    return end
            return None

        return run_of

    def _loop(self, then, body, least, spare, is_lazy):
        if [node[0] for node in body] == ["one"]:
            return self._run_of(then, body[0][1], least, spare, is_lazy)
        rounds = []  # how many were done before each that is under way, and where it began

        def loop(at, done=0, last=-1):
            self._count(1)
            if is_lazy and done >= least and (end := then(at)) is not None:
                return end
            if done < least or (at != last and (spare is None or done < least + spare)):
                rounds.append((done, at))
                end = run(at)
                rounds.pop()
                if end is not None:
                    return end
            return then(at) if done >= least and not is_lazy else None

        def next_round(at):
            done, began = rounds.pop()
            end = loop(at, done + 1, began)
            rounds.append((done, began))
            return end

        run = self._sequence(body, next_round)
        return loop


class _Texts:
    """A way is the text that leads to a place in the pattern, in pieces that begin where a loop does."""

    def __init__(self, tree):
        self._tree = tree
        self._kind = cache(partial(_kind, set(_classes(tree))))

    def suspects(self):
        for way, body in self._loops(self._tree, ("",)):
            rounds = self._examples(body, varied=True)
            accepted = "".join(_classes(body))
            ends = ("", "\0", next((each for each in "\n\0 !\"'/a" if each not in accepted), "\n") + "\0")
            whole = "".join(way)
            stretches = [(whole, each) for each in rounds]
            for cut in range(len(way)):
                start, stretch = "".join(way[:cut]), "".join(way[cut:])
                stretches += [(start, stretch + each) for each in ("", *rounds)]
            # A search begins again after whatever the pattern may follow.
            stretches += [("", whole + first + each) for first in rounds[:1] for each in rounds]
            yield from (Growth(start, stretch, end) for start, stretch in stretches if stretch for end in ends)

    def _loops(self, nodes, way):
        """Each loop without an upper count, with each way to it. Returns the ways past the nodes."""
        ways = [way]
        for node in nodes:
            for each in ways:
                if node[0] == "loop" and node[3] is None:
                    yield each, node[1]
                for inner in _inner(node):
                    yield from self._loops(inner, each)
            cut = ("",) if node[0] in ("loop", "group", "either", "atomic") else ()
            examples = self._examples([node])
            longer = [(*each, *cut) for each in ways]
            ways = [(*each[:-1], each[-1] + text, *cut) for text in examples[:1] for each in longer]
            ways += [(*longer[0][:-1], longer[0][-1] + text, *cut) for text in examples[1:]]
            ways = ways[:4]

    def _examples(self, nodes, varied=False):
        """A text that the nodes match, and then those that differ from it in one choice."""
        choices = [self._choices(node, varied) or [""] for node in nodes]
        usual = [each[0] for each in choices]
        others = ([*usual[:at], text, *usual[at + 1 :]] for at, each in enumerate(choices) for text in each[1:])
        return list(dict.fromkeys(map("".join, (usual, *others))))

    def _choices(self, node, varied):
        match node:
            case "one", accepted:
                # One of each kind that the pattern can tell apart, first the kind that most of it accepts.
                kinds = {self._kind(each): each for each in reversed(accepted)}
                ranked = [
                    kinds[kind] for kind in sorted(kinds, key=lambda kind: (-len(kind[0]), accepted.index(kinds[kind])))
                ]
                return ranked if varied else ranked[:1]
            case "loop", body, least, *_:
                rounds = self._examples(body, varied)
                return [each * least for each in rounds] if least else ["", *rounds]
            case "look", *_:
                return [""]
            case _:
                return [text for inner in _inner(node) for text in self._examples(inner, varied)]


def _kind(classes, character):
    wide = frozenset(each for each in classes if len(each) > 2 and character in each)
    return wide, character.isalnum(), character == "\n"


def _inner(node):
    return node[1] if node[0] == "either" else [node[1]] if node[0] in ("loop", "group", "atomic", "look") else []


def _classes(nodes):
    for node in nodes:
        if node[0] == "one":
            yield node[1]
        for inner in _inner(node):
            yield from _classes(inner)
