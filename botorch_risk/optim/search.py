"""Find the best point of a space: screen many points, then refine the best few."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor

from botorch_risk.core.space import Space
from botorch_risk.optim.ascent import STEPS, ascend
from botorch_risk.optim.evaluation import Objective

# Samples and starts. A GPU takes as long for a dozen starts as for a thousand.
_CPU_EFFORT, _GPU_EFFORT = (512, 12), (16_384, 1024)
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
    samples: int | None = None,
    starts: int | None = None,
    steps: int = STEPS,
) -> tuple[Tensor, Tensor]:
    """Maximise an acquisition function over a space, all starts in one batch.

    Args:
        acquisition: Maps `b x 1 x d` points to `b` values, differentiably.
        space: Where to search. All of its candidates are scored, if it has any.
        seed: Decides the samples; global random state is not touched.
        near: `m x d` promising points, around which more samples are drawn.
        include: `m x d` points of the space that compete as they are, and win ties.
        exclude: `m x d` points that may not be returned.
        samples: How many points to screen; by default 512, or 16,384 on a GPU.
        starts: How many of them to refine; by default 12, or 1,024 on a GPU.
        steps: Gradient steps for each start.

    Returns:
        The best point and its value, which is `-inf` if all points are excluded.
    """
    usual = _CPU_EFFORT if space.device.type == "cpu" else _GPU_EFFORT
    samples, starts = samples or usual[0], starts or usual[1]
    objective = Objective.of_acquisition(acquisition, space, exclude)
    if space.candidates is not None and len(space.candidates):
        X, value = space.candidates, objective(space.candidates)
    else:
        pool = space.sample(samples, seed)
        groups = [pool] if near is None else [pool, _around(near, pool, space)]
        include = pool[:0] if include is None else include
        sizes = [len(group) for group in (include, *groups)]
        kept, *values = objective(torch.cat([include, *groups])).split(sizes)
        X = torch.cat(
            [
                group[_ranking(value)[: max(starts // len(groups), 1)]]
                for group, value in zip(groups, values, strict=True)
            ]
        )
        X, value = _refine(objective, space, X, pool, steps)
        X, value = torch.cat([include, X]), torch.cat([kept, value])
    best = _ranking(value)[:1]
    return X[best][0], value[best][0]


def _ranking(value: Tensor) -> Tensor:
    return value.argsort(descending=True, stable=True)


def _around(near: Tensor, pool: Tensor, space: Space) -> Tensor:
    """Pull half of the pool towards the promising points, by varied amounts."""
    X = pool[: len(pool) // 2 + 1]
    row = torch.arange(len(X), device=X.device)
    reach = torch.logspace(-1.5, -0.3, len(X), dtype=X.dtype, device=X.device)
    centre = near[row % len(near)]
    X = centre.lerp(X, reach[:, None])
    return space.repair(torch.where(space.labelled, centre, X))


def _refine(
    objective: Objective,
    space: Space,
    X: Tensor,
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
            X, value = ascend(objective, space, X, (steps + 1) // 2)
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
