"""The default form: a level with own effects, and variances shrunk to nearby ones.

Notation, on the warped scale: configuration i has `n_i` runs with the sum of squares
`S_i`; `own` is the variance of the own effects and `noise` the usual one between runs;
`v0(x)` is the variance between runs around x, which counts as `k0(x)` observations.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from botorch_risk.core.tensors import find_rows, same_point
from botorch_risk.core.tuned import FALL, PSEUDO_RUNS, SATURATION
from botorch_risk.models.anchors import covariance_of
from botorch_risk.models.core import Factor, Prior
from botorch_risk.models.estimator import Estimator, Stage
from botorch_risk.models.level import LevelGP
from botorch_risk.models.pairs import Embedded, pairwise, taken
from botorch_risk.models.quadrature import unwarped
from botorch_risk.models.related import with_related
from botorch_risk.models.replicates import Replicates

_MIN_VARIANCE = 1e-9


def _saturated(squares: Tensor, freedom: Tensor) -> Tensor:
    """The `n x 2` sums of squares and degrees of freedom, as others may count them."""
    return (torch.stack([squares, freedom]) / (1 + freedom / SATURATION)).T


class _Smoother:
    """A kernel average of variances, in which the usual one counts as one more run.

    `columns` are `_saturated` sums of squares and degrees of freedom.
    """

    def __init__(self, columns: Tensor, noise: Tensor, own: Tensor) -> None:
        self._columns = columns
        self._usual = torch.stack([noise, torch.ones_like(noise)])
        self.own = own

    def __call__(self, nearness: Tensor) -> tuple[Tensor, Tensor]:
        """`v0` and `k0` at points with `... x n` weights on the anchors."""
        squares, freedom = ((nearness @ self._columns).relu() + self._usual).unbind(-1)
        v0 = squares / freedom + _MIN_VARIANCE
        # Where own effects are small, neighbours are alike in their variance too. But
        # they are never the same, so however many there are, they count as only a few.
        doubt = (
            2 * self.own / v0 + freedom.reciprocal() + 1 / (PSEUDO_RUNS * SATURATION)
        )
        return v0, doubt.reciprocal() + 1


def _error(data: Replicates, v0: Tensor, k0: Tensor, noise: Tensor) -> Tensor:
    """The variance with which each sample mean is taken to measure its level.

    Half of a run's is the usual one. A few runs that happen to agree, as on a floor,
    would otherwise bend the whole GP to pass through them.
    """
    variance = (k0 * v0 + data.squares) / (k0 + data.count - 1)
    return ((variance + noise) / 2).maximum(data.known) / data.worth


class ShrinkageEstimator(Estimator):
    """A `LevelGP` on the sample means, with `v_i = (k0 v0 + S_i) / (k0 + n_i - 1)`."""

    def __init__(self, gp: LevelGP, sign: int) -> None:
        super().__init__()
        self.gp, self._sign = gp, sign

    @staticmethod
    def weights(count: Tensor) -> Tensor:
        # Otherwise the replicates of the leader would shrink the scale.
        return 1 / count

    def prior(self, data: Replicates) -> Prior:
        return with_related(self.gp.prior(), data.related)

    def stages(self, data: Replicates) -> Iterator[Stage]:
        """One fit, in which `v0` keeps its pattern and follows `noise` in its size."""
        gp = self.gp
        with torch.no_grad():
            v0, k0 = self.solve(data).smoothed
            pattern = v0 / v0.log().mean().exp()
            squares, freedom = _saturated(data.squares / pattern, data.count - 1).sum(0)

        def density() -> Tensor:
            noise = gp.noise
            error = _error(data, noise * pattern, k0, noise) + _MIN_VARIANCE
            prior, tilt = self.prior(data), gp.tilt(data.mix)
            between = prior.log_likelihood(data.U, data.mean, error, tilt)
            within = -(freedom * gp.log_noise + squares / noise) / 2
            return between + within + gp.log_prior()

        yield gp, density

    def solve(self, data: Replicates) -> ShrunkSolution:
        prior, own = self.prior(data), self.gp.kernel.own
        freedom, noise, tilt = data.count - 1, self.gp.noise, self.gp.tilt(data.mix)
        K = covariance_of(prior, data.U, self._sign * data.mean, data.count, tilt=tilt)
        nearness, pooled = K.smoothing(self.gp.kernel.nearness)
        smoother = _Smoother(pooled(_saturated(data.squares, freedom)), noise, own)
        # Two steps of EM: a mean's residual also tells of its noise, so that even
        # configurations with one run show where the variance is high.
        for _ in range(2):
            v0, k0 = smoother(nearness)
            error = _error(data, v0, k0, noise)
            level, weights, precision = K.solve(data.mean, error)
            # Of a guess's residual only this share is noise; the rest is its own error.
            share = v0 / (v0 + data.guessed)
            squares = share * (data.squares + data.count * (error * weights).square())
            columns = _saturated(squares, freedom + error * precision)
            columns = columns * share.square()[:, None]
            smoother = _Smoother(pooled(columns), noise, own)
        return ShrunkSolution(
            *(self.gp, data, level, smoother, K.points, K.anchors),
            *(error, weights, precision, smoother(nearness), data.U[:0]),
        )


@dataclass(frozen=True)
class RunPrediction:
    """What the form expects of the runs at some points, on the warped scale.

    Attributes:
        level: The posterior mean of the level.
        level_variance: Its posterior variance.
        variance: The variance between runs.
        freedom: How many observations that rests on.
        pseudo_runs: How many runs the model is worth, beside a point's own. It is
            more where neighbours say much, until its own runs say more.
        row: The point's row in the data, or -1.
        pending: Its number of expected runs.
        crowding: The expected runs at it and around it, weighted by their nearness.
        runs: The number of runs at all the points, if the host knows it.
    """

    level: Tensor
    level_variance: Tensor
    variance: Tensor
    freedom: Tensor
    pseudo_runs: Tensor
    row: Tensor
    pending: Tensor
    crowding: Tensor
    runs: int | None = None

    @property
    def variance_error(self) -> Tensor:
        """The sd of the variance, as a share of it."""
        return (2 / (self.freedom + self.pending + 2)).sqrt()


@dataclass(frozen=True)
class ShrunkSolution:
    """The estimator conditioned on data, and expecting runs at the `expected` points.

    At the data, which embed as `points`, `error` is the noise of the sample means,
    `weights` is `K^-1 r`, `precision` the diagonal of `K^-1`, and `smoothed` is `v0`
    and `k0`. The `smoother` is on the `anchors`.
    """

    gp: LevelGP
    data: Replicates
    level: Factor
    smoother: _Smoother
    points: Embedded
    anchors: Embedded
    error: Tensor
    weights: Tensor
    precision: Tensor
    smoothed: tuple[Tensor, Tensor]
    expected: Tensor

    def residuals(self) -> Tensor:
        """How far each configuration's mean lies above what the others predict."""
        return self.weights / self.precision

    @property
    def _fitted(self) -> Tensor:
        """What the GP takes each sample mean to measure."""
        return self.data.mean - self.error * self.weights

    def _left_out(self) -> Tensor:
        """Leaving a run out divides its residual by one less its leverage."""
        data = self.data
        leverage = (1 - self.error * self.precision) / data.count
        return (data.z - self._fitted[data.index]) / (1 - leverage[data.index])

    def surprises(self) -> Tensor:
        """Each run's distance from its level over all tasks, were the run left out."""
        bias = self._fitted - self.mean_at(self.data.U)
        return self._left_out() + bias[self.data.index]

    def skill(self) -> Tensor:
        """The t statistic of the correlation between runs and what others predict."""
        if len(z := self.data.z) < 3:
            return z.new_zeros(())
        r = torch.corrcoef(torch.stack([z, z - self._left_out()]))[0, 1]
        return (r * ((len(z) - 2) / (1 - r * r)).sqrt()).nan_to_num(0.0)

    def mean_at(self, U: Tensor) -> Tensor:
        return self.level.mean(U)

    def fall(self, U: Tensor, level: Tensor, sign: int) -> Tensor:
        """`FALL` times the root mean square by which nearby runs lie below the level.

        So a point beside a cliff is suspect before it has fallen.
        """
        with torch.no_grad():
            prior = self.gp.prior()
        data, points = self.data, prior.embed(U)
        runs = data.count / (1 + (data.count - 1) / SATURATION)
        mean, scatter = sign * data.mean, data.squares / data.count / 2

        def mean_square(A: Embedded, B: Embedded) -> Tensor:
            below = (A[-1] - mean).relu_().square_().add_(scatter)
            weight = self.gp.kernel.nearness(A[:-1], B)
            return ((weight * below) @ runs + self.gp.noise / 2) / (weight @ runs + 1)

        points = *points, sign * level[:, None]
        return FALL * pairwise(mean_square, points, self.points).sqrt()

    def predict(self, U: Tensor) -> RunPrediction:
        points, near = self.level.prior.embed(U), self.gp.kernel.nearness
        pending = crowding = U.new_zeros(U.shape[:-1])
        if m := len(self.expected):
            pending = same_point(U[..., None, :], self.expected).sum(-1)
            crowding = near(points, taken(self.level.points, slice(-m, None))).sum(-1)
        level, row = self.level.marginal_at(points), find_rows(U, self.data.U)
        smoothed = self.smoother(pairwise(near, points, self.anchors))
        return self._prediction(level, smoothed, row, pending, crowding)

    def predict_at_data(self) -> RunPrediction:
        """`predict` at the configurations that have been run, with no new solve."""
        if len(self.expected) or self.data.mix is not None:
            return self.predict(self.data.U)
        noise, level, none = self.error, self._fitted, torch.zeros_like(self.error)
        variance = (noise - noise.square() * self.precision).clamp_min(1e-14)
        row = torch.arange(len(noise), device=noise.device)
        at = self._prediction((level, variance), self.smoothed, row, none, none)
        return replace(at, runs=len(self.data.y))

    def _prediction(
        self,
        level: tuple[Tensor, Tensor],
        smoothed: tuple[Tensor, Tensor],
        row: Tensor,
        pending: Tensor,
        crowding: Tensor,
    ) -> RunPrediction:
        data, (v0, k0) = self.data, smoothed
        runs = data.runs_at[row]
        freedom = k0 + (runs - 1).clamp_min(0)
        return RunPrediction(
            *level,
            torch.addcmul(data.squares[row] * (row >= 0), k0, v0) / freedom,
            freedom,
            PSEUDO_RUNS * (k0 + runs) / (1 + runs),
            row,
            pending,
            crowding,
        )

    def moments(self, U: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        at = self.predict(U)
        mean, slope, variance = self._unwarped(at)
        mean_sd = slope * at.level_variance.sqrt()
        return mean, mean_sd, variance, variance * at.variance_error

    def mean_joint(self, U: Tensor) -> tuple[Tensor, Tensor]:
        mean, slope, _ = self._unwarped(self.predict(U))
        return mean, slope[..., None] * self.level.joint(U)[1] * slope[..., None, :]

    def variance_joint(self, U: Tensor) -> tuple[Tensor, Tensor]:
        (*_, variance, sd), points = self.moments(U), self.level.prior.embed(U)
        nearness = self.gp.kernel.nearness(points, points)
        return variance, sd[..., None] * nearness * sd[..., None, :]

    def _unwarped(self, at: RunPrediction) -> tuple[Tensor, Tensor, Tensor]:
        return unwarped(self.data.warp, at.level, at.variance)

    def expecting(self, U: Tensor) -> ShrunkSolution:
        level = self.level.expecting(U, self.predict(U).variance)
        return replace(self, level=level, expected=torch.cat([self.expected, U]))
