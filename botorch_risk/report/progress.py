"""How the recommendation came about."""

from __future__ import annotations

from contextlib import suppress

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from botorch_risk.core.errors import NoRecommendationError
from botorch_risk.core.recommendation import Recommendation
from botorch_risk.optimizer import RiskAverseOptimizer
from botorch_risk.report import records
from botorch_risk.report.figure import (
    COLOURS,
    INK,
    Figure,
    add_confirmation,
    estimate_hover,
)
from botorch_risk.report.outcomes import OutcomeScale


class RecommendationFigure(Figure):
    """The recommendation's score and 90% interval, against runs and against seconds.

    Args:
        cost_metric: The metric that holds a run's seconds, if any does.
        metric: The name of the outcome on the axes; by default the objective's.
    """

    title = "The recommendation over time"
    subtitle = (
        "The score of what would have been recommended at the time, with its 90% "
        "interval. Where the band reaches the edge, that end was unknown or far off."
    )

    def __init__(
        self, cost_metric: str = "seconds", *, metric: str | None = None
    ) -> None:
        super().__init__(metric=metric)
        self.cost_metric = cost_metric

    def draw(self, optimizer: RiskAverseOptimizer) -> tuple[pd.DataFrame, go.Figure]:
        log, history = optimizer.log, _history(optimizer)
        winner = optimizer.recommend()
        fresh = optimizer.confirmation(winner)
        runs = [*log.evidence(), *records.confirming(log, winner)]
        seconds = np.nancumsum([r.measured.get(self.cost_metric, 0) for r in runs])
        frame = pd.DataFrame(
            [
                (
                    n,
                    seconds[n - 1] if n else 0.0,
                    best.label,
                    best.score,
                    *best.interval,
                )
                for n, best in history.items()
            ],
            columns=["runs", "seconds", "configuration", "score", "low", "high"],
        )
        scale = OutcomeScale(optimizer)
        usual = [best for best in history.values() if scale.holds(best.score)]
        estimates = [*usual, winner, *([fresh] if fresh else [])]
        low, high = _limits([v for e in estimates for v in (e.score, *e.interval)])
        axes = {"runs": len(runs)}
        if seconds.any():
            axes["seconds"] = seconds[-1]
        figure = make_subplots(
            cols=len(axes), shared_yaxes=True, horizontal_spacing=0.06
        )
        for column, (axis, total) in enumerate(axes.items(), 1):
            x, place = frame[axis].tolist(), {"row": 1, "col": column}
            figure.add_scatter(
                x=x + x[::-1],
                y=np.clip([*frame.high, *frame.low[::-1]], low, high).tolist(),
                mode="lines",
                fill="toself",
                line={"color": COLOURS[0], "width": 0 if len(x) > 1 else 12},
                opacity=0.3,
                hoverinfo="skip",
                showlegend=False,
                **place,
            )
            figure.add_scatter(
                x=x,
                y=frame.score.tolist(),
                mode="lines+markers",
                line_color=COLOURS[0],
                marker_size=5,
                hovertext=list(map(estimate_hover, history.values())),
                hoverinfo="x+text",
                showlegend=False,
                **place,
            )
            if fresh:
                down, up = np.abs(np.clip(fresh.interval, low, high) - fresh.score)
                bars = {"array": [up], "arrayminus": [down], "color": INK, "width": 0}
                more = {"error_y": bars, "showlegend": column == 1} | place
                add_confirmation(figure, fresh, total, fresh.score, **more)
            figure.update_xaxes(title=axis, rangemode="tozero", **place)
        figure.update_layout(
            showlegend=True,
            yaxis={
                "title": f"score ({self.outcome(optimizer)})",
                "range": [low, high],
            },
        )
        return frame, figure


def _history(optimizer: RiskAverseOptimizer) -> dict[int, Recommendation]:
    """The recommendation after various numbers of runs."""
    history, total = {}, optimizer.log.finished
    points = (
        30 if len(optimizer.log.X) < 300 else 10
    )  # Each takes a solve of the model.
    # With one or two runs to go by, the model has nothing to measure a spread with.
    moments = np.linspace(min(3, total), total, points).round().astype(int)
    for runs in np.unique(moments).tolist():
        with suppress(NoRecommendationError):
            past = optimizer if runs == total else optimizer.after(runs)
            history[runs] = past.recommend()
    return history


def _limits(figures: list[float]) -> tuple[float, float]:
    """A range a little wider than that of the finite ones among some figures."""
    known = [value for value in figures if np.isfinite(value)] or [0.0]
    margin = 0.06 * (max(known) - min(known) or abs(known[0]) or 1)
    return min(known) - margin, max(known) + margin
