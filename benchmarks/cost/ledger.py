"""A trace whose runs may end early, and cost what they have trained."""

from __future__ import annotations

from typing import Any

import numpy as np

from benchmarks.trace import Trace
from botorch_risk import Curve


class Training:
    """One run, which can be continued from where it stands at no extra cost.

    A run that diverges for good ends there, whichever method trains it.
    """

    def __init__(self, ledger: Ledger, x: np.ndarray) -> None:
        self._ledger, self._x, self._reached = ledger, x, 0
        self._values, costs = ledger.task.curve(x, ledger.repeat, ledger.begin(x))
        self._costs = np.append(0, costs)
        sound = np.flatnonzero(~np.isnan(self._values))
        self._length = min(len(costs), sound[-1] + 2 if len(sound) else 1)

    @property
    def ended(self) -> bool:
        return self._reached == self._length

    def until(self, step: int) -> float:
        """Train up to a checkpoint, counted from 1, and give the value there."""
        if (step := min(step, self._length)) > self._reached:
            self._ledger.pay(self._x, self._costs[step] - self._costs[self._reached])
            self._reached = step
            if self.ended:
                self._ledger.end(self._x, self._values[step - 1])
        return self._values[step - 1]

    def curve(self) -> Curve:
        task, steps = self._ledger.task, self._reached
        seconds = self._costs[steps] * task.full_cost if task.timed else None
        return Curve(range(1, steps + 1), self._values[:steps], seconds)


class Ledger(Trace):
    """Its task has `curve`, `checkpoints`, `timed` and `full_cost`, like a `Table`."""

    def attempt(self, x: np.ndarray) -> float:
        return Training(self, x).until(self.task.checkpoints)

    def tally(self) -> dict[str, Any]:
        """How many runs there were, and how many of them were not trained to the end.

        The run that the budget cut off is not counted.
        """
        runs = sum(map(len, self._begun.values())) - 1
        return {"runs": runs, "stopped": runs - len(self.trained)}
