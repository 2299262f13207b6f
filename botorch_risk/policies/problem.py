"""What a study is looking for."""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from botorch_risk.errors import InputError, check_flag, check_integer, check_number
from botorch_risk.risk import RiskMeasure, check_risk
from botorch_risk.space import Space

_DIVERGED = 1e4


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
        check_flag("maximize", self.maximize)
        object.__setattr__(self, "seed", int(self.seed))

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
        failed = gains.isnan() | (gains < _divergence_level(gains[~gains.isnan()]))
        if self.failure_value is not None:
            return torch.where(failed, self.sign * self.failure_value, gains)
        worst, best = gains[~failed].aminmax()
        gap = best - worst if best > worst else worst.abs() + (worst == 0)
        return torch.where(failed, worst - gap, gains)


def _divergence_level(gains: Tensor) -> float:
    """Below this lie stray outcomes, such as the loss of a run that has blown up.

    They are a minority, and far larger in size than all that is better. Taken at face
    value they would drown every other difference.
    """
    ordered = gains.sort(descending=True).values
    size = ordered.abs().cummax(0).values[:-1]
    jump = (size > 0) & (ordered[1:] < -_DIVERGED * size)
    jump[: (len(ordered) - 1) // 2] = False
    return float(ordered[:-1][jump][0]) if jump.any() else -math.inf


def check_settings(risk: object, failure_value: object, seed: object) -> None:
    """Refuse invalid settings, for callers that have no search space yet."""
    check_risk(risk)
    if check_integer("seed", seed, minimum=0) >= 2**63:
        raise InputError(f"seed must be below 2**63, got {seed}.")
    if failure_value is not None:
        check_number("failure_value", failure_value)
