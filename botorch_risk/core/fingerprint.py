"""A description of users' code that changes with it, but not with its comments."""

from __future__ import annotations

import ast
import dis
import inspect
import os
import site
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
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


def fingerprint(thing: Any, settled: bool = False) -> str:
    """The code of a callable and of the user's helpers in it, with their settings.

    Settings are text and numbers given as arguments or held in `CONSTANTS`, and the
    text in other variables. Flags, counters and containers may be a program's state,
    unless `settled` says that all arguments count. Libraries appear by name alone.
    """
    description = _Description(thing, settled)
    return "\n".join([description.of(thing), *description.parts]).strip()


class _Description:
    def __init__(self, root: Any, settled: bool) -> None:
        self._root, self._settled = root, settled
        self._seen: set[int] = set()
        self.parts: list[str] = []

    def of(self, thing: Any) -> str:
        """An expression for a value; the code behind it goes to `parts`."""
        kind = type(thing)
        if kind is bool or kind in (list, dict):
            if not self._settled:
                return "..."
            if kind is dict:
                return f"dict({self._arguments((), thing)})"
        if thing is None or kind in (bool, int, float, str):
            return repr(thing)
        if kind in (tuple, list):
            return f"({self._arguments(thing, {})})"
        if isinstance(thing, partial):
            return (
                f"partial({self._arguments((thing.func, *thing.args), thing.keywords)})"
            )
        if isinstance(thing, MethodType):
            return f"{self.of(thing.__self__)}.{self.of(thing.__func__)}"
        with suppress(Exception):  # Some objects answer any question with an error.
            thing = inspect.unwrap(thing) if callable(thing) else thing
        if isinstance(thing, FunctionType | type):
            own = _is_own(thing) or (thing is self._root and not self._settled)
            if own and self._first_sight(thing):
                self._add(thing)
            return "" if own else f"{thing.__module__}.{thing.__qualname__}"
        if not (callable(thing) or self._settled) or not self._first_sight(thing):
            return "..."
        given = getattr(getattr(kind.__init__, "__code__", None), "co_varnames", ())
        settings = {
            k: v for k, v in getattr(thing, "__dict__", {}).items() if k in given
        }
        return f"{self.of(kind)}({self._arguments((), settings)})"

    def _first_sight(self, thing: Any) -> bool:
        new = id(thing) not in self._seen
        self._seen.add(id(thing))
        return new

    def _arguments(self, values: Any, keywords: dict[Any, Any]) -> str:
        named = sorted(keywords.items(), key=lambda pair: str(pair[0]))
        return ", ".join(
            [*map(self.of, values), *(f"{k}={self.of(v)}" for k, v in named)]
        )

    def _add(self, thing: FunctionType | type) -> None:
        if isinstance(thing, type):
            for member in [*thing.__bases__, *vars(thing).values()]:
                member = getattr(member, "__func__", getattr(member, "fget", member))
                if isinstance(member, FunctionType | type) and _is_own(member):
                    self.of(member)
            return
        self.parts.append(_source(thing.__code__))
        if defaults := self._arguments(
            thing.__defaults__ or (), thing.__kwdefaults__ or {}
        ):
            self.parts.append(f"defaults: {defaults}")
        for name, value in _variables(thing):
            if isinstance(value, FunctionType | type | partial | MethodType):
                shown = self.of(value) * isinstance(value, partial)
            else:
                setting = type(value) is str or name.isupper()
                shown = self.of(value) if setting else ""
            if shown not in ("", "..."):
                self.parts.append(f"{name} = {shown}")


def _is_own(thing: Any) -> bool:
    """Whether a function, class or module is the user's, and no library's."""
    if isinstance(thing, type):
        functions = (m for c in thing.__mro__ for m in vars(c).values())
        return any(isinstance(m, FunctionType) and _is_own(m) for m in functions)
    if isinstance(thing, FunctionType):
        code = getattr(inspect.unwrap(thing), "__code__", thing.__code__)
        made = code.co_qualname.startswith("__create_fn__")  # By `dataclass`.
        return not (made or code.co_filename.startswith((*_LIBRARIES, "<frozen")))
    file = getattr(thing, "__file__", None)
    return bool(file and not file.startswith(_LIBRARIES))


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    for instruction in dis.get_instructions(code):
        if isinstance(instruction.argval, CodeType):
            yield from _instructions(instruction.argval)
        else:
            yield instruction


def _variables(function: FunctionType) -> list[tuple[str, Any]]:
    """What a function reads from around it and does not assign, in order of name."""
    steps = list(_instructions(function.__code__))
    read = {i.argval for i in steps if i.opname == "LOAD_GLOBAL"}
    found = {
        name: function.__globals__[name] for name in read & function.__globals__.keys()
    }
    for name, cell in zip(
        function.__code__.co_freevars, function.__closure__ or (), strict=True
    ):
        with suppress(ValueError):  # It has no value yet.
            found[name] = cell.cell_contents
    attributes = {i.argval for i in steps if i.opname in ("LOAD_ATTR", "LOAD_METHOD")}
    for module in [
        m for m in found.values() if isinstance(m, ModuleType) and _is_own(m)
    ]:
        found |= {name: vars(module)[name] for name in attributes & vars(module).keys()}
    assigned = {i.argval for i in steps if i.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    return [(name, found[name]) for name in sorted(found.keys() - assigned)]


def _source(code: CodeType) -> str:
    """Without its name, comments, docstrings and layout; failing that, bytecode."""
    steps = [
        i
        for i in dis.get_instructions(code)
        if i.positions and i.positions.end_col_offset
    ]
    with suppress(OSError, SyntaxError, ValueError):
        node = max(
            (
                node
                for node in ast.walk(ast.parse("".join(inspect.findsource(code)[0])))
                if _defines(node, code, steps)
            ),
            key=lambda node: node.col_offset,  # type: ignore[attr-defined]
        )
        for part in ast.walk(node):
            if isinstance(part, ast.FunctionDef | ast.ClassDef) and ast.get_docstring(
                part
            ):
                part.body = part.body[1:]
        node.name = "_"  # type: ignore[attr-defined]
        return ast.unparse(node)
    return "\n".join(f"{i.opname} {i.argrepr}" for i in _instructions(code))


def _defines(node: ast.AST, code: CodeType, steps: list[Any]) -> bool:
    if isinstance(node, ast.FunctionDef):
        first = min([node.lineno, *(part.lineno for part in node.decorator_list)])
        return (node.name, first) == (code.co_name, code.co_firstlineno)
    if not isinstance(node, ast.Lambda) or code.co_name != "<lambda>":
        return False
    # Several lambdas may share a line.
    start, end = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
    places = ((i.positions.lineno, i.positions.col_offset) for i in steps)
    return node.lineno == code.co_firstlineno and all(
        start <= at <= end for at in places
    )
