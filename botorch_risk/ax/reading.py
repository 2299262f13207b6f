"""An Ax experiment, read into a `RiskAverseOptimizer`."""

from __future__ import annotations

import math
import warnings
import zlib
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ax.core.arm import Arm
from ax.core.base_trial import BaseTrial
from ax.core.data import Data
from ax.core.experiment import Experiment
from ax.core.trial_status import TrialStatus

from botorch_risk.ax.encoding import Encoding
from botorch_risk.ax.metadata import CONFIRM, stored_spec, stored_state
from botorch_risk.ax.outcomes import Metrics, Outcomes, final_metrics
from botorch_risk.errors import InputError, UnusedTrialWarning
from botorch_risk.optimizer import RiskAverseOptimizer
from botorch_risk.recommendation import Recommendation
from botorch_risk.risk import RiskMeasure
from botorch_risk.runs import Run

_PENDING = (TrialStatus.CANDIDATE, TrialStatus.STAGED, TrialStatus.RUNNING)


@dataclass(frozen=True)
class FinishedRun:
    """Where a finished run stands in the experiment, and what it reported."""

    trial: int
    arm: Arm
    row: int
    metrics: Metrics


class Reading:
    """The experiment at one moment. Each arm of each trial is one run.

    Completed trials are results, and failed ones are failures. Abandoned, stale and
    early-stopped trials are no evidence, since a partial value is not a final one.

    Args:
        experiment: The experiment.
        data: Its data.
        make_optimizer: Builds an empty optimizer from a space and `maximize`.
    """

    def __init__(
        self,
        experiment: Experiment,
        data: Data,
        make_optimizer: Callable[..., RiskAverseOptimizer],
    ) -> None:
        final = final_metrics(data)
        self.outcomes = Outcomes(experiment, final)
        self.encoding = Encoding(experiment.search_space)
        self.optimizer = make_optimizer(
            self.encoding.space, maximize=self.outcomes.maximize
        )
        self.finished: list[FinishedRun] = []
        self._parameters: dict[int, dict[str, Any]] = {}
        self._rows: dict[str, int] = {}
        self._unused: dict[str, list[int]] = defaultdict(list)
        # Trials suggested for this very objective that did not report it.
        self._misreported: list[str] = []
        self.setting = self._setting()
        trials = [experiment.trials[index] for index in sorted(experiment.trials)]
        for trial in trials:
            spec = stored_spec(trial)
            for arm in () if spec and spec.reason == CONFIRM else trial.arms:
                self._read(trial, arm, final.get((trial.index, arm.name), {}))
        self._report_unused()
        generated = [run for trial in trials for run in trial.generator_runs]
        self.optimizer.state |= stored_state(generated, self.setting)
        self.optimizer.state["asked"] = trials[-1].index + 1 if trials else 0

    def expect(self, parameters: Mapping[str, Any]) -> None:
        """Add a pending run that has been generated but has no trial yet."""
        self._pend(self._row(parameters))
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
        return self._named(self.optimizer.recommend(risk))

    def ranking(self, risk: RiskMeasure | None = None) -> list[Recommendation]:
        """Every configuration that could be recommended, best first."""
        return [self._named(entry)[0] for entry in self.optimizer.ranking(risk)]

    def _named(self, entry: Recommendation) -> tuple[Recommendation, Arm]:
        row = self.optimizer.history.find(entry.x)
        runs = [run for run in self.finished if run.row == row]
        parameters = self.encoding.completed(runs[-1].arm.parameters)
        trials = tuple(run.trial for run in runs)
        return replace(entry, parameters=parameters, trials=trials), runs[-1].arm

    def _read(self, trial: BaseTrial, arm: Arm, metrics: Metrics) -> None:
        if arm.name not in self._rows:
            try:
                self._rows[arm.name] = self._row(arm.parameters)
            except InputError:
                raise
            except ValueError as error:
                self._unused[f"is not used: {error}"].append(trial.index)
                return
        row = self._rows[arm.name]
        status = TrialStatus.ABANDONED if arm in trial.abandoned_arms else trial.status
        missing = self.outcomes.missing(metrics)
        if status in _PENDING:
            self._pend(row)
        elif status.is_failed or (status.is_completed and not missing):
            self._finish(trial, arm, row, {} if status.is_failed else metrics)
        else:
            self.optimizer.history.dropped[row] += 1
            if status.is_early_stopped:
                why = "is not used: it was stopped early, so it has no final value"
                self._unused[why].append(trial.index)
            elif status.is_completed:
                why = f"has no value for {missing}; it reported {sorted(metrics)}"
                self._unused[f"is not used: it {why}"].append(trial.index)
                if stored_state(trial.generator_runs, self.setting):
                    self._misreported.append(f"Trial {trial.index} {why}")

    def _finish(self, trial: BaseTrial, arm: Arm, row: int, metrics: Metrics) -> None:
        spec = stored_spec(trial)
        result = self.outcomes.result(metrics, spec.seed if spec else None)
        self.optimizer.history.record(row, result)
        if math.isnan(result.value):
            metrics = {}
        elif missing := self.outcomes.missing(metrics, constraints=True):
            self._unused[f"has no value for the constraints {missing}"].append(
                trial.index
            )
        self.finished.append(FinishedRun(trial.index, arm, row, metrics))

    def _row(self, parameters: Mapping[str, Any]) -> int:
        history = self.optimizer.history
        row = history.add(history.X.new_tensor(self.encoding.encode(parameters)))
        self._parameters[row] = dict(parameters)
        return row

    def _pend(self, row: int) -> None:
        # These runs are never told, so any key that is no seed will do.
        pending = self.optimizer.history.pending
        pending[-1 - len(pending)] = row

    def _report_unused(self) -> None:
        if self._misreported and not any(run.metrics for run in self.finished):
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
            policy.model_options,
        )
        return f"{zlib.crc32(repr(parts).encode()):08x}"
