"""What a study's curves say of runs that were cut short, and of those yet to come."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch

from botorch_risk.core.collapses import tamed
from botorch_risk.core.curves import usable
from botorch_risk.core.log import RunLog
from botorch_risk.core.runs import ROUNDING, Run
from botorch_risk.core.stopping import CHECKPOINTS, StopRule, at_checkpoints
from botorch_risk.core.tuned import CONTENDING
from botorch_risk.models.ending import FEWEST, Ending
from botorch_risk.policies.problem import Problem

_CLOSE = 1.05  # Runs that were cut short within this ratio of steps share one model.


class Endings:
    """An `Ending` for each task and each point of the curve, made when it is needed.

    Arrays have an entry for each run that is evidence, turned so that higher is better.
    """

    def __init__(self, problem: Problem, log: RunLog) -> None:
        self._problem, self._log = problem, log
        self._final = self._column("final") > 0
        self._rows = log.evidence_rows()
        self._tasks = self._column("task", problem.task_of)

    def expected(self) -> tuple[np.ndarray, np.ndarray]:
        """The outcome expected of each run that was cut short, and its variance.

        They are NaN for a run that too few others can be compared with, and for one
        that full runs of its configuration have superseded.
        """
        mean, variance = np.full((2, len(self._final)), math.nan)
        cut = self._column("cut at", _cut_at)
        for power in np.unique(cut[~np.isnan(cut)]):
            early = self._early(("at", power), partial(_value_at, _CLOSE**power))
            wanted = (cut == power) & ~np.isnan(early) & ~self._superseded(early)
            for task, ending in self._endings(early):
                runs = wanted & (self._tasks == task)
                mean[runs], variance[runs] = ending.predict(early[runs])
        return self._problem.sign * mean, variance

    def rule(self, task: Any, leader: Sequence[Run]) -> StopRule | None:
        """When to stop a new configuration, given the leader's runs; None for never."""
        if not (length := self.full_length):
            return None
        sign, index = self._problem.sign, self._problem.task_index(task)
        limits = [self._limit(at, index, leader)[0] for at in range(len(CHECKPOINTS))]
        if all(limit is None for limit in limits):
            return None
        thresholds = tuple(None if t is None else sign * t for t in limits)
        return StopRule(length, thresholds, self._problem.maximize)

    def hopeless_share(self, steps: int, task: Any, leader: Sequence[Run]) -> float:
        """The share of new configurations that a run of so many steps rules out."""
        at = bisect_right(CHECKPOINTS, steps / self.full_length + ROUNDING) - 1
        if at < 0:
            return 0.0
        limit, early = self._limit(at, self._problem.task_index(task), leader)
        new = ~np.isnan(early) & (self._column("replicate") == 0)
        return 0.0 if limit is None or not new.any() else (early[new] < limit).mean()

    @cached_property
    def full_length(self) -> float:
        """`max_steps`, or else the steps of the longest curve that has ended."""
        if self._problem.max_steps is not None:
            return self._problem.max_steps
        ends = self._column("end", lambda run: run.curve and run.curve.steps[-1])
        return float(np.nan_to_num(ends[self._final]).max(initial=0))

    def _limit(
        self, at: int, task: int, leader: Sequence[Run]
    ) -> tuple[float | None, np.ndarray]:
        """The threshold at a checkpoint, and the values of the task's runs there."""
        length = self.full_length
        early = self._early(
            ("checkpoint", at, length),
            lambda run: at_checkpoints(_points(run), length)[at],
        )
        early = np.where(self._tasks == task, early, math.nan)
        for _, ending in self._endings(early):
            return ending.threshold(self._bar(task, leader)), early
        return None, early

    def _bar(self, task: int, leader: Sequence[Run]) -> float:
        """What a run must end above to contend: the leader's mean, or a high rank.

        A bar that hardly any run reaches would make all hopeless, whatever they show.
        """
        problem = self._problem
        ends = self._ends[(self._tasks == task) & ~np.isnan(self._ends)]
        own = [r.value for r in leader if problem.task_of(r) == task and not r.error]
        mean = problem.sign * np.mean(own) if own else math.inf
        return float(min(mean, np.quantile(ends, 1 - CONTENDING)))

    def _endings(self, early: np.ndarray) -> Iterator[tuple[int, Ending]]:
        """That of each task on which enough runs have passed a point and ended."""
        for task in np.unique(self._tasks[~np.isnan(early)]):
            runs = ~np.isnan(early) & (self._tasks == task)
            if np.isfinite(self._ends[runs]).sum() >= FEWEST:
                yield task, Ending(early[runs], self._ends[runs])

    @cached_property
    def _ends(self) -> np.ndarray:
        """The outcome of each full run, with failures at the bottom; else NaN."""
        values, ends = self._column("value"), np.full(len(self._final), math.nan)
        for task in np.unique(self._tasks[self._final & ~np.isnan(values)]):
            runs = self._final & (self._tasks == task)
            utilities = self._problem.utilities(torch.from_numpy(values[runs]))
            ends[runs] = tamed(utilities).numpy()
        return ends

    def _superseded(self, early: np.ndarray) -> np.ndarray:
        """Runs that add nothing to full ones of their configuration.

        A run that was meant to be short says no more than a full one. A stopped one
        does, as it was stopped for being bad, unless a full one took the same course.
        """
        stopped = self._column("stopped", lambda run: run.status == "stopped") > 0
        course = self._rows + 1j * np.where(stopped, early, 0)
        full = self._rows[self._final]
        twins = np.isin(course, full + 1j * early[self._final])
        return np.where(stopped, twins, np.isin(self._rows, full))

    def _early(self, name: Hashable, of: Callable[[Run], float]) -> np.ndarray:
        return self._problem.sign * self._column(name, of)

    def _column(
        self, name: Hashable, of: Callable[[Run], Any] | None = None
    ) -> np.ndarray:
        return self._log.numbers(name, of)


def _points(run: Run) -> list[tuple[float, float]]:
    """The valid points of a run's curve. A short run that gave a number has one."""
    if run.curve is None:
        return [(run.reached, run.value)] if run.reached and not run.error else []
    pairs = zip(run.curve.steps, map(usable, run.curve.values), strict=True)
    return [(step, value) for step, value in pairs if not math.isnan(value)]


def _cut_at(run: Run) -> float | None:
    """The power of `_CLOSE` at or just beyond the step where a run was cut short."""
    if run.final or not (points := _points(run)):
        return None
    return math.ceil(math.log(max(points[-1][0], 1e-9), _CLOSE) + 1e-9)


def _value_at(step: float, run: Run) -> float:
    """The last value up to a step, if the run got about that far."""
    points = _points(run)
    last = bisect_right(points, (step, math.inf)) - 1
    return (
        points[last][1] if last >= 0 and points[-1][0] * _CLOSE**2 > step else math.nan
    )
