"""Calling the user's training function, and writing what came of it into a trial."""

from __future__ import annotations

import math
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

from ax.api.client import Client
from ax.core.trial import Trial

from botorch_risk.errors import InputError
from botorch_risk.runs import Curve, RunSpec, outcome_of

Train = Callable[..., float | Curve]

OBJECTIVE, SECONDS = "value", "seconds"


@dataclass(frozen=True)
class Attempt:
    """What came of one call of the training function.

    Attributes:
        seconds: How long it took.
        value: The outcome; NaN if it failed.
        curve: The learning curve, if it gave one.
        error: The traceback or other cause, if it failed.
        malformed: Whether it returned something that is no result at all.
    """

    seconds: float
    value: float = math.nan
    curve: Curve | None = None
    error: str | None = None
    malformed: bool = False


def attempt(train: Train, parameters: dict[str, Any], spec: RunSpec) -> Attempt:
    """Train once. An exception or a divergence is a failed run, not an error."""
    length = () if spec.steps is None else (spec.steps,)
    start = time.perf_counter()
    try:
        result = train(parameters, spec.seed, *length)
    except Exception:
        return Attempt(time.perf_counter() - start, error=traceback.format_exc())
    seconds = time.perf_counter() - start
    try:
        value = outcome_of(result)
    except InputError as error:
        return Attempt(seconds, error=str(error), malformed=True)
    curve = result if isinstance(result, Curve) else None
    if curve is not None and curve.seconds is not None:
        seconds = curve.seconds
    diverged = (
        "The run diverged: its outcome is not finite." if math.isnan(value) else None
    )
    return Attempt(seconds, value, curve, diverged)


def record(client: Client, index: int, done: Attempt) -> None:
    """End a trial with an attempt's curve or value, its seconds and its error."""
    points = [(math.nan, done.value)]
    if done.curve is not None:
        points = list(zip(done.curve.steps, done.curve.values, strict=True))
    rows = [
        (step, {OBJECTIVE: value}) for step, value in points if math.isfinite(value)
    ]
    trial = cast(Trial, client._experiment.trials[index])
    # In one piece: Client.attach_data copies all the data for each step.
    trial.update_trial_data(raw_data=[*rows, (math.nan, {SECONDS: done.seconds})])
    if done.error is None:
        client.complete_trial(index)
    else:
        trial.update_run_metadata({"error": done.error})
        client.mark_trial_failed(index, done.error.strip().splitlines()[-1][:250])
