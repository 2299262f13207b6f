"""The runs themselves: each seed's outcome, and the learning curves."""

from __future__ import annotations

import math

import pandas as pd
import plotly.graph_objects as go

from botorch_risk.ax.analyses.base import (
    COLOURS,
    FAILURE,
    FAINT,
    RiskAnalysis,
    hover,
    outcome_name,
)
from botorch_risk.ax.reading import Reading

_BACKGROUND_CURVES, _CURVE_POINTS = 200, 100


class SeedsPlot(RiskAnalysis):
    """Each seed's outcome for the leading configurations, failures included."""

    title = "Every run of the leaders"
    subtitle = (
        "One dot is one training at full length. The winner is on the left, and a bar "
        "is the mean that the model expects. Failed runs are crosses along the bottom."
    )

    def draw(self, reading: Reading) -> tuple[pd.DataFrame, go.Figure]:
        leaders = reading.ranking(limit=len(COLOURS))
        frame = pd.DataFrame(
            [
                # The golden ratio spreads equal outcomes out, the same way each time.
                (entry.label, seed, value, place + 0.5 * ((0.5 + 0.618 * i) % 1 - 0.5))
                for place, entry in enumerate(leaders)
                for i, (seed, value) in enumerate(
                    zip(entry.seeds, entry.values, strict=True)
                )
            ],
            columns=["configuration", "seed", "value", "position"],
            dtype=object,
        )
        figure = go.Figure()
        for place, (entry, colour) in enumerate(zip(leaders, COLOURS, strict=False)):
            runs = frame[frame.configuration == entry.label]
            figure.add_scatter(
                x=runs.position.tolist(),
                y=runs.value.tolist(),
                mode="markers",
                marker={"color": colour, "size": 8, "opacity": 0.7},
                hovertext=[f"seed {seed}" for seed in runs.seed],
                hoverinfo="y+text",
            )
            figure.add_scatter(
                x=[place - 0.35, place + 0.35],
                y=[entry.mean] * 2,
                mode="lines",
                line_color=colour,
                hovertext=hover(entry),
                hoverinfo="y+text",
            )
        failed = frame[frame.value.isna()]
        figure.add_scatter(
            visible=len(failed) > 0,
            x=failed.position.tolist(),
            y=["failed"] * len(failed),
            yaxis="y2",
            mode="markers",
            marker={"color": FAILURE, "symbol": "x", "size": 9},
            hovertext=[f"seed {seed}" for seed in failed.seed],
            hoverinfo="text",
        )
        figure.update_layout(
            showlegend=False,
            xaxis={
                "tickvals": list(range(len(leaders))),
                "ticktext": [f"{entry.label}<br>n = {entry.runs}" for entry in leaders],
                "anchor": "y2" if len(failed) else "y",
                "showgrid": False,
                "zeroline": False,
            },
            yaxis={
                "title": outcome_name(reading),
                "domain": [0.14 * (len(failed) > 0), 1],
            },
            yaxis2={"domain": [0, 0.1], "visible": len(failed) > 0},
            plot_bgcolor="rgba(0,0,0,0)",
        )
        return frame.drop(columns="position").infer_objects(), figure


class LearningCurvesPlot(RiskAnalysis):
    """The learning curves of the leading configurations, against the others."""

    title = "Learning curves"
    subtitle = (
        "Each line is one run. The three leaders are in colour, with up to "
        f"{_BACKGROUND_CURVES} other runs in grey."
    )

    def obstacle(self, reading: Reading) -> str | None:
        several = any(len(points) > 1 for points in reading.curves.values())
        return None if several else "No run has reported a learning curve."

    def draw(self, reading: Reading) -> tuple[pd.DataFrame, go.Figure]:
        leaders = reading.ranking(limit=3)
        owner = {
            run.trial: entry.label
            for entry in leaders
            for run in reading.runs_of(entry.x)
        }
        others = [run for run in reading.finished if run.trial not in owner]
        shown = [run for run in reading.finished if run.trial in owner]
        shown += others[:: math.ceil(len(others) / _BACKGROUND_CURVES) or 1]
        rows = []
        for run in shown:
            points = list(reading.curves.get((run.trial, run.arm.name), {}).items())
            points = points[:: -(math.ceil(len(points) / _CURVE_POINTS) or 1)][::-1]
            name = owner.get(run.trial, "others")
            rows += [(name, run.trial, *p) for p in points if p[0] < math.inf]
        frame = pd.DataFrame(rows, columns=["configuration", "trial", "step", "value"])
        figure = go.Figure()
        styles = list(zip([entry.label for entry in leaders], COLOURS, strict=False))
        for rank, (name, colour) in reversed(
            list(enumerate([*styles, ("others", FAINT)]))
        ):
            # One trace for all the runs of a kind, with a gap after each.
            runs = frame[frame.configuration == name].groupby("trial")
            x, y = (
                [v for _, run in runs for v in (*run[c], None)]
                for c in ("step", "value")
            )
            line = {"color": colour, "width": 0.7 if name == "others" else 1.5}
            figure.add_scatter(
                x=x, y=y, mode="lines", name=name, line=line, legendrank=rank
            )
        figure.update_layout(
            xaxis_title="training steps", yaxis_title=outcome_name(reading)
        )
        return frame, figure
