"""The search space on tensors."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any, Self

import torch
from torch import Tensor
from torch.quasirandom import SobolEngine

from botorch_risk.core.constraints import LinearConstraint, Polytope
from botorch_risk.core.devices import Twinned, moved, sent
from botorch_risk.core.errors import InputError, check_number
from botorch_risk.core.tensors import (
    as_bounds,
    as_double,
    find_rows,
    same_point,
    widths,
)


class Space(Twinned):
    """Where to search: a box, narrowed by discrete dimensions and constraints.

    Args:
        bounds: `2 x d` lower and upper bounds.
        steps: Dimensions that move in steps from their lower bound; 1 for integers.
        choices: Ordered dimensions that take only the listed values.
        categorical: Dimensions whose whole numbers are labels with no order.
        conditions: `{child: (parent, values)}`: the child matters only where the
            parent has one of the values, and rests at its middle elsewhere. List
            parents before their children.
        inequality_constraints: As in BoTorch, `(indices, coefficients, rhs)` for
            `sum(x[indices] * coefficients) >= rhs`.
        equality_constraints: The same, with `==`.
        candidates: `n x d` rows; if given, the only points of the space.
        device: Where to compute; by default, where `bounds` is.

    Example:
        >>> Space([[0, 1, 0], [1, 8, 2]], steps={1: 1}, categorical=[2])
    """

    def __init__(
        self,
        bounds: Any,
        *,
        steps: Mapping[int, float] | None = None,
        choices: Mapping[int, Sequence[float]] | None = None,
        categorical: Sequence[int] = (),
        conditions: Mapping[int, tuple[int, Sequence[float]]] | None = None,
        inequality_constraints: Sequence[LinearConstraint] = (),
        equality_constraints: Sequence[LinearConstraint] = (),
        candidates: Any = None,
        device: torch.device | str | None = None,
    ) -> None:
        self.bounds = as_bounds(bounds, device)
        self.device, self.dim = self.bounds.device, self.bounds.shape[1]
        single = isinstance(bounds, Tensor) and bounds.dtype == torch.float32
        self.dtype = torch.float32 if single else torch.float64
        # `fix` narrows `limits`; `bounds` stays the frame in which models work.
        self.limits = self.bounds
        self.width = widths(self.bounds)
        self.categorical = [self._dimension(dim) for dim in categorical]
        self.labelled = torch.zeros_like(self.width, dtype=torch.bool)
        self.labelled[self.categorical] = True
        self._steps = torch.zeros_like(self.width)
        for dim, step in {**(steps or {}), **dict.fromkeys(categorical, 1)}.items():
            if check_number("A step", step) <= 0:
                raise InputError(f"The step of dimension {dim} must be positive.")
            self._steps[self._dimension(dim)] = step
        self._stepped = bool(self._steps.any())
        self._choices = {
            dim: self._values(dim, values) for dim, values in (choices or {}).items()
        }
        self._conditions = {
            self._dimension(child): (parent, self._values(parent, values))
            for child, (parent, values) in (conditions or {}).items()
        }
        children = list(self._conditions)
        for position, (parent, _) in enumerate(self._conditions.values()):
            if parent in children[position:]:
                raise InputError(f"List the condition of dimension {parent} first.")
        self.discrete = self._steps > 0
        self.discrete[list(self._choices)] = True
        self.polytope = Polytope(
            self.bounds, inequality_constraints, equality_constraints
        )
        self.rest = self._round(self.bounds.mean(0))
        self.candidates: Tensor | None = None
        if candidates is not None:
            vars(self).update(vars(self.among(candidates)))

    def among(self, candidates: Any) -> Space:
        """A copy that holds only the rows of `n x d` candidates."""
        if self.on_host is not self:
            return self.on_host.among(candidates).to(self.device)
        X = as_double("candidates", candidates, self.device)
        if X.ndim != 2 or not len(X) or X.shape[1] != self.dim:
            raise InputError(
                f"candidates must have shape n x {self.dim}, got {tuple(X.shape)}."
            )
        outside = (~self.contains(X)).nonzero()
        if len(outside):
            row = int(outside[0])
            raise InputError(
                f"Candidate {row}, {X[row].tolist()}, is not in the space."
            )
        space = copy.copy(self)
        space.candidates = self.resting(X).unique(dim=0)
        return space

    def fix(self, values: Mapping[int, float]) -> Space:
        """A copy in which some dimensions are held at values, wherever active."""
        if self.on_host is not self:
            return self.on_host.fix(values).to(self.device)
        space = copy.copy(self)
        space.limits, space.candidates = self.limits.clone(), None
        for dim, value in values.items():
            x = self.rest.clone()
            x[dim] = self._values(dim, [value])
            if not same_point(x, level := self._round(x), self.width):
                raise InputError(f"Dimension {dim} has no level {value!r}.")
            space.limits[:, dim] = level[dim]
        if self.candidates is not None:
            space.candidates = self.candidates[space.contains(self.candidates)]
        return space

    def _moved(self, device: torch.device | str) -> Self:
        space = moved(self, device)
        space.device, space.polytope = space.bounds.device, moved(self.polytope, device)
        return space

    def unit(self, X: Tensor) -> Tensor:
        """Map points to the unit cube."""
        return (X - self.bounds[0]) / self.width

    def snap(self, X: Tensor) -> Tensor:
        """Clamp and round `n x d` points, and rest their inactive dimensions."""
        return self.resting(self._round(X).clamp(self.limits[0], self.limits[1]))

    def resting(self, X: Tensor) -> Tensor:
        """`n x d` points with their inactive dimensions at rest."""
        return torch.where(self._active(X), X, self.rest) if self._conditions else X

    def repair(self, X: Tensor) -> Tensor:
        """Snap `n x d` points, and move them inside the constraints if possible."""
        if not len(self.polytope):
            return self.snap(X)
        host = self.on_host  # Each pass of the projection branches on the last.
        inside = host.polytope.project(host.snap(X.cpu()), host.limits, ~host.discrete)
        return sent(inside, self.device)

    def contains(self, X: Tensor) -> Tensor:
        """Which of `n x d` points lie in the space, up to float32 rounding."""
        inside = X.isfinite().all(-1)
        X = self.resting(X)
        inside &= same_point(X, self.snap(X), self.width)
        inside &= self.polytope.contains(X, slack=2e-7)
        if self.candidates is not None:
            inside &= find_rows(X, self.candidates, self.bounds) >= 0
        return inside

    def sample(self, n: int, seed: int) -> Tensor:
        """Between 1 and `n` well-spread points; in a discrete space, some may repeat.

        Raises:
            InputError: If no point satisfies the constraints.
        """
        if self.on_host is not self:
            return sent(self.on_host.sample(n, seed), self.device)
        if self.candidates is not None:
            generator = torch.Generator().manual_seed(seed)
            order = torch.randperm(
                len(self.candidates), generator=generator, device="cpu"
            )
            X = self.candidates[order[:n]]
        elif len(self.polytope):
            X = self._sample_constrained(max(n, 1024), seed)[:n]
        else:
            X = self._sample_box(n, seed)
        if not len(X):
            raise InputError(
                "Found no configuration that satisfies the parameter constraints "
                "and the fixed parameters."
            )
        return X

    def shifted(self, X: Tensor, levels: int) -> Tensor:
        """`n x d` points with each discrete coordinate moved by a number of levels."""
        moved = X + levels * self._steps
        for dim, values in self._choices.items():
            level = torch.bucketize(X[:, dim].contiguous(), values) + levels
            moved[:, dim] = values[level.clamp(0, len(values) - 1)]
        return moved

    def _sample_box(self, n: int, seed: int) -> Tensor:
        with torch.device("cpu"):
            U = SobolEngine(self.dim, scramble=True, seed=seed).draw(
                n + 1, dtype=torch.float64
            )[1:]  # The first point has the precision of the default dtype.
        # Half a step of margin gives the end levels their fair share.
        X = self.bounds[0] - self._steps / 2 + U * (self.width + self._steps)
        for dim, values in self._choices.items():
            if len(values) <= 16:
                X[:, dim] = values[(U[:, dim] * len(values)).long()]
        return self.snap(X)

    def _sample_constrained(self, n: int, seed: int) -> Tensor:
        X = self._sample_box(n, seed)
        inside = self.polytope.contains(X)
        # A thin region catches few draws. Projected draws lie on its faces, and
        # mixtures of those fill its interior.
        faces = self.polytope.project(
            X[~inside], self.limits, torch.ones_like(self.discrete)
        )
        mixed = faces.lerp((faces.roll(1, 0) + faces.roll(2, 0)) / 2, 0.5)
        X = torch.cat([X[inside], self.repair(torch.cat([mixed, faces]))])
        return X[self.polytope.contains(X)]

    def _round(self, X: Tensor) -> Tensor:
        if self._stepped:
            step = torch.where(self._steps > 0, self._steps, 1.0)
            top = ((self.bounds[1] - self.bounds[0]) / step * (1 + 3e-7) + 1e-6).floor()
            level = ((X - self.bounds[0]) / step).round().clamp_min(0).minimum(top)
            X = torch.where(self._steps > 0, self.bounds[0] + level * step, X)
        else:
            X = X.clone()
        for dim, values in self._choices.items():
            edges = (values[1:] + values[:-1]) / 2
            X[..., dim] = values[torch.bucketize(X[..., dim].contiguous(), edges)]
        return X

    def _active(self, X: Tensor) -> Tensor:
        active = torch.ones_like(X, dtype=torch.bool)
        for child, (parent, values) in self._conditions.items():
            gap = (X[:, parent, None] - values).abs().amin(-1)
            active[:, child] = active[:, parent] & (gap < 1e-6 * self.width[parent])
        return active

    def _dimension(self, dim: int) -> int:
        if dim not in range(self.dim):
            raise InputError(f"There is no dimension {dim!r} among {self.dim}.")
        return dim

    def _values(self, dim: int, values: Sequence[float]) -> Tensor:
        lower, upper = self.bounds[:, self._dimension(dim)]
        X = as_double(f"The values of dimension {dim}", values, self.device).unique()
        clamped = X.clamp(lower, upper)
        if not len(X) or not torch.allclose(X, clamped, rtol=2e-7, atol=0):
            raise InputError(
                f"Dimension {dim} needs values within [{lower:g}, {upper:g}], "
                f"got {X.tolist()}."
            )
        return clamped
