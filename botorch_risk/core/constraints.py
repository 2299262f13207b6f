"""Linear constraints on the parameters: checking points and moving them inside."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from botorch_risk.core.errors import InputError, check_number
from botorch_risk.core.tensors import as_double

# BoTorch's form: (indices, coefficients, rhs) is sum(x[indices] * coefficients) >= rhs.
LinearConstraint = tuple[Any, Any, float]

_TOLERANCE = 1e-9  # Ax accepts violations up to 1e-8.


class Polytope:
    """The points that satisfy `A x >= b`; an equality is two such rows."""

    def __init__(
        self,
        bounds: Tensor,
        inequalities: Sequence[LinearConstraint],
        equalities: Sequence[LinearConstraint],
    ) -> None:
        d = bounds.shape[-1]
        rows = bounds.new_zeros(len(inequalities) + len(equalities), d + 1)
        for row, (indices, coefficients, rhs) in zip(
            rows, [*inequalities, *equalities], strict=True
        ):
            dims = as_double("A constraint's indices", indices, row.device)
            weights = as_double("A constraint's coefficients", coefficients, row.device)
            if dims.shape != weights.shape or not set(dims.tolist()) <= set(range(d)):
                raise InputError(
                    f"A constraint needs one coefficient for each index in [0, {d}), "
                    f"got indices {dims.tolist()} and coefficients {weights.tolist()}."
                )
            row.index_add_(0, dims.long(), weights)
            row[d] = check_number("A constraint's right-hand side", rhs)
        rows = torch.cat([rows, -rows[len(inequalities) :]])
        self.A, self.b = rows[:, :d], rows[:, d]
        self._size = self.A.abs() @ bounds.abs().amax(0)
        self._tolerance = (1e-15 * self._size).maximum(
            (1e-9 * self._size).clamp_max(_TOLERANCE)
        )

    def __len__(self) -> int:
        return len(self.b)

    def contains(self, X: Tensor, slack: float = 0.0) -> Tensor:
        """Which of `... x d` points are inside, up to a relative `slack`."""
        return (X @ self.A.T - self.b >= -self._tolerance - slack * self._size).all(-1)

    def project(self, X: Tensor, bounds: Tensor, movable: Tensor) -> Tensor:
        """Move `n x d` points towards the inside, along `movable` dimensions only.

        Each pass projects, in unit-cube geometry, on all the rows that a point has
        violated so far, and leaves coordinates that hit a bound there. Where that
        cannot mend a point, it stays outside.
        """
        if not len(self):
            return X
        reach = ((bounds[1] - bounds[0]) * movable).expand_as(X)
        binding = torch.zeros(len(X), len(self), dtype=torch.bool, device=X.device)
        size = (self.A * reach[:1, None]).norm(dim=-1).clamp_min(1e-300)
        for _ in range(sum(self.A.shape)):
            gap, before = self.b - X @ self.A.T, X
            if not (gap > self._tolerance).any():
                break
            binding = binding | (gap > self._tolerance)
            rows = (binding / size)[..., None] * self.A * reach[:, None]
            step = torch.linalg.pinv(rows, rtol=1e-10) @ (gap / size)[..., None]
            moved = X + step[..., 0] * reach
            X = moved.clamp(bounds[0], bounds[1])
            reach = reach * (moved == X)
            if torch.equal(X, before):
                break
        return X
