"""What a study is looking for."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from botorch_risk.core.collapses import failure_level
from botorch_risk.core.errors import InputError, check_flag, check_integer, check_number
from botorch_risk.core.risk import RiskMeasure, check_risk
from botorch_risk.core.runs import Run
from botorch_risk.core.space import Space
from botorch_risk.core.tasks import Tasks
from botorch_risk.policies.related import Related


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
    max_steps: int | None = None
    seconds: float | None = None
    stop_early: bool | None = None
    tasks: Tasks = field(default_factory=Tasks)
    related: tuple[Related, ...] = ()

    def __post_init__(self) -> None:
        check_settings(self.risk, self.failure_value, self.seed)
        check_limits(self.max_steps, self.seconds, self.stop_early)
        check_flag("maximize", self.maximize)
        object.__setattr__(self, "seed", int(self.seed))

    @property
    def sign(self) -> int:
        """The factor that makes higher outcomes better."""
        return 1 if self.maximize else -1

    @property
    def full_length(self) -> int:
        """The steps of a full run; 1 in a study that has no lengths."""
        return int(self.max_steps or 1)

    @property
    def cost_aware(self) -> bool:
        """Whether runs are chosen with regard to their cost."""
        return self.max_steps is not None or self.seconds is not None

    def task_index(self, task: Any) -> int:
        """A task's position; 0 in a study that has none."""
        return self.tasks.names.index(task) if self.tasks.names else 0

    def task_of(self, run: Run) -> int:
        """The position of a run's task."""
        return self.task_index(run.task)

    def utilities(self, values: Tensor) -> Tensor:
        """Outcomes turned so that higher is better, with failures (NaN) filled in.

        Without a `failure_value`, at least one run must have succeeded.
        """
        utilities, failed = self.sign * values, values.isnan()
        if self.failure_value is not None:
            return torch.where(failed, self.sign * self.failure_value, utilities)
        if not failed.any():
            return utilities
        return torch.where(failed, failure_level(utilities[~failed]), utilities)


def check_settings(risk: object, failure_value: object, seed: object) -> None:
    """Refuse invalid settings, for callers that have no search space yet."""
    check_risk(risk)
    if check_integer("seed", seed, minimum=0) >= 2**63:
        raise InputError(f"seed must be below 2**63, got {seed}.")
    if failure_value is not None:
        check_number("failure_value", failure_value)


def check_limits(max_steps: object, seconds: object, stop_early: object) -> None:
    """Refuse an invalid full length or budget."""
    if (
        stop_early is not None
        and check_flag("stop_early", stop_early)
        and not max_steps
    ):
        raise InputError("stop_early needs max_steps, the length of a full run.")
    if max_steps is not None:
        check_integer("max_steps", max_steps)
    if seconds is not None and check_number("seconds", seconds) <= 0:
        raise InputError(f"The budget of seconds must be positive, got {seconds!r}.")
