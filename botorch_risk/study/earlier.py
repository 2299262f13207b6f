"""Starting a study from runs that were made elsewhere."""

from __future__ import annotations

import math
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, cast

import pandas as pd

from botorch_risk.core.curves import SECONDS, VALUE, usable
from botorch_risk.core.errors import InputError, UnusedTrialWarning
from botorch_risk.core.log import check_size
from botorch_risk.core.named_space import NamedSpace
from botorch_risk.core.parameters import Choice, Derived, Range
from botorch_risk.core.runs import BASELINE, CONFIRM, EARLIER, Run, RunSpec
from botorch_risk.core.tasks import Task
from botorch_risk.study import table_values as parse
from botorch_risk.study.table import COLUMNS, MAXIMIZE, TASK

T = TypeVar("T")

# Our columns, each with the name that Optuna's `trials_dataframe()` gives it.
_FACTS = {
    VALUE: VALUE,
    SECONDS: "duration",
    "status": "state",
    "seed": "user_attrs_seed",
    "steps": "steps",
    "reason": "reason",
    "error": "system_attrs_fail_reason",
}
_FLAGS = {"true": True, "1": True, "false": False, "0": False}
_NO_CAUSE = "The earlier run failed."


class EarlierRuns:
    """A table with one row for each run.

    Args:
        frame: The table.
        given: The header of each column whose name is not ours.
        names: The study's space.
        metrics: The side metrics to look for.
        max_steps: The study's full length.
        anywhere: Whether a run may lie outside the space, as after it was narrowed.
        tasks: The study's tasks.
    """

    seeds_may_repeat = False

    def __init__(
        self,
        frame: pd.DataFrame,
        given: Mapping[str, Any],
        names: NamedSpace,
        metrics: Collection[str],
        max_steps: int | None,
        anywhere: bool,
        tasks: Sequence[Task] = (),
    ) -> None:
        if not isinstance(frame, pd.DataFrame):
            raise InputError(
                f"earlier must be a DataFrame, got {frame!r:.80}. Use pandas.read_csv."
            )
        check_size(len(frame))
        self._frame, self._names, self._given = frame, names, given
        self._max_steps, self._anywhere, self._tasks = max_steps, anywhere, tasks
        self._headers = list(frame.columns)
        self._metrics = [
            name for name in metrics if name not in (*_FACTS, *names.parameters)
        ]
        # In a table of ours, other numbers are side metrics, and no value is mistyped.
        if set(COLUMNS) <= set(self._headers):
            self._anywhere = True
            others = frame.select_dtypes("number").columns.difference(
                [*COLUMNS, MAXIMIZE, TASK, *names.parameters]
            )
            named = TASK in frame and TASK not in names.parameters
            if named and not tasks and frame[TASK].nunique() > 1:
                raise InputError(
                    "The earlier runs are of several tasks, which cannot be pooled. "
                    "Give tasks=, or give the table as related=."
                )
            self._metrics = sorted({*self._metrics, *map(str, others)})
        self._positions = self._find_columns()
        self._counts: Counter[str] = Counter()
        self._seen: dict[tuple[Any, ...], Any] = {}
        self._lengths: set[int] = set()

    def stated_direction(self, maximize: bool | None) -> bool | None:
        """The table's own direction. One that is unclear needs `maximize`."""
        stated = self._frame.attrs.get(MAXIMIZE)
        position = parse.find_column(self._headers, [MAXIMIZE])
        if position is not None and position not in self._positions.values():
            for cell in self._frame.iloc[:, position].dropna()[:1]:
                stated = _FLAGS.get(parse.plain(cell).removesuffix(".0"))
                if stated is None and maximize is None:
                    raise InputError(
                        f"The column {MAXIMIZE!r} has {cell!r}; give maximize=."
                    )
        return stated

    def direction(self, maximize: bool | None) -> bool | None:
        """`maximize`, or else the table's own direction, if they do not disagree."""
        stated = self.stated_direction(maximize)
        if None not in (stated, maximize) and stated != maximize:
            raise InputError(
                f"maximize is {maximize}, but was {stated} for the earlier runs."
            )
        optunas = any(parse.plain(h).startswith("params_") for h in self._headers)
        if optunas and stated is None and maximize is None:
            raise InputError(
                "Optuna's table does not say whether high or low values are good, and "
                "Optuna minimises by default. Give maximize=True or maximize=False."
            )
        return stated if maximize is None else maximize

    def runs(self, budgeted: bool) -> list[Run]:
        """A record of each row that names a configuration."""
        read = [
            self._read(label, row)
            for label, *row in self._frame.itertuples(name=None)
            if not all(map(parse.is_empty, row))
        ]
        runs = [replace(run, number=i) for i, run in enumerate(filter(None, read))]
        sound = {_key(run.parameters) for run in runs if run.status == "finished"}
        for run in runs:
            # Optuna also fails a trial that Ctrl-C ended, and keeps no cause.
            unexplained = run.error == _NO_CAUSE and _key(run.parameters) in sound
            if unexplained or "KeyboardInterrupt" in (run.error or ""):
                runs[run.number] = replace(run, status="lost")
        if unused := len(read) - sum(run.has_result for run in runs):
            warnings.warn(
                f"{unused} earlier runs were pruned or had not finished, or failed "
                "with no cause where their configuration also succeeded. They are no "
                "evidence; those with a valid configuration are listed as abandoned.",
                UnusedTrialWarning,
                stacklevel=3,
            )
        if budgeted and all(run.seconds is None for run in runs):
            runs = [replace(run, seconds=0.0) for run in runs]
        return runs

    def _find_columns(self) -> dict[str, int]:
        headers, given, parameters = self._headers, self._given, self._names.parameters
        aliases = _FACTS | {name: f"user_attrs_{name}" for name in self._metrics}
        aliases |= {name: f"params_{name}" for name in parameters}
        if self._tasks:
            aliases[TASK] = f"user_attrs_{TASK}"
        named = [h for h in headers if parse.plain(h).startswith(("value_", "values_"))]
        if len(named := [h for h in named if h not in parameters]) == 1:
            aliases[VALUE] = named[0]  # Optuna's, for an objective that has a name.
        if unknown := given.keys() - aliases.keys():
            raise InputError(
                f"columns names {sorted(unknown)}; it takes {list(aliases)}."
            )
        needed = {VALUE, *given, *[TASK] * (len(self._tasks) > 1)} | {
            name
            for name, p in self._names.axes.items()
            if p.when is None and name not in self._names.former
        }
        positions, claimed = (
            {},
            {parse.find_column(headers, [h]) for h in given.values()},
        )
        for name, alias in aliases.items():
            wanted = [given[name]] if name in given else [name, alias]
            position = parse.find_column(headers, wanted)
            if position is not None and (name in given or position not in claimed):
                positions[name] = position
            elif name in needed:
                raise InputError(
                    f"The earlier runs have no column {wanted[0]!r}; they have "
                    f"{headers}. Name it with columns={{{name!r}: ...}}. If "
                    "those are not the headers, the file has another separator or a "
                    "title above them: give pandas sep= or skiprows=."
                )
        if extra := [
            header
            for position, header in enumerate(headers)
            if str(header).startswith("params_") and position not in positions.values()
        ]:
            warnings.warn(
                f"The earlier runs also have {extra}, which the search space lacks. "
                "Runs that differ only there count as replicates.",
                UnusedTrialWarning,
                stacklevel=4,
            )
        return positions

    def _read(self, label: Any, row: list[Any]) -> Run | None:
        def cell(
            name: str, read: Callable[[Any], T], even_empty: bool = False
        ) -> T | None:
            position = self._positions.get(name)
            value = None if position is None else row[position]
            try:
                return read(value) if even_empty or not parse.is_empty(value) else None
            except ValueError as error:
                header = name if position is None else self._headers[position]
                raise InputError(f"Row {label}, column {header!r}: {error}.") from None

        status, error = cell("status", parse.status), cell("error", parse.text)
        reason = cell("reason", parse.plain)
        try:
            parameters = self._parameters(label, cell)
        except InputError as refusal:
            if (
                status == "lost"
                or reason in (BASELINE, CONFIRM)
                or (status == "failed" and parse.EMPTY in str(refusal))
            ):
                return None  # It ended before it had a configuration, or is a baseline.
            raise
        # Without a status, an empty outcome is a failed run, as NaN is everywhere.
        value = cell(VALUE, parse.number, status == "finished")
        seed, steps, key = (
            cell("seed", parse.whole),
            cell("steps", self._steps),
            _key(parameters),
        )
        reason = CONFIRM if reason == CONFIRM else EARLIER
        length = self._max_steps and (steps or self._max_steps)
        task = cell(TASK, self._task, True) if self._tasks else None
        spec = RunSpec(cast(int, seed), self._counts[key], length, reason, task=task)
        run = Run.of(spec, parameters=parameters)
        if status == "lost":
            return replace(run, status="lost", error=error, void=error is not None)
        if (key, task, seed, steps) in self._seen and not self.seeds_may_repeat:
            raise InputError(
                f"Row {label} has the configuration and seed of row "
                f"{self._seen[key, task, seed, steps]}, so it adds nothing. Drop it."
            )
        self._counts[key] += 1
        value = math.nan if value is None or status == "failed" else usable(value)
        if not math.isnan(value):
            error = None
            if seed is not None:  # Only now, since a retry may follow a failure.
                self._seen[key, task, seed, steps] = label
        elif status == "failed":
            error = error or _NO_CAUSE
        metrics = {name: cell(name, parse.number) for name in self._metrics}
        return run.ended(
            value,
            max_steps=self._max_steps,
            metrics={name: usable(v) for name, v in metrics.items() if v is not None},
            seconds=cell(SECONDS, self._seconds),
            error=error,
        )

    def _value(self, parameter: Range | Choice, cell: Any) -> Any:
        return parse.value_of(parameter, cell, self._anywhere)

    def _task(self, value: Any) -> Task:
        return parse.value_of(Choice(TASK, tuple(self._tasks)), value, False)

    def _seconds(self, value: Any) -> float:
        header = parse.plain(self._headers[self._positions[SECONDS]])
        if (
            header != SECONDS
            and SECONDS not in self._given
            and not parse.is_duration(value)
        ):
            raise ValueError(
                f"{value!r} has no unit, and JSON holds durations in milliseconds. "
                "Convert it with pd.to_timedelta(..., unit='ms'), or say that these "
                f"are seconds with columns={{'seconds': {header!r}}}"
            )
        return parse.seconds(value)

    def _steps(self, value: Any) -> int:
        steps = parse.whole(value)
        self._lengths.add(steps)
        if self._max_steps is None and len(self._lengths) > 1:
            raise ValueError("the runs differ in length, which needs max_steps")
        if not 0 < steps <= (self._max_steps or steps):
            raise ValueError(
                f"{steps} is not a length up to max_steps = {self._max_steps}"
            )
        return steps

    def _parameters(self, label: Any, cell: Callable[..., Any]) -> dict[str, Any]:
        names, values = self._names, {}  # type: ignore[var-annotated]
        for name in names.order:
            parameter = names.parameters[name]
            if isinstance(parameter, Derived) or not names.active(name, values):
                continue
            if name in names.former and name not in self._positions:
                values[name] = names.former[name]
            else:
                values[name] = cell(name, partial(self._value, parameter), True)
        for constraint in () if self._anywhere else names.constraints:
            gap = constraint(values)
            if (abs(gap) if constraint.equality else gap) > 1e-8:
                raise InputError(
                    f"Row {label}, columns {list(constraint.weights)}: they break a "
                    "parameter constraint."
                )
        values = names.completed(values)
        return {name: values[name] for name in names.parameters if name in values}


def _key(parameters: Mapping[str, Any]) -> str:
    return repr(sorted(parameters.items()))
