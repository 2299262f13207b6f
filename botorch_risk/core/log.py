"""The log of a study: its runs in the order of asking, indexed by configuration."""

from __future__ import annotations

import copy
import math
from array import array
from bisect import insort
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from botorch_risk.core.devices import sent
from botorch_risk.core.errors import InputError
from botorch_risk.core.formulas import Linear
from botorch_risk.core.runs import Run, short_length
from botorch_risk.core.space import Space
from botorch_risk.core.tensors import same_point

# Only the default model approximates. The exact ones take cubic time and square memory.
MAX_CONFIGURATIONS, MAX_RUNS = 5000, 200_000


def check_size(runs: int, configurations: int = 0) -> None:
    """Refuse a study that is too large."""
    if runs > MAX_RUNS:
        raise InputError(f"A study holds at most {MAX_RUNS} runs, got {runs}.")
    if configurations > MAX_CONFIGURATIONS:
        raise InputError(
            f"A study holds at most {MAX_CONFIGURATIONS} distinct configurations, "
            f"got {configurations}."
        )


def as_stored(value: float) -> float:
    """Round as Ax's stores do, so that models see the same wherever a study was kept.

    Small values would lose too much, and stay as they are.
    """
    return round(value, 10) if abs(value) > 1e-4 else value


class RunLog:
    """All that it says follows from `runs`, in whatever order they ended.

    A configuration is named by its row in `X`, and a run by its number. A run is
    *evidence* if it is part of the search and has a result that the models can use.

    Attributes:
        runs: The records.
        rows: The configuration of each; -1 for a void or confirming run, and for one
            that has no place in the space.
        points: `n x d` configurations, in order of first mention, on the host.
        first: The first run of each configuration.
        results: Its runs whose outcome holds at full length.
        screened: Its number of other, shorter runs that are evidence.
        dropped: Its number of runs that were in vain, such as lost ones.
        pending: The configuration of each run under way.
        short: The steps of those that are shorter than the full length.
        aside: The runs that have no row.
        seeds: The seeds that have been given out.
        constraints: The outcome constraints, on side metrics.
        asked: The number of runs that are not void.
        finished: The number of runs that are evidence.
        state: The latest `state` that a run holds.
        version: Changes whenever the models would.
    """

    def __init__(
        self, space: Space, max_steps: int | None, constraints: Sequence[Linear]
    ) -> None:
        self._space, self._max_steps = space, max_steps
        self.constraints, self.version = list(constraints), 0
        self._clear()

    def _clear(self) -> None:
        self.runs: list[Run] = []
        self.rows, self._evidence = array("q"), array("b")
        self.points, self._X = self._space.on_host.bounds[:0], self._space.bounds[:0]
        self.first: list[Run] = []
        self.results: list[list[Run]] = []
        self.screened: list[int] = []
        self.dropped: list[int] = []
        self.pending: dict[int, int] = {}
        self.short: dict[int, int] = {}
        self.seeds: set[int] = set()
        self.asked = self.finished = 0
        self.state: dict[str, Any] = {}
        self.aside: dict[int, Run] = {}
        self._wasted: dict[int, float] = {}
        self._known: dict[tuple[float, ...], int] = {}
        self._inside = torch.zeros(0, dtype=torch.bool, device="cpu")
        # Each derived column, and the runs for which it is out of date.
        self._columns: dict[Hashable, tuple[array, set[int]]] = {}

    def put(self, *runs: Run) -> None:
        """Add the next runs, or replace earlier records. Each `x` is on the CPU."""
        if any(
            _identity(run) != _identity(self.runs[run.number])
            for run in runs
            if run.number < len(self.runs)
        ):  # Rows or seeds would change, so all are entered anew.
            records = dict(enumerate(self.runs)) | {run.number: run for run in runs}
            runs, self.version = tuple(records.values()), self.version + 1
            self._clear()
        for run in runs:
            if run.number < len(self.runs):
                self._count(self.runs[run.number], -1)
                self.runs[run.number] = run
            else:
                self._append(run)
            self._count(run, 1)

    def _append(self, run: Run) -> None:
        searched = len(run.x) and not run.void and run.purpose != "confirmation"
        row = self._row(run) if searched else -1
        self.runs.append(run)
        self.rows.append(row)
        self._evidence.append(False)
        if not run.void:
            self.asked += 1
            self.seeds.add(run.seed)
            self.state = run.state or self.state

    def _row(self, run: Run) -> int:
        if (row := self.find(run.x)) is not None:
            return row
        check_size(0, (row := len(self.points)) + 1)
        self._known[tuple(run.x.tolist())] = row
        self.points = torch.cat([self.points, run.x[None].to(self.points)])
        self.first.append(run)
        self.results.append([])
        self.screened.append(0)
        self.dropped.append(0)
        return row

    def _count(self, run: Run, change: int) -> None:
        """Add a run to the tallies, or take it out of them."""
        number, row = run.number, self.rows[run.number]
        if row < 0:
            self.aside[number] = run
            self.version += run.has_result and run.purpose != "confirmation"
            return
        if run.status == "pending":
            if change < 0:
                del self.pending[number]
                self.short.pop(number, None)
                return
            self.pending[number] = row
            if steps := short_length(run.steps, self._max_steps):
                self.short[number] = steps
            return
        self.version += 1
        # Without a full length, only a curve can relate a partial value to the end.
        related = self._max_steps is not None or run.status == "stopped"
        evidence = run.final or (run.has_result and related)
        self._evidence[number] = evidence and change > 0
        self.finished += change * evidence
        self._wasted.pop(number, None)
        for _, stale in self._columns.values():
            stale.add(number)
        if run.final and change > 0:
            insort(self.results[row], run, key=lambda run: run.number)
        elif run.final:
            self.results[row] = [r for r in self.results[row] if r.number != number]
        else:
            self.screened[row] += change * evidence
            # A configuration whose runs keep being lost or stopped is given up.
            self.dropped[row] += change * (run.status != "finished")
            if not evidence and change > 0:
                self._wasted[number] = run.seconds or 0.0

    def on(self, space: Space) -> RunLog:
        """The same log, for a copy of its space on another device."""
        log = copy.copy(self)
        log._space, log._X = space, space.bounds[:0]
        return log

    @property
    def X(self) -> Tensor:
        """`points`, on the device of the study."""
        if len(self._X) != len(self.points):
            self._X = sent(self.points, self._space.device)
        return self._X

    def at(self, rows: Tensor | list[int]) -> Tensor:
        """Some of `X`, by rows or a mask that are on the host."""
        return sent(self.points[rows], self._space.device)

    def within(self, space: Space | None = None) -> Tensor:
        """Which configurations lie in a space; remembered for the study's own."""
        if space is not None and space is not self._space:
            return space.on_host.contains(self.points)
        if len(new := self.points[len(self._inside) :]):
            self._inside = torch.cat([self._inside, self._space.on_host.contains(new)])
        return self._inside.clone()

    def find(self, x: Tensor) -> int | None:
        """The configuration that is the `same_point` as `x`, if there is one."""
        x = x.to(self.points)
        if (row := self._known.get(tuple(x.tolist()))) is not None:
            return row
        same = same_point(x, self.points, self._space.on_host.width)
        return next(iter(same.nonzero().flatten().tolist()), None)

    @property
    def full(self) -> bool:
        """Whether there is no room for another configuration."""
        return len(self.points) >= MAX_CONFIGURATIONS

    @property
    def wasted(self) -> float:
        """The seconds of the runs of the search that gave no evidence."""
        paid = (
            r for r in self.aside.values() if not r.void and r.purpose != "confirmation"
        )
        return math.fsum([*self._wasted.values(), *(run.seconds or 0 for run in paid)])

    def under_way(self, full_length: int) -> Tensor:
        """The configuration of each pending run, followed by its steps."""
        steps = [self.short.get(number, full_length) for number in sorted(self.pending)]
        X = self.points[self.pending_rows]
        return sent(torch.cat([X, X.new_tensor(steps)[:, None]], 1), self._space.device)

    @property
    def pending_rows(self) -> list[int]:
        """The configuration of each pending run, in order."""
        return [row for _, row in sorted(self.pending.items())]

    def waiting(self, configuration: int) -> int:
        """The number of pending runs of a configuration at full length."""
        return sum(
            row == configuration and number not in self.short
            for number, row in self.pending.items()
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

    def runs_of(self, configuration: int) -> list[Run]:
        """Its runs that have a result or are pending."""
        numbers = (np.array(self.rows) == configuration).nonzero()[0]
        return [self.runs[n] for n in numbers if self.runs[n].status != "lost"]

    def evidence(self, configuration: int | None = None) -> list[Run]:
        """The runs that are evidence: all, or those of one configuration."""
        kept = np.array(self._evidence, dtype=bool)
        if configuration is not None:
            kept &= np.array(self.rows) == configuration
        return [self.runs[number] for number in kept.nonzero()[0]]

    def confirming(self, x: Tensor, parameters: Mapping[str, Any]) -> list[Run]:
        """The confirming runs of a configuration, pending ones too."""
        x, width = x.to("cpu", torch.float64), self._space.on_host.width
        return [
            run
            for run in self.aside.values()
            if run.purpose == "confirmation" and run.status != "lost"
            if (parameters and run.parameters == parameters)
            or (
                len(x) == len(run.x)
                and (
                    same_point(x, run.x, width)
                    if len(x)
                    else run.parameters == parameters
                )
            )
        ]

    def configurations(self) -> Tensor:
        """The configuration of each run that is evidence."""
        return torch.from_numpy(self.evidence_rows())

    def evidence_rows(self) -> np.ndarray:
        """`configurations`, as an array."""
        return self._of_evidence(self.rows)

    def column(self, name: Hashable, of: Callable[[Run], Any] | None = None) -> Tensor:
        """`numbers`, as a tensor on the host."""
        return torch.from_numpy(self.numbers(name, of))

    def numbers(
        self, name: Hashable, of: Callable[[Run], Any] | None = None
    ) -> np.ndarray:
        """A number for each run that is evidence, as the models see it; NaN for None.

        It is the attribute `name`, or else `of` the run, which is worked out only once.
        """
        if name not in self._columns:
            self._columns[name] = array("d"), set(range(len(self.runs)))
        numbers, stale = self._columns[name]
        numbers.extend([math.nan] * (len(self.runs) - len(numbers)))
        for run in (self.runs[number] for number in stale if self._evidence[number]):
            value = of(run) if of else getattr(run, str(name))
            numbers[run.number] = math.nan if value is None else as_stored(value)
        stale.clear()
        return self._of_evidence(numbers)

    def slack(self, constraint: Linear) -> Tensor:
        """The `column` of an outcome constraint, which only full runs measure."""

        def of(run: Run) -> float | None:
            metrics = {name: as_stored(value) for name, value in run.measured.items()}
            return constraint(metrics) if run.final and run.error is None else None

        return self.column(str(constraint), of)

    def _of_evidence(self, numbers: array) -> np.ndarray:
        return np.array(numbers)[np.array(self._evidence, dtype=bool)]


def _identity(run: Run) -> tuple[Any, ...]:
    return run.x.tolist(), run.seed, run.purpose, run.void
