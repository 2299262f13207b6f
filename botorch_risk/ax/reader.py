"""An experiment's trials, told to an optimizer as the records of runs."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ax.core.arm import Arm
from ax.core.base_trial import BaseTrial
from ax.core.batch_trial import BatchTrial
from ax.core.data import Data
from ax.core.experiment import Experiment
from ax.core.trial_status import TrialStatus

from botorch_risk.ax.metadata import cut_short, stored_spec, stored_state
from botorch_risk.ax.outcomes import (
    Objective,
    Reported,
    constraints_of,
    last_values,
    reported_by_run,
)
from botorch_risk.ax.spaces import named_space_of
from botorch_risk.ax.tasks import TaskParameter
from botorch_risk.core.curves import Curve
from botorch_risk.core.errors import InputError, UnusedTrialWarning
from botorch_risk.core.recommendation import Recommendation
from botorch_risk.core.runs import UNKNOWN, Run, RunSpec
from botorch_risk.optimizer import RiskAverseOptimizer
from botorch_risk.policies.given import Given

VOID = "lost to an outage"  # In the `run_metadata` of such a trial.
_PENDING = (TrialStatus.CANDIDATE, TrialStatus.STAGED, TrialStatus.RUNNING)


class TrialReader:
    """Keeps an optimizer in step with an experiment. Each arm of a trial is one run.

    Completed trials are results, and failed ones are failures. Abandoned and stale
    trials are lost. One that was stopped early counts through its curve, since a
    partial value is not a final one.

    Args:
        experiment: The experiment, whose search space and objective must not change.
        settings: Keywords for the optimizer.
        cost_metric: The metric that holds what a run cost, if any.
        task: The parameter that names a trial's task.

    Attributes:
        arms: The arm of each run.
        metric_fits: The hyperparameters behind the last prediction of the best arm.
    """

    optimizer: RiskAverseOptimizer

    def __init__(
        self,
        experiment: Experiment,
        settings: Mapping[str, Any],
        cost_metric: str | None,
        task: TaskParameter,
    ) -> None:
        self.experiment, self.objective = experiment, Objective(experiment)
        self.task = task
        self.names = named_space_of(experiment.search_space, task.name)
        self._settings, self._cost_metric = settings, cost_metric
        self._max_steps = settings["max_steps"]
        self._constraints: list[Any] | None = None
        self._facts: list[Any] = []
        self.arms: list[Arm] = []
        self.metric_fits: dict[str, Any] = {}
        # Trials suggested for this very objective that did not report it.
        self._misreported: dict[int, str] = {}

    def update(self, data: Data) -> None:
        """Tell the optimizer of every trial that is new or has changed."""
        reported, trials = reported_by_run(data), self.experiment.trials
        runs = [(t, arm) for _, t in sorted(trials.items()) for arm in t.arms]
        facts: list[Any] = [
            (
                arm.name,
                _status(t, arm),
                stored_spec(t),
                reported.get((t.index, arm.name), {}),
            )
            for t, arm in runs
        ]
        constraints = constraints_of(self.experiment, reported)
        if constraints != self._constraints or len(runs) < len(self.optimizer.log.runs):
            self.optimizer = RiskAverseOptimizer(
                self.names,
                maximize=self.objective.maximize,
                outcome_constraints=constraints,
                tasks=self.task.tasks,
                **self._settings,
            )
            self.optimizer.objective = self.objective.weights
            if (status_quo := self.experiment.status_quo) is not None:
                values, _ = self.task.split(status_quo.parameters)
                inside = Given(self.names).inside(values)
                baseline = self.names.completed(values) if inside else values
                tasks = self.task.tasks.names
                self.optimizer.given = Given(self.names, baseline, inside, tasks)
            self._constraints, self._facts = constraints, []
        self._complaints: dict[str, int] = {}
        records = self.optimizer.tell_records(
            self._record(number, *runs[number], *facts[number][1:])
            for number in range(len(runs))
            if self._facts[number : number + 1] != facts[number : number + 1]
        )
        self._facts, self.arms = facts, [arm for _, arm in runs]
        self._report(records)

    def expect(self, parameters: Mapping[str, Any]) -> None:
        """Add a pending run that has been generated but has no trial yet."""
        number = len(self.optimizer.log.runs)
        configuration, task = self.task.split(parameters)
        run = Run.of(
            replace(UNKNOWN, task=task), number=number, parameters=configuration
        )
        self.optimizer.tell_records([run])

    def run_of(self, best: Recommendation) -> Run:
        """Its first run that has succeeded; on Ax's target task, if there is one."""
        log = self.optimizer.log
        runs = log.results[log.find(best.x) or 0] or [log.first[log.find(best.x) or 0]]
        return min(runs, key=lambda r: (r.task != self.task.target, bool(r.error)))

    def arm_of(self, best: Recommendation) -> Arm:
        """The arm of that run."""
        return self.arms[self.run_of(best).number]

    def _record(
        self,
        number: int,
        trial: BaseTrial,
        arm: Arm,
        status: TrialStatus,
        spec: RunSpec | None,
        reported: Reported,
    ) -> Run:
        self._misreported.pop(number, None)
        parameters, task = self.task.split(arm.parameters)
        run = Run.of(
            replace(spec or UNKNOWN, task=task),
            number=number,
            trial=trial.index,
            parameters=parameters,
            state=stored_state(trial),
        )
        if status in _PENDING:
            return run
        metrics, points = last_values(reported), self.objective.points(reported)
        if status.is_early_stopped:  # A value with no step has no place on a curve.
            points.pop(math.inf, None)
        ours = (run.state or {}).get("setting") == self.optimizer.setting
        seconds = metrics.get(self._cost_metric or "", math.nan)
        run = replace(run, seconds=seconds if seconds >= 0 else None)
        if not (status.is_failed or status.is_completed or status.is_early_stopped):
            return replace(run, status="lost", void=VOID in trial.run_metadata)
        error, variance = trial.run_metadata.get("error", "The trial failed."), None
        if not status.is_failed:
            if why := self._unusable(run, status, metrics, points):
                self._complain(f"is not used: it {why}", run)
                if ours and status.is_completed and why.startswith("has no value"):
                    self._misreported[number] = f"Trial {trial.index} {why}"
                return replace(run, status="lost")
            error, variance = None, self.objective.variance(reported)
        run = replace(run, variance=variance).ended(
            self.objective.value(metrics),
            _as_curve(
                points, (run.steps or self._max_steps) if self._max_steps else None
            ),
            max_steps=self._max_steps,
            metrics=metrics,
            seconds=run.seconds,
            error=error and str(error),
            stopped=status.is_early_stopped or None,
        )
        if run.error is not None:
            return run
        if self._max_steps is None and cut_short(trial):
            self._complain(
                "is not used: it was a short run, so it has no final value", run
            )
            return replace(run, reached=run.steps)
        limits = self.optimizer.log.constraints if run.final else ()
        if missing := [
            n for limit in limits for n in limit.weights if n not in metrics
        ]:
            self._complain(f"has no value for the constraints {missing}", run)
        if self._cost_metric and run.seconds is None and ours:
            why = f"has no valid cost in {self._cost_metric!r}, so its cost is a guess"
            self._complain(why, run)
        return run

    def _unusable(
        self,
        run: Run,
        status: TrialStatus,
        metrics: Mapping[str, float],
        points: Mapping[float, float],
    ) -> str | None:
        """Why a trial that ended without failing has no result, if it has none."""
        if status.is_early_stopped and not (
            points and max(points) <= (self._max_steps or math.inf)
        ):
            return "was stopped early with no curve, so it has no final value"
        if missing := [name for name in self.objective.weights if name not in metrics]:
            return f"has no value for {missing}; it reported {sorted(metrics)}"
        if (run.steps or 0) > (self._max_steps or math.inf):
            return f"trained for longer than max_steps = {self._max_steps}"
        return None

    def _complain(self, why: str, run: Run) -> None:
        self._complaints.setdefault(why, run.label)

    def _report(self, records: list[Run]) -> None:
        if self._misreported and self.optimizer.log.column("value").isnan().all():
            why: Any = self._misreported[min(self._misreported)]
            raise InputError(
                f"No trial has reported the objective. {why}. Check the metric's name, "
                "and add its value (or NaN) with attach_data."
            )
        for run in records:
            placed = len(run.x) or run.parameters == self.optimizer.baseline
            if why := not placed and self.names.misfit(run.parameters):
                self._complain(f"is not used: {why}", run)
            elif self.task.name and run.task not in self.task.tasks.names:
                self._complain(f"is not used: its task is {run.task!r}", run)
        for why, trial in self._complaints.items():
            message = f"Trial {trial}, and any like it, {why}."
            warnings.warn(message, UnusedTrialWarning, stacklevel=2)


def _status(trial: BaseTrial, arm: Arm) -> TrialStatus:
    abandoned = isinstance(trial, BatchTrial) and arm in trial.abandoned_arms
    return TrialStatus.ABANDONED if abandoned else trial.status


def _as_curve(points: dict[float, float], length: float | None) -> Curve | None:
    """A run's points, with a value that has no step put at the run's length."""
    if (last := points.pop(math.inf, None)) is not None and length is not None:
        points = {t: value for t, value in points.items() if t < length} | {
            length: last
        }
    return Curve(list(points), list(points.values())).thinned() if points else None
