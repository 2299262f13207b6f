"""A study's log as an Ax experiment, and what is added there as records of the log."""

from __future__ import annotations

import math
import warnings
from dataclasses import replace
from typing import Any

from ax.core.arm import Arm
from ax.core.data import Data, DataRow
from ax.core.experiment import Experiment
from ax.core.generator_run import GeneratorRun

from botorch_risk.ax.client import RiskClient
from botorch_risk.ax.cost_node import CostAwareNode
from botorch_risk.ax.metadata import store_spec, to_metadata
from botorch_risk.ax.node import AdaptiveReplicationNode
from botorch_risk.ax.reader import VOID
from botorch_risk.ax.spaces import AxView, check_plain
from botorch_risk.core.curves import SECONDS, VALUE
from botorch_risk.core.errors import UnusedTrialWarning
from botorch_risk.core.formulas import Linear
from botorch_risk.core.named_space import NamedSpace
from botorch_risk.core.parameters import Choice
from botorch_risk.core.runs import Run, cause_of
from botorch_risk.optimizer import RiskAverseOptimizer
from botorch_risk.study.table import TASK


class Mirror:
    """A `client` with a trial for each run, whose node goes on as `tune` would."""

    def __init__(self, optimizer: RiskAverseOptimizer, names: NamedSpace) -> None:
        self._optimizer, self._view = optimizer, AxView(names)
        problem, runs = optimizer.problem, optimizer.log.runs
        # Ax has no choice of mixed types, so such names are text there.
        self._task_type = int if {*map(type, problem.tasks.names)} == {int} else str
        tasks = tuple(map(self._task_type, problem.tasks.names))
        choice = [Choice(TASK, tasks, ordered=False)] if tasks else []
        space = self._view.search_space(*choice)
        self._experiment = Experiment(space, name="study")
        self.client = RiskClient()
        self.client.set_experiment(self._experiment)
        self.client.configure_optimization(
            VALUE if problem.maximize else f"-{VALUE}",
            list(map(_inequality, optimizer.log.constraints)),
        )
        metrics = {SECONDS}.union(*(run.metrics for run in runs))
        self.client.configure_tracking_metrics(
            sorted(metrics - {*self._experiment.metrics})
        )
        settings = problem.risk, optimizer.policy, problem.seed
        options: dict[str, Any] = {
            "failure_value": problem.failure_value,
            "device": optimizer.device or "cpu",
            "task": TASK if tasks else False,
            "task_bounds": dict(zip(tasks, problem.tasks.bounds, strict=False)),
            "related": optimizer.related,
        }
        self._node = (
            CostAwareNode(
                *(problem.max_steps, *settings),
                stop_early=problem.stop_early,
                seconds=problem.seconds,
                **options,
            )
            if problem.cost_aware
            else AdaptiveReplicationNode(*settings, **options)
        )
        if optimizer.baseline is not None:
            values = self._arm(optimizer.baseline, next(iter(tasks), None))
            self._experiment.status_quo = Arm(values, "baseline")
        self._node.plug_into(self.client)
        # In one piece, since Ax copies all the data each time.
        if rows := [row for run in runs for row in self._add(run)]:
            self._experiment.attach_data(Data(data_rows=rows))
        with warnings.catch_warnings(action="ignore", category=UnusedTrialWarning):
            self._seen, self._records = self._stamp(), self._read()

    def report_back(self) -> None:
        """Tell the optimizer of the trials that were added or changed in the client."""
        if self._seen == self._stamp():
            return
        records, own, changed = self._read(), self._optimizer.log.runs, []
        for number, run in enumerate(records):
            if number >= len(self._records) or run is not self._records[number]:
                metrics = dict(run.metrics)
                seconds, _ = metrics.pop(SECONDS, None), metrics.pop(VALUE, None)
                known = number < len(own)
                given = (
                    own[number].parameters
                    if known
                    else self._view.from_ax(run.parameters)
                )
                changed.append(
                    replace(run, parameters=given, metrics=metrics, seconds=seconds)
                )
        self._optimizer.tell_records(changed)
        self._seen, self._records = self._stamp(), records

    def _read(self) -> list[Run]:
        return list(self._node.read(self._experiment).optimizer.log.runs)

    def _stamp(self) -> object:
        experiment = self._experiment
        return [t.status for t in experiment.trials.values()], experiment.data

    def _arm(self, parameters: dict[str, Any], task: Any) -> dict[str, Any]:
        return self._view.to_ax(parameters) | (
            {} if task is None else {TASK: self._task_type(task)}
        )

    def _add(self, run: Run) -> list[DataRow]:
        """Add a run's trial, and return its data."""
        arm, node = Arm(self._arm(run.parameters, run.task)), self._node
        trial = self._experiment.new_trial(
            GeneratorRun(
                [arm],
                generator_key=node.name,
                generation_node_name=node.name,
                gen_metadata=to_metadata(run, node.max_steps),
            )
            if run.state
            else GeneratorRun([arm])
        )
        store_spec(trial, run.spec)
        trial.mark_running(no_runner_required=True)
        trial.update_run_metadata({"error": run.error} if run.error else {})
        trial.update_run_metadata({VOID: True} if run.void else {})
        match run.status:
            case "finished":
                trial.mark_completed()
            case "stopped":
                trial.mark_early_stopped(unsafe=True)
            case "failed":
                trial.mark_failed(cause_of(run.error or "It failed."))
            case "lost":
                trial.mark_abandoned()
        # Ax's cross-validation needs all metrics of a trial at one step.
        end = math.nan if run.curve is None else run.curve.steps[-1]
        points = [(metric, end, value) for metric, value in run.measured.items()]
        if run.curve is not None:
            steps = zip(run.curve.steps, run.curve.values, strict=True)
            points[:1] = [(VALUE, step, value) for step, value in steps]
        sem = math.nan if run.variance is None else math.sqrt(run.variance)
        return [
            DataRow(
                trial.index,
                trial.arms[0].name,
                name,
                name,
                mean,
                sem if name == VALUE else math.nan,
                step,
            )
            for name, step, mean in points
            if math.isfinite(mean)
        ]


def _inequality(constraint: Linear) -> str:
    check_plain(constraint.weights)
    terms = " + ".join(f"{w!r} * {name}" for name, w in constraint.weights.items())
    return f"{terms} <= {-constraint.constant!r}"
