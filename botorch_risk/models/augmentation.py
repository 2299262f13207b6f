"""Which earlier points of the curves BOIL's GP is given, beside their ends."""

from __future__ import annotations

import math
from bisect import bisect_left

import torch
from torch import Tensor

from botorch_risk.models.core import Factor, Prior

# The share of the prior variance that the authors' code adds before it takes the
# condition number. The learned noise would hide any amount of redundancy.
_JITTER = 5e-4


def least_certain(factor: Factor, U: Tensor, open_: Tensor, picks: int) -> Tensor:
    """For each curve, its points in order of uncertainty given those picked before.

    Args:
        factor: The GP given the ends of all curves.
        U: The `curves x points x d` inputs.
        open_: Which of them may be picked.
        picks: The most to pick from a curve.

    Returns:
        `picks x curves` positions, and -1 where a curve has no more.
    """
    _, covariance = factor.joint(U)
    curve, noise, order = torch.arange(len(U), device=U.device), factor.noise.max(), []
    for _ in range(picks):
        variance = covariance.diagonal(dim1=-2, dim2=-1)
        top, point = torch.where(open_, variance, -math.inf).max(-1)
        order.append(torch.where(top > -math.inf, point, -1))
        open_ = open_.scatter(1, point[:, None], False)
        column = covariance[curve, point] / (top.clamp_min(0) + noise).sqrt()[:, None]
        covariance = covariance - column[:, :, None] * column[:, None, :]
    return torch.stack(order)


def well_conditioned(prior: Prior, U: Tensor, kept: int, log_condition: float) -> int:
    """How many leading rows of `U` stay within a condition number; at least `kept`."""
    K = prior.kernel(U)

    def too_many(n: int) -> bool:
        # The largest row sum bounds the top eigenvalue, and the Cholesky factor exists
        # if the bottom one exceeds the shift. That is far quicker than the spectrum.
        part = K[:n, :n].clone()
        part.diagonal().mul_(1 + _JITTER)
        part.diagonal().sub_(part.sum(-1).max() * math.exp(-log_condition))
        return bool(torch.linalg.cholesky_ex(part).info)

    if not too_many(len(U)):
        return len(U)
    return kept + bisect_left(range(kept + 1, len(U)), True, key=too_many)
