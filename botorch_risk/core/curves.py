"""What a training returns: a number or a learning curve, and side metrics."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from botorch_risk.core.errors import InputError, check_number

MAX_POINTS = 500
VALUE, SECONDS = "value", "seconds"


def usable(value: float) -> float:
    """`value`, or NaN if it is not finite or so large that its powers would not be."""
    return value if abs(value) < 1e50 else math.nan


def _floats(numbers: Any) -> tuple[float, ...]:
    """A masked number is missing, whatever lies under its mask."""
    return tuple(math.nan if n is np.ma.masked else float(n) for n in numbers)


@dataclass(frozen=True)
class Curve:
    """The learning curve of one run.

    Args:
        steps: Increasing training steps at which the learner was evaluated.
        values: The outcome at each step. NaN before the end is a gap; a last
            value that is not finite means that the run diverged.
        seconds: How long the run took, if the learner timed itself.
        elapsed: The seconds that had passed at each step, if it noted them. Only
            the benchmarks' recorder reads these.
    """

    steps: Sequence[float]
    values: Sequence[float]
    seconds: float | None = None
    elapsed: Sequence[float] | None = None

    def __post_init__(self) -> None:
        try:
            steps = _floats(self.steps)
            values = _floats(self.values)
        except (TypeError, ValueError) as error:
            raise InputError(f"A curve is two sequences of numbers: {error}") from None
        if not steps or len(steps) != len(values):
            raise InputError(
                "A curve needs one value for each step, and at least one; "
                f"got {len(steps)} steps and {len(values)} values."
            )
        if not all(a < b for a, b in pairwise((*steps, math.inf))) or steps[0] < 0:
            raise InputError("A curve's steps must be finite, increasing and >= 0.")
        if self.seconds is not None:
            seconds = check_number("seconds", self.seconds, minimum=0)
            object.__setattr__(self, "seconds", seconds)
        if self.elapsed is not None:
            elapsed = tuple(check_number("elapsed", t, minimum=0) for t in self.elapsed)
            if len(elapsed) != len(steps) or list(elapsed) != sorted(elapsed):
                raise InputError("elapsed needs one time for each step, in order.")
            object.__setattr__(self, "elapsed", elapsed)
        object.__setattr__(self, "steps", steps)
        object.__setattr__(self, "values", values)

    @property
    def final(self) -> float:
        """The run's outcome: the last value, or NaN if the run diverged."""
        return usable(self.values[-1])

    def thinned(self, points: int = MAX_POINTS) -> Curve:
        """At most so many points, evenly spread, among them the first and last."""
        if len(self.steps) <= points:
            return self
        kept = np.linspace(0, len(self.steps) - 1, points).round().astype(int)
        steps, values = ([part[i] for i in kept] for part in (self.steps, self.values))
        return Curve(steps, values, self.seconds)


def outcome_of(result: Any, name: str = "The result of a run") -> float:
    """The outcome in a number or a `Curve`; NaN if the run failed."""
    if isinstance(result, Curve):
        return result.final
    try:
        if isinstance(result, bool) or not hasattr(result, "__float__"):
            raise TypeError
        if np.ma.is_masked(result):
            return math.nan
        return usable(float(result.item() if hasattr(result, "item") else result))
    except (TypeError, ValueError, RuntimeError, OverflowError):
        raise InputError(
            f"{name} must be one number (NaN if it failed), a Curve, or a dict of "
            f'those with the key "value"; got {result!r:.200}.'
        ) from None


def read_result(result: Any) -> tuple[float, Curve | None, dict[str, float]]:
    """A result's outcome, its thinned curve, and its side metrics."""
    metrics = {}
    if isinstance(result, Mapping) and VALUE in result:
        metrics = {
            str(name): outcome_of(value, f"The metric {name!r}")
            for name, value in result.items()
            if name != VALUE
        }
        result = result[VALUE]
    curve = result.thinned() if isinstance(result, Curve) else None
    return outcome_of(result), curve, metrics
