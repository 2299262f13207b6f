"""Outcome constraints: weighing an acquisition by the chance that they hold."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from botorch.utils.safe_math import log_softplus
from torch import Tensor

from botorch_risk.models import HeteroscedasticGP


def log_feasibility(constraints: Sequence[HeteroscedasticGP], X: Tensor) -> Tensor:
    """The log chance, at `... x d` points, that every model's mean is at most 0."""
    total = torch.zeros_like(X[..., 0])
    for model in constraints:
        mean, sd = model.mean_marginal(X)
        total = total + torch.special.log_ndtr(-mean / sd)
    return total


def weigh_by_feasibility(
    value: Tensor, log_chance: Tensor, floor: Tensor, scale: Tensor
) -> Tensor:
    """The log of `(value - floor) * chance`, smooth where `value` is below `floor`.

    `floor` is what an infeasible point is worth, and `scale` the size of the values.
    """
    return log_softplus((value - floor) / scale, tau=0.1) + log_chance
