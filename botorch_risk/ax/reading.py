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
from botorch_risk.ax.metadata import stored_spec, stored_state
from botorch_risk.ax.outcomes import Metrics, Outcomes, final_metrics
from botorch_risk.errors import InputError, UnusedTrialWarning
from botorch_risk.optimizer import RiskAverseOptimizer
from botorch_risk.recommendation import Recommendation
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
        trials = [experiment.trials[index] for index in sorted(experiment.trials)]
        for trial in trials:
            for arm in trial.arms:
                self._read(trial, arm, final.get((trial.index, arm.name), {}))
        self._report_unused()
        self.setting = self._setting()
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

    def recommend(self) -> tuple[Recommendation, Arm]:
        """The best configuration, and the arm of its latest finished run."""
        best = self.optimizer.recommend()
        row = self.optimizer.history.find(best.x)
        runs = [run for run in self.finished if run.row == row]
        parameters = self.encoding.completed(runs[-1].arm.parameters)
        trials = tuple(run.trial for run in runs)
        return replace(best, parameters=parameters, trials=trials), runs[-1].arm

    def _read(self, trial: BaseTrial, arm: Arm, metrics: Metrics) -> None:
        history, status = self.optimizer.history, trial.status
        if arm.name not in self._rows:
            try:
                self._rows[arm.name] = self._row(arm.parameters)
            except InputError:
                raise
            except ValueError as error:
                self._unused[f"does not fit the search space: {error}"].append(
                    trial.index
                )
                return
        row = self._rows[arm.name]
        if arm in trial.abandoned_arms:
            status = TrialStatus.ABANDONED
        missing = self.outcomes.missing(metrics)
        if status in _PENDING:
            self._pend(row)
        elif status.is_failed or (status.is_completed and not missing):
            spec, metrics = stored_spec(trial), {} if status.is_failed else metrics
            result = self.outcomes.result(metrics, spec.seed if spec else None)
            history.record(row, result)
            usable = {} if math.isnan(result.value) else metrics
            self.finished.append(FinishedRun(trial.index, arm, row, usable))
        else:
            history.dropped[row] += 1
            if status.is_completed:
                why = f"has no value for {missing}; it reported {sorted(metrics)}"
                self._unused[why].append(trial.index)
            elif status.is_early_stopped:
                why = "was stopped early, so its last value is not a final one"
                self._unused[why].append(trial.index)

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
        nothing_usable = not any(run.metrics for run in self.finished)
        for why, trials in self._unused.items():
            if nothing_usable and why.startswith("has no value"):
                raise InputError(
                    f"No trial has reported the objective. Trial {trials[0]} {why}. "
                    "Check the metric's name, or mark the trial as failed."
                )
            warnings.warn(
                f"Trial {trials[0]}, and any like it, is not used: it {why}.",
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
