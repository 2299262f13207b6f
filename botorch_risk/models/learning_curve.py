"""BOIL's GP over configurations and lengths (Nguyen, Schulze and Osborne, 2020)."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Self

import torch
from torch import Tensor

from botorch_risk.core.curves import Curve
from botorch_risk.core.errors import InputError, check_integer, check_number
from botorch_risk.core.tensors import standardisation, widths
from botorch_risk.models.augmentation import least_certain, well_conditioned
from botorch_risk.models.base import BoxModule
from botorch_risk.models.core import Factor, Prior, matern52, pooled, squared_distances
from botorch_risk.models.curves import as_table, compress
from botorch_risk.models.estimator import Stage
from botorch_risk.models.latent import Hyperparameters
from botorch_risk.models.posterior import GaussianModel
from botorch_risk.models.training import check_inputs, check_size, input_bounds

# Points of one smooth curve would teach that there is no noise, and the GP would then
# swing wildly to pass through runs that differ by luck.
_MIN_NOISE = 0.02

# The GP of standardised values, and their offset and scale.
_Solution = tuple[Factor, Tensor, Tensor]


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
    outcome's units. `fit_model` learns the weights with the kernel. The GP has the end
    of each curve, and earlier points where it is least certain: one from each curve,
    then another, and so on up to the limits below.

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
        max_points: Nor one that would take the distinct inputs beyond this.

    Example:
        >>> model = fit_model(LearningCurveGP(train_X, curves, 10_000, bounds))
        >>> model.posterior(torch.tensor([[0.5, 10_000.0]])).mean
    """

    train_X: Tensor
    table: Tensor
    # What makes a view: whether it is `uncompressed`, and the points that it expects.
    _uncompressed = False
    _expected: Tensor | None = None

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
        max_points: int = 400,
    ) -> None:
        super().__init__()
        X = check_inputs("train_X", train_X)
        if len(curves) != len(X):
            raise InputError(f"Got {len(X)} configurations and {len(curves)} curves.")
        self.max_steps = check_number("max_steps", max_steps, minimum=0)
        self.max_added = check_integer("max_added", max_added, minimum=0)
        self.log_condition = check_number("log_condition", log_condition, minimum=0)
        self.max_points = check_integer("max_points", max_points)
        self._keep(train_X=X, table=as_table(curves, max_steps).to(X.device))
        self._set_box(X, input_bounds(X, bounds), categorical)
        self.gp = _CurveGP(self.levels)
        lengths = self.bounds.new_tensor([[0], [max_steps]])
        self.bounds = torch.cat([self.bounds, lengths], dim=1)
        self._follow(X)
        check_size(self._grid[1][:, -1].unique())

    def fit_stages(self) -> Iterator[Stage]:
        """The points stay as they are during a fit, and are chosen anew after it."""
        points = self._points

        def density() -> Tensor:
            y, noise, within, _, _ = self._targets(self._compressed(), points)
            return (
                self.gp.prior().log_likelihood(points[0], y, noise)
                + within
                + self.gp.log_prior()
            )

        yield self.gp, density

    @property
    def train_Z(self) -> Tensor:
        """The distinct `n x (d + 1)` inputs: ends of curves, and added points."""
        return self.bounds[0] + self._points[0] * widths(self.bounds)

    @property
    def used(self) -> Tensor:
        """Which of the `runs x points` points of the curves the GP has."""
        return self._points[2]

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
        self._unit(Z)
        known = [] if self._expected is None else [self._expected.to(Z)]
        view = self._view(_expected=torch.cat([*known, Z.detach()]))
        view._current("solution", lambda: self._expect(self._solution, Z))
        return view

    def uncompressed(self) -> Self:
        """A view that predicts the curve's own value at a step, by the same kernel.

        Single values are rougher than their means, so the scale is estimated anew.
        """
        view = self._view(_uncompressed=True)
        view._current("points", lambda: self._points)
        return view

    @property
    def batch_shape(self) -> torch.Size:
        return torch.Size()

    @property
    def _grid(self) -> tuple[Tensor, Tensor]:
        """The distinct unit inputs of all points, and each point's row among them."""

        def number() -> tuple[Tensor, Tensor]:
            X, run = self.train_X.unique(dim=0, return_inverse=True)
            T, step = self.table[0].unique(return_inverse=True)
            pairs, rows = (run[:, None] * len(T) + step).unique(return_inverse=True)
            Z = torch.cat([X[pairs // len(T)], T[pairs % len(T), None]], dim=1)
            return self._unit(Z), rows

        return self._cached("grid", number)

    @property
    def _points(self) -> tuple[Tensor, Tensor, Tensor]:
        """The GP's distinct unit inputs, each used point's row there, and `used`."""
        return self._current("points", self._augment)

    def _augment(self) -> tuple[Tensor, Tensor, Tensor]:
        (U, rows), prior = self._grid, self.gp.prior()
        # Padding repeats a curve's end, so only the first of equal rows is a point.
        real = rows.diff(prepend=rows[:, :1] - 1) != 0
        used = real & (rows == rows[:, -1:])
        ends = rows[used].unique()
        if picks := min(self.max_added, rows.shape[1] - 1) * (
            len(ends) < self.max_points
        ):
            noise = self.gp.noise.expand(len(ends))
            factor = prior.condition(U[ends], torch.zeros_like(noise), noise)
            # Replicates of one length mostly have the same points, and so one order.
            curves, same = rows.unique(dim=0, return_inverse=True)
            open_ = (curves.diff(prepend=curves[:, :1] - 1) != 0) & (
                curves != curves[:, -1:]
            )
            order = least_certain(factor, U[curves], open_, picks)
            picked = curves.T.gather(0, order.clamp_min(0))[order >= 0]
            queue = list(dict.fromkeys([*ends.tolist(), *picked.tolist()]))[
                : self.max_points
            ]
            count = well_conditioned(prior, U[queue], len(ends), self.log_condition)
            offered = order.T[same, :, None] == torch.arange(
                rows.shape[1], device=U.device
            )
            used |= offered.any(1) & torch.isin(rows, rows.new_tensor(queue[:count]))
        distinct, index = rows[used].unique(return_inverse=True)
        return U[distinct], index, used

    def _compressed(self) -> Tensor:
        times, values = self.table[0].double() / self.max_steps, self.table[1].double()
        gp = self.gp
        return compress(times, values, gp.midpoint, gp.log_growth.double().exp())

    def _targets(
        self, values: Tensor, points: tuple[Tensor, Tensor, Tensor]
    ) -> tuple[Tensor, ...]:
        """Pool the used values, standardised so that no shape can win by shrinking."""
        U, index, used = points
        y = values[used]
        offset, scale = standardisation(y, torch.ones_like(y))
        noise = self.gp.noise.expand(len(y))
        return *pooled((y - offset) / scale, noise, index, len(U)), offset, scale

    @property
    def _solution(self) -> _Solution:
        def solve() -> _Solution:
            solution = self._of_values() if self._uncompressed else self._of_means()
            Z = self._expected
            return solution if Z is None else self._expect(solution, Z)

        return self._current("solution", solve)

    def _of_means(self) -> _Solution:
        y, noise, _, offset, scale = self._targets(self._compressed(), self._points)
        return self.gp.prior().condition(self._points[0], y, noise), offset, scale

    def _of_values(self) -> _Solution:
        y, noise, _, offset, scale = self._targets(self.table[2].double(), self._points)
        prior, (U, index, used) = self.gp.prior(), self._points
        rest = (self.table[2][used] - offset) / scale - y[index]
        weights = prior.condition(U, y, noise).weights
        squares = weights @ (y - self.gp.constant) + rest @ rest / self.gp.noise
        wider = ((squares + 1) / (len(index) + 1)).sqrt()
        level = self.gp.constant
        factor = prior.condition(U, level + (y - level) / wider, noise)
        return factor, offset + scale * level * (1 - wider), scale * wider

    def _expect(self, solution: _Solution, Z: Tensor) -> _Solution:
        factor, offset, scale = solution
        U, noise = self._unit(Z.to(scale.device)), self.gp.noise.expand(len(Z)) / 100
        return factor.expecting(U, noise), offset, scale
