"""What a study is looking for."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from botorch_risk.errors import InputError, check_integer, check_number
from botorch_risk.risk import RiskMeasure, check_risk
from botorch_risk.space import Space


@dataclass(frozen=True)
class Problem:
    """The settings of a study that stay the same from run to run.

    See `RiskAverseOptimizer` for their meaning.
    """

    space: Space
    risk: RiskMeasure
    maximize: bool
    failure_value: float | None
    seed: int

    def __post_init__(self) -> None:
        check_settings(self.risk, self.failure_value, self.seed)
        if not isinstance(self.maximize, bool):
            raise InputError(f"maximize must be True or False, got {self.maximize!r}.")

    @property
    def sign(self) -> int:
        """The factor that makes higher outcomes better."""
        return 1 if self.maximize else -1

    def gains(self, values: Tensor) -> Tensor:
        """Outcomes turned so that higher is better, with failures (NaN) filled in.

        By default a failure lies as far below the worst outcome as the best lies
        above it. At least one run must have succeeded.
        """
        gains = self.sign * values
        failed = gains.isnan()
        if self.failure_value is not None:
            return torch.where(failed, self.sign * self.failure_value, gains)
        worst, best = gains[~failed].aminmax()
        gap = best - worst if best > worst else worst.abs() + (worst == 0)
        return torch.where(failed, worst - gap, gains)


def check_settings(risk: object, failure_value: object, seed: object) -> None:
    """Refuse invalid settings, for callers that have no search space yet."""
    check_risk(risk)
    check_integer("seed", seed, minimum=0)
    if failure_value is not None:
        check_number("failure_value", failure_value)
