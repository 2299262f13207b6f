"""What is asked and told: a run, a curve, a recommendation."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from botorch_risk.errors import InputError, check_number


@dataclass(frozen=True)
class Curve:
    """The learning curve of one run.

    Args:
        steps: Increasing training steps at which the learner was evaluated.
        values: The outcome at each step. NaN before the end is a gap; a last
            value that is not finite means that the run diverged.
        seconds: How long the run took, if the learner timed itself.
    """

    steps: Sequence[float]
    values: Sequence[float]
    seconds: float | None = None

    def __post_init__(self) -> None:
        try:
            steps = tuple(map(float, self.steps))
            values = tuple(map(float, self.values))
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
            check_number("seconds", self.seconds, minimum=0)
        object.__setattr__(self, "steps", steps)
        object.__setattr__(self, "values", values)

    @property
    def final(self) -> float:
        """The run's outcome: the last value, or NaN if the run diverged."""
        return self.values[-1] if math.isfinite(self.values[-1]) else math.nan
