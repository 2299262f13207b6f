"""The level early in training, as a guide to the level at the end.

The final level is `slope * early level + a GP of its own`. With the early level at its
posterior, that is again a GP: the recursive form of co-kriging (Kennedy and O'Hagan,
2000; Le Gratiet, 2013).
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from botorch_risk.core.tuned import SETTLED
from botorch_risk.models.core import (
    Embedded,
    Factor,
    Prior,
    log_density,
    neighbourhoods,
    with_noise,
)

# The parts of an embedded point that follow those of the final level's own GP.
_EARLY, _WHITENED, _MOMENTS = slice(3, 6), 6, 7


@dataclass(frozen=True)
class Guide:
    """The posterior of the early level, in its own standardised units.

    Attributes:
        level: That posterior.
        centre: The early level of the average configuration run at full length.
        own: The variance of its own effects.
        noise: The typical variance between early values of one configuration.
    """

    level: Factor
    centre: Tensor
    own: Tensor
    noise: Tensor

    def added_to(self, rest: Prior, slope: Tensor) -> Prior:
        """The prior of the final level.

        A point embeds as the three parts of `rest`, the three of the early GP, its
        whitened covariance with the early data, and its early mean and variance.
        """
        early, weight = self.level.prior, slope.square()

        def embed(U: Tensor) -> Embedded:
            points = early.embed(U)
            mean, whitened = self.level.project(points)
            variance = (early.variance(points) - whitened.square().sum(-1)).clamp_min(0)
            moments = torch.stack([mean - self.centre, variance], dim=-1)
            return *rest.embed(U), *points, whitened, moments

        def covariance(A: Embedded, B: Embedded) -> Tensor:
            unknown = early.covariance(A[_EARLY], B[_EARLY])
            unknown = unknown - A[_WHITENED] @ B[_WHITENED].mT
            return rest.covariance(A, B).addcmul(unknown, weight)

        return Prior(
            lambda A: rest.mean(A) + slope * A[_MOMENTS][..., 0],
            embed,
            covariance,
            lambda A: rest.variance(A) + weight * A[_MOMENTS][..., 1],
        )

    def likelihood(
        self, U: Tensor, y: Tensor
    ) -> Callable[[Prior, Tensor, Tensor], Tensor]:
        """`added_to(rest, slope).log_likelihood(U, y, noise)`, in those three.

        The early posterior is the costly part, and stays the same throughout a fit.
        """
        early = [(rows, *self.level.joint(U[rows])) for rows in neighbourhoods(U)]

        def given(rest: Prior, slope: Tensor, noise: Tensor) -> Tensor:
            total = y.new_zeros(())
            for rows, mean, unknown in early:
                points = rest.embed(U[rows])
                K = rest.covariance(points, points).addcmul(unknown, slope.square())
                residual = y[rows] - rest.mean(points) - slope * (mean - self.centre)
                total = total + log_density(with_noise(K, noise[rows]), residual)
            return total

        return given

    def revealed(self, points: Embedded, slope: Tensor) -> Tensor:
        """How much of the final level's variance one early value removes.

        Where the early level is known far better than one value could tell it, this
        fades: more of them there would only put off the full run that has to decide.
        """
        variance = points[_MOMENTS][..., 1]
        share = variance / (variance + self.noise)
        return slope.square() * variance * share * (share / SETTLED).clamp_max(1)
