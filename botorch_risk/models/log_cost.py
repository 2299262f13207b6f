"""The default cost model: a heteroscedastic GP of log cost that grows with length."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from botorch.acquisition.objective import PosteriorTransform
from botorch.posteriors import Posterior, TransformedPosterior
from torch import Tensor

from botorch_risk.core.errors import InputError, UnsupportedError
from botorch_risk.core.tensors import constant, distinct_rows
from botorch_risk.models.anchors import covariance_of
from botorch_risk.models.core import Factor, Prior, matern52, pooled, squared_distances
from botorch_risk.models.cost import CostModel
from botorch_risk.models.estimator import Stage
from botorch_risk.models.latent import Hyperparameters
from botorch_risk.models.training import check_size

_MIN_NOISE = 1e-6
# Far outside the data, a variance may grow no further than this on the log scale.
_MAX_VARIANCE = 30.0


class _CostGP(Hyperparameters):
    """A line and a Matérn 5/2 term in the configuration, and a power of the length."""

    def __init__(self, levels: list[int]) -> None:
        d = len(levels)
        super().__init__(
            levels,
            {
                "log_lengthscale": ([math.log(0.3 * math.sqrt(d))] * d, 1.0),
                "log_outputscale": (math.log(0.1), 1.5),
                "log_linear": (math.log(0.5), 2.0),
                "log_own": (math.log(0.003), 1.5),
                "log_power": (0.0, 0.3),
                "log_rate": (math.log(0.03), 2.0),
                "log_overhead": (math.log(0.03), 1.5),
                "log_noise": (math.log(0.02), 1.5),
                "noise_slopes": ([0.0] * d, 0.7),
                "noise_power": (0.0, 0.4),
            },
        )

    def prior(self, level: Tensor) -> Prior:
        lengthscale = self.log_lengthscale.double().exp()
        outputscale = self.log_outputscale.double().exp()
        slopes = (self.log_linear.double() / 2).exp().expand_as(lengthscale)
        middle = constant(tuple(0.5 * (not n) for n in self.levels), slopes.device)
        return Prior(
            lambda A: level,
            lambda U: (
                self.scaled(U, lengthscale),
                self.scaled(U - middle, 1 / slopes),
            ),
            lambda A, B: (A[1] @ B[1].mT + 1).addcmul(
                matern52(squared_distances(A[0], B[0])), outputscale
            ),
            lambda A: A[1].square().sum(-1) + (1 + outputscale),
        )

    def growth(self, length: Tensor) -> Tensor:
        """`log(overhead + length ^ power) + rate * length`, which only rises."""
        power = self.log_power.double().exp()
        log = torch.logaddexp(self.log_overhead.double(), power * length.log())
        return log + self.log_rate.double().exp() * length

    def noise(self, U: Tensor, length: Tensor) -> Tensor:
        """The variance of log cost between runs."""
        tilt = (U.clamp(0, 1) - 0.5) @ self.noise_slopes.double()
        tilt = tilt + self.noise_power * length.clamp(0.01, 1).log()
        return (self.log_noise + tilt).exp() + _MIN_NOISE

    @property
    def own(self) -> Tensor:
        """The variance of what no neighbour tells of a configuration."""
        return self.log_own.double().exp()


class LogCostModel(CostModel):
    """`log cost = m(x) + log(overhead + t ^ power) + rate * t + noise`; `m` is a GP.

    Costs are log-normal, so they are positive and may span many orders of magnitude.
    The noise's variance is log-linear in x and log t. Before any short run has been
    seen, cost is about proportional to the length t.

    Args:
        train_Z: `runs x d` inputs.
        seconds: `runs x 1` (or `runs`) positive costs, in any unit.
        bounds: `2 x d` bounds of the inputs; by default those of the data.
        categorical: Dimensions whose whole numbers are labels with no order.
        length_dim: The input that is the training length, or None if there is none.

    Example:
        >>> cost = fit_model(LogCostModel(train_Z, seconds, bounds))
        >>> cost.posterior(Z, observation_noise=True).mean
    """

    def __init__(
        self,
        train_Z: Tensor,
        seconds: Tensor,
        bounds: Tensor | None = None,
        *,
        categorical: Sequence[int] = (),
        length_dim: int | None = -1,
    ) -> None:
        super().__init__(train_Z, seconds, bounds, categorical=categorical)
        d = len(self.levels)
        if length_dim is not None and not (
            length_dim in range(-d, d)
            and self.bounds[0, length_dim] >= 0
            and self.bounds[1, length_dim] > 0
        ):
            raise InputError(
                f"Input {length_dim} of {d} is no training length, which starts at 0 "
                "or above. Set length_dim to the right one, or to None."
            )
        self.length_dim = length_dim
        self.gp = _CostGP(self.levels)
        self._follow(self.train_Z)
        check_size(self._configurations[0])

    @property
    def floor(self) -> Tensor:
        return super().floor / 1e3

    def fit_stages(self) -> Iterator[Stage]:
        def density() -> Tensor:
            prior, U, y, noise, within = self._observations()
            return prior.log_likelihood(U, y, noise) + within + self.gp.log_prior()

        yield self.gp, density

    def moments(self, Z: Tensor) -> tuple[Tensor, Tensor]:
        U, length = self._split(Z)
        level, variance = self._factor.marginal(U)
        variance = variance + self.gp.noise(U, length) + self.gp.own
        mean, variance = _lognormal(
            level + self.gp.growth(length), self._widening * variance
        )
        return mean, variance.sqrt()

    def mean_joint(self, X: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and covariance of the expected *log* cost."""
        U, length = self._split(X)
        level, covariance = self._factor.joint(U)
        return level + self.gp.growth(length), self._widening * covariance

    def run_variance(self, X: Tensor) -> Tensor:
        """The variance of *log* cost between runs."""
        return self._widening * (self.gp.noise(*self._split(X)) + self.gp.own)

    def log_posterior(self, X: Tensor, observation_noise: bool = False) -> Posterior:
        """The Gaussian posterior of log cost."""
        return super().posterior(X, observation_noise=observation_noise)

    def posterior(
        self,
        X: Tensor,
        output_indices: list[int] | None = None,
        observation_noise: bool | Tensor = False,
        posterior_transform: PosteriorTransform | None = None,
        **_: Any,
    ) -> Posterior:
        """The log-normal posterior of the typical cost, or with noise of one run's."""
        if posterior_transform is not None or isinstance(observation_noise, Tensor):
            raise UnsupportedError(
                "A log-normal posterior takes no transform, and no tensor of noise."
            )
        return TransformedPosterior(
            super().posterior(X, output_indices, observation_noise),
            torch.exp,
            lambda mean, variance: _lognormal(mean, variance)[0],
            lambda mean, variance: _lognormal(mean, variance)[1],
        )

    @property
    def _widening(self) -> float:
        """The factor on variances that allows for overfitted hyperparameters.

        It is about `1 + their number / runs`, but less for the very first runs, which
        cannot move them from their priors.
        """
        runs, fitted = len(self.seconds), sum(p.numel() for p in self.gp.parameters())
        return 1 + fitted * runs / (runs + 5) ** 2

    def _split(self, Z: Tensor) -> tuple[Tensor, Tensor]:
        """Unit inputs with the length held still, and the length over its bound."""
        U, dim = self._unit(Z), self.length_dim
        if dim is None:
            return U, torch.ones_like(U[..., 0])
        U[..., dim] = 0.5
        return U, (Z[..., dim].double() / self.bounds[1, dim]).clamp_min(1e-9)

    @property
    def _configurations(self) -> tuple[Tensor, Tensor]:
        """The distinct configurations, and the position among them of each run's."""
        return self._cached(
            "configurations",
            lambda: distinct_rows(self._split(self.train_Z)[0]),
        )

    def _summaries(self) -> dict[str, Any]:
        return {"configurations": self._configurations}

    def _observations(self) -> tuple[Prior, Tensor, Tensor, Tensor, Tensor]:
        (U, index), (runs, length) = self._configurations, self._split(self.train_Z)
        y = self.seconds.double().log() - self.gp.growth(length)
        y, noise, within = pooled(y, self.gp.noise(runs, length), index, len(U))
        return self.gp.prior(y.mean()), U, y, noise + self.gp.own, within

    @property
    def _factor(self) -> Factor:
        def solve() -> Factor:
            prior, U, y, noise, _ = self._observations()
            return covariance_of(prior, U, -noise).posterior(y, noise)

        return self._current("factor", solve)


def _lognormal(mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and variance of the exponential of a normal."""
    variance = variance.clamp_max(_MAX_VARIANCE)
    mean = (mean + variance / 2).clamp(-100, 100).exp()
    return mean, mean.square() * variance.expm1()
