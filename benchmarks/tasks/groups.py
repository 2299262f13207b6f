"""Several tasks that share their configurations, as one task for a `Trace`."""

from __future__ import annotations

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from benchmarks.live.task import LiveTask
from benchmarks.live.variants import Variants
from benchmarks.tables import Table, best_and_median
from benchmarks.trace import Trace
from botorch_risk import Estimate, RiskAverseOptimizer, RiskMeasure

# Tasks have separate luck, though a repeat gives every method the same.
_REPEATS_APART = 10**6


class TableGroup:
    """Tables of one algorithm, row by row, at the coordinates of the first.

    Attributes:
        scales: Each task's centre and unit, by which its returns are standardised.
    """

    failure_value = None

    def __init__(self, name: str, tables: Sequence[Table]) -> None:
        self.name, self._tables = name, {table.name: table for table in tables}
        self.X, self.space, self._row = tables[0].X, tables[0].space, tables[0].row
        self.scales = {table.name: (table.centre, table.unit) for table in tables}
        self._returns = np.concatenate([table.returns for table in tables], axis=1)

    def run(self, x: np.ndarray, repeat: int, replicate: int, task: str) -> float:
        table, number = self._tables[task], list(self._tables).index(task)
        repeat += number * _REPEATS_APART
        return table.run(table.X[self._row(x)], repeat, replicate)

    def outcomes(self, x: np.ndarray) -> np.ndarray:
        return self._returns[self._row(x)]

    def best_and_median(self, risk: RiskMeasure) -> tuple[float, float]:
        return best_and_median(self._returns, risk)


class LiveGroup(LiveTask):
    """A live learner on variants of its task."""

    learner: Variants

    @property
    def scales(self) -> dict[str, tuple[float, float]]:
        return self.learner.scales

    def run(self, x: np.ndarray, repeat: int, replicate: int, task: str) -> float:
        centre, unit = self.scales[task]
        outcome = self.learner.members[task].curve(x, repeat, replicate)[-1]
        return (outcome - centre) / unit


class GroupTrace(Trace):
    """Its task is a group, whose outcomes are standardised and come task by task."""

    def raw(self, task: str, outcomes: Any) -> Any:
        """Outcomes in their task's own unit."""
        centre, unit = self.task.scales[task]
        return centre + unit * outcomes

    def stated_by(self, optimizer: RiskAverseOptimizer, best: Estimate) -> Any:
        """A study's figures are on the scales that it has estimated so far."""
        scales = optimizer.evidence.scales
        own = zip(self.task.scales, scales.zero, scales.unit, strict=True)
        return SimpleNamespace(**vars(best), scales=[*own])

    def answer(self, runs: int) -> dict[str, Any]:
        """With the stated figures moved from the study's scales to the true ones.

        The interval moves by the gap between the true scores on the two, and so holds
        the one exactly if it held the other. The spread keeps its ratio to the truth.
        """
        answer, (x, stated) = super().answer(runs), self._recommended[runs - 1]
        if stated:
            parts = np.split(self.task.outcomes(x), len(stated.scales))
            own = np.concatenate(
                [
                    (self.raw(task, part) - zero) / unit
                    for (task, zero, unit), part in zip(
                        stated.scales, parts, strict=True
                    )
                ]
            )
            gap = answer["score"] - self.risk.score(own)
            for key in ("low", "high", "stated_score"):
                answer[key] += gap
            answer["stated_std"] *= answer["std"] / own.std()
        return answer
