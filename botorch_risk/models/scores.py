"""The posterior of a score, from a configuration's own runs and the model's.

The outcomes of a configuration follow a Dirichlet process (Ferguson, 1973): its own
runs, and a few pseudo-runs from the model's prediction, which is normal on the warped
scale. So a collapse that was seen counts at its true depth, under any risk measure.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from botorch_risk.core.groups import Groups
from botorch_risk.core.risk import RiskMeasure
from botorch_risk.core.tensors import constant, safe_sqrt
from botorch_risk.models.quadrature import RUN_NODES, RUN_WEIGHTS
from botorch_risk.models.replicates import Replicates
from botorch_risk.models.shrunk import RunPrediction

# Gauss-Hermite nodes over the uncertain level: the middle one, the low and the high.
_REACH = math.sqrt(3)
_LEVEL_NODES, _LEVEL_WEIGHTS = (0, -_REACH, _REACH), (2 / 3, 1 / 6, 1 / 6)


@dataclass(frozen=True)
class ScoreBelief:
    """The posterior of the score at some points. Higher is better.

    Attributes:
        mean: The expected outcome.
        variance: The expected variance between runs.
        score: The score's mean.
        sd: Its standard deviation.
        freedom: The degrees of freedom on which the variance rests.
        warped: The score at the expected level, on the warped scale. There, unlike in
            the outcome's units, its posterior is close to normal.
        warped_sd: Its standard deviation there, going by the upper side.
        learnable: The share of the level's uncertainty that one more run removes.
        crowding: The expected runs at the point and around it.
    """

    mean: Tensor
    variance: Tensor
    score: Tensor
    sd: Tensor
    freedom: Tensor
    warped: Tensor
    warped_sd: Tensor
    learnable: Tensor
    crowding: Tensor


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
        at: The model's prediction there.
        data: The runs.
        risk: The risk measure.
        sign: -1 to score the negated outcomes.
        offset: What standardising took from the outcomes.
        scale: What it then divided them by.
    """
    m, nodes = len(at.row), len(_LEVEL_NODES)
    total = data.runs_at[at.row] + at.pseudo_runs
    values, groups = _mixtures(at, data, sign, total)
    mean = groups.mean(values)
    # A distribution drawn from the process is narrower than the process's average.
    narrowing = (total / (total + 1)).sqrt().repeat(nodes)
    centred = values - groups.spread(mean)
    deviation = centred * groups.spread(scale * narrowing)
    penalty, influence = risk.shortfall(deviation, groups)
    scores = (mean - penalty / scale).view(nodes, m)
    sampling = groups.mean((deviation - influence).square())[:m]
    sampling = sampling / ((total + at.pending) * scale.square())

    weights = constant(_LEVEL_WEIGHTS, total.device)
    score, (middle, _, high) = weights @ scores, scores
    hope = middle + safe_sqrt((high - middle).square() + _REACH**2 * sampling)
    warped, warped_hope = sign * data.warp(sign * torch.stack([middle, hope]))
    # An own run that is off the scale would give as much hope as it took away.
    one_run = at.level_variance + at.variance
    warped_sd = ((warped_hope - warped) / _REACH).minimum(one_run.sqrt())
    return ScoreBelief(
        sign * offset + scale * (weights @ mean.view(nodes, m)),
        scale.square() * groups.mean(centred.detach().square())[:m],
        sign * offset + scale * score,
        scale * (safe_sqrt(weights @ (scores - score).square() + sampling) + 1e-12),
        at.freedom,
        warped,
        warped_sd + 1e-9,
        at.level_variance / one_run,
        at.crowding,
    )


def _mixtures(
    at: RunPrediction, data: Replicates, sign: int, total: Tensor
) -> tuple[Tensor, Groups]:
    """The pseudo-runs and own runs of each point, at each node of its level in turn."""
    m, nodes, device = len(at.row), len(_LEVEL_NODES), at.row.device
    level_nodes, run_nodes = (constant(n, device) for n in (_LEVEL_NODES, RUN_NODES))
    levels = torch.addr(at.level, level_nodes, at.level_variance.sqrt(), alpha=sign)
    pseudo = data.warp.inverse(levels[..., None] + at.variance.sqrt().outer(run_nodes))
    # Results often have a floor, and a normal would imagine runs far below it.
    values = (sign * pseudo).clamp_min(data.floors[sign])
    # The model knows a configuration that is always off the scale only as a failure.
    values = (values + sign * data.beyond[at.row, None]).flatten()
    share = (at.pseudo_runs / total).outer(constant(RUN_WEIGHTS, device))
    groups = Groups.of_rows(share.repeat(nodes, 1))
    own = data.runs_at[at.row]
    if not len(point := torch.repeat_interleave(own, output_size=at.runs)):
        return values, groups
    first = (data.runs_at.cumsum(0) - data.runs_at)[at.row] - (own.cumsum(0) - own)
    seen = sign * data.in_order[first[point] + torch.arange(len(point), device=device)]
    return torch.cat([values, seen.repeat(nodes)]), Groups(
        torch.cat([groups.index, *(point + node * m for node in range(nodes))]),
        torch.cat([groups.weight, (1 / total)[point].repeat(nodes)]),
        groups.size,
    )


def cost_of_collapses(
    risk: RiskMeasure, sd: Tensor, depth: Tensor, chance: Tensor
) -> Tensor:
    """How far the scores of `m` normal distributions fall by collapses.

    With its `chance`, a run of each lands `depth` below the mean instead.
    """
    chance = torch.stack([torch.zeros_like(chance), chance])[..., None]
    values = torch.cat([sd.outer(sd.new_tensor(RUN_NODES)), -depth[:, None]], dim=-1)
    weight = torch.cat([(1 - chance) * sd.new_tensor(RUN_WEIGHTS), chance], dim=-1)
    mean = -chance * depth[:, None]
    groups = Groups.of_rows(weight.flatten(0, 1))
    penalty, _ = risk.shortfall((values - mean).flatten(), groups)
    without, with_collapses = mean[..., 0] - penalty.view(2, -1)
    return (without - with_collapses).relu()
