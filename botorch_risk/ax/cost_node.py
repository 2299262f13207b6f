"""The generation node that also chooses how long each trial trains."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import torch
from ax.core.generator_run import GeneratorRun
from ax.exceptions.core import OptimizationComplete
from ax.generation_strategy.transition_criterion import (
    PausingCriterion,
    TransitionCriterion,
)

from botorch_risk.ax.node import AdaptiveReplicationNode
from botorch_risk.core.errors import BudgetSpentError, InputError
from botorch_risk.core.risk import DEFAULT_RISK, RiskMeasure
from botorch_risk.core.tasks import Task, Tasks
from botorch_risk.policies import Policy
from botorch_risk.policies.problem import check_limits
from botorch_risk.study.related import Source

_REHEARSED = 8  # The most choices that are tried out to see whether they fit.


class _Spent(BudgetSpentError, OptimizationComplete):
    """A spent budget, in the form on which Ax's own loops end."""


class CostAwareNode(AdaptiveReplicationNode):
    """Chooses a configuration, a training length and a seed, by gain for the cost.

    `run_spec(client, index).steps` is the length. Report the learning curve as the
    objective's progressions, and what the run cost as `cost_metric`.

    Args:
        max_steps: The full training length. With None, every run is a full one.
        risk: How the runs of a configuration are scored.
        policy: `Racing` or `BOIL`. The other policies train at full length.
        seed: Decides the seed of every run and, with the results, every suggestion.
        stop_early: With True, every trial starts at full length, to be stopped by
            `HopelessStoppingStrategy` or its spec's `should_stop`. By default, some
            may be short instead. With False, none is.
        cost_metric: The metric that holds a run's cost. With None, it costs its steps.
        seconds: A budget for the sum of that metric over all trials. When the next run
            is expected to overshoot it, asking raises a `BudgetSpentError`, which is
            also Ax's `OptimizationComplete`.
        failure_value: As in `AdaptiveReplicationNode`.
        task: As in `AdaptiveReplicationNode`.
        task_bounds: As in `AdaptiveReplicationNode`.
        related: As in `AdaptiveReplicationNode`.
        device: As in `AdaptiveReplicationNode`.
        name: The node's name in its strategy.
        transition_criteria: When to hand over to another node.
        pausing_criteria: When to wait for results, such as `MaxGenerationParallelism`.

    Example:
        >>> CostAwareNode(max_steps=100_000, seconds=3600).plug_into(client)
    """

    def __init__(
        self,
        max_steps: int | None,
        risk: RiskMeasure = DEFAULT_RISK,
        policy: Policy | None = None,
        seed: int = 0,
        *,
        stop_early: bool | None = None,
        cost_metric: str | None = "seconds",
        seconds: float | None = None,
        failure_value: float | None = None,
        task: str | bool = True,
        task_bounds: Mapping[Task, Sequence[float]] | Tasks | None = None,
        related: Sequence[Source] = (),
        device: str = "cpu",
        name: str = "CostAware",
        transition_criteria: Sequence[TransitionCriterion] | None = None,
        pausing_criteria: Sequence[PausingCriterion] | None = None,
    ) -> None:
        check_limits(max_steps, seconds, stop_early)
        if max_steps is None and seconds is None:
            raise InputError("CostAwareNode needs max_steps, seconds or both.")
        if not isinstance(cost_metric, str) and (cost_metric, seconds) != (None, None):
            raise InputError(f"cost_metric must name a metric, got {cost_metric!r}.")
        self.max_steps = None if max_steps is None else int(max_steps)
        self.seconds = None if seconds is None else float(seconds)
        self.cost_metric, self.stop_early = cost_metric, stop_early
        super().__init__(
            risk,
            policy,
            seed,
            failure_value=failure_value,
            task=task,
            task_bounds=task_bounds,
            related=related,
            device=device,
            name=name,
            transition_criteria=transition_criteria,
            pausing_criteria=pausing_criteria,
        )

    def gen(self, **keywords: Any) -> GeneratorRun:
        try:
            return super().gen(**keywords)
        except BudgetSpentError as error:
            raise _Spent(str(error)) from None

    def new_trial_limit(self, raise_generation_errors: bool = False) -> int:
        """Near the budget's end, only as many trials at once as fit into it.

        Ax would drop a whole batch whose last trial did not.
        """
        limit = super().new_trial_limit(raise_generation_errors)
        if self.seconds is None or limit == 0:
            return limit
        optimizer = self.read(self.experiment).optimizer
        costs, full = optimizer.evidence.costs, optimizer.problem.full_length
        if (left := costs.left()) == math.inf:
            return limit
        X = torch.cat([optimizer.space.sample(256, self.seed), optimizer.log.X])
        fitting = int(left / costs.expected(X, [full]).max())
        if fitting < _REHEARSED:
            rehearsal, fitting = copy.deepcopy(optimizer), 0
            with suppress(BudgetSpentError):
                while fitting < _REHEARSED:
                    rehearsal.ask_run()
                    fitting += 1
        return max(1, fitting) if limit < 0 else min(limit, max(1, fitting))
