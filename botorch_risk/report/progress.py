"""How the recommendation came about."""

from __future__ import annotations

from contextlib import suppress

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from botorch_risk.core.errors import NoRecommendationError
from botorch_risk.optimizer import RiskAverseOptimizer
from botorch_risk.report.figure import COLOURS, Figure


class RecommendationFigure(Figure):
    """The recommendation's score and 90% interval, against runs and against seconds.

    Args:
        cost_metric: The metric that holds a run's seconds, if any does.
    """

    title = "The recommendation over time"
    subtitle = (
        "The score of what would have been recommended at the time, with its 90% "
        "interval. While the line still moves or the band is wide, more runs will help."
    )

    def __init__(self, cost_metric: str = "seconds") -> None:
        self.cost_metric = cost_metric

    def draw(self, optimizer: RiskAverseOptimizer) -> tuple[pd.DataFrame, go.Figure]:
        rows = []
        seconds = np.nancumsum(
            [run.measured.get(self.cost_metric, 0) for run in optimizer.log.evidence()]
        )
        # Each point takes a solve of the model.
        points = 30 if len(optimizer.log.X) < 300 else 10
        for runs in np.unique(np.linspace(1, len(seconds), points).round().astype(int)):
            with suppress(NoRecommendationError):
                best = (
                    optimizer if runs == len(seconds) else optimizer.after(runs)
                ).recommend()
                name = best.label
                rows.append((runs, seconds[runs - 1], name, best.score, *best.interval))
        columns = ["runs", "seconds", "configuration", "score", "low", "high"]
        frame = pd.DataFrame(rows, columns=columns)
        # With one run to go by, the model has nothing to measure a spread with.
        frame = frame[frame.runs >= min(3, frame.runs.max())]
        axes = {"runs": "runs", "seconds": "seconds of training"}
        if not seconds[-1] > 0:
            del axes["seconds"]
        figure = make_subplots(
            cols=len(axes), shared_yaxes=True, horizontal_spacing=0.04
        )
        for column, (axis, title) in enumerate(axes.items(), 1):
            x, place = frame[axis].tolist(), {"row": 1, "col": column}
            figure.add_scatter(
                x=x + x[::-1],
                y=[*frame.high, *frame.low[::-1]],
                mode="lines",
                fill="toself",
                line={"color": COLOURS[0], "width": 0 if len(x) > 1 else 12},
                opacity=0.3,
                hoverinfo="skip",
                **place,
            )
            figure.add_scatter(
                x=x,
                y=frame.score,
                mode="lines+markers",
                line_color=COLOURS[0],
                hovertext=frame.configuration,
                hoverinfo="x+y+text",
                **place,
            )
            figure.update_xaxes(title=title, rangemode="tozero", **place)
        figure.update_layout(showlegend=False, yaxis_title="score")
        return frame, figure
