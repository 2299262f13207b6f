"""What our models share: a box of inputs, and results kept until something changes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Self

import gpytorch
import torch
from torch import Tensor

from botorch_risk.core.errors import InputError
from botorch_risk.core.tensors import widths


class BoxModule(gpytorch.Module):
    """A module whose inputs lie in a box, which it maps to the unit cube.

    Attributes:
        bounds: The `2 x d` box.
        levels: For each input, its number of labels; 0 for a numeric one.
    """

    bounds: Tensor

    def _set_box(self, X: Tensor, bounds: Tensor, categorical: Sequence[int]) -> None:
        d = X.shape[1]
        if bounds.shape[1] != d or not set(categorical) <= set(range(d)):
            raise InputError(
                f"The inputs have {d} columns, which does not fit bounds of shape "
                f"{tuple(bounds.shape)} and categorical={list(categorical)}."
            )
        self.register_buffer("bounds", bounds)
        self.levels = [
            round(side) + 1 if dim in categorical else 0
            for dim, side in enumerate(widths(bounds).tolist())
        ]
        self._clear_cache()

    def _keep(self, **data: Tensor) -> None:
        """Hold training data, which follow `to` but are no part of `state_dict`."""
        for name, tensor in data.items():
            self.register_buffer(name, tensor, persistent=False)

    def _follow(self, X: Tensor) -> None:
        """End construction, on the device and with the dtype of the inputs."""
        if (X.dtype, X.device.type) != (torch.float64, "cpu"):
            self.to(X)
        self.eval()

    def _unit(self, X: Tensor) -> Tensor:
        if X.shape[-1:] != self.bounds.shape[-1:]:
            raise InputError(
                f"X must have {self.bounds.shape[-1]} columns, got {tuple(X.shape)}."
            )
        width = self._cached("width", lambda: widths(self.bounds.double()))
        return (X.double() - self.bounds[0]) / width

    def _cached(self, key: Any, compute: Callable[[], Any]) -> Any:
        if key not in self._cache:
            with torch.no_grad():
                self._cache[key] = compute()
        return self._cache[key]

    def _clear_cache(self) -> None:
        self._cache: dict[Any, Any] = {}

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        self._clear_cache()
        return super()._apply(fn, recurse)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_cache": {}}
