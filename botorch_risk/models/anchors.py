"""A GP on more configurations than an exact one can take in good time.

Some configurations are *anchors*: the leaders, and an even sample of the rest. They
keep their whole covariance with all points. The others are correlated only through
the anchors, and keep their own variance (FITC; Snelson and Ghahramani, 2006). Time and
memory then grow linearly with their number.

Notation: row `i` of `A` is the whitened covariance of configuration `i` with the
anchors, and `rest` is its variance beyond that. With the noise added to `rest` as `D`,
the data have the covariance `A A' + D`, and `B = I + A' D^-1 A`.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import torch
from torch import Tensor

from botorch_risk.core.tensors import find_rows, safe_sqrt
from botorch_risk.models.core import (
    Factor,
    Prior,
    cholesky,
    solved,
    squared_lengths,
    whitened,
    with_noise,
)
from botorch_risk.models.pairs import Embedded, Pairwise, pairwise, symmetric, taken
from botorch_risk.models.task_mix import tilted

EXACT_UP_TO, ANCHORS = 1200, 500
_JITTER = 1e-8
_GOLDEN = (math.sqrt(5) - 1) / 2

# From `n x k` values at the configurations to `anchors x k` that stand for them.
Pooling = Callable[[Tensor], Tensor]


class Exact:
    """The covariance of `n` configurations, ready for targets with any noise.

    Attributes:
        points: The configurations, embedded.
        anchors: Those through which other points see the data: here all of them.
    """

    def __init__(self, prior: Prior, U: Tensor, tilt: Tensor | None) -> None:
        self._prior = prior
        self.points = self.anchors = prior.embed(U)
        self._K = tilted(symmetric(prior.covariance, self.points), tilt)

    def posterior(self, y: Tensor, noise: Tensor) -> Factor:
        """The GP given a target for each configuration."""
        return Factor.of(self._prior, self.points, self._K, y, noise)

    def solve(self, y: Tensor, noise: Tensor) -> tuple[Factor, Tensor, Tensor]:
        """The `posterior`, and `K^-1 r` and the diagonal of `K^-1` at the data."""
        factor = self.posterior(y, noise)
        return factor, factor.weights, factor.precision_diagonal()

    def smoothing(self, weight: Pairwise) -> tuple[Tensor, Pooling]:
        """The `n x anchors` weights of a smooth kernel, and a `Pooling` for it.

        Its sums over the pooled values are those over the values: exactly at the
        anchors, and interpolated elsewhere.
        """
        return symmetric(weight, self.points), lambda values: values


class Anchored:
    """`Exact`, approximated through the anchors in some `rows`."""

    def __init__(
        self, prior: Prior, U: Tensor, tilt: Tensor | None, rows: Tensor
    ) -> None:
        self._prior, self._U, self.rows = prior, U, rows
        self.points = prior.embed(U)
        self.anchors = taken(self.points, rows)
        cross = pairwise(prior.covariance, self.points, self.anchors)
        variance = prior.variance(self.points)
        if tilt is not None:
            cross *= (tilt @ tilt[rows].T).add_(1)
            variance = variance * (1 + tilt.square().sum(-1))
        self._L = _regular_cholesky(cross[rows])
        self._A = whitened(self._L, cross)
        self._rest = (variance - squared_lengths(self._A)).relu()

    def posterior(self, y: Tensor, noise: Tensor) -> Factor:
        return self.solve(y, noise)[0]

    def solve(self, y: Tensor, noise: Tensor) -> tuple[Factor, Tensor, Tensor]:
        A, D, r = self._A, self._rest + noise, y - self._prior.mean(self.points)
        scaled = A * D.rsqrt()[:, None]
        B = symmetric(lambda P, Q: P[0] @ Q[0].T, (scaled.T,))
        root = cholesky(with_noise(B, torch.ones_like(B[0])))
        shared = solved(root, (r / D) @ A)
        weights = (r - A @ shared) / D
        precision = (1 - squared_lengths(whitened(root, scaled))).clamp_min(1e-14) / D
        prior = self._as_prior(root, shared, weights, D)
        return prior.condition(self._U[:0], y[:0], noise[:0]), weights, precision

    def smoothing(self, weight: Pairwise) -> tuple[Tensor, Pooling]:
        weights = pairwise(weight, self.points, self.anchors)
        L = _regular_cholesky(weights[self.rows])
        return weights, lambda values: torch.cholesky_solve((values.T @ weights).T, L)

    def _as_prior(
        self, root: Tensor, shared: Tensor, weights: Tensor, D: Tensor
    ) -> Prior:
        """The posterior, as a prior that pending runs can be added to.

        A point's `a` is like a row of `A`. If it has been run, it also shares `own`
        with its target, which leaves the share `kept` of its sd beyond the anchors.
        """
        prior = self._prior

        def embed(U: Tensor) -> Embedded:
            flat = U.reshape(-1, U.shape[-1])
            points, row = prior.embed(flat), find_rows(flat, self._U)
            a = whitened(self._L, pairwise(prior.covariance, points, self.anchors))
            variance, A = prior.variance(points), self._A[row]
            own = (variance - (a * A).sum(-1)) * (row >= 0)
            rest, pull = (variance - squared_lengths(a)).clamp_min(1e-14), own / D[row]
            kept = safe_sqrt(1 - own * pull / rest)
            b = whitened(root, a - pull[:, None] * A)
            mean = prior.mean(points) + a @ shared + own * weights[row]
            numbers = torch.stack(
                [mean, kept.square() * rest + squared_lengths(b), kept], -1
            )
            return tuple(
                part.reshape(*U.shape[:-1], part.shape[-1])
                for part in (*points, a, b, numbers)
            )

        def covariance(P: Embedded, Q: Embedded) -> Tensor:
            rest = prior.covariance(P[:-3], Q[:-3]) - P[-3] @ Q[-3].mT
            return P[-1][..., 2:] * rest * Q[-1][..., 2:].mT + P[-2] @ Q[-2].mT

        return Prior(
            lambda P: P[-1][..., 0], embed, covariance, lambda P: P[-1][..., 1]
        )


def covariance_of(
    prior: Prior, U: Tensor, *merits: Tensor, tilt: Tensor | None = None
) -> Exact | Anchored:
    """That of `n x d` configurations; exact unless there are too many.

    Args:
        prior: The GP.
        U: The configurations.
        *merits: Each has `n` values, and its highest mark leaders.
        tilt: As `tilted` takes it.
    """
    if len(U) <= EXACT_UP_TO:
        return Exact(prior, U, tilt)
    # The sample is even in the order of the rows, and changes little as they grow.
    order = (torch.arange(len(U), device=U.device).to(U) * _GOLDEN).frac().argsort()
    rank = order.argsort()
    for merit in merits:
        order = order[merit[order].argsort(descending=True, stable=True)]
        rank = rank.minimum(len(merits) * order.argsort())
    return Anchored(prior, U, tilt, rank.argsort(stable=True)[:ANCHORS])


def _regular_cholesky(K: Tensor) -> Tensor:
    """The Cholesky factor of a kernel matrix that has no noise."""
    return cholesky(with_noise(K, _JITTER * K.diagonal()))
