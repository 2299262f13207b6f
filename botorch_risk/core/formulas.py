"""Linear formulas and constraints over names, read without evaluating anything."""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from botorch_risk.core.errors import InputError

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_NAME = r"[^\W\d]\w*(?:[./:|@]\w+)*"


@dataclass(frozen=True)
class Linear:
    """`constant + sum(weight * value)`. As a constraint, it must be at most 0.

    An `equality` must be exactly 0.
    """

    weights: dict[str, float]
    constant: float = 0.0
    equality: bool = False

    def __call__(self, values: Mapping[str, float]) -> float:
        """Its value; NaN if one of its names has none."""
        terms = (w * values.get(name, math.nan) for name, w in self.weights.items())
        return self.constant + sum(terms)

    def __str__(self) -> str:
        terms = [f"{weight!r} * {name}" for name, weight in self.weights.items()]
        return " + ".join([*terms, repr(self.constant)])

    @property
    def copies(self) -> bool:
        """Whether it is one name and nothing else."""
        return [*self.weights.values(), self.constant] == [1, 0]

    def plus(self, other: Linear, factor: float) -> Linear:
        weights = {
            name: self.weights.get(name, 0.0) + factor * other.weights.get(name, 0.0)
            for name in sorted(self.weights | other.weights)
        }
        return Linear(
            {name: weight for name, weight in weights.items() if weight},
            self.constant + factor * other.constant,
        )


_ZERO = Linear({})


def read_formula(text: str, names: Collection[str] = ()) -> Linear:
    """Read a formula such as `1 - a - 2 * b`. Known `names` may hold any character."""
    known = [rf"{re.escape(n)}(?!\w)" for n in sorted(names, key=len, reverse=True)]
    found: list[str] = []

    def placeholder(match: re.Match[str]) -> str:
        if match[0] not in names and re.fullmatch(_NUMBER, match[0]):
            return repr(float(match[0]))
        found.append(match[0])
        return f"_{len(found) - 1}"

    def read(node: ast.expr) -> Linear:
        match node:
            case ast.Constant(float(number)) if math.isfinite(number):
                return Linear({}, number)
            case ast.Name(name):
                return Linear({found[int(name[1:])]: 1.0})
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return _ZERO.plus(read(operand), -1 if type(sign) is ast.USub else 1)
            case ast.BinOp(left, operator, right):
                a, b, kind = read(left), read(right), type(operator)
                if kind in (ast.Add, ast.Sub):
                    return a.plus(b, 1 if kind is ast.Add else -1)
                if kind is ast.Mult and not (a.weights and b.weights):
                    a, b = (a, b) if a.weights else (b, a)
                    return _ZERO.plus(a, b.constant)
                if kind is ast.Div and not b.weights:
                    return _ZERO.plus(a, 1 / b.constant)
                if kind is ast.Pow and not (a.weights or b.weights):
                    return Linear({}, math.pow(a.constant, b.constant))
        raise ValueError

    try:
        source = re.sub("|".join([*known, _NUMBER, _NAME]), placeholder, text)
        return read(ast.parse(source.strip(), mode="eval").body)
    except (ArithmeticError, RecursionError, SyntaxError, TypeError, ValueError):
        raise InputError(f"{text!r:.80} is not plain, linear arithmetic.") from None


def read_constraints(texts: object, names: Collection[str] = ()) -> list[Linear]:
    """Read one or several constraints, such as `a + b <= 1`, into a fixed order."""
    constraints = []
    several = isinstance(texts, Collection) and not isinstance(texts, str)
    for text in texts if several else [texts]:  # type: ignore[attr-defined]
        if isinstance(text, Linear):
            constraints.append(text)
            continue
        if len(parts := re.split("(<=|>=|==)", str(text))) != 3:
            raise InputError(f"The constraint {text!r} needs one of <=, >= and ==.")
        small, large = parts[::-2] if parts[1] == ">=" else parts[::2]
        gap = read_formula(small, names).plus(read_formula(large, names), -1)
        if not gap.weights:
            raise InputError(f"The constraint {text!r} names nothing.")
        constraints.append(Linear(gap.weights, gap.constant, parts[1] == "=="))
    return sorted(constraints, key=str)
