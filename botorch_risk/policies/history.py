"""The record of a study: its configurations, and its finished and pending runs."""

from __future__ import annotations

from array import array
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from botorch_risk.errors import InputError
from botorch_risk.models.training import MAX_CONFIGURATIONS
from botorch_risk.runs import Curve
from botorch_risk.space import Space

MAX_RUNS = 200_000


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
    """

    value: float
    seed: int | None = None
    constraints: tuple[float, ...] = ()
    known_variance: float = 0.0
    seconds: float | None = None
    curve: Curve | None = None


class History:
    """Runs by configuration. A configuration is named by its row in `X`.

    Attributes:
        X: `n x d` configurations, in order of first mention.
        results: The finished runs of each configuration.
        dropped: Its number of runs that ended without evidence, such as lost ones.
        pending: The configuration of each run under way, by seed.
        constraints: The constraint values of each finished run, in order.
    """

    def __init__(self, space: Space) -> None:
        self.X = space.bounds[:0]
        self.results: list[list[Result]] = []
        self.dropped: list[int] = []
        self.pending: dict[int, int] = {}
        self.constraints: list[tuple[float, ...]] = []
        self._rows: dict[tuple[float, ...], int] = {}
        self._space = space
        self._inside = torch.zeros(0, dtype=torch.bool, device=space.device)
        # Columns over finished runs, which become tensors without a Python loop.
        self._configuration, self._value, self._known = (
            array("q"),
            array("d"),
            array("d"),
        )

    @property
    def finished(self) -> int:
        """The number of finished runs."""
        return len(self._value)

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
        self.dropped.append(0)
        return len(self.X) - 1

    def check_room(self) -> None:
        """Refuse to begin another run in a full study."""
        if self.finished + len(self.pending) >= MAX_RUNS:
            raise InputError(f"A study holds at most {MAX_RUNS} runs.")

    def record(self, configuration: int, result: Result) -> None:
        """Add a finished run."""
        self.results[configuration].append(result)
        self.constraints.append(result.constraints)
        self._configuration.append(configuration)
        self._value.append(result.value)
        self._known.append(result.known_variance)

    def waiting(self, configuration: int) -> int:
        """The number of pending runs of a configuration."""
        return sum(row == configuration for row in self.pending.values())

    def count(self, configuration: int) -> int:
        """The number of finished and pending runs of a configuration."""
        return len(self.results[configuration]) + self.waiting(configuration)

    def given_up(self, configuration: int) -> bool:
        """Whether its runs keep being dropped, so that more would be in vain."""
        return self.dropped[configuration] > 1 + 2 * len(self.results[configuration])

    def columns(self) -> tuple[Tensor, Tensor, Tensor]:
        """The configuration, value and known variance of each finished run."""
        configuration, value, known = (
            torch.tensor(np.array(column), device=self.X.device)
            for column in (self._configuration, self._value, self._known)
        )
        return configuration, value, known
