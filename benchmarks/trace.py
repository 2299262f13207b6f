"""One repeat of one method on one task: it trains, recommends, and is recorded."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np

from benchmarks.problems import Problem
from benchmarks.tables import Table
from botorch_risk import RiskMeasure

Task = Table | Problem


class Spent(BaseException):
    """The runs are used up. No `Exception`, which peers would take for a crash."""


class Trace:
    """What a method may use of a task, and the record of what it did.

    Until a method recommends something, its first configuration stands in.
    """

    def __init__(self, task: Task, risk: RiskMeasure, repeat: int, runs: int) -> None:
        self.task, self.risk, self.repeat, self.runs = task, risk, repeat, runs
        self.trained: list[np.ndarray] = []
        self._recommended: list[np.ndarray] = []
        self._intervals: dict[int, tuple[float, float]] = {}
        self._counts: Counter[bytes] = Counter()

    def train(self, x: np.ndarray) -> float:
        """The outcome of one more run."""
        if len(self.trained) == self.runs:
            raise Spent
        self.trained.append(x)
        self._recommended.append(self._recommended[-1] if self._recommended else x)
        self._counts[x.tobytes()] += 1
        return self.task.run(x, self.repeat, self._counts[x.tobytes()])

    def sample_score(self, x: np.ndarray, seeds: int) -> float:
        """The risk measure of that many new runs."""
        return self.risk.score([self.train(x) for _ in range(seeds)])

    def recommend(
        self, x: np.ndarray, interval: tuple[float, float] | None = None
    ) -> None:
        """Name the best configuration as of the latest run."""
        self._recommended[-1] = x
        if interval is not None:
            self._intervals[len(self.trained)] = interval

    def record(self) -> dict[str, Any]:
        """After each run: the true scores, and the interval claimed for the best."""
        distinct = {x.tobytes(): x for x in self.trained + self._recommended}
        true = {key: self.task.score(x, self.risk) for key, x in distinct.items()}
        return {
            "trained": [true[x.tobytes()] for x in self.trained],
            "recommended": [true[x.tobytes()] for x in self._recommended],
            "intervals": [self._intervals.get(n + 1) for n in range(self.runs)],
            "x": self._recommended[-1].tolist(),
        }
