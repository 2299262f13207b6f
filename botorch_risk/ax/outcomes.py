"""An experiment's optimization config and data, as the results of runs."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from statistics import fmean
from typing import Any

import pandas as pd
from ax.core.data import Data, DataRow
from ax.core.experiment import Experiment
from ax.core.outcome_constraint import OutcomeConstraint
from ax.core.types import ComparisonOp

from botorch_risk.core.errors import InputError, UnsupportedError
from botorch_risk.core.runs import usable
from botorch_risk.policies.history import Result

# The mean and SEM of each metric of one run, by metric signature.
Metrics = Mapping[str, tuple[float, float]]
# The objective of one run by step, in order. A value without a step has infinity.
Points = dict[float, float]


def final_metrics(data: Data) -> dict[tuple[int, str], Metrics]:
    """The last value of each metric, by trial and arm. One without a step is last."""
    last: dict[tuple[int, str, str], tuple[float, DataRow]] = {}
    for step, row in _rows(data):
        key = row.trial_index, row.arm_name, row.metric_signature
        if key not in last or step >= last[key][0]:
            last[key] = step, row
    final: dict[tuple[int, str], dict[str, tuple[float, float]]] = defaultdict(dict)
    for (trial, arm, metric), (_, row) in last.items():
        sem = _number(row.se)
        sem = _as_stored(sem) if math.isfinite(sem) else 0.0
        final[trial, arm][metric] = _as_stored(_number(row.mean)), sem
    return dict(final)


def _rows(data: Data) -> Iterator[tuple[float, DataRow]]:
    """Each row with its step, or infinity. Ax's DataFrame takes far longer to build."""
    for row in data._data_rows:
        step = _number(row.step)
        yield math.inf if math.isnan(step) else step, row


def _number(value: Any) -> float:
    return math.nan if value is None or value is pd.NA else float(value)


def _as_stored(value: float) -> float:
    """Round as Ax's stores do, so that a reloaded study sees the same numbers.

    Small values would lose too much, and stay as they are.
    """
    return round(value, 10) if abs(value) > 1e-4 else value


class Outcomes:
    """Turns the metrics of a run into its objective and constraint values.

    A single metric keeps its own sign, and is minimised if its weight is negative.
    A scalarised objective is the value of its expression, which is maximised.

    Attributes:
        weights: The objective's weight of each metric, by signature.
        maximize: Whether high values of that weighted sum are good.
    """

    def __init__(
        self, experiment: Experiment, final: Mapping[tuple[int, str], Metrics]
    ) -> None:
        config = experiment.optimization_config
        if config is None:
            raise InputError("The experiment has no objective; configure one first.")
        if config.is_moo_problem:
            raise UnsupportedError(
                f"Several objectives ({config.objective.expression}) are not "
                "supported. Use a weighted sum, or make some outcome constraints."
            )
        if config.pruning_target_parameterization is not None:
            raise UnsupportedError("Pruning towards a target is not supported.")
        self.weights = dict(sorted(config.objective.metric_weights))
        self.maximize = len(self.weights) > 1 or min(self.weights.values()) > 0
        if not self.maximize:
            self.weights = {name: -weight for name, weight in self.weights.items()}
        self.constraints = [
            _as_slack(constraint, experiment, final)
            for constraint in sorted(config.outcome_constraints, key=str)
        ]

    def missing(self, metrics: Metrics, constraints: bool = False) -> list[str]:
        """The metrics of the objective, or of the constraints, that a run lacks."""
        sums = [w for w, _ in self.constraints] if constraints else [self.weights]
        return [name for weights in sums for name in weights if name not in metrics]

    def curves(self, data: Data) -> dict[tuple[int, str], Points]:
        """The objective at each step that has all its metrics, by trial and arm."""
        if not data.has_step_column:
            return {}
        at: dict[tuple[int, str], dict[float, dict[str, Any]]] = defaultdict(dict)
        for step, row in _rows(data):
            if row.metric_signature in self.weights:
                metrics = at[row.trial_index, row.arm_name].setdefault(step, {})
                metrics[row.metric_signature] = _as_stored(_number(row.mean)), 0.0
        return {
            run: {
                step: _weighted_sum(self.weights, steps[step])
                for step in sorted(steps)
                if step >= 0 and not self.missing(steps[step])
            }
            for run, steps in at.items()
        }

    def result(self, metrics: Metrics, seed: int | None) -> Result:
        """The result of a run; it failed if a value that counts is not finite."""
        value = _weighted_sum(self.weights, metrics)
        slacks = tuple(
            _weighted_sum(weights, metrics) - bound
            for weights, bound in self.constraints
        )
        reported = [
            all(n in metrics for n in weights) for weights, _ in self.constraints
        ]
        if any(map(math.isnan, [value, *compress(slacks, reported)])):
            return Result(math.nan, seed, slacks)
        known = sum((w * metrics[name][1]) ** 2 for name, w in self.weights.items())
        return Result(value, seed, slacks, known)


def _weighted_sum(weights: Mapping[str, float], metrics: Metrics) -> float:
    total = sum(w * metrics.get(name, (math.nan,))[0] for name, w in weights.items())
    return usable(total)


def _as_slack(
    constraint: OutcomeConstraint,
    experiment: Experiment,
    final: Mapping[tuple[int, str], Metrics],
) -> tuple[dict[str, float], float]:
    """A constraint as `weighted sum <= bound`."""
    weights, bound = dict(constraint.metric_weights), constraint.bound
    if constraint.relative:
        name = experiment.status_quo.name if experiment.status_quo else None
        baseline: Sequence[float] = [
            value
            for (trial, arm), metrics in final.items()
            if arm == name
            and experiment.trials[trial].status.is_completed
            and not math.isnan(value := _weighted_sum(weights, metrics))
        ]
        if not baseline:
            raise InputError(
                f"The constraint {constraint.expression!r} is relative to the "
                "baseline. Attach a baseline and complete its trial first."
            )
        bound = fmean(baseline) + abs(fmean(baseline)) * bound / 100
    sign = 1 if constraint.op is ComparisonOp.LEQ else -1
    return {name: sign * weight for name, weight in weights.items()}, sign * bound
