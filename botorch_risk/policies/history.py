"""The record of a study: its configurations, and its finished and pending runs."""

from __future__ import annotations

import math
from array import array
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from botorch_risk.core.devices import moved
from botorch_risk.core.errors import InputError
from botorch_risk.core.runs import Curve, usable
from botorch_risk.core.space import Space
from botorch_risk.models.training import MAX_CONFIGURATIONS

MAX_RUNS = 200_000
# Learners round a length to their own unit; lengths this close count as equal.
ROUNDING = 0.02
_NEARLY = 0.9
T = TypeVar("T", int, float)
_NUMBERS = ("value", "known_variance", "seconds", "steps")


@dataclass(frozen=True)
class Result:
    """A finished run.

    Attributes:
        value: Its outcome in the user's units; NaN if it failed.
        seed: Its seed, if known.
        constraints: One value for each outcome constraint, which holds where their
            mean is at most 0; NaN if not measured.
        known_variance: The variance of the measurement of `value`, if reported.
        seconds: What it cost, if known.
        curve: Its learning curve, if known.
        steps: Its length, if that was less than the full one.
    """

    value: float
    seed: int | None = None
    constraints: tuple[float, ...] = ()
    known_variance: float = 0.0
    seconds: float | None = None
    curve: Curve | None = None
    steps: float | None = None

    @property
    def final(self) -> bool:
        """Whether `value` holds at full length. What fails early would fail late."""
        return self.steps is None or math.isnan(self.value)

    def points(self, full_length: float) -> tuple[list[float], list[float]]:
        """The steps and values of the valid points of its curve.

        Unless it failed, the curve is stretched to end at the run's length, which the
        learner may have rounded.
        """
        length, failed = self.steps or full_length, math.isnan(self.value)
        if self.curve is None or not self.curve.steps[-1]:
            return ([], []) if failed else ([length], [self.value])
        end = length if failed else self.curve.steps[-1]
        valid = [
            (step / end * length, value)
            for step, value in zip(self.curve.steps, self.curve.values, strict=True)
            if step > 0 and not math.isnan(usable(value))
        ]
        return [step for step, _ in valid], [value for _, value in valid]


def check_run_count(runs: int) -> None:
    """Refuse a study of too many runs."""
    if runs > MAX_RUNS:
        raise InputError(f"A study holds at most {MAX_RUNS} runs, got {runs}.")


def short_length(steps: T | None, max_steps: int | None) -> T | None:
    """`steps`, if a run of that length stops short of the full one."""
    if steps is None or max_steps is None or steps >= max_steps * (1 - ROUNDING):
        return None
    return steps


def length_of(
    asked: int | None, end: float | None, max_steps: int | None
) -> float | None:
    """The steps of a short run, from those asked of it and the end of its curve.

    A learner may round the length, or count from zero. A curve that ends well before
    that was cut off, and its last value is no outcome of the length asked for.
    """
    if asked is not None and (end is None or end + 1 >= _NEARLY * asked):
        return short_length(asked, max_steps)
    return short_length(None if end is None else max(end, 1e-9), max_steps)


class History:
    """Runs by configuration. A configuration is named by its row in `X`.

    Attributes:
        X: `n x d` configurations, in order of first mention.
        log: The finished runs, in order.
        results: Those of each configuration whose outcome holds at full length.
        screened: Its number of other, shorter runs.
        dropped: Its number of runs that ended without evidence, such as lost ones.
        pending: The configuration of each run under way, by seed.
        short: The steps of those that are shorter than the full length.
        seeds: The seeds that have been given out.
        constraint_count: The number of outcome constraints.
        wasted: The seconds of runs that gave no evidence.
    """

    def __init__(self, space: Space) -> None:
        self.X = space.bounds[:0]
        self.log: list[Result] = []
        self.screened: list[int] = []
        self.results: list[list[Result]] = []
        self.dropped: list[int] = []
        self.pending: dict[int, int] = {}
        self.constraint_count, self.wasted = 0, 0.0
        self.seeds: set[int] = set()
        self.short: dict[int, int] = {}
        self._rows: dict[tuple[float, ...], int] = {}
        self._points: dict[float, list[tuple[list[float], list[float]]]] = {}
        self._space = space
        self._inside = torch.zeros(0, dtype=torch.bool, device=space.device)
        # Columns over finished runs, which become tensors without a Python loop.
        self._columns: dict[str, array] = {
            "configuration": array("q"),
            "final": array("b"),
            **{name: array("d") for name in _NUMBERS},
        }

    @property
    def finished(self) -> int:
        """The number of finished runs."""
        return len(self.log)

    def blank(self, space: Space, configurations: int) -> History:
        """A record with no runs, of the first configurations, in an equal space."""
        history = History(space)
        history.X = self.X[:configurations].to(space.device)
        history._inside = self._inside[:configurations].to(space.device)
        history._rows = {
            x: row for x, row in self._rows.items() if row < configurations
        }
        history.results = [[] for _ in range(configurations)]
        history.screened, history.dropped = [0] * configurations, [0] * configurations
        return history

    def on(self, space: Space) -> History:
        """The same record, for a copy of its space on another device."""
        history = moved(self, space.device)
        history._space = space
        return history

    def within(self, space: Space) -> Tensor:
        """Which configurations lie in a space; remembered for the study's own."""
        if space is not self._space:
            return space.contains(self.X)
        if len(new := self.X[len(self._inside) :]):
            self._inside = torch.cat([self._inside, space.contains(new)])
        return self._inside.clone()

    def find(self, x: Tensor) -> int | None:
        """The configuration equal to `x` up to float32 rounding, if there is one."""
        row = self._rows.get(tuple(x.tolist()))
        if row is None:
            width = self._space.width
            rounding = 2e-7 * x.abs() + 1e-13 * width
            if self._space.dtype == torch.float64:
                rounding = rounding.minimum(1e-4 * width)
            close = (self.X - x).abs() <= rounding
            row = next(iter(close.all(-1).nonzero().flatten().tolist()), None)
        return row

    def add(self, x: Tensor) -> int:
        """The configuration at `x`, which is added if it is new."""
        row = self.find(x)
        if row is not None:
            return row
        if len(self.X) >= MAX_CONFIGURATIONS:
            raise InputError(
                f"A study holds at most {MAX_CONFIGURATIONS} distinct configurations."
            )
        self._rows[tuple(x.tolist())] = len(self.X)
        self.X = torch.cat([self.X, x[None]])
        self.results.append([])
        self.screened.append(0)
        self.dropped.append(0)
        return len(self.X) - 1

    def check_room(self) -> None:
        """Refuse to begin another run in a full study."""
        check_run_count(self.finished + len(self.pending) + 1)

    def begin(self, key: int, configuration: int, steps: int | None) -> None:
        """Add a pending run, with its `steps` if it is a short one."""
        self.pending[key] = configuration
        if steps is not None:
            self.short[key] = steps

    def end(self, key: int) -> int:
        """Remove a pending run; returns its configuration."""
        self.short.pop(key, None)
        return self.pending.pop(key)

    def under_way(self, full_length: int) -> Tensor:
        """The configuration of each pending run, followed by its steps."""
        steps = [self.short.get(key, full_length) for key in self.pending]
        X = self.X[list(self.pending.values())]
        return torch.cat([X, X.new_tensor(steps)[:, None]], dim=1)

    def record(
        self, configuration: int, result: Result, asked: int | None = None
    ) -> None:
        """Add a finished run, with the steps that were asked of it, if any were.

        One that was cut off also counts as dropped, so that a configuration that never
        gets as far as it is asked to is given up.
        """
        self.log.append(result)
        self.constraint_count = max(self.constraint_count, len(result.constraints))
        if result.final:
            self.results[configuration].append(result)
        else:
            self.screened[configuration] += 1
            self.dropped[configuration] += asked not in (None, result.steps)
        self._columns["configuration"].append(configuration)
        self._columns["final"].append(result.final)
        for name in _NUMBERS:
            number = getattr(result, name)
            self._columns[name].append(math.nan if number is None else number)

    def waiting(self, configuration: int) -> int:
        """The number of pending runs of a configuration at full length."""
        return sum(
            row == configuration and key not in self.short
            for key, row in self.pending.items()
        )

    def count(self, configuration: int) -> int:
        """The number of its finished and pending runs at full length."""
        return len(self.results[configuration]) + self.waiting(configuration)

    def begun(self, configuration: int) -> int:
        """The number of its finished and pending runs of any length."""
        pending = list(self.pending.values()).count(configuration)
        return len(self.results[configuration]) + self.screened[configuration] + pending

    def given_up(self, configuration: int) -> bool:
        """Whether its runs keep being dropped, so that more would be in vain."""
        return self.dropped[configuration] > 1 + 2 * len(self.results[configuration])

    def points(self, full_length: float) -> list[tuple[list[float], list[float]]]:
        """`Result.points` of each finished run."""
        known = self._points.setdefault(full_length, [])
        known += [result.points(full_length) for result in self.log[len(known) :]]
        return known

    def columns(self, *names: str) -> list[Tensor]:
        """`configuration` or attributes of `Result`, for each finished run."""
        return [
            torch.tensor(np.array(self._columns[name]), device=self.X.device)
            for name in names
        ]
