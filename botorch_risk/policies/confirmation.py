"""Figures from a configuration's own runs alone, which nothing has selected."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import torch
from scipy.special import stdtrit
from torch import Tensor

from botorch_risk.core.collapses import tamed
from botorch_risk.core.recommendation import Estimate, OnTask
from botorch_risk.core.risk import RiskMeasure
from botorch_risk.core.runs import Run
from botorch_risk.policies.evidence import Evidence
from botorch_risk.policies.figures import cost_of_unseen, cost_of_wider_spread


def summarise(
    evidence: Evidence, runs: Sequence[Run], risk: RiskMeasure | None = None
) -> Estimate:
    """Plain statistics of some runs, with a jackknife t interval of the score.

    A few runs seldom show the lower tail, so the interval's bad end also allows for
    a wider spread, or for unseen collapses as deep as the search suggests. A failed run
    counts as what it would in the search; if no run at all has succeeded, the figures
    are NaN.
    """
    problem, risk = evidence.problem, risk or evidence.problem.risk
    mean = spread = score = math.nan
    low, high = -math.inf, math.inf
    if not (utilities := evidence.utilities_of(runs)).isnan().any():
        mean, score = float(utilities.mean()), risk.score(utilities)
        if len(runs) > 1:
            down, up = _margins(utilities, risk, _depth(evidence, runs[0], utilities))
            spread, low, high = float(utilities.std()), score - down, score + up
    low, high = sorted(problem.sign * end for end in (low, high))
    return Estimate(
        mean=problem.sign * mean,
        std=spread,
        score=problem.sign * score,
        interval=(low, high),
        values=tuple(evidence.outcomes_of(runs)),
        seeds=tuple(run.seed for run in runs),
        maximize=problem.maximize,
        limit=evidence.limit,
        tasks=by_task(evidence, runs),
    )


def by_task(evidence: Evidence, runs: Sequence[Run]) -> dict[Any, OnTask]:
    """The plain figures of some runs on each task that they have been on."""
    if not evidence.problem.tasks.several:
        return {}
    problem, figures = evidence.problem, {}
    utilities = evidence.utilities_of(runs).tolist()
    for task in problem.tasks.names:
        if own := [i for i, run in enumerate(runs) if run.task == task]:
            standing = problem.sign * fmean(utilities[i] for i in own)
            figures[task] = OnTask(tuple(runs[i].value for i in own), standing)
    return figures


def _depth(evidence: Evidence, run: Run, utilities: Tensor) -> Tensor:
    """How far a run might fall: as one of these has, or as the search suggests."""
    seen = utilities.max() - utilities.min()
    if not evidence.informative:
        return seen
    if len(run.x):
        return seen.maximum(evidence.possible_fall(run.x[None].to(seen))[0])
    # Outside the space, no run of the search is nearer than another.
    below = utilities.mean() - tamed(evidence.counted_utilities)
    return seen.maximum(below.relu().square().mean().sqrt())


def _margins(
    utilities: Tensor, risk: RiskMeasure, depth: Tensor
) -> tuple[float, float]:
    """How far the true score may lie below and above that of two or more runs."""
    n = len(utilities)
    rests = (torch.cat([utilities[:i], utilities[i + 1 :]]) for i in range(n))
    scores = utilities.new_tensor([risk.score(rest) for rest in rests])
    error = float(scores.std(correction=0)) * math.sqrt(n - 1)
    up = float(stdtrit(n - 1, 0.95)) * error
    runs = utilities.new_tensor([n])
    unseen = cost_of_unseen(risk, utilities.std()[None], depth[None], runs)
    return math.hypot(up, max(float(unseen), cost_of_wider_spread(utilities, risk))), up
