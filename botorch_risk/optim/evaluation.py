"""Evaluating a function at many points, in pieces that fit the device's memory."""

from __future__ import annotations

import math
from collections.abc import Callable

import torch
from botorch.acquisition import OneShotAcquisitionFunction
from torch import Tensor

from botorch_risk.core.errors import UnsupportedError
from botorch_risk.core.space import Space
from botorch_risk.core.tensors import find_rows

# On a CPU, pieces of this size stay in the cache. On a GPU, fewer launches are better.
_CPU_POINTS, _GPU_POINTS = 640, 32_768


class Objective:
    """A function from `n x d` points to `n` values, each depending on its point alone.

    It is `-inf` where it would be NaN, and outside the space's constraints. When the
    device runs out of memory, the pieces are halved from then on.
    """

    def __init__(self, function: Callable[[Tensor], Tensor], space: Space) -> None:
        self._raw, self._polytope = function, space.polytope
        self._size = _CPU_POINTS if space.device.type == "cpu" else _GPU_POINTS

    @classmethod
    def of_acquisition(
        cls,
        acquisition: Callable[[Tensor], Tensor],
        space: Space,
        exclude: Tensor | None,
    ) -> Objective:
        """That of a function of `n x 1 x d` points; `-inf` at the excluded ones."""
        if isinstance(acquisition, OneShotAcquisitionFunction):
            raise UnsupportedError(
                "A one-shot acquisition has no value at a single point. Use "
                "optimize_acqf, with best_samples and gen_candidates_batched."
            )

        def function(X: Tensor) -> Tensor:
            value = acquisition(X[:, None])
            if exclude is None:
                return value
            return torch.where(
                find_rows(X, exclude, space.bounds) < 0, value, -math.inf
            )

        return cls(function, space)

    def __call__(self, X: Tensor) -> Tensor:
        with torch.no_grad():
            return self._in_pieces(self._function, X)

    def with_gradient(self, X: Tensor) -> tuple[Tensor, Tensor]:
        """The `n` values and their `n x d` gradients."""
        with torch.enable_grad():
            both = self._in_pieces(self._differentiate, X)
        return both[:, 0], both[:, 1:]

    def _function(self, X: Tensor) -> Tensor:
        value = self._raw(X)
        allowed = ~value.isnan()
        if len(self._polytope):
            allowed &= self._polytope.contains(X)
        return torch.where(allowed, value, -math.inf)

    def _differentiate(self, X: Tensor) -> Tensor:
        value = self._function(leaf := X.detach().requires_grad_())
        (gradient,) = torch.autograd.grad(value.sum(), leaf)
        return torch.cat([value.detach()[:, None], gradient], dim=1)

    def _in_pieces(self, function: Callable[[Tensor], Tensor], X: Tensor) -> Tensor:
        while True:
            try:
                return torch.cat([function(piece) for piece in X.split(self._size)])
            except torch.OutOfMemoryError:
                self._size = min(self._size, len(X)) // 2
                if not self._size:
                    raise
