"""Find a good point near given ones by sampling alone, in two batches."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor

from botorch_risk.core.devices import sent
from botorch_risk.core.space import Space
from botorch_risk.core.tensors import distinct_rows
from botorch_risk.core.tuned import NEIGHBOURHOOD
from botorch_risk.optim.evaluation import Objective
from botorch_risk.optim.search import maximize_acquisition

# Sobol points. Three times as many lie near the given ones, and as many near the best.
_CPU_SAMPLES, _GPU_SAMPLES = 128, 4096
_REFINED = 4


def maximize_locally(
    acquisition: Callable[[Tensor], Tensor],
    space: Space,
    seed: int,
    *,
    near: Tensor,
    include: Tensor,
    exclude: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """`maximize_acquisition` without gradients, for a search that goes on every run.

    Climbing an optimistic acquisition ends in the corners of the space, where the model
    knows least and learners seldom work. Samples stay closer to what has been seen, and
    take under half the time.
    """
    if space.candidates is not None and len(space.candidates):
        return maximize_acquisition(acquisition, space, seed, exclude=exclude)
    objective = Objective.of_acquisition(acquisition, space, exclude)
    n = _CPU_SAMPLES if space.device.type == "cpu" else _GPU_SAMPLES
    pool, generator = space.sample(n, seed), torch.Generator().manual_seed(seed)
    X = torch.cat([include, _moved(near, 3 * n, pool, space, generator), pool])
    value = _each_once(objective, X, space)
    best = X[value.argsort(descending=True, stable=True)[:_REFINED]]
    closer = _moved(best, n, pool, space, generator)
    X = torch.cat([X, closer])
    value = torch.cat([value, _each_once(objective, closer, space)])
    first = value.argmax(0, keepdim=True)
    return X[first][0], value[first][0]


def _each_once(objective: Objective, X: Tensor, space: Space) -> Tensor:
    """In a finite space most samples repeat a leader, which is costly to score."""
    if not space.on_host.discrete.all():
        return objective(X)
    distinct, position = distinct_rows(X)
    return objective(distinct)[position]


def _moved(
    centres: Tensor, n: int, donors: Tensor, space: Space, generator: torch.Generator
) -> Tensor:
    """`n` points, each a centre with some of its inputs changed.

    Most normal steps are about as long as a `NEIGHBOURHOOD`, and a few are a hundredth
    of that. A discrete input may instead take a donor's value, as a label must.
    """
    shape = 3, n, space.dim + 1
    draws = torch.rand(shape, generator=generator, dtype=torch.float64, device="cpu")
    draws, row = sent(draws, space.device), torch.arange(n, device=space.device)
    (size, share, _), (step, chosen, redrawn) = draws[..., :1], draws[..., 1:]
    centre, donor = centres[row % len(centres)], donors[row % len(donors)]
    reach = NEIGHBOURHOOD * 0.01 ** size.pow(3) * (chosen < share + 1 / space.dim)
    X = centre + reach * torch.special.ndtri(step.clamp_min(1e-9)) * space.width
    X = torch.where(space.labelled, centre, X)
    return space.repair(torch.where(space.discrete & (redrawn < reach), donor, X))
