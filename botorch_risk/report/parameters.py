"""The outcome against each parameter."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from botorch_risk.core.parameters import Choice, Range
from botorch_risk.optimizer import RiskAverseOptimizer
from botorch_risk.report import records
from botorch_risk.report.digits import brief
from botorch_risk.report.figure import COLOURS, FAINT, GREY, Figure, in_style, text
from botorch_risk.report.outcomes import OutcomeScale, Panel, jitter, run_hover

_HEIGHT, _COLUMNS = 270, 2
_OTHERS = 1000  # At most this many other runs are drawn, and as many failed ones.
_AT_BOUND = 0.02  # The share of a range, at either end, that counts as its bound.


class ParametersFigure(Figure):
    """The outcome of each full run against each parameter, failures included."""

    title = "The outcome against each parameter"
    subtitle = (
        "One dot is one run. The winner's are blue, on the blue line, and diamonds are "
        "confirming runs. Dotted lines are the ends of the range: if the winner lies "
        "on one, try a wider range. The other parameters vary too."
    )

    def obstacle(self, optimizer: RiskAverseOptimizer) -> str | None:
        return None if _axes(optimizer) else "No parameter is tuned."

    def draw(self, optimizer: RiskAverseOptimizer) -> tuple[pd.DataFrame, go.Figure]:
        plot, axes, figure = _Plot(optimizer), _axes(optimizer), go.Figure()
        columns = min(_COLUMNS, len(axes))
        rows, table = math.ceil(len(axes) / columns), []
        for number, axis in enumerate(axes):
            row, column = divmod(number, columns)
            top, left = 1 - row / rows, column / columns
            width = (left + 0.06 * (column > 0), left + 1 / columns - 0.04)
            height = (top - 0.67 / rows, top)
            title = self.outcome(optimizer) * (column == 0)
            table += plot.add(figure, axis, title, number, width, height)
        figure.update_layout(height=60 + _HEIGHT * rows)
        headers = ["parameter", "setting", "trial", "value", "purpose", "winner"]
        return pd.DataFrame(table, columns=headers), figure

    def panels(self, optimizer: RiskAverseOptimizer) -> list[go.Figure]:
        plot, figures = _Plot(optimizer), []
        for axis in _axes(optimizer):
            figures.append(go.Figure(layout={"height": _HEIGHT}))
            plot.add(figures[-1], axis, self.outcome(optimizer))
        return list(map(in_style, figures))


def _axes(optimizer: RiskAverseOptimizer) -> list[Range | Choice]:
    names = optimizer.names
    parameters = names.parameters.values() if names and not names.listed else ()
    return [parameter for parameter in parameters if parameter.tunable]


class _Plot:
    """What the panels of a study have in common."""

    def __init__(self, optimizer: RiskAverseOptimizer) -> None:
        log, self._best = optimizer.log, optimizer.recommend()
        self._scale = OutcomeScale(optimizer)
        self._own = records.full_runs(log, self._best)
        own, self._others = set(self._own), []
        rest = [run for run in log.runs if run.final and run not in own]
        for failed in (False, True):
            runs = [run for run in rest if (run.status == "failed") == failed]
            self._others += runs[:: math.ceil(len(runs) / _OTHERS) or 1]
        names = optimizer.names
        self._settings = {
            run: names.completed(run.parameters)
            if names and len(run.x)
            else run.parameters
            for run in [*self._others, *self._own]
        }

    def add(
        self,
        figure: go.Figure,
        axis: Range | Choice,
        title: str,
        number: int = 0,
        width: tuple[float, float] = (0, 1),
        height: tuple[float, float] = (0, 1),
    ) -> list[tuple[Any, ...]]:
        """Draw one parameter's panel, and return a row for each of its points."""
        name, at = axis.name, {}
        for run, settings in self._settings.items():
            if (position := _position(axis, settings)) is not None:
                listed = isinstance(axis, Choice)
                at[run] = position + (0.5 * jitter(run.number) if listed else 0)
        winner = _position(axis, self._best.parameters)
        xaxis = _ticks(axis) | {
            "title": {"text": self._caption(axis, winner), "font": {"size": 13}},
            "domain": width,
            "zeroline": False,
        }
        panel = Panel(figure, self._scale, list(at), xaxis, title, number, height)
        lines = [] if winner is None else [(winner, COLOURS[0], "solid")]
        if isinstance(axis, Range):
            lines = [(end, GREY, "dot") for end in (axis.low, axis.high)] + lines
        for x, colour, dash in lines:
            figure.add_shape(
                type="line",
                xref=panel.axes["xaxis"],
                yref="paper",
                layer="below",
                line={"color": colour, "dash": dash, "width": 1},
                **{"x0": x, "x1": x, "y0": height[0], "y1": height[1]},
            )
        rows = []
        for runs, colour in ((self._others, FAINT), (self._own, COLOURS[0])):
            placed = [(r, self._settings[r][name]) for r in runs if r in at]
            points = [
                (r, at[r], run_hover(r, f"{name} = {brief(v)}")) for r, v in placed
            ]
            panel.add(points, colour, size=6)
            won = runs is self._own
            value = self._scale.value
            rows += [(name, v, r.label, value(r), r.purpose, won) for r, v in placed]
        return rows

    def _caption(self, axis: Range | Choice, winner: float | None) -> str:
        if axis.name not in self._best.parameters:
            return f"{text(axis.name, 36)}<br>not set by the winner"
        value, where = self._best.parameters[axis.name], ""
        if winner is None or (isinstance(axis, Range) and not axis.holds(value)):
            where = ", out of range"
        elif isinstance(axis, Range):
            low, high = axis.bounds
            share = (axis.encode(value) - low) / (high - low)
            if min(share, 1 - share) <= _AT_BOUND:
                where = f", at the {'lower' if share < 0.5 else 'upper'} end"
        return f"{text(axis.name, 36)}<br>{text(f'winner {brief(value)}{where}', 36)}"


def _position(axis: Range | Choice, settings: dict[str, Any]) -> float | None:
    """Where a configuration lies along a parameter, if it has a place there."""
    with suppress(KeyError, ValueError):
        if isinstance(axis, Choice):
            return axis.values.index(settings[axis.name])
        axis.encode(settings[axis.name])
        return float(settings[axis.name])
    return None


def _ticks(axis: Range | Choice) -> dict[str, Any]:
    if isinstance(axis, Choice):
        labels = [brief(value) for value in axis.values]
        return {
            "tickvals": list(range(len(labels))),
            "ticktext": [text(s if len(s) <= 14 else f"{s[:13]}…") for s in labels],
            "range": [-0.5, len(labels) - 0.5],
            "showgrid": False,
        }
    if axis.scale == "log":
        decades = math.log10(axis.high / axis.low)
        step = (
            math.ceil(decades / 5) if decades >= 2 else "D2" if decades >= 1 else None
        )
        return {"type": "log", "dtick": step, "tickformat": "~g"}
    return {"dtick": 1} if axis.integer and axis.high - axis.low < 8 else {}
