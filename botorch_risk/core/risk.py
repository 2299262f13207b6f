"""Risk measures: how the runs of a configuration become one score.

Every score is the mean outcome less a penalty (plus it, when minimising). A measure
states its penalty twice: exactly, for weighted outcomes (`shortfall`), and from a
variance and a unitless *shape* factor (`penalty`), for bounds on a variance.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import torch
from torch import Tensor

from botorch_risk.core.errors import InputError, check_number
from botorch_risk.core.groups import Groups
from botorch_risk.core.tensors import safe_sqrt


class RiskMeasure(ABC):
    """Base class of the risk measures. Subclasses are frozen dataclasses."""

    @abstractmethod
    def shortfall(self, deviation: Tensor, groups: Groups) -> tuple[Tensor, Tensor]:
        """The exact penalty of several distributions, when maximising.

        Args:
            deviation: `m` outcomes, each less the mean of its distribution.
            groups: Their distributions and probabilities.

        Returns:
            Each distribution's penalty, and each outcome's influence: the rate at
            which the penalty grows as probability moves to that outcome.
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
        device = values.device if isinstance(values, Tensor) else "cpu"
        y = torch.as_tensor(values, dtype=torch.float64, device=device).flatten()
        if not len(y):
            raise InputError("A score needs at least one outcome.")
        sign = 1 if maximize else -1
        groups = Groups.of_rows(torch.full_like(y, 1 / len(y))[None])
        return float(y.mean() - sign * self.shortfall(sign * (y - y.mean()), groups)[0])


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

    def shortfall(self, deviation: Tensor, groups: Groups) -> tuple[Tensor, Tensor]:
        loss = self.gaussian_shape * deviation.square()
        penalty = groups.mean(loss)
        return penalty, loss - groups.spread(penalty)

    @property
    def gaussian_shape(self) -> float:
        return self.alpha / self.scale

    def penalty(self, variance: Tensor, shape: Tensor) -> Tensor:
        return self.gaussian_shape * variance


def _root_mean_square(
    k: float, part: Tensor, deviation: Tensor, groups: Groups
) -> tuple[Tensor, Tensor]:
    """`k * sqrt(E[part^2])` and its influence, for a `part` of the deviations."""
    squares = part.square()
    root = safe_sqrt(groups.mean(squares))
    # An outcome also moves the mean from which the deviations are taken.
    shift = 2 * groups.spread(groups.mean(part)) * deviation
    each = groups.spread(root)
    return k * root, k / 2 * ((squares - shift) / each - each)


@dataclass(frozen=True)
class MeanStd(RiskMeasure):
    """`mean - k * standard deviation`. Lucky runs count as risk too."""

    k: float = 1.0

    def __post_init__(self) -> None:
        check_number("k", self.k, minimum=0)

    def shortfall(self, deviation: Tensor, groups: Groups) -> tuple[Tensor, Tensor]:
        return _root_mean_square(self.k, deviation, deviation, groups)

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

    def shortfall(self, deviation: Tensor, groups: Groups) -> tuple[Tensor, Tensor]:
        return _root_mean_square(self.k, deviation.clamp_max(0), deviation, groups)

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

    def shortfall(self, deviation: Tensor, groups: Groups) -> tuple[Tensor, Tensor]:
        # Rockafellar and Uryasev's form: q - E[max(q - y, 0)] / level at the quantile.
        quantile = groups.spread(groups.quantile(deviation, self.level))
        loss = (quantile - deviation).clamp_min(0) / self.level - quantile
        penalty = groups.mean(loss)
        return penalty, loss - groups.spread(penalty) + deviation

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
