"""A study's runs as a table."""

from __future__ import annotations

import math
from collections.abc import Sequence

import pandas as pd

from botorch_risk.core.curves import SECONDS, VALUE
from botorch_risk.core.errors import InputError
from botorch_risk.core.named_space import NamedSpace
from botorch_risk.core.runs import Run

# The columns besides the parameters and side metrics.
COLUMNS = (
    "trial",
    "seed",
    "replicate",
    "steps",
    "reason",
    "status",
    VALUE,
    SECONDS,
    "error",
)
TASK = "task"  # A column only in a study that has tasks.
MAXIMIZE = "maximize"  # The table's direction, in its `attrs` or as a column.
# A table gives a run's status in Ax's words.
STATUSES = {
    "pending": "running",
    "finished": "completed",
    "stopped": "early_stopped",
    "failed": "failed",
    "lost": "abandoned",
}


def check_names(parameters: Sequence[str], tasks: bool) -> None:
    if taken := [name for name in parameters if name in (*COLUMNS, *[TASK] * tasks)]:
        raise InputError(
            f"Rename the parameters {taken}: each run has its own {taken}."
        )


def table_of(runs: Sequence[Run], names: NamedSpace, maximize: bool) -> pd.DataFrame:
    """One row for each run, under its number."""
    facts = [
        (
            run.label,
            run.seed,
            run.replicate,
            math.ceil(run.reached) if run.reached else run.steps,
            run.reason,
            STATUSES[run.status],
            run.value,
            math.nan if run.seconds is None else run.seconds,
            run.error,
        )
        for run in runs
    ]
    index = pd.Index([run.number for run in runs], dtype=int)
    frame = pd.DataFrame(facts, index, COLUMNS)
    for position, name in ((1, "seed"), (3, "steps")):
        if frame[name].hasnans:  # Floats would round a large seed.
            frame[name] = pd.array([row[position] for row in facts], dtype="Int64")
    columns = {}
    if any(run.task is not None for run in runs):
        columns[TASK] = pd.Series([run.task for run in runs], index)
    for name in dict.fromkeys(
        [*names.names, *(n for run in runs for n in run.parameters)]
    ):
        values = [run.parameters.get(name, math.nan) for run in runs]
        options = getattr(names.parameters.get(name), "values", ())
        mixed = len(set(map(type, options))) > 1 or any(v is None for v in values)
        columns[name] = pd.Series(values, index, dtype=object if mixed else None)
    for name in dict.fromkeys(name for run in runs for name in run.metrics):
        header = f"metric {name}" if name in columns or name in COLUMNS else name
        columns[header] = pd.Series(
            [run.metrics.get(name, math.nan) for run in runs], index
        )
    frame = pd.concat([frame, pd.DataFrame(columns)], axis=1)
    frame.attrs[MAXIMIZE] = maximize
    return frame
