"""Finds every regular expression of ours, and how it is used, in the source and in the imported modules."""

import ast
import importlib
import re
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
_SCANS = ("search", "findall", "finditer", "sub", "subn", "split")
_METHODS = {"match": "match", "fullmatch": "fullmatch"} | dict.fromkeys(_SCANS, "search")
_KNOWLEDGE = "fleetdiff.sections.knowledge"  # What it compiles is found in the modules that keep it.
_HARMLESS_CALLS = ("items", "values", "join", "compile", "enumerate")
_FLAGS_AT = {"compile": 1, "sub": 4, "subn": 4, "split": 3}


class Use(NamedTuple):
    place: str
    pattern: re.Pattern | None  # None where the source does not show it
    method: str  # match, fullmatch or search
    code: str = ""


def our_modules():
    for folder in ("collector", "service", "web"):
        for file in sorted((ROOT / folder).rglob("*.py")):
            if file.stem != "__main__":
                parts = file.relative_to(ROOT / folder).with_suffix("").parts
                yield importlib.import_module(".".join(parts).removesuffix(".__init__"))


def uses(modules):
    """A pattern whose use cannot be followed is taken to be searched for, which is the most work."""
    found, kept = [], {}
    for module in modules:
        found += _Module(module).uses()
        for name, value in vars(module).items():
            for pattern in _patterns_in(value, module.__name__):
                kept.setdefault(pattern, f"{module.__name__}.{name}")
    used = {use.pattern for use in found}
    embedded = "\0".join(pattern.pattern for pattern in used if pattern and isinstance(pattern.pattern, str))
    for pattern, place in kept.items():
        if pattern not in used and str(pattern.pattern) not in embedded:
            found.append(Use(place, pattern, "search"))
    return found


def _patterns_in(value, module, depth=4):
    if isinstance(value, re.Pattern):
        yield value
    if isinstance(value, type) and value.__module__ == module:
        value = dict(vars(value))
    if depth and isinstance(value, dict | list | tuple | set | frozenset):
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from _patterns_in(item, module, depth - 1)


class _Module:
    def __init__(self, module):
        self._module = module
        self._tree = ast.parse(Path(module.__file__).read_text())
        self._parents = {child: node for node in ast.walk(self._tree) for child in ast.iter_child_nodes(node)}
        self._calls = {}
        for node in self._parents:
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
                self._calls.setdefault(node.func.id, []).append(node)

    def uses(self):
        for node, parent in self._parents.items():
            if not isinstance(node, ast.Attribute) or node.attr not in (*_METHODS, "compile"):
                continue
            place, method = f"{self._module.__name__}:{node.lineno}", _METHODS.get(node.attr, "search")
            if ast.unparse(node.value) != "re":
                yield from (
                    Use(place, each, method) for each in self._values(node.value) if isinstance(each, re.Pattern)
                )
            elif node.attr != "compile" or (self._function(node) and self._module.__name__ != _KNOWLEDGE):
                sources = self._values(parent.args[0]) if getattr(parent, "func", None) is node else []
                yield from (Use(place, re.compile(each, self._flags(parent)), method) for each in sources)
                if not sources:
                    yield Use(place, None, method, ast.unparse(parent))

    def _flags(self, call):
        given = [each.value for each in call.keywords if each.arg == "flags"] + call.args[
            _FLAGS_AT.get(call.func.attr, 2) :
        ]
        return next((flags for node in given for flags in self._values(node)), 0)

    def _function(self, node):
        while node and not isinstance(node, ast.FunctionDef):
            node = self._parents.get(node)
        return node

    def _values(self, node, depth=0):
        """What an expression can be. An escaped text stands as one word."""
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "re.escape":
            return ["word"]
        if isinstance(node, ast.JoinedStr):
            parts = [
                self._values(getattr(each, "value", each) if isinstance(each, ast.FormattedValue) else each, depth)
                for each in node.values
            ]
            return ["".join(map(str, each)) for each in product(*parts)]
        if isinstance(node, ast.IfExp):
            return self._values(node.body, depth) + self._values(node.orelse, depth)
        if isinstance(node, ast.Name) and depth < 4 and (bound := list(self._bound(node, depth + 1))):
            return bound
        if isinstance(node, ast.Subscript) and not isinstance(node.slice, ast.Constant):
            return [
                each for table in self._values(node.value, depth) if isinstance(table, dict) for each in table.values()
            ]
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self":
            classes = [each for each in vars(self._module).values() if isinstance(each, type)]
            return [vars(kind)[node.attr] for each in classes for kind in _family(each) if node.attr in vars(kind)]
        if isinstance(node, ast.GeneratorExp):
            return [self._values(node.elt, depth)]
        calls = [each.func for each in ast.walk(node) if isinstance(each, ast.Call)]
        if all(ast.unparse(each).rpartition(".")[2] in _HARMLESS_CALLS for each in calls):
            with suppress(NameError, AttributeError, TypeError, SyntaxError):
                return [eval(ast.unparse(node), dict(vars(self._module)))]
        return []

    def _bound(self, name, depth):
        """The values that a function's callers in the module, its assignments and its loops give to a name."""
        function = self._function(name)
        parameters = [each.arg for each in function.args.args] if function else []
        for call in self._calls.get(function.name, ()) if name.id in parameters else ():
            for argument in call.args[parameters.index(name.id) :][:1]:
                yield from self._values(argument, depth)
        for node in ast.walk(function or ast.Pass()):
            target = node.targets[0] if isinstance(node, ast.Assign) else getattr(node, "target", None)
            if not target or name.id not in (getattr(each, "id", "") for each in ast.walk(target)):
                continue
            if isinstance(node, ast.Assign) and isinstance(target, ast.Name):
                yield from self._values(node.value, depth)
            elif isinstance(node, ast.For | ast.comprehension):
                for items in self._values(node.iter, depth):
                    with suppress(TypeError):
                        yield from (found for item in items for found in _unpacked(target, item, name.id))


def _unpacked(target, value, name):
    if isinstance(target, ast.Name) and target.id == name:
        yield value
    for inner, item in zip(target.elts, value, strict=False) if isinstance(target, ast.Tuple) else ():
        yield from _unpacked(inner, item, name)


def _family(kind):
    if kind.__module__.startswith("fleetdiff"):
        yield kind
        for child in type.__subclasses__(kind):
            yield from _family(child)
