"""The task on which a configuration trains next."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from botorch_risk.core.runs import Run
from botorch_risk.policies.evidence import Evidence

_PRIOR_RUNS = 5  # Each task counts as having had so many runs like the average one.
# After so many equal runs, a task is worth this share of the least of the others.
_FEWEST, _FLAT_WORTH = 3, 0.2


def next_task(evidence: Evidence, runs: Sequence[Run]) -> Any:
    """For a configuration with these runs; None in a study that has no tasks.

    Its full runs are kept even over the tasks, so that its figures favour none. Among
    the tasks that are due, the worthiest goes first. New configurations are shared out
    in proportion to worth, since each task's scale needs some.
    """
    names = evidence.problem.tasks.names
    if len(names) < 2:
        return names[0] if names else None
    worth = evidence.once("worth of tasks", lambda: _worth(evidence))
    if not runs:
        begun = Counter(run.task for run in evidence.log.first)
        return min(names, key=lambda task: (begun[task] + 0.5) / worth[task])
    had = Counter(run.task for run in runs if run.final or run.status == "pending")
    return min(names, key=lambda task: (had[task], -worth[task]))


def _worth(evidence: Evidence) -> dict[Any, float]:
    """What a run on each task tells of the level over all, for each unit of cost.

    It tells the more, the closer it lies to what all other runs say of that level.
    Seconds count only where the study heeds costs; otherwise the seed decides all.
    """
    problem, log = evidence.problem, evidence.log
    names, tasks = problem.tasks.names, log.numbers("task", problem.task_of).astype(int)
    worth = np.ones(len(names))
    if evidence.informative:
        counted = evidence.counted.numpy()
        errors = evidence.model.surprises().square().cpu().numpy()
        worth /= _means(errors, tasks[counted], len(names)) ** 2
    seconds = log.numbers("seconds")
    whole = np.isnan(log.numbers("reached")) & ~np.isnan(log.numbers("value"))
    if problem.cost_aware and (timed := whole & (seconds > 0)).any():
        worth /= np.exp(_means(np.log(seconds[timed]), tasks[timed], len(names), 0.1))
    flat = _flat(log.numbers("value"), tasks, len(names))
    if flat.any() and not flat.all():
        worth[flat] = _FLAT_WORTH * worth[~flat].min()
    return dict(zip(names, worth.tolist(), strict=True))


def _flat(values: np.ndarray, tasks: np.ndarray, count: int) -> np.ndarray:
    """The tasks on which several runs have all come out the same, or all failed.

    They never surprise the model, and yet tell no configuration from another.
    """
    own = (values[tasks == task] for task in range(count))
    return np.array([len(v) >= _FEWEST and len(np.unique(v)) == 1 for v in own])


def _means(
    values: np.ndarray, tasks: np.ndarray, count: int, prior: float = _PRIOR_RUNS
) -> np.ndarray:
    totals = np.bincount(tasks, values, count) + prior * values.mean()
    return totals / (np.bincount(tasks, minlength=count) + prior) + 1e-12
