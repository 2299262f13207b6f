"""The methods for a group of tasks, and for a task that has related studies."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import product

import numpy as np
import torch

from benchmarks import peers
from benchmarks.methods import ours
from benchmarks.tables import Table
from benchmarks.tasks.groups import GroupTrace
from benchmarks.trace import Trace
from botorch_risk import RiskAverseOptimizer
from botorch_risk.core.runs import Run
from botorch_risk.policies import Policy


def _on_its_task(trace: GroupTrace, run: Run) -> float:
    return trace.raw(run.task, trace.attempt(run.x.numpy(), run.task))


def _on_every_task(trace: GroupTrace, run: Run) -> float:
    return np.mean([trace.attempt(run.x.numpy(), task) for task in trace.task.scales])


def tasks(trace: GroupTrace, policy: Policy | None = None) -> None:
    """The optimizer chooses each run's task, and is not told the scales."""
    ours(trace, policy, train=_on_its_task, tasks=list(trace.task.scales))


def average(trace: GroupTrace) -> None:
    """The default on the mean of one standardised run on each task."""
    # Naming the risk measure keeps its figures, which are of that mean, unjudged.
    ours(trace, risk=trace.risk, train=_on_every_task)


def smac(trace: GroupTrace) -> None:
    peers.smac(trace, list(trace.task.scales))


def wilcoxon(trace: GroupTrace, seeds: int, threshold: float) -> None:
    """Optuna's multivariate TPE, whose instances are some runs on each task.

    As Optuna advises, they are shuffled, and a pruned trial is told its score so far.
    Only a trial that has had them all is recommended.
    """
    from optuna.pruners import WilcoxonPruner

    instances = [task for task, _ in product(trace.task.scales, range(seeds))]
    pruner, best = WilcoxonPruner(p_threshold=threshold), -math.inf
    rng = np.random.default_rng(trace.repeat)
    for trial, x in peers.optuna_trials(trace, "TPESampler", pruner, multivariate=True):
        values = []
        for instance in rng.permutation(len(instances)).tolist():
            values.append(trace.train(x, instances[instance]))
            trial.report(values[-1], instance)
            if trial.should_prune():
                break
        score = trace.risk.score(values)
        if len(values) < len(instances):
            # The pruner compares with the best trial, so that must be a whole one.
            score = min(score, np.nextafter(best, -math.inf))
        elif score > best:
            best = score
            trace.recommend(x)
        trial.study.tell(trial, score)


def related(
    trace: Trace,
    studies: Sequence[tuple[Table, dict]],
    spoil: Callable[[np.ndarray, np.random.Generator], np.ndarray] | None = None,
    policy: Policy | None = None,
) -> None:
    """Start from the records of cold studies, in their own units and perhaps spoilt."""
    others = []
    for table, record in studies:
        outcomes = table.centre + table.unit * np.array(record["outcomes"])
        if spoil:
            outcomes = spoil(outcomes, np.random.default_rng(trace.repeat))
        others.append(RiskAverseOptimizer(table.space, trace.risk))
        for row, outcome in zip(record["rows"], outcomes.tolist(), strict=True):
            others[-1].tell(torch.tensor(table.X[row]), outcome)
    ours(trace, policy, related=others)
