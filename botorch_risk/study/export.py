"""A study's runs as CSV, and its winner as JSON."""

from __future__ import annotations

import json
import math
from collections.abc import Collection
from dataclasses import fields
from typing import Any

import pandas as pd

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


def best_json(
    best: Recommendation, confirmation: Estimate | None, risk: RiskMeasure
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
        "confirmation": confirmation and figures(confirmation),
    }
    return json.dumps(record, indent=2, allow_nan=False) + "\n"
