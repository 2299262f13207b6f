"""The hyperparameters of one latent GP, with their priors."""

from __future__ import annotations

import math

import gpytorch
import torch
from torch import Tensor
from torch.nn import Parameter

from botorch_risk.models.core import Prior, matern52


class LatentGP(gpytorch.Module):
    """A constant mean, a Matérn 5/2 kernel with one lengthscale an input, and a noise.

    The priors suit inputs in the unit cube and targets of about unit size. Each is
    normal in the stored parameter, which starts at its mode.

    Args:
        levels: For each input, its number of labels; 0 for a numeric one.
    """

    def __init__(self, levels: list[int]) -> None:
        super().__init__()
        self.levels = levels
        d = len(levels)
        self._normal_priors = {
            "constant": (0.0, 1.0),
            "log_lengthscale": (math.log(0.3 * math.sqrt(d)), 1.0),
            "log_outputscale": (0.0, 1.5),
            "log_noise": (math.log(0.3), 1.5),
        }
        for name, (mode, _) in self._normal_priors.items():
            shape = (d,) if name == "log_lengthscale" else ()
            start = torch.full(shape, mode, dtype=torch.float64, device="cpu")
            self.register_parameter(name, Parameter(start, requires_grad=False))

    def prior(self) -> Prior:
        """The GP at the current hyperparameters."""
        lengthscale = self.log_lengthscale.double().exp()
        outputscale = self.log_outputscale.double().exp()

        def kernel(A: Tensor, B: Tensor) -> Tensor:
            return outputscale * matern52(
                self._scaled(A, lengthscale), self._scaled(B, lengthscale)
            )

        return Prior(self.constant.double(), kernel, outputscale)

    @property
    def noise(self) -> Tensor:
        """The learned noise variance."""
        return self.log_noise.double().exp()

    def log_prior(self) -> Tensor:
        """The log density of the hyperparameters, up to a constant."""
        z = [
            ((getattr(self, name) - mode) / sd).flatten()
            for name, (mode, sd) in self._normal_priors.items()
        ]
        return -torch.cat(z).square().sum() / 2

    def _scaled(self, U: Tensor, lengthscale: Tensor) -> Tensor:
        """Scale inputs; labels become corners of a simplex with sides of 1."""
        if not any(self.levels):
            return U / lengthscale
        numeric = [dim for dim, n in enumerate(self.levels) if not n]
        columns = [U[..., numeric] / lengthscale[numeric]]
        for dim, n in enumerate(self.levels):
            if n:
                label = (U[..., dim, None] * (n - 1)).round()
                corner = label == torch.arange(n, device=U.device)
                columns.append(corner / (math.sqrt(2) * lengthscale[dim]))
        return torch.cat(columns, dim=-1)
