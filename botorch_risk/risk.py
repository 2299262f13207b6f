"""Risk measures: how the runs of a configuration become one score.

Every score is the mean outcome less a penalty (plus it, when minimising). A measure
states its penalty twice: exactly, for observed runs (`shortfall`), and for a model,
from the variance and a unitless *shape* factor (`penalty`).
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import torch
from torch import Tensor

from botorch_risk.errors import InputError, check_number


def group_mean(values: Tensor, index: Tensor, count: Tensor) -> Tensor:
    """Average `... x runs` values by configuration, giving `... x n`."""
    total = values.new_zeros(*values.shape[:-1], len(count))
    return total.index_add(-1, index, values) / count


def safe_sqrt(value: Tensor) -> Tensor:
    """A square root whose gradient is finite at zero and below."""
    return value.clamp_min(torch.finfo(value.dtype).tiny).sqrt()


class RiskMeasure(ABC):
    """Base class of the risk measures. Subclasses are frozen dataclasses."""

    @abstractmethod
    def shortfall(self, deviation: Tensor, index: Tensor, count: Tensor) -> Tensor:
        """The exact penalty of each configuration's own runs, when maximising.

        Args:
            deviation: `runs` outcomes, each less the mean of its configuration.
            index: `runs` positions of their configurations.
            count: `n` numbers of runs.
        """

    @property
    @abstractmethod
    def gaussian_shape(self) -> float:
        """The penalty of standard normal runs."""

    def penalty(self, variance: Tensor, shape: Tensor) -> Tensor:
        """The penalty at a variance; `shape` is that of the standardised runs."""
        return shape * safe_sqrt(variance)

    def score(self, values: Tensor | Sequence[float], maximize: bool = True) -> float:
        """The exact score of equally likely outcomes."""
        y = torch.as_tensor(values, dtype=torch.float64).flatten()
        if not len(y):
            raise InputError("A score needs at least one outcome.")
        sign = 1 if maximize else -1
        index = torch.zeros_like(y, dtype=torch.long)
        penalty = self.shortfall(sign * (y - y.mean()), index, y.new_tensor([len(y)]))
        return float(y.mean() - sign * penalty)


@dataclass(frozen=True)
class MeanVariance(RiskMeasure):
    """`mean - alpha * variance / scale`.

    Args:
        alpha: Risk aversion, in units of 1 / (Y / scale). It has no default, since
            a sensible value depends on the size of Y.
        scale: The unit of Y for which `alpha` is stated.
    """

    alpha: float
    scale: float = 1.0

    def __post_init__(self) -> None:
        check_number("alpha", self.alpha, minimum=0)
        if check_number("scale", self.scale) <= 0:
            raise InputError(f"scale must be positive, got {self.scale!r}.")

    def shortfall(self, deviation: Tensor, index: Tensor, count: Tensor) -> Tensor:
        return self.gaussian_shape * group_mean(deviation.square(), index, count)

    @property
    def gaussian_shape(self) -> float:
        return self.alpha / self.scale

    def penalty(self, variance: Tensor, shape: Tensor) -> Tensor:
        return self.gaussian_shape * variance


@dataclass(frozen=True)
class MeanStd(RiskMeasure):
    """`mean - k * standard deviation`. Lucky runs count as risk too."""

    k: float = 1.0

    def __post_init__(self) -> None:
        check_number("k", self.k, minimum=0)

    def shortfall(self, deviation: Tensor, index: Tensor, count: Tensor) -> Tensor:
        return self.k * group_mean(deviation.square(), index, count).sqrt()

    @property
    def gaussian_shape(self) -> float:
        return self.k


@dataclass(frozen=True)
class MeanDownside(RiskMeasure):
    """`mean - k * sqrt(E[max(mean - y, 0)^2])`: only runs below the mean are risk.

    For `k <= 1` it never prefers a configuration that is worse in every run.
    """

    k: float = 1.0

    def __post_init__(self) -> None:
        check_number("k", self.k, minimum=0)

    def shortfall(self, deviation: Tensor, index: Tensor, count: Tensor) -> Tensor:
        return self.k * group_mean(deviation.clamp_max(0).square(), index, count).sqrt()

    @property
    def gaussian_shape(self) -> float:
        return self.k / math.sqrt(2)


@dataclass(frozen=True)
class CVaR(RiskMeasure):
    """The mean of the worst `level` share of runs; `CVaR(1.0)` is the plain mean."""

    level: float

    def __post_init__(self) -> None:
        if not 0 < check_number("level", self.level) <= 1:
            raise InputError(f"level must lie in (0, 1], got {self.level!r}.")

    def shortfall(self, deviation: Tensor, index: Tensor, count: Tensor) -> Tensor:
        by_value = deviation.argsort()
        order = by_value[index[by_value].argsort(stable=True)]
        index = index[order]
        first = (count.cumsum(0) - count)[index]
        rank = torch.arange(len(index), device=index.device) - first
        in_tail = (self.level * count[index] - rank).clamp(0, 1)
        return -group_mean(in_tail * deviation[order], index, count) / self.level

    @property
    def gaussian_shape(self) -> float:
        if self.level == 1:
            return 0.0
        normal = NormalDist()
        return normal.pdf(normal.inv_cdf(self.level)) / self.level


RISK_MEASURES = (MeanDownside, MeanStd, MeanVariance, CVaR)
DEFAULT_RISK = MeanDownside(1.0)


def check_risk(risk: object) -> RiskMeasure:
    """Return `risk`, or refuse it unless it is a risk measure."""
    if not isinstance(risk, RiskMeasure):
        raise InputError(
            f"risk must be a risk measure such as MeanDownside(1.0), got {risk!r}."
        )
    return risk
