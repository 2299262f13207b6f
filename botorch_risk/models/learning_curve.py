"""BOIL's GP over configurations and lengths (Nguyen, Schulze and Osborne, 2020)."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator, Sequence
from typing import Self

import torch
from torch import Tensor

from botorch_risk.errors import InputError, check_integer, check_number
from botorch_risk.models.base import BoxModule
from botorch_risk.models.core import Factor, Prior, matern52, pooled, squared_distances
from botorch_risk.models.curves import as_table, compress
from botorch_risk.models.form import Stage
from botorch_risk.models.latent import Hyperparameters
from botorch_risk.models.posterior import GaussianModel
from botorch_risk.models.training import check_inputs, check_size, input_bounds
from botorch_risk.runs import Curve
from botorch_risk.tensors import standardisation

_MIN_NOISE = 1e-6


class _CurveGP(Hyperparameters):
    """A product of Matérn 5/2 kernels in x and t, and the compression's shape."""

    def __init__(self, levels: list[int]) -> None:
        d = len(levels)
        super().__init__(
            levels,
            {
                "constant": (0.0, 1.0),
                "log_lengthscale": ([math.log(0.3 * math.sqrt(d))] * d, 1.0),
                "log_timescale": (0.0, 1.0),
                "log_outputscale": (0.0, 1.5),
                "log_noise": (math.log(0.1), 1.5),
                "midpoint": (0.0, 1.5),
                "log_growth": (0.0, 0.5),
            },
        )

    @property
    def noise(self) -> Tensor:
        return self.log_noise.double().exp() + _MIN_NOISE

    def prior(self) -> Prior:
        lengthscale = self.log_lengthscale.double().exp()
        timescale = self.log_timescale.double().exp()
        outputscale = self.log_outputscale.double().exp()
        return Prior(
            lambda A: self.constant.double(),
            lambda U: (self.scaled(U[..., :-1], lengthscale), U[..., -1:] / timescale),
            lambda A, B: (
                matern52(squared_distances(A[0], B[0]))
                * matern52(squared_distances(A[1], B[1]))
                * outputscale
            ),
            lambda A: outputscale,
        )


class LearningCurveGP(BoxModule, GaussianModel):
    """A GP of the compressed learning curve at z = (configuration, training length).

    A curve up to a step is compressed to its logistically weighted mean, in the
    outcome's units. `fit_model` learns the weights with the kernel, and then augments
    the ends of the curves with earlier points of them.

    Args:
        train_X: `runs x d` configurations.
        curves: The curve of each run. NaN before its end is a gap.
        max_steps: The full training length. Inputs are `d + 1` wide, and end with a
            number of steps up to this.
        bounds: `2 x d` bounds of the configurations; by default those of the data.
        categorical: Dimensions whose whole numbers are labels with no order.
        max_added: The most earlier points added from one curve.
        log_condition: No point is added that would take the natural log of the kernel
            matrix's condition number beyond this.

    Attributes:
        used: Which of the `runs x points` points of the curves the GP has.
        considered: How many of the curves augmentation has been through.

    Example:
        >>> model = fit_model(LearningCurveGP(train_X, curves, 10_000, bounds))
        >>> model.posterior(torch.tensor([[0.5, 10_000.0]])).mean
    """

    train_X: Tensor
    table: Tensor
    real: Tensor
    used: Tensor

    def __init__(
        self,
        train_X: Tensor,
        curves: Sequence[Curve],
        max_steps: float,
        bounds: Tensor | None = None,
        *,
        categorical: Sequence[int] = (),
        max_added: int = 10,
        log_condition: float = 15.0,
    ) -> None:
        super().__init__()
        X = check_inputs("train_X", train_X)
        if len(curves) != len(X):
            raise InputError(f"Got {len(X)} configurations and {len(curves)} curves.")
        self.max_steps = check_number("max_steps", max_steps, minimum=0)
        self.max_added = check_integer("max_added", max_added, minimum=0)
        self.log_condition = check_number("log_condition", log_condition, minimum=0)
        self._keep(train_X=X, table=as_table(curves, max_steps).to(X.device))
        self._set_box(X, input_bounds(X, bounds, None), categorical)
        self.gp = _CurveGP(self.levels)
        lengths = self.bounds.new_tensor([[0], [max_steps]])
        self.bounds = torch.cat([self.bounds, lengths], dim=1)
        steps = self.table[0]
        # Padding repeats a curve's end, so only the first of equal steps is a point.
        self._keep(real=steps.diff(prepend=torch.zeros_like(steps[:, :1])) > 0)
        self._keep(used=self.real & (steps == steps[:, -1:]))
        self.considered = 0
        self._follow(X)
        check_size(self._points[0])

    def fit_stages(self) -> Iterator[Stage]:
        """Fit, augment at the new hyperparameters, and fit again if that added any."""

        def density() -> Tensor:
            y, noise, within, _, _ = self._targets(self._compressed())
            likelihood = self.gp.prior().log_likelihood(self._points[0], y, noise)
            return likelihood + within + self.gp.log_prior()

        yield self.gp, density
        if self.augment():
            yield self.gp, density

    def augment(self) -> int:
        """Add points of the curves not yet considered; returns how many.

        From each curve in turn come the points at which the GP is least certain,
        until the condition number or `max_added` is reached.
        """
        before, prior = int(self.used.sum()), self.gp.prior()
        for run in range(self.considered, len(self.train_X)):
            if not self._augment(run, prior):
                break
        self.considered = len(self.train_X)
        self._clear_cache()
        return int(self.used.sum()) - before

    def _augment(self, run: int, prior: Prior) -> bool:
        """Add points of one curve; returns whether there is room for more."""
        # The runs up to this one, so that the result does not depend on batching.
        U = self._inputs[: run + 1][self.used[: run + 1]].unique(dim=0)
        options = (self.real[run] & ~self.used[run]).nonzero().flatten().tolist()
        if not self._well_conditioned(prior, U):
            return False
        for _ in range(min(self.max_added, len(options))):
            noise = self.gp.noise.expand(len(U))
            factor = prior.condition(U, torch.zeros_like(noise), noise)
            point = options.pop(factor.marginal(self._inputs[run, options])[1].argmax())
            U = torch.cat([U, self._inputs[run, point][None]]).unique(dim=0)
            if not self._well_conditioned(prior, U):
                break
            self.used[run, point] = True
        return True

    def _well_conditioned(self, prior: Prior, U: Tensor) -> bool:
        # The largest row sum bounds the top eigenvalue, and the Cholesky factor exists
        # if the bottom one exceeds the shift. That is far quicker than the spectrum.
        K = prior.kernel(U)
        K.diagonal().sub_(K.sum(-1).max() * math.exp(-self.log_condition))
        return not torch.linalg.cholesky_ex(K).info

    @property
    def added(self) -> list[list[int]]:
        """The `[curve, point]` positions that augmentation has added."""
        return (self.used & (self.table[0] < self.table[0, :, -1:])).nonzero().tolist()

    def restore(self, added: list[list[int]], considered: int) -> None:
        """Take over the augmentation of a model that had the first of these curves."""
        runs, points = self.used.shape
        if kept := [pair for pair in added if pair[0] < runs and pair[1] < points]:
            self.used[tuple(zip(*kept, strict=True))] = True
        self.used &= self.real
        self.considered = considered
        self._clear_cache()

    @property
    def train_Z(self) -> Tensor:
        """The distinct `n x (d + 1)` inputs: ends of curves, and added points."""
        return self._raw_inputs[self.used].unique(dim=0)

    def mean_joint(self, X: Tensor) -> tuple[Tensor, Tensor]:
        factor, offset, scale = self._solution
        mean, covariance = factor.joint(self._unit(X))
        return offset + scale * mean, scale.square() * covariance

    def run_variance(self, X: Tensor) -> Tensor:
        return (self._solution[2].square() * self.gp.noise).expand(X.shape[:-1])

    def expecting(self, Z: Tensor) -> Self:
        """A view in which runs at `m x (d + 1)` points came out as predicted.

        They count as all but exact, or a batch would pile up on one point.
        """
        factor, *units = self._solution
        noise = self.gp.noise.expand(len(Z)) / 100
        return self._view(factor.expecting(self._unit(Z), noise), *units)

    def uncompressed(self) -> Self:
        """A view that predicts the curve's own value at a step, by the same kernel.

        Single values are rougher than their means, so the scale is estimated anew.
        """
        y, noise, _, offset, scale = self._targets(self.table[2].double())
        prior, (U, index) = self.gp.prior(), self._points
        rest = (self.table[2][self.used] - offset) / scale - y[index]
        weights = prior.condition(U, y, noise).weights
        squares = weights @ (y - self.gp.constant) + rest @ rest / self.gp.noise
        wider = ((squares + 1) / (len(index) + 1)).sqrt()
        level = self.gp.constant
        factor = prior.condition(U, level + (y - level) / wider, noise)
        return self._view(factor, offset + scale * level * (1 - wider), scale * wider)

    @property
    def batch_shape(self) -> torch.Size:
        return torch.Size()

    def _view(self, factor: Factor, offset: Tensor, scale: Tensor) -> Self:
        view = copy.copy(self)
        view._cache = {"solution": (factor, offset, scale)}
        return view

    @property
    def _raw_inputs(self) -> Tensor:
        steps = self.table[0, ..., None]
        return torch.cat(
            [self.train_X[:, None].expand(*steps.shape[:2], -1), steps], -1
        )

    @property
    def _inputs(self) -> Tensor:
        return self._cached("inputs", lambda: self._unit(self._raw_inputs))

    @property
    def _points(self) -> tuple[Tensor, Tensor]:
        """The distinct unit inputs, and the position among them of each used point."""
        return self._cached(
            "points", lambda: self._inputs[self.used].unique(dim=0, return_inverse=True)
        )

    def _compressed(self) -> Tensor:
        times, values = self.table[0].double() / self.max_steps, self.table[1].double()
        gp = self.gp
        return compress(times, values, gp.midpoint, gp.log_growth.double().exp())

    def _targets(self, values: Tensor) -> tuple[Tensor, ...]:
        """Pool the used values, standardised so that no shape can win by shrinking."""
        (U, index), y = self._points, values[self.used]
        offset, scale = standardisation(y, torch.ones_like(y))
        noise = self.gp.noise.expand(len(y))
        return *pooled((y - offset) / scale, noise, index, len(U)), offset, scale

    @property
    def _solution(self) -> tuple[Factor, Tensor, Tensor]:
        def solve() -> tuple[Factor, Tensor, Tensor]:
            y, noise, _, offset, scale = self._targets(self._compressed())
            return self.gp.prior().condition(self._points[0], y, noise), offset, scale

        return self._cached("solution", solve)
