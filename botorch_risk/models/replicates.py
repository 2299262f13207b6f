"""Per-configuration statistics, so that cost follows configurations and not runs."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from botorch_risk.core.devices import Twinned, moved
from botorch_risk.core.groups import Groups
from botorch_risk.core.risk import RiskMeasure
from botorch_risk.models.related import RelatedLevel
from botorch_risk.models.task_mix import TaskMix
from botorch_risk.models.warp import Warp

# A configuration's own shape counts as much as the pooled one at this many more runs
# than two (two runs always have the same shape).
_SHAPE_PRIOR_RUNS = 6.0
_BRANCHING = ("runs_at", "floors", "deterministic")


@dataclass(frozen=True)
class Replicates(Twinned):
    """Runs grouped by configuration, in standardised units.

    Attributes:
        U: `n x d` distinct configurations in the unit cube.
        y: `runs` outcomes.
        tamed: The same, with those that are off the scale brought onto it.
        z: Those on the warped scale, to which `mean`, `squares` and `known` belong.
        index: `runs` positions of their configurations.
        count: `n` numbers of runs.
        mean: `n` sample means.
        squares: `n` sums of squared deviations from those means.
        known: `n` measurement variances of one run, as reported; 0 if unknown.
        failed: Which `runs` have a stand-in for an outcome.
        warp: The map from `tamed` to `z`.
        mix: How the runs are spread over tasks, if there are several.
        related: The levels of other tasks.
    """

    U: Tensor
    y: Tensor
    tamed: Tensor
    z: Tensor
    index: Tensor
    count: Tensor
    mean: Tensor
    squares: Tensor
    known: Tensor
    failed: Tensor
    warp: Warp
    mix: TaskMix | None = None
    related: tuple[RelatedLevel, ...] = ()

    @classmethod
    def of(
        cls,
        U: Tensor,
        index: Tensor,
        y: Tensor,
        tamed: Tensor,
        known: Tensor,
        failed: Tensor,
        warp: Warp,
        tasks: Tensor | None = None,
        related: tuple[RelatedLevel, ...] = (),
    ) -> Replicates:
        """Summarise runs; every row of `U` must have at least one."""
        count = torch.bincount(index, minlength=len(U)).to(y)
        groups, z = Groups(index, 1 / count[index], len(U)), warp(tamed)
        mean = groups.mean(z)
        squares = groups.mean((z - mean[index]).square()) * count
        centre, error = groups.mean(tamed), groups.mean(known).sqrt()
        known = ((warp(centre + error) - warp(centre - error)) / 2).square()
        mix = None if tasks is None else TaskMix.of(index, tasks.to(z), z, squares)
        summary = count, mean, squares, known
        return cls(U, y, tamed, z, index, *summary, failed, warp, mix, related)

    @property
    def device(self) -> torch.device:  # type: ignore[override]
        return self.y.device

    def _moved(self, device: torch.device | str) -> Self:
        """With the parts that branch on values, which a device would be asked for."""
        vars(self).update({name: getattr(self, name) for name in _BRANCHING})
        result = moved(self, device)
        vars(result)["mix"] = self.mix and moved(self.mix, device)
        return result

    @cached_property
    def worth(self) -> Tensor:
        """As how many independent runs each sample mean counts."""
        return self.count if self.mix is None else self.mix.precision(self.count)

    @cached_property
    def guessed(self) -> Tensor:
        """The variance of the stand-ins of each configuration that has nothing else."""
        real = torch.zeros_like(self.count).index_add(
            0, self.index, (~self.failed).to(self.count)
        )
        return self.known * (real == 0)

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
    def beyond(self) -> Tensor:
        """How far all runs of each configuration lie off the scale; then a 0."""
        off, none = self.y - self.tamed, self.y.new_zeros(len(self.U) + 1)
        least = none.scatter_reduce(
            0, self.index, off.abs(), "amin", include_self=False
        )
        return least * off.sum().sign()

    @cached_property
    def floors(self) -> dict[int, Tensor]:
        """For each sign of the outcomes, the value below which no run is expected.

        It is one on which real runs pile up: three or more that are equal, outnumber
        those below them, and are not the best. Without one, it lies as far below the
        worst run as the fifth worst lies above, which is little where runs crowd there.
        """
        real = self.tamed if self.failed.all() else self.tamed[~self.failed]
        ascending, ties = real.unique(return_counts=True)
        floors = {}
        for sign in (1, -1):
            values, runs = (
                (ascending, ties) if sign > 0 else (-ascending.flip(0), ties.flip(0))
            )
            pile = (runs >= 3) & (2 * runs > runs.cumsum(0)) & (values < values[-1])
            lowest = (sign * real).topk(min(len(real), 5), largest=False).values
            worst = (sign * self.tamed).min().minimum(2 * lowest[0] - lowest[-1])
            floors[sign] = torch.where(pile.any(), values[pile.long().argmax()], worst)
        return floors

    @cached_property
    def deterministic(self) -> bool:
        """Whether replicates have always agreed, not just on a floor and a ceiling."""
        if self.varies.any():
            return False
        return len(self.y[self.count[self.index] > 1].unique()) > 2

    def shapes(self, risk: RiskMeasure, sign: int) -> Tensor:
        """The `n + 1` shape factors of the configurations and, last, of a new one.

        Each comes from a configuration's own standardised runs (negated, if `sign`
        is -1), shrunk towards the pooled shape, and that towards the Gaussian one.
        """
        spread = torch.where(self.varies, (self.squares / self.count).sqrt(), 1.0)
        z = sign * (self.z - self.mean[self.index]) / spread[self.index]
        own, _ = risk.shortfall(
            z, Groups(self.index, 1 / self.count[self.index], len(self.U))
        )
        weight = (self.count - 2).clamp_min(0) * self.varies
        prior = _SHAPE_PRIOR_RUNS
        pooled = (weight @ own + prior * risk.gaussian_shape) / (weight.sum() + prior)
        shrunk = (weight * own + prior * pooled) / (weight + prior)
        return torch.cat([shrunk, pooled[None]])
