"""Figures from a configuration's own runs alone, which nothing has selected."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from scipy.special import stdtrit

from botorch_risk.core.recommendation import Estimate
from botorch_risk.core.risk import RiskMeasure
from botorch_risk.core.runs import Run
from botorch_risk.models.scores import cost_of_collapses
from botorch_risk.policies.evidence import Evidence


def summarise(
    evidence: Evidence, runs: Sequence[Run], risk: RiskMeasure | None = None
) -> Estimate:
    """Plain statistics of confirming runs, with a jackknife t interval of the score.

    A few runs seldom show the lower tail, so the interval's bad end also allows that
    one run in n + 1 falls as far as the search suggests. A failed run counts as what
    it would in the search.
    """
    values, n = [run.value for run in runs], len(runs)
    problem, risk = evidence.problem, risk or evidence.problem.risk
    searched = evidence.log.column("value")[evidence.counted]
    utilities = problem.utilities(
        torch.cat([searched, searched.new_tensor(values)]), tame=False
    )[-n:]
    score, spread, up, down = (
        risk.score(utilities),
        math.nan,
        math.inf,
        math.inf,
    )
    if n > 1:
        rests = (torch.cat([utilities[:i], utilities[i + 1 :]]) for i in range(n))
        scores = utilities.new_tensor([risk.score(rest) for rest in rests])
        error = float(scores.std(correction=0)) * math.sqrt(n - 1)
        spread, up = float(utilities.std()), float(stdtrit(n - 1, 0.95)) * error
        row = evidence.log.find(runs[0].x) if len(runs[0].x) else None
        depth = utilities.mean() - utilities.min()
        if row in (visited := evidence.visited.tolist()):
            depth = evidence.possible_fall(visited.index(row))
        chance = utilities.new_tensor([1 / (n + 1)])
        down = math.hypot(
            up, float(cost_of_collapses(risk, utilities.std(), depth, chance))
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
