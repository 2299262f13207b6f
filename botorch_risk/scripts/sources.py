"""The code that a command runs, as lines that change with it but not with comments."""

from __future__ import annotations

import ast
import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

CODE = (".bash", ".jl", ".js", ".lua", ".pl", ".py", ".r", ".rb", ".sh", ".ts")
# Other files may be what the command writes, which is no change of the learner.
_FOLLOWED = (*CODE, ".cfg", ".gin", ".ini", ".toml", ".yaml", ".yml")
_WORD = re.compile(r"[\w./-]+")


def source_lines(arguments: Sequence[str], cwd: Path) -> list[str]:
    """Of the code and settings that the arguments name, and of what those name."""
    waiting = [cwd / arguments[0]] * bool(os.path.dirname(arguments[0]))
    for before, part in pairwise(arguments):
        waiting += _named([part, *_WORD.findall(part)], [cwd])
        if before == "-m":
            waiting += _modules(f"{part}.__main__", [cwd])
        if re.match(r"-\S*(conf|cfg)", before if part[:1] != "-" else part):
            waiting.append(cwd / part.rpartition("=")[2])
    roots = list(dict.fromkeys([cwd, *(path.parent for path in waiting)]))
    found: dict[Path, list[str]] = {}
    for path in waiting:
        if os.path.isfile(path) and (path := path.resolve()) not in found:
            found[path], more = _read(path, [*roots, path.parent])
            waiting += more
    return [line for lines in found.values() for line in lines]


def _read(path: Path, roots: Sequence[Path]) -> tuple[list[str], list[Path]]:
    """A file's lines, and the files that it may use."""
    content = path.read_bytes()
    if b"\0" in content:
        return [f"{path.name} {hashlib.sha256(content).hexdigest()}"], []
    if path.suffix == ".py":
        with suppress(SyntaxError, RecursionError):  # It may be for a later Python.
            tree = _WithoutDocstrings().visit(ast.parse(content))
            return ast.unparse(tree).splitlines(), list(_imports(tree, path, roots))
    lines = content.decode(errors="replace").splitlines()
    lines = [line for line in lines if not re.match(r"\s*(#(?!!)|$)", line)]
    words = [word.lstrip("/") for word in _WORD.findall("\n".join(lines))]
    return lines, _named(words, roots)


class _WithoutDocstrings(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) else node


def _named(words: Sequence[str], roots: Sequence[Path]) -> list[Path]:
    return [root / w for w in words if w.lower().endswith(_FOLLOWED) for root in roots]


def _imports(tree: ast.AST, path: Path, roots: Sequence[Path]) -> Iterator[Path]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, package = getattr(node, "level", 0), getattr(node, "module", None)
            for alias in node.names:
                name = f"{package}.{alias.name}" if package else alias.name
                yield from _modules(name, path.parents[level - 1 : level] or roots)


def _modules(name: str, roots: Sequence[Path]) -> Iterator[Path]:
    """Where a module and the packages above it would lie."""
    for place in roots:
        for part in name.split("."):
            yield place / f"{part}.py"
            yield (place := place / part) / "__init__.py"
