"""Fresh runs of the winner, which took no part in choosing it."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from scipy.special import stdtrit

from botorch_risk.core.recommendation import Estimate, Recommendation
from botorch_risk.core.runs import Run
from botorch_risk.models.scores import cost_of_collapses
from botorch_risk.optimizer import RiskAverseOptimizer


def summarise(
    optimizer: RiskAverseOptimizer, best: Recommendation, runs: Sequence[Run]
) -> Estimate:
    """Plain statistics of confirming runs, with a jackknife t interval of the score.

    A few runs seldom show the lower tail, so the interval's bad end also allows that
    one run in n + 1 falls as far as the search suggests. A failed run counts as what
    it would in the search.
    """
    values, n = [run.value for run in runs], len(runs)
    problem, evidence = optimizer.problem, optimizer.evidence
    searched = optimizer.log.column("value")[evidence.counted]
    utilities = problem.utilities(
        torch.cat([searched, searched.new_tensor(values)]), tame=False
    )[-n:]
    score, spread, up, down = (
        problem.risk.score(utilities),
        math.nan,
        math.inf,
        math.inf,
    )
    if n > 1:
        rests = (torch.cat([utilities[:i], utilities[i + 1 :]]) for i in range(n))
        scores = utilities.new_tensor([problem.risk.score(rest) for rest in rests])
        error = float(scores.std(correction=0)) * math.sqrt(n - 1)
        spread, up = float(utilities.std()), float(stdtrit(n - 1, 0.95)) * error
        position = evidence.visited.tolist().index(
            optimizer.log.find(best.x.to(utilities))
        )
        depth = evidence.possible_fall(position)
        chance = utilities.new_tensor([1 / (n + 1)])
        down = math.hypot(
            up, float(cost_of_collapses(problem.risk, utilities.std(), depth, chance))
        )
    low, high = sorted(problem.sign * end for end in (score - down, score + up))
    return Estimate(
        mean=problem.sign * float(utilities.mean()),
        std=spread,
        score=problem.sign * score,
        interval=(low, high),
        values=tuple(values),
        seeds=tuple(run.seed for run in runs),
        maximize=problem.maximize,
    )
