"""The hyperparameters and kernels of latent GPs on the unit cube."""

from __future__ import annotations

import math
from typing import Any

import gpytorch
import torch
from gpytorch.priors import NormalPrior
from torch import Tensor
from torch.nn import Parameter

from botorch_risk.core.tensors import constant
from botorch_risk.models.core import Prior, matern52, squared_distances
from botorch_risk.models.priors import log_prior, set_prior

# By name: the mode, or one for each input, and the sd of a normal prior.
_Priors = dict[str, tuple[float | list[float], float]]


def corners(u: Tensor, n: int) -> Tensor:
    """One-hot columns for a unit input with `n` labels."""
    label = (u[..., None] * (n - 1)).round()
    return (label == torch.arange(n, device=u.device)).to(u)


def scaled(U: Tensor, levels: list[int], lengthscale: Tensor) -> Tensor:
    """Scale inputs; labels become corners of a simplex with sides of 1."""
    if not any(levels):
        return U / lengthscale
    numeric = constant(tuple(dim for dim, n in enumerate(levels) if not n), U.device)
    labelled = [
        corners(U[..., dim], n) / (math.sqrt(2) * lengthscale[dim])
        for dim, n in enumerate(levels)
        if n
    ]
    return torch.cat([(U / lengthscale)[..., numeric.long()], *labelled], dim=-1)


class Hyperparameters(gpytorch.Module):
    """Parameters with registered normal priors, which start at their modes.

    Args:
        levels: For each input, its number of labels; 0 for a numeric one.
        priors: The parameters.
        **options: For the other base class of a subclass.

    Attributes:
        resting: Whether they require gradients only during a fit, so that predictions
            carry none. Otherwise `requires_grad` says which of them to fit.
    """

    resting = True

    def __init__(self, levels: list[int], priors: _Priors, **options: Any) -> None:
        super().__init__(**options)
        self.levels, self._normal_priors = levels, priors
        del self.__dict__["_priors"]
        for name, (mode, _) in priors.items():
            start = torch.tensor(mode, dtype=torch.float64, device="cpu")
            self.register_parameter(name, Parameter(start, not self.resting))

    def __getattr__(self, name: str) -> Any:
        # A study builds a model after each run and seldom fits it. Making the priors
        # would add a tenth to a suggestion, so that waits until they are first read.
        if name.endswith(("_prior", "_priors")) and "_priors" not in self.__dict__:
            self._register_priors()
            return getattr(self, name)
        return super().__getattr__(name)

    @torch.inference_mode(False)
    def _register_priors(self) -> None:
        self._priors: dict[str, Any] = {}
        for name, (mode, sd) in self._normal_priors.items():
            like = getattr(self, name)
            prior = NormalPrior(like.new_tensor(mode), torch.full_like(like, sd))
            for key, value in list(prior.named_buffers()):
                prior.register_buffer(key, value, persistent=False)
            set_prior(self, name, self._modules.get(f"{name}_prior", prior))

    def log_prior(self) -> Tensor:
        """The log density of the hyperparameters, up to a constant."""
        return log_prior(self)

    def scaled(self, U: Tensor, lengthscale: Tensor) -> Tensor:
        return scaled(U, self.levels, lengthscale)


class LatentGP(Hyperparameters):
    """A constant mean, a Matérn 5/2 kernel with one lengthscale an input, and noise.

    The priors suit targets of about unit size.
    """

    def __init__(self, levels: list[int]) -> None:
        d = len(levels)
        priors: _Priors = {
            "constant": (0.0, 1.0),
            "log_lengthscale": ([math.log(0.3 * math.sqrt(d))] * d, 1.0),
            "log_outputscale": (0.0, 1.5),
            "log_noise": (math.log(0.3), 1.5),
        }
        super().__init__(levels, priors)

    def prior(self) -> Prior:
        """The GP at the current hyperparameters."""
        lengthscale = self.log_lengthscale.double().exp()
        outputscale = self.log_outputscale.double().exp()
        return Prior(
            lambda A: self.constant.double(),
            lambda U: (self.scaled(U, lengthscale),),
            lambda A, B: outputscale * matern52(squared_distances(A[0], B[0])),
            lambda A: outputscale,
        )

    @property
    def noise(self) -> Tensor:
        """The learned noise variance."""
        return self.log_noise.double().exp()
