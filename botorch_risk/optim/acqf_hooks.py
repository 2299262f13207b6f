"""Our batched search, in the shapes that BoTorch's `optimize_acqf` calls."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from botorch.acquisition import OneShotAcquisitionFunction
from torch import Tensor

from botorch_risk.core.constraints import LinearConstraint
from botorch_risk.core.errors import InputError, UnsupportedError
from botorch_risk.core.space import Space
from botorch_risk.optim.ascent import STEPS, ascend
from botorch_risk.optim.evaluation import Objective

Constraints = Sequence[LinearConstraint] | None


def best_samples(
    acq_function: Callable[[Tensor], Tensor],
    bounds: Tensor,
    q: int,
    num_restarts: int,
    raw_samples: int,
    fixed_features: Mapping[int, float] | None = None,
    options: Mapping[str, Any] | None = None,
    inequality_constraints: Constraints = None,
    equality_constraints: Constraints = None,
) -> Tensor:
    """An `ic_generator`: the best `num_restarts x q x d` of some Sobol batches.

    `options["seed"]` decides the samples; by default torch's generator does. For a
    one-shot acquisition, a batch includes the solutions of its fantasies.
    """
    if isinstance(acq_function, OneShotAcquisitionFunction):
        q = acq_function.get_augmented_q_batch_size(q)
    space = _joint_space(
        bounds, q, fixed_features, inequality_constraints, equality_constraints
    )
    seed = (options or {}).get("seed")
    if seed is None:
        seed = int(torch.randint(2**31, (), device="cpu"))
    X = space.sample(max(raw_samples, num_restarts), seed)
    order = _objective(acq_function, space, q, bounds)(X).argsort(descending=True)
    return X[order[:num_restarts]].view(-1, q, bounds.shape[-1]).to(bounds)


def gen_candidates_batched(
    initial_conditions: Tensor,
    acquisition_function: Callable[[Tensor], Tensor],
    lower_bounds: Tensor | None = None,
    upper_bounds: Tensor | None = None,
    inequality_constraints: Constraints = None,
    equality_constraints: Constraints = None,
    nonlinear_inequality_constraints: Any = None,
    options: Mapping[str, Any] | None = None,
    fixed_features: Mapping[int, float] | None = None,
    timeout_sec: float | None = None,
) -> tuple[Tensor, Tensor]:
    """A `gen_candidates` that climbs from all starts together, on their device.

    It takes `options["maxiter"]` steps, 36 by default, and so needs no timeout.

    Example:
        >>> optimize_acqf(
        ...     acquisition, bounds, q=1, num_restarts=1024, raw_samples=16384,
        ...     ic_generator=best_samples, gen_candidates=gen_candidates_batched,
        ... )
    """
    if nonlinear_inequality_constraints:
        raise UnsupportedError("The batched search takes linear constraints only.")
    if lower_bounds is None or upper_bounds is None:
        raise InputError("The batched search needs finite bounds.")
    n, q, _ = initial_conditions.shape
    space = _joint_space(
        torch.stack([lower_bounds, upper_bounds]),
        q,
        fixed_features,
        inequality_constraints,
        equality_constraints,
    )
    X, value = ascend(
        _objective(acquisition_function, space, q, initial_conditions),
        space,
        space.repair(initial_conditions.reshape(n, -1).double()),
        (options or {}).get("maxiter", STEPS),
    )
    return X.view(n, q, -1).to(initial_conditions), value.to(initial_conditions)


def _objective(
    acquisition: Callable[[Tensor], Tensor], space: Space, q: int, like: Tensor
) -> Objective:
    return Objective(
        lambda X: acquisition(X.view(len(X), q, -1).to(like)).double(), space
    )


def _joint_space(
    bounds: Tensor,
    q: int,
    fixed: Mapping[int, float] | None,
    inequalities: Constraints,
    equalities: Constraints,
) -> Space:
    """The `q` points of a batch as one point, `q * d` wide."""
    d = bounds.shape[-1]

    def joint(constraints: Constraints) -> list[LinearConstraint]:
        # In BoTorch, indices with two columns name a point and a dimension.
        return [
            (dims, coefficients, rhs)
            for indices, coefficients, rhs in constraints or ()
            for dims in (
                [indices[:, 0] * d + indices[:, 1]]
                if indices.ndim == 2
                else [indices + point * d for point in range(q)]
            )
        ]

    space = Space(
        bounds.repeat(1, q),
        inequality_constraints=joint(inequalities),
        equality_constraints=joint(equalities),
    )
    held = (fixed or {}).items()
    return space.fix({dim % d + d * i: float(x) for dim, x in held for i in range(q)})
