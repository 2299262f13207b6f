"""What a study reports about a configuration."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import Any

from scipy.special import stdtr
from torch import Tensor

from botorch_risk.core.errors import check_number
from botorch_risk.core.tuned import PSEUDO_RUNS

_SHOWN = 20


@dataclass(frozen=True)
class OnTask:
    """A configuration's runs on one task.

    Attributes:
        values: Their outcomes, in the task's own units; NaN where one failed.
        standing: Their mean on the scale that the tasks share, failures included.
    """

    values: tuple[float, ...]
    standing: float

    @property
    def mean(self) -> float:
        """Of the runs that succeeded; NaN if none has."""
        return fmean(self._sound) if self._sound else math.nan

    @property
    def std(self) -> float:
        """Their standard deviation; NaN with fewer than two."""
        return stdev(self._sound) if len(self._sound) > 1 else math.nan

    @property
    def _sound(self) -> list[float]:
        return [value for value in self.values if not math.isnan(value)]

    def __str__(self) -> str:
        runs, failed = len(self.values), len(self.values) - len(self._sound)
        spread = "" if math.isnan(self.std) else f" ± {self.std:.3g}"
        return (
            f"{self.mean:.4g}{spread} in " * bool(self._sound)
            + f"{runs} run{'s' * (runs != 1)}"
            + f", {failed} failed" * bool(failed)
        )


@dataclass(frozen=True, eq=False)
class Estimate:
    """How good and how dependable a configuration is, in the user's units.

    With several tasks, the units are those of their common scale.

    Attributes:
        mean: The expected outcome of a retraining.
        std: The standard deviation between retrainings; NaN if it is unknown.
        score: The value of the risk measure.
        interval: A 90% interval of the score.
        values: The outcome of each of its runs at full length; NaN where one failed.
        seeds: Their seeds; None where unknown.
        maximize: Whether high outcomes are good.
        limit: The best possible outcome, if the study's runs pile up on one.
        tasks: Its runs on each task, if there are several.
        expected: How its runs that were cut short are expected to have ended.
    """

    mean: float
    std: float
    score: float
    interval: tuple[float, float]
    values: tuple[float, ...]
    seeds: tuple[int | None, ...]
    maximize: bool
    limit: float | None = field(default=None, kw_only=True)
    tasks: dict[Any, OnTask] = field(default_factory=dict, kw_only=True)
    expected: tuple[float, ...] = field(default=(), kw_only=True)

    @property
    def weakest(self) -> Any:
        """The task on which it stands lowest; None without several."""
        sign = 1 if self.maximize else -1
        return min(
            self.tasks, key=lambda t: sign * self.tasks[t].standing, default=None
        )

    @property
    def runs(self) -> int:
        """How many runs it has had at full length, failed ones included."""
        return len(self.values)

    @property
    def failure_rate(self) -> float:
        """The share of its runs that failed."""
        return sum(map(math.isnan, self.values)) / max(self.runs, 1)

    def chance(self, target: float) -> float:
        """The chance that one retraining reaches `target` or does better.

        This is the share of its runs that did, so it follows their true shape. A
        heavy-tailed prediction from `mean` and `std` counts as a few more runs, of
        which half a run always misses. So a short streak does not pass for certainty.
        """
        sign, target = 1 if self.maximize else -1, check_number("target", target)
        reached = sum(
            sign * (value - target) >= 0 for value in (*self.values, *self.expected)
        )
        if not reached and self.limit is not None and sign * (target - self.limit) > 0:
            return 0.0
        # Where the spread is unknown, the interval's width is the only scale there is.
        low, high = self.interval
        spread = (high - low) / 2 if math.isnan(self.std) else self.std
        margin = sign * (self.mean - target)
        predicted = stdtr(4, margin / spread) if spread > 0 else float(margin >= 0)
        if self.limit is not None and (on_limit := self.values.count(self.limit)):
            predicted = max(predicted, (on_limit + 0.5) / (self.runs + 1))
        more = min(PSEUDO_RUNS * predicted, PSEUDO_RUNS - 0.5) * (1 - self.failure_rate)
        return float(reached + more) / (self.runs + len(self.expected) + PSEUDO_RUNS)

    def __str__(self) -> str:
        low, high = self.interval
        values = ["failed" if math.isnan(v) else f"{v:.4g}" for v in self.values]
        if len(values) > _SHOWN:
            values[_SHOWN:] = ["..."]
        spread = "unknown" if math.isnan(self.std) else f"{self.std:.4g}"
        failed = f", {self.failure_rate:.0%} failed" if self.failure_rate else ""
        return (
            f"Mean           {self.mean:.4g}\n"
            f"Spread (sd)    {spread}\n"
            f"Score          {self.score:.4g} (90% interval {low:.4g} to {high:.4g})\n"
            f"Runs           {self.runs}{failed}: {', '.join(values)}"
        ) + "".join(
            f"\nOn {task}: {figures}{' (the weakest)' * (task == self.weakest)}"
            for task, figures in self.tasks.items()
        )


@dataclass(frozen=True, eq=False)
class Recommendation(Estimate):
    """A configuration that has been run, with the model's `Estimate` of it.

    The figures draw on the whole study, not on `values` alone, and they count each
    failed run as a bad outcome.

    Attributes:
        x: The configuration, of shape `d`.
        parameters: The configuration by name. Empty without Ax.
        trials: The Ax trials of `values`, then of its short runs. Empty without Ax.
        short_runs: How many of its runs were shorter than the full length.
        observed: The share of the full length that its longest run reached. Below 1,
            the figures are an extrapolation.
    """

    x: Tensor
    parameters: dict[str, Any] = field(default_factory=dict)
    trials: tuple[int, ...] = ()
    short_runs: int = 0
    observed: float = 1.0

    @property
    def label(self) -> str:
        """Its name in plots and reports: its first trial, or `x` without Ax."""
        return f"#{min(self.trials)}" if self.trials else str(self.x.tolist())

    def __str__(self) -> str:
        configuration = self.parameters or self.x.tolist()
        text = f"Configuration  {configuration}\n{super().__str__()}"
        if self.short_runs:
            text += f"\nLength         {self.runs} full runs, {self.short_runs} short"
        if self.observed < 1:
            text += f"; extrapolated from {self.observed:.0%} of the full length"
        return text
