"""One scale for the outcomes of several tasks, so that they count alike."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from botorch_risk.core.collapses import tamed
from botorch_risk.core.log import RunLog
from botorch_risk.policies.problem import Problem

# The weight of runs that are not the first of their configuration. They alone may show
# what a hard task can give, but are of configurations that were chosen for being good.
_LATER = 0.25


@dataclass(frozen=True)
class Scales:
    """On the common scale, an outcome of task `t` is `(value - zero[t]) / unit[t]`."""

    zero: np.ndarray
    unit: np.ndarray

    @classmethod
    def of(cls, problem: Problem, log: RunLog, values: np.ndarray) -> Scales:
        """The user's bounds, or else the mean and sd of each task's outcomes.

        `values` has one for each run that is evidence, or NaN. First and later runs
        have the same weight on every task, however many of each it has had.
        """
        if problem.tasks.bounds:
            low, high = np.array(problem.tasks.bounds).T
            return cls(low, high - low)
        tasks, rows = log.numbers("task", problem.task_of), log.evidence_rows()
        first = np.zeros(len(rows), dtype=bool)
        first[np.unique(rows, return_index=True)[1]] = True
        moments = []
        for task in range(len(problem.tasks.names)):
            runs = (tasks == task) & ~np.isnan(values)
            moments.append(
                _moments(problem.sign, values[runs], rows[runs], first[runs])
            )
        return cls(*np.array(moments).T)

    def common(self, values: Any, tasks: Any) -> Any:
        """Outcomes of the tasks with those positions, on the common scale."""
        return (values - self.zero[tasks]) / self.unit[tasks]


def _moments(
    sign: int, values: np.ndarray, rows: np.ndarray, first: np.ndarray
) -> tuple[float, float]:
    if not len(values):
        return 0.0, 1.0
    values = sign * tamed(torch.from_numpy(sign * values)).numpy()
    weight = 1 / np.bincount(rows)[rows]
    for stratum, share in ((first, 1 - _LATER), (~first, _LATER)):
        # A stratum of one or two runs has not yet earned its whole share.
        weight[stratum] *= share / (weight[stratum].sum() + 2 * share)
    if values.min() == values.max():
        return values[0], abs(values[0]) or 1.0
    mean = np.average(values, weights=weight)
    return mean, np.sqrt(np.average(np.square(values - mean), weights=weight))
