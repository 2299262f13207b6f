"""What our models share: a box of inputs, and results kept until something changes."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import gpytorch
import torch
from gpytorch.priors import Prior
from torch import Tensor
from torch.nn import Module

from botorch_risk.core.devices import all_sent
from botorch_risk.core.errors import InputError, UnsupportedError
from botorch_risk.core.tensors import widths

# Where users of GPyTorch and BoTorch expect a model's parts.
_PARTS = frozenset(
    (
        "covar_module",
        "mean_module",
        "likelihood",
        "input_transform",
        "outcome_transform",
    )
)


class BoxModule(gpytorch.Module):
    """A module whose inputs lie in a box, which it maps to the unit cube.

    Attributes:
        bounds: The `2 x d` box.
        levels: For each input, its number of labels; 0 for a numeric one.
    """

    bounds: Tensor
    _cache: dict[Any, Any]
    _settled = False

    def settle(self) -> Self:
        """Promise to change hyperparameters only by a fit or by `load_state_dict`.

        Predictions then skip looking for a change, which on a GPU waits for the device.
        A copy makes no such promise.
        """
        self._settled = True
        return self

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _PARTS:
            self._assign(name, value)
        else:
            super().__setattr__(name, value)

    def _assign(self, name: str, part: Any) -> None:
        raise UnsupportedError(f"This {type(self).__name__} takes no other {name}.")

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

    def send(self, device: torch.device) -> Self:
        """`to`, for a model that was built on the host, with no wait for the device.

        Checking and grouping runs branches on their values, so that is done here.
        """
        if device != self.bounds.device:
            summaries = self._summaries()
            self.to(device, non_blocking=True)
            self._cache |= all_sent(summaries, device)
        return self

    def _summaries(self) -> dict[str, Any]:
        """What it would cache of its data alone."""
        return {}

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
            with torch.inference_mode(False), torch.no_grad():
                self._cache[key] = compute()
        return self._cache[key]

    def _current(self, key: Any, compute: Callable[[], Any]) -> Any:
        """`_cached`, for what depends on the hyperparameters."""
        if not self._settled:
            state = self._state()
            if self._cache.setdefault("state", state) != state:
                self._cache = {"state": state}
        return self._cached(key, compute)

    def _state(self) -> Any:
        """The parts and their values; GPyTorch's setters leave no other trace."""
        parts = list(parts_in(self))
        values = [
            value.detach().flatten()
            for part in parts
            for value in (*part._parameters.values(), *part._buffers.values())
            if value is not None
        ]
        flat = torch.cat([self.bounds.flatten(), *values])
        settings = [  # Such as the `nu` of a Matérn kernel.
            value
            for part in parts
            for value in vars(part).values()
            if type(value) in (int, float)
        ]
        return parts, settings, flat.device, flat.tolist()

    def _view(self, **differences: Any) -> Self:
        """A model that shares the data and hyperparameters, but not the results."""
        view = copy.copy(self)
        view.__dict__.update(differences, _settled=self._settled)
        return view

    def _clear_cache(self) -> None:
        self._cache = {}

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        self._clear_cache()
        return super()._apply(fn, recurse)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_cache": {}, "_settled": False}


def parts_in(module: Module) -> Iterator[Module]:
    """The modules below one, but for priors, on which no prediction depends."""
    for part in module._modules.values():
        if part is not None and Prior not in type(part).__mro__:
            yield part
            yield from parts_in(part)
