"""A study's runs as CSV, and its winner as JSON and as code."""

from __future__ import annotations

import inspect
import json
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import fields
from functools import partial
from statistics import fmean, stdev
from typing import Any

import pandas as pd

from botorch_risk.core.log import RunLog
from botorch_risk.core.recommendation import Estimate, Recommendation
from botorch_risk.core.risk import RiskMeasure
from botorch_risk.study.table import MAXIMIZE, TASK
from botorch_risk.study.table_values import TEXT_MARK, as_read

_FORMULA_STARTS = ("=", "+", "-", "@")


def runs_csv(runs: pd.DataFrame, parameters: Collection[str]) -> str:
    """With text marked as such where a spreadsheet or pandas would change it."""

    def as_text(value: Any, label: bool = False) -> Any:
        risky = isinstance(value, str) and (
            value.lstrip().startswith((*_FORMULA_STARTS, TEXT_MARK))
            or (label and (as_read(value) != value or not value.strip()))
        )
        return TEXT_MARK + value if risky else value

    frame = runs.copy()
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        cells = [as_text(value, name in (*parameters, TASK)) for value in frame[name]]
        frame[name] = pd.Series(cells, frame.index, dtype=object)
    if not runs.attrs[MAXIMIZE] and MAXIMIZE not in frame:
        frame[MAXIMIZE] = False
    return frame.rename(columns=as_text).to_csv(index=False, lineterminator="\r\n")


def side_metrics(log: RunLog, entry: Recommendation) -> dict[str, tuple[float, float]]:
    """The mean and spread of each, over a configuration's runs that finished."""
    searched = [run for run in log.runs if run.label in entry.trials]
    found: dict[str, list[float]] = {}
    for run in (*searched, *log.confirming(entry.x, entry.parameters)):
        for name, value in run.metrics.items():
            if run.final and run.error is None and math.isfinite(value):
                found.setdefault(name, []).append(value)
    return {
        name: (fmean(values), stdev(values) if len(values) > 1 else math.nan)
        for name, values in found.items()
    }


def best_json(
    best: Recommendation, confirmation: Estimate | None, risk: RiskMeasure, log: RunLog
) -> str:
    """With null for what is not finite, which JSON cannot hold."""

    def finite(value: Any) -> Any:
        if isinstance(value, tuple):
            return list(map(finite, value))
        return None if isinstance(value, float) and not math.isfinite(value) else value

    def figures(estimate: Estimate) -> dict[str, Any]:
        names = [field.name for field in fields(Estimate)] + ["runs", "failure_rate"]
        tasks = {
            task: {
                n: finite(getattr(on, n)) for n in ("mean", "std", "standing", "values")
            }
            for task, on in estimate.tasks.items()
        }
        record = {name: finite(getattr(estimate, name)) for name in names}
        return record | {"tasks": tasks, "weakest": estimate.weakest}

    record = {
        "parameters": best.parameters,
        "risk": str(risk),
        **figures(best),
        "observed": best.observed,
        "metrics": {
            name: {"mean": mean, "std": finite(std)}
            for name, (mean, std) in side_metrics(log, best).items()
        },
        "confirmation": confirmation and figures(confirmation),
    }
    return json.dumps(record, indent=2, allow_nan=False) + "\n"


def snippet_of(
    train: Any, max_steps: int | None, tasks: Sequence[Any]
) -> Callable[..., str] | None:
    """The learner's `snippet`, told the study's length and tasks if it takes them."""
    if (write := getattr(train, "snippet", None)) is None:
        return None
    taken = inspect.signature(write).parameters
    if max_steps and "steps" in taken:
        write = partial(write, steps=max_steps)
    return partial(_for_each, tasks, write) if tasks and "task" in taken else write


def _for_each(
    tasks: Sequence[Any],
    write: Callable[..., str],
    parameters: Mapping[str, Any],
    *more: Any,
    **options: Any,
) -> str:
    """The code of each task; for a long one that only swaps the name, a remark."""
    first, *others = [options.pop("task")] if "task" in options else tasks
    parts = [code := write(parameters, *more, task=first, **options)]
    for task in others:
        own = write(parameters, *more, task=task, **options)
        alike = "\n" in code and own == code.replace(str(first), str(task))
        parts.append(
            f"# Likewise with {task!r} in place of {first!r}." if alike else own
        )
    return "\n".join(parts)
