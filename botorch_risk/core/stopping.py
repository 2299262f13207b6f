"""How a learning curve is looked at, and the rule by which a run is stopped."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field

from botorch_risk.core.curves import outcome_of, usable

# The shares of the full length at which a curve is looked at. Later, little is saved.
CHECKPOINTS = tuple(tenth / 10 for tenth in range(1, 9))
_LEEWAY = 0.02  # Learners round their steps; so much of the full length is forgiven.
_TOO_LATE = 0.9 - _LEEWAY


class Reader:
    """Turns the points of a curve, as they come, into one value for each checkpoint.

    That is the mean of the points since the last checkpoint, so that a curve with many
    noisy points has no more chances to look hopeless than one with few.
    """

    def __init__(self, full_length: float) -> None:
        self._steps = [(share - _LEEWAY) * full_length for share in CHECKPOINTS]
        self._end = _TOO_LATE * full_length
        self._last, self._passed, self._total, self._count = -math.inf, 0, 0.0, 0

    def read(self, step: float, value: float) -> tuple[int, float] | None:
        """The checkpoint that this point passes, if it does, and the value there."""
        if step < self._last:  # The run has begun again.
            self._passed, self._total, self._count = 0, 0.0, 0
        self._last = step
        if math.isnan(value) or not 0 < step < self._end:
            return None
        self._total, self._count = self._total + value, self._count + 1
        if (passed := bisect_right(self._steps, step)) == self._passed:
            return None
        mean = self._total / self._count
        self._passed, self._total, self._count = passed, 0.0, 0
        return passed - 1, mean


def at_checkpoints(
    points: Iterable[tuple[float, float]], full_length: float
) -> list[float]:
    """A curve's value at each checkpoint; NaN where it has none."""
    reader = Reader(full_length)
    seen = dict(filter(None, (reader.read(*point) for point in points)))
    return [seen.get(checkpoint, math.nan) for checkpoint in range(len(CHECKPOINTS))]


@dataclass(frozen=True)
class StopRule:
    """A few thresholds, which travel with a run so that it needs no word from outside.

    Attributes:
        full_length: The steps of a full run.
        thresholds: For each checkpoint, the value beyond which a run is hopeless, or
            None if no value is.
        maximize: Whether high values are good.
        stopped_at: The step of the last point that it took, if it said to stop there.
    """

    full_length: float
    thresholds: tuple[float | None, ...]
    maximize: bool
    stopped_at: float | None = field(default=None, init=False, compare=False)
    _reader: Reader = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "thresholds", tuple(self.thresholds))
        object.__setattr__(self, "_reader", Reader(self.full_length))

    def should_stop(self, step: float, value: float) -> bool:
        """Take the next point of the run's curve."""
        point = outcome_of(step, "step"), outcome_of(value, "value")
        stop = (seen := self._reader.read(*point)) is not None and self._hopeless(*seen)
        object.__setattr__(self, "stopped_at", point[0] if stop else None)
        return stop

    def stopped(self, points: Iterable[tuple[float, float]]) -> bool:
        """Whether a curve ends soon after a point at which it was told to stop."""
        reader, verdicts = Reader(self.full_length), []
        for step, value in points:
            if step >= _TOO_LATE * self.full_length:
                return False
            if seen := reader.read(step, usable(value)):
                verdicts.append(self._hopeless(*seen))
        return any(verdicts[-1:])

    def as_data(self) -> list[object]:
        """Its arguments, as JSON."""
        return [self.full_length, list(self.thresholds), self.maximize]

    def _hopeless(self, checkpoint: int, value: float) -> bool:
        if (threshold := self.thresholds[checkpoint]) is None:
            return False
        return value < threshold if self.maximize else value > threshold
