"""The two GPs of RAHBO (Makarova, Usmanova, Bogunovic and Krause, 2021)."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from botorch_risk.models.core import Factor, Prior
from botorch_risk.models.estimator import Estimator, Stage
from botorch_risk.models.latent import LatentGP
from botorch_risk.models.replicates import Replicates

# No run is taken as exact: this share of the outcomes' variance keeps K regular.
MIN_NOISE = 1e-6


class TwoGPEstimator(Estimator):
    """One GP on the sample variances, and one on the sample means.

    A mean of n runs has noise `ucb_v(x) / n`, and a sample variance has a learned
    noise over `n - 1`. Until some configuration has two runs, the variance is one
    level that the GP of the mean learns as its noise.

    Args:
        levels: For each input, its number of labels; 0 for a numeric one.
        beta: `ucb_v` is the posterior mean plus `sqrt(beta)` sd.
    """

    def __init__(self, levels: list[int], beta: float) -> None:
        super().__init__()
        self.mean_gp, self.variance_gp = LatentGP(levels), LatentGP(levels)
        self.width = math.sqrt(beta)

    def prior(self, data: Replicates) -> Prior:
        return self.mean_gp.prior()

    def stages(self, data: Replicates) -> Iterator[Stage]:
        def density(gp: LatentGP, U: Tensor, y: Tensor, noise: Tensor) -> Tensor:
            return gp.prior().log_likelihood(U, y, noise) + gp.log_prior()

        replicated = bool((data.count > 1).any())
        if replicated:
            yield (
                self.variance_gp,
                lambda: density(self.variance_gp, *self._sample_variances(data)),
            )
        fixed = self._noise(data, self._variance(data)) if replicated else None

        def mean_density() -> Tensor:
            noise = self._noise(data, self._variance(data)) if fixed is None else fixed
            return density(self.mean_gp, data.U, data.mean, noise)

        yield self.mean_gp, mean_density

    def solve(self, data: Replicates) -> PlainSolution:
        variance = self._variance(data)
        noise = self._noise(data, variance)
        mean = self.mean_gp.prior().condition(data.U, data.mean, noise)
        return PlainSolution(data, mean, variance)

    def _unit(self, data: Replicates) -> Tensor:
        """The typical variance; the GP models `v / unit - 1`."""
        replicated = data.count > 1
        if not replicated.any():
            return self.mean_gp.noise / (1 + self.width)
        return (data.squares / (data.count - 1))[replicated].mean() + MIN_NOISE

    def _sample_variances(self, data: Replicates) -> tuple[Tensor, Tensor, Tensor]:
        replicated = data.count > 1
        freedom = data.count[replicated] - 1
        y = data.squares[replicated] / freedom / self._unit(data) - 1
        return data.U[replicated], y, self.variance_gp.noise / freedom + MIN_NOISE

    def _variance(self, data: Replicates) -> _Variance:
        factor = self.variance_gp.prior().condition(*self._sample_variances(data))
        return _Variance(factor, self._unit(data), self.width, self.variance_gp.noise)

    def _noise(self, data: Replicates, variance: _Variance) -> Tensor:
        return variance.upper(data.U).maximum(data.known) / data.count


@dataclass(frozen=True)
class _Variance:
    factor: Factor
    unit: Tensor
    width: float
    noise: Tensor

    def marginal(self, U: Tensor) -> tuple[Tensor, Tensor]:
        mean, variance = self.factor.marginal(U)
        return self.unit * (mean + 1).clamp_min(0), self.unit * variance.sqrt()

    def upper(self, U: Tensor) -> Tensor:
        mean, sd = self.marginal(U)
        return mean + self.width * sd + MIN_NOISE


@dataclass(frozen=True)
class PlainSolution:
    """`TwoGPEstimator` conditioned on data."""

    data: Replicates
    level: Factor
    variance: _Variance

    def moments(self, U: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        mean, variance = self.level.marginal(U)
        return mean, variance.sqrt(), *self.variance.marginal(U)

    def mean_at(self, U: Tensor) -> Tensor:
        return self.level.marginal(U)[0]

    def fall(self, U: Tensor, level: Tensor, sign: int) -> Tensor:
        """The widest gap between two runs of any one configuration."""
        data, z = self.data, sign * self.data.z
        best = (sign * data.mean).scatter_reduce(0, data.index, z, "amax")
        return (best[data.index] - z).max().expand(len(U))

    def mean_joint(self, U: Tensor) -> tuple[Tensor, Tensor]:
        return self.level.joint(U)

    def variance_joint(self, U: Tensor) -> tuple[Tensor, Tensor]:
        mean, covariance = self.variance.factor.joint(U)
        unit = self.variance.unit
        return unit * (mean + 1).clamp_min(0), unit.square() * covariance

    def expecting(self, U: Tensor) -> PlainSolution:
        variance = self.variance
        noise = torch.ones_like(U[:, 0]) * variance.noise + MIN_NOISE
        return PlainSolution(
            self.data,
            self.level.expecting(U, variance.upper(U)),
            replace(variance, factor=variance.factor.expecting(U, noise)),
        )
