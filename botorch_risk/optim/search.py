"""Find the best point of a space: screen many points, then refine the best few."""

from __future__ import annotations

import math
from collections.abc import Callable

import torch
from torch import Tensor

from botorch_risk.optim.ascent import Objective, ascend
from botorch_risk.space import Space
from botorch_risk.tensors import find_rows

_CHUNK = 2048  # Points screened at once, which bounds memory.
_MIXED_ROUNDS = 3
_REDRAWS = 4
_SHIFTS = (0, -1, 1, -2, 2, -5, 5)


def maximize_acquisition(
    acquisition: Callable[[Tensor], Tensor],
    space: Space,
    seed: int,
    *,
    near: Tensor | None = None,
    include: Tensor | None = None,
    exclude: Tensor | None = None,
    samples: int = 512,
    starts: int = 12,
    steps: int = 36,
) -> tuple[Tensor, Tensor]:
    """Maximise an acquisition function over a space, all starts in one batch.

    Args:
        acquisition: Maps `b x 1 x d` points to `b` values, differentiably.
        space: Where to search. All of its candidates are scored, if it has any.
        seed: Decides the samples; global random state is not touched.
        near: `m x d` promising points, around which more samples are drawn.
        include: `m x d` points of the space that compete as they are, and win ties.
        exclude: `m x d` points that may not be returned.
        samples: How many points to screen.
        starts: How many of them to refine.
        steps: Gradient steps for each start.

    Returns:
        The best point and its value, which is `-inf` if all points are excluded.
    """

    def objective(X: Tensor) -> Tensor:
        value = torch.cat([acquisition(part[:, None]) for part in X.split(_CHUNK)])
        allowed = space.polytope.contains(X) & ~value.isnan()
        if exclude is not None:
            allowed &= find_rows(space.unit(X), space.unit(exclude)) < 0
        return torch.where(allowed, value, -math.inf)

    with torch.no_grad():
        if space.candidates is not None and len(space.candidates):
            X = space.candidates
            value = objective(X)
        else:
            pool = space.sample(samples, seed)
            X, value = _best(objective, pool, starts if near is None else starts // 2)
            if near is not None:
                local, worth = _best(objective, _around(near, pool, space), starts // 2)
                X, value = torch.cat([X, local]), torch.cat([value, worth])
            X, value = _refine(objective, space, X, value, pool, steps)
            if include is not None and len(include):
                X, value = (
                    torch.cat([include, X]),
                    torch.cat([objective(include), value]),
                )
    best = _ranking(value)[0]
    return X[best], value[best]


def _ranking(value: Tensor) -> Tensor:
    return value.argsort(descending=True, stable=True)


def _best(objective: Objective, X: Tensor, n: int) -> tuple[Tensor, Tensor]:
    value = objective(X)
    top = _ranking(value)[: max(n, 1)]
    return X[top], value[top]


def _around(near: Tensor, pool: Tensor, space: Space) -> Tensor:
    """Pull half of the pool towards the promising points, by varied amounts."""
    X = pool[: len(pool) // 2 + 1]
    row = torch.arange(len(X), device=X.device)
    reach = torch.logspace(-1.5, -0.3, len(X), dtype=X.dtype, device=X.device)
    centre = near[row % len(near)]
    X = centre.lerp(X, reach[:, None])
    X[:, space.categorical] = centre[:, space.categorical]
    return space.repair(X)


def _refine(
    objective: Objective,
    space: Space,
    X: Tensor,
    value: Tensor,
    pool: Tensor,
    steps: int,
) -> tuple[Tensor, Tensor]:
    """Alternate gradient ascent with moves in the discrete dimensions."""
    if not space.discrete.any():
        return ascend(objective, space, X, steps)
    smooth = (~space.discrete & (space.limits[1] > space.limits[0])).any()
    for turn in range(_MIXED_ROUNDS if smooth else 2 * _MIXED_ROUNDS):
        X, value = _hop(objective, space, X, pool.roll(turn * _REDRAWS, 0)[:_REDRAWS])
        if smooth:
            X, value = ascend(objective, space, X, steps // 2)
    return X, value


def _hop(
    objective: Objective, space: Space, X: Tensor, donors: Tensor
) -> tuple[Tensor, Tensor]:
    """Try other levels in each discrete dimension, singly and then all the best ones.

    The levels are near the current ones, or those of the donors.
    """
    n, d = X.shape
    shifted = torch.stack([space.shifted(X, levels) for levels in _SHIFTS], dim=1)
    levels = torch.cat([shifted, donors.expand(n, -1, -1)], dim=1)
    one_dim = torch.diag(space.discrete)[space.discrete]
    # n points x discrete dimensions x levels x d
    single = torch.where(one_dim[:, None], levels[:, None], X[:, None, None])
    repaired = space.repair(single.reshape(-1, d))
    value = objective(repaired).view(single.shape[:-1])
    combined = X.clone()
    combined[:, space.discrete] = levels[..., space.discrete].gather(
        1, value.argmax(-1)[:, None]
    )[:, 0]
    combined = space.repair(combined)
    options = torch.cat([repaired.view(n, -1, d), combined[:, None]], dim=1)
    best, choice = torch.cat([value.flatten(1), objective(combined)[:, None]], 1).max(1)
    return options[torch.arange(n, device=X.device), choice], best
