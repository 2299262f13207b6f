"""A description of users' code that changes with it, but not with its comments."""

from __future__ import annotations

import ast
import dis
import inspect
import os
import site
import sysconfig
from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

_LIBRARIES = tuple(
    os.path.join(folder, "")
    for folder in (
        sysconfig.get_path("stdlib"),
        site.getusersitepackages(),
        *site.getsitepackages(),
        str(Path(__file__).parents[1]),
    )
)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


def fingerprint(thing: Any, settled: bool = False) -> list[str]:
    """The lines of a callable's code, and of the user's own code that it reaches.

    A variable appears as it is assigned in the source, so that what a program works out
    as it runs, such as a folder or a time, does not count. An argument appears by its
    value. Flags and lists often hold a program's state, so they count as arguments only
    if those are `settled`. Libraries appear by name alone.
    """
    description = _Description(settled)
    if type(thing) is FunctionType and not settled:  # Even if it is installed.
        description.add(thing)
    lines = "\n".join([description.of(thing), *description.parts]).splitlines()
    return [line for line in lines if line.strip()]


class _Description:
    def __init__(self, settled: bool) -> None:
        self._settled = settled
        self._seen: dict[int, Any] = {}
        self.parts: list[str] = []

    def of(self, thing: Any) -> str:
        """An expression for an argument; the code behind it goes to `parts`."""
        kind = type(thing)
        if kind in (bool, list) and not self._settled:
            return "..."
        if thing is None or kind in (bool, int, float, str):
            return repr(thing)
        if kind in (tuple, list, dict, Namespace):
            given = vars(thing) if kind is Namespace else thing
            return f"({self._arguments(given)})" if self._new(thing) else "..."
        if kind is partial:
            given = dict(enumerate((thing.func, *thing.args))) | thing.keywords
            return f"partial({self._arguments(given)})"
        if kind is MethodType:
            return f"{self.of(thing.__self__)}.{thing.__name__}"
        self.follow(thing)
        if kind is FunctionType or issubclass(kind, type):
            return "" if _is_own(thing) else f"{thing.__module__}.{thing.__qualname__}"
        if not (self._settled or _is_own(kind)) or not self._new(thing):
            return "..."
        asked = getattr(getattr(kind.__init__, "__code__", None), "co_varnames", ())
        held = getattr(thing, "__dict__", {}).items()
        given = {name: value for name, value in held if name.lstrip("_") in asked}
        return f"{self.of(kind)}({self._arguments(given)})"

    def _arguments(self, given: Any) -> str:
        pairs = given.items() if isinstance(given, Mapping) else enumerate(given)
        return ", ".join(sorted(f"{key}={self.of(value)}" for key, value in pairs))

    def follow(self, thing: Any) -> None:
        """Add the user's code in a function, class, object or container."""
        kind = type(thing)
        members: Any = [kind]
        if kind is FunctionType and _is_own(thing):
            self.add(thing)
        if issubclass(kind, type):
            classes = filter(_is_own, thing.__mro__)
            members = [member for c in classes for member in vars(c).values()]
        elif kind in (dict, list, tuple):
            values = thing.values() if kind is dict else thing
            members = [v for v in values if type(v) in (FunctionType, type, partial)]
        for inner in ("__wrapped__", "__func__", "__self__", "fget", "func"):
            with suppress(Exception):  # Some objects answer any question with an error.
                if kind.__module__ in ("builtins", "functools"):
                    members.append(getattr(thing, inner))
        for member in members:
            if self._new(member, "followed"):
                self.follow(member)

    def add(self, function: FunctionType) -> None:
        """Add a function, with the variables that it reads."""
        if not self._new(code := function.__code__):
            return
        path: list[Any] = _path_to(code) or [None]
        *scopes, node = path
        steps = list(_instructions(code))
        self.parts += (
            [_text(node)] if node else [f"{i.opname} {i.argrepr}" for i in steps]
        )
        owner = next(
            (scope for scope in scopes[-1:] if type(scope) is ast.ClassDef), None
        )
        self.parts += map(_text, _assignments(owner)) if owner else ()
        attributes = {
            i.argval for i in steps if i.opname in ("LOAD_ATTR", "LOAD_METHOD")
        }
        for name, value in sorted(_variables(function, steps).items()):
            if type(value) is ModuleType or type(value) is Namespace:
                own = type(value) is Namespace or _is_own(value)
                for part in sorted(attributes & vars(value).keys()) if own else ():
                    self._add_value(f"{name}.{part}", vars(value)[part])
            elif written := _written(name, scopes):
                self.parts += written
                self.follow(value)
            else:  # An argument of an enclosing function, or from another cell.
                self._add_value(name, value)

    def _add_value(self, name: str, value: Any) -> None:
        if type(value) in (int, float, str, tuple, partial):
            self.parts.append(f"{name} = {self.of(value)}")
        self.follow(value)

    def _new(self, thing: Any, purpose: str = "") -> bool:
        key = hash((id(thing), purpose))
        new, self._seen[key] = key not in self._seen, thing
        return new


def _is_own(thing: Any) -> bool:
    """Whether a function, class or module is the user's, and no library's."""
    if isinstance(thing, type):
        members = (m for c in thing.__mro__ for m in vars(c).values())
        return any(type(m) is FunctionType and _is_own(m) for m in members)
    if isinstance(thing, FunctionType):
        made = thing.__code__.co_qualname.startswith("__create_fn__")  # By `dataclass`.
        return not (
            made or thing.__code__.co_filename.startswith((*_LIBRARIES, "<frozen"))
        )
    file = getattr(thing, "__file__", None)
    return bool(file and not file.startswith(_LIBRARIES))


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    for instruction in dis.get_instructions(code):
        if isinstance(instruction.argval, CodeType):
            yield from _instructions(instruction.argval)
        else:
            yield instruction


def _variables(function: FunctionType, steps: list[dis.Instruction]) -> dict[str, Any]:
    """What a function reads from around it and does not assign."""
    read = {i.argval for i in steps if i.opname == "LOAD_GLOBAL"}
    found = {
        name: function.__globals__[name] for name in read & function.__globals__.keys()
    }
    for name, cell in zip(
        function.__code__.co_freevars, function.__closure__ or (), strict=True
    ):
        with suppress(ValueError):  # It has no value yet.
            found[name] = cell.cell_contents
    assigned = {i.argval for i in steps if i.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    return {name: found[name] for name in found.keys() - assigned}


def _written(name: str, scopes: list[Any]) -> list[str]:
    """The statements that assign a variable, in the nearest scope that has it."""
    for scope in reversed(
        [scope for scope in scopes if type(scope) is not ast.ClassDef]
    ):
        given = ast.walk(scope.args) if hasattr(scope, "args") else ()
        if any(getattr(node, "arg", None) == name for node in given):
            return []
        if found := list(map(_text, _assignments(scope, name))):
            return found
    return []


def _assignments(scope: ast.AST, name: str | None = None) -> Iterator[ast.AST]:
    """Those in a scope, to one name or to any. A loop counts by its target alone."""
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, ast.Assign | ast.AnnAssign):
            for target in getattr(node, "targets", None) or [node.target]:  # type: ignore[union-attr]
                parts = getattr(target, "elts", [target])
                values = getattr(node.value, "elts", ()) if parts != [target] else ()
                for i, part in enumerate(parts):
                    if isinstance(part, ast.Name) and name in (None, part.id):
                        value = values[i] if len(values) == len(parts) else node.value
                        yield ast.Assign([part], value or ast.Constant(None), lineno=0)
        elif (
            isinstance(node, ast.Name)
            and type(node.ctx) is ast.Store
            and node.id == name
        ):
            yield node
        elif not isinstance(node, _SCOPES):
            yield from _assignments(node, name)


def _text(node: ast.AST) -> str:
    """Without its own name, comments, docstrings, annotations and layout."""
    copy: Any = ast.parse(ast.unparse(node)).body[0]
    for part in ast.walk(copy):
        if isinstance(part, ast.FunctionDef | ast.ClassDef) and ast.get_docstring(part):
            part.body = part.body[1:]
        if isinstance(part, ast.arg | ast.FunctionDef):
            part.annotation = part.returns = None  # type: ignore[union-attr]
    copy.name = "_"
    return ast.unparse(copy)


def _path_to(code: CodeType) -> list[ast.AST] | None:
    """The scopes from its module down to a function, if its source can be found."""
    places = [p for p in code.co_positions() if p[3]]

    def search(node: Any) -> list[ast.AST] | None:
        for child in ast.iter_child_nodes(node):
            if found := search(child):
                return (
                    [node, *found]
                    if isinstance(node, (*_SCOPES, ast.Module))
                    else found
                )
        if (
            not isinstance(node, _SCOPES)
            or getattr(node, "name", "<lambda>") != code.co_name
        ):
            return None
        first = min(
            part.lineno for part in [node, *getattr(node, "decorator_list", ())]
        )
        # Several lambdas may share a line.
        start, end = (
            (node.lineno, node.col_offset),
            (node.end_lineno, node.end_col_offset),
        )
        inside = hasattr(node, "name") or all(
            start <= (p[0], p[2]) <= end for p in places
        )
        return [node] if first == code.co_firstlineno and inside else None

    with suppress(OSError, SyntaxError, RecursionError):
        return search(_parsed("".join(inspect.findsource(code)[0])))
    return None


_parsed = lru_cache(16)(ast.parse)
