"""Gradient ascent from many starts at once, within a space."""

from __future__ import annotations

import math
from collections.abc import Callable

import torch
from torch import Tensor

from botorch_risk.space import Space
from botorch_risk.tensors import safe_sqrt

Objective = Callable[[Tensor], Tensor]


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
    size, last_move = torch.full_like(X, 0.04), torch.zeros_like(X)
    best, best_value = X, torch.full_like(X[:, 0], -math.inf)
    for _ in range(steps):
        with torch.enable_grad():
            leaf = X.detach().requires_grad_()
            value = objective(leaf)
            (gradient,) = torch.autograd.grad(value.sum(), leaf)
        better = value > best_value
        best = torch.where(better[:, None], X, best)
        best_value = torch.where(better, value.detach(), best_value)
        gradient = gradient.nan_to_num() * reach
        direction = gradient / safe_sqrt(gradient.square() @ group)
        moved = space.repair(X + size * direction * reach)
        move = (moved - X) / space.width
        agreement = (move * last_move) @ group
        size = torch.where(agreement < 0, size * 0.5, (size * 1.2).clamp_max(0.3))
        X, last_move = moved, move
    return best, best_value
