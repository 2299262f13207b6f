"""Starting a study from runs that were made elsewhere."""

from __future__ import annotations

import math
import warnings
import zlib
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import pandas as pd
from ax.core.parameter import ChoiceParameter, FixedParameter, RangeParameter

from botorch_risk.ax import RiskClient
from botorch_risk.ax.encoding import Encoding
from botorch_risk.ax.metadata import CONFIRM
from botorch_risk.ax.queries import experiment_and_node
from botorch_risk.core.errors import InputError, UnusedTrialWarning
from botorch_risk.core.runs import RunSpec, usable
from botorch_risk.policies.history import check_run_count
from botorch_risk.study import cells
from botorch_risk.study.trials import OBJECTIVE, SECONDS, begin, record
from botorch_risk.workers import Attempt

T = TypeVar("T")

# Our columns, each with the name that Optuna's `trials_dataframe()` gives it.
_FACTS = {
    OBJECTIVE: OBJECTIVE,
    SECONDS: "duration",
    "status": "state",
    "seed": "user_attrs_seed",
    "steps": "steps",
    "reason": "reason",
    "error": "system_attrs_fail_reason",
}


def add_earlier_runs(
    client: RiskClient, frame: pd.DataFrame, columns: Mapping[str, Any] | None
) -> str:
    """Add a trial for each row that is not empty, or none; returns their digest."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(
            f"earlier must be a DataFrame, got {frame!r:.80}. Read a file with pandas."
        )
    check_run_count(len(frame))
    experiment, node = experiment_and_node(client)
    reader = _Reader(
        frame, columns or {}, Encoding(experiment.search_space), node.max_steps
    )
    runs = [
        reader.read(label, row)
        for label, *row in frame.itertuples(name=None)
        if not all(map(cells.is_empty, row))
    ]
    attempts, unfinished = {}, runs.count(None)
    for parameters, spec, done in filter(None, runs):
        trial = begin(experiment, parameters, spec)
        if done is None:
            trial.mark_abandoned("It had not finished.")
            unfinished += 1
        else:
            attempts[trial.index] = done
    if node.seconds is not None and all(
        math.isnan(a.seconds) for a in attempts.values()
    ):
        attempts = {i: replace(done, seconds=0.0) for i, done in attempts.items()}
    record(experiment, attempts)
    if unfinished:
        warnings.warn(
            f"{unfinished} earlier runs were pruned or had not finished. They are no "
            "evidence; those with a valid configuration are listed as abandoned.",
            UnusedTrialWarning,
            stacklevel=2,
        )
    facts = [
        (sorted(p.items()), spec, done and done.value)
        for p, spec, done in filter(None, runs)
    ]
    return f"{len(runs)} runs with the digest {zlib.crc32(repr(facts).encode()):08x}"


class _Reader:
    """Reads the rows of one table, in order."""

    def __init__(
        self,
        frame: pd.DataFrame,
        given: Mapping[str, Any],
        encoding: Encoding,
        max_steps: int | None,
    ) -> None:
        self._encoding, self._max_steps = encoding, max_steps
        self._headers = list(frame.columns)
        space = encoding.search_space
        aliases = _FACTS | {name: f"params_{name}" for name in space.parameters}
        if unknown := given.keys() - aliases.keys():
            raise InputError(
                f"columns names {sorted(unknown)}; it takes {list(aliases)}."
            )
        self._positions: dict[str, int] = {}
        claimed = {cells.find_column(self._headers, [name]) for name in given.values()}
        for name, alias in aliases.items():
            wanted = [given[name]] if name in given else [name, alias]
            position = cells.find_column(self._headers, wanted)
            if position is not None and (name in given or position not in claimed):
                self._positions[name] = position
            elif (
                name in given
                or name == OBJECTIVE
                or (
                    name in space.tunable_parameters
                    and name in space.top_level_parameters
                )
            ):
                raise InputError(
                    f"The earlier runs have no column {wanted[0]!r}; they have "
                    f"{self._headers}. Name it with columns={{{name!r}: ...}}. If "
                    "those are not the headers, the file has another separator or a "
                    "title above them: give pandas sep= or skiprows=."
                )
        if extra := [
            header
            for position, header in enumerate(self._headers)
            if str(header).startswith("params_")
            and position not in self._positions.values()
        ]:
            warnings.warn(
                f"The earlier runs also have {extra}, which the search space lacks. "
                "Runs that differ only there count as replicates.",
                UnusedTrialWarning,
                stacklevel=2,
            )
        self._counts: Counter[str] = Counter()
        self._seen: dict[tuple[str, int, int | None], Any] = {}
        self._lengths: set[int] = set()

    def read(
        self, label: Any, row: list[Any]
    ) -> tuple[dict[str, Any], RunSpec, Attempt | None] | None:
        """A row's parameters and spec, and its result if it has one."""

        def cell(
            name: str, parse: Callable[[Any], T], needed: bool = False
        ) -> T | None:
            position = self._positions.get(name)
            try:
                if position is not None and not cells.is_empty(row[position]):
                    return parse(row[position])
                if needed:
                    raise ValueError("it is empty")
                return None
            except ValueError as error:
                header = name if position is None else self._headers[position]
                raise InputError(f"Row {label}, column {header!r}: {error}.") from None

        status = cell("status", cells.status)
        try:
            parameters = self._parameters(label, cell)
        except InputError:
            if status != "abandoned":
                raise
            return None  # It was only queued, and so has no configuration yet.
        # Without a status, an empty outcome is a failed run, as NaN is everywhere.
        value = cell(OBJECTIVE, cells.number, needed=status == "completed")
        seed, steps = cell("seed", cells.whole), cell("steps", self._steps)
        key = repr(sorted(parameters.items()))
        reason = CONFIRM if cell("reason", str) == CONFIRM else "earlier"
        length = self._max_steps and (steps or self._max_steps)
        spec = RunSpec(seed, self._counts[key], length, reason)  # type: ignore[arg-type]
        if status == "abandoned":
            return parameters, spec, None
        if seed is not None and (key, seed, steps) in self._seen:
            raise InputError(
                f"Row {label} has the configuration and seed of row "
                f"{self._seen[key, seed, steps]}, so it adds no evidence. Drop it."
            )
        self._counts[key] += 1
        seconds = cell(SECONDS, cells.seconds)
        seconds = math.nan if seconds is None else seconds
        if status == "failed" or value is None or math.isnan(usable(value)):
            error = cell("error", str) or "The earlier run failed."
            return parameters, spec, Attempt(seconds, error=error)
        if seed is not None:  # Only now, since a retry may follow a failure.
            self._seen[key, seed, steps] = label
        return parameters, spec, Attempt(seconds, value)

    def _steps(self, value: Any) -> int:
        steps = cells.whole(value)
        self._lengths.add(steps)
        if self._max_steps is None and len(self._lengths) > 1:
            raise ValueError("the runs differ in length, which needs max_steps")
        if not 0 < steps <= (self._max_steps or steps):
            raise ValueError(
                f"{steps} is not a length up to max_steps = {self._max_steps}"
            )
        return steps

    def _parameters(self, label: Any, cell: Callable[..., Any]) -> dict[str, Any]:
        space = self._encoding.search_space
        values: dict[str, Any] = {}
        unread = list(space.top_level_parameters.values())
        for parameter in unread:
            name = parameter.name
            if isinstance(parameter, RangeParameter | ChoiceParameter | FixedParameter):
                fixed = isinstance(parameter, FixedParameter)
                value = cell(name, partial(cells.value_of, parameter), not fixed)
                values[name] = parameter.value if fixed else value  # type: ignore[union-attr]
                if parameter.is_hierarchical:
                    unread += [
                        space[n] for n in parameter.dependents.get(values[name], ())
                    ]
        for constraint in space.parameter_constraints:
            if not constraint.check(values):
                raise InputError(
                    f"Row {label}, columns {list(constraint.constraint_dict)}: "
                    f"they break {constraint}."
                )
        values = self._encoding.completed(values)
        return {name: values[name] for name in space.parameters if name in values}
