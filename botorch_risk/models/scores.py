"""The posterior of a score, from a configuration's own runs and the model's.

The outcomes of a configuration follow a Dirichlet process (Ferguson, 1973): its own
runs, and a few pseudo-runs from the model's normal prediction. So a collapse that was
seen counts at its true depth, under any risk measure.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from botorch_risk.core.groups import Groups
from botorch_risk.core.risk import RiskMeasure
from botorch_risk.core.tensors import constant, safe_sqrt
from botorch_risk.models.replicates import Replicates
from botorch_risk.models.shrunk import RunPrediction

# A standard normal as 12 even steps, which reach far enough into the tail for CVaR.
_STEPS = np.linspace(-2.75, 2.75, 12)
_DENSITY = np.exp(-(_STEPS**2) / 2)
_RUN_WEIGHTS = tuple(_DENSITY / _DENSITY.sum())
_RUN_NODES = tuple(_STEPS / math.sqrt(_STEPS**2 @ _RUN_WEIGHTS))
# Gauss-Hermite nodes over the uncertain level, the middle one first.
_LEVEL_NODES, _LEVEL_WEIGHTS = (0, -math.sqrt(3), math.sqrt(3)), (2 / 3, 1 / 6, 1 / 6)


@dataclass(frozen=True)
class ScoreBelief:
    """The posterior of the score at some points. Higher is better.

    Attributes:
        mean: The expected outcome.
        variance: The expected variance between runs.
        score: The score's mean.
        sd: Its standard deviation.
        learnable: The share of the level's uncertainty that one more run removes.
        crowding: The expected runs at the point and around it.
        screenable: The share of the level's uncertainty that a short run removes.
    """

    mean: Tensor
    variance: Tensor
    score: Tensor
    sd: Tensor
    learnable: Tensor
    crowding: Tensor
    screenable: Tensor


def score_belief(
    at: RunPrediction,
    data: Replicates,
    risk: RiskMeasure,
    sign: int,
    offset: Tensor,
    scale: Tensor,
) -> ScoreBelief:
    """The belief at `m` points.

    Args:
        at: The model's prediction there, in standardised units.
        data: The runs.
        risk: The risk measure.
        sign: -1 to score the negated outcomes.
        offset: What standardising took from the outcomes.
        scale: What it then divided them by.
    """
    m, nodes, device = len(at.row), len(_LEVEL_NODES), at.row.device
    own = data.runs_at[at.row]
    total, level = own + at.pseudo_runs, sign * at.level
    level_nodes, run_nodes = (
        constant(_LEVEL_NODES, device),
        constant(_RUN_NODES, device),
    )
    levels = torch.addr(level, level_nodes, at.level_variance.sqrt())
    pseudo = levels[..., None] + at.variance.sqrt().outer(run_nodes)
    # Results often have a floor, and a normal would imagine runs far below it.
    values = pseudo.clamp_min(data.floors[sign][0]).flatten()
    share = (at.pseudo_runs / total).outer(constant(_RUN_WEIGHTS, device))
    groups = Groups.of_rows(share.repeat(nodes, 1))
    if len(point := torch.repeat_interleave(own)):
        first = (data.runs_at.cumsum(0) - data.runs_at)[at.row] - (own.cumsum(0) - own)
        seen = (
            sign * data.in_order[first[point] + torch.arange(len(point), device=device)]
        )
        values = torch.cat([values, seen.repeat(nodes)])
        groups = Groups(
            torch.cat([groups.index, *(point + node * m for node in range(nodes))]),
            torch.cat([groups.weight, (1 / total)[point].repeat(nodes)]),
            groups.size,
        )
    mean = groups.mean(values)
    # A distribution drawn from the process is narrower than the process's average.
    narrowing = (scale * (total / (total + 1)).sqrt()).repeat(nodes)
    deviation = (values - groups.spread(mean)) * groups.spread(narrowing)
    penalty, influence = risk.shortfall(deviation, groups)
    scores = (scale * mean - penalty).view(nodes, m)
    weights = constant(_LEVEL_WEIGHTS, device)
    score = weights @ scores
    sampling = groups.mean((deviation - influence).square())[:m] / (total + at.pending)
    return ScoreBelief(
        torch.addcmul(sign * offset, scale, level),
        scale.square() * at.variance,
        sign * offset + score,
        safe_sqrt(weights @ (scores - score).square() + sampling) + 1e-12 * scale,
        at.level_variance / (at.level_variance + at.variance),
        at.crowding,
        at.revealed / at.level_variance,
    )


def cost_of_collapses(
    risk: RiskMeasure, sd: Tensor, depth: Tensor, chance: Tensor
) -> Tensor:
    """How far the score of normal runs falls if, with each of `m` chances, one
    collapses to `depth` below their mean instead."""
    chance = torch.cat([chance.new_zeros(1), chance])[:, None]
    values = torch.cat([sd * sd.new_tensor(_RUN_NODES), -depth[None]])
    weight = torch.cat([(1 - chance) * sd.new_tensor(_RUN_WEIGHTS), chance], dim=-1)
    mean = -chance * depth
    penalty, _ = risk.shortfall((values - mean).flatten(), Groups.of_rows(weight))
    scores = mean[:, 0] - penalty
    return (scores[0] - scores[1:]).clamp_min(0)
