"""GPyTorch's registered priors, as the fits of this package use them."""

from __future__ import annotations

from dataclasses import dataclass

import gpytorch
import torch
from gpytorch.priors import NormalPrior, Prior
from torch import Tensor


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


def log_prior(module: gpytorch.Module) -> Tensor:
    """The log density of all priors in a module, up to a constant."""
    normal, others = [], []
    for name, owner, _, closure, _ in module.named_priors():
        prior, value = getattr(owner, name.rpartition(".")[2]), closure(owner)
        # All normal ones together take a few operations.
        if type(prior) is NormalPrior and prior.transform(value) is value:
            normal.append(((value - prior.loc) / prior.scale).flatten())
        else:
            others.append(prior.log_prob(value).sum())
    return sum(others, -torch.cat(normal).square().sum() / 2 if normal else 0)  # type: ignore[return-value]
