"""Linear constraints on the parameters: checking points and moving them inside."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from botorch_risk.errors import InputError, check_number
from botorch_risk.tensors import as_double

# BoTorch's form: (indices, coefficients, rhs) is sum(x[indices] * coefficients) >= rhs.
LinearConstraint = tuple[Any, Any, float]

_TOLERANCE = 1e-9  # Ax accepts violations up to 1e-8.
_SWEEPS = 60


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
            dims = as_double("A constraint's indices", indices, row.device).long()
            weights = as_double("A constraint's coefficients", coefficients, row.device)
            if dims.shape != weights.shape or ((dims < 0) | (dims >= d)).any():
                raise InputError(
                    f"A constraint needs one coefficient for each index in [0, {d}), "
                    f"got indices {dims.tolist()} and coefficients {weights.tolist()}."
                )
            row.index_add_(0, dims, weights)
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

        Each sweep projects on the violated rows in turn, in unit-cube geometry. Where
        the movable dimensions cannot mend a point, it stays outside.
        """
        metric = (bounds[1] - bounds[0]).square() * movable
        for _ in range(_SWEEPS if len(self) else 0):
            before = X
            for a, b, tolerance in zip(self.A, self.b, self._tolerance, strict=True):
                room = torch.where(a > 0, bounds[1] > X, bounds[0] < X)
                direction = a * metric * room
                gap, rate = b - X @ a, direction @ a
                step = torch.where((gap > tolerance) & (rate > 0), gap / rate, 0.0)
                X = (X + step[:, None] * direction).clamp(bounds[0], bounds[1])
            if torch.equal(X, before):
                break
        return X
