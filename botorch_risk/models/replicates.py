"""Per-configuration statistics, so that cost follows configurations and not runs."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from botorch_risk.risk import RiskMeasure, group_mean

# A configuration's own shape counts as much as the pooled one at this many more runs
# than two (two runs always have the same shape).
_SHAPE_PRIOR_RUNS = 6.0


@dataclass(frozen=True)
class Replicates:
    """Runs grouped by configuration, in standardised units.

    Attributes:
        U: `n x d` distinct configurations in the unit cube.
        y: `runs` outcomes.
        index: `runs` positions of their configurations.
        count: `n` numbers of runs.
        mean: `n` sample means.
        squares: `n` sums of squared deviations from those means.
        known: `n` measurement variances of one run, as reported; 0 if unknown.
    """

    U: Tensor
    y: Tensor
    index: Tensor
    count: Tensor
    mean: Tensor
    squares: Tensor
    known: Tensor

    @classmethod
    def of(cls, U: Tensor, index: Tensor, y: Tensor, known: Tensor) -> Replicates:
        """Summarise runs; every row of `U` must have at least one."""
        count = torch.bincount(index, minlength=len(U)).to(y)
        mean, known = group_mean(torch.stack([y, known]), index, count)
        squares = group_mean((y - mean[index]).square(), index, count) * count
        return cls(U, y, index, count, mean, squares, known)

    @property
    def varies(self) -> Tensor:
        """Which configurations have runs that differ by more than rounding."""
        return self.squares > 1e-20 * self.count

    @property
    def deterministic(self) -> bool:
        """Whether replicates have always agreed, and not just on a floor or ceiling."""
        levels = self.mean[self.count > 1].round(decimals=9).unique()
        return len(levels) > 2 and not self.varies.any()

    def shapes(self, risk: RiskMeasure) -> Tensor:
        """The `n + 1` shape factors of the configurations and, last, of a new one.

        Each comes from a configuration's own standardised runs, shrunk towards the
        pooled shape, which in turn is shrunk towards the Gaussian one.
        """
        spread = torch.where(self.varies, (self.squares / self.count).sqrt(), 1.0)
        z = (self.y - self.mean[self.index]) / spread[self.index]
        own = risk.shortfall(z, self.index, self.count)
        weight = (self.count - 2).clamp_min(0) * self.varies
        prior = _SHAPE_PRIOR_RUNS
        pooled = (weight @ own + prior * risk.gaussian_shape) / (weight.sum() + prior)
        shrunk = (weight * own + prior * pooled) / (weight + prior)
        return torch.cat([shrunk, pooled[None]])
