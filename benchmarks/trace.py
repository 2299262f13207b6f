"""One repeat of one method on one task: it trains, recommends, and is recorded."""

from __future__ import annotations

import copy
import math
from bisect import bisect
from collections.abc import Callable, Container
from contextlib import suppress
from typing import Any, Protocol

import numpy as np

from botorch_risk import Estimate, RiskAverseOptimizer, RiskMeasure, Space

# The numbers of runs at which what a method states is compared with the truth.
BUDGETS = (25, 50, 100, 200)
# More than the error of adding up shares of a run.
_ROUNDING = 1e-9


class Task(Protocol):
    """A table, a synthetic problem or a live learner."""

    name: str
    space: Space
    failure_value: float | None

    def run(self, x: np.ndarray, repeat: int, replicate: int) -> float:
        """The outcome of a run; NaN if it failed."""

    def outcomes(self, x: np.ndarray) -> np.ndarray:
        """The truth, as equally likely outcomes."""

    def best_and_median(self, risk: RiskMeasure) -> tuple[float, float]:
        """The scores at which regret is 0 and 1."""


class Spent(BaseException):
    """The runs are used up. No `Exception`, which peers would take for a crash."""


class Trace:
    """What a method may use of a task, and the record of what it did.

    Until a method recommends something, its first configuration stands in.

    Args:
        runs: The budget, in full runs.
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
        self.spent = 0.0
        # Of the runs that have reached their end.
        self.trained: list[np.ndarray] = []
        self.outcomes: list[float] = []
        self._ended_at: list[float] = []
        self._judged = judged
        # One for each full run's worth of the budget, with what was stated of it.
        self._recommended: list[tuple[np.ndarray, Estimate | None]] = []
        # What had been spent when each run of a configuration began.
        self._begun: dict[tuple[Any, ...], list[float]] = {}

    @property
    def left(self) -> int:
        return math.floor(self.runs - self.spent + _ROUNDING)

    @property
    def due(self) -> bool:
        """Whether a recommendation made now would be judged."""
        return self._judged is None or len(self._recommended) in self._judged

    def follow(self, method: Callable[[Trace], None]) -> Trace:
        """Let a method spend the runs."""
        with suppress(Spent):
            method(self)
        return self

    def begin(self, x: np.ndarray, *on: str) -> int:
        """Note that a run begins, and say which replicate it is, from 1."""
        begun = self._begun.setdefault((x.tobytes(), *on), [])
        begun.append(self.spent)
        return len(begun)

    def pay(self, x: np.ndarray, cost: float) -> None:
        """Spend on training `x`. Its result comes too late for budgets passed here."""
        self.spent += cost
        while len(self._recommended) < self.spent - _ROUNDING:
            if len(self._recommended) == self.runs:
                raise Spent
            self._recommended += self._recommended[-1:] or [(x, None)]

    def end(self, x: np.ndarray, outcome: float) -> None:
        """Note the outcome of a run, which outdates what was stated."""
        self.trained.append(x)
        self.outcomes.append(self.counted(outcome))
        self._ended_at.append(self.spent)
        self.recommend(self._recommended[-1][0])

    def counted(self, outcome: float) -> float:
        """An outcome, or the task's `failure_value` in place of NaN."""
        return self.task.failure_value if math.isnan(outcome) else outcome

    def attempt(self, x: np.ndarray, *on: str) -> float:
        """The outcome of one more run, `on` a member of a group; NaN if it failed."""
        replicate = self.begin(x, *on)
        self.pay(x, 1)
        self.end(x, outcome := self.task.run(x, self.repeat, replicate, *on))
        return outcome

    def train(self, x: np.ndarray, *on: str) -> float:
        """The outcome of one more run; the task's `failure_value` if it failed."""
        return self.counted(self.attempt(x, *on))

    def sample_score(self, x: np.ndarray, seeds: int) -> float:
        """The risk measure of that many new runs."""
        return self.risk.score([self.train(x) for _ in range(seeds)])

    def recommend(self, x: np.ndarray, stated: Estimate | None = None) -> None:
        """Name the best configuration as of the latest run."""
        self._recommended[-1] = x, stated

    def stated_by(self, optimizer: RiskAverseOptimizer, best: Estimate) -> Any:
        """What `recommend` is to keep of an optimizer's figures."""
        return best

    def fork(self, done: int, runs: int) -> Trace:
        """A trace of `runs` runs that begins with the first `done` of these."""
        fork, ended = copy.copy(self), bisect(self._ended_at, done + _ROUNDING)
        fork.runs, fork.spent = runs, done
        fork.trained, fork.outcomes = self.trained[:ended], self.outcomes[:ended]
        fork._ended_at = self._ended_at[:ended]
        fork._recommended = self._recommended[:done]
        fork._begun = {
            key: [spent for spent in begun if spent < done]
            for key, begun in self._begun.items()
        }
        return fork

    def answer(self, runs: int) -> dict[str, Any]:
        """The recommendation after some runs: the truth, and what was stated of it."""
        x, stated = self._recommended[:runs][-1]
        truth = self.task.outcomes(x)
        trained = self.trained[: bisect(self._ended_at, runs + _ROUNDING)]
        answer = {
            "runs": runs,
            "x": x.tolist(),
            "replicates": sum(np.array_equal(x, run) for run in trained),
            "score": self.risk.score(truth),
            "mean": truth.mean(),
            "std": truth.std() if np.ptp(truth) else 0.0,
        }
        if stated:
            answer["stated_score"], answer["stated_std"] = stated.score, stated.std
            answer["low"], answer["high"] = stated.interval
        return answer

    def record(self) -> dict[str, Any]:
        """The true scores after each run, and the answers at `BUDGETS` and the end."""
        recommended = [x for x, _ in self._recommended]
        distinct = {x.tobytes(): x for x in self.trained + recommended}
        true = {k: self.risk.score(self.task.outcomes(x)) for k, x in distinct.items()}
        budgets = [*(n for n in BUDGETS if n < self.runs), self.runs]
        return {
            "trained": [true[x.tobytes()] for x in self.trained],
            "recommended": [true[x.tobytes()] for x in recommended],
            "answers": [self.answer(runs) for runs in budgets],
        }
