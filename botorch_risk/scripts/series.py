"""The values that a script has reported for one metric."""

from __future__ import annotations

import math
from bisect import bisect_right, insort
from statistics import fmean

from botorch_risk.core.curves import usable


class Series:
    """Values by step. Those of one step are averaged.

    Attributes:
        steps: The distinct steps, in order.
        fell: Whether a step was ever lower than one before it.
        repeated: Whether a step has had several values.
    """

    def __init__(self) -> None:
        self.steps: list[float] = []
        self.fell = self.repeated = False
        self._values: dict[float, list[float]] = {}

    def add(self, step: float, value: float) -> None:
        self.fell |= bool(self.steps) and step < self.steps[-1]
        self.repeated |= step in self._values
        if step not in self._values:
            insort(self.steps, step)
        self._values.setdefault(step, []).append(usable(value))

    def points(self, window: int, after: float = -1) -> list[tuple[float, float]]:
        """Each step after `after`, with the mean of the last `window` steps' values.

        A value that is not finite stays so, and is left out of its neighbours' means.
        """
        first = bisect_right(self.steps, after)
        steps = self.steps[max(first - window + 1, 0) :]
        means = [fmean(self._values[step]) for step in steps]
        return [
            (step, mean_of_last(means[max(i - window + 1, 0) : i + 1]))
            for i, step in enumerate(steps)
            if step > after
        ]


def mean_of_last(values: list[float]) -> float:
    """The mean of the valid values, or NaN if the last is not among them."""
    if math.isnan(values[-1]):
        return math.nan
    return fmean([value for value in values if not math.isnan(value)])


class Metric:
    """A metric's values, under each of the counters that were reported with them."""

    def __init__(self) -> None:
        self._counted: dict[str, Series] = {}
        self._guessed: set[str] = set()
        self._values: list[float] = []
        self._uncounted = 0  # How many have come since the last that had a step.

    def add(
        self, value: float, counters: dict[str, float], guessed: bool = False
    ) -> None:
        """A `guessed` counter is none if it ever falls, as an episode's length does."""
        steps = {name: s for name, s in counters.items() if 0 <= s < math.inf}
        for name, step in steps.items():
            self._counted.setdefault(name, Series()).add(step, value)
        self._guessed.update(steps if guessed else ())
        self._values.append(usable(value))
        self._uncounted = 0 if steps else self._uncounted + 1

    def points(self, window: int) -> list[tuple[float, float]]:
        """The curve, under the finest counter that never starts anew."""
        counted = [
            series
            for name, series in self._counted.items()
            if not (series.fell and name in self._guessed)
        ]
        series = max(counted, key=lambda s: (not s.fell, len(s.steps)), default=None)
        return series.points(window) if series else []

    def settled(self, window: int, after: float) -> list[tuple[float, float]]:
        """The points after a step that are safe to judge a run by while it trains.

        Which of several counters the curve will take shows only at the end. And the
        last step may get more values, unless earlier ones have had one each.
        """
        match list(self._counted.values()):
            case [series] if not series.fell:
                points = series.points(window, after)
                return (
                    points[:-1] if series.repeated or len(series.steps) < 2 else points
                )
        return []

    def final(self, window: int) -> float:
        """The last value: that at the end of the curve, or one reported after it."""
        if not self._uncounted and (points := self.points(window)):
            return points[-1][1]
        return mean_of_last(self._values[-min(window, self._uncounted or window) :])
