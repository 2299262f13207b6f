"""One repeat of one method on one task: it trains, recommends, and is recorded."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Container
from contextlib import suppress
from typing import Any, Protocol

import numpy as np

from botorch_risk import Estimate, RiskMeasure, Space

# The numbers of runs at which what a method states is compared with the truth.
BUDGETS = (25, 50, 100, 200)


class Task(Protocol):
    """A table, a synthetic problem or a live learner."""

    name: str
    space: Space
    failure_value: float | None

    def run(self, x: np.ndarray, repeat: int, replicate: int) -> float:
        """The outcome of a run; NaN if it failed."""

    def outcomes(self, x: np.ndarray) -> np.ndarray:
        """The truth, as equally likely outcomes."""


class Spent(BaseException):
    """The runs are used up. No `Exception`, which peers would take for a crash."""


class Trace:
    """What a method may use of a task, and the record of what it did.

    Until a method recommends something, its first configuration stands in.

    Args:
        judged: The numbers of runs after which the recommendation matters; all if None.
    """

    def __init__(
        self,
        task: Task,
        risk: RiskMeasure,
        repeat: int,
        runs: int,
        judged: Container[int] | None = None,
    ) -> None:
        self.task, self.risk, self.repeat, self.runs = task, risk, repeat, runs
        self.trained: list[np.ndarray] = []
        self.outcomes: list[float] = []
        self._judged = judged
        self._recommended: list[np.ndarray] = []
        self._stated: dict[int, Estimate] = {}
        self._counts: Counter[bytes] = Counter()

    @property
    def left(self) -> int:
        return self.runs - len(self.trained)

    @property
    def due(self) -> bool:
        """Whether a recommendation made now would be judged."""
        return self._judged is None or len(self.trained) in self._judged

    def follow(self, method: Callable[[Trace], None]) -> Trace:
        """Let a method spend the runs."""
        with suppress(Spent):
            method(self)
        return self

    def attempt(self, x: np.ndarray) -> float:
        """The outcome of one more run; NaN if it failed."""
        if not self.left:
            raise Spent
        self.trained.append(x)
        self._recommended.append(self._recommended[-1] if self._recommended else x)
        self._counts[x.tobytes()] += 1
        outcome = self.task.run(x, self.repeat, self._counts[x.tobytes()])
        self.outcomes.append(
            self.task.failure_value if math.isnan(outcome) else outcome
        )
        return outcome

    def train(self, x: np.ndarray) -> float:
        """The outcome of one more run; the task's `failure_value` if it failed."""
        self.attempt(x)
        return self.outcomes[-1]

    def sample_score(self, x: np.ndarray, seeds: int) -> float:
        """The risk measure of that many new runs."""
        return self.risk.score([self.train(x) for _ in range(seeds)])

    def recommend(self, x: np.ndarray, stated: Estimate | None = None) -> None:
        """Name the best configuration as of the latest run."""
        self._recommended[-1] = x
        if stated is not None:
            self._stated[len(self.trained)] = stated

    def fork(self, done: int, runs: int) -> Trace:
        """A trace of `runs` runs that begins with the first `done` of these."""
        fork = Trace(self.task, self.risk, self.repeat, runs, self._judged)
        fork.trained, fork.outcomes = self.trained[:done], self.outcomes[:done]
        fork._recommended = self._recommended[:done]
        fork._counts.update(x.tobytes() for x in fork.trained)
        return fork

    def answer(self, runs: int) -> dict[str, Any]:
        """The recommendation after some runs: the truth, and what was stated of it."""
        x = self._recommended[runs - 1]
        truth = self.task.outcomes(x)
        answer = {
            "runs": runs,
            "x": x.tolist(),
            "replicates": sum(np.array_equal(x, run) for run in self.trained[:runs]),
            "score": self.risk.score(truth),
            "mean": truth.mean(),
            "std": truth.std() if np.ptp(truth) else 0.0,
        }
        if stated := self._stated.get(runs):
            answer["stated_score"], answer["stated_std"] = stated.score, stated.std
            answer["low"], answer["high"] = stated.interval
        return answer

    def record(self) -> dict[str, Any]:
        """The true scores after each run, and the answers at `BUDGETS` and the end."""
        distinct = {x.tobytes(): x for x in self.trained + self._recommended}
        true = {k: self.risk.score(self.task.outcomes(x)) for k, x in distinct.items()}
        budgets = [*(n for n in BUDGETS if n < self.runs), self.runs]
        return {
            "trained": [true[x.tobytes()] for x in self.trained],
            "recommended": [true[x.tobytes()] for x in self._recommended],
            "answers": [self.answer(runs) for runs in budgets],
        }
