"""What every policy provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from statistics import NormalDist
from typing import Any, ClassVar

from torch import Tensor

from botorch_risk.core.log import RunLog
from botorch_risk.core.risk import RiskMeasure
from botorch_risk.core.space import Space
from botorch_risk.core.stopping import StopRule
from botorch_risk.policies.evidence import Evidence
from botorch_risk.policies.problem import Problem
from botorch_risk.policies.situation import Choice, Situation

Z_90 = NormalDist().inv_cdf(0.95)


class Policy(ABC):
    """Decides what to run next and what to report.

    Subclasses are frozen dataclasses of settings. What they must remember between
    decisions goes into `Situation.memory`, which is stored with the study.

    Attributes:
        refuses: The keywords of the optimizer that it cannot work with.
    """

    refuses: ClassVar[tuple[str, ...]] = ()

    def check(self, max_steps: int | None) -> None:  # noqa: B027
        """Refuse a study that this policy cannot run, with an `InputError`."""

    def check_space(self, space: Space) -> None:  # noqa: B027
        """Refuse a space that this policy cannot search, with an `InputError`."""

    def evidence(
        self, problem: Problem, log: RunLog, fits: Mapping[str, Any]
    ) -> Evidence:
        """The models that this policy decides by."""
        return Evidence(problem, log, fits)

    @abstractmethod
    def choose(self, situation: Situation) -> Choice:
        """The next run."""

    def stop_rule(self, situation: Situation, row: int, task: Any) -> StopRule | None:
        """When to stop the first run of the log's configuration `row`, if ever."""
        return None

    @abstractmethod
    def merit(self, evidence: Evidence, risk: RiskMeasure) -> Tensor:
        """The reporting rule: the visited configuration of highest merit is best."""

    def reportable(
        self, evidence: Evidence, risk: RiskMeasure, allowed: Tensor
    ) -> Tensor:
        """Which of the `allowed` visited configurations to rank; by default all."""
        return allowed

    @abstractmethod
    def estimate(self, evidence: Evidence, risk: RiskMeasure, position: int) -> Tensor:
        """A visited configuration's mean, variance, score and its 90% interval.

        A variance that was not measured is NaN.
        """
