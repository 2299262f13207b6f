"""How a run ends, given its value at one point of its curve.

Both are replaced by the normal scores of their ranks, and the one is regressed on the
other. Ranks need no unit, keep to floors and ceilings, and take a failure for what it
is: the worst that can happen. Higher is better throughout.
"""

from __future__ import annotations

import math

import numpy as np
from scipy.special import ndtri, stdtrit

from botorch_risk.core.tuned import HOPELESS

FEWEST = 3  # Runs that have ended: a line and its scatter need so many.
_SIGNIFICANT = 0.99
_QUANTILES = (np.arange(15) + 0.5) / 15


class _Ranks:
    """The normal scores of some values, and straight lines between them."""

    def __init__(self, values: np.ndarray) -> None:
        self.values, ties = np.unique(values, return_counts=True)
        self.scores = ndtri((ties.cumsum() - ties / 2) / len(values))
        self._edges = ndtri((ties.cumsum() - ties + 0.5) / len(values))

    def score(self, values: np.ndarray | float) -> np.ndarray:
        return np.interp(values, self.values, self.scores)

    def least(self, value: float) -> float:
        """The lowest score that a value stands for: on a ceiling, many share it."""
        return float(np.interp(value, self.values, self._edges))

    def value(self, scores: np.ndarray | float) -> np.ndarray:
        return np.interp(scores, self.scores, self.values)


class Ending:
    """A regression with Student's predictive distribution.

    Args:
        early: The value of every run that has passed this point.
        end: Its outcome; NaN if it was cut short. At least `FEWEST` must have one.
    """

    def __init__(self, early: np.ndarray, end: np.ndarray) -> None:
        ended = ~np.isnan(end)
        self._early, self._end = _Ranks(early), _Ranks(end[ended])
        self._lowest = early[ended].min()
        a, b = self._early.score(early[ended]), self._end.score(end[ended])
        self._n, self._centre, self._level = len(a), a.mean(), b.mean()
        a, b = a - self._centre, b - self._level
        self._squares = a @ a + 1  # The 1 is a prior on the slope, around zero.
        self._slope = a @ b / self._squares
        scatter = np.square(b - self._slope * a).sum()
        self._sd = math.sqrt(scatter / (self._n - 2))

    @property
    def trusted(self) -> bool:
        """Whether runs that are ahead here surely tend to end ahead."""
        sure = stdtrit(self._n - 2, _SIGNIFICANT) * self._sd
        return bool(self._slope * math.sqrt(self._squares) > sure)

    def threshold(self, bar: float) -> float | None:
        """The value below which the chance of reaching `bar` is `HOPELESS`."""
        if not self.trusted:
            return None
        scores = self._early.scores
        hope = self._quantiles(scores, np.array([1 - HOPELESS]))[:, 0]
        hope, goal = np.maximum.accumulate(hope), self._end.least(bar)
        if hope[0] >= goal:
            return None
        return float(self._early.value(np.interp(goal, hope, scores)))

    def predict(self, early: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of the outcomes of runs with these values.

        Ranks cannot say how far behind a run is that lags all which have ended. It is
        taken to keep that lag, though not to get worse than it is or any run has been.
        """
        scores = self._quantiles(self._early.score(early), _QUANTILES)
        lag = np.maximum(self._lowest - early, 0)[:, None]
        floor = np.minimum(early, self._end.values[0])[:, None]
        ends = np.maximum(self._end.value(scores) - lag, floor)
        return ends.mean(-1), ends.var(-1)

    def _quantiles(self, scores: np.ndarray, levels: np.ndarray) -> np.ndarray:
        a = scores[:, None] - self._centre
        spread = self._sd * np.sqrt(1 + 1 / self._n + a * a / self._squares)
        return self._level + self._slope * a + spread * stdtrit(self._n - 2, levels)
