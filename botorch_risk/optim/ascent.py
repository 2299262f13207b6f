"""Gradient ascent from many starts at once, within a space."""

from __future__ import annotations

import torch
from torch import Tensor

from botorch_risk.core.space import Space
from botorch_risk.core.tensors import safe_sqrt
from botorch_risk.optim.evaluation import Objective

STEPS = 36
_FIRST_STEP = 0.08


def ascend(
    objective: Objective, space: Space, X: Tensor, steps: int
) -> tuple[Tensor, Tensor]:
    """Climb from `n x d` points along the continuous dimensions.

    This is Rprop (Riedmiller and Braun, 1993): a step grows while its direction
    holds and shrinks when it turns. It uses only the gradient's sign, so the path
    does not depend on the objective's units. Dimensions tied by constraints share one
    step along their joint gradient, which lets a point slide along a face.

    Returns:
        The best point that each start met, and its value.
    """
    tied = (space.polytope.A != 0).any(0)
    group = (torch.diag(~tied) | (tied[:, None] & tied)).to(X)
    reach = (space.limits[1] - space.limits[0]) * ~space.discrete
    size, last_move = torch.full_like(X, _FIRST_STEP), torch.zeros_like(X)
    points, values = [], []
    for _ in range(steps):
        value, gradient = objective.with_gradient(X)
        points.append(X)
        values.append(value)
        gradient = gradient.nan_to_num() * reach
        direction = gradient / safe_sqrt(gradient.square() @ group)
        moved = space.repair(X.addcmul(size * direction, reach))
        move = (moved - X) / space.width
        agreement = (move * last_move) @ group
        size = torch.where(agreement < 0, size * 0.5, (size * 1.2).clamp_max(0.3))
        X, last_move = moved, move
    value, step = torch.stack([*values, objective(X)]).max(0)
    return torch.stack([*points, X])[step, torch.arange(len(X), device=X.device)], value
