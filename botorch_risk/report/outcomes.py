"""Single runs as points, with a strip at the bad end for those that failed."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from botorch_risk.core.runs import Run
from botorch_risk.optimizer import RiskAverseOptimizer
from botorch_risk.report.causes import read_error
from botorch_risk.report.figure import CONFIRMING, FAILURE, hover

# A run is off the scale if it lies this many times further from the best than the
# configuration at the bad quartile does. It would squeeze the rest into a line.
_OFF_SCALE = 30
_STRIP = 0.1  # The share of a panel's height that a row of the strip takes.


def jitter(number: int) -> float:
    """An offset within a half either way; those of successive numbers lie apart."""
    return (0.5 + 0.618 * number) % 1 - 0.5


def run_hover(run: Run, *lines: str) -> str:
    """A run's trial, seed and outcome, and then more lines."""
    kind = {"confirmation": "Confirming trial", "baseline": "Baseline trial"}
    seed = "" if run.seed is None else f", seed {run.seed}"
    seed += "" if run.task is None else f", on {run.task}"
    result = (
        f"failed: {read_error(run.error)[1][:80]}"
        if run.status == "failed"
        else f"outcome {run.value:.6g}"
    )
    return hover(f"{kind.get(run.purpose, 'Trial')} {run.label}{seed}", result, *lines)


class OutcomeScale:
    """Which runs of a study have a place on an axis of outcomes."""

    def __init__(self, optimizer: RiskAverseOptimizer) -> None:
        self.sign, self._worst = optimizer.problem.sign, -math.inf
        self._stated = optimizer.evidence.stated
        firsts = [self.sign * self.value(rs[0]) for rs in optimizer.log.results if rs]
        if len(known := [value for value in firsts if not math.isnan(value)]) > 3:
            best, poor = max(known), np.quantile(known, 0.25, method="higher")
            if best > poor:
                self._worst = best - _OFF_SCALE * (best - poor)

    def value(self, run: Run) -> float:
        """Where a run lies on the axis."""
        return self._stated(run.value, run)

    def holds(self, value: float) -> bool:
        """Whether a figure is finite, and not far beyond the usual bad ones."""
        return math.isfinite(value) and self.sign * value >= self._worst

    def strip(self, run: Run) -> str | None:
        """The row of the strip that a run belongs in, if it is not on the axis."""
        if run.status == "failed":
            return "failed"
        return None if self.holds(self.value(run)) else "far off"


class Panel:
    """The axes on which some runs are drawn.

    Args:
        figure: The figure that holds it.
        scale: The study's scale.
        runs: The runs that will be drawn.
        xaxis: Plotly's settings of the horizontal axis.
        title: That of the vertical axis.
        number: Its place among the panels of the figure.
        height: The part of the figure's height that it takes.
    """

    def __init__(
        self,
        figure: go.Figure,
        scale: OutcomeScale,
        runs: Sequence[Run],
        xaxis: dict[str, Any],
        title: str,
        number: int = 0,
        height: tuple[float, float] = (0, 1),
    ) -> None:
        self._figure, self._scale = figure, scale
        x, y, strip = (
            str(n) if n > 1 else ""
            for n in (number + 1, 2 * number + 1, 2 * number + 2)
        )
        self.axes, self._strip = {"xaxis": f"x{x}", "yaxis": f"y{y}"}, f"y{strip}"
        rows = sorted({row for run in runs if (row := scale.strip(run))})
        (low, high), below = height, scale.sign > 0
        size = _STRIP * len(rows) * (high - low)
        edge, gap = low + size if below else high - size, size / 8
        layout: dict[str, Any] = {
            f"xaxis{x}": xaxis | {"anchor": self._strip if rows and below else f"y{y}"},
            f"yaxis{y}": {
                "title": title,
                "anchor": f"x{x}",
                "domain": [edge, high] if below else [low, edge],
                "zeroline": False,
            },
        }
        if rows:
            layout[f"yaxis{strip}"] = {
                "anchor": f"x{x}",
                "domain": [low, edge - gap] if below else [edge + gap, high],
                "type": "category",
                "categoryarray": rows if below else rows[::-1],
                "tickfont": {"color": FAILURE},
                "gridcolor": "#f6d9c4",
                "fixedrange": True,
            }
        figure.update_layout(layout)

    def add(
        self, points: Sequence[tuple[Run, float, str]], colour: str, size: int = 7
    ) -> None:
        """Draw runs, each at a position and with a hover; confirming ones differ."""
        groups: dict[tuple[bool, str | None], list[tuple[Run, float, str]]] = {}
        for point in points:
            kind = point[0].purpose == "confirmation", self._scale.strip(point[0])
            groups.setdefault(kind, []).append(point)
        for (confirms, row), group in groups.items():
            runs, positions, hovers = zip(*group, strict=True)
            dot = {"color": colour, "size": size, "opacity": 0.75}
            marker: dict[str, Any] = dict(CONFIRMING if confirms else dot)
            if row == "failed":
                marker |= {"color": FAILURE} | ({} if confirms else {"symbol": "x"})
            self._figure.add_scatter(
                x=positions,
                y=[row or self._scale.value(run) for run in runs],
                mode="markers",
                marker=marker,
                hovertext=hovers,
                hoverinfo="text",
                showlegend=False,
                **self.axes | ({"yaxis": self._strip} if row else {}),
            )
