"""The settings of a learner, and their coordinates in a `Space`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from botorch_risk import Space


@dataclass(frozen=True)
class Setting:
    """`low` and `high` are coordinates: exponents for a "log" or "doubling" kind."""

    name: str
    kind: Literal["linear", "log", "integer", "doubling", "label"]
    low: float
    high: float
    labels: tuple[str, ...] = ()
    idle: bool = False

    def value(self, coordinate: float) -> float:
        """What the learner is given; a label is given as its number."""
        if self.kind == "linear":
            return float(coordinate)
        if self.kind == "log":
            return 10.0 ** float(coordinate)
        level = round(coordinate)
        return 2**level if self.kind == "doubling" else level


def linear(name: str, low: float, high: float, idle: bool = False) -> Setting:
    return Setting(name, "linear", low, high, idle=idle)


def log(name: str, low: float, high: float, idle: bool = False) -> Setting:
    return Setting(name, "log", math.log10(low), math.log10(high), idle=idle)


def integer(name: str, low: int, high: int, idle: bool = False) -> Setting:
    return Setting(name, "integer", low, high, idle=idle)


def doubling(name: str, low: int, high: int) -> Setting:
    """Powers of two."""
    return Setting(name, "doubling", math.log2(low), math.log2(high))


def label(name: str, labels: tuple[str, ...], idle: bool = False) -> Setting:
    return Setting(name, "label", 0, len(labels) - 1, labels, idle)


def space_of(settings: Sequence[Setting]) -> Space:
    kinds = list(enumerate(setting.kind for setting in settings))
    return Space(
        [[s.low for s in settings], [s.high for s in settings]],
        steps={dim: 1 for dim, kind in kinds if kind in ("integer", "doubling")},
        categorical=[dim for dim, kind in kinds if kind == "label"],
    )
