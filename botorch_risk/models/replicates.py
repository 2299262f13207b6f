"""Per-configuration statistics, so that cost follows configurations and not runs."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from botorch_risk.core.groups import Groups
from botorch_risk.core.risk import RiskMeasure
from botorch_risk.models.guide import Guide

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
        failed: Which `runs` have a stand-in for an outcome.
        guide: What early values of curves say of the level, if anything.
    """

    U: Tensor
    y: Tensor
    index: Tensor
    count: Tensor
    mean: Tensor
    squares: Tensor
    known: Tensor
    failed: Tensor
    guide: Guide | None = None

    @classmethod
    def of(
        cls, U: Tensor, index: Tensor, y: Tensor, known: Tensor, failed: Tensor
    ) -> Replicates:
        """Summarise runs; every row of `U` must have at least one."""
        count = torch.bincount(index, minlength=len(U)).to(y)
        groups = Groups(index, 1 / count[index], len(U))
        mean = groups.mean(y)
        squares = groups.mean((y - mean[index]).square()) * count
        return cls(U, y, index, count, mean, squares, groups.mean(known), failed)

    @property
    def varies(self) -> Tensor:
        """Which configurations have runs that differ by more than rounding."""
        return self.squares > 1e-20 * self.count

    @cached_property
    def runs_at(self) -> Tensor:
        """`count` as integers, followed by a 0 for row -1: any other point."""
        return torch.bincount(self.index, minlength=len(self.U) + 1)

    @cached_property
    def in_order(self) -> Tensor:
        """The outcomes, in order of configuration."""
        return self.y[self.index.argsort(stable=True)]

    @cached_property
    def floors(self) -> dict[int, tuple[Tensor, bool]]:
        """For each sign of the outcomes: their floor, and whether runs pile up on it.

        A pile is three or more equal outcomes that outnumber those below them, and
        are not the best. Without one, the floor is the worst. Failures do not count.
        """
        real = self.y if self.failed.all() else self.y[~self.failed]
        ascending, ties = real.unique(return_counts=True)
        floors = {}
        for sign in (1, -1):
            values, runs = (
                (ascending, ties) if sign > 0 else (-ascending.flip(0), ties.flip(0))
            )
            pile = (runs >= 3) & (2 * runs > runs.cumsum(0)) & (values < values[-1])
            floors[sign] = values[pile.long().argmax()], bool(pile.any())
        return floors

    @property
    def middling(self) -> Tensor:
        """Which configurations lie above the floor and below the best."""
        floor, _ = self.floors[1]
        return (self.mean > floor + 1e-9) & (self.mean < self.mean.max() - 1e-9)

    @property
    def deterministic(self) -> bool:
        """Whether replicates have always agreed, and not just on a floor or ceiling."""
        freedom = self.count - 1
        return bool(
            not self.varies.any()
            and freedom.sum() >= 3
            and freedom[self.middling].any()
        )

    def deepest_fall(self) -> Tensor:
        """The widest gap between two runs of one configuration."""
        best = self.mean.scatter_reduce(0, self.index, self.y, "amax")
        return (best[self.index] - self.y).max()

    def possible_fall(self, row: int) -> Tensor:
        """How far below its mean a run of a configuration might land.

        That is as far as any has fallen, or down to the best that a replicated one
        has reached, or down to a floor on which runs pile up; but never below the
        worst run.
        """
        (floor, piled), mean = self.floors[1], self.mean[row]
        if self.deterministic:
            return torch.zeros_like(mean)
        worst = self.y.min()
        tested = torch.where(self.count[self.index] > 1, self.y, worst).max()
        fall = self.deepest_fall().maximum(mean - (floor if piled else tested))
        return fall.minimum(mean - worst).clamp_min(0)

    def shapes(self, risk: RiskMeasure, sign: int) -> Tensor:
        """The `n + 1` shape factors of the configurations and, last, of a new one.

        Each comes from a configuration's own standardised runs (negated, if `sign`
        is -1), shrunk towards the pooled shape, and that towards the Gaussian one.
        """
        spread = torch.where(self.varies, (self.squares / self.count).sqrt(), 1.0)
        z = sign * (self.y - self.mean[self.index]) / spread[self.index]
        own, _ = risk.shortfall(
            z, Groups(self.index, 1 / self.count[self.index], len(self.U))
        )
        weight = (self.count - 2).clamp_min(0) * self.varies
        prior = _SHAPE_PRIOR_RUNS
        pooled = (weight @ own + prior * risk.gaussian_shape) / (weight.sum() + prior)
        shrunk = (weight * own + prior * pooled) / (weight + prior)
        return torch.cat([shrunk, pooled[None]])
