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
from torch.nn.functional import pad

from botorch_risk.models.pairs import Embedded, pairwise, symmetric
from botorch_risk.models.task_mix import tilted

_BLOCK = 128
# The most points whose joint likelihood a fit works out: of all, and else of a part.
_WHOLE, _NEIGHBOURHOOD = 1000, 500
_ROOT_5 = math.sqrt(5)


class _Matern52(Function):
    """`(1 + s + s^2 / 3) exp(-s)` with `s = sqrt(5 q)`, of the squared distance `q`.

    The closed-form derivative is finite at `q = 0`, where autograd's is not.
    """

    @staticmethod
    def forward(ctx: Any, squared: Tensor) -> Tensor:
        # On some CPUs, rsqrt and exp2 take a third of the time of sqrt and exp.
        squared = squared.clamp_min(torch.finfo(squared.dtype).tiny)
        distance = squared.rsqrt().mul_(squared)
        decay = distance.mul(-_ROOT_5 / math.log(2)).exp2_()
        slope = torch.addcmul(decay, distance, decay, value=_ROOT_5, out=distance)
        ctx.save_for_backward(slope)
        return torch.addcmul(slope, squared, decay, value=5 / 3, out=decay)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return grad.mul(ctx.saved_tensors[0]).mul_(-5 / 6)


def matern52(squared: Tensor) -> Tensor:
    """The Matérn 5/2 correlation at squared distances."""
    return _Matern52.apply(squared)


def squared_distances(A: Tensor, B: Tensor) -> Tensor:
    """The `... x a x b` squared distances of `... x a x d` and `... x b x d` points."""
    squared = ((-2 * A) @ B.mT).add_(A.square().sum(-1, keepdim=True))
    return squared.add_(B.square().sum(-1)[..., None, :])


def squared_lengths(rows: Tensor) -> Tensor:
    """`rows.square().sum(-1)`, without a copy."""
    return torch.linalg.vector_norm(rows, dim=-1).square()


def with_noise(kernel: Tensor, noise: Tensor) -> Tensor:
    """A copy of an `n x n` matrix, with `n` variances added to its diagonal."""
    return kernel.diagonal_scatter(kernel.diagonal() + noise)


def cholesky(K: Tensor) -> Tensor:
    """The factor of a symmetric matrix, whose transpose is in LAPACK's order."""
    return psd_safe_cholesky(K.T)


def whitened(L: Tensor, rows: Tensor) -> Tensor:
    """`L^-1 v` for each row `v` of an `m x n` matrix."""
    return torch.linalg.solve_triangular(L.T, rows, upper=True, left=False)


def solved(L: Tensor, r: Tensor) -> Tensor:
    """`K^-1 r` for a vector. `cholesky_solve` would copy `L`."""
    half = whitened(L, r[None])
    return torch.linalg.solve_triangular(L, half, upper=False, left=False)[0]


class _LogDensity(Function):
    """`log N(r; 0, K)`, whose gradient in K is `(a a' - K^-1) / 2` for `a = K^-1 r`.

    It adds the noise itself, for which autograd would make three more matrices.
    """

    @staticmethod
    def forward(ctx: Any, kernel: Tensor, noise: Tensor, r: Tensor) -> Tensor:
        L = cholesky(with_noise(kernel, noise))
        a = solved(L, r)
        ctx.save_for_backward(L, a)
        return -(r @ a + len(r) * math.log(2 * math.pi)) / 2 - L.diagonal().log().sum()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        L, a = ctx.saved_tensors
        slope = torch.cholesky_inverse(L).T.mul_(-grad / 2)
        slope.addcmul_(a[:, None], grad / 2 * a)
        return slope, slope.diagonal().clone(), -grad * a


def log_density(kernel: Tensor, noise: Tensor, r: Tensor) -> Tensor:
    """The log marginal likelihood of residuals, under a kernel and their noise."""
    return _LogDensity.apply(kernel, noise, r)


def neighbourhoods(U: Tensor, most: int) -> list[Tensor]:
    """The rows of `n x d` points; if over `most`, halved along their widest input."""
    if len(U) <= most:
        return [torch.arange(len(U), device=U.device)]
    halves = U[:, U.var(0).argmax()].argsort(stable=True).chunk(2)
    return [
        half[rows]
        for half in halves
        for rows in neighbourhoods(U[half], _NEIGHBOURHOOD)
    ]


def pooled(
    y: Tensor, noise: Tensor, index: Tensor, n: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Replace the observations at each of `n` points by one that says as much.

    Returns:
        Their precision-weighted means, the noise of those, and what the scatter around
        them adds to the log likelihood, up to a constant.
    """
    precision = y.new_zeros(n).index_add(0, index, 1 / noise)
    mean = y.new_zeros(n).index_add(0, index, y / noise) / precision
    scatter = ((y - mean[index]).square() / noise + noise.log()).sum()
    return mean, 1 / precision, -(scatter + precision.log().sum()) / 2


@dataclass(frozen=True)
class Prior:
    """A GP at fixed hyperparameters.

    Attributes:
        mean: Its mean at embedded points, or one number for all.
        embed: Prepares points, which is done once for the training data.
        covariance: The kernel between two sets of embedded points.
        variance: The kernel's diagonal.
    """

    mean: Callable[[Embedded], Tensor]
    embed: Callable[[Tensor], Embedded]
    covariance: Callable[[Embedded, Embedded], Tensor]
    variance: Callable[[Embedded], Tensor]

    def kernel(self, U: Tensor) -> Tensor:
        """The `... x n x n` covariance at `... x n x d` points."""
        points = self.embed(U)
        return self.covariance(points, points)

    def log_likelihood(
        self, U: Tensor, y: Tensor, noise: Tensor, tilt: Tensor | None = None
    ) -> Tensor:
        """The log marginal likelihood of `n` targets with known noise variances.

        `neighbourhoods` are taken as independent, so its time grows linearly once
        there are several. Hyperparameters need no more.
        With a `tilt`, the targets are means over several tasks; see `tilted`.
        """
        total = y.new_zeros(())
        for rows in neighbourhoods(U, _WHOLE):
            points = self.embed(U[rows])
            K = symmetric(self.covariance, points)
            K = tilted(K, None if tilt is None else tilt[rows])
            r = y[rows] - self.mean(points)
            total = total + log_density(K, noise.expand_as(y)[rows], r)
        return total

    def condition(self, U: Tensor, y: Tensor, noise: Tensor) -> Factor:
        """The posterior given `n` targets with known noise variances."""
        points = self.embed(U)
        return Factor.of(self, points, symmetric(self.covariance, points), y, noise)


@dataclass(frozen=True)
class Factor:
    """A GP posterior, held as the cached Cholesky factor of its training data."""

    prior: Prior
    points: Embedded
    noise: Tensor
    L: Tensor
    weights: Tensor

    @classmethod
    def of(
        cls, prior: Prior, points: Embedded, kernel: Tensor, y: Tensor, noise: Tensor
    ) -> Factor:
        """Condition on targets at points whose kernel matrix is at hand."""
        L = cholesky(with_noise(kernel, noise))
        return cls(prior, points, noise, L, solved(L, y - prior.mean(points)))

    def precision_diagonal(self) -> Tensor:
        """The diagonal of `K^-1`: the squared length of each column of `L^-1`."""
        # A column is zero above the diagonal, so blocks of them need ever less of L.
        parts = []
        for start in range(0, len(self.L), _BLOCK):
            L = self.L[start:, start:]
            unit = torch.eye(
                len(L), min(_BLOCK, len(L)), dtype=L.dtype, device=L.device
            )
            parts.append(
                torch.linalg.solve_triangular(L, unit, upper=False).square_().sum(0)
            )
        return torch.cat(parts)

    def mean(self, U: Tensor) -> Tensor:
        """The mean at `... x d` points, which needs no solve."""
        points = self.prior.embed(U.reshape(-1, U.shape[-1]))
        shift = pairwise(
            lambda A, B: self.prior.covariance(A, B) @ self.weights, points, self.points
        )
        return (self.prior.mean(points) + shift).view(U.shape[:-1])

    def marginal(self, U: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and variance at each of `... x d` points."""
        return self.marginal_at(self.prior.embed(U))

    def marginal_at(self, points: Embedded) -> tuple[Tensor, Tensor]:
        """`marginal`, for points that are already embedded."""
        mean, known = self.project(points)
        variance = self.prior.variance(points) - squared_lengths(known)
        return mean, variance.clamp_min(1e-14)

    def joint(self, U: Tensor) -> tuple[Tensor, Tensor]:
        """The `... x q` mean and `... x q x q` covariance at `... x q x d` points."""
        points = self.prior.embed(U)
        mean, known = self.project(points)
        return mean, self.prior.covariance(points, points) - known @ known.mT

    def expecting(self, U: Tensor, noise: Tensor) -> Factor:
        """The posterior if runs at `m x d` points came out just as predicted.

        The factor grows by `m` rows, and the weights by zeros.
        """
        new = self.prior.embed(U)
        _, known = self.project(new)
        rest = self.prior.covariance(new, new) - known @ known.T + noise.diag()
        rows = torch.cat([known, cholesky(rest)], dim=1)
        return Factor(
            self.prior,
            tuple(map(torch.cat, zip(self.points, new, strict=True))),
            torch.cat([self.noise, noise]),
            torch.cat([pad(self.L, (0, len(U))), rows]),
            pad(self.weights, (0, len(U))),
        )

    def project(self, points: Embedded) -> tuple[Tensor, Tensor]:
        """The mean at embedded points, and their whitened covariance with the data."""
        # One solve for all points: a batched solve would copy L for each of them.
        if points[0].ndim != 2:
            shape = points[0].shape[:-1]
            mean, known = self.project(
                tuple(p.reshape(-1, p.shape[-1]) for p in points)
            )
            return mean.view(shape), known.reshape(*shape, len(self.L))
        cross = pairwise(self.prior.covariance, points, self.points)
        return self.prior.mean(points) + cross @ self.weights, whitened(self.L, cross)
