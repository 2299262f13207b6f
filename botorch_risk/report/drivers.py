"""Which parameters matter, to the mean and to the spread."""

from __future__ import annotations

import math
from dataclasses import astuple

import pandas as pd
import plotly.graph_objects as go

from botorch_risk.optimizer import RiskAverseOptimizer
from botorch_risk.report.digits import Digits
from botorch_risk.report.effects import Effect, effects, outcome_sd
from botorch_risk.report.figure import COLOURS, FAINT, Figure, hover, text

_PARTS = ("mean", "spread")


class DriversFigure(Figure):
    """Each parameter's total effect on the mean and on the sd, with a 90% interval."""

    title = "What drives the mean, and what the spread"
    subtitle = (
        "How far each typically moves with a parameter, across the search space, with "
        "a 90% interval. A ring at zero means that the runs show no effect; its grey "
        "line is how large an effect they could still hide."
    )

    def obstacle(self, optimizer: RiskAverseOptimizer) -> str | None:
        evidence = optimizer.evidence
        if optimizer.names and optimizer.names.listed:
            return "Whole configurations are compared, so no parameter varies alone."
        enough = (
            len(evidence.visited) > max(4, optimizer.space.dim) and evidence.informative
        )
        return None if enough else "Too few configurations differ to tell what matters."

    def draw(self, optimizer: RiskAverseOptimizer) -> tuple[pd.DataFrame, go.Figure]:
        names = optimizer.names.axes if optimizer.names else ()
        rows = sorted(
            zip(names, effects(optimizer), strict=False),
            key=lambda row: [effect.size for effect in row[1]],
        )
        # The axis spans the outcome's own sd, so that a small effect looks small.
        clear = [effect.high for _, pair in rows for effect in pair if effect.size]
        end = 1.05 * max([outcome_sd(optimizer), *clear])
        figure = go.Figure()
        for index, part in enumerate(_PARTS):
            found = [pair[index] for _, pair in rows]
            places = [place + 0.15 - 0.3 * index for place in range(len(rows))]
            for effect, y in zip(found, places, strict=True):
                line = {"color": COLOURS[index] if effect.size else FAINT}
                figure.add_scatter(
                    x=[effect.low, min(effect.high, end)],
                    y=[y, y],
                    mode="lines",
                    line=line | {"width": 3 if effect.size else 1},
                    hoverinfo="skip",
                    showlegend=False,
                )
            figure.add_scatter(
                x=[effect.size for effect in found],
                y=places,
                mode="markers",
                name=f"on the {part}",
                marker={
                    "color": COLOURS[index],
                    "size": [11 if effect.size else 8 for effect in found],
                    "symbol": ["circle" if e.size else "circle-open" for e in found],
                },
                hovertext=[hover(n, _words(part, pair[index])) for n, pair in rows],
                hoverinfo="text",
            )
        figure.update_layout(
            height=130 + 42 * len(rows),
            xaxis={
                "title": f"effect ({self.outcome(optimizer)})",
                "range": [-0.04 * end, end],
            },
            yaxis={
                "tickvals": list(range(len(rows))),
                "ticktext": [text(name, 24) for name, _ in rows],
                "range": [-0.5, len(rows) - 0.5],
                "showgrid": False,
                "zeroline": False,
            },
        )
        columns = [part + side for part in _PARTS for side in ("", "_low", "_high")]
        table = [(name, *astuple(pair[0]), *astuple(pair[1])) for name, pair in rows]
        return pd.DataFrame(table, columns=["parameter", *columns]), figure


def _words(part: str, effect: Effect) -> str:
    digits = Digits.following(effect.high - effect.low)
    if effect.size:
        size = digits.within(effect.size, (effect.low, effect.high))
        return f"moves the {part} by {size}"
    if math.isinf(effect.high):
        return f"its effect on the {part} is unknown"
    return f"no effect on the {part} was found; it could be up to {digits(effect.high)}"
