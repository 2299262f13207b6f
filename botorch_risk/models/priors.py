"""GPyTorch's registered priors, as the fits of this package use them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import gpytorch
import torch
from gpytorch.priors import NormalPrior, Prior
from torch import Tensor
from torch.nn import Module

from botorch_risk.core.errors import InputError

_MARGIN = 1e-6  # A density may be zero at the very end of its range.


@dataclass(frozen=True)
class _Parameter:
    """What a prior is on: a parameter, or its exponential. It pickles, as no lambda."""

    name: str
    exponential: bool

    def get(self, module: gpytorch.Module) -> Tensor:
        value = getattr(module, self.name)
        return value.exp() if self.exponential else value

    def set(self, module: gpytorch.Module, value: Tensor | float) -> None:
        value = torch.as_tensor(value)
        module.initialize(**{self.name: value.log() if self.exponential else value})


def set_prior(
    module: gpytorch.Module, name: str, prior: Prior, exponential: bool = False
) -> None:
    """Give a parameter a prior, in place of the one that it has."""
    on = _Parameter(name, exponential)
    module.register_prior(f"{name}_prior", prior, on.get, on.set)


def supports(module: Module) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Each parameter with a prior from `set_prior`, and the range that this allows."""
    for name, owner, _, closure, _ in gpytorch.Module.named_priors(module):
        prior = getattr(owner, name.rpartition(".")[2])
        on = getattr(closure, "__self__", None)
        if isinstance(on, _Parameter) and prior._transform is None:
            low, high = (
                torch.as_tensor(getattr(prior.support, end, far), device="cpu").double()
                for end, far in (("lower_bound", -math.inf), ("upper_bound", math.inf))
            )
            if on.exponential:
                low, high = low.relu().log(), high.log()
            yield getattr(owner, on.name), low + _MARGIN, high - _MARGIN


def log_prior(module: gpytorch.Module) -> Tensor:
    """The log density of all priors in a module, up to a constant."""
    normal, others = [], []
    for name, owner, _, closure, _ in module.named_priors():
        prior, value = getattr(owner, name.rpartition(".")[2]), closure(owner)
        # All normal ones together take a few operations.
        if type(prior) is NormalPrior and prior.transform(value) is value:
            normal.append(((value - prior.loc) / prior.scale).flatten())
            continue
        try:
            others.append(prior.log_prob(value).sum())
        except ValueError as error:
            raise InputError(
                f"The fit has left the range of {name}. Constrain the parameter to "
                "that range, or use a SmoothedBoxPrior."
            ) from error
    return sum(others, -torch.cat(normal).square().sum() / 2 if normal else 0)  # type: ignore[return-value]
