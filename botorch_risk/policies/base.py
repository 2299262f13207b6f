"""What every policy provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from statistics import NormalDist
from typing import Any

from torch import Tensor

from botorch_risk.policies.evidence import Evidence
from botorch_risk.policies.situation import Choice, Situation
from botorch_risk.risk import RiskMeasure

Z_90 = NormalDist().inv_cdf(0.95)


class Policy(ABC):
    """Decides what to run next and what to report.

    Subclasses are frozen dataclasses of settings. What they must remember between
    decisions goes into `Situation.memory`, which is stored with the study.
    """

    @property
    def model_options(self) -> dict[str, Any]:
        """The keywords of the `HeteroscedasticGP` that this policy decides by."""
        return {}

    @abstractmethod
    def choose(self, situation: Situation) -> Choice:
        """The next run."""

    @abstractmethod
    def merit(self, evidence: Evidence, risk: RiskMeasure) -> Tensor:
        """The reporting rule: the visited configuration of highest merit is best."""

    @abstractmethod
    def estimate(self, evidence: Evidence, risk: RiskMeasure, position: int) -> Tensor:
        """A visited configuration's mean, variance, score and its 90% interval."""
