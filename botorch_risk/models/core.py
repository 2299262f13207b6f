"""The exact-GP core that every model runs on.

Notation: `U` holds inputs in the unit cube, `K` is a covariance matrix with the noise
on its diagonal, `L` its Cholesky factor and `r` the targets less the prior mean. All
arithmetic is in float64, whatever the dtype of the model around it.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from linear_operator.utils.cholesky import psd_safe_cholesky
from torch import Tensor
from torch.autograd import Function


class _Matern52(Function):
    """`(1 + s + s^2 / 3) exp(-s)` with `s = sqrt(5 q)`, of the squared distance `q`.

    The closed-form derivative is finite at `q = 0`, where autograd's is not.
    """

    @staticmethod
    def forward(ctx: Any, squared: Tensor) -> Tensor:
        s = squared.mul(5).clamp_min_(0).sqrt_()
        decay = s.neg().exp_()
        slope = s.add(1).mul_(decay)
        ctx.save_for_backward(slope)
        return torch.addcmul(slope, s.square_(), decay, value=1 / 3)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return grad.mul(ctx.saved_tensors[0]).mul_(-5 / 6)


def matern52(A: Tensor, B: Tensor) -> Tensor:
    """The Matérn 5/2 correlation of `... x a x d` and `... x b x d` scaled inputs."""
    norms = A.square().sum(-1)[..., None] + B.square().sum(-1)[..., None, :]
    return _Matern52.apply(torch.add(norms, A @ B.mT, alpha=-2))


class _LogDensity(Function):
    """`log N(r; 0, K)`, whose gradient in K is `(a a' - K^-1) / 2` for `a = K^-1 r`."""

    @staticmethod
    def forward(ctx: Any, K: Tensor, r: Tensor) -> Tensor:
        L = psd_safe_cholesky(K)
        a = torch.cholesky_solve(r[:, None], L)[:, 0]
        ctx.save_for_backward(L, a)
        return -(r @ a + len(r) * math.log(2 * math.pi)) / 2 - L.diagonal().log().sum()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        L, a = ctx.saved_tensors
        inverse = torch.cholesky_inverse(L)
        return inverse.addr_(a, a, alpha=-1).mul_(-grad / 2), -grad * a


def log_density(K: Tensor, r: Tensor) -> Tensor:
    """The log marginal likelihood of residuals `r` under the covariance `K`."""
    return _LogDensity.apply(K, r)


@dataclass(frozen=True)
class Prior:
    """A GP at fixed hyperparameters: its mean, kernel and marginal variance."""

    mean: Tensor
    kernel: Callable[[Tensor, Tensor], Tensor]
    variance: Tensor

    def log_likelihood(self, U: Tensor, y: Tensor, noise: Tensor) -> Tensor:
        """The log marginal likelihood of `n` targets with known noise variances."""
        return log_density(self.kernel(U, U) + noise.diag(), y - self.mean)

    def condition(self, U: Tensor, y: Tensor, noise: Tensor) -> Factor:
        """The posterior given `n` targets with known noise variances."""
        L = psd_safe_cholesky(self.kernel(U, U) + noise.diag())
        weights = torch.cholesky_solve((y - self.mean)[:, None], L)[:, 0]
        return Factor(self, U, noise, L, weights)


@dataclass(frozen=True)
class Factor:
    """A GP posterior, held as the cached Cholesky factor of its training data."""

    prior: Prior
    U: Tensor
    noise: Tensor
    L: Tensor
    weights: Tensor

    def marginal(self, U: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and variance at each of `... x d` points."""
        mean, whitened = self._project(U)
        variance = self.prior.variance - whitened.square().sum(-1)
        return mean, variance.clamp_min(1e-14)

    def joint(self, U: Tensor) -> tuple[Tensor, Tensor]:
        """The `... x q` mean and `... x q x q` covariance at `... x q x d` points."""
        mean, whitened = self._project(U)
        return mean, self.prior.kernel(U, U) - whitened @ whitened.mT

    def expecting(self, U: Tensor, noise: Tensor) -> Factor:
        """The posterior if runs at `m x d` points came out just as predicted."""
        U, noise = torch.cat([self.U, U]), torch.cat([self.noise, noise])
        L = psd_safe_cholesky(self.prior.kernel(U, U) + noise.diag())
        weights = torch.nn.functional.pad(self.weights, (0, len(U) - len(self.U)))
        return Factor(self.prior, U, noise, L, weights)

    def _project(self, U: Tensor) -> tuple[Tensor, Tensor]:
        # One solve for all points: a batched solve would copy L for each of them.
        cross = self.prior.kernel(U.reshape(-1, U.shape[-1]), self.U)
        mean = self.prior.mean + cross @ self.weights
        whitened = torch.linalg.solve_triangular(self.L, cross.T, upper=False).T
        return mean.view(U.shape[:-1]), whitened.reshape(*U.shape[:-1], len(self.U))
