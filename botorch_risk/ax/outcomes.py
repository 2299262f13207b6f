"""An experiment's objective and constraints, and what its trials have reported."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping
from statistics import fmean
from typing import Any

import pandas as pd
from ax.core.data import Data
from ax.core.experiment import Experiment
from ax.core.outcome_constraint import OutcomeConstraint
from ax.core.types import ComparisonOp

from botorch_risk.ax.private import rows_of
from botorch_risk.core.curves import usable
from botorch_risk.core.errors import InputError, UnsupportedError
from botorch_risk.core.formulas import Linear
from botorch_risk.core.log import as_stored

# What one run reported: by metric and step, the mean and SEM. No step is infinity.
Reported = dict[str, dict[float, tuple[Any, Any]]]


def reported_by_run(data: Data) -> dict[tuple[int, str], Reported]:
    """By trial and arm."""
    runs: dict[tuple[int, str], Reported] = defaultdict(dict)
    for row in rows_of(data):
        step = math.inf if math.isnan(step := _number(row.step)) else step
        metric = runs[row.trial_index, row.arm_name].setdefault(
            row.metric_signature, {}
        )
        metric[step] = row.mean, row.se
    return runs


def last_values(reported: Reported) -> dict[str, float]:
    return {name: _number(at[max(at)][0]) for name, at in reported.items()}


def _number(value: Any) -> float:
    return math.nan if value is None or value is pd.NA else usable(float(value))


class Objective:
    """An experiment's objective, as a weighted sum of metrics.

    A single metric keeps its own sign, and is minimised if its weight is negative.
    A scalarised objective is the value of its expression, which is maximised.

    Attributes:
        weights: The weight of each metric, by signature.
        maximize: Whether high values of that weighted sum are good.
    """

    def __init__(self, experiment: Experiment) -> None:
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
        weights = sorted(config.objective.metric_weights)
        self.maximize = len(weights) > 1 or weights[0][1] > 0
        self.weights = {n: float(w if self.maximize else -w) for n, w in weights}

    def value(self, metrics: Mapping[str, float]) -> float:
        """NaN if a metric is missing. A sum is the same once Ax has stored it."""
        if list(self.weights.values()) != [1]:
            metrics = {name: as_stored(value) for name, value in metrics.items()}
        return usable(Linear(self.weights)(metrics))

    def variance(self, reported: Reported) -> float | None:
        """Of the measurement of the last value, as far as SEMs were given.

        It is 0 only if all of them are given as 0.
        """
        sems = (
            (w, reported[name][max(reported[name])][1])
            for name, w in self.weights.items()
        )
        terms = [weight * as_stored(_number(sem)) for weight, sem in sems]
        given = sum(term**2 for term in terms if not math.isnan(term))
        return None if not given and any(map(math.isnan, terms)) else given

    def points(self, reported: Reported) -> dict[float, float]:
        """The objective at each step that has all its metrics, in order."""
        series = {name: reported.get(name, {}) for name in self.weights}
        return {
            step: self.value(
                {name: _number(at[step][0]) for name, at in series.items()}
            )
            for step in sorted(set.intersection(*map(set, series.values())))
            if step >= 0
        }


def constraints_of(
    experiment: Experiment, runs: Mapping[tuple[int, str], Reported]
) -> list[Linear]:
    """The outcome constraints, with relative ones made absolute."""
    given = getattr(experiment.optimization_config, "outcome_constraints", ())
    return [_linear(constraint, experiment, runs) for constraint in given]


def _linear(
    constraint: OutcomeConstraint,
    experiment: Experiment,
    runs: Mapping[tuple[int, str], Reported],
) -> Linear:
    total = Linear({n: float(w) for n, w in sorted(constraint.metric_weights)})
    bound = float(constraint.bound)
    if constraint.relative:
        name = experiment.status_quo.name if experiment.status_quo else None
        baseline = [
            as_stored(value)
            for (trial, arm), reported in runs.items()
            if arm == name
            and experiment.trials[trial].status.is_completed
            and not math.isnan(value := total(last_values(reported)))
        ]
        if not baseline:
            raise InputError(
                f"The constraint {constraint.expression!r} is relative to the "
                "baseline. Attach a baseline and complete its trial first."
            )
        bound = fmean(baseline) + abs(fmean(baseline)) * bound / 100
    sign = 1 if constraint.op is ComparisonOp.LEQ else -1
    return Linear({}).plus(Linear(total.weights, -bound), sign)
