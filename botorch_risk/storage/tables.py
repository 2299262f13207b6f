"""The tables of format 2, and a run as a row of them."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from sqlalchemy import JSON, Boolean, Column, Float, Integer, MetaData, Table, Text

from botorch_risk.core.curves import Curve
from botorch_risk.core.runs import Run
from botorch_risk.core.stopping import StopRule

_JSON = JSON(none_as_null=True)
_COLUMNS = {
    "parameters": _JSON,
    "seed": Integer,
    "task": Text,
    "steps": Integer,
    "replicate": Integer,
    "purpose": Text,
    "reason": Text,
    "status": Text,
    "void": Boolean,
    "value": Float,
    "variance": Float,
    "reached": Float,
    "seconds": Float,
    "error": Text,
    "curve": _JSON,
    "metrics": _JSON,
    "cutoffs": _JSON,
    "state": _JSON,
}
SCHEMA = MetaData()
# The value is JSON in a column of text, where SQLite leaves a bare number as it is.
STUDY = Table(
    "study", SCHEMA, Column("name", Text, primary_key=True), Column("value", Text)
)
RUNS = Table(
    "runs",
    SCHEMA,
    Column("number", Integer, primary_key=True, autoincrement=False),
    *(Column(name, kind) for name, kind in _COLUMNS.items()),  # type: ignore[arg-type]
)


def to_row(run: Run) -> dict[str, Any]:
    """With null for what is not finite, which neither JSON nor SQLite can hold."""
    curve = run.curve and {
        "steps": run.curve.steps,
        "values": list(map(finite_or_none, run.curve.values)),
    }
    state = run.state
    if run.rule and state:
        state = state | {"rule": run.rule.as_data()}
    return {name: getattr(run, name) for name in ("number", *_COLUMNS)} | {
        "value": finite_or_none(run.value),
        "curve": curve,
        "state": state,
        "metrics": {name: finite_or_none(v) for name, v in run.metrics.items()},
    }


def from_row(row: Mapping[Any, Any]) -> Run:
    stored = row["curve"]
    curve = stored and Curve(stored["steps"], list(map(or_nan, stored["values"])))
    metrics = {name: or_nan(value) for name, value in row["metrics"].items()}
    facts = {"value": or_nan(row["value"]), "curve": curve, "metrics": metrics}
    state = row["state"] and dict(row["state"])
    rule = StopRule(*state.pop("rule")) if state and "rule" in state else None
    return Run(**{**row, **facts, "state": state}, rule=rule)


def finite_or_none(value: float) -> float | None:
    return value if math.isfinite(value) else None


def or_nan(value: float | None) -> float:
    return math.nan if value is None else value
