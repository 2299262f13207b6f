"""The default form: a level with own effects, and variances shrunk to nearby ones.

Notation, in standardised units: configuration i has `n_i` runs with the sum of squares
`S_i`; `tau` is the variance of the own effects; `v0(x)` is the prior variance between
runs, which counts as `k0(x)` observations.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from botorch_risk.core.tensors import find_rows, same_point
from botorch_risk.models.core import Embedded, Factor, Prior
from botorch_risk.models.estimator import Estimator, Stage
from botorch_risk.models.guide import Guide
from botorch_risk.models.latent import LevelGP
from botorch_risk.models.replicates import Replicates

_MIN_VARIANCE = 1e-9
_POOL = 0.75  # The pooled variance counts as this many observations in `v0`.
_SATURATION = 3  # No configuration counts as more than this many in its neighbours'.
_MIN_PSEUDO_RUNS = 1.5


class _Smoother:
    """A kernel average of the configurations' variances, towards the pooled one."""

    def __init__(self, squares: Tensor, freedom: Tensor, tau: Tensor) -> None:
        columns = torch.stack([squares, freedom], dim=-1)
        self._columns = columns / (1 + freedom[:, None] / _SATURATION)
        squares, freedom = self._columns.sum(0)
        pooled = (squares + _POOL * tau) / (freedom + _POOL)
        self._pool = _POOL * torch.stack([pooled, torch.ones_like(pooled)])
        self.tau = tau

    def __call__(self, nearness: Tensor) -> tuple[Tensor, Tensor]:
        """`v0` and `k0` at points with `... x n` weights on the configurations."""
        squares, freedom = (nearness @ self._columns + self._pool).unbind(-1)
        v0 = squares / freedom + _MIN_VARIANCE
        # Where own effects are small, neighbours are alike in their variance too.
        return v0, (2 * self.tau / v0 + freedom.reciprocal()).reciprocal() + 1


class ShrinkageEstimator(Estimator):
    """A `LevelGP` on the sample means, with `v_i = (k0 v0 + S_i) / (k0 + n_i - 1)`.

    Args:
        levels: For each input, its number of labels; 0 for a numeric one.
        guided: Whether the data come with a `Guide`.
    """

    def __init__(self, levels: list[int], guided: bool) -> None:
        super().__init__()
        self.gp = LevelGP(levels, guided)

    @staticmethod
    def weights(count: Tensor) -> Tensor:
        # Otherwise the replicates of the leader would shrink the scale.
        return 1 / count

    def stages(self, data: Replicates) -> Iterator[Stage]:
        replicated = bool((data.count > 1).any())
        with torch.no_grad():
            fixed = self.solve(data).level.noise if replicated else None
            guided = data.guide.likelihood(data.U, data.mean) if data.guide else None

        def density() -> Tensor:
            # Without replicates, half of what the trend leaves is taken as noise.
            noise = self.gp.own.maximum(data.known) if fixed is None else fixed
            if guided is None:
                likelihood = self.gp.prior().log_likelihood(data.U, data.mean, noise)
            else:
                likelihood = guided(self.gp.prior(), self.gp.slope, noise)
            return likelihood + self.gp.log_prior()

        yield self.gp, density

    def _prior(self, data: Replicates) -> tuple[Prior, Tensor]:
        """The prior of the level, and `tau`."""
        if data.guide is None:
            return self.gp.prior(), self.gp.own
        slope = self.gp.slope
        tau = self.gp.own + slope.square() * data.guide.own
        return data.guide.added_to(self.gp.prior(), slope), tau

    def solve(self, data: Replicates) -> ShrunkSolution:
        (prior, tau), freedom = self._prior(data), data.count - 1
        points = prior.embed(data.U)
        K = prior.covariance(points, points)
        nearness = self.gp.nearness(points[0], points[0])
        smoother = _Smoother(data.squares, freedom, tau)
        # Two steps of EM: a mean's residual also tells of its noise, so that even
        # configurations with one run show where the variance is high.
        for _ in range(2):
            v0, k0 = smoother(nearness)
            variance = (k0 * v0 + data.squares) / (k0 + freedom)
            noise = variance.maximum(data.known) / data.count
            level = Factor.of(prior, points, K, data.mean, noise)
            precision = level.precision_diagonal()
            squares = data.squares + data.count * (noise * level.weights).square()
            smoother = _Smoother(squares, freedom + noise * precision, tau)
        return ShrunkSolution(
            self.gp, data, level, smoother, precision, smoother(nearness), data.U[:0]
        )


@dataclass(frozen=True)
class RunPrediction:
    """What the form expects of the runs at some points.

    Attributes:
        level: The posterior mean of the level.
        level_variance: Its posterior variance.
        variance: The variance between runs.
        freedom: How many observations that rests on.
        pseudo_runs: How many runs the model is worth, beside a point's own.
        row: The point's row in the data, or -1.
        pending: Its number of expected runs.
        crowding: The expected runs at it and around it, weighted by their nearness.
        revealed: The level variance that a short run would remove; 0 with no guide.
    """

    level: Tensor
    level_variance: Tensor
    variance: Tensor
    freedom: Tensor
    pseudo_runs: Tensor
    row: Tensor
    pending: Tensor
    crowding: Tensor
    revealed: Tensor

    @property
    def variance_sd(self) -> Tensor:
        return self.variance * (2 / (self.freedom + self.pending + 2)).sqrt()


@dataclass(frozen=True)
class ShrunkSolution:
    """The estimator conditioned on data, and expecting runs at the `expected` points.

    `precision` is the diagonal of `K^-1` and `smoothed` is `v0` and `k0`, at the data.
    """

    gp: LevelGP
    data: Replicates
    level: Factor
    smoother: _Smoother
    precision: Tensor
    smoothed: tuple[Tensor, Tensor]
    expected: Tensor

    def surprise(self) -> Tensor:
        """How many sd each configuration's mean lies from what the others predict."""
        return self.level.weights[: len(self.data.U)] / self.precision.sqrt()

    def guide_for(self, U: Tensor) -> Guide:
        """This level as the guide of a model with data at `n x d` points."""
        noise = (self.level.noise * self.data.count).mean()
        centre = self.level.marginal(U)[0].mean()
        return Guide(self.level, centre, self.smoother.tau, noise)

    def predict(self, U: Tensor) -> RunPrediction:
        n, points = len(self.data.U), self.level.prior.embed(U)
        nearness = self.gp.nearness(points[0], self.level.points[0])
        pending = crowding = U.new_zeros(U.shape[:-1])
        if len(self.expected):
            pending = same_point(U[..., None, :], self.expected).sum(-1)
            nearness, crowding = nearness[..., :n], nearness[..., n:].sum(-1)
        level, row = self.level.marginal_at(points), find_rows(U, self.data.U)
        return self._prediction(
            points, level, self.smoother(nearness), row, pending, crowding
        )

    def predict_at_data(self) -> RunPrediction:
        """`predict` at the configurations that have been run, with no new solve."""
        if len(self.expected):
            return self.predict(self.data.U)
        noise, none = self.level.noise, torch.zeros_like(self.precision)
        level = self.data.mean - noise * self.level.weights
        variance = (noise - noise.square() * self.precision).clamp_min(1e-14)
        row = torch.arange(len(noise), device=noise.device)
        return self._prediction(
            self.level.points, (level, variance), self.smoothed, row, none, none
        )

    def _prediction(
        self,
        points: Embedded,
        level: tuple[Tensor, Tensor],
        smoothed: tuple[Tensor, Tensor],
        row: Tensor,
        pending: Tensor,
        crowding: Tensor,
    ) -> RunPrediction:
        data, (v0, k0) = self.data, smoothed
        freedom = k0 + (data.runs_at[row] - 1).clamp_min(0)
        if data.guide is None:
            revealed = torch.zeros_like(v0)
        else:
            revealed = data.guide.revealed(points, self.gp.slope)
        return RunPrediction(
            *level,
            torch.addcmul(data.squares[row] * (row >= 0), k0, v0) / freedom,
            freedom,
            v0 / self.smoother.tau + _MIN_PSEUDO_RUNS,
            row,
            pending,
            crowding,
            revealed,
        )

    def moments(self, U: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        at = self.predict(U)
        return at.level, at.level_variance.sqrt(), at.variance, at.variance_sd

    def mean_joint(self, U: Tensor) -> tuple[Tensor, Tensor]:
        return self.level.joint(U)

    def variance_joint(self, U: Tensor) -> tuple[Tensor, Tensor]:
        at, scaled = self.predict(U), self.level.prior.embed(U)[0]
        sd = at.variance_sd
        return at.variance, sd[..., None] * self.gp.nearness(scaled, scaled) * sd[
            ..., None, :
        ]

    def expecting(self, U: Tensor) -> ShrunkSolution:
        level = self.level.expecting(U, self.predict(U).variance)
        return replace(self, level=level, expected=torch.cat([self.expected, U]))
