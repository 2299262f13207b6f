"""How a run stands in an Ax trial."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from ax.core.arm import Arm
from ax.core.data import Data, DataRow
from ax.core.experiment import Experiment
from ax.core.generator_run import GeneratorRun
from ax.core.trial import Trial

from botorch_risk.ax.metadata import store_spec
from botorch_risk.core.runs import RunSpec
from botorch_risk.workers import Attempt

OBJECTIVE, SECONDS = "value", "seconds"
# The columns of `Study.runs` besides the parameters.
COLUMNS = (
    "trial",
    "seed",
    "replicate",
    "steps",
    "reason",
    "status",
    OBJECTIVE,
    SECONDS,
    "error",
)


def begin(
    experiment: Experiment, parameters: Mapping[str, Any], spec: RunSpec
) -> Trial:
    """Start a trial that the node did not suggest."""
    trial = experiment.new_trial(GeneratorRun([Arm(dict(parameters))]))
    store_spec(trial, spec)
    trial.mark_running(no_runner_required=True)
    return trial


def has_ended(trial: Any) -> bool:
    """Whether a trial gave a result, good or bad."""
    return trial.status.is_completed or trial.status.is_failed


def cause_of(error: str) -> str:
    """The last line of a traceback, short enough for Ax's store."""
    return error.strip().splitlines()[-1][:250]


def record(experiment: Experiment, attempts: Mapping[int, Attempt]) -> None:
    """End trials, by index, with their curves or values, seconds and errors."""
    rows = []
    for index, done in attempts.items():
        trial = experiment.trials[index]
        points = [(math.nan, done.value)]
        if done.curve is not None:
            points = list(zip(done.curve.steps, done.curve.values, strict=True))
        rows += [
            DataRow(index, trial.arms[0].name, metric, metric, mean, math.nan, step)
            for metric, pairs in [
                (OBJECTIVE, points),
                (SECONDS, [(math.nan, done.seconds)]),
            ]
            for step, mean in pairs
            if math.isfinite(mean)
        ]
        if done.error is None:
            trial.mark_completed()
        else:
            trial.update_run_metadata({"error": done.error})
            trial.mark_failed(cause_of(done.error))
    if rows:  # In one piece, since Ax copies all the data each time.
        experiment.attach_data(Data(data_rows=rows))
