"""The kinds of named parameter. A tunable one is one coordinate of a `Space`.

A value that has no coordinate raises a `ValueError` that says why.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Literal

from scipy.special import expit, logit

from botorch_risk.core.formulas import Linear

TYPES: dict[str, type] = {"float": float, "int": int, "bool": bool, "str": str}
# Up to this many whole numbers on a log scale are searched as a list of levels.
_MAX_LISTED = 64


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def tidy(value: float) -> float:
    """Without the rounding error of a few operations: 0.3 for 0.1 + 0.2."""
    return float(f"{value:.12g}")


def _coordinate(value: Any, scale: str) -> float:
    if not isinstance(value, Real):
        raise ValueError(f"{value!r} is not a number")
    number = float(value)
    if scale != "linear":
        number = math.log(number) if scale == "log" else float(logit(number))
    if not math.isfinite(number):
        raise ValueError(f"{value!r} is out of range")
    return number


@dataclass(frozen=True)
class Parameter:
    """`when` is the parameter that switches this one on, and its values that do."""

    name: str
    _: KW_ONLY
    when: tuple[str, tuple[Any, ...]] | None = None

    @property
    def tunable(self) -> bool:
        return True


@dataclass(frozen=True)
class Range(Parameter):
    """Numbers between two ends, rounded to `digits`; integers if both ends are."""

    low: float
    high: float
    scale: Literal["linear", "log", "logit"] = "linear"
    digits: int | None = None
    categorical = False

    @property
    def integer(self) -> bool:
        return isinstance(self.low + self.high, int)

    @property
    def decimals(self) -> int | None:
        return 0 if self.integer else self.digits

    @property
    def bounds(self) -> list[float]:
        return [self.encode(self.low), self.encode(self.high)]

    @property
    def step(self) -> float | None:
        """The spacing of its coordinates, if that is even."""
        even = self.decimals is not None and self.scale == "linear"
        return 10.0 ** -(self.decimals or 0) if even else None

    @cached_property
    def levels(self) -> list[float] | None:
        """Its coordinates, if they are few and uneven."""
        if self.step or not self.integer or self.high - self.low >= _MAX_LISTED:
            return None
        return [self.encode(n) for n in range(int(self.low), int(self.high) + 1)]

    def holds(self, value: Any) -> bool:
        inside = is_number(value) and self.low <= value <= self.high
        return inside and (not self.integer or value == int(value))

    def encode(self, value: Any) -> float:
        """The coordinate of a value, even one out of range."""
        return _coordinate(value, self.scale)

    def decode(self, coordinate: float) -> Any:
        """The valid value nearest to a coordinate."""
        value = coordinate
        if self.scale != "linear":
            value = tidy(math.exp(value) if self.scale == "log" else expit(value))
        if self.decimals is not None:
            value = round(value, self.decimals)
        return (int if self.integer else float)(min(max(value, self.low), self.high))


@dataclass(frozen=True)
class Choice(Parameter):
    """Listed values; one alone is fixed. Ordered numbers stand at their values.

    `retired` values have coordinates, for the runs that had them, but are not offered.
    """

    values: tuple[Any, ...]
    ordered: bool = True
    scale: Literal["linear", "log"] = "linear"
    retired: tuple[Any, ...] = ()
    step = decimals = None

    @property
    def tunable(self) -> bool:
        return len(self.values + self.retired) > 1

    @property
    def categorical(self) -> bool:
        return not self.ordered

    @cached_property
    def numeric(self) -> bool:
        return self.ordered and all(map(is_number, self.values))

    @property
    def bounds(self) -> list[float]:
        known = [*self.levels, *map(self.encode, self.retired)]
        return [min(known), max(known)]

    @cached_property
    def levels(self) -> list[float]:
        return [self.encode(value) for value in self.values]

    def holds(self, value: Any) -> bool:
        return value in self.values

    def encode(self, value: Any) -> float:
        """The coordinate of a value; of any number, if it is `numeric`."""
        if self.numeric:
            return _coordinate(
                tidy(value) if type(value) is float else value, self.scale
            )
        return float((self.values + self.retired).index(value))

    def decode(self, coordinate: float) -> Any:
        """The value nearest to a coordinate."""
        gaps = [abs(level - coordinate) for level in self.levels]
        return self.values[gaps.index(min(gaps))]


@dataclass(frozen=True)
class Derived(Parameter):
    """A linear formula of other parameters, or a copy of one, as one of `TYPES`."""

    formula: Linear
    type: str = "float"

    @property
    def tunable(self) -> bool:
        return False

    def compute(self, values: Mapping[str, Any]) -> Any:
        """Its value, given those of all its sources."""
        source = next(iter(self.formula.weights))
        return TYPES[self.type](
            values[source] if self.formula.copies else self.formula(values)
        )
