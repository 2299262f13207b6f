"""The hyperparameters and kernels of latent GPs on the unit cube."""

from __future__ import annotations

import math

import gpytorch
import torch
from torch import Tensor
from torch.nn import Parameter

from botorch_risk.models.core import Prior, matern52, squared_distances

# By name: the mode, or one for each input, and the sd of a normal prior.
_Priors = dict[str, tuple[float | list[float], float]]


def corners(u: Tensor, n: int) -> Tensor:
    """One-hot columns for a unit input with `n` labels."""
    label = (u[..., None] * (n - 1)).round()
    return (label == torch.arange(n, device=u.device)).to(u)


class Hyperparameters(gpytorch.Module):
    """Parameters with normal priors, which start at their modes.

    Args:
        levels: For each input, its number of labels; 0 for a numeric one.
        priors: The parameters, among them `log_lengthscale`.
    """

    def __init__(self, levels: list[int], priors: _Priors) -> None:
        super().__init__()
        self.levels, self._normal_priors = levels, priors
        for name, (mode, _) in priors.items():
            start = torch.tensor(mode, dtype=torch.float64, device="cpu")
            self.register_parameter(name, Parameter(start, requires_grad=False))

    def log_prior(self) -> Tensor:
        """The log density of the hyperparameters, up to a constant."""
        z = [
            ((value - value.new_tensor(mode)) / sd).flatten()
            for value, (mode, sd) in zip(
                self.parameters(), self._normal_priors.values(), strict=True
            )
        ]
        return -torch.cat(z).square().sum() / 2

    def scaled(self, U: Tensor, lengthscale: Tensor) -> Tensor:
        """Scale inputs; labels become corners of a simplex with sides of 1."""
        if not any(self.levels):
            return U / lengthscale
        numeric = [dim for dim, n in enumerate(self.levels) if not n]
        labelled = [
            corners(U[..., dim], n) / (math.sqrt(2) * lengthscale[dim])
            for dim, n in enumerate(self.levels)
            if n
        ]
        return torch.cat([U[..., numeric] / lengthscale[numeric], *labelled], dim=-1)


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


class LevelGP(Hyperparameters):
    """The level of a configuration: a sum of four independent parts.

    They are a constant, a main effect of each input, a Matérn 5/2 interaction, and an
    effect of the configuration's own. A few inputs explain most of a learner's
    results by themselves, which main effects learn from few runs. Own effects keep
    the GP from being sure of a configuration that it has not seen.

    Args:
        levels: For each input, its number of labels; 0 for a numeric one.
        guided: Whether a `Guide` explains most of the level, with a learned slope.
    """

    _HARMONICS = 5
    _UNGUIDED = 0.03  # The share of each variance that a guide is expected to leave.
    _SAME = 1e-4  # Closer than this, two configurations share their own effect.

    def __init__(self, levels: list[int], guided: bool = False) -> None:
        d, share = len(levels), self._UNGUIDED if guided else 1.0
        priors: _Priors = {
            "log_lengthscale": ([math.log(d / 40) / 2] * d, 0.8),
            "log_outputscale": (math.log(0.7 * share), 1.5),
            "log_main": ([math.log(1.5 * share / d)] * d, 2.0),
            "log_own": (math.log(0.25 * share), 3.0),
        }
        if guided:
            priors["log_slope"] = (math.log(0.65), 0.6)
        super().__init__(levels, priors)

    @property
    def own(self) -> Tensor:
        """The variance of the own effects."""
        return self.log_own.double().exp()

    @property
    def slope(self) -> Tensor:
        """The weight of the guide."""
        return self.log_slope.double().exp()

    def prior(self) -> Prior:
        """The GP at the current hyperparameters."""
        lengthscale, own = self.log_lengthscale.double().exp(), self.own
        outputscale = self.log_outputscale.double().exp()
        main = (self.log_main.double() / 2).exp()
        sharpness = -0.5 / (self._SAME**2 * lengthscale.detach().pow(-2).sum())
        # A numeric main effect is a cosine series whose amplitudes fall as 1 / j.
        j = torch.arange(1, self._HARMONICS + 1, dtype=main.dtype, device=main.device)
        numeric = main.new_tensor([not n for n in self.levels])
        amplitude = (main * numeric)[:, None] * (2 / j.pow(-2).sum()).sqrt() / j

        zero, frequency, rest = (
            torch.zeros_like(own),
            math.pi * j,
            1 + outputscale + own,
        )

        def embed(U: Tensor) -> tuple[Tensor, ...]:
            effects = [((U[..., None] * frequency).cos() * amplitude).flatten(-2)]
            effects += [
                corners(U[..., dim], n) * main[dim]
                for dim, n in enumerate(self.levels)
                if n
            ]
            return self.scaled(U, lengthscale), torch.cat(effects, dim=-1)

        def covariance(A: tuple[Tensor, ...], B: tuple[Tensor, ...]) -> Tensor:
            squared = squared_distances(A[0], B[0])
            same = (squared.detach() * sharpness).clamp_(-60, 0).exp_()
            K = (A[1] @ B[1].mT).add_(1).addcmul_(matern52(squared), outputscale)
            return K.addcmul_(same, own)

        return Prior(
            lambda A: zero,
            embed,
            covariance,
            lambda A: A[1].square().sum(-1) + rest,
        )

    def nearness(self, A: Tensor, B: Tensor) -> Tensor:
        """A Gaussian weight between embedded points, led by the inputs that matter.

        Its width is a tenth of the cube's side times the root of its dimension.
        """
        total = self.log_lengthscale.double().mul(-2).exp().sum()
        rate = -0.5 / (0.1**2 * len(self.levels) * total)
        return squared_distances(A, B).mul_(rate).clamp_(-60, 0).exp_()
