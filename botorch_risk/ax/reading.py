"""An Ax experiment, read into a `RiskAverseOptimizer`."""

from __future__ import annotations

import math
import warnings
import zlib
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

from ax.core.arm import Arm
from ax.core.base_trial import BaseTrial
from ax.core.batch_trial import BatchTrial
from ax.core.data import Data
from ax.core.experiment import Experiment
from ax.core.trial_status import TrialStatus
from torch import Tensor

from botorch_risk.ax.encoding import Encoding
from botorch_risk.ax.metadata import CONFIRM, cut_short, stored_spec, stored_state
from botorch_risk.ax.outcomes import Metrics, Outcomes, Points, final_metrics
from botorch_risk.core.errors import InputError, UnusedTrialWarning
from botorch_risk.core.recommendation import Recommendation
from botorch_risk.core.risk import RiskMeasure
from botorch_risk.core.runs import Curve, Run, RunSpec
from botorch_risk.optimizer import RiskAverseOptimizer
from botorch_risk.policies.history import length_of, short_length

_PENDING = (TrialStatus.CANDIDATE, TrialStatus.STAGED, TrialStatus.RUNNING)


@dataclass(frozen=True)
class FinishedRun:
    """Where a finished run stands in the experiment, and what it reported.

    A run that is not `final` was a short one, of `steps`. Its metrics are not kept.
    """

    trial: int
    arm: Arm
    row: int
    metrics: Metrics
    final: bool
    steps: float | None


class Reading:
    """The experiment at one moment. Each arm of each trial is one run.

    Completed trials are results, and failed ones are failures. Abandoned and stale
    trials are no evidence. Nor are short and early-stopped ones, unless the optimizer
    has a `max_steps`: a partial value is not a final one.

    Args:
        experiment: The experiment.
        data: Its data.
        make_optimizer: Builds an empty optimizer from a space and `maximize`.
        cost_metric: The metric that holds what a run cost, if any.
        earlier: A reading of the same experiment and search space, whose arms need not
            be encoded again.
    """

    def __init__(
        self,
        experiment: Experiment,
        data: Data,
        make_optimizer: Callable[..., RiskAverseOptimizer],
        cost_metric: str | None = None,
        earlier: Reading | None = None,
    ) -> None:
        self._data = data
        self._final = final = final_metrics(data)
        self.outcomes = Outcomes(experiment, final)
        self.encoding = Encoding(experiment.search_space)
        self.optimizer = make_optimizer(
            self.encoding.space, maximize=self.outcomes.maximize
        )
        self._max_steps, self._cost_metric = (
            self.optimizer.problem.max_steps,
            cost_metric,
        )
        self._curves = self.curves if self._max_steps else {}
        self.finished: list[FinishedRun] = []
        self._parameters: dict[int, dict[str, Any]] = {}
        self._rows: dict[str, int] = {}
        if earlier is not None:
            self._rows, self._parameters = dict(earlier._rows), dict(earlier._of_trials)
            self.optimizer.history = earlier.optimizer.history.blank(
                self.optimizer.space, len(self._parameters)
            )
        self._unused: dict[str, list[int]] = defaultdict(list)
        # Trials suggested for this very objective that did not report it.
        self._misreported: list[str] = []
        self.setting = self._setting()
        trials = [experiment.trials[index] for index in sorted(experiment.trials)]
        for trial in trials:
            if (spec := stored_spec(trial)) is not None:
                self.optimizer.history.seeds.add(spec.seed)
            for arm in () if spec and spec.reason == CONFIRM else trial.arms:
                self._read(trial, spec, arm, final.get((trial.index, arm.name), {}))
        self._of_trials: dict[int, dict[str, Any]] = dict(self._parameters)
        self._report_unused()
        generated = [run for trial in trials for run in trial.generator_runs]
        self.optimizer.state |= stored_state(generated, self.setting)
        self.optimizer.state["asked"] = trials[-1].index + 1 if trials else 0

    def expect(self, parameters: Mapping[str, Any]) -> None:
        """Add a pending run that has been generated but has no trial yet."""
        self._pend(self._row(parameters), None)
        self.optimizer.state["asked"] += 1

    def ask(self, fixed: Mapping[str, Any]) -> tuple[Run, dict[str, Any]]:
        """The next run and its parameters; a replicate's are the earlier ones."""
        run = self.optimizer.ask_run(self.encoding.fixed(fixed))
        row = self.optimizer.history.pending[run.seed]
        if row not in self._parameters:
            self._parameters[row] = self.encoding.decode(run.x, fixed)
        return run, self.encoding.completed(self._parameters[row])

    def recommend(self, risk: RiskMeasure | None = None) -> tuple[Recommendation, Arm]:
        """The best configuration, and the arm of its latest finished run."""
        return self.named(self.optimizer.recommend(risk))

    def ranking(
        self, risk: RiskMeasure | None = None, limit: int | None = None
    ) -> list[Recommendation]:
        """The configurations that could be recommended, best first."""
        return [self.named(e)[0] for e in islice(self.optimizer.ranking(risk), limit)]

    def runs_of(self, x: Tensor) -> list[FinishedRun]:
        """The finished runs of a configuration."""
        history = self.optimizer.history
        row = history.find(x.to(history.X))
        return [run for run in self.finished if run.row == row]

    def reported(self, metric: str) -> list[float]:
        """A metric of each finished run, even a short or failed one, or else NaN."""
        runs = (self._final.get((run.trial, run.arm.name), {}) for run in self.finished)
        return [metrics.get(metric, (math.nan,))[0] for metrics in runs]

    @cached_property
    def curves(self) -> dict[tuple[int, str], Points]:
        """The objective's progressions, by trial and arm."""
        return self.outcomes.curves(self._data)

    def named(self, entry: Recommendation) -> tuple[Recommendation, Arm]:
        """With its parameters and trials, and the arm of its latest finished run."""
        runs = self.runs_of(entry.x)
        parameters = self.encoding.completed(runs[-1].arm.parameters)
        trials = tuple(run.trial for run in sorted(runs, key=lambda run: not run.final))
        return replace(entry, parameters=parameters, trials=trials), runs[-1].arm

    def _read(
        self, trial: BaseTrial, spec: RunSpec | None, arm: Arm, metrics: Metrics
    ) -> None:
        if arm.name not in self._rows:
            try:
                self._rows[arm.name] = self._row(arm.parameters)
            except InputError:
                raise
            except ValueError as error:
                self._unused[f"is not used: {error}"].append(trial.index)
                return
        row = self._rows[arm.name]
        abandoned = isinstance(trial, BatchTrial) and arm in trial.abandoned_arms
        status = TrialStatus.ABANDONED if abandoned else trial.status
        missing = self.outcomes.missing(metrics)
        asked = spec.steps if spec else None
        if status in _PENDING:
            self._pend(row, asked)
        elif status.is_failed:
            self._finish(trial, spec, arm, row, metrics, failed=True)
        elif not (status.is_completed or status.is_early_stopped):
            self._drop(trial, row, metrics, True)
        elif why := self._unusable(trial, arm, asked, metrics):
            # A short run was not in vain, so it is no reason to give up on the arm.
            self._drop(trial, row, metrics, not cut_short(trial) or bool(missing))
            self._unused[f"is not used: it {why}"].append(trial.index)
            ours = stored_state(trial.generator_runs, self.setting)
            if missing and status.is_completed and ours:
                self._misreported.append(f"Trial {trial.index} {why}")
        else:
            self._finish(trial, spec, arm, row, metrics, failed=False)

    def _drop(
        self, trial: BaseTrial, row: int, metrics: Metrics, in_vain: bool
    ) -> None:
        self.optimizer.history.dropped[row] += in_vain
        self.optimizer.history.wasted += self._seconds(trial, metrics, True) or 0.0

    def _unusable(
        self, trial: BaseTrial, arm: Arm, asked: int | None, metrics: Metrics
    ) -> str | None:
        """Why a trial that ended without failing is no evidence, if it is none."""
        points = self._curves.get((trial.index, arm.name))
        if trial.status.is_early_stopped and not (
            points and max(points) <= (self._max_steps or 0)
        ):
            return "was stopped early, so it has no final value"
        if missing := self.outcomes.missing(metrics):
            return f"has no value for {missing}; it reported {sorted(metrics)}"
        if self._max_steps is None:
            return (
                "was a short run, so it has no final value"
                if cut_short(trial)
                else None
            )
        if asked is not None and asked > self._max_steps:
            return f"trained for longer than max_steps = {self._max_steps}"
        return None

    def _finish(
        self,
        trial: BaseTrial,
        spec: RunSpec | None,
        arm: Arm,
        row: int,
        metrics: Metrics,
        failed: bool,
    ) -> None:
        result = self.outcomes.result(
            {} if failed else metrics, spec.seed if spec else None
        )
        points = self._curves.get((trial.index, arm.name), {})
        asked = spec.steps if spec else None
        end = max(points, default=math.inf)
        stopped = trial.status.is_early_stopped
        steps = length_of(None if stopped else asked, end, self._max_steps)
        result = replace(
            result,
            seconds=self._seconds(trial, metrics, math.isnan(result.value)),
            curve=_as_curve(points, steps or self._max_steps or math.inf),
            steps=steps,
        )
        self.optimizer.history.record(row, result, asked)
        if math.isnan(result.value) or not result.final:
            metrics = {}
        elif missing := self.outcomes.missing(metrics, constraints=True):
            self._unused[f"has no value for the constraints {missing}"].append(
                trial.index
            )
        self.finished.append(
            FinishedRun(trial.index, arm, row, metrics, result.final, steps)
        )

    def _seconds(
        self, trial: BaseTrial, metrics: Metrics, failed: bool
    ) -> float | None:
        if self._cost_metric is None:
            return None
        if 0 <= (seconds := metrics.get(self._cost_metric, (math.nan,))[0]) < math.inf:
            return seconds
        if not failed and stored_state(trial.generator_runs, self.setting):
            why = f"has no valid cost in {self._cost_metric!r}, so its cost is a guess"
            self._unused[why].append(trial.index)
        return None

    def _row(self, parameters: Mapping[str, Any]) -> int:
        history = self.optimizer.history
        row = history.add(history.X.new_tensor(self.encoding.encode(parameters)))
        self._parameters[row] = dict(parameters)
        return row

    def _pend(self, row: int, steps: int | None) -> None:
        # These runs are never told, so any key that is no seed will do.
        history = self.optimizer.history
        history.begin(
            -1 - len(history.pending), row, short_length(steps, self._max_steps)
        )

    def _report_unused(self) -> None:
        if self._misreported and all(
            math.isnan(r.value) for r in self.optimizer.history.log
        ):
            raise InputError(
                f"No trial has reported the objective. {self._misreported[0]}. Check "
                "the metric's name, and add its value (or NaN) with attach_data."
            )
        for why, trials in self._unused.items():
            warnings.warn(
                f"Trial {trials[0]}, and any like it, {why}.",
                UnusedTrialWarning,
                stacklevel=2,
            )

    def _setting(self) -> str:
        """A digest of all that stored hyperparameters and memory depend on."""
        policy = self.optimizer.policy
        parts = (
            [
                (name, axis.bounds, axis.choices)
                for name, axis in self.encoding.axes.items()
            ],
            self.outcomes.weights,
            self.outcomes.maximize,
            [weights for weights, _ in self.outcomes.constraints],
            type(policy).__name__,
            self._max_steps,
        )
        return f"{zlib.crc32(repr(parts).encode()):08x}"


def _as_curve(points: Points, length: float) -> Curve | None:
    """A run's points, with a value that has no step put at the run's length."""
    if math.inf in points:
        earlier = {step: value for step, value in points.items() if step < length}
        points = earlier | {length: points[math.inf]}
    return Curve(list(points), list(points.values())) if points else None
